// Products whose matrix instruction reads its operands from LDS, and runs on while its waves fetch more.
#pragma once

#include "passes/fragments.hpp"
#include "passes/lds_arrangement.hpp"
#include "passes/tile_coordinates.hpp"

namespace roller::passes {

/// Sets the product's fragments and `inLds`, from its paths. `first` is the operand that the rows follow.
void chooseFragmentsInLds(const ir::Kernel& kernel, ir::Product& product,
                          const MatrixInstruction& instruction, const ProductTile& tile, size_t first);

/// The size and the swizzle that the instruction behind `read` expects.
LdsArrangement arrangementInPlace(const ir::Kernel& kernel, const ir::Operation& read);

/// Where the elements of `layout` lie in the buffer of `read`, before the swizzle.
int offsetInPlace(ir::Kernel& kernel, TileCoordinates& tiles, const ir::Operation& read, int layout);

/// Before tiling: whether the strides keep the widest access aligned. A plan must not depend on a pointer.
bool hasAlignedRows(ir::Kernel& kernel, const ir::Operation& access);

/// Once layouts are assigned: sends a product's one output through LDS, if its lanes would store only short
/// or misaligned runs.
void gatherOutput(ir::Kernel& kernel);

/// If the loop's multiplies are of this kind, makes a ring of each buffer, adds what goes before the loop to
/// `prologue`, and returns true.
bool pipelineInRing(ir::Kernel& kernel, int loop, std::vector<int>& prologue);

} // namespace roller::passes
