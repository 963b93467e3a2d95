// Small integer arithmetic. Divisors are positive.
#pragma once

#include <concepts>
#include <cstdint>

namespace roller {

template <std::integral Integer>
constexpr Integer ceilDiv(Integer a, Integer b) {
    return (a + b - 1) / b;
}

template <std::integral Integer>
constexpr Integer roundUp(Integer a, Integer step) {
    return ceilDiv(a, step) * step;
}

constexpr int64_t floorDiv(int64_t a, int64_t b) {
    return a / b - (a % b < 0 ? 1 : 0);
}

constexpr int64_t floorMod(int64_t a, int64_t b) {
    return a % b + (a % b < 0 ? b : 0);
}

constexpr bool isPowerOfTwo(int64_t a) {
    return a > 0 && (a & (a - 1)) == 0;
}

constexpr uint64_t lowBits(int count) {
    return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

} // namespace roller
