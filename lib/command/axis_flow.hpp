// Which axes of an operation's result come from which axes of its operands.
#pragma once

#include "lib/command/node.hpp"

namespace roller {

struct Axis {
    int tag;
    int index;
};

/// An operand's axis becomes `count` axes of the result, from `first` on.
struct AxisFlow {
    int first = 0;
    int count = 0;
    bool isIntact = false; ///< it becomes one axis, and each element keeps its index along it
};

AxisFlow flowOf(std::span<const Node> nodes, int tag, int operandPosition, int axis);

/// Adds the operands' axes that flow into `axis`, or give it its size.
void appendSources(std::span<const Node> nodes, Axis axis, std::vector<Axis>& sources);

/// Whether the node is a Reduce or Contract of a Loop's current block.
bool isAlongLoop(std::span<const Node> nodes, int tag);

} // namespace roller
