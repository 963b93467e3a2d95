// The cycles that an LDS access takes. Lanes are served in groups, and a group needs as many cycles as the
// most different dwords that it wants from one bank.
#pragma once

#include "sim/lanes.hpp"

#include <roller/target.hpp>

#include <span>

namespace roller::sim {

struct LaneGroups {
    unsigned banks;
    std::span<const uint64_t> groups;
};

/// For `size` bytes a lane. docs/simulator.md says which of these were measured and which are assumed.
LaneGroups laneGroupsOf(Target target, bool writes, unsigned size);

struct LdsCycles {
    unsigned total = 0, conflicts = 0;
};

LdsCycles ldsCycles(const LaneGroups& groups, const Lanes& addresses, uint64_t lanes, unsigned size);

} // namespace roller::sim
