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

ir::Kernel prepare(const Command& command, const ArgumentClass& arguments, Target target,
                   const CommandParameters& parameters, const Observer& observer, ir::Stage stage) {
    ir::Kernel kernel = ir::translate(command, arguments, stage);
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

std::vector<ir::Piece> piecesOf(const ir::Plan& plan) {
    using enum ir::Part;
    std::vector<ir::Piece> pieces;
    pieces.reserve(plan.earlier.size() + 3);
    for (int stage = 0; stage < std::ssize(plan.earlier); ++stage)
        pieces.push_back({WholeSums, stage});
    if (plan.split != Split::SplitK)
        pieces.push_back({WholeSums});
    if (plan.split != Split::None)
        pieces.insert(pieces.end(), {{PartialSums}, {FinalSums}});
    return pieces;
}

void lower(ir::Kernel& kernel, const Observer& observer) {
    const auto run = runnerFor(kernel, observer);
    if (kernel.plan.split != Split::None)
        run("splitSums", splitSums);
    run("chooseFragments", chooseFragments);
    run("assignLayouts", assignLayouts);
    run("tileAxes", tileAxes);
    run("lowerContractions", lowerContractions);
    if (!kernel.control.operations(ir::Kind::Reduce).empty())
        run("lowerReductions", lowerReductions);
    run("bindCoordinates", bindCoordinates);
    run("addLDS", addLDS);
    run("vectorize", vectorize);
    if (kernel.stepAxes() != 0)
        run("splitLoops", splitLoops);
    run("pipelineLoops", pipelineLoops);
    run("splitEdges", splitEdges);
    run("allocateLDS", allocateLDS);
    run("placeBarriers", placeBarriers);
}

} // namespace roller::passes
