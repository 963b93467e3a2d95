#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::passes {

/// How many consecutive elements a lane should hold, so that its reads are wide.
struct OperandRuns {
    std::array<int, 2> outer{}; ///< rows of the first operand, and columns of the second
    int depth = 1;
};

/// Settles the way from memory to fragments for each operand of a Contract: the plan's wish where the
/// operand's type and strides allow it, and otherwise the way with the least work in the loop.
OperandRuns chooseOperandPaths(ir::Kernel& kernel, const ir::Operation& contract,
                               const MatrixInstruction& instruction);

} // namespace roller::passes
