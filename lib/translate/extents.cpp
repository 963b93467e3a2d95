// Two sweeps over the Command: the first finds which sizes must be equal, and the second uses one for each
// set.
#include "lib/translate/extents.hpp"

#include "lib/command/shapes.hpp"

#include <algorithm>
#include <map>

namespace roller::ir {
namespace {

class ExtentFinder {
public:
    ExtentFinder(const Command& command, const ArgumentClass& arguments, IndexPool& pool)
        : command_(command), nodes_(nodesOf(command)), arguments_(arguments), pool_(pool) {}

    Extents sweep() {
        extents_.clear();
        int derived = slotCountOf(command_);
        for (const Node& node : nodes_) {
            std::vector<Index> sizes = extentsOf(node, static_cast<int>(extents_.size()));
            for (auto [axis, count] = derivedAxesOf(node); count > 0; ++axis, --count)
                sizes[axis] = withFacts(sizes[axis], derived++);
            extents_.push_back(std::move(sizes));
        }
        return extents_;
    }

private:
    Index leaderOf(Index size) {
        for (auto found = leaders_.find(size); found != leaders_.end() && found->second != size;
             found = leaders_.find(size))
            size = found->second;
        return size;
    }

    Index withFacts(Index size, int derived) {
        const SlotClass& known = arguments_[derived];
        if (known.min == known.max) {
            size = pool_.constant(known.min);
        } else if (!leaders_.contains(size)) {
            size = pool_.bounded(size, {known.min, known.max});
            if (!pool_.isMultipleOf(size, known.multiple))
                size = pool_.mul(pool_.div(size, known.multiple), known.multiple);
        }
        leaders_.emplace(size, size);
        equate(derived_.try_emplace(derived, size).first->second, size);
        return leaderOf(size);
    }

    void equate(Index a, Index b) {
        if (!leaders_.contains(a) || !leaders_.contains(b))
            return;
        a = leaderOf(a);
        b = leaderOf(b);
        // The one of which more is known stands for both.
        const auto looseness = [&](Index size) {
            return std::pair(pool_.rangeOf(size).max - pool_.rangeOf(size).min, size);
        };
        if (looseness(b) < looseness(a))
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

    Index sizeFrom(const SizeSource& source) {
        return source.tag >= 0 ? extents_[source.tag][source.axis] : pool_.constant(source.fixed);
    }

    Index productOf(std::span<const Index> sizes) {
        Index product = pool_.constant(1);
        for (Index size : sizes)
            product = pool_.mul(product, size);
        return product;
    }

    std::vector<Index> reshaped(const Node& node, std::span<const Index> old) {
        const auto isRest = [](const SizeSource& source) {
            return source.tag < 0 && source.fixed == anyExtent;
        };
        std::vector<Index> sizes;
        sizes.reserve(node.sizes.size());
        for (const SizeSource& source : node.sizes)
            sizes.push_back(isRest(source) ? pool_.constant(1) : sizeFrom(source));
        if (const auto rest = std::ranges::find_if(node.sizes, isRest); rest != node.sizes.end())
            sizes[rest - node.sizes.begin()] = pool_.div(productOf(old), productOf(sizes));
        return sizes;
    }

    /// Of a node that changes only some neighbouring axes of its first operand.
    std::vector<Index> changed(const Node& node) {
        std::vector<Index> result = extents_[node.operands[0]];
        const int count = node.kind == NodeKind::Reshape ? node.count : 1;
        const std::span<const Index> old = std::span(result).subspan(node.axis, count);
        std::vector<Index> sizes;
        switch (node.kind) {
        case NodeKind::Reduce:
            sizes = {node.block == 0 ? pool_.constant(1) : pool_.ceilDiv(old[0], node.block)};
            break;
        case NodeKind::Reshape: sizes = reshaped(node, old); break;
        case NodeKind::Pad: sizes = {pool_.add(old[0], node.start + node.stop)}; break;
        case NodeKind::Gather: sizes = extents_[node.operands[1]]; break;
        case NodeKind::Slice: {
            const Index length =
                pool_.sub(placeIn(old[0], node.stop, pool_), placeIn(old[0], node.start, pool_));
            sizes = {pool_.ceilDiv(pool_.max(length, {}), node.step)};
            break;
        }
        default: {
            const Index width = sizeFrom(node.sizes[0]);
            const Index room = pool_.sum({{old[0]}, {width, -node.dilation}}, node.dilation - 1 + node.step);
            sizes = {pool_.div(pool_.max(room, {}), node.step), width};
        }
        }
        const auto first = result.begin() + node.axis;
        result.insert(result.erase(first, first + count), sizes.begin(), sizes.end());
        return result;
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
        case NodeKind::LoopBlock:
        case NodeKind::Carry:
        case NodeKind::Assert: return extents_[node.operands[0]];
        case NodeKind::Spread: return extents_[node.operands[1]];
        case NodeKind::Reduce:
        case NodeKind::Reshape:
        case NodeKind::Slice:
        case NodeKind::Pad:
        case NodeKind::Window:
        case NodeKind::Gather: return changed(node);
        case NodeKind::LoopResult:
            result = extents_[node.operands[0]];
            broadcastInto(result, node.operands[1]);
            return extents_[node.operands[0]];
        case NodeKind::Broadcast:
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
    Extents extents_;
    std::map<int, Index> derived_;   ///< as the first sweep found them
    std::map<Index, Index> leaders_; ///< of the tensors' own sizes, and of derived ones
};

} // namespace

Extents extentsOf(const Command& command, const ArgumentClass& arguments, IndexPool& pool) {
    ExtentFinder extents(command, arguments, pool);
    extents.sweep();
    if (std::ssize(arguments) >
        slotCountOf(command)) // Derived sizes may be equal only once their sources are.
        extents.sweep();
    return extents.sweep();
}

Index argumentIn(const ArgumentClass& arguments, int slot, IndexPool& pool) {
    const SlotClass& known = arguments[slot];
    const int64_t min = (known.min + known.multiple - 1) / known.multiple * known.multiple;
    return pool.argument(slot, {min, known.max}, known.multiple);
}

Index placeIn(Index size, int64_t place, IndexPool& pool) {
    place = std::clamp(place, -maxTensorSpan, maxTensorSpan);
    return place < 0 ? pool.max(pool.add(size, place), {}) : pool.min(size, pool.constant(place));
}

Index isNotOne(Index size, IndexPool& pool) {
    const Range range = pool.rangeOf(size);
    return range.min > 1 || range.max < 1 ? pool.constant(1) : pool.anyBits(pool.add(size, -1), ~uint64_t{0});
}

} // namespace roller::ir
