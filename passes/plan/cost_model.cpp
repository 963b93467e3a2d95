// A compute unit runs its share of the workgroups in rounds, several at a time. A step of their loops takes
// about as long as the slowest of: the matrix pipe and VALU, LDS, the address unit, L2, memory, and one trip
// to memory, since loads run one step ahead. Each round also has a start and an end, and each launch its own
// cost.
//
// The hardware's rates come from the target's description. The weights stand for what the formula leaves out;
// they were fitted to the timing model, as docs/tuning.md describes.
#include "passes/plan/cost_model.hpp"

#include "lib/integers.hpp"
#include "passes/fragments.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace roller::passes {
namespace {

constexpr double issueCycles = 4, addressCycles = 16, lineBytes = 128, cacheLatency = 220,
                 launchCycles = 4200;
constexpr double bytesInFlight = 32 * 1024, addressRegisters = 18;

constexpr struct Weights {
    // Factors of each resource's time in a step.
    double arithmetic = 2.56, repacking = 4.42, issue = 0.0259, lds = 0.788, ldsWrite = 3.75,
           addresses = 2.04, cache = 1.76, memory = 0.913;
    double latency = 1.14, transfer = 0.313, inFlight = 1.03, missing = 8.1, partLine = 1.33,
           exposed = 0.0127, fragmentLoad = 1;
    // Cycles.
    double step = 22.8, start = 266, startEach = 135, finalSums = 53.5;
    // Factors of the ends of a round.
    double firstFetch = 0.892, outputArithmetic = 1.24, store = 0.285, storeMemory = 0.047, overlap = 0.203,
           finalBytes = 1.23, finalPart = 339;
    double streamK = 1.05, lookUp = 0.969, sharedIssue = 0.061, narrow = 0.332, lastStep = 1.14,
           refill = 1.01, refillLds = 0.0643, stores = 3.09, narrowReads = 0.265, scaleLoads = 0.61;
    // What edges add.
    double raggedStep = 2.17, raggedRegisters = 11.6, raggedStores = 0.335, convertRegisters = 0.575;
} weights;

/// A maximum with a round corner: resources never overlap perfectly, least of all when they are equally busy.
double slowest(std::initializer_list<double> times) {
    double sum = 0;
    for (const double time : times) {
        const double fourth = time * time * (time * time);
        sum += fourth * fourth;
    }
    return std::sqrt(std::sqrt(std::sqrt(sum)));
}

} // namespace

TileCost::TileCost(const ProductJob& job, const ProductPlan& plan) : job_(job), waves_(plan.waves) {
    const auto along = [&](size_t axis) {
        return static_cast<double>(ceilDiv<int64_t>(job.extents[axis], plan.tile[axis]));
    };
    tiles_ = job.batches * along(0) * along(1);
    steps_ = along(2);
    area_ = 1.0 * plan.tile[0] * plan.tile[1];
    inside_ =
        job.batches * static_cast<double>(job.extents[0]) * static_cast<double>(job.extents[1]) / tiles_;
    measureStep(plan);
}

void TileCost::measureStep(const ProductPlan& plan) {
    const TargetDescription& target = *job_.target;
    const MatrixInstruction& instruction = *job_.instruction;
    const WaveGrid grid = waveGridOf(instruction, {{0, 1, 2}, plan.tile, plan.waves});
    const double depth = plan.tile[2], working = grid.rows * grid.columns;
    const double registerBytes = 4.0 * target.waveSize,
                 accessBytes = target.accessBits / 8.0 * target.waveSize;
    sums_ = job_.products * area_ / working * bitsOf(instruction.sumType) / 8 / registerBytes;
    matrix_ = job_.products * area_ / working * depth * instruction.cycles /
              (instruction.rows * instruction.columns * instruction.depths);

    // A lane has neighbouring rows or columns only as far as a wave's count of fragments divides by that.
    const auto fragmentsTogether = [&](size_t side, double most) {
        const int fragments = plan.tile[side] / (side == 0 ? grid.rows : grid.columns) / instruction.rows;
        return std::gcd(fragments, std::max(1, static_cast<int>(most)));
    };
    stores_ = working * sums_ / 4 /
              fragmentsTogether(job_.outputSide, target.accessBits / 4.0 / std::max(job_.outputBits, 8.0));

    double ldsBytes = 0, registers = addressRegisters, others = 0;
    for (size_t side = 0; side < 2; ++side) {
        const FactorCost& factor = job_.factors[side];
        const double rows = plan.tile[side], extent = static_cast<double>(job_.extents[side]);
        const double elements = factor.count * rows * depth,
                     used = elements * (factor.usedBits + factor.scaleBits) / 8;
        const double read = used / (side == 0 ? grid.rows : grid.columns);
        const bool isShared = plan.memories[side] != MemoryType::VGPR,
                   isDirect = plan.memories[side] == MemoryType::DirectToLDS;
        // Each wave that loads its own fragments fetches what its neighbours do.
        const double copies = isShared ? 1 : side == 0 ? grid.columns : grid.rows;
        const double stored = elements * factor.storedBits / 8;
        const double runBytes = (factor.isAcrossDepth ? rows : depth) * factor.storedBits / 8;
        // A tile that whole vectors for every thread do not fill is moved in narrower ones.
        const double vectors = copies * stored / accessBytes / waves_;
        const double narrowing =
            vectors == std::floor(vectors)
                ? 1
                : 1 + weights.narrow * (2 * vectors == std::floor(2 * vectors) ? 0.5 : 1);
        const double loads = std::max(vectors * narrowing, 1.0) * waves_ *
                             (isDirect ? target.accessBits / target.directLdsBits : 1);
        const double present = stored * extent / (std::ceil(extent / rows) * rows);

        loads_ += loads;
        // The cache looks up one line in a cycle, and a fragment has only a short run of each row.
        const double lines = accessBytes / (isShared ? runBytes : std::min(runBytes, lineBytes / 2));
        addresses_ +=
            loads * std::max(addressCycles, weights.lookUp * lines) * (isShared ? 1 : weights.fragmentLoad);
        loadedBytes_ +=
            present * (1 + weights.partLine * (std::ceil(runBytes / lineBytes) * lineBytes / runBytes - 1));
        newBytes_ += present / std::ceil(static_cast<double>(job_.extents[1 - side]) / plan.tile[1 - side]);
        const bool repacks =
            factor.isAcrossDepth && factor.usedBits < 32 && !(target.hasTransposingReads && isShared);
        vector_ += issueCycles * copies * elements / waves_ / target.waveSize *
                   (weights.arithmetic * factor.arithmetic + (repacks ? weights.repacking / 2 : 0));
        others += loads / waves_;
        if (!isShared) {
            registers += 2 * read / registerBytes;
            continue;
        }
        registers += factor.arithmetic > 0 ? weights.convertRegisters * used / waves_ / registerBytes : 0;
        ldsBytes += isDirect ? 2 * used : used;
        const double wideRun = target.accessBits / factor.usedBits;
        const double narrowReads = factor.isAcrossDepth && factor.usedBits >= 32
                                       ? wideRun / fragmentsTogether(side, wideRun) - 1
                                       : 0;
        const double scaleReads = factor.scaleBits != 0 ? 4.0 / fragmentsTogether(side, 4) / 8 : 0;
        const double reads = read * (1 + weights.narrowReads * narrowReads + weights.scaleLoads * scaleReads);
        lds_ += (reads * working + used * (isDirect ? 1 : weights.ldsWrite)) / target.ldsBytesPerCycle;
        others += reads / accessBytes + (isDirect ? 0 : 5 * used / waves_ / accessBytes);
        registers += (read + (isDirect ? 0 : stored / waves_)) / registerBytes;
    }
    issue_ = issueCycles * others;
    if (job_.extents[2] % plan.tile[2] != 0) {
        raggedWork_ = weights.raggedStep * issueCycles * addressCycles * loads_ / waves_;
        registers += weights.raggedRegisters;
    }
    if (job_.extents[job_.outputSide] % plan.tile[job_.outputSide] != 0)
        stores_ *= 1 + weights.raggedStores;

    const double wavesInSimd =
        std::min<double>(std::floor(target.vectorRegisters / (sums_ + registers)), target.wavesPerSimd);
    resident_ = std::min(std::floor(wavesInSimd * target.simdsPerUnit / waves_),
                         std::floor(target.ldsBytes / std::max(ldsBytes, 1.0)));
    // Half of the registers can hold only sums, and only large sums go there.

    if (2 * std::max(sums_, registers + (sums_ < target.largeSums ? sums_ : 0)) > target.vectorRegisters ||
        sums_ + registers > target.registersInLane)
        resident_ = 0;
}

/// `running` workgroups, spread over the card.
double TileCost::round(double running, double steps, bool isPartial) const {
    const TargetDescription& target = *job_.target;
    const double together = std::ceil(running / job_.computeUnits);
    const double inSimd = std::ceil(together * waves_ / target.simdsPerUnit);
    const double cacheRate = target.cacheBytesPerCycle * target.computeUnits;

    const double pipe = inSimd * (std::max(matrix_, vector_ + matrix_ / 4) +
                                  weights.sharedIssue * std::min(vector_, matrix_));
    const double lds = weights.lds * together * lds_, addresses = weights.addresses * together * addresses_;
    const double cache = weights.cache * running * loadedBytes_ / cacheRate;
    const double memory = weights.memory * running * newBytes_ / target.memoryBytesPerCycle;
    // Loads return in order, so a step waits for memory if any of a wave's loads misses the caches.
    const double misses = weights.missing * loads_ / waves_ * newBytes_ / loadedBytes_;
    const double latency = cacheLatency + (target.memoryLatency - cacheLatency) * misses / (1 + misses);
    const double trip = weights.latency * latency + weights.transfer * std::max({addresses_, cache, memory}) +
                        weights.refill * vector_ + weights.refillLds * lds_;
    const double inFlight = weights.inFlight * latency * together * loadedBytes_ / bytesInFlight;
    const double alone =
        std::max(matrix_, vector_) + weights.issue * (issue_ + std::min(matrix_, vector_)) + weights.step;
    const double step = slowest({pipe, lds, addresses, cache, memory, trip, inFlight, alone}) +
                        weights.exposed * (lds + addresses);

    const double outputBytes = isPartial ? job_.products * area_ * bitsOf(job_.instruction->sumType) / 8
                                         : inside_ * job_.outputBits / 8;
    const double start = weights.start + (weights.startEach + raggedWork_) * inSimd +
                         weights.firstFetch * std::max({addresses, cache, memory});
    const double end = weights.stores * together * stores_ * addressCycles +
                       weights.outputArithmetic * inSimd * issueCycles * sums_ *
                           (isPartial ? 1 : 1 + job_.outputArithmetic) +
                       running * outputBytes *
                           (weights.store / cacheRate + weights.storeMemory / target.memoryBytesPerCycle);
    // While one workgroup starts or ends, the others on its compute unit go on.
    return (steps - 1) * step + std::max(pipe, alone) +
           (start + weights.lastStep * step + end) / (1 + weights.overlap * (1 - 1 / together));
}

double TileCost::launch(double workgroups, double steps, bool isPartial) const {
    const double slots = resident_ * job_.computeUnits, rounds = std::floor(workgroups / slots);
    const double rest = workgroups - rounds * slots;
    return (workgroups > 0 ? launchCycles : 0) + (rounds > 0 ? rounds * round(slots, steps, isPartial) : 0) +
           (rest > 0 ? round(rest, steps, isPartial) : 0);
}

double TileCost::finalSums(double tiles, double parts) const {
    const double bytes =
        tiles *
        (parts * job_.products * area_ * bitsOf(job_.instruction->sumType) + inside_ * job_.outputBits) / 8;
    return launchCycles + weights.finalSums + weights.finalPart * parts +
           weights.finalBytes * bytes / job_.target->memoryBytesPerCycle;
}

double TileCost::cycles(Split split, int parts) const {
    if (resident_ == 0)
        return INFINITY;
    const TargetDescription& target = *job_.target;
    const double leastForMemory = launchCycles + tiles_ *
                                                     (steps_ * newBytes_ + inside_ * job_.outputBits / 8) /
                                                     target.memoryBytesPerCycle;
    if (split == Split::SplitK) {
        const double run = std::ceil(steps_ / parts), used = std::ceil(steps_ / run);
        return launch(tiles_ * used, run, true) + finalSums(tiles_, used);
    }
    const double rest = split == Split::StreamK ? std::fmod(tiles_, job_.computeUnits) : 0;
    if (rest == 0)
        return std::max(launch(tiles_, steps_, false), leastForMemory);
    // A workgroup's run of steps usually meets two tiles, and so has two starts and ends.
    const double run = std::ceil(std::max(rest * steps_ / job_.computeUnits, steps_ / (parts - 1)));
    const double streams = std::ceil(rest * steps_ / run);
    return launch(tiles_ - rest, steps_, false) + launchCycles +
           weights.streamK * 2 * round(streams, run / 2, true) + finalSums(rest, 1 + streams / rest);
}

} // namespace roller::passes
