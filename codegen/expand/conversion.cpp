#include "codegen/expand/expand.hpp"

#include "codegen/program/operators.hpp"

namespace roller::codegen {
namespace {

using enum DataType;

Value betweenIntegers(Value a, DataType type) {
    Builder& builder = *a.builder;
    const DataType from = a.type().element;
    if (bitsOf(type) <= bitsOf(from))
        return builder.extract(a, 0, type);
    if (bitsOf(from) < 32)
        return convert(isSigned(from) ? convert(a, Int32) : zeroExtended(a), type);
    return joinWords(a, isSigned(from) ? a >> 31 : builder.u32(0), type);
}

/// Adding just under half a step, and the lowest kept bit, rounds to nearest even.
Value toBFloat16(Value a) {
    const Value bits = bitcast(a, UInt32);
    const Value rounded = (bits >> 16 & 1) + bits + 0x7FFF;
    return a.builder->extract(select(equal(a, a), rounded, 0x7FC00000), 16, BFloat16);
}

} // namespace

Value expandConversion(Arith op, Type type, std::span<const Value> operands) {
    const Value a = operands[0];
    Builder& builder = *a.builder;
    const DataType from = a.type().element, to = type.element;
    if (from == Bool)
        return select(a, builder.number(to, 1), builder.number(to, 0));
    if (to == Bool)
        return notEqual(bitsOf(from) >= 32 ? a : convert(a, isFloat(from) ? Float : UInt32), 0);
    if (isInteger(from) && isInteger(to))
        return betweenIntegers(a, to);
    if (op == Arith::Convert && from == BFloat16 && to == Float)
        return builder.concat({builder.constant(UInt16, 0), a}, Float);
    if (op == Arith::Convert && from == Float && to == BFloat16)
        return toBFloat16(a);
    if (op == Arith::Convert && bitsOf(from) == 16 && isFloat(from))
        return convert(convert(a, Float), to);
    noExpansion(op, type, operands);
}

} // namespace roller::codegen
