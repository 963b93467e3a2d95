// Plans for a product whose matrix instruction is run by a team of waves, on operands in LDS.
#pragma once

#include "passes/plan/choices.hpp"
#include "passes/plan/cost_model.hpp"

namespace roller::passes {

/// Completes the plan and returns true, if the target has such an instruction and the plan so far allows it.
/// Tiles deeper than `evenDepth` have costly addresses.
bool tileForTeams(ir::Kernel& kernel, const ir::Operation& contract, ProductJob job, int evenDepth,
                  ir::Plan& plan);

/// Changes the plan of a Command's own loop, if all its products can use such an instruction. Their first
/// operands share their rows, and stay in registers. `given` is what the user fixed.
void giveLoopToTeams(ir::Kernel& kernel, const Job& job, const ir::Plan& given, ir::Plan& plan);

} // namespace roller::passes
