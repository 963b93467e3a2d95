// Which workgroup takes which tiles, and which steps of their sums.
#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::passes {

/// Dimensions, or `none`.
struct Share {
    int firstStep = ir::none, steps = ir::none; ///< if a workgroup sums only part of the contracted axis
    int tileCounter = ir::none;                 ///< if it goes on to another tile
};

/// Sets the number of workgroups, and the start of each parallel axis.
Share shareTiles(ir::Kernel& kernel);

/// How many tiles cover an axis; at least one.
ir::Index stepsAlong(ir::Kernel& kernel, int axis, int tile);

} // namespace roller::passes
