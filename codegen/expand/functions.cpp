// The elementary functions of Float, accurate relative to the result over the whole range.
//
// They stand on the Approx operations, which are good to an ulp or two but flush subnormals, and on
// arithmetic that has a packed form. Each polynomial is a minimax fit of the function that its comment names,
// highest power first; bench/fit_polynomials.py makes them. docs/numerics.md has the error bounds.
#include "codegen/expand/expand.hpp"

#include "codegen/program/operators.hpp"

#include <cmath>
#include <numbers>

namespace roller::codegen {
namespace {

using enum DataType;

/// A constant as a Float and what that leaves out.
struct TwoParts {
    double high, low;
    constexpr explicit TwoParts(double value) : high(static_cast<float>(value)), low(value - high) {}
};
constexpr TwoParts log2e(std::numbers::log2e), ln2(std::numbers::ln2);
constexpr double smallestNormal = 0x1p-126;

Value polynomial(Value x, std::initializer_list<double> coefficients) {
    Value sum = like(x, *coefficients.begin());
    for (double coefficient : std::span(coefficients).subspan(1))
        sum = fma(sum, x, coefficient);
    return sum;
}

Value reciprocal(Value x) {
    return apply(Arith::ApproxRcp, x);
}
Value powerOfTwo(Value x) {
    return apply(Arith::ApproxExp2, x);
}
Value saturate(Value x) {
    return apply(Arith::Saturate, x);
}

/// `magnitude` is positive, or has the sign already.
Value withSignOf(Value x, Value magnitude) {
    return bitcast((bitcast(x, UInt32) & 0x80000000) | bitcast(magnitude, UInt32), Float);
}

bool isCoarse(Value x) {
    return x.builder->abilities().hasCoarseFunctions;
}

/// Adding it rounds a small number to an integer, which then lies in the sum's low bits.
constexpr double integerGrid = 0x1.8p23;

Value rsqrt(Value x) {
    const Value scale = select(x < smallestNormal, like(x, 0x1p12), 1.0);
    const Value scaled = x * scale * scale, estimate = apply(Arith::ApproxRsqrt, scaled);
    if (!isCoarse(x))
        return estimate * scale;
    // One step of Newton's method, on a residual that has no rounding error. It is NaN for 0 and infinity.
    const Value root = scaled * estimate;
    const Value residual = fma(-fma(scaled, estimate, -root), estimate, fma(-root, estimate, 1.0));
    return select(equal(residual, residual), fma(estimate * 0.5, residual, estimate), estimate) * scale;
}

/// The power of the integer part comes in two factors, since it need not be a normal number.
Value exp2BySeries(Value x) {
    const Value clamped = min(max(x, -160.0), 160.0), shifted = clamped + integerGrid;
    const Value fraction = clamped - (shifted - integerGrid);
    const Value series = // (2^f - 1) / f, to 0.5
        polynomial(fraction,
                   {1.532931e-04, 1.339097e-03, 9.618499e-03, 5.5503596e-02, 2.4022648e-01, 6.931472e-01});
    const Value whole = bitcast(shifted, Int32), half = whole >> 1 << 23;
    const Value first = bitcast(bitcast(fma(series, fraction, 1.0), Int32) + half, Float);
    return select(equal(x, x), first * bitcast((whole << 23) - half + 0x3F800000, Float), x);
}

/// The integer part is that of a normal number, and the fraction takes what lies beyond.
Value expWithoutLdexp(Value x) {
    constexpr double binades = 253;
    const Value share = saturate(fma(x, log2e.high / binades, 125.5 / binades));
    const Value field = fma(share, binades, integerGrid + 1);
    const Value fraction = fma(x, log2e.low, fma(x, log2e.high, like(x, integerGrid + 127) - field));
    return powerOfTwo(fraction) * bitcast(bitcast(field, Int32) << 23, Float);
}

Value exp2(Value x) {
    if (isCoarse(x))
        return exp2BySeries(x);
    // 1 below -126, and 0 from there up: no Float lies on the ramp between.
    const Value isTiny = saturate(fma(x, -0x1p20, -126 * 0x1p20));
    return powerOfTwo(fma(isTiny, 24.0, x)) * fma(isTiny, 0x1p-24 - 1, 1.0);
}

/// The integer saturates, and then the fraction is huge and of the same sign, so nothing needs clamping.
Value exp(Value x) {
    static_assert(log2e.low > 0, "an infinite x must not give a difference of infinities");
    if (isCoarse(x))
        return expWithoutLdexp(x);
    const Value whole = convert(x * log2e.high, Int32);
    const Value fraction = fma(x, log2e.low, fma(x, log2e.high, -convert(whole, Float)));
    return x.builder->arith(Arith::Ldexp, x.type(), {powerOfTwo(fraction), whole});
}

/// x is 2^e (1 + f), with 1 + f between 2/3 and 4/3.
Value logBySeries(Value x, Value isTiny) {
    constexpr uint32_t twoThirds = 0x3F2AAAAB, signAndExponent = 0xFF800000;
    const Value bits = bitcast(x * select(isTiny, like(x, 0x1p32), 1.0), Int32);
    const Value steps = (bits - twoThirds) & signAndExponent, f = bitcast(bits - steps, Float) - 1.0;
    const Value exponent = fma(convert(steps, Float), 0x1p-23, select(isTiny, like(x, -32.0), 0.0));
    const Value series = // (log(1 + f) - f) / f^2, to 1/3
        polynomial(f, {-1.3192117e-01, 1.3961747e-01, -1.2115017e-01, 1.4011076e-01, -1.6685474e-01,
                       2.0010033e-01, -2.4999689e-01, 3.3333224e-01, -5.e-01});
    const Value finite = fma(exponent, ln2.high, fma(exponent, ln2.low, fma(series * f, f, f)));
    const Value special = select(equal(x, 0.0), like(x, -HUGE_VAL), select(x < 0.0, like(x, NAN), x));
    return select((x > 0.0) & (x < HUGE_VAL), finite, special);
}

Value log(Value x) {
    const Value isTiny = x < smallestNormal;
    if (isCoarse(x))
        return logBySeries(x, isTiny);
    const Value scaled = apply(Arith::ApproxLog2, x * select(isTiny, like(x, 0x1p32), 1.0));
    const Value binary = scaled - select(isTiny, like(x, 32.0), 0.0);
    // Both parts are positive, so that the infinities survive.
    constexpr double high = ln2.high - 0x1p-24;
    return fma(binary, high, binary * (std::numbers::ln2 - high));
}

Value tanh(Value x) {
    const Value square = x * x;
    const Value series = // tanh(x) / x - 1, over x^2, to 0.625
        polynomial(square, {-5.697483e-03, 2.0631978e-02, -5.3737383e-02, 1.3331412e-01, -3.333328e-01});
    const Value small = fma(x, series * square, x);
    const Value large = fma(reciprocal(powerOfTwo(abs(x) * (2 * log2e.high)) + 1.0), -2.0, 1.0);
    return withSignOf(x, select(abs(x) >= 0.625, large, small));
}

Value erf(Value x) {
    const Value series = // erf(x) / x - 1, in x^2, to 0.875
        polynomial(x * x, {-6.0342683e-04, 5.001473e-03, -2.6772091e-02, 1.1281961e-01, -3.7612507e-01,
                           1.2837915e-01});
    const Value logOfTail = // log2(1 - erf(x)), from 0.875 to 4
        polynomial(min(abs(x), 4.0), {2.63867e-04, -4.2292657e-03, 3.150875e-02, -1.4894284e-01,
                                      -9.202348e-01, -1.6263998e+00, -3.826597e-04});
    const Value large = withSignOf(x, like(x, 1.0) - powerOfTwo(logOfTail));
    return select(abs(x) >= 0.875, large, fma(x, series, x));
}

/// e^x / 2^40 is power * (1 + rest). The scale keeps the reciprocal normal until the result has underflowed.
struct ScaledExp {
    static constexpr double scale = 0x1p-40;
    Value power, rest;

    explicit ScaledExp(Value x) {
        // The sum puts the exponent on a grid on which subtracting 40 is exact.
        constexpr double grid = 768;
        const Value shifted = fma(x, log2e.high, grid), exponent = shifted - grid;
        power = powerOfTwo(shifted - (grid + 40));
        rest = fma(exponent, -ln2.low, fma(exponent, -ln2.high, x));
    }
};

Value sigmoid(Value x) {
    const ScaledExp parts(-x);
    // For a huge x the rest means nothing, and may be NaN.
    const Value factor = min(max(parts.rest + 1.0, 0.5), 2.0);
    return reciprocal(fma(parts.power, factor, ScaledExp::scale)) * ScaledExp::scale;
}

/// x * F(x) for a symmetric distribution F, from tail = |x| * F(-|x|).
Value gated(Value x, Value tail) {
    return fma(x, saturate(x * HUGE_VAL), -tail);
}

Value silu(Value x) {
    const Value distance = min(abs(x), 112.0);
    const ScaledExp parts(distance);
    const Value scaled = reciprocal(fma(parts.power, parts.rest, parts.power) + ScaledExp::scale);
    return gated(x, distance * scaled * ScaledExp::scale);
}

/// The tail is a smooth factor times e^(-x^2 / 2), which is taken as a square so that it may be subnormal.
Value gelu(Value x) {
    constexpr double perHalving = static_cast<float>(4 * std::numbers::ln2);
    const Value distance = min(abs(x), 15.0), ratio = distance * reciprocal(distance + 3.0);
    const Value series = // tail * 4^(x^2 / perHalving) / ratio, in ratio, to 14.2
        polynomial(ratio, {-6.290819e-02, 1.3967966e-01, 1.9669075e-02, -1.311116e-01, -2.4952592e-01,
                           2.0418796e-01, 1.0693918e+00, -2.0904963e+00, 1.5000001e+00});
    const Value square = distance * distance, exponent = square * (-1 / perHalving);
    // What the two roundings took from x^2 matters only far out, where the factor is nearly 0.395.
    const Value lost = fma(exponent, perHalving, square) + fma(distance, distance, -square);
    const Value factor = fma(ratio, series, lost * (-0.395 / 2)), root = powerOfTwo(exponent);
    return gated(x, factor * root * root);
}

/// As a sine, so that it is accurate near its zeros.
Value cos2Pi(Value x) {
    const Value turns = like(x, 0.25) - abs(x - apply(Arith::RoundEven, x));
    const Value series = // sin(2 pi t) / t, in t^2, to 0.25
        polynomial(turns * turns, {-8.9540146e+01, 5.4017693e+01, -7.7380066e+01, 8.1620895e+01,
                                   -4.134183e+01, 6.2831855e+00});
    return turns * series;
}

} // namespace

Value expandFunction(Arith op, Value x) {
    switch (op) {
    case Arith::Rsqrt: return rsqrt(x);
    case Arith::Exp: return exp(x);
    case Arith::Exp2: return exp2(x);
    case Arith::Log: return log(x);
    case Arith::Tanh: return tanh(x);
    case Arith::Erf: return erf(x);
    case Arith::Sigmoid: return sigmoid(x);
    case Arith::Gelu: return gelu(x);
    case Arith::Silu: return silu(x);
    case Arith::Cos2Pi: return cos2Pi(x);
    default: noExpansion(op, x.type(), {&x, 1});
    }
}

} // namespace roller::codegen
