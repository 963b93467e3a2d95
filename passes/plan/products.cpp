// Tiles for kernels with products. Every candidate is scored by a formula: a compute unit runs its share of
// the workgroups, several at a time, and each step of their loops takes as long as the busiest of the matrix
// pipe, LDS and the cache, or as one trip to memory.
#include "passes/fragments.hpp"
#include "passes/plan/choices.hpp"

#include "lib/integers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace roller::passes {
namespace {

using namespace ir;

const MatrixInstruction& preferredInstruction(const Kernel& kernel, const Plan& plan,
                                              const Operation& contract) {
    const auto choices = instructionsFor(kernel, plan, contract);
    const auto wanted = std::ranges::find_if(choices, [&](const MatrixInstruction* choice) {
        return plan.matrixInstruction == std::array{choice->rows, choice->columns, choice->depths};
    });
    return wanted == choices.end() ? *choices.front() : **wanted;
}

class CostModel {
public:
    CostModel(const Kernel& kernel, const Job& job, const Plan& plan, const Operation& contract)
        : target_(*kernel.target), job_(job), product_(kernel.products[contract.product]),
          instruction_(preferredInstruction(kernel, plan, contract)),
          bytes_(bitsOf(instruction_.aType) / 8.0),
          count_(static_cast<double>(std::ranges::count(kernel.products, product_.k, &Product::k))) {
        for (int axis = 0; axis < std::ssize(kernel.axes); ++axis)
            if (!kernel.axes[axis].isContracted && axis != product_.m && axis != product_.n)
                batches_ *= static_cast<double>(job.extents[axis]);
    }

    /// Infinite if the tile does not fit.
    double cycles(std::array<int, 3> tile, int waves) const {
        const auto [m, n, k] = tile;
        const WaveGrid grid = waveGridOf(instruction_, {{0, 1, 2}, tile, waves});
        const double waveRows = 1.0 * m / grid.rows, waveColumns = 1.0 * n / grid.columns;
        const double filled = (m + count_ * n) * k * bytes_,
                     read = (waveRows + count_ * waveColumns) * k * bytes_;
        const double registerBytes = 4.0 * target_.waveSize;
        const double sums =
            count_ * waveRows * waveColumns * bitsOf(instruction_.sumType) / 8 / registerBytes;
        const double others = (read + filled / waves) / registerBytes + 48;
        const double fitting =
            std::min({std::floor(target_.ldsBytes / filled),
                      std::floor(std::min<double>(std::floor(target_.vectorRegisters / (sums + others)),
                                                  target_.wavesPerSimd) *
                                 target_.simdsPerUnit / waves)});
        if (fitting < 1 || 2 * std::max(sums, others) > target_.vectorRegisters)
            return INFINITY;

        const double workgroups = batches_ * tilesAlong(product_.m, m) * tilesAlong(product_.n, n);
        const double share = std::ceil(workgroups / job_.computeUnits), together = std::min(share, fitting);
        const double multiply = count_ * waveRows * waveColumns * k * instruction_.cycles /
                                (instruction_.rows * instruction_.columns * instruction_.depths);
        const double matrix = multiply * std::ceil(together * waves / target_.simdsPerUnit);
        const double lds = together * (filled + read * grid.rows * grid.columns) / target_.ldsBytesPerCycle;
        const double cache = together * filled / target_.cacheBytesPerCycle;
        // The resources never overlap perfectly, which also breaks ties in favour of less traffic.
        const double step = std::max({matrix, lds, cache, 1.0 * target_.memoryLatency}) + (lds + cache) / 16;
        const double ends =
            2 * target_.memoryLatency + together * (m * n * 2 / target_.cacheBytesPerCycle + 16 * sums);
        return share / together * (tilesAlong(product_.k, k) * step + ends);
    }

    int operandBits() const { return bitsOf(instruction_.aType); }

private:
    double tilesAlong(int axis, int tile) const {
        return static_cast<double>(ceilDiv<int64_t>(job_.extents[axis], tile));
    }

    const TargetDescription& target_;
    const Job& job_;
    const Product& product_;
    const MatrixInstruction& instruction_;
    double bytes_, count_, batches_ = 1;
};

/// The given size, or the multiples of `step` among `sizes` up to the first that covers the axis.
std::vector<int> candidates(int given, int step, int64_t extent, int most, std::initializer_list<int> sizes) {
    if (given != 0)
        return {given};
    std::vector<int> found;
    for (int size : sizes)
        if (size % step == 0 && size <= most && (found.empty() || found.back() < extent))
            found.push_back(size);
    return found.empty() ? std::vector{step} : found;
}

void tileProduct(Kernel& kernel, const Job& job, Plan& plan, const Operation& contract) {
    const Product& product = kernel.products[contract.product];
    const CostModel model(kernel, job, plan, contract);
    // A chain of products holds two sums at once, and a general variant an address for each element.
    const bool isChained = std::ranges::max(kernel.products, {}, &Product::height).height > 1;
    const int most = job.isGeneral ? 64 : isChained ? 128 : 256;
    const auto along = [&](int axis, int largest, std::initializer_list<int> sizes) {
        return candidates(plan.tile[axis], tileStep(kernel, plan, axis), job.extents[axis], largest, sizes);
    };
    const int line = 1024 / model.operandBits(); // elements in a cache line
    const std::vector<int> depths = along(product.k,
                                          job.isGeneral                     ? 16
                                          : isChained && product.height > 1 ? most
                                                                            : 4 * line,
                                          {line / 4, line / 2, line, 2 * line, 4 * line});

    const int waveSize = kernel.target->waveSize;
    std::array<int, 3> best{};
    int bestWaves = 0;
    double fewest = 0;
    for (int m : along(product.m, most, {16, 32, 64, 128, 256}))
        for (int n : along(product.n, most, {16, 32, 64, 128, 256}))
            for (int k : depths) {
                const int waves =
                    plan.threads != 0
                        ? ceilDiv(plan.threads, waveSize)
                        : static_cast<int>(std::bit_floor<unsigned>(std::clamp(m * n / 256, 1, 4)));
                const bool fits =
                    m % tileStep(kernel, plan, product.m) == 0 && n % tileStep(kernel, plan, product.n) == 0;
                // Half a cache line in each row wastes half of what is fetched.
                const double cycles =
                    !fits ? INFINITY : model.cycles({m, n, k}, waves) * (k < line ? 1.1 : 1);
                if (bestWaves == 0 || cycles < fewest)
                    std::tie(best, bestWaves, fewest) = std::tuple(std::array{m, n, k}, waves, cycles);
            }
    std::tie(plan.tile[product.m], plan.tile[product.n], plan.tile[product.k]) = std::tuple_cat(best);
    plan.threads = bestWaves * waveSize;
}

} // namespace

void tileProducts(Kernel& kernel, const Job& job, Plan& plan) {
    std::vector<int> contracts = kernel.control.operations(Kind::Contract);
    std::ranges::stable_sort(contracts, std::greater(),
                             [&](int id) { return kernel.products[kernel.control[id].product].height; });
    for (int id : contracts)
        tileProduct(kernel, job, plan, kernel.control[id]);
}

int tileStep(const Kernel& kernel, const Plan& plan, int axis) {
    int step = 1;
    for (int id : kernel.control.operations(Kind::Contract)) {
        const Product& product = kernel.products[kernel.control[id].product];
        const MatrixInstruction& instruction = preferredInstruction(kernel, plan, kernel.control[id]);
        if (product.m == axis || product.n == axis || product.k == axis)
            step = std::lcm(step, product.k == axis ? instruction.depths : instruction.rows);
    }
    return step;
}

} // namespace roller::passes
