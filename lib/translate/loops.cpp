// A Command's own loop is two axes: its steps, and the positions within a block, which a tile holds whole.
// Every test of its bounds is a Guard that `isMasked` can switch off, for the steps that need none.
#include "lib/translate/translator.hpp"

#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"

#include <algorithm>

namespace roller::ir {

/// An index, a size or a loop's bound. Numbers far beyond any size are cut short, so that no test overflows.
int Translator::dimensionOf(int tag, const Position& position) {
    const Node& node = nodes_[tag];
    const Position own(position.end() - node.rank(), position.end());
    const auto fixed = [&](Index value) {
        return coordinates_.affine({Role::TensorIndex, "bound"}, {}, value);
    };
    const auto operand = [&](size_t at) { return dimensionOf(node.operands[at], own); };
    const auto sum = [&](std::initializer_list<std::pair<int, Index>> terms) {
        std::vector<CoordinateGraph::Weighted> inputs;
        for (const auto& [dimension, weight] : terms)
            inputs.push_back({dimension, weight});
        return coordinates_.affine({Role::TensorIndex, "index"}, inputs);
    };
    constexpr int64_t far = int64_t{1} << 50;
    const Index one = pool_.constant(1), minusOne = pool_.constant(-1);
    if (Views::isView(node) && node.kind != NodeKind::Pad)
        return dimensionOf(node.operands[0], views_.inOperand(tag, own));
    switch (node.kind) {
    case NodeKind::Coordinate: return sum({{own[node.axis], isNotOne(extents_[tag][node.axis], pool_)}});
    case NodeKind::Size: return fixed(extents_[node.operands[0]][node.axis]);
    case NodeKind::Constant:
        return fixed(
            pool_.constant(std::clamp(static_cast<int64_t>(widenInteger(node.type, node.bits)), -far, far)));
    case NodeKind::LoadScalar: {
        const Index bits = pool_.argument(firstSlotOf(kernel_.command, node.operands[0]));
        if (bitsOf(node.type) == 64 || !isSigned(node.type))
            return fixed(pool_.min(pool_.max(bits, pool_.constant(-far)), pool_.constant(far)));
        const int64_t sign = int64_t{1} << (bitsOf(node.type) - 1);
        return fixed(pool_.sub(bits, pool_.mul(pool_.anyBits(bits, sign), 2 * sign)));
    }
    case NodeKind::Arith:
        if (node.op == Arith::Convert)
            return operand(0);
        if (node.op == Arith::Neg)
            return sum({{operand(0), minusOne}});
        if (node.op == Arith::Add || node.op == Arith::Sub)
            return sum({{operand(0), one}, {operand(1), node.op == Arith::Add ? one : minusOne}});
        if (node.op == Arith::Mul) {
            const std::array factors{operand(0), operand(1)};
            const size_t weight = kernel_.axesOf(factors[0]) == 0 ? 0 : 1;
            if (kernel_.axesOf(factors[weight]) == 0)
                return sum({{factors[1 - weight], coordinates_.valueOf(factors[weight])}});
        }
        [[fallthrough]];
    default: bug("{} is part of a loop's bound", describe(nodes_, tag));
    }
}

Translator::Loop Translator::addLoop(int tag, int begin, int end) {
    const Node& node = nodes_[tag];
    const Index length = extents_[node.operands[0]][node.axis], block = pool_.constant(node.block);
    const Index one = pool_.constant(1), minusOne = pool_.constant(-1);
    const std::string name = fmt::format("loop{}", loops_.size() + 1);
    Loop loop{kernel_.addAxis(name, pool_.max(pool_.ceilDiv(length, node.block), one), true)};
    const int within = kernel_.addAxis(name + " block", block, true);
    kernel_.axes[within].isHeld = true;
    Axis& steps = kernel_.axes[loop.steps];
    steps.height = ancestries_[tag].height;
    const int isMasked = coordinates_.addRoot({Role::Condition, name + " is masked"}, one);
    steps.steps = {node.block, length, within, begin, end, isMasked};

    const int start = coordinates_.affine({Role::TensorIndex, "block start"}, {{{steps.dimension, block}}});
    // A matrix instruction may be deeper than the block, and then so is the tile.
    const int inBlock = coordinates_.guard(kernel_.axes[within].dimension, block);
    const int position =
        coordinates_.affine({Role::TensorIndex, "position"}, {{{start, one}, {inBlock, one}}});
    const auto below = [&](int a, int b, int64_t margin) {
        return coordinates_.guard(
            coordinates_.affine({Role::TensorIndex, "margin"}, {{{a, one}, {b, minusOne}}}),
            pool_.constant(margin), isMasked);
    };
    loop.position = coordinates_.guard(position, length, isMasked);
    loop.counts = {loop.position, inBlock};
    if (end != none) {
        loop.counts.push_back(below(position, end, 0));
        loop.runs.push_back(below(start, end, 0));
    }
    if (begin != none) {
        loop.counts.push_back(below(begin, position, 1));
        loop.runs.push_back(below(begin, start, node.block));
        loop.runs.push_back(coordinates_.guard(begin, length, isMasked));
    }
    if (begin != none && end != none)
        loop.runs.push_back(below(begin, end, 0));
    return loop;
}

/// An axis of one element is the same wherever it is used, and so is carried once.
Position Translator::carriedAt(int carry, Position position) {
    constexpr size_t mostUses = 32;
    if (uses_[carry].size() > mostUses)
        fail<CommandError>("{} is needed at more than {} different offsets, as when its next value is a "
                           "slice of itself; each element of a Carry must follow from the same element",
                           describe(nodes_, carry), mostUses);
    for (size_t axis = 0; axis < position.size(); ++axis) {
        const bool isInner = (kernel_.axesOf(position[axis]) & kernel_.contractedAxes()) != 0;
        if (nodes_[carry].extents[axis] == 1 || (isInner && pool_.is(extents_[carry][axis], 1)))
            position[axis] = views_.zero();
        else if (isInner)
            fail<CommandError>(
                "axis {} of {} is summed over, or meets the block, within its own loop; only an "
                "axis whose size is fixed at 1 may be. Cut the Command at this Carry",
                axis, describe(nodes_, carry));
    }
    return position;
}

bool Translator::hasBoundsAt(int loop, const Position& position) {
    const BlockSteps& steps = kernel_.axes[loops_.at(loop).steps].steps.value();
    const auto isSame = [&](int tag, int known) {
        return tag < 0 || coordinates_.valueOf(dimensionOf(tag, position)) == coordinates_.valueOf(known);
    };
    return isSame(nodes_[loop].begin, steps.begin) && isSame(nodes_[loop].end, steps.end);
}

/// For a node that the loop's bounds apply to. A tile has one set of bounds for all that is in the loop.
const Translator::Loop& Translator::loopAround(int tag, const Position& position) {
    if (!hasBoundsAt(nodes_[tag].loop, position))
        fail<CommandError>("within its loop, {} is moved or summed along an axis on which the loop's bounds "
                           "depend; do that to the loop's result, or in a second Command",
                           describe(nodes_, tag));
    return loops_.at(nodes_[tag].loop);
}

void Translator::expandLoopResult(int tag, const Use& use, Visit& visit) {
    const int carry = nodes_[tag].operands[0], loop = nodes_[carry].operands[1];
    Position position = use.position;
    for (size_t axis = 0; axis < position.size(); ++axis)
        position[axis] = nodes_[carry].extents[axis] == 1 ? views_.zero() : position[axis];
    // Even an index that is always 0 may carry the guards of another loop to this one's loads.
    if (((axesOf(position) | axesOf(views_.guardsBehind(position))) & kernel_.contractedAxes()) != 0)
        return stageEarlier(tag);

    const auto bound = [&](int source) { return source < 0 ? none : dimensionOf(source, position); };
    if (!loops_.contains(loop)) {
        const int begin = bound(nodes_[loop].begin), end = bound(nodes_[loop].end);
        loops_.emplace(loop, addLoop(loop, begin, end));
    }
    if (!hasBoundsAt(loop, position))
        return stageEarlier(tag);
    want(visit, carry, {std::move(position)});
}

int Translator::carry(Operation operation, const Use& use) {
    const Loop& loop = loopAround(operation.tag, use.position);
    operation.kind = Kind::Carry;
    operation.operands.resize(1);
    operation.axes = axesOf(use.position) | axesOf(loop.runs) | only(loop.steps);
    for (int axis : unitAxes_)
        operation.axes |= axis != none ? only(axis) : 0;
    return emit(std::move(operation));
}

/// The next value of a Carry, but the Carry itself where the guards fail. A product along the loop adds
/// nothing there, so a sum that it joins needs no copy, and one that is scaled needs only a factor of 1.
int Translator::keptUnless(const std::vector<int>& guards, int next, int carry) {
    ControlGraph& control = kernel_.control;
    if (guards.empty() || next == carry)
        return next;
    const auto isProduct = [&](int id) {
        return control[id].kind == Kind::Contract &&
               (control[id].axes & control[carry].axes & kernel_.stepAxes()) != 0 &&
               !uses_[control[id].tag].begin()->second.guards.empty();
    };
    Operation changed = control[next];
    for (size_t side = 0; side < 2 && changed.kind == Kind::Assign && changed.operands.size() == 2; ++side) {
        int& other = changed.operands[1 - side];
        if (changed.arith == Arith::Add && isProduct(changed.operands[side])) {
            other = keptUnless(guards, other, carry);
            return emit(std::move(changed));
        }
        if (changed.arith == Arith::Mul && changed.operands[side] == carry) {
            other = whereHolds(guards, 0, other,
                               emit({.kind = Kind::Constant,
                                     .type = changed.type,
                                     .tag = changed.tag,
                                     .bits = fromDouble(changed.type, 1)}));
            return emit(std::move(changed));
        }
    }
    return whereHolds(guards, 0, next, carry);
}

void Translator::closeCarries(int result) {
    const int tag = nodes_[result].operands[0];
    for (const auto& [use, visit] : uses_[tag]) {
        const std::vector<int>& runs = loops_.at(nodes_[tag].operands[1]).runs;
        const int kept = keptUnless(runs, visit.operands[1]->operation, visit.operation);
        kernel_.control[visit.operation].operands.push_back(kept);
    }
}

} // namespace roller::ir
