// The passes, each with its contract. pipeline.cpp runs them in this order.
#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::passes {

/// Merges two axes into one wherever every access runs through them as one, so that a dense tensor of any
/// rank is walked like a vector.
void fuseAxes(ir::Kernel& kernel);

/// Puts each RandomNumber in a Block that computes it from the generator's seed. Draws stay independent: the
/// k-th is k steps from the seed.
void addPRNG(ir::Kernel& kernel);

/// Gives each contraction its operands in the narrowest types that hold them exactly. Where the target has
/// matrix instructions that scale blocks, the scales of a dequantised operand become operands themselves.
void narrowOperands(ir::Kernel& kernel);

// From here on, passes follow `kernel.plan`.

/// Leaves in the graphs only the work of `kernel.split.part`, joined to the other parts through the
/// workspace.
void splitSums(ir::Kernel& kernel);

/// Gives each product its matrix instruction, fragments and operand paths. Widens operands for which the
/// target has no instruction, and makes computed operands zero past the end of the contracted axis.
void chooseFragments(ir::Kernel& kernel);

/// Gives every value a layout, working back from the outputs and contractions. Loads and arithmetic are
/// repeated in each layout that wants them; ConvertLayout appears only where that cannot be done, or would
/// read memory across its grain. Drops Blocks and dead operations.
void assignLayouts(ir::Kernel& kernel);

/// Shares the parallel axes among workgroups, and turns each contracted axis into a ForLoop that holds the
/// operations which vary along it.
void tileAxes(ir::Kernel& kernel);

/// Turns each Contract into a Carry and, for each slice of the depth tile, a MatrixMultiply of its operands
/// converted to fragments.
void lowerContractions(ir::Kernel& kernel);

/// Turns each Reduce into steps in a fixed order: within a thread, round its loop if it has one, between the
/// lanes of a wave, and between waves through a ConvertLayout.
void lowerReductions(ir::Kernel& kernel);

/// Roots each access's coordinates at the workgroup, loop counters, thread and element, and guards those that
/// can leave an axis.
void bindCoordinates(ir::Kernel& kernel);

/// Sends through LDS, in an arrangement without bank conflicts, each ConvertLayout that moves elements
/// between threads. Those that remain only rename registers.
void addLDS(ir::Kernel& kernel);

/// Finds the widest vectors for each access. A vector that can cross the end of an axis stays wide.
void vectorize(ir::Kernel& kernel);

/// Has each of the Command's own loops run only the steps that the tile's bounds call for, as up to three
/// loops: those in which every position takes part have one of their own, without guards or masks. Each loads
/// one step ahead.
void splitLoops(ir::Kernel& kernel);

/// Overlaps three steps of each other innermost loop: the global loads of one, the LDS stores and first LDS
/// loads of the one before, and the rest of the one before that.
void pipelineLoops(ir::Kernel& kernel);

/// Repeats what follows the last loop without its edge guards, for the workgroups whose tiles are whole.
void splitEdges(ir::Kernel& kernel);

/// Places the buffers in LDS; those that are never live together share space. Throws OutOfResources.
void allocateLDS(ir::Kernel& kernel);

/// Puts a Barrier between LDS accesses that could race.
void placeBarriers(ir::Kernel& kernel);

} // namespace roller::passes
