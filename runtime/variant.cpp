// Compiling is quick and always gives the same result, so a variant keeps no graphs and no instructions. What
// is asked of it later comes from compiling again.
#include "runtime/variant.hpp"

#include "codegen/amdgpu/compile.hpp"
#include "codegen/ptx/compile.hpp"
#include "lib/fail.hpp"
#include "passes/plan/plan.hpp"

#include <roller/command_kernel.hpp>

namespace roller {
namespace {

using codegen::amdgpu::MachineKernel;

passes::Observer withValidation(const Recipe& recipe, const passes::Observer& observer) {
    if (!recipe.validate)
        return observer;
    return [observer](std::string_view pass, const ir::Kernel& kernel) {
        try {
            ir::validate(kernel);
        } catch (const InternalError& error) {
            fail<InternalError>("{}, after {}", error.what(), pass);
        }
        if (observer)
            observer(pass, kernel);
    };
}

std::string nameOf(const Recipe& recipe, const ir::Kernel& kernel) {
    const bool isLast = kernel.stage.number + 1 == kernel.stage.count;
    return recipe.name + suffixOf({kernel.split.part, isLast ? ir::Stage::last : kernel.stage.number});
}

MachineKernel machineCodeOf(const Recipe& recipe, ir::Kernel& kernel) {
    return codegen::amdgpu::compile(kernel, nameOf(recipe, kernel), recipe.validate);
}

/// `machine` is either back end's result.
void addLaunch(Variant& variant, ir::Kernel& kernel, const std::string& name, auto& machine) {
    ir::IndexPool& pool = kernel.pool();
    std::vector<ir::Index> values{kernel.workgroupCount}, counts;
    for (const auto& argument : machine.arguments)
        values.push_back(argument.value);
    variant.launches.push_back({name, static_cast<uint32_t>(kernel.workgroupSize()),
                                ir::Evaluator(pool, values), std::move(machine.arguments),
                                machine.argumentBytes});

    for (size_t axis = 0; axis < kernel.plan.threadTile.size(); ++axis)
        counts.push_back(pool.ceilDiv(kernel.axes[axis].extent, kernel.plan.threadTile[axis]));
    variant.threadCounts = ir::Evaluator(pool, counts);
    if (kernel.split.part == ir::Part::PartialSums || kernel.stage.number + 1 < kernel.stage.count)
        variant.workspaceBytes = ir::Evaluator(
            pool, {{pool.add(kernel.stagedBytes, pool.mul(kernel.split.slots, kernel.split.slotBytes))}});
}

/// `note` sees each kernel and its entry.
std::string ptxOf(const Variant& variant, bool comments, ir::Piece& piece, const auto& note) {
    std::string text(codegen::ptx::moduleHeader);
    for (ir::Piece next : passes::piecesOf(variant.plan)) {
        ir::Kernel kernel = lowered(variant, piece = next);
        codegen::ptx::Entry entry = codegen::ptx::compile(kernel, nameOf(*variant.recipe, kernel), comments);
        text += entry.text;
        note(kernel, entry);
    }
    return text;
}

/// `piece` tells which kernel is being compiled, should that fail.
void compile(Variant& variant, ir::Piece& piece) {
    if (!isAmd(variant.recipe->target)) {
        const std::string text =
            ptxOf(variant, false, piece, [&](ir::Kernel& kernel, codegen::ptx::Entry& entry) {
                addLaunch(variant, kernel, entry.name, entry);
            });
        const std::span<const std::byte> view = std::as_bytes(std::span(text));
        return variant.codeObject.assign(view.begin(), view.end());
    }
    std::vector<isa::Kernel> kernels;
    for (ir::Piece next : passes::piecesOf(variant.plan)) {
        ir::Kernel kernel = lowered(variant, piece = next);
        MachineKernel machine = machineCodeOf(*variant.recipe, kernel);
        addLaunch(variant, kernel, machine.kernel.name, machine);
        kernels.push_back(std::move(machine.kernel));
    }
    const std::vector<uint8_t> bytes = isa::writeCodeObject(kernels, variant.recipe->target);
    const std::span<const std::byte> view = std::as_bytes(std::span(bytes));
    variant.codeObject.assign(view.begin(), view.end());
}

} // namespace

std::string suffixOf(ir::Piece piece) {
    if (piece.stage != ir::Stage::last)
        return fmt::format("_stage{}", piece.stage + 1);
    return piece.part == ir::Part::PartialSums ? "_partial"
           : piece.part == ir::Part::FinalSums ? "_final"
                                               : "";
}

ir::Kernel lowered(const Variant& variant, ir::Piece piece, const passes::Observer& observer) {
    ir::Kernel kernel =
        prepareGraphs(*variant.recipe, variant.arguments, observer, {piece.stage, variant.plan.rowLimit});
    kernel.plan = piece.stage == ir::Stage::last ? variant.plan : variant.plan.earlier[piece.stage];
    kernel.split.part = piece.part;
    passes::lower(kernel, withValidation(*variant.recipe, observer));
    return kernel;
}

ir::Kernel prepareGraphs(const Recipe& recipe, const ArgumentClass& arguments,
                         const passes::Observer& observer, ir::Stage stage) {
    return passes::prepare(recipe.command, arguments, recipe.target, recipe.parameters,
                           withValidation(recipe, observer), stage);
}

ir::Kernel prepareGraphs(const Variant& variant) {
    return prepareGraphs(*variant.recipe, variant.arguments, {}, {.rowLimit = variant.plan.rowLimit});
}

/// The user's parameters are for the last stage, unless they are about products and only earlier ones have
/// any.
ir::Plan choosePlan(const Recipe& recipe, const ArgumentClass& arguments, std::span<const int64_t> slots,
                    int rowLimit) {
    ir::Kernel last = prepareGraphs(recipe, arguments, {}, {.rowLimit = rowLimit});
    CommandParameters none;
    none.allowXf32 = recipe.parameters.allowXf32;
    bool areUsed = false;
    std::vector<ir::Plan> earlier;
    for (int number = 0; number + 1 < last.stage.count; ++number) {
        ir::Kernel graphs = prepareGraphs(recipe, arguments, {}, {number, rowLimit});
        const bool takesThem = last.products.empty() && !graphs.products.empty();
        earlier.push_back(
            passes::choosePlan(graphs, takesThem ? recipe.parameters : none, slots, recipe.computeUnits));
        areUsed = areUsed || takesThem;
    }
    ir::Plan plan = passes::choosePlan(last, areUsed ? none : recipe.parameters, slots, recipe.computeUnits);
    plan.earlier = std::move(earlier);
    return plan;
}

std::shared_ptr<const Variant> buildVariant(const std::shared_ptr<const Recipe>& recipe,
                                            const ArgumentClass& arguments, ir::Plan plan) {
    for (ir::Piece piece;;) {
        try {
            const auto variant = std::make_shared<Variant>(Variant{recipe, arguments, plan});
            compile(*variant, piece);
            return variant;
        } catch (const ir::OutOfResources& shortage) {
            const ir::Kernel graphs = prepareGraphs(*recipe, arguments, {}, {piece.stage, plan.rowLimit});
            ir::Plan& failed = piece.stage == ir::Stage::last ? plan : plan.earlier[piece.stage];
            const std::string text = passes::toString(graphs, failed);
            if (const auto smaller = passes::smallerPlan(graphs, failed))
                failed = *smaller;
            else if (failed.manualAxes != 0)
                fail<ParameterError>(
                    "the {} does not fit on {}: {}; use a smaller tile, or leave it to roller", text,
                    toString(recipe->target), shortage.what());
            else if (plan.rowLimit > 0 && !graphs.control.operations(ir::Kind::Reduce).empty())
                plan = choosePlan(*recipe, arguments, {}, plan.rowLimit / 8);
            else
                fail<LimitError>("the Command does not fit on {} even with the {}: {}; split it",
                                 toString(recipe->target), text, shortage.what());
        }
    }
}

std::span<const std::byte> CompiledKernel::codeObject() const {
    return variant_->codeObject;
}

std::string CompiledKernel::plan() const {
    return passes::toString(prepareGraphs(*variant_), variant_->plan);
}

CommandParameters CompiledKernel::parameters() const {
    const Recipe& recipe = *variant_->recipe;
    return passes::parametersOf(prepareGraphs(*variant_), variant_->plan, recipe.parameters);
}

std::string CompiledKernel::assembly() const {
    if (ir::Piece piece; !isAmd(variant_->recipe->target))
        return ptxOf(*variant_, true, piece, [](auto&...) {});
    std::vector<isa::Kernel> kernels;
    for (ir::Piece piece : passes::piecesOf(variant_->plan)) {
        ir::Kernel kernel = lowered(*variant_, piece);
        MachineKernel machine = machineCodeOf(*variant_->recipe, kernel);
        addComments(machine, kernel);
        kernels.push_back(std::move(machine.kernel));
    }
    return isa::printAssembly(kernels, variant_->recipe->target);
}

std::vector<PassResult> CompiledKernel::passes() const {
    std::vector<PassResult> results;
    for (ir::Piece piece : passes::piecesOf(variant_->plan))
        lowered(*variant_, piece, [&](std::string_view pass, const ir::Kernel& kernel) {
            results.push_back({fmt::format("{}{}", pass, suffixOf(piece)),
                               KernelGraph::KernelGraph(std::make_shared<ir::Kernel>(kernel))});
        });
    return results;
}

} // namespace roller
