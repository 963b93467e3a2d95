// Sources, which docs/timing-model.md lists in full:
//   W   AMD's CDNA 2, 3 and 4 white papers          GB   RRZE-HPC's gpu-benches, on MI210 and MI300X
//   GL  AMD's gfx950 Gluon tutorials                MAF  AMD's "Measuring Max-Achievable FLOPs"
//   MC  AMD's matrix instruction calculator         LLVM its scheduling model
// No figure comes from a kernel of roller's. A change needs outside evidence.
#include "sim/timing/card.hpp"

#include "lib/fail.hpp"

#include <cmath>

namespace roller::sim::timing {
namespace {

constexpr double kibibyte = 1024, mebibyte = 1024 * kibibyte;
constexpr double unmeasuredShareOfPeak = 0.8;

/// A triad reads two arrays and writes one.
constexpr double writeRate(double read, double triad) {
    return 1 / (3 / triad - 2 / read);
}

/// Only MI300X's clock under load is published: hipBLASLt reaches 708 bf16 TFLOPS at 1207 MHz [MAF].
/// Another card's is the clock at which its published best would keep the matrix pipes as busy.
constexpr double limitedMegahertz(double teraflops, double flopsPerCycle) {
    return 1207 * (teraflops / flopsPerCycle) / (708.0 / (304 * 2048));
}

constexpr Card mi250x{
    .l2Count = 1,
    .peakMegahertz = 1700,                                 // W
    .limitedMegahertz = limitedMegahertz(147, 110 * 1024), // ml-engineering's table
    .l1Bytes = 16 * kibibyte,                              // W: CDNA 3 doubled it, and its fill path
    .l2Bytes = 8 * mebibyte,                               // W
    .lastLevelBytes = 0,
    .l1FillBytesPerCycle = 64,
    .l2BytesPerCycle = 4096,                            // W
    .lastLevelBytesPerSecond = 1.37e12,                 // there is only memory behind L2
    .readBytesPerSecond = 1.37e12,                      // GB
    .writeBytesPerSecond = writeRate(1.37e12, 1.23e12), // GB
    .latency = {125, 250, 640, 640},                    // GB: memory takes 585 to 690
    .latencyMegahertz = 1700,
    .ldsBusBytes = 64,             // half of LDS's 128 [W]
    .transcendentalCycles = 16,    // LLVM
    .matrixReadCycles = 4,         // MC
    .singleMatrixUsesValu = false, // MC
    .packedSingleWaitsForMatrix = false,
};

constexpr Card mi300x{
    .l2Count = 8,
    .peakMegahertz = 2100,    // W
    .limitedMegahertz = 1207, // MAF
    .l1Bytes = 32 * kibibyte, // W, as are the next five
    .l2Bytes = 4 * mebibyte,
    .lastLevelBytes = 256 * mebibyte,
    .l1FillBytesPerCycle = 128,
    .l2BytesPerCycle = 2048,
    .lastLevelBytesPerSecond = unmeasuredShareOfPeak * 17.2e12,
    .readBytesPerSecond = 4.20e12,                      // GB
    .writeBytesPerSecond = writeRate(4.20e12, 3.87e12), // GB
    .latency = {120, 214, 455, 880},                    // GB
    .latencyMegahertz = 2100,
    .ldsBusBytes = 64,                  // half of LDS's 128 [W]
    .transcendentalCycles = 16,         // LLVM
    .matrixReadCycles = 4,              // MC
    .singleMatrixUsesValu = true,       // MC
    .packedSingleWaitsForMatrix = true, // assumed to be as on gfx950
};

/// Its caches are organised as MI300X's [W]. No latency is published, so those are MI300X's too.
constexpr Card mi355x = [] {
    Card card = mi300x;
    card.peakMegahertz = 2400;                                                         // W
    card.limitedMegahertz = limitedMegahertz(1575, 256 * 4096);                        // HipKittens' table
    card.readBytesPerSecond = card.writeBytesPerSecond = unmeasuredShareOfPeak * 8e12; // W
    card.ldsBusBytes = 128;                                                            // GL
    card.transcendentalCycles = 8;                                                     // W, GL
    card.matrixReadCycles = 8;                                                         // GL
    card.packedSingleWaitsForMatrix = true;                                            // GL
    return card;
}();

void checkRange(std::string_view name, double value, double least, double most) {
    if (std::isnan(value) || value < least || value > most)
        fail<ParameterError>("the timing model's {} is {}, and must be from {} to {}", name, value, least,
                             most);
}

} // namespace

const Card& cardOf(Target target) {
    return target == Target::Gfx90a ? mi250x : target == Target::Gfx942 ? mi300x : mi355x;
}

void checkOptions(const TimingOptions& options) {
    checkRange("latencyFactor", options.latencyFactor, 0, 100);
    checkRange("launchSeconds", options.launchSeconds, 0, 1);
    if (options.megahertz != 0)
        checkRange("megahertz", options.megahertz, 100, 10'000);
}

double megahertzOf(const Card& card, const TimingOptions& options) {
    if (options.megahertz != 0)
        return options.megahertz;
    return options.clock == Clock::Peak ? card.peakMegahertz : card.limitedMegahertz;
}

/// L1 and L2 follow the shader clock. What lies beyond them takes a fixed time.
std::array<double, 4> latenciesOf(const Card& card, const TimingOptions& options) {
    std::array<double, 4> latency = card.latency;
    for (const Level level : {LastLevel, Hbm})
        latency[level] =
            latency[L2] + (latency[level] - latency[L2]) * megahertzOf(card, options) / card.latencyMegahertz;
    for (double& cycles : latency)
        cycles *= options.latencyFactor;
    return latency;
}

} // namespace roller::sim::timing
