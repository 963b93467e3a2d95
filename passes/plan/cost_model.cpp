// A compute unit runs its share of the workgroups in rounds, several at a time. A step of their loops takes
// about as long as the slowest of: the matrix pipe and VALU, LDS, the address unit, L2, memory, and one trip
// to memory, since loads run one step ahead. Each round also has a start and an end, and each launch its own
// cost.
//
// The hardware's rates come from the target's description. The weights stand for what the formula leaves out;
// they were fitted to the timing model, as docs/tuning.md describes.
#include "passes/plan/cost_model.hpp"

#include "lib/integers.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace roller::passes {
namespace {

constexpr double issueCycles = 4, addressCycles = 16, lineBytes = 128, cacheLatency = 220,
                 launchCycles = 4200;
constexpr double addressRegisters = 18, shareOfSlowMemory = 0.2;

constexpr struct Weights {
    // Factors of each resource's time in a step.
    double arithmetic = 1.58, fromFp4 = 0.828, nativeArithmetic = 0.357, repacking = 1.67, issue = 1.1,
           vectorIssue = 2.2, matrixIssue = 0.377;
    double lds = 1.25, ldsWrite = 1.17, addresses = 1.47, cache = 1.04, memory = 0.948;
    double latency = 0.778, transfer = 0.653, fragmentTransfer = 0.14, sliceTransfer = 0.513,
           inFlight = 0.917, queueing = 0.143, missing = 40.2, partLine = 0.921, misaligned = 0.865,
           misalignedMemory = 0.0781;
    double smallBlock = 0.607, fragmentLoad = 1, fragmentBytes = 0.596, shortRun = 0.114, lookUp = 0.349,
           narrow = 1.06, narrowReads = 0.145, scaleLoads = 7.08;
    // What of them is not hidden behind the slowest.
    double exposedLds = 0.0186, exposedShallow = 0.533, exposedAddresses = 0.0227, exposedVector = 0.0962,
           exposedShared = 0.236;
    double refill = 0.0786, refillLds = 0.0749, refillFragments = 0.528, refillMatrix = 0.0625,
           refillShallow = 0.0674;
    double burst = 0.057, gap = 0.0203, crowdedGap = 0.224, crowdedLds = 0.293, refillMixed = 0.81,
           exposedMixed = 0.131, exposedTurns = 0.104;
    // Cycles.
    double longStore = 3.81, step = 12.2, barrier = 6.64, shallowStep = 47.2, start = 158, startEach = 267,
           deepStart = 723, finalSums = 1580, finalPart = 104, waveSums = 214;
    // Factors of the ends of a round.
    double firstFetch = 0.386, firstTrip = 0.369, firstFill = 0.437, lastStep = 0.0834, idleFetch = 0.941,
           outputArithmetic = 3.09, stores = 0.6, wideStores = 1.26, spreadStores = 0.315, store = 0.563,
           storeMemory = 0.0289;
    double overlap = 0.0707, waveSumsLds = 0.496, finalBytes = 1.17, streamK = 1.05;
    // What edges add.
    double raggedStep = 0.159, oddFragments = 4.75, oddStep = 1.83, raggedStores = 0.175;
    // Registers.
    double raggedRegisters = 18.5, convertRegisters = 1.25, shallowRegisters = 1.33, fragmentRegisters = 1.91;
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

/// One side's part in a step.
struct TileCost::Operand {
    const FactorCost& factor;
    size_t side;
    MemoryType memory;
    double elements;
    double copies;    ///< how many waves need each element
    double usedBytes; ///< as the matrix instruction takes them, with their scales
};

TileCost::TileCost(const ProductJob& job, const ProductPlan& plan)
    : job_(job), target_(*job.target), plan_(plan), waves_(plan.waves), registers_(addressRegisters) {
    const MatrixInstruction& instruction = *plan.instruction;
    const auto along = [&](size_t axis) {
        return static_cast<double>(ceilDiv<int64_t>(job.extents[axis], plan.tile[axis]));
    };
    tiles_ = job.batches * along(0) * along(1);
    steps_ = along(2);
    area_ = 1.0 * plan.tile[0] * plan.tile[1];
    inside_ =
        job.batches * static_cast<double>(job.extents[0]) * static_cast<double>(job.extents[1]) / tiles_;
    grid_ = waveGridOf(
        instruction,
        {.axes = {0, 1, 2},
         .sizes = plan.tile,
         .waves = plan.waves,
         .isInRegisters = {plan.memories[0] == MemoryType::VGPR, plan.memories[1] == MemoryType::VGPR},
         .mostDepthWaves = mostDepthWaves(instruction, static_cast<int>(job.products * area_))});

    const double waveArea = job.products * area_ / (grid_.rows * grid_.columns);
    const double multiplies = waveArea * plan.tile[2] / grid_.depths /
                              (instruction.rows * instruction.columns * instruction.depths);
    sums_ = waveArea * bitsOf(instruction.sumType) / 32 / target_.waveSize;
    matrix_ = multiplies * instruction.cycles;
    // The widest types are multiplied by the VALU's own hardware.
    matrixIssue_ = bitsOf(instruction.aType) >= 32
                       ? 0
                       : multiplies * issueCycles * (job.factors[0].scaleBits != 0 ? 2 : 1);
    fixed_ = weights.step;
    const int sliceDepth = std::max(instruction.depths, target_.accessBits / bitsOf(instruction.aType) *
                                                            target_.waveSize / instruction.rows);
    isDeep_ = plan.pipelineDepth > 2 && plan.tile[2] / grid_.depths > sliceDepth;

    for (size_t side = 0; side < 2; ++side) {
        const FactorCost& factor = job.factors[side];
        const double elements = factor.count * plan.tile[side] * plan.tile[2];
        const Operand operand{factor,
                              side,
                              plan.memories[side],
                              elements,
                              1.0 * (side == 0 ? grid_.columns : grid_.rows),
                              elements * (factor.usedBits + factor.scaleBits) / 8};
        addFetch(operand);
        if (operand.memory != MemoryType::VGPR)
            addTripThroughLds(operand);
    }
    measureAlone();
    measureEnd();
    findResident();
}

/// A lane has neighbouring rows or columns only as far as a wave's count of fragments divides by that.
double TileCost::fragmentsTogether(size_t side, double most) const {
    const int fragments =
        plan_.tile[side] / (side == 0 ? grid_.rows : grid_.columns) / plan_.instruction->rows;
    return std::gcd(fragments, std::max(1, static_cast<int>(most)));
}

void TileCost::addFetch(const Operand& operand) {
    const FactorCost& factor = operand.factor;
    const bool isShared = operand.memory != MemoryType::VGPR,
               isDirect = operand.memory == MemoryType::DirectToLDS;
    const double rows = plan_.tile[operand.side], extent = static_cast<double>(job_.extents[operand.side]);
    const double registerBytes = 4.0 * target_.waveSize,
                 accessBytes = target_.accessBits / 8.0 * target_.waveSize;
    // Each wave that loads its own fragments fetches what its neighbours do.
    const double copies = isShared ? 1 : operand.copies;
    const double stored = operand.elements * factor.storedBits / 8,
                 laneElements = copies * operand.elements / waves_ / target_.waveSize;
    const double runBytes = (factor.isAcrossDepth ? rows : plan_.tile[2]) * factor.storedBits / 8;

    // A tile that whole vectors for every thread do not fill is moved in narrower ones.
    const double vectors = copies * stored / accessBytes / waves_;
    // So is one that leaves a thread too small a block to transpose.
    const bool repacks =
        factor.isAcrossDepth && factor.usedBits < 32 && !(target_.hasTransposingReads && isShared);
    const double uneven = vectors == std::floor(vectors)           ? 0
                          : 2 * vectors == std::floor(2 * vectors) ? 0.5
                                                                   : 1;
    const double narrowing =
        1 + weights.narrow * uneven + (repacks && vectors * factor.usedBits < 32 ? weights.smallBlock : 0);
    const bool isSingle = factor.isScattered || (!isShared && factor.isAcrossDepth);
    const double loads = isSingle ? laneElements
                                  : std::max(vectors * narrowing, 1.0) *
                                        (isDirect ? target_.accessBits / target_.directLdsBits : 1);
    // The cache looks up one line in a cycle, and a fragment has only a short run of each row.
    const double lines = isShared ? accessBytes / runBytes : plan_.instruction->rows * weights.fragmentLoad;
    const double addresses =
        loads * waves_ * (isSingle ? issueCycles : std::max(addressCycles, weights.lookUp * lines));
    loads_ += loads * waves_;
    addresses_ += addresses;
    idleAddresses_ += addresses * (isShared && (!isDirect || plan_.pipelineDepth > 2) ? 2 : 1);
    issue_ += issueCycles * loads * (isDirect ? 3 : 1);

    const double present = stored * extent / (std::ceil(extent / rows) * rows);
    const auto rowBits =
        static_cast<int64_t>(factor.storedBits) * job_.extents[factor.isAcrossDepth ? operand.side : 2];
    const double crossing =
        (lineBytes - static_cast<double>(std::gcd(rowBits / 8, static_cast<int64_t>(lineBytes)))) /
        std::max(runBytes, lineBytes);
    const double wasted = weights.partLine * (std::ceil(runBytes / lineBytes) * lineBytes / runBytes - 1) +
                          weights.misaligned * crossing;
    const double shortRun = std::max(0.0, lineBytes * grid_.depths / runBytes - 1);
    loadedBytes_ +=
        present *
        (1 + wasted + (isShared ? 0 : weights.fragmentBytes * (copies - 1) + weights.shortRun * shortRun));
    newBytes_ +=
        present * (1 + weights.misalignedMemory * wasted) /
        std::ceil(static_cast<double>(job_.extents[1 - operand.side]) / plan_.tile[1 - operand.side]);

    constexpr double scatteredWork = 6, scatteredRegisters = 3;
    const double each = target_.scaleBlock != 0 && factor.storedBits < 16 ? weights.nativeArithmetic
                        : factor.storedBits < 8                           ? weights.fromFp4
                                                                          : weights.arithmetic;
    vector_ += issueCycles * laneElements *
               (each * factor.arithmetic + (repacks ? weights.repacking / 2 : 0) +
                (factor.isScattered ? scatteredWork : 0));
    registers_ += factor.isScattered ? scatteredRegisters * laneElements
                  : isDirect
                      ? 0
                      : copies * stored / waves_ / registerBytes * (isShared ? 1 : weights.fragmentRegisters);
    registers_ +=
        factor.arithmetic > 0 ? weights.convertRegisters * operand.usedBytes / waves_ / registerBytes : 0;
    refill_ += isShared ? 0 : weights.refillFragments * addresses;

    // Fragments are loaded again a cache line of each row at a time, so the fewer lines, the longer the
    // pause.
    const double slices = std::max(1.0, runBytes / grid_.depths / lineBytes);
    unhidden_ = std::max(unhidden_, isShared ? weights.transfer
                                             : weights.fragmentTransfer + weights.sliceTransfer / slices);

    // Every scattered element has code of its own, which takes long to compile.
    constexpr double mostScattered = 16;
    if (factor.isScattered && laneElements > mostScattered)
        registers_ = INFINITY;
}

void TileCost::addTripThroughLds(const Operand& operand) {
    const FactorCost& factor = operand.factor;
    const bool isDirect = operand.memory == MemoryType::DirectToLDS;
    const double accessBytes = target_.accessBits / 8.0 * target_.waveSize,
                 wideRun = target_.accessBits / factor.usedBits;
    const double narrowReads = factor.isAcrossDepth && factor.usedBits >= 32
                                   ? wideRun / fragmentsTogether(operand.side, wideRun) - 1
                                   : 0;
    const double scaleReads = factor.scaleBits != 0 ? 0.5 / fragmentsTogether(operand.side, 4) : 0;
    const double read = operand.usedBytes * operand.copies;
    const double reads = read * (1 + weights.narrowReads * narrowReads + weights.scaleLoads * scaleReads);
    const double writeIssue = isDirect ? 0 : 5 * operand.usedBytes / waves_;

    ldsBytes_ += (isDirect ? 2 : 1) * operand.usedBytes;
    ldsReads_ += reads / target_.ldsBytesPerCycle;
    ldsWrites_ += operand.usedBytes * (isDirect ? 1 : weights.ldsWrite) / target_.ldsBytesPerCycle;
    issue_ += issueCycles * (reads / grid_.count() + writeIssue) / accessBytes;
    registers_ += read / grid_.count() / (4.0 * target_.waveSize) * (isDeep_ ? 1 : weights.shallowRegisters);
    // A store to LDS holds its wave for longer than a short matrix instruction runs.
    fixed_ += weights.longStore * writeIssue / accessBytes *
              std::max(0.0, 1 - plan_.instruction->cycles / 32.0) / std::ceil(waves_ / target_.simdsPerUnit);
    fixed_ += weights.barrier + (isDeep_ ? 0 : weights.shallowStep);
}

/// What a workgroup takes by itself: its waves issue in order, and wait at barriers for LDS.
void TileCost::measureAlone() {
    const double inSimd = std::ceil(waves_ / target_.simdsPerUnit), lds = ldsReads_ + ldsWrites_;
    const double issue =
        weights.issue * issue_ + weights.vectorIssue * vector_ + (1 + weights.matrixIssue) * matrixIssue_;
    alone_ = slowest({inSimd * matrix_, issue}) + fixed_ +
             (inSimd > 1 ? weights.crowdedLds : weights.exposedLds) * lds +
             (isDeep_ ? 0 : weights.exposedShallow * ldsReads_) +
             weights.exposedVector * std::min(matrix_, vector_);
    refill_ += weights.refill * vector_ + weights.refillLds * ldsWrites_ +
               (isMixed() ? weights.refillMixed
                : isDeep_ ? weights.refillMatrix
                          : weights.refillShallow) *
                   inSimd * matrix_;
    gap_ = (inSimd > 1 ? weights.crowdedGap : weights.gap) * (matrix_ + vector_ + lds);
}

void TileCost::measureEnd() {
    const double sumBytes = job_.products * area_ * bitsOf(plan_.instruction->sumType) / 8;
    if (grid_.depths > 1) {
        ldsBytes_ = std::max(ldsBytes_, grid_.depths * sumBytes);
        waveSums_ =
            weights.waveSums + weights.waveSumsLds * 2 * grid_.depths * sumBytes / target_.ldsBytesPerCycle;
    }
    // A store touches a line for each of the instruction's columns. A lane has four neighbouring sums of each
    // fragment, or of each that is interleaved with it, and a run that is too long for one store spreads the
    // lanes out.
    const FactorCost& factor = job_.factors[job_.outputSide];
    const bool readsRows = factor.isAcrossDepth && factor.usedBits >= 32,
               readsTransposed = factor.isAcrossDepth && !readsRows && target_.hasTransposingReads;
    const auto linesOf = [&](double bits, double tensors) {
        const double fitting = target_.accessBits / 4.0 / bits;
        const double together =
            fragmentsTogether(job_.outputSide, readsRows               ? target_.accessBits / factor.usedBits
                                               : factor.scaleBits != 0 ? 4
                                               : readsTransposed       ? 1
                                                                       : fitting);
        return tensors * area_ / (4.0 * target_.waveSize) * plan_.instruction->rows /
               std::min(together, fitting) *
               (1 + weights.spreadStores * std::max(0.0, together / fitting - 1)) *
               (plan_.instruction->rows > 16 ? weights.wideStores : 1);
    };
    storedLines_ = {linesOf(std::max(job_.outputBits / job_.outputs, 8.0), job_.outputs) * inside_ / area_,
                    linesOf(bitsOf(plan_.instruction->sumType), job_.products)};
    if (job_.extents[job_.outputSide] % plan_.tile[job_.outputSide] != 0)
        storedLines_[0] *= 1 + weights.raggedStores;
    if (job_.extents[2] % plan_.tile[2] != 0) {
        const bool splitsVectors =
            job_.extents[2] * static_cast<int64_t>(job_.factors[0].storedBits) % target_.accessBits != 0;
        raggedWork_ = (!splitsVectors                ? weights.raggedStep
                       : ldsReads_ == 0 || isMixed() ? weights.oddFragments
                                                     : weights.oddStep) *
                      issueCycles * addressCycles * loads_ / waves_;
        registers_ += weights.raggedRegisters;
    }
}

void TileCost::findResident() {
    const double wavesInSimd =
        std::min<double>(std::floor(target_.vectorRegisters / (sums_ + registers_)), target_.wavesPerSimd);
    resident_ = std::min(std::floor(wavesInSimd * target_.simdsPerUnit / waves_),
                         std::floor(target_.ldsBytes / std::max(ldsBytes_, 1.0)));
    // Half of the registers can hold only sums, and only large sums go there.
    if (2 * std::max(sums_, registers_ + (sums_ < target_.largeSums ? sums_ : 0)) > target_.vectorRegisters ||
        sums_ + registers_ > target_.registersInLane)
        resident_ = 0;
}

/// What a step asks of each resource of a compute unit, in cycles.
struct TileCost::Demands {
    double together, inSimd; ///< workgroups on the unit, and waves on a SIMD
    double work;             ///< arithmetic, and all that a wave does in order
    double lds, addresses, cache, memory;
    double latency; ///< of a step's slowest load
};

/// `running` workgroups, spread over the card.
TileCost::Demands TileCost::demandsOf(double running) const {
    const double together = std::ceil(running / job_.computeUnits);
    const double inSimd = std::ceil(together * waves_ / target_.simdsPerUnit);
    const double vector = matrixIssue_ == 0 ? matrix_ + vector_ : vector_ + matrixIssue_;
    const double pipe =
        inSimd * (std::max(matrix_, vector) + weights.exposedShared * std::min(vector_, matrix_));
    // Loads return in order, so a step waits for memory if any of a wave's loads misses the caches.
    const double misses = weights.missing * loads_ / waves_ * newBytes_ / loadedBytes_;
    return {.together = together,
            .inSimd = inSimd,
            .work = std::max(pipe, alone_),
            .lds = weights.lds * together * (ldsReads_ + ldsWrites_),
            .addresses = weights.addresses * together * addresses_,
            .cache =
                weights.cache * running * loadedBytes_ / (target_.cacheBytesPerCycle * target_.computeUnits),
            .memory = weights.memory * running * newBytes_ / target_.memoryBytesPerCycle,
            .latency = cacheLatency + (target_.memoryLatency - cacheLatency) * misses / (1 + misses)};
}

double TileCost::step(const Demands& demands) const {
    const double together = demands.together, supply = std::max(demands.cache, demands.memory);
    const double transfer = unhidden_ * std::max(addresses_, supply);
    const double exposed = (isMixed() ? weights.exposedMixed : weights.exposedAddresses) * demands.addresses +
                           weights.exposedTurns * (together - 1) * (ldsReads_ + ldsWrites_);
    const auto withLatency = [&](double cycles) {
        const double trip = weights.latency * cycles + transfer + refill_;
        const double full = weights.inFlight * cycles * together * loadedBytes_ / target_.bytesInFlight;
        const double inFlight = full + weights.queueing * std::min(full, demands.memory) + gap_ / together;
        const double own = slowest({demands.work, demands.lds, demands.addresses, std::max(trip, inFlight)});
        return slowest({own + exposed, supply});
    };
    // Barriers make a lone workgroup ask memory in bursts.
    // A card's latency grows with its load, so a plan must not be much slower at twice the figure.
    return std::lerp(withLatency(demands.latency), withLatency(2 * demands.latency), shareOfSlowMemory) +
           weights.burst * demands.memory * std::min(1.0, ldsWrites_) / together;
}

double TileCost::round(double running, double steps, bool isPartial) const {
    const Demands demands = demandsOf(running);
    const auto [together, inSimd, work, lds, addresses, cache, memory, latency] = demands;
    const double each = step(demands);
    const double inFlight = latency * together * loadedBytes_ / target_.bytesInFlight;
    const double start =
        weights.start + (isDeep_ ? weights.deepStart : 0) + (weights.startEach + raggedWork_) * inSimd +
        weights.firstTrip * target_.memoryLatency + weights.firstFill * (ldsWrites_ + vector_) +
        std::max(memory, weights.firstFetch * std::max({addresses, cache, inFlight}));
    const double last =
        std::max(work, lds) + weights.idleFetch * together * idleAddresses_ + weights.lastStep * each;

    const double outputBytes = isPartial ? job_.products * area_ * bitsOf(plan_.instruction->sumType) / 8
                                         : inside_ * job_.outputBits / 8;
    const double lineCycles =
        std::max(weights.stores * together,
                 weights.store * running * lineBytes / (target_.cacheBytesPerCycle * target_.computeUnits));
    const double end = storedLines_[isPartial ? 1 : 0] * lineCycles + waveSums_ +
                       weights.outputArithmetic * inSimd * issueCycles * sums_ / grid_.depths *
                           (isPartial ? 1 : 1 + job_.outputArithmetic) +
                       weights.storeMemory * running * outputBytes / target_.memoryBytesPerCycle;
    // While one workgroup starts or ends, the others on its compute unit go on.
    const double busy = std::max(inSimd * matrix_, memory);
    return (steps - 1) * each + busy +
           (start + last + end - busy) / (1 + weights.overlap * (1 - 1 / together));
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
        (parts * job_.products * area_ * bitsOf(plan_.instruction->sumType) + inside_ * job_.outputBits) / 8;
    return launchCycles + weights.finalSums + weights.finalPart * parts +
           weights.finalBytes * bytes / target_.memoryBytesPerCycle;
}

double TileCost::cycles(Split split, int parts) const {
    if (resident_ == 0)
        return INFINITY;
    const double leastForMemory = launchCycles + tiles_ *
                                                     (steps_ * newBytes_ + inside_ * job_.outputBits / 8) /
                                                     target_.memoryBytesPerCycle;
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
