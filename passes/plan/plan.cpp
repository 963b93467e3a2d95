#include "passes/plan/plan.hpp"

#include "lib/fail.hpp"
#include "lib/index/evaluator.hpp"
#include "lib/integers.hpp"
#include "passes/plan/choices.hpp"
#include "passes/plan/teams.hpp"

#include <algorithm>
#include <bit>

namespace roller::passes {
namespace {

using namespace ir;

/// A tile spans the axes of its products and one index of every other, so no axis can be both.
void checkProductAxes(const Kernel& kernel) {
    const AxisSet contracted = kernel.contractedAxes() & ~kernel.stepAxes();
    AxisSet tiled = contracted;
    for (const Product& product : kernel.products)
        tiled |= only(product.m) | only(product.n);
    for (int id : kernel.control.operations(Kind::Contract)) {
        const Operation& contract = kernel.control[id];
        const Product& product = kernel.products[contract.product];
        const bool isOuter = (contract.axes & contracted) == 0;
        const AxisSet spanned = isOuter ? tiled & ~contracted : contract.axes & tiled;
        if (spanned != (only(product.m) | only(product.n)))
            fail<CommandError>(
                "a batch axis of {} is a row, column or depth of another product, so they cannot "
                "be one kernel; store its result, and use that in a second Command",
                describe(nodesOf(kernel.command), contract.tag));
    }
}

void completeSplit(const Kernel& kernel, const Job& job, Plan& plan) {
    double steps = 1; // of all the tiles' loops together
    for (size_t axis = 0; axis < plan.tile.size(); ++axis)
        if (kernel.axes[axis].leader == none)
            steps *= static_cast<double>(ceilDiv<int64_t>(job.extents[axis], plan.tile[axis]));
    if (plan.split == Split::Automatic || steps > mostSplitSteps)
        plan.split = Split::None;
    if (plan.split == Split::None)
        plan.splitParts = 1;
    else if (plan.splitParts < 2)
        plan.splitParts = plan.split == Split::SplitK ? 4 : 8;
    if (plan.split != Split::StreamK)
        plan.streamWorkgroups = 0;
    else if (plan.streamWorkgroups == 0)
        plan.streamWorkgroups = job.computeUnits;
}

Job jobFor(Kernel& kernel, std::span<const int64_t> slots, int computeUnits) {
    constexpr int64_t typicalExtent = 4096;
    Job job{.computeUnits = computeUnits,
            .isGeneral = slots.empty() && kernel.arguments == generalClass(kernel.command)};
    for (const Axis& axis : kernel.axes) {
        const Range range = kernel.pool().rangeOf(axis.extent);
        job.extents.push_back(std::max<int64_t>(1, slots.empty()
                                                       ? std::clamp(typicalExtent, range.min, range.max)
                                                       : evaluate(kernel.pool(), axis.extent, slots)));
    }
    return job;
}

/// What the user fixed.
Plan givenPlan(Kernel& kernel, const Job& job, const CommandParameters& parameters) {
    checkProductAxes(kernel);
    Plan plan{.tile = std::vector(kernel.axes.size(), 0)};
    plan.operandPaths.resize(kernel.products.size(), parameters.operandPaths);
    applyParameters(kernel, parameters, plan);
    plan.rowLimit = kernel.stage.rowLimit;
    holdAxes(kernel, plan);
    if (!kernel.products.empty() && kernel.stepAxes() != 0) {
        const Plan given = plan;
        tileLoopedProducts(kernel, job, plan);
        giveLoopToTeams(kernel, job, given, plan);
        plan.pipelineDepth = parameters.pipelineDepth.value_or(plan.pipelineDepth);
    }
    if (job.isGeneral || !canSplit(kernel))
        plan.split = Split::None;
    else if (!parameters.pipelineDepth)
        plan.pipelineDepth = 0;
    return plan;
}

} // namespace

bool canSplit(const Kernel& kernel) {
    const std::vector<Product>& products = kernel.products;
    return !products.empty() && kernel.stepAxes() == 0 && kernel.stage.number == kernel.stage.count - 1 &&
           kernel.control.operations(Kind::Reduce).empty() &&
           std::ranges::count(products, products[0].k, &Product::k) == std::ssize(products);
}

Plan choosePlan(Kernel& kernel, const CommandParameters& parameters, std::span<const int64_t> slots,
                int computeUnits) {
    const Job job = jobFor(kernel, slots, computeUnits);
    Plan plan = givenPlan(kernel, job, parameters);
    const bool reduces = kernel.contractedAxes() != 0 || !kernel.control.operations(Kind::Reduce).empty();
    (!kernel.products.empty() ? tileProducts : reduces ? tileReductions : tileElementwise)(kernel, job, plan);
    std::ranges::replace(plan.tile, 0, 1);
    completeSplit(kernel, job, plan);
    return plan;
}

ProductSurvey surveyProduct(Kernel& kernel, const CommandParameters& parameters,
                            std::span<const int64_t> slots, int computeUnits) {
    const Job job = jobFor(kernel, slots, computeUnits);
    const Plan plan = givenPlan(kernel, job, parameters);
    return kernel.products.empty() ? ProductSurvey{} : surveyProduct(kernel, job, plan, parameters);
}

std::optional<Plan> smallerPlan(const Kernel& kernel, Plan plan) {
    int largest = none;
    for (int axis = 0; axis < std::ssize(plan.tile); ++axis) {
        // Depth is the cheapest to give up, down to a cache line or so.
        const auto bulk = [&](int at) { return plan.tile[at] * (kernel.axes[at].isContracted ? 3 : 1); };
        if (!has(plan.manualAxes, axis) && !kernel.axes[axis].isHeld &&
            plan.tile[axis] > tileStep(kernel, plan, axis) && (largest == none || bulk(axis) > bulk(largest)))
            largest = axis;
    }
    if (largest == none && plan.splitParts > 2) {
        plan.splitParts = ceilDiv(plan.splitParts, 2);
        return plan;
    }
    if (largest == none)
        return std::nullopt;
    plan.tile[largest] = static_cast<int>(std::bit_ceil<unsigned>(plan.tile[largest]) / 2);
    return plan;
}

std::string toString(const Kernel& kernel, const Plan& plan) {
    std::string text = "tile";
    for (size_t axis = 0; axis < plan.tile.size(); ++axis)
        if (plan.tile[axis] > 1 && kernel.axes[axis].leader == none)
            text += fmt::format(" {}={}", kernel.axes[axis].name, plan.tile[axis]);
    text = fmt::format("{}, {} threads", text == "tile" ? "tile of one element" : text, plan.threads);
    if (plan.split != Split::None)
        text += fmt::format(", {} in up to {} parts", plan.split == Split::SplitK ? "split-K" : "Stream-K",
                            plan.splitParts);
    if (!plan.earlier.empty())
        text += fmt::format(", after {} earlier kernel{}", plan.earlier.size(),
                            plan.earlier.size() > 1 ? "s" : "");
    return text;
}

CommandParameters parametersOf(const Kernel& kernel, const Plan& plan, CommandParameters given) {
    if (plan.threadTile.empty() && !given.workgroupSize)
        given.setWaves(ceilDiv(plan.threads, kernel.target->waveSize));
    if (kernel.products.empty())
        return given;
    const Product& last = std::ranges::max(kernel.products, {}, &Product::height);
    given.setTile({plan.tile[last.m], plan.tile[last.n], plan.tile[last.k]});
    given.matrixInstruction = plan.matrixInstruction;
    given.operandPaths = plan.operandPaths[0];
    given.setPipelineDepth(plan.pipelineDepth);
    given.setSplit(plan.split, plan.split == Split::None ? std::nullopt : std::optional(plan.splitParts));
    return given;
}

} // namespace roller::passes
