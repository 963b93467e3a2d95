#include "codegen/program/builder.hpp"

#include "codegen/expand/expand.hpp"
#include "codegen/program/operators.hpp"
#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"
#include "lib/integers.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace roller::codegen {
namespace {

/// Keeps a compile that would exhaust memory short.
constexpr size_t maxNodes = size_t{1} << 23;

bool startsUniform(const Node& node) {
    switch (node.op) {
    case Op::Thread:
    case Op::LaneXor:

    case Op::BufferLoad:
    case Op::GlobalLoad:
    case Op::LdsLoad:
    case Op::TransposingLdsLoad:
    case Op::MatrixMultiply: return false;
    case Op::Phi: return node.immediate == static_cast<uint64_t>(PhiClass::Uniform);
    default: return true;
    }
}

} // namespace

Value Builder::add(Node node, std::span<const Value> operands, bool isEffect) {
    const int fresh = static_cast<int>(program_.nodes.size());
    if (!isEffect) {
        uint64_t hash =
            mixHash(static_cast<uint64_t>(node.op) << 32 | static_cast<uint64_t>(node.arith) << 24 |
                        static_cast<uint64_t>(node.type.element) << 16 | node.type.width,
                    node.immediate << 40 | node.immediate >> 24);
        for (const Value& operand : operands)
            hash = mixHash(hash, operand.id);
        const int id = interner_.intern(hash, fresh, [&](int other) {
            const Node& old = program_.nodes[other];
            return old.op == node.op && old.arith == node.arith && old.type == node.type &&
                   old.immediate == node.immediate &&
                   std::ranges::equal(program_.operandsOf(other), operands, {}, {}, &Value::id);
        });
        if (id != fresh)
            return {this, id};
    } else {
        program_.effects.push_back(fresh);
    }
    if (program_.nodes.size() == maxNodes)
        fail<LimitError>("the kernel unrolls to more than {} steps; split the Command, or use smaller tiles",
                         maxNodes);

    node.isUniform = startsUniform(node);
    node.origin = origin_;
    node.firstOperand = static_cast<int>(program_.operands.size());
    node.operandCount = static_cast<int>(operands.size());
    for (const Value& operand : operands) {
        program_.operands.push_back(operand.id);
        node.height = isEffect ? 0 : std::max(node.height, operand.node().height + 1);
        node.isUniform = node.isUniform && (operand.node().isUniform || node.op == Op::FirstLane);
    }
    program_.nodes.push_back(node);
    return {this, fresh};
}

Value Builder::packedConstant(Type type, uint64_t bits) {
    return pure(Op::Constant, type, {}, bits & lowBits(type.bits()));
}

Value Builder::constant(Type type, uint64_t bits) {
    const int size = bitsOf(type.element);
    bits &= lowBits(size);
    if (bits != 0 && type.bits() > 64 && 64 % size != 0)
        return concat(std::vector(type.width, constant(type.element, bits)), type);
    for (int filled = size; filled < std::min(64, type.bits()); filled *= 2)
        bits |= bits << filled;
    return packedConstant(type, bits);
}

Value Builder::number(Type type, double value) {
    return constant(type, fromDouble(type.element, value));
}

Value Builder::arith(Arith op, Type type, std::span<const Value> operands) {
    if (op == Arith::Bitcast)
        return extract(operands[0], 0, type);
    const Type source = operands[op == Arith::Select ? 1 : 0].type();
    if (op == Arith::Convert && source == type)
        return operands[0];
    if (type.width == 1)
        if (const auto folded = fold(op, type, operands))
            return *folded;
    const auto fused = hasWidened() ? fuseDequantization(op, type, operands) : std::nullopt;
    const Value result = fused ? *fused
                         : isNative(op, type, source)
                             ? add({.op = Op::Arith, .arith = op, .type = type}, operands, false)
                             : expand(op, type, operands);
    noteDequantization(op, result, operands);
    return result;
}

Value Builder::inPieces(Arith op, Type type, std::span<const Value> operands, int width) {
    return joined(type, type.width / width, [&](int number) {
        std::array<Value, 4> pieces;
        std::ranges::transform(operands, pieces.begin(),
                               [&](Value operand) { return elementsOf(operand, number * width, width); });
        return arith(op, {type.element, width}, std::span(pieces).first(operands.size()));
    });
}

std::optional<Builder::Widened> Builder::widenedFrom(Value value) const {
    const auto found = widened_.find(value.id);
    return found == widened_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Value> Builder::extractFromConcat(Value whole, int bit, Type type) {
    std::vector<Value> parts;
    int start = 0;
    for (int position = 0; position < whole.node().operandCount && start < bit + type.bits(); ++position) {
        const Value part = whole.operand(position);
        const int end = start + part.type().bits();
        if (start <= bit && bit + type.bits() <= end)
            return extract(part, bit - start, type);
        if (end > bit && (start < bit || end > bit + type.bits()))
            return std::nullopt;
        if (end > bit)
            parts.push_back(part);
        start = end;
    }
    // Under another type, the whole stays one node, so that it is put together once.
    return std::ssize(parts) == whole.node().operandCount ? std::nullopt : std::optional(concat(parts, type));
}

Value Builder::extract(Value value, int bit, Type type) {
    const Node node = value.node();
    if (bit == 0 && node.type == type)
        return value;
    if (node.op == Op::Constant)
        return packedConstant(type, std::rotr(node.immediate, bit));
    if (node.op == Op::Extract)
        return extract(value.operand(0), bit + static_cast<int>(node.immediate), type);
    if (node.op == Op::Concat)
        if (const auto part = extractFromConcat(value, bit, type))
            return *part;
    return pure(Op::Extract, type, {value}, bit);
}

Value Builder::concat(std::span<const Value> parts, Type type) {
    // Constants, or neighbouring pieces of one value, need no putting together.
    const Value whole = parts[0].node().op == Op::Extract ? parts[0].operand(0) : Value{};
    const uint64_t start = parts[0].node().immediate;
    bool isConstant = true, isRun = whole.builder != nullptr;
    uint64_t bits = 0;
    int size = 0;
    for (const Value& part : parts) {
        const Node& node = part.node();
        isConstant = isConstant && node.op == Op::Constant && (type.bits() <= 64 || node.immediate == 0);
        isRun = isRun && node.op == Op::Extract && part.operand(0) == whole && node.immediate == start + size;
        bits |= size < 64 ? node.immediate << size : 0;
        size += node.type.bits();
    }
    if (size != type.bits())
        bug("{} bits are joined into a value of {}", size, type.bits());
    if (parts.size() == 1)
        return extract(parts[0], 0, type);
    if (isConstant)
        return packedConstant(type, bits);
    if (isRun && whole.node().op != Op::Concat)
        return extract(whole, static_cast<int>(start), type);
    return add({.op = Op::Concat, .type = type}, parts, false);
}

} // namespace roller::codegen
