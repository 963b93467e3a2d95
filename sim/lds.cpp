// Moves bytes and their shadows between LDS and lanes.
#include "sim/lds.hpp"

#include "sim/launch.hpp"
#include "sim/workgroup.hpp"

#include <fmt/core.h>

#include <cstring>

namespace roller::sim {
namespace {

std::pair<uint32_t, uint32_t> extremes(const Lanes& addresses, uint64_t lanes) {
    Lanes active;
    spreadMask(lanes, active);
    uint32_t lowest = ~0U, highest = 0;
    for (unsigned lane = 0; lane < laneCount; ++lane) {
        lowest = std::min(lowest, addresses[lane] | ~active[lane]);
        highest = std::max(highest, addresses[lane] & active[lane]);
    }
    return {lowest, highest};
}

template <size_t size>
bool anySet(const uint8_t* bytes) {
    std::array<uint64_t, 2> words{};
    std::memcpy(words.data(), bytes, size);
    return (words[0] | words[1]) != 0;
}

} // namespace

Lds::Lds(const Launch& launch)
    : tracksUndefined_(launch.options.checks.undefinedValues), bytes_(launch.ldsBytes),
      undefined_(launch.ldsBytes), races_(launch.ldsBytes, launch.workitemIds.size(),
                                          launch.options.checks.ldsRaces, launch.options.checks.waits) {}

void Lds::start(uint64_t garbageSeed) {
    fillGarbage(bytes_.data(), bytes_.size(), garbageSeed);
    if (tracksUndefined_)
        std::ranges::fill(undefined_, uint8_t{0xFF});
    origins_.clear();
    races_.start();
}

void Lds::admit(Wave& wave, LdsAccess& access, const LaneData* stored) {
    if (access.lanes == 0)
        return;
    const auto [lowest, highest] = forHost<extremes>()(access.addresses, access.lanes);
    // Silicon does not fault here: such reads give zero, and such writes vanish.
    if (uint64_t{highest} + access.size > bytes_.size())
        wave.fault(FaultKind::OutOfBounds,
                   fmt::format("a lane accesses {} bytes of LDS at offset {}, but the workgroup has {}",
                               access.size, highest, bytes_.size()));
    access.begin = lowest;
    access.end = highest + access.size;
    access.step = wave.current;
    races_.record(wave, access, stored, bytes_.data());

    const bool writes = access.kind != LdsAccess::Read;
    const LdsCycles cycles =
        cycles_.cycles(wave.program.target(), writes, access.addresses, access.lanes, access.size);
    SimulatorCounters& counters = wave.group.counters;
    const uint64_t bytes = uint64_t{access.size} * std::popcount(access.lanes);
    counters.ldsBytesRead += access.kind != LdsAccess::Write ? bytes : 0;
    counters.ldsBytesWritten += writes ? bytes : 0;
    counters.ldsCycles += cycles.total;
    counters.ldsConflictCycles += cycles.conflicts;
}

void Lds::read(Wave& wave, LdsAccess& access, LaneData& data) {
    admit(wave, access, nullptr);
    const uint8_t *const bytes = bytes_.data(), *const undefined = undefined_.data();
    withSize(access.size, [&](auto size) {
        forEachLane(access.lanes, [&](size_t lane) {
            std::memcpy(&data.bytes[lane * size], bytes + access.addresses[lane], size);
        });
        forEachLane(tracksUndefined_ ? access.lanes : 0, [&](size_t lane) {
            const uint32_t address = access.addresses[lane];
            if (!anySet<size>(undefined + address)) [[likely]]
                return;
            uint32_t first = address;
            while (undefined[first] == 0)
                ++first;
            std::memcpy(data.shadow(origins_.empty() ? Origin{} : origins_[first / 4]) + lane * size,
                        undefined + address, size);
        });
    });
}

void Lds::write(Wave& wave, LdsAccess& access, const LaneData& data) {
    admit(wave, access, &data);
    uint8_t *const bytes = bytes_.data(), *const undefined = undefined_.data();
    withSize(access.size, [&](auto size) {
        forEachLane(access.lanes, [&](size_t lane) {
            std::memcpy(bytes + access.addresses[lane], &data.bytes[lane * size], size);
        });
        forEachLane(tracksUndefined_ ? access.lanes : 0,
                    [&](size_t lane) { std::memset(undefined + access.addresses[lane], 0, size); });
    });
    forEachLane(tracksUndefined_ && data.hasUndefined ? access.lanes : 0, [&](size_t lane) {
        const uint32_t address = access.addresses[lane];
        std::memcpy(undefined + address, &data.undefined[lane * access.size], access.size);
        for (uint32_t at = address; at < address + access.size; ++at)
            if (undefined[at] != 0)
                noteOrigin(at, data.origin);
    });
}

void Lds::update(Wave& wave, LdsAccess& access, const std::function<Scalar(unsigned, const Scalar&)>& update,
                 LaneData& data) {
    admit(wave, access, nullptr);
    forEachLane(access.lanes, [&](unsigned lane) {
        const uint32_t address = access.addresses[lane];
        if (address % access.size != 0)
            wave.fault(FaultKind::Misaligned, fmt::format("lane {} has a {}-byte atomic at LDS offset {}",
                                                          lane, access.size, address));
        Scalar old{.origin = origins_.empty() ? Origin{} : origins_[address / 4]};
        std::memcpy(&old.value, &bytes_[address], access.size);
        std::memcpy(&old.undefined, &undefined_[address], access.size);
        std::memcpy(data.at(lane), &old.value, access.size);
        if (old.undefined != 0)
            std::memcpy(data.shadow(old.origin) + size_t{lane} * access.size, &old.undefined, access.size);

        const Scalar result = update(lane, old);
        std::memcpy(&bytes_[address], &result.value, access.size);
        std::memcpy(&undefined_[address], &result.undefined, access.size);
        if (result.undefined != 0)
            noteOrigin(address, result.origin);
    });
}

uint8_t Lds::maybeSet(uint32_t address) const {
    return address < bytes_.size() ? bytes_[address] | undefined_[address] : 0;
}

void Lds::noteOrigin(uint32_t address, Origin origin) {
    origins_.resize(bytes_.size() / 4 + 1);
    origins_[address / 4] = origin;
}

} // namespace roller::sim
