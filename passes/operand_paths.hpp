#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::passes {

/// Settles the way from memory to fragments for each operand of a Contract: the plan's wish where the
/// operand's type and strides allow it, and otherwise the way with the least work in the loop. For the first
/// two operands, returns how many consecutive rows or columns a lane should hold, so that its LDS reads are
/// wide.
std::array<int, 2> chooseOperandPaths(ir::Kernel& kernel, const ir::Operation& contract,
                                      const MatrixInstruction& instruction);

} // namespace roller::passes
