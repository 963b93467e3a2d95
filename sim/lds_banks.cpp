// The lane groups of each target, and counting conflicts within them.
#include "sim/lds_banks.hpp"

#include <algorithm>

namespace roller::sim {
namespace {

template <size_t count>
constexpr auto consecutive = [] {
    std::array<uint64_t, laneCount / count> groups{};
    for (size_t group = 0; group < groups.size(); ++group)
        groups[group] = lowBits(count) << count * group;
    return groups;
}();

/// The pattern of lanes 0 to 31 repeats in the upper half.
template <size_t count>
constexpr auto inBothHalves(const std::array<uint64_t, count>& lower) {
    std::array<uint64_t, 2 * count> groups{};
    for (size_t group = 0; group < count; ++group) {
        groups[group] = lower[group];
        groups[count + group] = lower[group] << 32;
    }
    return groups;
}

constexpr auto pairedQuads = inBothHalves<4>({0x00F0000F, 0x000F00F0, 0xF0000F00, 0x0F00F000});
constexpr auto fourQuads = inBothHalves<2>({0x0FF0F00F, 0xF00F0FF0});

/// Returns a hash of the pattern.
uint32_t normalise(const Lanes& addresses, Lanes& __restrict pattern) {
    const uint32_t origin = addresses[0] & ~3U;
    uint32_t hash = 0;
    for (uint32_t lane = 0; lane < laneCount; ++lane) {
        pattern[lane] = addresses[lane] - origin;
        hash += pattern[lane] * (lane * lane * 0x9E3779B2U + 0x85EBCA6BU);
    }
    return hash;
}

unsigned cyclesOfGroup(const Lanes& addresses, uint64_t lanes, unsigned size, unsigned banks) {
    std::array<uint8_t, 64> depth{};
    std::array<std::array<uint32_t, laneCount>, 64> wanted;
    forEachLane(lanes, [&](unsigned lane) {
        for (uint32_t dword = addresses[lane] / 4; dword <= (addresses[lane] + size - 1) / 4; ++dword) {
            const unsigned bank = dword & (banks - 1);
            uint32_t* const end = wanted[bank].data() + depth[bank];
            if (std::find(wanted[bank].data(), end, dword) == end)
                wanted[bank][depth[bank]++] = dword;
        }
    });
    return std::ranges::max(depth);
}

} // namespace

LaneGroups laneGroupsOf(Target target, bool writes, unsigned size) {
    if (target == Target::Gfx950 && !writes && size != 12)
        return size <= 4   ? LaneGroups{64, consecutive<64>}
               : size == 8 ? LaneGroups{64, consecutive<32>}
                           : LaneGroups{64, fourQuads};
    if (size <= 8)
        return size <= 4 ? LaneGroups{32, consecutive<32>} : LaneGroups{32, consecutive<16>};
    return writes ? LaneGroups{32, consecutive<8>} : LaneGroups{32, pairedQuads};
}

LdsCycles ldsCycles(const LaneGroups& groups, const Lanes& addresses, uint64_t lanes, unsigned size) {
    LdsCycles cycles;
    for (const uint64_t group : groups.groups) {
        if ((group & lanes) == 0)
            continue;
        const unsigned needed = cyclesOfGroup(addresses, group & lanes, size, groups.banks);
        cycles.total += needed;
        cycles.conflicts += needed - 1;
    }
    return cycles;
}

LdsCycles LdsCycleCache::cycles(Target target, bool writes, const Lanes& addresses, uint64_t lanes,
                                unsigned size) {
    constexpr size_t entryCount = 128;
    entries_.resize(entryCount);
    Lanes pattern;
    const uint64_t hash = forHost<normalise>()(addresses, pattern);
    Entry& entry = entries_[mixBits(hash * 64 + size * 2 + (writes ? 1 : 0) + lanes) % entryCount];
    if (entry.lanes != lanes || entry.size != size || entry.writes != writes || entry.pattern != pattern)
        entry = {pattern, lanes, size, writes,
                 ldsCycles(laneGroupsOf(target, writes, size), addresses, lanes, size)};
    return entry.cycles;
}

} // namespace roller::sim
