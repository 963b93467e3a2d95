#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::passes {

/// Called with the graphs as each pass leaves them. May be empty.
using Observer = std::function<void(std::string_view pass, const ir::Kernel& kernel)>;

/// The graphs of one stage of a Command after the passes that need no plan.
ir::Kernel prepare(const Command& command, const ArgumentClass& arguments, Target target,
                   const CommandParameters& parameters, const Observer& observer = {}, ir::Stage stage = {});

/// The kernels of a plan, in the order in which they run.
std::vector<ir::Piece> piecesOf(const ir::Plan& plan);

/// Carries out `kernel.plan` for `kernel.split.part`, and leaves the graphs ready for code generation.
void lower(ir::Kernel& kernel, const Observer& observer = {});

} // namespace roller::passes
