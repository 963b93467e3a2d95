// Choosing tiles and waves.
#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::passes {

/// What the user's parameters fix, and for the rest what suits these arguments; without any, what suits most.
/// Throws ParameterError for impossible parameters, and CommandError for products that no plan can tile.
ir::Plan choosePlan(ir::Kernel& kernel, const CommandParameters& parameters, std::span<const int64_t> slots,
                    int computeUnits);

/// A plan that needs fewer registers and less LDS, if the user's choices leave one.
std::optional<ir::Plan> smallerPlan(const ir::Kernel& kernel, ir::Plan plan);

/// The parameters, with what the plan chose for the last product made explicit.
CommandParameters parametersOf(const ir::Kernel& kernel, const ir::Plan& plan, CommandParameters given);

/// `tile m=256 n=256 k=64, 256 threads`
std::string toString(const ir::Kernel& kernel, const ir::Plan& plan);

} // namespace roller::passes
