#pragma once

#include "codegen/walk/tile.hpp"
#include "lib/graph/kernel.hpp"

namespace roller::codegen {

/// Whether to work on two floats at once. Such instructions cannot run beside a matrix instruction.
bool packsFloats(const ir::Kernel& kernel, const ir::Operation& operation);

/// Combines a thread's elements in pairs, and then lanes in a butterfly, which leaves the same bits in each.
Tile reduceInWave(const ir::Kernel& kernel, const ir::Operation& operation, const Tile& operand);

} // namespace roller::codegen
