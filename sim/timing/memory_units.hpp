// A compute unit's LDS and its vector memory path. Both serve requests in order, so the time at which one is
// done is known as soon as it is issued. Times are in cycles. Sources are abbreviated as in card.cpp.
#pragma once

#include "sim/timing/caches.hpp"

#include <deque>

namespace roller::sim::timing {

/// The last few values of a sequence that never falls. Those before the first are zero.
template <size_t size>
class Recent {
public:
    double before(size_t count) const { return values_[(last_ + size - count) % size]; }
    double last() const { return values_[last_]; }
    double oldest() const { return before(size - 1); }

    void push(double value) {
        value = std::max(value, last());
        last_ = (last_ + 1) % size;
        values_[last_] = value;
    }

private:
    std::array<double, size> values_{};
    size_t last_ = 0;
};

/// Each pair of SIMDs has a queue of eight requests and a bus each way; the banks are common to all [GL].
class LdsUnit {
public:
    double acceptsAt(unsigned simd) const {
        return std::max(pairs_[simd / 2].served.oldest(), pairs_[simd / 2].sent);
    }

    /// Returns when it is done.
    double issue(double now, unsigned simd, const Cost& cost, unsigned bankCycles);
    /// For data from the vector memory path.
    void occupy(double now, unsigned bankCycles) { banksFree_ = std::max(banksFree_, now) + bankCycles; }

private:
    struct Pair {
        Recent<8> served;
        double sent = 0, returned = 0;
    };

    std::array<Pair, simdsPerUnit / 2> pairs_{};
    double banksFree_ = 0;
};

/// What one compute unit gets of the memory system.
struct MemoryShare {
    /// `fraction` is the unit's part of all requests.
    MemoryShare(const Card& card, const TimingOptions& options, double fraction, unsigned usedL2s);

    std::array<double, 4> latency;         ///< by Level
    std::array<double, 4> cyclesPerLine{}; ///< by Level
    double linesInFlight;
};

/// A queue of twelve instructions leads to the L1, which holds every line that is in flight [GL].
class VectorMemoryUnit {
public:
    explicit VectorMemoryUnit(const MemoryShare& share) : share_(share) {}

    double acceptsAt() const { return started_.oldest(); }
    /// Returns when it is done.
    double issue(double now, const Cost& cost, unsigned lines, const Reach& reach);

private:
    struct Miss {
        double done, lines;
    };

    double findRoom(double start, double lines);
    Level chooseLevel(const Reach& reach);

    const MemoryShare& share_;
    Recent<12> started_;
    std::array<double, 4> free_{}; ///< by Level
    std::deque<Miss> inFlight_;
    double linesInFlight_ = 0, lastDone_ = 0;
    uint32_t dither_ = 0;
};

} // namespace roller::sim::timing
