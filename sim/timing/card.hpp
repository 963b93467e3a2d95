// The figures of each target's largest card that time depends on. card.cpp names the source of each.
#pragma once

#include <roller/timing.hpp>

namespace roller::sim::timing {

inline constexpr unsigned simdsPerUnit = 4;
/// A SIMD gets its turn to issue every fourth cycle.
inline constexpr unsigned issueCycles = 4;
/// Loads move whole lines. Stores reach L2 in halves.
inline constexpr unsigned lineBytes = 128, storeBytes = 64;

/// Where a load finds its data.
enum Level : uint8_t { L1, L2, LastLevel, Hbm };

struct Card {
    unsigned l2Count = 1;
    double peakMegahertz = 0, limitedMegahertz = 0;

    double l1Bytes = 0, l2Bytes = 0, lastLevelBytes = 0; ///< of one cache
    double l1FillBytesPerCycle = 0, l2BytesPerCycle = 0;
    double lastLevelBytesPerSecond = 0, readBytesPerSecond = 0, writeBytesPerSecond = 0;
    std::array<double, 4> latency{}; ///< by Level, in cycles of `latencyMegahertz`
    double latencyMegahertz = 0;

    unsigned ldsBusBytes = 0; ///< a cycle, each way, between LDS and a pair of SIMDs
    unsigned transcendentalCycles = 0;
    unsigned matrixReadCycles = 0; ///< at the start of an MFMA, in which no VALU instruction issues
    bool singleMatrixUsesValu = false, packedSingleWaitsForMatrix = false;
};

const Card& cardOf(Target target);

/// Throws ParameterError.
void checkOptions(const TimingOptions& options);

double megahertzOf(const Card& card, const TimingOptions& options);

/// By Level, in cycles of the chosen clock.
std::array<double, 4> latenciesOf(const Card& card, const TimingOptions& options);

} // namespace roller::sim::timing
