// Each floating-point format, described once, and the conversions that follow from the description.
// A code is an element's bits, zero-extended. docs/numerics.md states the rules.
#pragma once

#include <roller/data_type.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace roller {

/// Which codes are not finite numbers.
enum class Specials : uint8_t {
    Ieee,            ///< the top exponent holds the infinities and NaNs
    NanAllOnes,      ///< the all-ones magnitude is NaN; no infinity
    NanNegativeZero, ///< the code of -0 is the only NaN; no infinity
    None,
};

struct FloatFormat {
    DataType type;
    int exponentBits;
    int mantissaBits;
    int bias;
    bool hasSign;
    bool hasSubnormals; ///< if not, exponent field 0 is an ordinary binade and there is no zero
    Specials specials;
    uint64_t largestCode; ///< of the largest finite value
    uint64_t nanCode;     ///< what a positive NaN converts to; +0 where the format has no NaN

    constexpr int magnitudeBits() const { return exponentBits + mantissaBits; }
    constexpr int bits() const { return magnitudeBits() + (hasSign ? 1 : 0); }
    constexpr uint64_t signMask() const { return hasSign ? uint64_t{1} << magnitudeBits() : 0; }
    constexpr uint64_t magnitudeMask() const { return (uint64_t{1} << magnitudeBits()) - 1; }
    /// The exponents of the smallest and largest normal values.
    constexpr int minExponent() const { return (hasSubnormals ? 1 : 0) - bias; }
    constexpr int maxExponent() const { return static_cast<int>(largestCode >> mantissaBits) - bias; }
    /// What a positive overflow gives without saturation: infinity, else NaN, else the largest value.
    constexpr uint64_t overflowCode() const {
        return specials == Specials::None ? largestCode : largestCode + 1;
    }
};

// clang-format off
inline constexpr std::array<FloatFormat, 13> floatFormats{{
    // type            exp man  bias  sign   subnormal
    {DataType::Double,  11, 52, 1023, true,  true,  Specials::Ieee,            0x7fefffffffffffff, 0x7ff8000000000000},
    {DataType::Float,    8, 23,  127, true,  true,  Specials::Ieee,            0x7f7fffff, 0x7fc00000},
    {DataType::Half,     5, 10,   15, true,  true,  Specials::Ieee,            0x7bff, 0x7e00},
    {DataType::BFloat16, 8,  7,  127, true,  true,  Specials::Ieee,            0x7f7f, 0x7fc0},
    {DataType::FP8,      4,  3,    7, true,  true,  Specials::NanAllOnes,      0x7e, 0x7f},
    {DataType::BF8,      5,  2,   15, true,  true,  Specials::Ieee,            0x7b, 0x7e},
    {DataType::FP8Fnuz,  4,  3,    8, true,  true,  Specials::NanNegativeZero, 0x7f, 0x80},
    {DataType::BF8Fnuz,  5,  2,   16, true,  true,  Specials::NanNegativeZero, 0x7f, 0x80},
    {DataType::FP6,      2,  3,    1, true,  true,  Specials::None,            0x1f, 0},
    {DataType::BF6,      3,  2,    3, true,  true,  Specials::None,            0x1f, 0},
    {DataType::FP4,      2,  1,    1, true,  true,  Specials::None,            0x7,  0},
    {DataType::E8M0,     8,  0,  127, false, false, Specials::NanAllOnes,      0xfe, 0xff},
    {DataType::E5M3,     5,  3,   15, false, true,  Specials::NanAllOnes,      0xfe, 0xff},
}};
// clang-format on

/// `type` must be a float type.
constexpr const FloatFormat& formatOf(DataType type) {
    return floatFormats.at(static_cast<size_t>(type) - static_cast<size_t>(DataType::Double));
}

/// What becomes of a value outside the format's range, infinities included. For the unsigned formats that
/// takes in negative values, and for E8M0 zero too.
enum class Overflow : uint8_t {
    Saturate,    ///< the nearest finite value
    NonSaturate, ///< infinity, else NaN, else the nearest finite value
};

/// The rule of Convert and ConvertStochastic: only formats of 8 bits or fewer saturate.
constexpr Overflow defaultOverflow(const FloatFormat& format) {
    return format.bits() <= 8 ? Overflow::Saturate : Overflow::NonSaturate;
}

bool isNanCode(const FloatFormat& format, uint64_t code);

/// Exact. A NaN keeps its sign and loses its payload.
double decodeFloat(const FloatFormat& format, uint64_t code);

/// Rounds once, to nearest even (E8M0's ties go up). A NaN gives `nanCode`, with its sign if NaNs have one.
uint64_t encodeFloat(const FloatFormat& format, double value, Overflow overflow);

/// The same for an integer, which a double might not hold.
uint64_t encodeInteger(const FloatFormat& format, bool negative, uint64_t magnitude, Overflow overflow);

/// Rounds the magnitude up when `random` plus the top 32 dropped bits carries, and otherwise down. That is:
/// add the top random bits below the kept bits, then truncate. Subnormal results follow the same rule.
uint64_t encodeStochastic(const FloatFormat& format, double value, uint32_t random, Overflow overflow);

} // namespace roller
