// Plans for a product whose matrix instruction is run by a team of waves, on operands in LDS.
#pragma once

#include "passes/plan/choices.hpp"
#include "passes/plan/cost_model.hpp"

namespace roller::passes {

/// Completes the plan and returns true, if the target has such an instruction and the plan so far allows it.
bool tileForTeams(ir::Kernel& kernel, const ir::Operation& contract, const ProductJob& job, ir::Plan& plan);

} // namespace roller::passes
