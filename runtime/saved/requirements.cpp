// The shape rules of lib/command/shapes.cpp and the rule for overwriting an input, said of unknown sizes. A
// property test holds the two to the same verdicts. The size of a broadcast is known by the set of sizes that
// meet in it, so a long chain of operations on the same tensors adds no rule.
#include "lib/command/axis_flow.hpp"
#include "lib/command/shapes.hpp"
#include "lib/command/state.hpp"
#include "runtime/saved/conditions.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace roller::saved {
namespace {

using ir::Index;
using Shape = std::vector<Index>;

class Requirements {
public:
    Requirements(const Command& command, ir::IndexPool& pool)
        : command_(CommandState::of(command)), nodes_(command_.nodes), pool_(pool), one_(pool.constant(1)) {
        for (tag_ = 0; tag_ < std::ssize(nodes_); ++tag_) {
            shapes_.push_back(shapeOf(nodes_[tag_]));
            addLimits(nodes_[tag_]);
            if (nodes_[tag_].loop >= 0)
                fitLoop(nodes_[tag_]);
        }
    }

    std::vector<Shape> shapes() && { return std::move(shapes_); }

    Conditions gather() && {
        findUsed();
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
        case NodeKind::Coordinate:
        case NodeKind::LoopBlock:
        case NodeKind::Carry:
        case NodeKind::Assert: return operand(0);
        case NodeKind::Arith: return broadcast(node, 0);
        case NodeKind::Contract:
            require(list_.differ(operand(0).back(), operand(1).end()[-2]),
                    "the contracted axes must have equal sizes");
            result = broadcast(node, 2);
            result.end()[-2] = operand(0).end()[-2];
            result.back() = operand(1).back();
            return result;
        case NodeKind::Store:
        case NodeKind::Broadcast:
        case NodeKind::Spread: return fit(operand(0), operand(1));
        case NodeKind::LoopResult: return fit(operand(1), operand(0));
        case NodeKind::Reduce:
        case NodeKind::Slice:
        case NodeKind::Pad: return replaceAxes(1, {resized(node, operand(0)[node.axis])});
        case NodeKind::Reshape: return reshape(node);
        case NodeKind::Window: return window(node);
        case NodeKind::Gather: return replaceAxes(1, operand(1));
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
        case NodeKind::Size:
        case NodeKind::Loop:
        case NodeKind::Group: break;
        }
        return result;
    }

    void limitCount(const Shape& shape) {
        require(list_.exceeds(list_.productUpTo(shape, maxTensorElements), maxTensorElements),
                "the limit is 2^44 elements");
    }

    void addLimits(const Node& node) {
        if (node.kind == NodeKind::Assert || node.kind == NodeKind::Contract || node.kind == NodeKind::Carry)
            limitCount(shapes_.back());
        if (!isReductionOrView(node.kind))
            return;
        limitCount(operand(0));
        limitCount(shapes_.back());
        const int64_t largest = command_.hasContraction ? INT32_MAX : maxTensorElements;
        for (Index& size : shapes_.back()) {
            require(list_.exceeds(size, largest), fmt::format("no size may exceed {}", largest));
            size = pool_.min(size, pool_.constant(maxTensorElements)); // so that later rules cannot overflow
        }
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

    Shape fit(const Shape& value, const Shape& target) {
        const Node& node = nodes_[tag_];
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

    Index sizeFrom(const SizeSource& source) {
        return source.tag >= 0 ? shapes_[source.tag][source.axis] : pool_.constant(source.fixed);
    }

    Index resized(const Node& node, Index size) {
        if (node.kind == NodeKind::Reduce)
            return node.block == 0 ? one_ : pool_.ceilDiv(size, node.block);
        if (node.kind == NodeKind::Pad)
            return pool_.add(size, node.start + node.stop);
        const auto position = [&](int64_t bound) {
            bound = std::clamp(bound, -maxTensorElements, maxTensorElements);
            return bound < 0 ? pool_.max(pool_.add(size, bound), {}) : pool_.min(size, pool_.constant(bound));
        };
        return pool_.ceilDiv(pool_.max(pool_.sub(position(node.stop), position(node.start)), {}),
                             std::min(node.step, maxTensorElements));
    }

    Shape replaceAxes(int count, const Shape& sizes) const {
        Shape result = operand(0);
        const auto first = result.begin() + nodes_[tag_].axis;
        result.insert(result.erase(first, first + count), sizes.begin(), sizes.end());
        return result;
    }

    Shape reshape(const Node& node) {
        constexpr int64_t beyondAny = maxTensorElements << 4;
        const auto isRest = [](const SizeSource& size) { return size.tag < 0 && size.fixed == anyExtent; };
        Shape after;
        for (const SizeSource& size : node.sizes)
            after.push_back(isRest(size) ? one_ : sizeFrom(size));
        const Index total =
            list_.productUpTo(std::span(operand(0)).subspan(node.axis, node.count), beyondAny);
        const Index given = list_.productUpTo(after, beyondAny), divisor = pool_.max(given, one_);
        if (const auto rest = std::ranges::find_if(node.sizes, isRest); rest != node.sizes.end()) {
            require(list_.either(list_.differ(given, divisor), list_.differ(pool_.mod(total, divisor), 0)),
                    "the product of the given sizes must divide that of the old ones, and not be 0");
            after[rest - node.sizes.begin()] = pool_.div(total, divisor);
        } else {
            require(list_.differ(total, given), "the old and the new sizes must have the same product");
        }
        return replaceAxes(node.count, after);
    }

    Shape window(const Node& node) {
        const Index length = sizeFrom(node.sizes[0]);
        require(pool_.less(length, one_), "a window must have 1 element or more");
        const std::array factors{pool_.max(pool_.add(length, -1), {}), pool_.constant(node.dilation)};
        const Index room = pool_.sub(operand(0)[node.axis], list_.productUpTo(factors, maxTensorElements));
        return replaceAxes(
            1, {pool_.ceilDiv(pool_.max(room, {}), std::min(node.step, maxTensorElements)), length});
    }

    void fitLoop(const Node& node) {
        const Node& loop = nodes_[node.loop];
        if (node.loopAxis >= 0)
            require(list_.differ(shapes_[tag_][node.loopAxis], shapes_[loop.operands[0]][loop.axis]),
                    "the Loop's axis must have the same size as in its other values");
        if (node.kind == NodeKind::Carry || isAlongLoop(nodes_, tag_))
            for (int bound : dataOperands(loop))
                fit(shapes_[bound], shapes_[tag_]);
    }

    void noteRead(const Node& load) {
        Index& isRead = reads_[load.operands[0]];
        isRead = load.operands.size() == 1
                     ? one_
                     : list_.either(isRead, pool_.anyBits(valueOf(load.operands[1]),
                                                          gateBits(nodes_[load.operands[1]].type)));
    }

    void findUsed() {
        isUsed_.resize(nodes_.size());
        for (int tag = static_cast<int>(nodes_.size()); tag-- > 0;) {
            isUsed_[tag] = isUsed_[tag] || endsUse(nodes_[tag].kind);
            for (int source : dataOperands(nodes_[tag]))
                isUsed_[source] = isUsed_[source] || isUsed_[tag];
        }
    }

    /// 1 if some element of the input is used elsewhere than at its own place, or in a reduction.
    Index isMoved(int input) {
        enum Route : uint8_t { Unreached, Reduced, Elementwise };
        std::vector<Route> routes(nodes_.size(), Unreached);
        routes[input] = Elementwise;
        std::set<Index> misfits;
        for (int tag = input + 1; tag < std::ssize(nodes_); ++tag) {
            const Node& node = nodes_[tag];
            Route& route = routes[tag];
            for (int source : dataOperands(node))
                route = std::max(route, routes[source]);
            if (route == Unreached || !isUsed_[tag])
                continue;
            route = node.kind == NodeKind::Reduce ? Reduced : route;
            if (!keepsPlaces(node.kind, route == Reduced) || node.rank() != nodes_[input].rank())
                return one_;
            for (int axis = 0; axis < node.rank(); ++axis) {
                const Index own = shapes_[input][axis], size = shapes_[tag][axis];
                misfits.insert(route == Reduced ? pool_.less(own, size) : list_.differ(own, size));
            }
        }
        Index moved;
        for (Index misfit : misfits)
            moved = list_.either(moved, misfit);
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
    ir::IndexPool& pool_;
    ConditionList list_{pool_};
    Index one_;
    int tag_ = 0;
    std::vector<Shape> shapes_;
    std::map<Index, std::set<Index>> members_; ///< the sizes that are either 1 or equal to this one
    std::map<std::set<Index>, Index> merged_;
    std::vector<bool> isUsed_;
    std::map<int, Index> reads_; ///< whether each loaded tensor is read
};

} // namespace

Conditions requirementsOf(const Command& command) {
    ir::IndexPool pool;
    return Requirements(command, pool).gather();
}

std::vector<Shape> sizesOf(const Command& command, ir::IndexPool& pool) {
    return Requirements(command, pool).shapes();
}

} // namespace roller::saved
