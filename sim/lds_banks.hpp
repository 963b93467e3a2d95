// The cycles that an LDS access takes. Lanes are served in groups, and a group needs as many cycles as the
// most different dwords that it wants from one bank.
#pragma once

#include "sim/lanes.hpp"

#include <roller/target.hpp>

#include <span>
#include <vector>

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

/// Remembers recent patterns. Moving every address by whole dwords only rotates the banks, so a kernel has
/// few.
class LdsCycleCache {
public:
    LdsCycles cycles(Target target, bool writes, const Lanes& addresses, uint64_t lanes, unsigned size);

private:
    struct Entry {
        Lanes pattern{};
        uint64_t lanes = 0;
        unsigned size = 0;
        bool writes = false;
        LdsCycles cycles;
    };

    std::vector<Entry> entries_;
};

} // namespace roller::sim
