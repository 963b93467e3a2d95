// Layouts in which neighbouring threads touch neighbouring memory.
#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::passes {

struct Grain {
    int axis = ir::none; ///< along which memory is contiguous
    int bits = 32;       ///< of an element
    /// If the value is next stored along another axis, that axis: each thread then holds a small block, and
    /// transposes it in its registers.
    int nextAxis = ir::none;
    int nextBits = 32;
    int accessBits = 0;    ///< if less than the target's
    bool keepsRun = false; ///< loads stay long, however short that leaves the block
};

/// A layout of the plan's tile along `axes`.
ir::Layout coalescedLayout(const ir::Kernel& kernel, ir::AxisSet axes, const Grain& grain);

/// The layout that the user's thread tile gives.
ir::Layout threadTileLayout(const ir::Kernel& kernel);

} // namespace roller::passes
