// The parts of choosePlan. Each fills in what is still 0 or Automatic in the plan.
#pragma once

#include "lib/graph/kernel.hpp"
#include "passes/plan/survey.hpp"

namespace roller::passes {

struct Job {
    std::vector<int64_t> extents; ///< by axis
    int computeUnits = 1;
    bool isGeneral = false; ///< the extents are guesses, and accesses will be narrow
};

void applyParameters(ir::Kernel& kernel, const CommandParameters& parameters, ir::Plan& plan);
void tileElementwise(ir::Kernel& kernel, const Job& job, ir::Plan& plan);
/// Gives each axis that one tile must hold, and the steps of each loop, its tile.
void holdAxes(ir::Kernel& kernel, ir::Plan& plan);
void tileReductions(ir::Kernel& kernel, const Job& job, ir::Plan& plan);
/// For products in a Command's own loops. `tileProducts` does the rest.
void tileLoopedProducts(ir::Kernel& kernel, const Job& job, ir::Plan& plan);
void tileProducts(ir::Kernel& kernel, const Job& job, ir::Plan& plan);
ProductSurvey surveyProduct(ir::Kernel& kernel, const Job& job, const ir::Plan& plan,
                            const CommandParameters& parameters);

/// The largest power of two, up to `most`, whose last tile wastes little; but no less than `least`.
int tileAlong(int64_t extent, int most, int least);

/// Whether all products sum along one axis, and the last stage has nothing else that is not elementwise.
bool canSplit(const ir::Kernel& kernel);

/// What the tile along an axis must be a multiple of, for its products' preferred instructions.
int tileStep(const ir::Kernel& kernel, const ir::Plan& plan, int axis);

} // namespace roller::passes
