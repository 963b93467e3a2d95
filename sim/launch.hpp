// One launch of a kernel: what its workgroups share, and running them on the host's threads.
#pragma once

#include "sim/arguments.hpp"
#include "sim/races/global_races.hpp"

#include <roller/simulator.hpp>

#include <atomic>

namespace roller::sim {

struct Launch {
    /// For a launch that isa::LaunchLimits admits. Throws RequestError if a compute unit cannot hold it.
    Launch(const Program& program, const Memory& memory, const SimulatorOptions& options,
           const LaunchShape& shape, std::span<const std::byte> arguments);

    /// Of the workgroup that starts `position`th.
    uint64_t flatIdAt(uint64_t position) const;
    WorkgroupId idOf(uint64_t flatId) const;

    const Program& program;
    const Memory& memory;
    const SimulatorOptions& options;
    const LaunchShape shape;
    const uint32_t workitems, ldsBytes, scratchBytes;
    const Arguments arguments;
    std::vector<Lanes> workitemIds; ///< v0 of each wave
    uint64_t workgroupCount = 0;    ///< that will run
    uint32_t workgroupsPerComputeUnit = 0;

    GlobalRaces races;
    std::atomic<bool> stopped = false;

private:
    void chooseWorkgroups();

    std::vector<uint64_t> chosen_;
    uint64_t shuffleStride_ = 1;
};

/// Counts as they are gathered, with opcodes by number.
struct Totals {
    SimulatorCounters counters;
    std::array<uint64_t, isa::opcodeCount> opcodes{};

    SimulatorCounters named() const;
};

int computeUnitsOf(Target target, const SimulatorOptions& options);

/// Throws the first SimulatorFault of any wave.
Totals runWorkgroups(Launch& launch);

} // namespace roller::sim
