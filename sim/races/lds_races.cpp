// Each wave's mark has three of six bits set. Marks are ORed together, and as none contains another, a bit
// outside a wave's own mark means that some other wave has been there. The logs serve to put back the marks
// of accesses in flight at a barrier, and to name the other instruction.
#include "sim/races/lds_races.hpp"

#include "sim/workgroup.hpp"

#include <fmt/core.h>

#include <cstring>

namespace roller::sim {
namespace {

using Bytes [[gnu::vector_size(16)]] = uint8_t;

constexpr std::array<uint8_t, 16> waveMarks{007, 013, 015, 016, 023, 025, 026, 031,
                                            032, 034, 043, 045, 046, 051, 052, 054};
constexpr uint8_t anyWave = 077, plainWrite = 0x80;

/// Past this, a log forgets finished accesses. Their marks stay, so only a report's detail is lost.
constexpr size_t longestLog = 4096;

Bytes load(const uint8_t* memory) {
    Bytes bytes;
    std::memcpy(&bytes, memory, sizeof bytes);
    return bytes;
}

Bytes firstBytes(unsigned count, uint8_t value) {
    constexpr Bytes positions{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return std::bit_cast<Bytes>(positions < static_cast<uint8_t>(count)) & value;
}

bool covers(const LdsAccess& access, uint32_t address, uint32_t size) {
    if (address >= access.end || address + size <= access.begin)
        return false;
    Lanes hits;
    for (unsigned lane = 0; lane < laneCount; ++lane)
        hits[lane] = address + size - 1 - access.addresses[lane] < size + access.size - 1 ? 1 : 0;
    return (nonZeroLanes(hits) & access.lanes) != 0;
}

const char* verb(const LdsAccess& access) {
    return access.kind == LdsAccess::Read ? "reads" : "writes";
}

} // namespace

LdsRaces::LdsRaces(uint32_t ldsBytes, size_t waves, bool checksRaces, bool checksWaits)
    : checksRaces_(checksRaces && waves > 1), checksWaits_(checksWaits),
      readMarks_(checksRaces_ ? ldsBytes + sizeof(Bytes) : 0), writeMarks_(readMarks_.size()), logs_(waves) {}

void LdsRaces::start() {
    clearMarks();
    for (Logs& logs : logs_)
        for (auto& log : logs)
            log.clear();
}

void LdsRaces::record(const Wave& wave, const LdsAccess& access, const LaneData* stored,
                      const uint8_t* contents) {
    if (checksWaits_)
        checkOwnWaits(wave, access);
    if (checksRaces_) {
        if (meetsOtherWave(access, wave.index))
            reportRace(wave, access, stored, contents);
        mark(access, wave.index);
    } else if (!checksWaits_) {
        return;
    }
    auto& log = logs_[wave.index][access.ticket.queue == Queue::Vector ? 1 : 0];
    if (log.size() % longestLog == longestLog - 1)
        std::erase_if(log, [&](const LdsAccess& earlier) { return !wave.counters.inFlight(earlier.ticket); });
    log.push_back(access);
}

void LdsRaces::checkOwnWaits(const Wave& wave, const LdsAccess& access) const {
    const auto& otherQueue = logs_[wave.index][access.ticket.queue == Queue::Vector ? 0 : 1];
    for (auto earlier = otherQueue.rbegin();
         earlier != otherQueue.rend() && wave.counters.inFlight(earlier->ticket); ++earlier) {
        if (earlier->begin >= access.end || access.begin >= earlier->end)
            continue;
        forEachLane(access.lanes, [&](unsigned lane) {
            if (covers(*earlier, access.addresses[lane], access.size))
                wave.faultInFlight(fmt::format("{} LDS at {:#x}", verb(access), access.addresses[lane]),
                                   earlier->step, earlier->ticket);
        });
    }
}

bool LdsRaces::meetsOtherWave(const LdsAccess& access, uint32_t wave) const {
    Bytes marks{};
    forEachLane(access.lanes, [&](unsigned lane) { marks |= load(&writeMarks_[access.addresses[lane]]); });
    if (access.kind != LdsAccess::Read)
        forEachLane(access.lanes, [&](unsigned lane) { marks |= load(&readMarks_[access.addresses[lane]]); });
    const auto halves =
        std::bit_cast<std::array<uint64_t, 2>>(marks & firstBytes(access.size, anyWave & ~waveMarks[wave]));
    return (halves[0] | halves[1]) != 0;
}

/// Returns if the meeting is harmless: two atomics, or two stores of one value.
void LdsRaces::reportRace(const Wave& wave, const LdsAccess& access, const LaneData* stored,
                          const uint8_t* contents) const {
    const uint8_t others = anyWave & ~waveMarks[wave.index];
    forEachLane(access.lanes, [&](unsigned lane) {
        for (uint32_t byte = 0, address = access.addresses[lane]; byte < access.size; ++byte, ++address) {
            const uint8_t writers = writeMarks_[address];
            const bool harmless = access.kind == LdsAccess::Atomic
                                      ? (writers & plainWrite) == 0
                                      : stored != nullptr && (writers & plainWrite) != 0 &&
                                            stored->at(lane)[byte] == contents[address];
            const bool afterWrite = (writers & others) != 0 && !harmless;
            if (!afterWrite && (access.kind == LdsAccess::Read || (readMarks_[address] & others) == 0))
                continue;

            std::string other = "another wave";
            for (size_t index = 0; index < logs_.size(); ++index)
                for (const auto& log : logs_[index])
                    for (const LdsAccess& earlier : log)
                        if (index != wave.index && (earlier.kind != LdsAccess::Read) == afterWrite &&
                            covers(earlier, address, 1))
                            other =
                                fmt::format("wave {}, with {},", index, wave.program.describe(earlier.step));
            wave.fault(
                FaultKind::LdsRace,
                fmt::format(
                    "lane {} {} LDS at {:#x}, which {} {} without then waiting for it and passing a barrier",
                    lane, verb(access), address, other, afterWrite ? "wrote" : "read"));
        }
    });
}

void LdsRaces::mark(const LdsAccess& access, uint32_t wave) {
    uint8_t* const marks = access.kind == LdsAccess::Read ? readMarks_.data() : writeMarks_.data();
    const Bytes mine =
        firstBytes(access.size, waveMarks[wave] | (access.kind == LdsAccess::Write ? plainWrite : 0));
    withSize(access.size, [&](auto size) {
        forEachLane(access.lanes, [&](unsigned lane) {
            Bytes bytes{};
            std::memcpy(&bytes, marks + access.addresses[lane], std::bit_ceil(size()));
            bytes |= mine;
            std::memcpy(marks + access.addresses[lane], &bytes, std::bit_ceil(size()));
        });
    });
    markedBegin_ = std::min(markedBegin_, access.begin);
    markedEnd_ = std::max(markedEnd_, access.end);
}

void LdsRaces::clearMarks() {
    if (markedBegin_ < markedEnd_) {
        std::fill(readMarks_.begin() + markedBegin_, readMarks_.begin() + markedEnd_, 0);
        std::fill(writeMarks_.begin() + markedBegin_, writeMarks_.begin() + markedEnd_, 0);
    }
    markedBegin_ = ~0U;
    markedEnd_ = 0;
}

void LdsRaces::passBarrier(std::span<const Wave> waves) {
    clearMarks();
    for (const Wave& wave : waves) {
        for (auto& log : logs_[wave.index]) {
            std::erase_if(log,
                          [&](const LdsAccess& access) { return !wave.counters.inFlight(access.ticket); });
            for (size_t index = 0; checksRaces_ && index < log.size(); ++index)
                mark(log[index], wave.index);
        }
    }
}

} // namespace roller::sim
