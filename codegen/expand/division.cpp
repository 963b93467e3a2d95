// Integer division, exact for all inputs. A divisor that is known by the launch becomes a multiplier; any
// other becomes a reciprocal in Double, which all the elements that share the divisor share.
#include "codegen/expand/expand.hpp"

#include "codegen/program/operators.hpp"
#include "lib/inverse.hpp"

namespace roller::codegen {
namespace {

using enum DataType;

/// The parts of an Inverse: two of the dividend's type, and a UInt32.
struct Multiplier {
    Value factor, addend, shift;
};

std::optional<Multiplier> multiplierFor(Value divisor, DataType type) {
    Builder& builder = *divisor.builder;
    const DataType own = divisor.type().element;
    if (const auto bits = divisor.constant()) {
        const Inverse inverse = inverseOf(*bits, bitsOf(own), isSigned(own));
        return {{builder.constant(type, inverse.multiplier), builder.constant(type, inverse.addend),
                 builder.u32(inverse.shift)}};
    }
    const bool isLowPart = divisor.node().op == Op::Extract && divisor.node().immediate == 0;
    const Node source = (isLowPart ? divisor.operand(0) : divisor).node();
    if (source.op != Op::Argument)
        return std::nullopt;
    const auto part = [&](Inverse::Part which, DataType as) {
        const ir::Index given{static_cast<int>(source.immediate)};
        return builder.argument(builder.pool().inverse(given, {bitsOf(own), isSigned(own), which}), as);
    };
    return {{part(Inverse::Part::Multiplier, type), part(Inverse::Part::Addend, type),
             part(Inverse::Part::Shift, UInt32)}};
}

Value multiplyAdd(Value a, Value b, Value addend) {
    return a.builder->arith(Arith::MulWide, UInt64, {a, b}) + convert(addend, UInt64);
}

Value byMultiplier(Value n, const Multiplier& by, Value isByZero) {
    const Value ones = select(isByZero, n.builder->u32(UINT32_MAX), 0);
    if (n.type() == UInt32)
        return word(multiplyAdd(n, by.factor, joinWords(by.addend, ones)), 1) >> by.shift;
    const Value low = multiplyAdd(word(n, 0), word(by.factor, 0), word(by.addend, 0));
    const Value carried = convert(word(low, 1), UInt64) + convert(word(by.addend, 1), UInt64);
    const Value first = multiplyAdd(word(n, 1), word(by.factor, 0), carried);
    const Value second = multiplyAdd(word(n, 0), word(by.factor, 1), word(first, 0));
    const Value high = multiplyAdd(word(n, 1), word(by.factor, 1), word(first, 1));
    return (high + convert(word(second, 1), UInt64)) >> convert(by.shift, UInt64) | joinWords(ones, ones);
}

/// `target` / d to 40 bits, by one step of Newton's method, which never overshoots.
Value reciprocal(Value d, double target) {
    const Value divisor = convert(d, Double), estimate = apply(Arith::ApproxRcp, divisor);
    return fma(estimate, fma(-divisor, estimate, target), estimate);
}

Value byReciprocal(Value n, Value d) {
    if (n.type() == UInt32) {
        // (n + 1/2) / d is further from an integer than its error.
        const Value inverse = reciprocal(d, 1);
        return convert(fma(convert(n, Double), inverse, inverse * 0.5), UInt32);
    }
    // Both estimates are low: the first by less than 2^27, and the second by at most 1.
    const Value inverse = reciprocal(d, 1 - 0x1p-40);
    const Value first = convert(convert(n, Double) * inverse, UInt64), rest = n - first * d;
    const Value second = convert(convert(rest, Double) * inverse, UInt32);
    const Value isShort = rest - convert(second, UInt64) * d >= d;
    return first + convert(second + convert(isShort, UInt32), UInt64);
}

Value quotient(Value a, Value b) {
    const DataType own = a.type().element, type = bitsOf(own) == 64 ? UInt64 : UInt32;
    const DataType wide = !isSigned(own) ? type : type == UInt64 ? Int64 : Int32;
    const Value x = convert(a, wide), y = convert(b, wide);
    const Value n = bitcast(abs(x), type), d = bitcast(abs(y), type), isByZero = equal(d, 0);

    Value result;
    if (const auto fixed = d.constant(); fixed && std::has_single_bit(*fixed))
        result = n >> std::countr_zero(*fixed);
    else if (const auto multiplier = multiplierFor(b, type))
        result = byMultiplier(n, *multiplier, isByZero);
    else
        result = select(isByZero, like(n, UINT64_MAX), byReciprocal(n, d));
    if (isSigned(own)) {
        const Value sign = bitcast((x ^ y) >> (bitsOf(wide) - 1), type);
        result = (result ^ sign) - sign;
    }
    return convert(result, own);
}

} // namespace

Value expandDivision(Arith op, Value dividend, Value divisor) {
    const Value whole = quotient(dividend, divisor);
    return op == Arith::Div ? whole : dividend - whole * divisor;
}

} // namespace roller::codegen
