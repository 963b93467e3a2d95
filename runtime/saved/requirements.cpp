// The shape rules of lib/command/shapes.cpp and the rule for overwriting an input, said of unknown sizes. A
// property test holds the two to the same verdicts. The size of a broadcast is known by the set of sizes that
// meet in it, so a long chain of operations on the same tensors adds no rule.
#include "lib/command/shapes.hpp"
#include "lib/command/state.hpp"
#include "lib/fail.hpp"
#include "runtime/saved/conditions.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace roller::saved {
namespace {

using ir::Index;
using Shape = std::vector<Index>;

class Requirements {
public:
    explicit Requirements(const Command& command)
        : command_(CommandState::of(command)), nodes_(command_.nodes), one_(pool_.constant(1)) {}

    Conditions gather() && {
        for (tag_ = 0; tag_ < std::ssize(nodes_); ++tag_)
            shapes_.push_back(shapeOf(nodes_[tag_]));
        for (const auto& [input, isRead] : reads_)
            protect(input, isRead);
        return std::move(list_).finish();
    }

private:
    void require(Index failure, std::string_view rule) {
        if (!pool_.is(failure, 0))
            list_.add(failure, fmt::format("in {}, {}", describe(nodes_, tag_), rule));
    }

    Index valueOf(int argument) { return pool_.argument(command_.usage[argument].firstSlot); }
    const Shape& operand(int position) const { return shapes_[nodes_[tag_].operands[position]]; }

    Shape shapeOf(const Node& node) {
        Shape result(node.rank(), one_);
        switch (node.kind) {
        case NodeKind::Tensor:
            for (int axis = 0; axis < node.rank(); ++axis)
                result[axis] =
                    node.extents[axis] != anyExtent
                        ? pool_.constant(node.extents[axis])
                        : pool_.argument(command_.usage[tag_].firstSlot + 1 + axis, {0, maxTensorElements});
            return result;
        case NodeKind::Load: noteRead(node); return operand(0);
        case NodeKind::Coordinate: return operand(0);
        case NodeKind::Assert: return limited(operand(0));
        case NodeKind::Arith: return broadcast(node, 0);
        case NodeKind::Contract:
            require(list_.differ(operand(0).back(), operand(1).end()[-2]),
                    "the contracted axes must have equal sizes");
            result = broadcast(node, 2);
            result.end()[-2] = operand(0).end()[-2];
            result.back() = operand(1).back();
            return limited(result);
        case NodeKind::Store:
        case NodeKind::Spread: return fitSecondOperand(node);
        case NodeKind::Permute:
            for (int axis = 0; axis < node.rank(); ++axis)
                result[axis] = operand(0)[node.permutation[axis]];
            return result;
        case NodeKind::Scalar:
        case NodeKind::Constant:
        case NodeKind::LoadScalar:
        case NodeKind::ThreadIndex:
        case NodeKind::Generator:
        case NodeKind::Draw:
        case NodeKind::Group: break;
        default: fail<LimitError>("{} cannot be saved", describe(nodes_, tag_));
        }
        return result;
    }

    Shape limited(const Shape& shape) {
        require(list_.exceeds(list_.productUpTo(shape, maxTensorElements), maxTensorElements),
                "the limit is 2^44 elements");
        return shape;
    }

    const std::set<Index>& membersOf(Index size) {
        return members_.try_emplace(size, std::set{size}).first->second;
    }
    bool covers(Index size, Index other) {
        return other == one_ || std::ranges::includes(membersOf(size), membersOf(other));
    }

    Index merge(Index a, Index b) {
        if (covers(a, b) || covers(b, a))
            return covers(a, b) ? a : b;
        std::set<Index> members = membersOf(a);
        members.insert(membersOf(b).begin(), membersOf(b).end());
        const auto [found, isNew] = merged_.try_emplace(members, pool_.select(list_.differ(a, 1), a, b));
        if (isNew) {
            require(list_.both(list_.differ(a, b), list_.both(list_.differ(a, 1), list_.differ(b, 1))),
                    "sizes must be equal, or one must be 1, counting axes from the last");
            members_[found->second].merge(members);
            members_[found->second].insert(found->second);
        }
        return found->second;
    }

    /// Of all axes but the last `skipped`.
    Shape broadcast(const Node& node, int skipped) {
        Shape result(node.rank(), one_);
        for (int source : node.operands)
            for (int axis = 0; axis < nodes_[source].rank() - skipped; ++axis) {
                Index& size = result[axis + node.rank() - nodes_[source].rank()];
                size = merge(size, shapes_[source][axis]);
            }
        return result;
    }

    Shape fitSecondOperand(const Node& node) {
        const Shape &value = operand(0), &target = operand(1);
        for (int axis = 0; axis < std::ssize(value); ++axis) {
            const Index from = value[axis], to = target[axis + target.size() - value.size()];
            if (node.kind == NodeKind::Spread && axis == node.axis)
                require(list_.differ(from, pool_.ceilDiv(to, node.block)),
                        fmt::format("axis {} needs one element for each block of {}", axis, node.block));
            else
                require(list_.both(list_.differ(from, to), list_.differ(from, 1)),
                        fmt::format("axis {} of the value must have the destination's size, or 1", axis));
        }
        return target;
    }

    void noteRead(const Node& load) {
        Index& isRead = reads_[load.operands[0]];
        isRead = load.operands.size() == 1
                     ? one_
                     : list_.either(isRead, pool_.anyBits(valueOf(load.operands[1]),
                                                          gateBits(nodes_[load.operands[1]].type)));
    }

    /// 1 if some element of the input is used elsewhere than at its own place. Broadcasting never shrinks a
    /// shape, so it is enough to look at where the input's uses end.
    Index isMoved(int input) {
        enum Route : uint8_t { Unreached, Elementwise, Moved };
        std::vector<Route> routes(nodes_.size(), Unreached);
        routes[input] = Elementwise;
        Index moved;
        for (int tag = input + 1; tag < std::ssize(nodes_); ++tag) {
            const Node& node = nodes_[tag];
            for (int source : dataOperands(node))
                routes[tag] = std::max(routes[tag], routes[source]);
            if (routes[tag] == Elementwise && (movesElements(node) || node.rank() != nodes_[input].rank()))
                routes[tag] = Moved;
            if (routes[tag] == Unreached || (node.kind != NodeKind::Store && node.kind != NodeKind::Assert))
                continue;
            if (routes[tag] == Moved)
                return one_;
            for (int axis = 0; axis < node.rank(); ++axis)
                moved = list_.either(moved, list_.differ(shapes_[tag][axis], shapes_[input][axis]));
        }
        return moved;
    }

    /// Any overlap but that of exactly the same view is refused before these rules are tried.
    void protect(int input, Index isRead) {
        const Index isAtRisk = list_.both(isRead, isMoved(input));
        for (int output : command_.arguments) {
            if (command_.usage[output].store < 0 || nodes_[output].rank() != nodes_[input].rank())
                continue;
            Index failure =
                list_.both(isAtRisk, pool_.sub(one_, list_.differ(valueOf(input), valueOf(output))));
            for (int tensor : {input, output})
                for (Index size : shapes_[tensor])
                    failure = list_.both(failure, list_.differ(size, 0));
            list_.add(failure, fmt::format("the output {} must not overlap the input {}, whose elements are "
                                           "moved or broadcast",
                                           describe(nodes_, output), describe(nodes_, input)));
        }
    }

    const CommandState& command_;
    std::span<const Node> nodes_;
    ir::IndexPool pool_;
    ConditionList list_{pool_};
    Index one_;
    int tag_ = 0;
    std::vector<Shape> shapes_;
    std::map<Index, std::set<Index>> members_; ///< the sizes that are either 1 or equal to this one
    std::map<std::set<Index>, Index> merged_;
    std::map<int, Index> reads_; ///< whether each loaded tensor is read
};

} // namespace

Conditions requirementsOf(const Command& command) {
    return Requirements(command).gather();
}

} // namespace roller::saved
