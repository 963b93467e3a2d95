#include "sim/timing/memory_units.hpp"

namespace roller::sim::timing {
namespace {

/// With the bus, a read then takes 50 to 64 cycles; 50 to 70 are published [GL].
constexpr double ldsLatency = 48;

} // namespace

double LdsUnit::issue(double now, unsigned simd, const Cost& cost, unsigned bankCycles) {
    Pair& pair = pairs_[simd / 2];
    occupy(now, bankCycles);
    pair.sent = now + cost.unit;
    pair.returned = std::max(pair.returned, banksFree_ - bankCycles) + cost.lds;
    pair.served.push(std::max({banksFree_, pair.sent, pair.returned}));
    return pair.served.last() + ldsLatency;
}

MemoryShare::MemoryShare(const Card& card, const TimingOptions& options, double fraction, unsigned usedL2s)
    : latency(latenciesOf(card, options)), linesInFlight(card.l1Bytes / lineBytes) {
    const double hertz = 1e6 * megahertzOf(card, options);
    cyclesPerLine[L2] =
        lineBytes / std::min(card.l1FillBytesPerCycle, fraction * usedL2s * card.l2BytesPerCycle);
    cyclesPerLine[LastLevel] =
        lineBytes * hertz / (fraction * card.lastLevelBytesPerSecond * usedL2s / card.l2Count);
    cyclesPerLine[Hbm] = lineBytes * hertz / (fraction * card.readBytesPerSecond);
}

double VectorMemoryUnit::findRoom(double start, double lines) {
    for (; !inFlight_.empty(); inFlight_.pop_front()) {
        const Miss& oldest = inFlight_.front();
        if (oldest.done > start && linesInFlight_ + lines <= share_.linesInFlight)
            break;
        start = std::max(start, oldest.done);
        linesInFlight_ -= oldest.lines;
    }
    return start;
}

/// Each level gets its share of the instructions, evenly spread by steps of the golden ratio.
Level VectorMemoryUnit::chooseLevel(const Reach& reach) {
    dither_ += 0x9E3779B9;
    const double draw = dither_ * 0x1p-32;
    return draw < reach[Hbm] ? Hbm : draw < reach[LastLevel] ? LastLevel : draw < reach[L2] ? L2 : L1;
}

/// Half a line of a store takes as long in L2 as a whole line of a load [W]. A store is done once L2 has it.
/// The caches write to memory in the background, which only the launch as a whole has to wait for.
double VectorMemoryUnit::issue(double now, const Cost& cost, unsigned lines, const Reach& reach) {
    const bool loads = cost.kind == Cost::Kind::Load;
    const double misses = lines * double{reach[L2]};
    const double start = findRoom(std::max(now, free_[L1]), misses);
    started_.push(start);
    // Assumed: the L1 looks up one line in a cycle.
    double done = free_[L1] = start + std::max<unsigned>(cost.unit, lines);
    for (size_t level = L2; level <= (loads ? Hbm : LastLevel); ++level) {
        const double size = loads || level == L2 ? 1 : double{storeBytes} / lineBytes;
        if (const double cycles = lines * size * reach[level] * share_.cyclesPerLine[level]; cycles != 0) {
            free_[level] = std::max(free_[level], start) + cycles;
            done = std::max(done, free_[level]);
        }
    }
    done += share_.latency[lines == 0 ? L1 : loads ? chooseLevel(reach) : L2];
    lastDone_ = std::max(lastDone_, done);
    inFlight_.push_back({lastDone_, misses});
    linesInFlight_ += misses;
    return lastDone_;
}

} // namespace roller::sim::timing
