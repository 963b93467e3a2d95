#include "sim/timing/compute_unit.hpp"

#include "isa/operands.hpp"

#include <algorithm>
#include <cmath>

namespace roller::sim::timing {
namespace {

using Kind = Cost::Kind;
using Time = int64_t;

constexpr Time never = INT64_MAX;
/// Assumed, for refilling the wave's instruction buffer.
constexpr Time takenBranchCycles = 20;

Time turnAt(double time) {
    const auto turn = static_cast<Time>(time / issueCycles) * issueCycles;
    return static_cast<double>(turn) < time ? turn + issueCycles : turn;
}

struct Player {
    Time ready = never;
    uint32_t step = 0, event = 0;
    uint32_t slot = 0, simd = 0;
    const WavePath* path = nullptr;
    const Loop* endless = nullptr;
    uint8_t priority = 0;
    uint64_t age = 0;

    // What it has been doing since when, and how busy its matrix pipe had been by then.
    bool isActive = false;
    Activity activity{};
    uint32_t blamed = 0;
    Time since = 0, matrixSince = 0;

    double scalarDone = 0;
    Recent<isa::WaitCounts::maxVm + 1> vmDone;
    Recent<isa::WaitCounts::maxLgkm + 1> ldsDone;
};

struct Simd {
    std::vector<Player*> waves; ///< in the order in which they are offered a turn
    bool isSorted = true;
    Time next = never;
    Time matrixFree = 0, valuFree = 0, scalarFree = 0, memoryFree = 0;
    Time matrixIssued = 0;

    Time matrixBusyBy(Time now) const { return matrixIssued - std::max<Time>(0, matrixFree - now); }
};

struct Obstacle {
    Time until = 0;
    Activity cause{};
};

Obstacle later(Obstacle first, Obstacle second) {
    return second.until > first.until ? second : first;
}

class ComputeUnit {
public:
    ComputeUnit(const UnitSetup& setup, uint64_t workgroups, std::optional<size_t> endlessRank)
        : setup_(setup), waveCount_(setup.trace.waves.size()), toStart_(workgroups),
          players_(setup.resident * waveCount_), slots_(setup.resident), memory_(setup.share) {
        usage_.steps.resize(setup.costs.size());
        for (size_t index = 0; index < players_.size(); ++index) {
            Player& wave = players_[index];
            wave.slot = index / waveCount_;
            wave.simd = index % simdsPerUnit;
            wave.path = &setup.trace.waves[index % waveCount_];
            if (endlessRank && *endlessRank < wave.path->loops.size()) {
                wave.endless = &wave.path->loops[*endlessRank];
                ++looping_;
            }
            simds_[wave.simd].waves.push_back(&wave);
        }
        for (uint32_t slot = 0; slot < slots_.size(); ++slot)
            startWorkgroup(slot);
    }

    /// Returns the usage since the last call.
    template <class Condition>
    Usage runUntil(Condition isOver) {
        const Time start = now_;
        while (!isOver()) {
            const Time next = std::ranges::min(simds_, {}, &Simd::next).next;
            if (next == never)
                break;
            now_ = next;
            for (unsigned offset = 0, first = firstSimd_; offset < simdsPerUnit; ++offset)
                if (Simd& simd = simds_[(first + offset) % simdsPerUnit]; simd.next <= now_)
                    takeTurn(simd);
        }
        usage_.cycles = static_cast<double>(now_ - start);
        return std::exchange(usage_, {.steps = decltype(usage_.steps)(usage_.steps.size())});
    }

    Time now() const { return now_; }
    const std::vector<Time>& ends() const { return ends_; }
    /// Of the endless loop, on average over its waves.
    uint64_t iterations() const { return iterations_; }

private:
    struct Slot {
        uint32_t running = 0, atBarrier = 0;
    };

    std::span<Player> wavesOf(uint32_t slot) {
        return std::span(players_).subspan(slot * waveCount_, waveCount_);
    }

    void startWorkgroup(uint32_t slot) {
        if (toStart_ == 0)
            return;
        --toStart_;
        slots_[slot] = {.running = static_cast<uint32_t>(waveCount_)};
        for (Player& wave : wavesOf(slot)) {
            wave.step = setup_.entry;
            wave.event = 0;
            wave.priority = 0;
            wave.age = ++started_;
            simds_[wave.simd].isSorted = false;
            wake(wave);
        }
    }

    void wake(Player& wave) {
        wave.ready = now_ + issueCycles;
        simds_[wave.simd].next = std::min(simds_[wave.simd].next, wave.ready);
    }

    void takeTurn(Simd& simd) {
        if (!std::exchange(simd.isSorted, true))
            std::ranges::sort(simd.waves, {},
                              [](const Player* wave) { return std::pair(-wave->priority, wave->age); });
        simd.next = never;
        for (Player* wave : simd.waves) {
            if (wave->ready <= now_)
                advance(*wave, simd);
            simd.next = std::min(simd.next, wave->ready);
        }
    }

    void advance(Player& wave, Simd& simd) {
        const Time matrixBusy = simd.matrixBusyBy(now_);
        if (std::exchange(wave.isActive, true)) {
            TimeShare& share = usage_.steps[wave.blamed][static_cast<size_t>(wave.activity)];
            share.all += static_cast<double>(now_ - wave.since);
            share.exposed += static_cast<double>(now_ - wave.since - (matrixBusy - wave.matrixSince));
        }
        wave.since = now_;
        wave.matrixSince = matrixBusy;
        wave.blamed = wave.step;

        const Cost& cost = setup_.costs[wave.step];
        const Obstacle obstacle = obstacleTo(cost, wave, simd);
        if (obstacle.until > now_) {
            wave.ready = obstacle.until;
            wave.activity = obstacle.cause;
            return;
        }
        wave.ready = now_ + cost.hold;
        wave.activity = Activity::Issuing;
        ++wave.step;
        issue(cost, wave, simd);
    }

    Obstacle obstacleTo(const Cost& cost, const Player& wave, const Simd& simd) const {
        using enum Activity;
        switch (cost.kind) {
        case Kind::Scalar:
        case Kind::ScalarMemory: return {simd.scalarFree, IssueSlot};
        case Kind::Vector: return {simd.valuFree, VectorPipe};
        case Kind::PackedSingle: return {std::max(simd.valuFree, simd.matrixFree), VectorPipe};
        case Kind::Matrix: return later({simd.matrixFree, MatrixPipe}, {simd.valuFree, VectorPipe});
        case Kind::Lds:
            return later({turnAt(lds_.acceptsAt(wave.simd)), LdsQueue}, {simd.memoryFree, IssueSlot});
        case Kind::Load:
        case Kind::Store:
            return later({turnAt(memory_.acceptsAt()), MemoryQueue}, {simd.memoryFree, IssueSlot});
        case Kind::Wait:
        case Kind::End: return pending(wave, cost.vm, cost.lgkm);
        default: return {};
        }
    }

    static Obstacle pending(const Player& wave, unsigned vm, unsigned lgkm) {
        Obstacle obstacle;
        if (vm != isa::WaitCounts::maxVm)
            obstacle = {turnAt(wave.vmDone.before(vm)), Activity::MemoryWait};
        if (lgkm != isa::WaitCounts::maxLgkm)
            obstacle = later(obstacle, {turnAt(wave.ldsDone.before(lgkm)), Activity::LdsWait});
        return lgkm == 0 ? later(obstacle, {turnAt(wave.scalarDone), Activity::ScalarWait}) : obstacle;
    }

    void issue(const Cost& cost, Player& wave, Simd& simd) {
        switch (cost.kind) {
        case Kind::ScalarMemory:
            // Assumed: the scalar cache always hits, and is as slow as the vector one.
            wave.scalarDone = static_cast<double>(now_) + setup_.share.latency[L1];
            [[fallthrough]];
        case Kind::Scalar: simd.scalarFree = now_ + issueCycles; break;
        case Kind::Matrix:
            simd.matrixFree = now_ + cost.unit;
            simd.matrixIssued += cost.unit;
            usage_.matrix += cost.unit;
            [[fallthrough]];
        case Kind::Vector:
        case Kind::PackedSingle: simd.valuFree = now_ + cost.valu; break;
        case Kind::Lds:
        case Kind::Load:
        case Kind::Store: return access(cost, wave, simd);
        case Kind::Wait: break;
        case Kind::Nop: wave.activity = Activity::Nop; break;
        case Kind::Priority:
            wave.priority = cost.priority;
            simd.isSorted = false;
            break;
        case Kind::Jump: return jump(wave);
        case Kind::Barrier:
        case Kind::End: return arrive(wave, cost.kind == Kind::End);
        }
    }

    void access(const Cost& cost, Player& wave, Simd& simd) {
        const Event& event = wave.path->events[wave.event++];
        const auto now = static_cast<double>(now_);
        simd.memoryFree = now_ + issueCycles;
        firstSimd_ = wave.simd + 1; // so that the SIMDs take turns at a queue that is full
        if (cost.kind == Kind::Lds) {
            wave.ldsDone.push(lds_.issue(now, wave.simd, cost, event.ldsCycles));
            usage_.lds += event.ldsCycles;
            usage_.ldsConflicts += event.conflictCycles;
            return;
        }
        wave.vmDone.push(memory_.issue(now, cost, event.lines, setup_.reach[event.step]));
        if (cost.isFlat)
            wave.ldsDone.push(wave.vmDone.last());
        lds_.occupy(now, cost.lds);
        usage_.lds += cost.lds;
    }

    void jump(Player& wave) {
        const Event& event = wave.path->events[wave.event++];
        if (std::exchange(wave.step, event.next) != event.next) {
            wave.ready = now_ + takenBranchCycles;
            wave.activity = Activity::Branch;
        }
        const Loop* loop = wave.endless;
        if (loop == nullptr || wave.event <= loop->begin || (wave.event - loop->begin) % loop->length != 0)
            return;
        iterations_ = ++waveIterations_ / looping_;
        if (wave.event == loop->end)
            wave.event = loop->begin;
    }

    /// Waves that have ended count as having arrived.
    void arrive(Player& wave, bool ends) {
        Slot& slot = slots_[wave.slot];
        wave.ready = never;
        wave.activity = Activity::Barrier;
        wave.isActive = !ends;
        slot.running -= ends ? 1 : 0;
        slot.atBarrier += ends ? 0 : 1;
        if (slot.running == 0) {
            ends_.push_back(now_);
            startWorkgroup(wave.slot);
        } else if (slot.atBarrier == slot.running) {
            slot.atBarrier = 0;
            for (Player& other : wavesOf(wave.slot))
                if (other.isActive)
                    wake(other);
        }
    }

    const UnitSetup& setup_;
    const size_t waveCount_;
    uint64_t toStart_, started_ = 0;
    std::vector<Player> players_;
    std::vector<Slot> slots_;
    std::array<Simd, simdsPerUnit> simds_;
    LdsUnit lds_;
    VectorMemoryUnit memory_;
    Time now_ = 0;
    unsigned firstSimd_ = 0;
    uint64_t looping_ = 0, waveIterations_ = 0, iterations_ = 0;
    std::vector<Time> ends_;
    Usage usage_;
};

} // namespace

void Usage::add(const Usage& other, double times) {
    cycles += times * other.cycles;
    matrix += times * other.matrix;
    lds += times * other.lds;
    ldsConflicts += times * other.ldsConflicts;
    steps.resize(other.steps.size());
    for (size_t step = 0; step < steps.size(); ++step) {
        for (size_t activity = 0; activity < activityCount; ++activity) {
            steps[step][activity].all += times * other.steps[step][activity].all;
            steps[step][activity].exposed += times * other.steps[step][activity].exposed;
        }
    }
}

/// The first round fills the unit and the last drains it, so only those between tell the pace. Short ones
/// vary more, and more of them are played.
Rounds playRounds(const UnitSetup& setup, uint64_t rounds) {
    constexpr uint64_t affordableWork = 100'000;
    const uint64_t work = setup.trace.work * setup.trace.waves.size() * setup.resident;
    const uint64_t played = std::min(rounds, std::clamp<uint64_t>(affordableWork / (work + 1), 3, 12));
    ComputeUnit unit(setup, played * setup.resident, std::nullopt);
    Rounds result;
    result.usage.add(unit.runUntil([] { return false; }), 1.0 / static_cast<double>(played));

    const auto endOf = [&](uint64_t round) {
        return static_cast<double>(unit.ends()[round * setup.resident - 1]);
    };
    result.cyclesPerRound =
        played < 3 ? result.usage.cycles : (endOf(played - 1) - endOf(1)) / static_cast<double>(played - 2);
    result.cycles = endOf(played) + static_cast<double>(rounds - played) * result.cyclesPerRound;
    return result;
}

Usage playLoop(const UnitSetup& setup, size_t rank) {
    ComputeUnit unit(setup, setup.resident, rank);
    const auto run = [&](uint64_t leastIterations, double leastCycles) {
        const uint64_t first = unit.iterations();
        const Time end = unit.now() + static_cast<Time>(leastCycles);
        uint64_t seen = first;
        return unit.runUntil([&] {
            const bool endsIteration = std::exchange(seen, unit.iterations()) != unit.iterations();
            return endsIteration && seen >= first + leastIterations && unit.now() >= end;
        });
    };
    // Queues need time to fill, and what is left in them at either end of the measurement must not matter.
    const double settling = 2048 + 2 * setup.share.latency[Hbm];
    run(4, settling);
    const uint64_t first = unit.iterations();
    const Usage measured = run(16, 4 * settling);
    Usage result;
    result.add(measured, 1.0 / static_cast<double>(unit.iterations() - first));
    return result;
}

} // namespace roller::sim::timing
