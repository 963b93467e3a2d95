#include "lib/command/append_views.hpp"

#include "lib/integers.hpp"

#include <algorithm>

namespace roller {

using namespace Operations;

void ViewAppender::operator()(const Size& size) {
    startAlong(NodeKind::Size, size.like, size.axis);
    finish(DataType::Int64, 0);
}

void ViewAppender::operator()(const Broadcast& broadcast) {
    start(NodeKind::Broadcast);
    const Node& source = value(broadcast.value);
    const Node& like = shaped(broadcast.like);
    if (source.rank() > like.rank())
        refuse("stretches {} to {}; the first rank may not exceed the second", ranked(0), ranked(1));
    finish(source.type, like.rank());
}

void ViewAppender::operator()(const Reduce& reduce) {
    const Node& source = startAlong(NodeKind::Reduce, reduce.value, reduce.axis);
    switch (reduce.kind) {
    case Reduce::Kind::Sum: node().op = Arith::Add; break;
    case Reduce::Kind::Max: node().op = Arith::Max; break;
    case Reduce::Kind::Min: node().op = Arith::Min; break;
    default: refuse("has an unknown kind; the kinds are Sum, Max and Min");
    }
    requireType("an operand", source.type, [](DataType type) { return bitsOf(type) >= 32; });
    if (reduce.block && *reduce.block < 1)
        refuse("has blocks of {}; a block has 1 element or more", *reduce.block);
    node().block = reduce.block.value_or(0);
    finish(source.type, source.rank());
}

void ViewAppender::operator()(const Reshape& reshape) {
    start(NodeKind::Reshape);
    const Node& source = valueWithShape(reshape.value);
    // New axes may also go after the last.
    node().axis =
        reshape.count == 0 && reshape.axis == source.rank() ? reshape.axis : axisOf(source, reshape.axis);
    node().count = reshape.count;
    if (reshape.count < 0 || reshape.count > source.rank() - node().axis)
        refuse("replaces {} axes from axis {} of {}; it can replace 0 to {}", reshape.count, node().axis,
               ranked(0), source.rank() - node().axis);
    if (reshape.sizes.size() > maxRank)
        refuse("has {} sizes; the ranks are 0 to {}", reshape.sizes.size(), maxRank);
    for (const AxisSize& size : reshape.sizes)
        addSize(size, anyExtent);
    if (std::ranges::count(reshape.sizes, AxisSize(anyExtent)) > 1)
        refuse("has more than one size of -1; only one can take the rest");
    finish(source.type, source.rank() - reshape.count + static_cast<int>(reshape.sizes.size()));
}

void ViewAppender::operator()(const Slice& slice) {
    const Node& source = startAlong(NodeKind::Slice, slice.value, slice.axis);
    // No axis is longer, so this changes nothing, and later sums cannot overflow.
    node().start = std::clamp(slice.start, -maxTensorElements, maxTensorElements);
    node().stop = std::clamp(slice.stop, -maxTensorElements, maxTensorElements);
    node().step = within("step", slice.step, 1);
    finish(source.type, source.rank());
}

void ViewAppender::operator()(const Pad& pad) {
    const Node& source = startAlong(NodeKind::Pad, pad.value, pad.axis);
    node().start = within("padding", pad.before, 0);
    node().stop = within("padding", pad.after, 0);
    finish(source.type, source.rank());
}

void ViewAppender::operator()(const Window& window) {
    const Node& source = startAlong(NodeKind::Window, window.value, window.axis);
    addSize(window.size, 1);
    node().step = within("step", window.step, 1);
    node().dilation = within("dilation", window.dilation, 1);
    finish(source.type, source.rank() + 1);
}

void ViewAppender::operator()(const Gather& gather) {
    const Node& source = startAlong(NodeKind::Gather, gather.value, gather.axis);
    const Node& indices = valueWithShape(gather.indices);
    requireType("indices", indices.type, isInteger);
    finish(source.type, source.rank() - 1 + indices.rank());
}

void ViewAppender::operator()(const Loop& loop) {
    startAlong(NodeKind::Loop, loop.like, loop.axis);
    if (const int carry = state_.firstOpenCarry(); carry >= 0)
        refuse("starts before {} has its LoopResult; Loops cannot nest", describe(state_.nodes, carry));
    if (!isPowerOfTwo(loop.block) || loop.block < 16 || loop.block > 256)
        refuse("has blocks of {}; the choices are 16, 32, 64, 128 and 256", loop.block);
    node().block = loop.block;
    node().begin = bound(loop.begin);
    node().end = bound(loop.end);
    finish(DataType::Int64, 0);
}

void ViewAppender::operator()(const LoopBlock& block) {
    const Node& source = startAlong(NodeKind::LoopBlock, block.value, block.axis);
    enterLoop(block.loop);
    node().loopAxis = node().axis;
    finish(source.type, source.rank());
}

void ViewAppender::operator()(const Carry& carry) {
    start(NodeKind::Carry);
    const Node& first = valueWithShape(carry.first);
    enterLoop(carry.loop);
    finish(first.type, first.rank());
}

void ViewAppender::operator()(const LoopResult& result) {
    start(NodeKind::LoopResult);
    const Node& carry = operand(result.carry, NodeKind::Carry, "a Carry");
    if (const int earlier = state_.usage[result.carry.index()].result; earlier >= 0)
        refuse("comes after {}; {} has one next value", describe(state_.nodes, earlier), operandName(0));
    const Node& next = valueWithShape(result.next);
    requireOperandType(1, carry.type);
    if (next.rank() > carry.rank())
        refuse("gives {} the next value {}; the rank may not grow", ranked(0), ranked(1));
    finish(carry.type, carry.rank());
}

const Node& ViewAppender::startAlong(NodeKind kind, OperationTag source, int axis) {
    start(kind);
    const Node& found = shaped(source);
    node().axis = axisOf(found, axis);
    return found;
}

const Node& ViewAppender::valueWithShape(OperationTag source) {
    const Node& found = value(source);
    if (found.perElement)
        refuse("uses {}, which has no shape yet; give it one with Broadcast",
               describe(state_.nodes, source.index()));
    return found;
}

int64_t ViewAppender::within(std::string_view what, int64_t number, int64_t least) {
    if (number < least || number > maxTensorElements)
        refuse("has the {} {}; it must be from {} to 2^44", what, number, least);
    return number;
}

void ViewAppender::addSize(const AxisSize& size, int64_t least) {
    if (const auto* fixed = std::get_if<int64_t>(&size)) {
        node().sizes.push_back({.fixed = within("size", *fixed, least)});
        return;
    }
    const Node& given = operand(std::get<OperationTag>(size), NodeKind::Size, "a number or a Size as a size");
    node().operands.back() = given.operands[0];
    node().sizes.push_back({.tag = given.operands[0], .axis = given.axis});
}

int ViewAppender::bound(std::optional<OperationTag> source) {
    if (!source)
        return -1;
    value(*source);
    if (!state_.usage[source->index()].isAffine)
        refuse(
            "has the bound {}; a bound is an i64 sum of constant multiples of Coordinates, Sizes, Constants "
            "and scalar arguments",
            typed(static_cast<int>(node().operands.size()) - 1));
    return source->index();
}

void ViewAppender::enterLoop(OperationTag loop) {
    operand(loop, NodeKind::Loop, "a Loop");
    if (loop.index() != state_.lastLoop)
        refuse("adds to {} after {} has started; Loops cannot nest", operandName(1),
               describe(state_.nodes, state_.lastLoop));
    node().loop = loop.index();
}

} // namespace roller
