// The waves and LDS of a resident workgroup. One object runs many workgroups of a launch, one after another.
#pragma once

#include "sim/lds.hpp"
#include "sim/wave.hpp"

namespace roller::sim {

struct Totals;

class Workgroup {
public:
    enum class Outcome : uint8_t {
        Ended,
        Stuck,   ///< it will repeat itself until another workgroup changes memory
        Polling, ///< it has read flags for a long time, and may be waiting
    };

    struct Turn {
        Outcome outcome;
        bool changedMemory;
    };

    explicit Workgroup(Launch& launch);
    Workgroup(const Workgroup&) = delete;

    void start(uint64_t startPosition);

    /// Calls `onBusy` now and then, once this object has done enough work to be worth a thread.
    Turn run(const std::function<void()>& onBusy);

    [[noreturn]] void reportDeadlock(std::string_view reason) const;

    /// The region that holds the whole range, or null. Valid until the next call.
    const Region* regionOf(uint64_t address, uint64_t bytes) {
        return regions_[lastRegion_].holds(address, bytes) ? &regions_[lastRegion_]
                                                           : searchRegions(address, bytes);
    }

    void addTo(Totals& totals) const;

    WorkgroupId id{};
    uint64_t flatId = 0, position = 0;
    uint32_t barriers = 0; ///< passed so far
    std::vector<Wave> waves;
    Lds lds;
    PublicationArena arena;

    bool changedMemory = false, polled = false; ///< set by instructions, and cleared by `run`
    SimulatorCounters counters;
    std::vector<uint64_t> executions; ///< by step

private:
    const Region* searchRegions(uint64_t address, uint64_t bytes);
    bool runRound();
    uint64_t scalarHash() const;
    uint64_t vectorHash() const;

    Launch& launch_;
    std::vector<Region> regions_;
    size_t lastRegion_ = 0;
};

} // namespace roller::sim
