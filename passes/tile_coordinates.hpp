// A layout as part of the coordinate graph: Digits of the thread and of the element, and an Affine for each
// axis.
#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::passes {

class TileCoordinates {
public:
    explicit TileCoordinates(ir::Kernel& kernel) : kernel_(kernel) {}

    /// The dimension that gives an element's index within the tile.
    int indexOf(int layout, int axis);
    /// A guard that fails for the layout's idle threads; empty if there are none.
    std::vector<int> idleGuardsOf(int layout);
    /// Guards that hold for one of the threads that have each element.
    std::vector<int> soleWriterGuardsOf(int layout);

private:
    struct Placed {
        ir::Digit digit;
        int dimension;
    };
    const std::vector<Placed>& digitsOf(int layout);

    ir::Kernel& kernel_;
    std::map<int, std::vector<Placed>> digits_;
};

} // namespace roller::passes
