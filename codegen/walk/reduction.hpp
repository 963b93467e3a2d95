#pragma once

#include "codegen/walk/tile.hpp"
#include "lib/graph/kernel.hpp"

namespace roller::codegen {

/// Combines a thread's elements in pairs, and then lanes in a butterfly, which leaves the same bits in each.
Tile reduceInWave(const ir::Kernel& kernel, const ir::Operation& operation, const Tile& operand);

} // namespace roller::codegen
