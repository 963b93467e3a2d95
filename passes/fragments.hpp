// Which matrix instruction serves a product, and how a workgroup's tile is cut into its fragments.
#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::passes {

/// The target's instructions for a Contract's operands, best first. If it has none, those for the narrowest
/// type that holds both exactly. The plain multiply-add comes last.
std::vector<const MatrixInstruction*> instructionsFor(const ir::Kernel& kernel, const ir::Plan& plan,
                                                      const ir::Operation& contract,
                                                      bool isTransposed = false);

/// The axis that an instruction's rows follow. A lane holds runs of the sum along them, so it is the one
/// along which the sum is stored, or contracted again.
int rowAxisOf(ir::Kernel& kernel, const ir::Product& product);

inline std::array<int, 3> shapeOf(const MatrixInstruction* instruction) {
    return {instruction->rows, instruction->columns, instruction->depths};
}

inline bool fitsIn(const std::array<int, 3>& tile, const MatrixInstruction& instruction) {
    return tile[0] % instruction.rows == 0 && tile[1] % instruction.columns == 0 &&
           tile[2] % instruction.depths == 0;
}

struct ProductTile {
    /// The axes that the instruction's rows, columns and depth follow, and the tile along each.
    std::array<int, 3> axes{}, sizes{};
    int waves = 1;
    int rowRun = 1;         ///< how many consecutive rows of the sum a lane should hold, if it can
    int shortestRowRun = 1; ///< which fills whole bytes
    /// How many consecutive rows of the first operand, and columns of the second, a lane should hold.
    std::array<int, 2> operandRuns{1, 1};
    /// Whether each wave loads that operand for itself, straight into its fragments.
    std::array<bool, 2> isInRegisters{};
    int depthRun = 1;       ///< how many consecutive elements of depth a lane should hold, if it can
    int mostDepthWaves = 1; ///< that may share the depth
    int blockAxis = ir::none, block = 1; ///< of the scales, if there are any
    int preferredAxis = ir::none;        ///< give this axis all the waves, if it has room
};

struct WaveGrid {
    int rows = 1, columns = 1, depths = 1;
    int count() const { return rows * columns * depths; }
};

/// Waves that share the depth add their sums through LDS, which bounds their number. `sums` counts a tile's.
int mostDepthWaves(const MatrixInstruction& instruction, int sums);

/// As many waves as the tile has room for, arranged so that they read the least. They share the depth only
/// where some would otherwise idle, or load the same fragments from memory.
WaveGrid waveGridOf(const MatrixInstruction& instruction, const ProductTile& tile);

/// The tile's sizes are multiples of the instruction's.
ir::Fragments fragmentsOf(const TargetDescription& target, const MatrixInstruction& instruction,
                          const ProductTile& tile);

} // namespace roller::passes
