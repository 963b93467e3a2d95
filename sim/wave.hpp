// One wave: its registers, its place in the program, and its memory operations in flight.
#pragma once

#include "sim/races/publication.hpp"
#include "sim/registers.hpp"
#include "sim/wait_counters.hpp"

#include <roller/simulator.hpp>

namespace roller::sim {

class Workgroup;
struct Launch;

class Wave : public Registers {
public:
    enum class State : uint8_t { Running, Yielded, AtBarrier, Ended };

    Wave(Workgroup& group, Launch& launch, uint32_t index);

    /// Sets up the state in which hardware starts a wave of the group's current workgroup.
    void start();

    /// Runs until a barrier, the end, or a number of backward branches.
    void run();

    void jump(uint32_t target);

    /// Draws a ticket for the current instruction, and marks the registers that it writes as in flight.
    Ticket issue();

    /// Faults if EXEC would get undefined bits, since every later instruction branches on them.
    void writeScalar(unsigned number, unsigned count, const Scalar& bits) {
        if (number >= isa::exec && (bits.undefined & lowBits(32 * count)) != 0)
            faultUndefined("EXEC", bits.origin);
        setScalar(number, count, bits);
    }

    uint64_t defined(const Scalar& bits, std::string_view use) const {
        if (bits.undefined != 0)
            faultUndefined(use, bits.origin);
        return bits.value;
    }

    const Lanes& defined(unsigned vector, uint64_t lanes, std::string_view use) const {
        if (const uint64_t bad = vState[vector].undefinedLanes & lanes)
            faultUndefined(use, vState[vector].origin, bad);
        return v[vector];
    }

    /// Blames the current instruction.
    [[noreturn]] void fault(FaultKind kind, std::string cause) const;
    [[noreturn]] void faultUndefined(std::string_view use, Origin origin, uint64_t lanes = 0) const;
    /// `what` completes "it ...": `reads v4`.
    [[noreturn]] void faultInFlight(std::string_view what, uint32_t earlierStep, Ticket ticket) const;

    Workgroup& group;
    Launch& launch;
    const Program& program;
    const uint32_t index;

    State state = State::Ended;
    uint32_t current = 0, next = 0; ///< steps
    isa::FloatMode mode;
    std::optional<uint32_t> vgprIndexing; ///< M0 as `s_set_gpr_idx_on` left it
    WaitCounters counters;
    Publication publication;
    std::vector<uint8_t> scratch, scratchUndefined; ///< one lane's after another
    uint64_t executed = 0;

private:
    struct PendingWrite {
        Ticket ticket;
        uint32_t step = 0;
    };

    void startScalarRegisters();
    void checkWaits(const Step& step) const;
    void checkWaitStates(std::span<const Hazard> hazards, const Step& step);
    void executeIndexed(const Step& step);

    std::vector<PendingWrite> pending_; ///< by register number
    HazardWatch hazardWatch_;
    uint32_t loopBudget_ = 0;
};

} // namespace roller::sim
