#pragma once

#include "passes/editing.hpp"

namespace roller::passes {

/// What goes before and after a loop whose steps overlap.
struct Overlap {
    std::vector<int> before, after;
    Replacements results; ///< for a Carry whose last value is finished after the loop
};

/// Has one of a Command's own loops load ahead; and if `mayDelay`, leave its last product to the next step.
Overlap overlapSteps(ir::Kernel& kernel, ir::Operation& loop, bool mayDelay);

} // namespace roller::passes
