// A device that runs any gfx90a, gfx942 or gfx950 code object on the CPU, and reports what silicon would get
// wrong. docs/simulator.md describes the checks.
#pragma once

#include <roller/device.hpp>
#include <roller/error.hpp>

#include <functional>
#include <map>

namespace roller {

using WorkgroupId = std::array<uint32_t, 3>;

/// Bounds, declared sizes, alignment and deadlocks are always checked.
struct SimulatorChecks {
    bool waits = true;           ///< a register or LDS byte used before its `s_waitcnt`
    bool waitStates = true;      ///< a missing `s_nop`
    bool undefinedValues = true; ///< a result that depends on uninitialised bits
    bool ldsRaces = true;        ///< between the waves of a workgroup
    bool globalRaces = true;     ///< between waves and between workgroups, cache operations included

    /// With `waitStates`: also those that one source asks for and LLVM routinely leaves out (docs/checks.md).
    bool waitStateWarnings = false;

    static constexpr SimulatorChecks none() { return {false, false, false, false, false}; }
};

enum class StartOrder : uint8_t { Forward, Reverse, Shuffled };

struct SimulatorOptions {
    SimulatorChecks checks{};

    /// Matrix instructions round as the target does, bit for bit and slowly, instead of in the host's order.
    bool exactMatrixArithmetic = false;

    int threads = 0;      ///< host threads for one launch; 0 is every core
    int computeUnits = 0; ///< 0 is the count of the target's largest card

    /// How many workgroups may be running at once; 0 is as many as the compute units hold.
    uint32_t residentWorkgroups = 0;
    StartOrder startOrder = StartOrder::Forward;
    uint64_t seed = 1; ///< of the shuffled order and of the garbage in registers, LDS and new memory

    /// If set, only the workgroups that it returns are run.
    std::function<std::vector<WorkgroupId>(const LaunchShape&)> chooseWorkgroups{};

    /// A wave that executes more instructions than this is reported as never finishing.
    uint64_t instructionLimit = uint64_t{1} << 32;
};

enum class FaultKind : uint8_t {
    OutOfBounds,      ///< memory outside every allocation, or LDS or registers beyond what is declared
    Misaligned,       ///< an address; a misaligned register tuple is refused when the kernel is loaded
    MissingWait,      ///< a register or LDS byte used or overwritten while a memory operation is in flight
    MissingWaitState, ///< two instructions too close together
    UndefinedValue,   ///< uninitialised bits reach memory, an address or a branch
    Disputed,         ///< the outcome depends on behaviour that the hardware's sources disagree on
    LdsRace,
    GlobalRace,
    Deadlock,    ///< a barrier, spin or loop that never finishes
    Trap,        ///< the kernel executed `s_trap`
    Unsupported, ///< an instruction or mode that the simulator does not model
};

std::string_view toString(FaultKind kind);

struct Fault {
    FaultKind kind{};
    std::string kernel;
    std::string instruction; ///< as assembly text
    uint64_t address = 0;    ///< of the instruction, as a disassembler of the code object shows it
    WorkgroupId workgroup{};
    uint32_t wave = 0; ///< within the workgroup
    std::string cause;
};

/// Thrown by a launch at the first fault. Memory keeps what the kernel had stored by then.
class SimulatorFault : public DeviceError {
public:
    explicit SimulatorFault(Fault fault);
    const Fault& fault() const noexcept { return *fault_; }

private:
    std::shared_ptr<const Fault> fault_;
};

/// Exact counts. An instruction counts once for each wave that executes it.
struct SimulatorCounters {
    uint64_t launches = 0, workgroups = 0, waves = 0, instructions = 0;
    uint64_t matrixFlops = 0;
    uint64_t globalBytesRead = 0, globalBytesWritten = 0; ///< by active lanes that are in range
    uint64_t scalarBytesRead = 0;
    uint64_t ldsBytesRead = 0, ldsBytesWritten = 0;
    uint64_t ldsCycles = 0; ///< one for each group of lanes served together, and one for each conflict
    uint64_t ldsConflictCycles = 0;          ///< the conflicts alone
    std::map<std::string, uint64_t> opcodes; ///< executions by mnemonic

    SimulatorCounters& operator+=(const SimulatorCounters& other);
};

/// Launches have finished when they return, whatever their stream. Allocations are host memory that is backed
/// only once touched, so the host may read and write them in place.
class Simulator : public Device {
public:
    virtual SimulatorOptions options() const = 0;
    /// Applies to later launches, also of kernels that are already loaded.
    virtual void setOptions(SimulatorOptions options) = 0;

    /// Summed over the launches that finished since the last reset.
    virtual SimulatorCounters counters() const = 0;
    virtual void resetCounters() = 0;

    /// Whether the whole range lies within one live allocation.
    virtual bool isAllocated(const void* address, size_t bytes) const = 0;
};

std::shared_ptr<Simulator> makeSimulator(Target target, SimulatorOptions options = {});

} // namespace roller
