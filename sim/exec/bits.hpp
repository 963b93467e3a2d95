// Integer operations that the scalar and vector units share.
#pragma once

#include "sim/lanes.hpp"

#include <algorithm>
#include <type_traits>

namespace roller::sim {

template <class T>
inline constexpr unsigned widthOf = sizeof(T) * 8;

template <class T>
constexpr T reversedBits(T value) {
    T result = 0;
    for (unsigned bit = 0; bit < widthOf<T>; ++bit)
        result |= (value >> bit & 1) << (widthOf<T> - 1 - bit);
    return result;
}

/// A signed T extends the field's sign, and fills in from its own sign where the field passes its top.
template <class T>
constexpr T bitField(T value, unsigned offset, unsigned width) {
    const unsigned unused = widthOf<T> - std::min(width, widthOf<T>);
    return width == 0 ? 0 : static_cast<T>(value >> offset << unused) >> unused;
}

/// These give -1 where there is no such bit.
template <class T>
constexpr uint32_t lowestOne(T value) {
    return value == 0 ? ~0U : std::countr_zero(value);
}

/// Counted from the top: the first 1, or for a signed T the first bit unlike the sign.
template <class T>
constexpr uint32_t highestSignificant(T value) {
    const auto bits =
        static_cast<std::make_unsigned_t<T>>(std::is_signed_v<T> ? value ^ value >> (widthOf<T> - 1) : value);
    return bits == 0 ? ~0U : std::countl_zero(bits);
}

/// The step of `v_prng_b32`.
constexpr uint32_t nextRandom(uint32_t state) {
    return state << 1 ^ (state >> 31 != 0 ? 197 : 0);
}

} // namespace roller::sim
