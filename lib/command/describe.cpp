// Nodes and Commands as text.
#include "lib/command/state.hpp"
#include "lib/formats/convert.hpp"

#include <fmt/format.h>

namespace roller {
namespace {

std::string operationName(const Node& node) {
    switch (node.kind) {
    case NodeKind::Tensor: return "tensor";
    case NodeKind::Scalar: return "scalar";
    case NodeKind::Constant: return "Constant";
    case NodeKind::LoadScalar: return "T_Load_Scalar";
    case NodeKind::Load: return "T_Load";
    case NodeKind::Store: return "T_Store";
    case NodeKind::Arith: return fmt::format("E_{}", toString(node.op));
    case NodeKind::Contract: return "T_Mul";
    case NodeKind::Permute: return "Permute";
    case NodeKind::Spread: return "Spread";
    case NodeKind::Coordinate: return "Coordinate";
    case NodeKind::ThreadIndex: return "ThreadIndex";
    case NodeKind::Generator: return "RandomNumberGenerator";
    case NodeKind::Draw: return "E_RandomNumber";
    case NodeKind::Assert: return "Assert";
    case NodeKind::Group: return "T_Execute";
    case NodeKind::Size: return "Size";
    case NodeKind::Broadcast: return "Broadcast";
    case NodeKind::Reduce: return "Reduce";
    case NodeKind::Reshape: return "Reshape";
    case NodeKind::Slice: return "Slice";
    case NodeKind::Pad: return "Pad";
    case NodeKind::Window: return "Window";
    case NodeKind::Gather: return "Gather";
    case NodeKind::Loop: return "Loop";
    case NodeKind::LoopBlock: return "LoopBlock";
    case NodeKind::Carry: return "Carry";
    case NodeKind::LoopResult: return "LoopResult";
    }
    return {};
}

std::string sizesOf(const Node& node) {
    std::vector<std::string> words;
    words.reserve(node.sizes.size());
    for (const SizeSource& size : node.sizes)
        words.push_back(size.tag >= 0 ? fmt::format("%{}[{}]", size.tag, size.axis)
                                      : std::to_string(size.fixed));
    return fmt::format("{}", fmt::join(words, ", "));
}

std::string attributesOf(const Node& node) {
    constexpr std::array generators{" Default", " PerThread", " Philox"};
    switch (node.kind) {
    case NodeKind::Constant: return " " + toString(Number(node.type, node.bits));
    case NodeKind::Permute: return fmt::format(" axes [{}]", fmt::join(node.permutation, ", "));
    case NodeKind::Spread: return fmt::format(" axis {} block {}", node.axis, node.block);
    case NodeKind::Coordinate:
    case NodeKind::Size:
    case NodeKind::Gather:
    case NodeKind::LoopBlock: return fmt::format(" axis {}", node.axis);
    case NodeKind::Reduce:
        return fmt::format(" {} axis {}{}", toString(node.op), node.axis,
                           node.block == 0 ? "" : fmt::format(" block {}", node.block));
    case NodeKind::Reshape:
        return fmt::format(" axes {}:{} to [{}]", node.axis, node.axis + node.count, sizesOf(node));
    case NodeKind::Slice:
        return fmt::format(" axis {} {}:{}:{}", node.axis, node.start,
                           node.stop == maxTensorElements ? "" : std::to_string(node.stop), node.step);
    case NodeKind::Pad: return fmt::format(" axis {} before {} after {}", node.axis, node.start, node.stop);
    case NodeKind::Window:
        return fmt::format(" axis {} size {} step {} dilation {}", node.axis, sizesOf(node), node.step,
                           node.dilation);
    case NodeKind::Loop:
        return fmt::format(" axis {} block {}{}{}", node.axis, node.block,
                           node.begin < 0 ? "" : fmt::format(" begin %{}", node.begin),
                           node.end < 0 ? "" : fmt::format(" end %{}", node.end));
    case NodeKind::Generator: return generators.at(static_cast<size_t>(node.generator));
    case NodeKind::Draw: return fmt::format(" draw {}", node.ordinal);
    default: return node.name.empty() ? "" : fmt::format(" {:?}", node.name);
    }
}

} // namespace

std::string describe(std::span<const Node> nodes, int tag) {
    const Node& node = nodes[tag];
    std::string text = operationName(node);
    // A load or a store is known by its argument's name.
    const bool isLoad = node.kind == NodeKind::Load || node.kind == NodeKind::LoadScalar;
    const size_t position = isLoad ? 0 : 1;
    if ((isLoad || node.kind == NodeKind::Store) && position < node.operands.size()) {
        if (const std::string& name = nodes[node.operands[position]].name; !name.empty())
            text += fmt::format(" of '{}'", name);
    } else if (!node.name.empty()) {
        text += fmt::format(" '{}'", node.name);
    }
    return fmt::format("{} (tag {})", text, tag);
}

std::string Command::toString() const {
    std::string text;
    for (int tag = 0; const Node& node : state_->nodes) {
        text += fmt::format("%{} = {}", tag++, operationName(node));
        if (!node.operands.empty())
            text += fmt::format("(%{})", fmt::join(node.operands, ", %"));
        text += attributesOf(node);
        if (node.kind != NodeKind::Group && node.kind != NodeKind::Loop)
            text += fmt::format(" : {}{}", roller::toString(node.type),
                                node.rank() > 0 ? formatSizes(node.extents) : "");
        text += '\n';
    }
    return text;
}

} // namespace roller
