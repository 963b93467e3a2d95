// Plays copies of one workgroup's trace on a compute unit, turn by turn.
//
// In its turn a SIMD issues at most one instruction from each wave, and one to each of its vector, scalar and
// memory ports, by priority and then by age. Code holds the wait states that its dependences need, so the
// only other reasons to wait are busy units, counters and barriers.
#pragma once

#include "sim/timing/memory_units.hpp"

namespace roller::sim::timing {

/// Cycles, summed over waves or over units.
struct Usage {
    double cycles = 0;
    double matrix = 0, lds = 0, ldsConflicts = 0;
    std::vector<std::array<TimeShare, activityCount>> steps;

    void add(const Usage& other, double times);
};

struct UnitSetup {
    const std::vector<Cost>& costs;
    const std::vector<Reach>& reach;
    const Trace& trace;
    uint32_t entry;
    MemoryShare share;
    uint32_t resident; ///< workgroups
};

struct Rounds {
    Usage usage;               ///< of one round, on average
    double cycles = 0;         ///< of all
    double cyclesPerRound = 0; ///< what one more would add
};

/// A workgroup starts as soon as another ends. Dropped iterations are left out.
Rounds playRounds(const UnitSetup& setup, uint64_t rounds);

/// One iteration of every wave, once each wave's `rank`th loop has settled.
Usage playLoop(const UnitSetup& setup, size_t rank);

} // namespace roller::sim::timing
