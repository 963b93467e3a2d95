// Two sweeps over the Command: the first finds which sizes must be equal, and the second uses one for each
// set.
#include "lib/translate/extents.hpp"

#include <map>

namespace roller::ir {
namespace {

class Extents {
public:
    Extents(const Command& command, const ArgumentClass& arguments, IndexPool& pool)
        : command_(command), nodes_(nodesOf(command)), arguments_(arguments), pool_(pool) {}

    std::vector<std::vector<Index>> sweep() {
        extents_.clear();
        for (const Node& node : nodes_)
            extents_.push_back(extentsOf(node, static_cast<int>(extents_.size())));
        return extents_;
    }

private:
    Index leaderOf(Index size) {
        for (auto found = leaders_.find(size); found != leaders_.end() && found->second != size;
             found = leaders_.find(size))
            size = found->second;
        return size;
    }

    void equate(Index a, Index b) {
        if (!leaders_.contains(a) || !leaders_.contains(b))
            return;
        a = leaderOf(a);
        b = leaderOf(b);
        if (pool_.valueOf(b) || (!pool_.valueOf(a) && b < a))
            std::swap(a, b);
        leaders_[b] = a;
    }

    Index broadcast(Index a, Index b) {
        const Index aCounts = isNotOne(a, pool_), bCounts = isNotOne(b, pool_);
        if (pool_.is(aCounts, 1) && pool_.is(bCounts, 1))
            equate(a, b);
        return pool_.valueOf(bCounts) ? pool_.select(bCounts, b, a) : pool_.select(aCounts, a, b);
    }

    /// Merges all but the last `skipped` axes of the operand into `result`.
    void broadcastInto(std::vector<Index>& result, int operand, int skipped = 0) {
        const std::vector<Index>& sizes = extents_[operand];
        for (int axis = 0; axis < std::ssize(sizes) - skipped; ++axis) {
            Index& merged = result[axis + result.size() - sizes.size()];
            merged = broadcast(merged, sizes[axis]);
        }
    }

    std::vector<Index> extentsOf(const Node& node, int tag) {
        std::vector<Index> result(node.rank(), pool_.constant(1));
        switch (node.kind) {
        case NodeKind::Tensor:
            for (int axis = 0; axis < node.rank(); ++axis) {
                const Index size = argumentIn(arguments_, firstSlotOf(command_, tag) + 1 + axis, pool_);
                leaders_.emplace(size, size);
                result[axis] = leaderOf(size);
            }
            return result;
        case NodeKind::Load:
        case NodeKind::Coordinate:
        case NodeKind::Assert: return extents_[node.operands[0]];
        case NodeKind::Spread: return extents_[node.operands[1]];
        case NodeKind::Store:
            result = extents_[node.operands[1]];
            broadcastInto(result, node.operands[0]);
            return extents_[node.operands[1]];
        case NodeKind::Permute:
            for (int axis = 0; axis < node.rank(); ++axis)
                result[axis] = extents_[node.operands[0]][node.permutation[axis]];
            return result;
        case NodeKind::Contract: {
            const std::vector<Index>&a = extents_[node.operands[0]], &b = extents_[node.operands[1]];
            equate(a.back(), b.end()[-2]);
            for (int operand : node.operands)
                broadcastInto(result, operand, 2);
            result.end()[-2] = a.end()[-2];
            result.back() = b.back();
            return result;
        }
        case NodeKind::Arith:
            for (int operand : node.operands)
                broadcastInto(result, operand);
            return result;
        default: return result;
        }
    }

    const Command& command_;
    std::span<const Node> nodes_;
    const ArgumentClass& arguments_;
    IndexPool& pool_;
    std::vector<std::vector<Index>> extents_;
    std::map<Index, Index> leaders_; ///< of the tensors' own sizes
};

} // namespace

std::vector<std::vector<Index>> extentsOf(const Command& command, const ArgumentClass& arguments,
                                          IndexPool& pool) {
    Extents extents(command, arguments, pool);
    extents.sweep();
    return extents.sweep();
}

Index argumentIn(const ArgumentClass& arguments, int slot, IndexPool& pool) {
    const SlotClass& known = arguments[slot];
    const int64_t min = (known.min + known.multiple - 1) / known.multiple * known.multiple;
    return pool.argument(slot, {min, known.max}, known.multiple);
}

Index isNotOne(Index size, IndexPool& pool) {
    const Range range = pool.rangeOf(size);
    return range.min > 1 || range.max < 1 ? pool.constant(1) : pool.anyBits(pool.add(size, -1), ~uint64_t{0});
}

} // namespace roller::ir
