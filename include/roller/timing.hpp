// Estimates how long a launch of any code object takes on a card, and where its waves wait. Every figure here
// is modelled, not measured. docs/timing-model.md gives the method, the constants and how far off it is.
#pragma once

#include <roller/device.hpp>

#include <cstdint>
#include <optional>
#include <string_view>

namespace roller {

enum class Clock : uint8_t {
    Peak,
    PowerLimited, ///< what the card sustains in a long, dense GEMM
};

struct TimingOptions {
    double latencyFactor = 1; ///< multiplies the latency of every cache and of memory, but not of LDS
    Clock clock = Clock::Peak;
    double megahertz = 0;        ///< if not 0, the clock, whatever `clock` says
    double launchSeconds = 2e-6; ///< added to each launch
};

/// What a wave is doing, or waiting for.
enum class Activity : uint8_t {
    Issuing,
    MatrixPipe,  ///< an MFMA waits for the one before it
    VectorPipe,  ///< the VALU is busy, or an MFMA keeps it out
    IssueSlot,   ///< another wave has the scalar or the memory port
    LdsQueue,    ///< LDS takes no more requests
    LdsWait,     ///< `s_waitcnt`, for LDS
    MemoryQueue, ///< the vector memory path takes no more requests
    MemoryWait,  ///< `s_waitcnt` or `s_endpgm`, for vector memory
    ScalarWait,  ///< `s_waitcnt`, for scalar memory
    Barrier,
    Nop,    ///< `s_nop` and `s_sleep`
    Branch, ///< fetching after a taken branch
};

inline constexpr size_t activityCount = static_cast<size_t>(Activity::Branch) + 1;

std::string_view toString(Activity activity);

/// Shares of the time of all waves.
struct TimeShare {
    double all = 0;
    double exposed = 0; ///< the part of `all` in which the wave's matrix pipe is idle
};

struct Stall {
    uint64_t address = 0;    ///< as a disassembler of the code object shows it
    std::string instruction; ///< as assembly text
    Activity cause{};
    TimeShare share;
};

/// The shares of the time of all waves that pass at one instruction.
struct InstructionTime {
    uint64_t address = 0;
    std::array<double, activityCount> byActivity{};
};

struct TimeProfile {
    double matrixBusy = 0, ldsBusy = 0; ///< shares of the cycles of a compute unit that has work
    double ldsConflicts = 0;            ///< the part of `ldsBusy` that bank conflicts take
    std::array<TimeShare, activityCount> byActivity{}; ///< `all` sums to 1
    std::vector<Stall> stalls;                         ///< the 32 most exposed, in that order
    std::vector<InstructionTime> instructions;         ///< those that ran, in order of address

    const TimeShare& operator[](Activity activity) const { return byActivity[static_cast<size_t>(activity)]; }
};

/// The loop that takes the most time, in steady state.
struct LoopTime : TimeProfile {
    uint64_t firstAddress = 0, branchAddress = 0; ///< the backward branch's target, and the branch
    uint64_t iterations = 0;
    double cyclesPerIteration = 0; ///< in which every resident workgroup makes one
};

/// Whole cache lines, over the launch.
struct MemoryTraffic {
    double l2Read = 0, lastLevelRead = 0, memoryRead = 0, memoryWritten = 0; ///< bytes
    double distinctRead = 0;                                                 ///< bytes
};

struct LaunchTime {
    std::string kernel;
    double seconds = 0; ///< with `launchSeconds`
    double cycles = 0;  ///< without
    double megahertz = 0;

    /// The longer of the kernel's MFMAs on every matrix pipe, and its distinct bytes at `memoryBandwidth`.
    double rooflineSeconds = 0;
    double matrixBusy = 0; ///< over `seconds` and the whole card, idle compute units included

    uint64_t workgroups = 0;
    uint32_t residentWorkgroups = 0; ///< how many one compute unit can hold
    MemoryTraffic traffic;
    TimeProfile profile; ///< of a typical workgroup, among those that share its compute unit
    std::optional<LoopTime> mainLoop;

    /// A few lines for people.
    std::string describe(size_t stallCount = 5) const;
};

/// For a kernel that a Simulator or a TimingModel loaded. Changes no memory. Arguments may point anywhere:
/// memory is read only where it decides an address or a branch, and is zero outside the device's allocations.
/// Throws RequestError for another device's kernel, and LimitError for a wave that seems never to end.
LaunchTime modelLaunch(DeviceKernel& kernel, const LaunchShape& shape, std::span<const std::byte> arguments,
                       const TimingOptions& options = {});

/// Bytes a second that a kernel can read: as published, or 80% of the peak where there is no measurement.
double memoryBandwidth(Target target);

/// A device whose launches are modelled, as by `modelLaunch`, and not run. Its memory starts as zeros.
class TimingModel : public Device {
public:
    /// Applies to later launches, also of kernels that are already loaded.
    virtual void setOptions(const TimingOptions& options) = 0;
    /// The launches since the last call, in order.
    virtual std::vector<LaunchTime> takeLaunches() = 0;
};

std::shared_ptr<TimingModel> makeTimingModel(Target target, const TimingOptions& options = {});

/// One after another.
double totalSeconds(std::span<const LaunchTime> launches);

} // namespace roller
