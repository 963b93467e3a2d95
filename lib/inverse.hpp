// Division by a known divisor as one multiply-add and a shift, after Robison's "N-bit unsigned division via
// N-bit multiply-add". For every n of N bits, n / d is the high N bits of n * multiplier + addend, shifted.
#pragma once

#include "lib/integers.hpp"

#include <bit>

namespace roller {

struct Inverse {
    enum class Part : uint8_t { Multiplier, Addend, Shift };
    uint64_t multiplier = 0, addend = 0, shift = 0;

    uint64_t operator[](Part part) const {
        return part == Part::Multiplier ? multiplier : part == Part::Addend ? addend : shift;
    }
};

/// Of the magnitude of the integer in the low `bits` of `divisor`. N is 64 for 64 bits, and otherwise 32.
/// All zeros for zero.
inline Inverse inverseOf(uint64_t divisor, int bits, bool isSigned) {
    __extension__ using Wide = unsigned __int128;
    const int width = bits == 64 ? 64 : 32;
    divisor = (isSigned && (divisor >> (bits - 1) & 1) != 0 ? 0 - divisor : divisor) & lowBits(bits);
    if (divisor == 0)
        return {};
    const uint64_t shift = std::bit_width(divisor) - 1;
    if (std::has_single_bit(divisor))
        return {lowBits(width), lowBits(width), shift};
    // The reciprocal rounded up serves if its error is small. If not, that of the one rounded down is.
    const Wide power = Wide{1} << (width + shift);
    const auto down = static_cast<uint64_t>(power / divisor);
    const bool roundsUp = divisor - power % divisor <= Wide{1} << shift;
    return roundsUp ? Inverse{down + 1, 0, shift} : Inverse{down, down, shift};
}

} // namespace roller
