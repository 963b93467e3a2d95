#include "passes/pipeline.hpp"

#include "lib/translate/translate.hpp"
#include "passes/passes.hpp"

namespace roller::passes {
namespace {

auto runnerFor(ir::Kernel& kernel, const Observer& observer) {
    return [&](std::string_view name, void (*pass)(ir::Kernel&)) {
        pass(kernel);
        kernel.control.link();
        if (observer)
            observer(name, kernel);
    };
}

} // namespace

ir::Kernel prepare(const Command& command, ArgumentClass arguments, Target target,
                   const CommandParameters& parameters, const Observer& observer) {
    ir::Kernel kernel = ir::translate(command, std::move(arguments));
    kernel.target = &describeTarget(target);
    if (observer)
        observer("translate", kernel);

    const auto run = runnerFor(kernel, observer);
    if (parameters.macroTiles.empty()) // The user's tiles are in terms of the tensors' own axes.
        run("fuseAxes", fuseAxes);
    run("addPRNG", addPRNG);
    if (!kernel.products.empty())
        run("narrowOperands", narrowOperands);
    return kernel;
}

std::vector<ir::Part> partsOf(const ir::Plan& plan) {
    using enum ir::Part;
    if (plan.split == Split::None)
        return {WholeSums};
    return plan.split == Split::SplitK ? std::vector{PartialSums, FinalSums}
                                       : std::vector{WholeSums, PartialSums, FinalSums};
}

void lower(ir::Kernel& kernel, const Observer& observer) {
    const auto run = runnerFor(kernel, observer);
    if (kernel.plan.split != Split::None)
        run("splitSums", splitSums);
    run("chooseFragments", chooseFragments);
    run("assignLayouts", assignLayouts);
    run("tileAxes", tileAxes);
    run("lowerContractions", lowerContractions);
    run("bindCoordinates", bindCoordinates);
    run("addLDS", addLDS);
    run("vectorize", vectorize);
    run("pipelineLoops", pipelineLoops);
    run("splitEdges", splitEdges);
    run("allocateLDS", allocateLDS);
    run("placeBarriers", placeBarriers);
}

} // namespace roller::passes
