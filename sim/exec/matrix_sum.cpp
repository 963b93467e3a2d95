// The adders of the matrix cores. Every intermediate fits a double exactly.
#include "sim/exec/matrix_sum.hpp"

#include "sim/lanes.hpp"

#include <algorithm>
#include <cmath>

namespace roller::sim {
namespace {

constexpr int noExponent = -10'000;

/// A sum in fixed point, with the exponent that its terms were aligned to.
struct Aligned {
    double value = 0;
    int exponent = noExponent;
};

int exponentOf(double value, const FloatFormat& format) {
    return value == 0 ? noExponent : std::max(std::ilogb(value), format.minExponent());
}

double floorTo(double value, int exponent, int fractionBits) {
    return value == 0
               ? 0
               : std::ldexp(std::floor(std::ldexp(value, fractionBits - exponent)), exponent - fractionBits);
}

/// Every `stride`th product from `first`, each truncated to 24 fraction bits at the largest exponent sum.
Aligned alignedProducts(const FloatFormat& formatA, const FloatFormat& formatB, std::span<const double> a,
                        std::span<const double> b, size_t first, size_t stride) {
    Aligned sum;
    for (size_t k = first; k < a.size(); k += stride)
        if (a[k] * b[k] != 0)
            sum.exponent = std::max(sum.exponent, exponentOf(a[k], formatA) + exponentOf(b[k], formatB));
    for (size_t k = first; k < a.size(); k += stride)
        sum.value += std::copysign(floorTo(std::abs(a[k] * b[k]), sum.exponent, 24), a[k] * b[k]);
    return sum;
}

float gfx942Step(const FloatFormat& formatA, const FloatFormat& formatB, std::span<const double> a,
                 std::span<const double> b, float c) {
    double plainSum = c;
    for (size_t k = 0; k < a.size(); ++k)
        plainSum += a[k] * b[k];
    if (!std::isfinite(plainSum))
        return std::isnan(plainSum) ? std::bit_cast<float>(0xFFC00000) : static_cast<float>(plainSum);

    const bool isFp8 = formatA.bits() == 8;
    Aligned products = alignedProducts(formatA, formatB, a, b, 0, isFp8 ? 2 : 1);
    if (isFp8) {
        const Aligned odd = alignedProducts(formatA, formatB, a, b, 1, 2);
        const int exponent = std::max(products.exponent, odd.exponent);
        products = {floorTo(products.value, exponent, 24) + floorTo(odd.value, exponent, 24), exponent};
    }
    const int exponentOfC = exponentOf(c, formatOf(DataType::Float)),
              exponent = std::max(products.exponent, exponentOfC);
    const bool ignoresC = isFp8 && exponent - exponentOfC > 25;
    const double total = floorTo(products.value, exponent, 32) + (ignoresC ? 0 : floorTo(c, exponent, 24));
    return total == 0 ? 0 : static_cast<float>(floorTo(total, std::ilogb(total), 31));
}

float gfx90aTree(std::span<const double> a, std::span<const double> b) {
    if (a.size() == 1)
        return flushed(static_cast<float>(a[0] * b[0]));
    const size_t half = a.size() / 2;
    return flushed(gfx90aTree(a.first(half), b.first(half)) + gfx90aTree(a.subspan(half), b.subspan(half)));
}

} // namespace

float hardwareSum(Target target, const FloatFormat& formatA, const FloatFormat& formatB,
                  std::span<const double> a, std::span<const double> b, float c, unsigned gfx90aGroup) {
    if (target == Target::Gfx950) {
        double sum = c;
        for (size_t k = 0; k < a.size(); ++k)
            sum += a[k] * b[k];
        return static_cast<float>(sum);
    }
    const size_t group =
        std::min<size_t>(a.size(), target == Target::Gfx90a ? gfx90aGroup : 128 / formatA.bits());
    for (size_t k = 0; k < a.size(); k += group)
        c = target == Target::Gfx90a
                ? flushed(c + gfx90aTree(a.subspan(k, group), b.subspan(k, group)))
                : gfx942Step(formatA, formatB, a.subspan(k, group), b.subspan(k, group), c);
    return c;
}

} // namespace roller::sim
