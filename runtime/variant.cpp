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
    return recipe.name + std::string(suffixOf(kernel.split.part));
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
    if (kernel.split.part == ir::Part::PartialSums)
        variant.workspaceBytes =
            ir::Evaluator(pool, {{pool.mul(kernel.split.slots, kernel.split.slotBytes)}});
}

/// `note` sees each kernel and its entry.
std::string ptxOf(const Variant& variant, bool comments, const auto& note) {
    std::string text(codegen::ptx::moduleHeader);
    for (ir::Part part : passes::partsOf(variant.plan)) {
        ir::Kernel kernel = lowered(variant, part);
        codegen::ptx::Entry entry = codegen::ptx::compile(kernel, nameOf(*variant.recipe, kernel), comments);
        text += entry.text;
        note(kernel, entry);
    }
    return text;
}

void compile(Variant& variant) {
    if (!isAmd(variant.recipe->target)) {
        const std::string text = ptxOf(variant, false, [&](ir::Kernel& kernel, codegen::ptx::Entry& entry) {
            addLaunch(variant, kernel, entry.name, entry);
        });
        const std::span<const std::byte> view = std::as_bytes(std::span(text));
        return variant.codeObject.assign(view.begin(), view.end());
    }
    std::vector<isa::Kernel> kernels;
    for (ir::Part part : passes::partsOf(variant.plan)) {
        ir::Kernel kernel = lowered(variant, part);
        MachineKernel machine = machineCodeOf(*variant.recipe, kernel);
        addLaunch(variant, kernel, machine.kernel.name, machine);
        kernels.push_back(std::move(machine.kernel));
    }
    const std::vector<uint8_t> bytes = isa::writeCodeObject(kernels, variant.recipe->target);
    const std::span<const std::byte> view = std::as_bytes(std::span(bytes));
    variant.codeObject.assign(view.begin(), view.end());
}

} // namespace

std::string_view suffixOf(ir::Part part) {
    return part == ir::Part::PartialSums ? "_partial" : part == ir::Part::FinalSums ? "_final" : "";
}

ir::Kernel lowered(const Variant& variant, ir::Part part, const passes::Observer& observer) {
    ir::Kernel kernel = prepareGraphs(*variant.recipe, variant.arguments, observer);
    kernel.plan = variant.plan;
    kernel.split.part = part;
    passes::lower(kernel, withValidation(*variant.recipe, observer));
    return kernel;
}

ir::Kernel prepareGraphs(const Recipe& recipe, const ArgumentClass& arguments,
                         const passes::Observer& observer) {
    return passes::prepare(recipe.command, arguments, recipe.target, recipe.parameters,
                           withValidation(recipe, observer));
}

std::shared_ptr<const Variant> buildVariant(const std::shared_ptr<const Recipe>& recipe,
                                            const ArgumentClass& arguments, ir::Plan plan) {
    while (true) {
        try {
            const auto variant = std::make_shared<Variant>(Variant{recipe, arguments, plan});
            compile(*variant);
            return variant;
        } catch (const ir::OutOfResources& shortage) {
            const ir::Kernel graphs = prepareGraphs(*recipe, arguments);
            const std::string text = passes::toString(graphs, plan);
            const auto smaller = passes::smallerPlan(graphs, plan);
            if (!smaller && plan.manualAxes != 0)
                fail<ParameterError>(
                    "the {} does not fit on {}: {}; use a smaller tile, or leave it to roller", text,
                    toString(recipe->target), shortage.what());
            if (!smaller)
                fail<LimitError>("the Command does not fit on {} even with the {}: {}; split it",
                                 toString(recipe->target), text, shortage.what());
            plan = *smaller;
        }
    }
}

std::span<const std::byte> CompiledKernel::codeObject() const {
    return variant_->codeObject;
}

std::string CompiledKernel::plan() const {
    return passes::toString(prepareGraphs(*variant_->recipe, variant_->arguments), variant_->plan);
}

CommandParameters CompiledKernel::parameters() const {
    const Recipe& recipe = *variant_->recipe;
    return passes::parametersOf(prepareGraphs(recipe, variant_->arguments), variant_->plan,
                                recipe.parameters);
}

std::string CompiledKernel::assembly() const {
    if (!isAmd(variant_->recipe->target))
        return ptxOf(*variant_, true, [](auto&...) {});
    std::vector<isa::Kernel> kernels;
    for (ir::Part part : passes::partsOf(variant_->plan)) {
        ir::Kernel kernel = lowered(*variant_, part);
        MachineKernel machine = machineCodeOf(*variant_->recipe, kernel);
        addComments(machine, kernel);
        kernels.push_back(std::move(machine.kernel));
    }
    return isa::printAssembly(kernels, variant_->recipe->target);
}

std::vector<PassResult> CompiledKernel::passes() const {
    std::vector<PassResult> results;
    for (ir::Part part : passes::partsOf(variant_->plan))
        lowered(*variant_, part, [&](std::string_view pass, const ir::Kernel& kernel) {
            results.push_back({fmt::format("{}{}", pass, suffixOf(part)),
                               KernelGraph::KernelGraph(std::make_shared<ir::Kernel>(kernel))});
        });
    return results;
}

} // namespace roller
