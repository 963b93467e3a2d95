// Constant folding and identities, for integers and predicates. Floating-point arithmetic is left as written.
#include "codegen/program/operators.hpp"

#include "lib/formats/convert.hpp"
#include "lib/integers.hpp"

#include <bit>

namespace roller::codegen {
namespace {

std::optional<uint64_t> evaluate(Arith op, DataType type, uint64_t a, uint64_t b) {
    const uint64_t count = b % bitsOf(type);
    const auto x = static_cast<int64_t>(widenInteger(type, a)),
               y = static_cast<int64_t>(widenInteger(type, b));
    const auto order = isSigned(type) ? x <=> y : a <=> b;
    switch (op) {
    case Arith::Add: return a + b;
    case Arith::Sub: return a - b;
    case Arith::Mul:
    case Arith::MulWide: return a * b;
    case Arith::And: return a & b;
    case Arith::Or: return a | b;
    case Arith::Xor: return a ^ b;
    case Arith::ShiftLeft: return a << count;
    case Arith::ShiftRight: return isSigned(type) ? x >> count : a >> count;
    case Arith::Min: return std::is_lt(order) ? a : b;
    case Arith::Max: return std::is_lt(order) ? b : a;
    case Arith::Equal: return std::is_eq(order);
    case Arith::NotEqual: return std::is_neq(order);
    case Arith::Less: return std::is_lt(order);
    case Arith::LessEqual: return std::is_lteq(order);
    case Arith::Greater: return std::is_gt(order);
    case Arith::GreaterEqual: return std::is_gteq(order);
    default: return std::nullopt;
    }
}

std::optional<Value> withConstant(Arith op, Type type, Value a, uint64_t b) {
    const bool isAllOnes = b == valueMask(a.type().element);
    switch (op) {
    case Arith::Sub: return a + (0 - b);
    case Arith::Add:
    case Arith::Xor:
    case Arith::ShiftLeft:
    case Arith::ShiftRight: return b == 0 ? std::optional(a) : std::nullopt;
    case Arith::And: return b == 0 ? like(a, 0) : isAllOnes ? std::optional(a) : std::nullopt;
    case Arith::Or: return b == 0 ? a : isAllOnes ? std::optional(like(a, b)) : std::nullopt;
    case Arith::Mul:
        return b == 0                   ? like(a, 0)
               : std::has_single_bit(b) ? std::optional(a << std::countr_zero(b))
                                        : std::nullopt;
    case Arith::MulHigh:
    case Arith::MulWide: return b == 0 ? std::optional(a.builder->constant(type, 0)) : std::nullopt;
    default: return std::nullopt;
    }
}

bool isCommutative(Arith op) {
    using enum Arith;
    return op == Add || op == Mul || op == And || op == Or || op == Xor || op == MulHigh || op == MulWide;
}

} // namespace

std::optional<Value> fold(Arith op, Type type, std::span<const Value> operands) {
    Builder& builder = *operands[0].builder;
    const DataType source = operands[0].type().element;
    const auto first = operands[0].constant();
    if (op == Arith::Select && (first || operands[1] == operands[2]))
        return operands[first == 0 ? 2 : 1];
    if (op == Arith::Convert && first)
        return builder.constant(type, convertBits(source, type.element, *first));
    if (op == Arith::Not && first)
        return builder.constant(type, ~*first & valueMask(source));
    if (operands.size() != 2 || isFloat(source))
        return std::nullopt;

    const auto second = operands[1].constant();
    if (first && second) {
        const auto bits = evaluate(op, source, *first, *second);
        return bits ? std::optional(builder.constant(type, *bits)) : std::nullopt;
    }
    if (first && isCommutative(op))
        return builder.arith(op, type, {operands[1], operands[0]});
    return second ? withConstant(op, type, operands[0], *second) : std::nullopt;
}

} // namespace roller::codegen
