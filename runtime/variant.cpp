#include "runtime/variant.hpp"

#include "lib/fail.hpp"
#include "passes/plan/plan.hpp"

#include <roller/command_kernel.hpp>

namespace roller {
namespace {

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

void setLaunchValues(Variant& variant, ir::Kernel& kernel) {
    std::vector<ir::Index> values{kernel.workgroupCount};
    for (size_t axis = 0; axis < kernel.plan.threadTile.size(); ++axis)
        values.push_back(kernel.pool().ceilDiv(kernel.axes[axis].extent, kernel.plan.threadTile[axis]));
    variant.threadCountValues = kernel.plan.threadTile.size();
    for (const auto& argument : variant.kernelArguments)
        values.push_back(argument.value);
    variant.launchValues = ir::Evaluator(kernel.pool(), values);
}

std::shared_ptr<const Variant> compileVariant(const std::shared_ptr<const Recipe>& recipe,
                                              ir::Kernel& kernel) {
    passes::lower(kernel, withValidation(*recipe, {}));
    auto machine = codegen::amdgpu::compile(kernel, recipe->name, recipe->validate);
    const std::vector<uint8_t> bytes = isa::writeCodeObject({&machine.kernel, 1}, recipe->target);
    const std::span<const std::byte> view = std::as_bytes(std::span(bytes));
    const auto variant = std::make_shared<Variant>(Variant{.recipe = recipe,
                                                           .arguments = kernel.arguments,
                                                           .plan = kernel.plan,
                                                           .planText = passes::toString(kernel, kernel.plan),
                                                           .codeObject = {view.begin(), view.end()},
                                                           .kernelArguments = std::move(machine.arguments),
                                                           .argumentBytes = machine.argumentBytes,
                                                           .workgroupSize = machine.kernel.workgroupSize[0]});
    setLaunchValues(*variant, kernel);
    return variant;
}

/// Compiling is quick and always gives the same result, so a variant keeps no graphs, and makes them again.
ir::Kernel lowerAgain(const Variant& variant, const passes::Observer& observer) {
    ir::Kernel kernel = prepareGraphs(*variant.recipe, variant.arguments, observer);
    kernel.plan = variant.plan;
    passes::lower(kernel, observer);
    return kernel;
}

} // namespace

ir::Kernel prepareGraphs(const Recipe& recipe, const ArgumentClass& arguments,
                         const passes::Observer& observer) {
    return passes::prepare(recipe.command, arguments, recipe.target, recipe.parameters,
                           withValidation(recipe, observer));
}

std::shared_ptr<const Variant> buildVariant(const std::shared_ptr<const Recipe>& recipe,
                                            const ArgumentClass& arguments, ir::Plan plan) {
    while (true) {
        ir::Kernel kernel = prepareGraphs(*recipe, arguments);
        kernel.plan = plan;
        try {
            return compileVariant(recipe, kernel);
        } catch (const ir::OutOfResources& shortage) {
            const std::string text = passes::toString(kernel, plan);
            if (plan.isManual)
                fail<ParameterError>(
                    "the {} does not fit on {}: {}; use a smaller tile, or leave it to roller", text,
                    toString(recipe->target), shortage.what());
            ir::Kernel graphs = prepareGraphs(*recipe, arguments);
            const auto smaller = passes::smallerPlan(graphs, plan);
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
    return variant_->planText;
}

std::string CompiledKernel::assembly() const {
    ir::Kernel kernel = lowerAgain(*variant_, {});
    auto machine = codegen::amdgpu::compile(kernel, variant_->recipe->name, false);
    addComments(machine, kernel);
    return isa::printAssembly({&machine.kernel, 1}, variant_->recipe->target);
}

std::vector<PassResult> CompiledKernel::passes() const {
    std::vector<PassResult> results;
    lowerAgain(*variant_, [&](std::string_view pass, const ir::Kernel& kernel) {
        results.push_back(
            {std::string(pass), KernelGraph::KernelGraph(std::make_shared<ir::Kernel>(kernel))});
    });
    return results;
}

} // namespace roller
