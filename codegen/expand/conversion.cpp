// Conversions among integers and the floats of 16 bits or more, and the route between any two types.
//
// Float is the hub. A value that it cannot hold is first rounded to odd: an inexact result gets a last bit
// of 1, so that rounding it again to a narrower format gives what one rounding would have.
#include "codegen/expand/expand.hpp"

#include "codegen/program/operators.hpp"
#include "lib/formats/convert.hpp"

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

/// The conversions to 32 bits saturate, and take NaN to 0.
Value toInteger(Value x, DataType type) {
    const uint64_t largest = valueMask(type) >> (isSigned(type) ? 1 : 0);
    if (bitsOf(type) < 32)
        return convert(min(max(convert(x, Int32), isSigned(type) ? ~largest : 0), largest), type);
    x = convert(x, Double);
    const Value magnitude = isSigned(type) ? abs(x) : x, high = convert(magnitude * 0x1p-32, UInt32);
    const Value whole = joinWords(convert(fma(convert(high, Double), -0x1p32, magnitude), UInt32), high);
    if (!isSigned(type))
        return whole;
    const Value sign = bitcast(bitcast(x, Int64) >> 63, UInt64);
    return bitcast((min(whole, like(whole, largest) - sign) ^ sign) - sign, type);
}

/// Of a 64-bit integer.
Value toDouble(Value a) {
    const Value high = bitcast(word(a, 1), isSigned(a.type().element) ? Int32 : UInt32);
    return fma(convert(high, Double), 0x1p32, convert(word(a, 0), Double));
}

/// Exact, or rounded to odd.
Value toOddDouble(Value a) {
    if (bitsOf(a.type().element) < 64)
        return convert(a, Double);
    constexpr uint32_t lost = 0x7FF;
    const Value low = word(a, 0), high = word(a, 1);
    const Value fits = isSigned(a.type().element) ? high + (1 << 21) < 1 << 22 : high < 1 << 21;
    const Value sticky = (((low & lost) + lost) | low) & ~lost;
    return toDouble(joinWords(select(fits, low, sticky), high, a.type().element));
}

/// A Float that rounds to `to` as `a` does.
Value toOddFloat(Value a, DataType to) {
    const DataType from = a.type().element;
    const bool overflowsFirst = formatOf(to).maxExponent() < 24;
    if (from == Float || bitsOf(from) < 32 || (isInteger(from) && bitsOf(from) == 32 && overflowsFirst))
        return convert(a, Float);
    return elementwise(a, Float, [](Value element) {
        const Value x = isFloat(element.type().element) ? element : toOddDouble(element);
        const Value nearest = convert(x, Float), back = convert(nearest, Double);
        const Value bits = bitcast(nearest, UInt32);
        const Value towardZero = select(abs(back) > abs(x), bits - 1, bits);
        return bitcast(towardZero | convert(notEqual(back, x), UInt32), Float);
    });
}

/// Adding just under half a step, and the lowest kept bit, rounds to nearest even.
Value toBFloat16(Value x, std::optional<Value> random = {}) {
    const Value bits = bitcast(x, UInt32);
    const Value sum = random ? bits + (*random >> 16) : ((bits >> 16) & 1) + bits + 0x7FFF;
    // The sum can carry a NaN into anything. This brings it back, and is too small to change a number.
    const Value rounded = fma(x, 0x1p-149, bitcast(sum & 0xFFFF0000, Float));
    return elementwise(rounded, BFloat16, [&](Value each) { return x.builder->extract(each, 16, BFloat16); });
}

/// Neither type is a narrow float.
Value convertScalar(Value a, DataType to) {
    Builder& builder = *a.builder;
    const DataType from = a.type().element;
    if (to == Bool)
        return notEqual(bitsOf(from) >= 32 ? a : convert(a, isFloat(from) ? Float : UInt32), 0);
    if (isInteger(from) && isInteger(to))
        return betweenIntegers(a, to);
    if (from == BFloat16 && to == Float)
        return builder.concat({builder.constant(UInt16, 0), a}, Float);
    if (bitsOf(from) < 32)
        return convert(convert(a, isFloat(from) ? Float : isSigned(from) ? Int32 : UInt32), to);
    if (isInteger(to) && bitsOf(to) != 32)
        return toInteger(a, to);
    if (isInteger(from) && bitsOf(from) == 64)
        return to == Double ? toDouble(a) : convert(toOddDouble(a), to);
    noExpansion(Arith::Convert, to, {&a, 1});
}

} // namespace

Value expandConversion(Arith op, Type type, std::span<const Value> operands) {
    const Value a = operands[0];
    Builder& builder = *a.builder;
    const DataType from = a.type().element, to = type.element;
    if (from == to)
        return a;
    if (op == Arith::ConvertStochastic && to == BFloat16)
        return toBFloat16(a, operands[1]);
    if (op == Arith::ConvertStochastic)
        return narrow(a, to, defaultOverflow(formatOf(to)), operands[1]);
    if (op == Arith::ConvertNonSaturating && (!isNarrowFloat(to) || formatOf(to).specials == Specials::None))
        return convert(a, to);

    // Elements that are all the same, such as a block's scale, are converted once.
    if (type.width > 1 && (from == Bool || isRepeated(a)))
        return builder.scalarize(op, type, operands);
    const Overflow overflow = op == Arith::Convert ? Overflow::Saturate : Overflow::NonSaturate;
    if (from == Bool) {
        const auto code = [&](uint64_t bit) { return convertBits(Bool, to, bit, overflow); };
        return select(a, builder.constant(to, code(1)), code(0));
    }
    if (isNarrowFloat(to))
        return narrow(toOddFloat(a, to), to, overflow);
    if (isNarrowFloat(from) && (to == Float || to == BFloat16 || (to == Half && isSigned(from))))
        return widen(a, to);
    if (isNarrowFloat(from) || (isFloat(to) && bitsOf(to) == 16 && from != Float))
        return convert(isNarrowFloat(from) ? widen(a, Float) : toOddFloat(a, to), to);
    if (from == Float && to == BFloat16 && type.width <= 2)
        return toBFloat16(a);
    if (type.width > 1)
        return builder.inPieces(op, type, operands, type.width > 2 && type.width % 2 == 0 ? 2 : 1);
    return convertScalar(a, to);
}

} // namespace roller::codegen
