#include "lib/translate/output_axes.hpp"

#include <algorithm>
#include <array>

namespace roller::ir {
namespace {

/// For each axis of each value, a number that stands for the tensor axis that it first came from.
std::vector<std::array<int, maxRank>> originsOf(std::span<const Node> nodes) {
    std::vector<std::array<int, maxRank>> origins(nodes.size());
    for (int tag = 0; tag < std::ssize(nodes); ++tag) {
        const Node& node = nodes[tag];
        for (int axis = 0; axis < node.rank(); ++axis) {
            const int fromEnd = node.rank() - axis;
            int& origin = origins[tag][axis] = tag * maxRank + axis;
            if (node.kind == NodeKind::Permute) {
                origin = origins[node.operands[0]][node.permutation[axis]];
                continue;
            }
            std::span<const int> sources = node.operands;
            if (node.kind == NodeKind::Contract && fromEnd <= 2)
                sources = sources.subspan(2 - fromEnd, 1);
            for (int source : sources)
                if (nodes[source].rank() >= fromEnd)
                    origin = std::min(origin, origins[source][nodes[source].rank() - fromEnd]);
        }
    }
    return origins;
}

} // namespace

std::map<int, std::vector<int>> outputAxesOf(std::span<const Node> nodes) {
    std::vector<int> outputs;
    for (int tag = 0; tag < std::ssize(nodes); ++tag)
        if (nodes[tag].kind == NodeKind::Store || nodes[tag].kind == NodeKind::Assert)
            outputs.push_back(tag);
    std::ranges::stable_sort(outputs, std::greater(), [&](int tag) { return nodes[tag].rank(); });

    const auto origins = originsOf(nodes);
    std::map<int, int> axisOfOrigin;
    std::map<int, std::vector<int>> result;
    for (int tag : outputs) {
        std::vector<int>& axes = result[tag] = std::vector(nodes[tag].rank(), -1);
        const auto isFree = [&](int axis) { return std::ranges::find(axes, axis) == axes.end(); };
        for (int own = 0; own < nodes[tag].rank(); ++own)
            if (const auto found = axisOfOrigin.find(origins[tag][own]);
                found != axisOfOrigin.end() && isFree(found->second))
                axes[own] = found->second;
        int next = nodes[outputs[0]].rank() - 1;
        for (int own = nodes[tag].rank() - 1; own >= 0; --own) {
            for (; axes[own] < 0; --next)
                if (isFree(next))
                    axes[own] = next;
            axisOfOrigin.emplace(origins[tag][own], axes[own]);
        }
    }
    return result;
}

} // namespace roller::ir
