// Plans for kernels with products. Each pair of rows and columns gets the depth and split that the cost model
// likes best. The best few pairs then try other operand paths, waves, pipeline depths and instructions.
#include "passes/editing.hpp"
#include "passes/fragments.hpp"
#include "passes/plan/choices.hpp"
#include "passes/plan/cost_model.hpp"
#include "passes/plan/teams.hpp"

#include "lib/integers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <set>

namespace roller::passes {
namespace {

using namespace ir;

const MatrixInstruction& preferredInstruction(const Kernel& kernel, const Plan& plan,
                                              const Operation& contract) {
    const auto choices = instructionsFor(kernel, plan, contract);
    const auto wanted = std::ranges::find(choices, plan.matrixInstruction, shapeOf);
    return wanted == choices.end() ? *choices.front() : **wanted;
}

/// Whether every product can use an instruction of this shape, since a plan names only one.
bool isCommon(const Kernel& kernel, const Plan& plan, const MatrixInstruction* instruction) {
    return std::ranges::all_of(kernel.control.operations(Kind::Contract), [&](int id) {
        const auto choices = instructionsFor(kernel, plan, kernel.control[id]);
        return !choices.empty() && choices[0]->aType == instruction->aType &&
               std::ranges::count(choices, shapeOf(instruction), shapeOf) > 0;
    });
}

/// Whether neighbouring elements of a load can move together: its runs are contiguous, and start at bytes.
bool hasVectors(Kernel& kernel, const Operation& load, int axis) {
    IndexPool& pool = kernel.pool();
    const Index start = pool.sub(kernel.coordinates.valueOf(load.dimension),
                                 kernel.coordinates.valueOf(kernel.axes[axis].dimension));
    return hasUnitStride(kernel, load, axis) && pool.isMultipleOf(pool.mul(start, bitsOf(load.type)), 8);
}

/// What it takes to make `values`, as far back as the products that they use.
struct Sources {
    Sources(const Kernel& kernel, std::vector<int> values) {
        std::set<int> seen;
        while (!values.empty()) {
            const int id = values.back();
            values.pop_back();
            const Operation& operation = kernel.control[id];
            if (operation.kind == Kind::Contract || !seen.insert(id).second)
                continue;
            operations.push_back(&operation);
            values.insert(values.end(), operation.operands.begin(), operation.operands.end());
        }
    }

    double arithmetic() const {
        return static_cast<double>(std::ranges::count(operations, Kind::Assign, &Operation::kind));
    }

    std::vector<const Operation*> operations;
};

FactorCost factorOf(Kernel& kernel, const Operation& contract, const MatrixInstruction& instruction,
                    size_t side) {
    const Product& product = kernel.products[contract.product];
    std::set<int> operands;
    for (int id : kernel.control.operations(Kind::Contract))
        if (kernel.products[kernel.control[id].product].k == product.k)
            operands.insert(kernel.control[id].operands[side]);

    const DataType used = side == 0 ? instruction.aType : instruction.bType;
    const Sources sources(kernel, {contract.operands[side]});
    FactorCost factor{.count = static_cast<double>(operands.size()),
                      .storedBits = 1,
                      .usedBits = 1.0 * bitsOf(used),
                      .scaleBits = product.blocks != none ? 8.0 / kernel.axes[product.blocks].block : 0,
                      .arithmetic = sources.arithmetic() +
                                    (kernel.control[contract.operands[side]].type != used ? 1 : 0)};
    const int outer = product.outerAxisOf(side);
    for (const Operation* load : sources.operations)
        // A load of scales takes no even steps along the depth.
        if (load->kind == Kind::Load && has(load->axes, outer) && has(load->axes, product.k) &&
            evenRunAlong(kernel, *load, product.k) > 0) {
            factor.storedBits = std::max<double>(factor.storedBits, bitsOf(load->type));
            factor.isAlongDepth = hasUnitStride(kernel, *load, product.k);
            factor.isAcrossDepth = !factor.isAlongDepth && hasUnitStride(kernel, *load, outer);
            factor.isScattered = bitsOf(load->type) < 8 &&
                                 !hasVectors(kernel, *load, factor.isAcrossDepth ? outer : product.k);
        }
    return factor;
}

ProductJob productJobOf(Kernel& kernel, const Job& job, const Plan& plan, const Operation& contract) {
    const Product& product = kernel.products[contract.product];
    const MatrixInstruction& instruction = preferredInstruction(kernel, plan, contract);
    ProductJob result{
        .target = kernel.target,
        .computeUnits = 1.0 * job.computeUnits,
        .extents = {job.extents[product.m], job.extents[product.n], job.extents[product.k]},
        .products = static_cast<double>(std::ranges::count(kernel.products, product.k, &Product::k)),
        .factors = {factorOf(kernel, contract, instruction, 0), factorOf(kernel, contract, instruction, 1)}};
    for (int axis = 0; axis < std::ssize(kernel.axes); ++axis)
        if (!kernel.axes[axis].isContracted && axis != product.m && axis != product.n)
            result.batches *= static_cast<double>(job.extents[axis]);
    result.outputSide = contiguousAxisOf(kernel, mainOutputOf(kernel)) == product.m ? 0 : 1;
    const Sources outputs(kernel, kernel.control.operations(Kind::Store));
    result.outputArithmetic = outputs.arithmetic() / result.products;
    for (const Operation* access : outputs.operations)
        if (access->isGlobalAccess() && has(access->axes, product.m) && has(access->axes, product.n)) {
            result.outputBits += bitsOf(access->type);
            ++result.outputs;
        }
    result.outputs = std::max(result.outputs, 1.0);
    return result;
}

/// Where the depth is several axes of a tensor, a tile no deeper than this shares one division among its
/// threads.
int evenDepthOf(Kernel& kernel, const Operation& contract) {
    int64_t depth = INT32_MAX;
    for (const Operation* load : Sources(kernel, contract.operands).operations)
        if (const int64_t run = load->kind == Kind::Load
                                    ? evenRunAlong(kernel, *load, kernel.products[contract.product].k)
                                    : 0;
            run > 0)
            depth = std::min(depth, run);
    return static_cast<int>(depth);
}

/// A tile this small has too few matrix instructions to hide its LDS loads behind.
constexpr int smallTile = 64 * 64;
/// One this large may be good only with the larger instruction, and so is ranked with it from the start.
constexpr int largeTile = 192 * 256;

struct Scored : ProductPlan {
    double cycles = INFINITY;
};

class ProductPlanner {
public:
    ProductPlanner(Kernel& kernel, const Job& job, const Plan& plan, const Operation& contract)
        : kernel_(kernel), plan_(plan), product_(kernel.products[contract.product]),
          paths_(plan.operandPaths[contract.product]), job_(productJobOf(kernel, job, plan, contract)),
          isChained_(std::ranges::max(kernel.products, {}, &Product::height).height > 1),
          isGeneral_(job.isGeneral),
          isOpen_(!job.isGeneral && canSplit(kernel) &&
                  std::ranges::none_of(kernel.target->matrixInstructions, &MatrixInstruction::readsLds)),
          evenDepth_(evenDepthOf(kernel, contract)), instructions_(instructionsToTry(contract)),
          depths_(depthsToTry()) {}

    const ProductJob& job() const { return job_; }
    bool isOpen() const { return isOpen_; }

    /// The best plan for each pair of rows and columns, best first. There is at least one.
    std::vector<Scored> rank() const {
        constexpr size_t shortList = 12;
        const std::vector<int> columns = sizesAlong(1);
        std::vector<Scored> plans;
        for (int m : sizesAlong(0))
            for (int n : columns) {
                Scored& best = plans.emplace_back(Scored{usualPlan(m, n)});
                ProductPlan plan = best;
                tryDepths(plan, best);
                if (m * n >= largeTile && takeLargerInstruction(plan))
                    tryDepths(plan, best);
            }
        const auto order = [](const Scored& plan) { return std::pair(plan.cycles, plan.tile); };
        std::ranges::sort(plans, {}, order);
        for (Scored& best : std::span(plans).first(isOpen_ ? std::min(plans.size(), shortList) : 0))
            for (const ProductPlan& plan : alternativesTo(usualPlan(best.tile[0], best.tile[1])))
                tryDepths(plan, best);
        std::ranges::sort(plans, {}, order);
        return plans;
    }

private:
    /// The preferred one, and the next larger one of the same types if every product has it. Fewer and longer
    /// instructions leave a wave more time to issue its loads.
    std::vector<const MatrixInstruction*> instructionsToTry(const Operation& contract) const {
        std::vector found{&preferredInstruction(kernel_, plan_, contract)};
        const auto choices = instructionsFor(kernel_, plan_, contract);
        const auto larger = std::ranges::find_if(
            choices, [&](const MatrixInstruction* row) { return row->rows > found[0]->rows; });
        if (isOpen_ && !plan_.matrixInstruction && larger != choices.end() &&
            isCommon(kernel_, plan_, *larger))
            found.push_back(*larger);
        return found;
    }

    ProductPlan usualPlan(int m, int n) const {
        ProductPlan plan{.tile = {m, n, depths_.front()},
                         .instruction = instructions_.front(),
                         .waves = wavesFor(m, n),
                         .pipelineDepth = plan_.pipelineDepth != 0 ? plan_.pipelineDepth
                                          : m * n > smallTile      ? 3
                                                                   : 2,
                         .split = plan_.split,
                         .parts = plan_.splitParts};
        for (size_t side = 0; side < 2; ++side)
            if (paths_[side].memory != MemoryType::Automatic)
                plan.memories[side] = paths_[side].memory;
        return plan;
    }

    /// The formula only estimates registers. A tile that cannot shrink keeps the choices that need fewest.
    bool isTileGiven() const { return plan_.manualAxes != 0; }

    bool mayLoadFragments(size_t side) const {
        const FactorCost& factor = job_.factors[side];
        return !isTileGiven() && paths_[side] == OperandPath{} && !factor.isScattered && factor.isAlongDepth;
    }

    /// Returns whether there is one, and it gives every wave a share of the tile.
    bool takeLargerInstruction(ProductPlan& plan) const {
        plan.instruction = instructions_.back();
        return instructions_.size() > 1 && fitsIn(plan.tile, *plan.instruction) &&
               waveGridOf(*plan.instruction, {{0, 1, 2}, plan.tile, plan.waves}).count() == plan.waves;
    }

    /// Every combination of the choices that are open, but for the usual one.
    std::vector<ProductPlan> alternativesTo(const ProductPlan& usual) const {
        std::vector plans{usual};
        const auto vary = [&](auto&& change) {
            for (size_t at = 0, count = plans.size(); at < count; ++at)
                if (ProductPlan plan = plans[at]; change(plan))
                    plans.push_back(plan);
        };
        for (size_t side = 0; side < 2; ++side)
            if (mayLoadFragments(side))
                vary([&](ProductPlan& plan) {
                    // Without LDS, the waves of a larger tile wait for all their loads between two steps.
                    plan.memories[side] = MemoryType::VGPR;
                    return plan.memories[1 - side] != MemoryType::VGPR ||
                           plan.tile[0] * plan.tile[1] <= 2 * smallTile;
                });
        if (plan_.pipelineDepth == 0)
            vary([](ProductPlan& plan) {
                plan.pipelineDepth = plan.pipelineDepth == 2 ? 3 : 2;
                return std::ranges::count(plan.memories, MemoryType::VGPR) < 2;
            });
        if (plan_.threads == 0 && !isTileGiven())
            vary([](ProductPlan& plan) {
                plan.waves *= 2;
                return true;
            });
        vary([&](ProductPlan& plan) { return takeLargerInstruction(plan); });
        plans.erase(plans.begin());
        return plans;
    }

    void tryDepths(ProductPlan plan, Scored& best) const {
        for (int depth : depths_) {
            plan.tile[2] = depth;
            chooseSplit(plan, best);
        }
    }

    /// A chain of products holds two sums at once, and a general variant an address for each element.
    int largestSize() const { return isGeneral_ ? 64 : isChained_ || evenDepth_ < 4 ? 128 : 256; }

    /// The given size, or those of `sizes` that suit the axis, up to the first that covers it.
    std::vector<int> suiting(int axis, int64_t extent, int most, std::span<const int> sizes) const {
        if (plan_.tile[axis] != 0)
            return {plan_.tile[axis]};
        const int step = tileStep(kernel_, plan_, axis);
        std::vector<int> found;
        for (int size : sizes)
            if (size % step == 0 && size <= most && (found.empty() || found.back() < extent))
                found.push_back(size);
        return found.empty() ? std::vector{step} : found;
    }

    std::vector<int> sizesAlong(size_t side) const {
        // Threads transpose square blocks, which only a power of two shares out evenly among them.
        const FactorCost& factor = job_.factors[side];
        const bool isRepacked =
            factor.isAcrossDepth && factor.usedBits < 32 && !kernel_.target->hasTransposingReads;
        std::vector<int> sizes(productTileSizes.begin(), productTileSizes.end());
        // The same goes for whole words of narrow elements, without which they are widened one by one.
        const bool isWidened = factor.storedBits < factor.usedBits;
        if (kernel_.axes[product_.outerAxisOf(side)].granule > 1 || isChained_ || isGeneral_ || isRepacked ||
            isWidened)
            std::erase_if(sizes, [](unsigned size) { return !std::has_single_bit(size); });
        return suiting(product_.outerAxisOf(side), job_.extents[side], largestSize(), sizes);
    }

    std::vector<int> depthsToTry() const {
        const auto bits = static_cast<unsigned>(std::max(job_.factors[0].usedBits, job_.factors[1].usedBits));
        const int line = 1024 / static_cast<int>(std::bit_ceil(bits)); // elements in a cache line
        const int most = isGeneral_ ? 16 : product_.height > 1 ? largestSize() : 16 * line;
        return suiting(product_.k, job_.extents[2], std::min(most, std::max(evenDepth_, line / 2)),
                       std::array{line / 2, line, 2 * line, 4 * line, 8 * line, 16 * line});
    }

    int wavesFor(int m, int n) const {
        if (plan_.threads != 0)
            return ceilDiv(plan_.threads, kernel_.target->waveSize);
        return isChained_ || isGeneral_
                   ? static_cast<int>(std::bit_floor<unsigned>(std::clamp(m * n / 256, 1, 4)))
                   : 4;
    }

    void chooseSplit(const ProductPlan& plan, Scored& best) const {
        constexpr double bitsInThread = 4096; // A thread that adds up the parts holds them all.
        const double mostParts =
            std::min(64.0, bitsInThread / (job_.products * bitsOf(plan.instruction->sumType)));
        const TileCost cost(job_, plan);
        if (cost.resident() == 0)
            return;
        const auto consider = [&](Split split, double wanted) {
            const int parts = plan_.splitParts > 1
                                  ? plan_.splitParts
                                  : static_cast<int>(std::min({wanted, cost.steps(), mostParts}));
            if (plan_.split == Split::Automatic ? split != Split::None && parts < 2 : plan_.split != split)
                return;
            const int legal = split == Split::None ? 1 : std::max(parts, 2);
            if (const double cycles = cost.cycles(split, legal); cycles < best.cycles) {
                best = {plan, cycles};
                std::tie(best.split, best.parts) = std::pair(split, legal);
            }
        };
        consider(Split::None, 1);
        // The parts that fill each compute unit once, twice and three times.
        const double filling = job_.computeUnits / cost.tiles();
        for (const int share : {1, 2, 3})
            consider(Split::SplitK, std::floor(share * filling));
        if (const double rest = std::fmod(cost.tiles(), job_.computeUnits);
            plan_.split == Split::StreamK || (rest > 0 && filling > 0.1))
            consider(Split::StreamK, std::min(std::ceil(job_.computeUnits / std::max(rest, 1.0)) + 1, 16.0));
    }

    const Kernel& kernel_;
    const Plan& plan_;
    const Product& product_;
    const std::array<OperandPath, 2>& paths_;
    ProductJob job_;
    bool isChained_, isGeneral_;
    /// To alternatives. The formula knows them only for one loop with wide accesses, on a target without
    /// teams.
    bool isOpen_;
    int evenDepth_;
    std::vector<const MatrixInstruction*> instructions_;
    std::vector<int> depths_;
};

/// The last product comes first.
std::vector<int> contractsByHeight(const Kernel& kernel) {
    std::vector<int> contracts = kernel.control.operations(Kind::Contract);
    std::ranges::sort(contracts, {}, [&](int id) {
        return std::pair(-kernel.products[kernel.control[id].product].height, id);
    });
    return contracts;
}

} // namespace

void tileProducts(Kernel& kernel, const Job& job, Plan& plan) {
    for (int id : contractsByHeight(kernel)) {
        const Operation& contract = kernel.control[id];
        const Product& product = kernel.products[contract.product];
        const ProductPlanner planner(kernel, job, plan, contract);
        if (!job.isGeneral &&
            tileForTeams(kernel, contract, planner.job(), evenDepthOf(kernel, contract), plan))
            return;
        const Scored best = planner.rank().front();
        std::tie(plan.tile[product.m], plan.tile[product.n], plan.tile[product.k]) =
            std::tuple_cat(best.tile);
        plan.threads = best.waves * kernel.target->waveSize;
        plan.pipelineDepth = best.pipelineDepth;
        if (!plan.matrixInstruction && planner.isOpen() && !best.instruction->name.empty() &&
            isCommon(kernel, plan, best.instruction) && fitsIn(best.tile, *best.instruction))
            plan.matrixInstruction = shapeOf(best.instruction);
        plan.split = best.split;
        plan.splitParts = best.parts;
        for (size_t side = 0; side < 2; ++side)
            plan.operandPaths[contract.product][side].memory = best.memories[side];
    }
}

ProductSurvey surveyProduct(Kernel& kernel, const Job& job, const Plan& plan,
                            const CommandParameters& parameters) {
    constexpr double promising = 1.5;
    const Operation& contract = kernel.control[contractsByHeight(kernel).front()];
    const ProductPlanner planner(kernel, job, plan, contract);
    ProductSurvey survey{planner.job().extents, bitsOf(preferredInstruction(kernel, plan, contract).aType)};
    for (const MatrixInstruction* instruction : instructionsFor(kernel, plan, contract))
        if (!instruction->name.empty())
            survey.instructions.push_back(shapeOf(instruction));
    const std::vector<Scored> plans = planner.rank();
    for (const Scored& scored : plans) {
        if (scored.cycles > promising * plans.front().cycles)
            break;
        CommandParameters& seed = survey.seeds.emplace_back(parameters);
        seed.setTile(scored.tile);
        if (!planner.isOpen() || plan.manualAxes != 0)
            continue;
        if (plan.threads == 0)
            seed.setWaves(scored.waves);
        for (size_t side = 0; side < 2; ++side)
            seed.operandPaths[side].memory = scored.memories[side];
    }
    return survey;
}

int tileStep(const Kernel& kernel, const Plan& plan, int axis) {
    int step = kernel.axes[axis].granule;
    for (int id : kernel.control.operations(Kind::Contract)) {
        const Product& product = kernel.products[kernel.control[id].product];
        const MatrixInstruction& instruction = preferredInstruction(kernel, plan, kernel.control[id]);
        if (product.m == axis || product.n == axis || product.k == axis)
            step = std::lcm(step, product.k == axis ? instruction.depths
                                                    : std::lcm(instruction.rows, instruction.columns));
    }
    return step;
}

} // namespace roller::passes
