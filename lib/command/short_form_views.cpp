// The short form of reductions, views and loops.
#include "lib/command/node.hpp"
#include "lib/command/short_form_parts.hpp"
#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"

namespace roller {

using namespace Operations;
using namespace short_form;

namespace {

Value reduce(std::string_view operation, Reduce::Kind kind, const Value& x, int axis,
             std::optional<int> block) {
    const std::shared_ptr<Command> command = commandOf(operation, {x});
    DataType type = x.type();
    if (isFloat(type) && bitsOf(type) < 32)
        type = DataType::Float;
    else if (bitsOf(type) < 32)
        type = isInteger(type) && !isSigned(type) ? DataType::UInt32 : DataType::Int32;
    return emit(command, Reduce(kind, cast(x, type), axis, block));
}

AxisSize sizeFrom(std::string_view operation, const Value& x, const Value& size) {
    commandOf(operation, {x, size});
    if (size.command())
        return size.tag();
    const std::optional<uint64_t> number = numberAs(DataType::Int64, size.literal());
    if (!number)
        fail<CommandError>("{} got the size {}, which is not an i64", operation, toString(size.literal()));
    return static_cast<int64_t>(*number);
}

Value reshapeAxes(std::string_view operation, const Value& x, int axis, int count,
                  const std::vector<Value>& sizes) {
    Reshape reshape(x, axis, count, {});
    for (const Value& size : sizes)
        reshape.sizes.push_back(sizeFrom(operation, x, size));
    return emit(commandOf(operation, {x}), reshape);
}

int axisAmong(std::string_view operation, int axis, int count) {
    if (axis < -count || axis >= count)
        fail<CommandError>("{} got the axis {}; the axes are {} to {}", operation, axis, -count, count - 1);
    return axis < 0 ? axis + count : axis;
}

/// A literal as the type that its spelling suggests.
Value typed(const Value& value, const Value& peer) {
    if (value.command())
        return as(value.type(), value, peer);
    return as(isFloat(value.type()) ? DataType::Float : DataType::Int32, value, peer);
}

Value startLoop(const Value& like, int axis, int block, const LoopBounds& bounds) {
    const auto bound = [&](const std::optional<Value>& value) -> std::optional<OperationTag> {
        if (!value)
            return {};
        const bool converts = !value->command() || isInteger(value->type());
        return as(converts ? DataType::Int64 : value->type(), *value, like).tag();
    };
    const std::shared_ptr<Command> command = commandOf("BlockLoop", {like});
    const auto begin = bound(bounds.begin);
    return emit(command, Loop(like, axis, block, begin, bound(bounds.end)));
}

} // namespace

Value size(const Value& x, int axis) {
    return emit(commandOf("size", {x}), Size(x, axis));
}

Value broadcast(const Value& value, const Value& like) {
    const std::shared_ptr<Command> command = commandOf("broadcast", {value, like});
    return emit(command, Broadcast(typed(value, like), like));
}

Value sum(const Value& x, int axis, std::optional<int> block) {
    return reduce("sum", Reduce::Kind::Sum, x, axis, block);
}

Value maxAlong(const Value& x, int axis, std::optional<int> block) {
    return reduce("maxAlong", Reduce::Kind::Max, x, axis, block);
}

Value minAlong(const Value& x, int axis, std::optional<int> block) {
    return reduce("minAlong", Reduce::Kind::Min, x, axis, block);
}

Value mean(const Value& x, int axis) {
    const Value total =
        reduce("mean", Reduce::Kind::Sum, isFloat(x.type()) ? x : cast(x, DataType::Float), axis, {});
    return total / cast(size(x, axis), total.type());
}

Value reshape(const Value& x, const std::vector<Value>& sizes) {
    return reshapeAxes("reshape", x, 0, x.rank(), sizes);
}

Value flatten(const Value& x, int first, int last) {
    if (x.rank() == 0)
        return reshapeAxes("flatten", x, 0, 0, {1});
    const int from = axisAmong("flatten", first, x.rank()), to = axisAmong("flatten", last, x.rank());
    if (from > to)
        fail<CommandError>("flatten got the axes {} to {}; the first may not come after the last", from, to);
    return reshapeAxes("flatten", x, from, to - from + 1, {-1});
}

Value unflatten(const Value& x, int axis, const std::vector<Value>& sizes) {
    return reshapeAxes("unflatten", x, axis, 1, sizes);
}

Value unsqueeze(const Value& x, int axis) {
    return reshapeAxes("unsqueeze", x, axisAmong("unsqueeze", axis, x.rank() + 1), 0, {1});
}

Value slice(const Value& x, int axis, int64_t start, int64_t stop, int64_t step) {
    return emit(commandOf("slice", {x}), Slice(x, axis, start, stop, step));
}

Value pad(const Value& x, int axis, int64_t before, int64_t after) {
    return emit(commandOf("pad", {x}), Pad(x, axis, before, after));
}

Value windows(const Value& x, int axis, const Value& length, int64_t step, int64_t dilation) {
    return emit(commandOf("windows", {x}), Window(x, axis, sizeFrom("windows", x, length), step, dilation));
}

Value gather(const Value& x, int axis, const Value& indices) {
    const std::shared_ptr<Command> command = commandOf("gather", {x, indices});
    return emit(command, Gather(x, indices.command() ? indices : as(DataType::Int64, indices, x), axis));
}

BlockLoop::BlockLoop(const Value& like, int axis, int block, const LoopBounds& bounds)
    : loop_(startLoop(like, axis, block, bounds)) {}

Value BlockLoop::block(const Value& x, int axis) const {
    return emit(commandOf("BlockLoop::block", {x, loop_}), LoopBlock(x, loop_, axis));
}

Value BlockLoop::carry(const Value& first) const {
    const std::shared_ptr<Command> command = commandOf("BlockLoop::carry", {first, loop_});
    return emit(command, Carry(typed(first, loop_), loop_));
}

Value BlockLoop::result(const Value& carried, const Value& next) const {
    const std::shared_ptr<Command> command = commandOf("BlockLoop::result", {carried, next, loop_});
    return emit(command, LoopResult(carried, next.command() ? next : as(carried.type(), next, loop_)));
}

} // namespace roller
