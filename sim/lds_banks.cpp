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
    // An access that is aligned to its size lies in one slot of banks, so distinct slots mean no conflict.
    const unsigned slotShift = std::bit_width(std::max(size, 4U) - 1),
                   slotMask = (groups.banks * 4 >> slotShift) - 1;
    const unsigned alignment = std::bit_ceil(size) - 1;
    LdsCycles cycles;
    for (const uint64_t group : groups.groups) {
        if ((group & lanes) == 0)
            continue;
        uint64_t slots = 0, trouble = 0;
        forEachLane(group & lanes, [&](unsigned lane) {
            const uint64_t slot = uint64_t{1} << (addresses[lane] >> slotShift & slotMask);
            trouble |= (slots & slot) | (addresses[lane] & alignment);
            slots |= slot;
        });
        const unsigned needed =
            trouble == 0 ? 1 : cyclesOfGroup(addresses, group & lanes, size, groups.banks);
        cycles.total += needed;
        cycles.conflicts += needed - 1;
    }
    return cycles;
}

} // namespace roller::sim
