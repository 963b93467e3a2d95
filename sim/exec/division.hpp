// The three instructions that wrap a Newton-Raphson division, for float and double.
//
// `v_div_scale` moves the operands away from the ends of the range. Where that changes the quotient, it sets
// a flag, and `v_div_fmas` scales the quotient back, rounding once. `v_div_fixup` deals with special
// operands.
#pragma once

#include "sim/exec/lane_operation.hpp"

#include <cmath>
#include <limits>

namespace roller::sim {

template <class T>
struct Division {
    using Limits = std::numeric_limits<T>;
    static constexpr bool isDouble = sizeof(T) == 8;
    static constexpr int scale = isDouble ? 128 : 64, hugeQuotient = isDouble ? 768 : 96,
                         tinyNumerator = isDouble ? 53 : 23, bias = Limits::max_exponent - 1;

    static int exponentField(T value) {
        const auto bits = std::bit_cast<std::conditional_t<isDouble, uint64_t, uint32_t>>(value);
        return static_cast<int>(bits >> (Limits::digits - 1) & (2 * bias + 1));
    }

    static Flagged<T> scaled(T value, T denominator, T numerator) {
        if (denominator == 0 || numerator == 0)
            return {Limits::quiet_NaN(), false};
        const auto only = [&](T operand, int by) {
            return Flagged<T>{value == operand ? std::ldexp(value, by) : value, true};
        };
        const bool reciprocalIsTiny = std::abs(denominator) > 1 / Limits::min();
        const bool quotientIsTiny = std::abs(numerator / denominator) < Limits::min();
        if (exponentField(numerator) - exponentField(denominator) >= hugeQuotient)
            return only(denominator, scale);
        if (exponentField(denominator) == 0)
            return {std::ldexp(value, scale), false};
        if (reciprocalIsTiny)
            return quotientIsTiny ? only(denominator, -scale) : Flagged<T>{std::ldexp(value, -scale), false};
        if (quotientIsTiny)
            return only(numerator, scale);
        return {exponentField(numerator) <= tinyNumerator ? std::ldexp(value, scale) : value, false};
    }

    static T unscaled(T a, T b, T quotient, bool wasScaled) {
        const T sum = std::fma(a, b, quotient);
        if (!wasScaled)
            return sum;
        if (exponentField(quotient) > bias)
            return std::ldexp(sum, scale);
        // The sum's own rounding error decides a tie in the subnormal result.
        const T error = std::fma(a, b, quotient - sum);
        const long double nudge =
            error == 0 ? 0 : std::copysign(std::ldexp(static_cast<long double>(sum), -60), error);
        return static_cast<T>(std::ldexp(sum + nudge, -scale));
    }

    static T fixedUp(T quotient, T denominator, T numerator) {
        if (std::isnan(numerator) || std::isnan(denominator))
            return std::isnan(numerator) ? numerator + numerator : denominator + denominator;
        if (denominator == 0 || numerator == 0 || std::isinf(denominator) || std::isinf(numerator))
            return numerator / denominator;
        const T sign = std::signbit(denominator) != std::signbit(numerator) ? -1 : 1;
        if (exponentField(numerator) - exponentField(denominator) < -(bias + Limits::digits - 1))
            return sign * 0;
        // A quotient that overflows even when scaled arrives as NaN.
        return sign * (std::isnan(quotient) ? Limits::infinity() : std::abs(quotient));
    }
};

} // namespace roller::sim
