#include "lib/translate/staging.hpp"

#include "lib/command/state.hpp"
#include "lib/fail.hpp"

#include "lib/translate/extents.hpp"

#include <algorithm>
#include <set>

namespace roller::ir {
namespace {

constexpr int mostStages = 32;
constexpr int rowPart = 4096, columnPart = 256, productPart = 128;
/// A tile across the grain of memory also needs this many neighbours, to use whole cache lines.
constexpr int columnsInTile = 32;

/// By tag: which axes run along memory in some tensor that the value comes from, as far as that is plain.
std::vector<uint32_t> contiguousAxes(const Command& command, const ArgumentClass& arguments) {
    const std::span<const Node> nodes = nodesOf(command);
    std::vector<uint32_t> sets(nodes.size()); // counting axes from the last
    for (int tag = 0; tag < std::ssize(nodes); ++tag) {
        const Node& node = nodes[tag];
        const int rank = node.rank();
        for (int axis = 0; axis < rank; ++axis) {
            const bool isContiguous =
                node.kind == NodeKind::Tensor
                    ? arguments[firstSlotOf(command, tag) + 1 + rank + axis].min == 1
                : node.kind == NodeKind::Permute
                    ? (sets[node.operands[0]] >> (rank - 1 - node.permutation[axis]) & 1) != 0
                    : false;
            sets[tag] |= isContiguous ? 1U << (rank - 1 - axis) : 0;
        }
        if (node.kind == NodeKind::Reshape || node.kind == NodeKind::Window ||
            node.kind == NodeKind::Gather || node.kind == NodeKind::Contract)
            sets[tag] = 1;
        else if (node.kind != NodeKind::Permute)
            for (int operand : node.kind == NodeKind::Load ? node.operands : valueOperandsOf(node))
                sets[tag] |= sets[operand];
    }
    return sets;
}

std::vector<bool> liveNodes(std::span<const Node> nodes) {
    std::vector<bool> isLive(nodes.size());
    for (int tag = static_cast<int>(nodes.size()) - 1; tag >= 0; --tag) {
        const Node& node = nodes[tag];
        if (isLive[tag] || node.kind == NodeKind::Store || node.kind == NodeKind::Assert ||
            node.kind == NodeKind::LoopResult)
            for (int operand : valueOperandsOf(node))
                isLive[operand] = true;
    }
    return isLive;
}

} // namespace

std::span<const int> valueOperandsOf(const Node& node) {
    using enum NodeKind;
    if (node.kind == Load || node.kind == LoadScalar || node.kind == Loop)
        return {};
    return node.kind == Carry || node.kind == LoopBlock ? std::span(node.operands).first(1)
                                                        : dataOperands(node);
}

Staging::Staging(const Command& command, const ArgumentClass& arguments, int rowLimit)
    : nodes_(nodesOf(command)), rowLimit_(rowLimit) {
    if (std::ranges::count(nodes_, NodeKind::Reduce, &Node::kind) == 0)
        return;
    measure(command, arguments);
    orderStages();
}

void Staging::measure(const Command& command, const ArgumentClass& arguments) {
    IndexPool pool;
    const Extents extents = extentsOf(command, arguments, pool);
    const std::vector<uint32_t> contiguous = contiguousAxes(command, arguments);
    const std::vector<bool> isLive = liveNodes(nodes_);
    std::map<std::pair<std::vector<Index>, int>, int> frames;
    // By tag: the longest block that one element stands for, and whether a product or a loop comes before.
    std::vector<int> blocks(nodes_.size(), 1);
    std::vector<bool> followsProduct(nodes_.size()), followsLoop(nodes_.size());
    for (int tag = 0; tag < std::ssize(nodes_); ++tag) {
        const Node& node = nodes_[tag];
        followsProduct[tag] = node.kind == NodeKind::Contract;
        followsLoop[tag] = node.kind == NodeKind::LoopResult;
        for (int operand : valueOperandsOf(node)) {
            followsLoop[tag] = followsLoop[tag] || followsLoop[operand];
            followsProduct[tag] = followsProduct[tag] || followsProduct[operand];
            blocks[tag] = node.kind == NodeKind::Spread ? 1 : std::max(blocks[tag], blocks[operand]);
        }
        if (node.kind != NodeKind::Reduce || !isLive[tag])
            continue;
        const int operand = node.operands[0];
        const uint32_t along = 1U << (node.rank() - 1 - node.axis);
        Reduction& reduction = reductions_[tag];
        reduction.isContiguous = ((contiguous[operand] != 0 ? contiguous[operand] : 1) & along) != 0;
        reduction.frame = frames.try_emplace({extents[operand], node.axis}, frames.size()).first->second;

        const Range length = pool.rangeOf(extents[operand][node.axis]);
        const int limit = limitOf(tag), part = followsProduct[tag]      ? productPart
                                               : reduction.isContiguous ? rowPart
                                                                        : columnPart;
        if (node.loop < 0 && length.max > 1 && (node.block != 0 || length.max > limit / blocks[tag]))
            addBlocksBehind(operand, blocks);
        if (node.loop < 0 && node.block == 0 && length.min > 0 &&
            length.max > (followsProduct[tag] ? 2 * part : limit) && part <= limit && !followsLoop[tag])
            reduction.part = part;
        blocks[tag] = std::max(node.block, 1);
    }
}

void Staging::addBlocksBehind(int tag, std::span<const int> pendingBlocks) {
    std::set<int> seen;
    for (std::vector<int> open{tag}; !open.empty();) {
        const int at = open.back();
        open.pop_back();
        if (pendingBlocks[at] == 1 || !seen.insert(at).second)
            continue;
        if (nodes_[at].kind == NodeKind::Reduce && nodes_[at].loop < 0)
            needs_[at] = Need::Beside;
        else
            std::ranges::copy(valueOperandsOf(nodes_[at]), std::back_inserter(open));
    }
}

void Staging::add(int tag) {
    Need& need = needs_[tag];
    if (nodes_[tag].loop >= 0)
        fail<CommandError>(
            "{} changes in a loop, and no tile can hold it as it is used there; view or gather from values "
            "outside the loop, or use the loop's result in a second Command",
            describe(nodes_, tag));
    if (need == Need::Before)
        fail<CommandError>("{} cannot be worked out in the kernel that uses it; store it, and use that in a "
                           "second Command",
                           describe(nodes_, tag));
    need = Need::Before;
    orderStages();
}

/// Arrays that are ready equally early share a stage if they are made from operands of one shape.
void Staging::orderStages() {
    std::vector<int> ready(nodes_.size()), readyBeside(nodes_.size());
    std::map<std::tuple<int, int, int>, std::vector<WorkspaceArray>> stages;
    for (int tag = 0; tag < std::ssize(nodes_); ++tag) {
        const Node& node = nodes_[tag];
        for (int operand : valueOperandsOf(node)) {
            ready[tag] = std::max(ready[tag], ready[operand]);
            readyBeside[tag] = std::max(readyBeside[tag], readyBeside[operand]);
        }
        const auto reduction = reductions_.find(tag);
        const bool isReduction = reduction != reductions_.end();
        const int frame = isReduction ? reduction->second.frame : -1 - tag;
        const Need need = needs_.contains(tag) ? needs_.at(tag) : Need::None;
        if (need == Need::Beside) {
            stages[{readyBeside[tag], frame, node.block}].push_back({tag});
            ready[tag] = readyBeside[tag] + 1;
            continue;
        }
        if (const int part = isReduction ? reduction->second.part : 0; part != 0)
            stages[{ready[tag]++, frame, part}].push_back({tag, part});
        if (need == Need::Before)
            stages[{ready[tag]++, frame, isReduction ? -1 - node.block - 2 * reduction->second.part : 0}]
                .push_back({tag});
        if (isReduction || need != Need::None)
            readyBeside[tag] = ready[tag];
    }
    arrays_.clear();
    stageCount_ = 1;
    for (const auto& [key, arrays] : stages) {
        for (const WorkspaceArray& array : arrays)
            arrays_.push_back({array.tag, array.part, stageCount_ - 1});
        if (++stageCount_ > mostStages)
            fail<LimitError>(
                "the Command needs more than {} kernels; store {}, and use that in a second Command",
                mostStages, describe(nodes_, arrays[0].tag));
    }
}

const WorkspaceArray* Staging::find(int tag, bool isParts, int stage) const {
    const auto found = std::ranges::find_if(arrays_, [&](const WorkspaceArray& array) {
        return array.tag == tag && (array.part != 0) == isParts && array.stage < stage;
    });
    return found == arrays_.end() ? nullptr : &*found;
}

int Staging::limitOf(int tag) const {
    const auto found = reductions_.find(tag);
    if (found == reductions_.end()) // Only its shape is used.
        return 0;
    return found->second.isContiguous ? rowLimit_ : rowLimit_ / columnsInTile;
}

} // namespace roller::ir
