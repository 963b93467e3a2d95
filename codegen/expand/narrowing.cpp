// From Float to the floats of 8 bits or fewer, and stochastically to Half, from each format's description.
//
// A magnitude is first limited to the value whose code an overflow should give. Codes are built at the top
// of a register, beside the Float's own sign.
#include "codegen/expand/expand.hpp"

#include "codegen/program/operators.hpp"

#include <cmath>

namespace roller::codegen {
namespace {

using enum DataType;

constexpr int mantissaBits = 23, bias = 127;
constexpr uint32_t signBit = 0x80000000, hiddenBit = 1 << mantissaBits, exponentField = 0x7F800000;

double ceilingOf(const FloatFormat& format, Overflow overflow) {
    const double step = std::ldexp(1, format.maxExponent() - format.mantissaBits);
    return decodeFloat(format, format.largestCode) + (overflow == Overflow::Saturate ? 0 : step);
}

uint32_t smallestNormalOf(const FloatFormat& format) {
    return static_cast<uint32_t>(format.minExponent() + bias) << mantissaBits;
}

/// A sum whose last place is the format's step does the rounding, and has the significand in its low bits.
Value nearestCode(Value magnitude, const FloatFormat& format) {
    const int dropped = mantissaBits - format.mantissaBits, top = 32 - format.bits();
    const Value binade = max(bitcast(magnitude, UInt32) & exponentField, smallestNormalOf(format));
    const Value sum = fma(bitcast(binade, Float), std::ldexp(1, dropped), magnitude);
    const Value exponent = (binade << (top - dropped)) - (smallestNormalOf(format) << (top - dropped));
    return (bitcast(sum, UInt32) << top) + exponent;
}

/// The code with a fraction of 32 bits, plus the random bits.
Value stochasticCode(Value magnitude, Value random, const FloatFormat& format) {
    const int dropped = mantissaBits - format.mantissaBits;
    const Value bits = bitcast(magnitude, Int32);
    // The first is larger for normal results, and the second, which has no exponent, for subnormal ones.
    const Value fields =
        max(bits - (smallestNormalOf(format) - hiddenBit), (bits & (hiddenBit - 1)) | hiddenBit);
    const Value count = like(bits, dropped + format.minExponent() + bias) - (bits >> mantissaBits);
    const Value fixedPoint =
        joinWords(like(random, 0), fields) >> convert(min(max(count, dropped), 63), UInt64);
    return word(fixedPoint + convert(random, UInt64), 1) << (32 - format.bits());
}

/// For E8M0, whose ties go up, and whose smallest value is a subnormal Float.
Value exponentCode(Value x, const FloatFormat& format, Overflow overflow) {
    const Value bits = bitcast(x, UInt32) & ~signBit;
    const Value nearest =
        select(bits < 3 * hiddenBit / 4, like(bits, 0), (bits + hiddenBit / 2) >> mantissaBits);
    return min(nearest, overflow == Overflow::Saturate ? format.largestCode : format.nanCode) << 24;
}

Value finish(Value x, Value code, const FloatFormat& format, Overflow overflow) {
    const int top = 32 - format.bits();
    const Value nan = like(code, format.nanCode << top);
    if (!format.hasSign) {
        const Value isBelow = format.hasSubnormals ? x < 0.0 : x <= 0.0;
        code = select(isBelow, overflow == Overflow::Saturate ? like(code, 0) : nan, code);
    } else {
        const Value withSign = (bitcast(x, UInt32) & signBit) | code;
        code =
            format.specials == Specials::NanNegativeZero ? select(equal(code, 0), code, withSign) : withSign;
    }
    return elementwise(select(equal(x, x), code, nan), format.type,
                       [&](Value element) { return x.builder->extract(element, top, format.type); });
}

Value bySteps(Value x, std::optional<Value> random, const FloatFormat& format, Overflow overflow) {
    if (!format.hasSubnormals)
        return finish(x, exponentCode(x, format, overflow), format, overflow);
    const Value magnitude = min(abs(x), ceilingOf(format, overflow));
    const Value code =
        !random ? nearestCode(magnitude, format) : joined(random->type(), x.type().width, [&](int lane) {
            return stochasticCode(elementOf(magnitude, lane), elementOf(*random, lane), format);
        });
    return finish(x, code, format, overflow);
}

/// What ConvertInRange turns into the saturating conversion of x.
Value inRange(Value x, const FloatFormat& format) {
    if (format.specials == Specials::None)
        return select(equal(x, x), x, 0.0);
    const double largest = ceilingOf(format, Overflow::Saturate);
    return select(equal(x, x), min(max(x, -largest), largest), x);
}

std::optional<Value> byInstruction(Value x, const FloatFormat& format) {
    Builder& builder = *x.builder;
    const int count = x.type().width;
    if (builder.isNative(Arith::Convert, {format.type, 2}, {Float, 2})) {
        const Value even = count % 2 == 0 ? x : builder.concat({x, elementOf(x, 0)}, {Float, count + 1});
        return elementsOf(builder.inPieces(Arith::Convert, lanesOf(even, format.type), {&even, 1}, 2), 0,
                          count);
    }
    for (int width : {32, 8, 4, 2}) {
        const Type half(Float, width / 2), group(format.type, width);
        if ((count % width != 0 && width > 2) || !builder.isNative(Arith::ConvertInRange, group, half))
            continue;
        const int groups = (count + width - 1) / width;
        const Value codes = joined({format.type, groups * width}, groups, [&](int number) {
            const auto alternate = [&](int first) {
                return joined(half, half.width, [&](int at) {
                    return inRange(elementOf(x, std::min(number * width + first + 2 * at, count - 1)),
                                   format);
                });
            };
            return builder.arith(Arith::ConvertInRange, group, {alternate(0), alternate(1)});
        });
        return elementsOf(codes, 0, count);
    }
    return std::nullopt;
}

} // namespace

Value narrow(Value x, DataType to, Overflow overflow, std::optional<Value> random) {
    const FloatFormat& format = formatOf(to);
    // What the instructions give just past the largest value, and for stochastic subnormals, is unconfirmed.
    if (!random && overflow == Overflow::Saturate)
        if (const auto codes = byInstruction(x, format))
            return *codes;

    const int count = x.type().width, piece = 2 - count % 2;
    std::vector<Value> codes;
    for (int first = 0; first < count; first += piece) {
        const auto bits = random ? std::optional(elementsOf(*random, first, piece)) : std::nullopt;
        const Value some = bySteps(elementsOf(x, first, piece), bits, format, overflow);
        for (int lane = 0; lane < piece; ++lane)
            codes.push_back(elementOf(some, lane));
    }
    return x.builder->concat(codes, {to, count});
}

} // namespace roller::codegen
