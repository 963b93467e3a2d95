#include "lib/command/axis_flow.hpp"

#include <algorithm>

namespace roller {
namespace {

AxisFlow intact(int axis) {
    return {axis, 1, true};
}

/// For a node that turns `before` axes, from its own on, into `after`.
AxisFlow replacing(const Node& node, int before, int after, int axis) {
    if (axis < node.axis)
        return intact(axis);
    return axis < node.axis + before ? AxisFlow{node.axis, after} : intact(axis - before + after);
}

} // namespace

AxisFlow flowOf(std::span<const Node> nodes, int tag, int operandPosition, int axis) {
    const Node& node = nodes[tag];
    const int rank = nodes[node.operands[operandPosition]].rank();
    const bool isFirst = operandPosition == 0;
    switch (node.kind) {
    case NodeKind::Size:
    case NodeKind::Loop: return {};
    case NodeKind::Permute:
        return intact(static_cast<int>(std::ranges::find(node.permutation, axis) - node.permutation.begin()));
    case NodeKind::Spread:
    case NodeKind::Reduce:
    case NodeKind::Slice:
    case NodeKind::Pad: return replacing(node, 1, 1, axis);
    case NodeKind::Reshape:
        return isFirst ? replacing(node, node.count, static_cast<int>(node.sizes.size()), axis) : AxisFlow{};
    case NodeKind::Window: return isFirst ? replacing(node, 1, 2, axis) : AxisFlow{};
    case NodeKind::Gather:
        if (!isFirst)
            return intact(node.axis + axis);
        return axis == node.axis ? AxisFlow{} : replacing(node, 1, nodes[node.operands[1]].rank(), axis);
    case NodeKind::Contract:
        if (axis == rank - 1 - operandPosition)
            return {};
        [[fallthrough]];
    default: return intact(axis + node.rank() - rank);
    }
}

void appendSources(std::span<const Node> nodes, Axis axis, std::vector<Axis>& sources) {
    const Node& node = nodes[axis.tag];
    for (int position = 0; position < std::ssize(node.operands); ++position)
        for (int index = 0; index < nodes[node.operands[position]].rank(); ++index) {
            const AxisFlow flow = flowOf(nodes, axis.tag, position, index);
            if (axis.index >= flow.first && axis.index < flow.first + flow.count)
                sources.push_back({node.operands[position], index});
        }
    const int given = axis.index - node.axis - (node.kind == NodeKind::Window ? 1 : 0);
    if (given >= 0 && given < std::ssize(node.sizes) && node.sizes[given].tag >= 0)
        sources.push_back({node.sizes[given].tag, node.sizes[given].axis});
}

bool isAlongLoop(std::span<const Node> nodes, int tag) {
    const Node& node = nodes[tag];
    if (node.kind == NodeKind::Reduce)
        return nodes[node.operands[0]].loopAxis == node.axis;
    if (node.kind != NodeKind::Contract)
        return false;
    const Node &a = nodes[node.operands[0]], &b = nodes[node.operands[1]];
    return a.loopAxis == a.rank() - 1 || b.loopAxis == b.rank() - 2;
}

} // namespace roller
