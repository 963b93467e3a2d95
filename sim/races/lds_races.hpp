// Finds LDS accesses that the waits and barriers leave unordered.
//
// An access is ordered before another wave's once its own wave has waited for it and then passed a barrier.
// Until then it leaves a mark on each of its bytes. A wave's own LDS instructions keep their order, but its
// loads to LDS are on another counter and must be waited for.
#pragma once

#include "sim/lane_data.hpp"
#include "sim/wait_counters.hpp"

namespace roller::sim {

struct LdsAccess {
    enum Kind : uint8_t { Read, Write, Atomic };

    Lanes addresses;
    uint64_t lanes;
    uint8_t size;
    Kind kind;
    Ticket ticket;               ///< on the vector queue for a load to LDS
    uint32_t begin = 0, end = 0; ///< of all lanes together; Lds fills these in
    uint32_t step = 0;
};

class LdsRaces {
public:
    LdsRaces(uint32_t ldsBytes, size_t waves, bool checksRaces, bool checksWaits);

    void start();

    /// For a write, `stored` and `contents` let it pass where it stores what another wave has stored.
    void record(const Wave& wave, const LdsAccess& access, const LaneData* stored, const uint8_t* contents);

    void passBarrier(std::span<const Wave> waves);

private:
    /// Since the last barrier, or in flight at it: a wave's LDS instructions, and its loads to LDS.
    using Logs = std::array<std::vector<LdsAccess>, 2>;

    void checkOwnWaits(const Wave& wave, const LdsAccess& access) const;
    bool meetsOtherWave(const LdsAccess& access, uint32_t wave) const;
    void reportRace(const Wave& wave, const LdsAccess& access, const LaneData* stored,
                    const uint8_t* contents) const;
    void mark(const LdsAccess& access, uint32_t wave);
    void clearMarks();

    const bool checksRaces_, checksWaits_;
    std::vector<uint8_t> readMarks_, writeMarks_;
    uint32_t markedBegin_ = ~0U, markedEnd_ = 0;
    std::vector<Logs> logs_;
};

} // namespace roller::sim
