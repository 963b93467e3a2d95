// From the floats of 8 bits or fewer to wider ones, which is exact.
//
// A code's fields are moved to the low end of a wider format's fields, where subnormals stay subnormals, and
// a multiplication then corrects the bias. Half takes two elements a step, so it is used where it can be.
#include "codegen/expand/expand.hpp"

#include "codegen/program/operators.hpp"
#include "lib/formats/convert.hpp"
#include "lib/integers.hpp"

#include <cmath>

namespace roller::codegen {
namespace {

using enum DataType;

constexpr int halfExponentBits = 5, halfMantissaBits = 10, halfBias = 15;
const Type halves(Half, 2), shorts(Int16, 2);

bool fitsHalfFields(const FloatFormat& format) {
    return format.hasSign && (format.exponentBits < halfExponentBits || format.specials == Specials::Ieee);
}

/// With zeros after it, up to a multiple of `width` elements.
Value padded(Value codes, int width) {
    const Type type = codes.type();
    const int extra = roundUp<int>(type.width, width) - type.width;
    return extra == 0 ? codes
                      : codes.builder->concat({codes, codes.builder->constant({type.element, extra}, 0)},
                                              {type.element, type.width + extra});
}

Value asHighBytes(Value first, Value second) {
    const Value zero = first.builder->constant(UInt8, 0);
    return first.builder->concat({zero, first, zero, second}, halves);
}

/// Elements `first` and `first` + 1, in the fields of two Halves but with their own bias.
Value unscaledPair(Value codes, int first, const FloatFormat& format) {
    Builder& builder = *codes.builder;
    if (format.exponentBits == halfExponentBits)
        return asHighBytes(elementOf(codes, first), elementOf(codes, first + 1));
    // Both halves start as the same 16 bits, and shift by different counts.
    const int size = format.bits(), start = first * size;
    const int window = start % 16 + 2 * size <= 16 ? start / 16 * 16 : start;
    const Value both = builder.extract(codes, window, Int16);
    const int count = 16 - size - (start - window);
    const Value counts =
        builder.concat({builder.constant(Int16, count), builder.constant(Int16, count - size)}, shorts);
    const Value spread =
        builder.concat({both, both}, shorts) << counts >> (halfExponentBits - format.exponentBits);
    const uint64_t fields = 0x8000 | format.magnitudeMask() << (halfMantissaBits - format.mantissaBits);
    return builder.extract(word(spread, 0) & (fields * 0x10001), 0, halves);
}

Value pairOfHalves(Value codes, int first, const FloatFormat& format) {
    Builder& builder = *codes.builder;
    if (builder.isNative(Arith::Convert, halves, {format.type, 2}))
        return convert(elementsOf(codes, first, 2), Half);
    const Value unscaled = unscaledPair(codes, first, format);
    const double scale = std::ldexp(1, halfBias - format.bias);
    switch (format.specials) {
    case Specials::Ieee: return unscaled;
    case Specials::None: return unscaled * scale;
    case Specials::NanAllOnes: {
        // Only NaN's code overflows in this product, and infinity times zero is NaN.
        const double largest = decodeFloat(format, format.largestCode);
        const double limit = largest + std::ldexp(0.5, format.maxExponent() - format.mantissaBits);
        return fma(unscaled * (0x1p16 * scale / limit), 0.0, unscaled * scale);
    }
    case Specials::NanNegativeZero: break;
    }
    // Adding zero changes the sign of -0 alone.
    const Value value = word(fma(unscaled, scale, 0.0), 0);
    const Value isNan = builder.extract(value ^ word(unscaled, 0), 0, shorts) >> 15;
    return builder.extract(value | word(isNan, 0), 0, halves);
}

/// The eight magnitudes of a 4-bit format differ only in a Half's high byte, so one look-up serves four.
Value pairByTable(Value codes, int first, const FloatFormat& format) {
    Builder& builder = *codes.builder;
    uint64_t table = 0;
    for (uint64_t code = 0; code < 8; ++code)
        table |= convertBits(format.type, Half, code) >> 8 << 8 * code;
    const Value eight = word(codes, first / 8);
    const auto highByte = [&](Value magnitudes, Value signs) {
        const Value found =
            builder.arith(Arith::BytePermute, UInt32,
                          {builder.u32(table >> 32), builder.u32(table), magnitudes & 0x07070707});
        return builder.extract((signs & 0x80808080) | found, 4 * (first % 8), UInt8);
    };
    return asHighBytes(highByte(eight, eight << 4), highByte(eight >> 4, eight));
}

Value toHalves(Value codes, const FloatFormat& format) {
    Builder& builder = *codes.builder;
    const int width = codes.type().width, pairs = ceilDiv(width, 2);
    const bool hasTable = format.bits() == 4 && builder.isNative(Arith::BytePermute, UInt32, UInt32);
    const Value whole = padded(codes, format.bits() == 8 ? 2 : 8);
    const Value all = joined({Half, 2 * pairs}, pairs, [&](int pair) {
        return (hasTable ? pairByTable : pairOfHalves)(whole, 2 * pair, format);
    });
    return builder.extract(all, 0, {Half, width});
}

Value toFloat(Value element, const FloatFormat& format) {
    const Value code = zeroExtended(element);
    if (!format.hasSubnormals) {
        // Code 0 is a subnormal Float, and NaN's code arrives as infinity.
        const Value power = bitcast(max(code << 23, 1 << 22), Float);
        return fma(power, 0.0, power);
    }
    Value fields = (format.hasSign ? code & format.magnitudeMask() : code) << (23 - format.mantissaBits);
    if (format.hasSign)
        fields = (code << (32 - format.bits()) & 0x80000000) | fields;
    const Value value = bitcast(fields, Float) * std::ldexp(1, 127 - format.bias);
    return select(notEqual(code, format.nanCode), value, formatOf(Float).nanCode);
}

} // namespace

std::optional<Value> scaledElement(Value codes, int lane, Value scale, DataType to) {
    Builder& builder = *codes.builder;
    const DataType from = codes.type().element;
    for (int width : {2, 32})
        if (codes.type().width % width == 0 &&
            builder.isNative(Arith::ConvertScaled, {to, width}, {from, width})) {
            const Value group = elementsOf(codes, lane / width * width, width);
            return elementOf(builder.arith(Arith::ConvertScaled, {to, width}, {group, scale}), lane % width);
        }
    return std::nullopt;
}

Value widen(Value codes, DataType to) {
    Builder& builder = *codes.builder;
    const FloatFormat& format = formatOf(codes.type().element);
    const Type type = lanesOf(codes, to);
    const int piece = 2 - type.width % 2;
    if (builder.isNative(Arith::Convert, {to, piece}, {format.type, piece}))
        return builder.inPieces(Arith::Convert, type, {&codes, 1}, piece);
    if (const Value one = builder.number(Float, 1); scaledElement(codes, 0, one, to))
        return joined(type, type.width, [&](int lane) { return *scaledElement(codes, lane, one, to); });

    if (to == BFloat16)
        return elementwise(convert(codes, Float), to, [&](Value x) { return builder.extract(x, 16, to); });
    if (fitsHalfFields(format) && !builder.isNative(Arith::Convert, Float, format.type))
        return convert(toHalves(codes, format), to);
    if (to == Half)
        return convert(widen(codes, Float), Half);
    return elementwise(codes, Float, [&](Value element) { return toFloat(element, format); });
}

} // namespace roller::codegen
