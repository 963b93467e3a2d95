// Every encoding is one routine on a 64-bit significand; the rounding mode only decides a carry.
#include "lib/formats/format.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace roller {
namespace {

/// significand * 2^exponent. Infinity is a value past every format's range.
struct Unrounded {
    bool negative;
    uint64_t significand;
    int exponent;
};

Unrounded unpack(double value) {
    const auto bits = std::bit_cast<uint64_t>(value);
    const int field = static_cast<int>(bits >> 52 & 0x7ff);
    const uint64_t hiddenBit = uint64_t{1} << 52;
    return {std::signbit(value), (bits & (hiddenBit - 1)) | (field != 0 ? hiddenBit : 0),
            std::max(field, 1) - 1075};
}

uint64_t withSign(const FloatFormat& format, bool negative, uint64_t magnitude) {
    const bool wouldBeNan = magnitude == 0 && format.specials == Specials::NanNegativeZero;
    return negative && !wouldBeNan ? magnitude | format.signMask() : magnitude;
}

uint64_t encodeNan(const FloatFormat& format, double nan) {
    return withSign(format, std::signbit(nan) && format.specials != Specials::None, format.nanCode);
}

/// `roundsUp(kept, fraction)` sees the dropped bits as a 64-bit binary fraction, whose last bit is sticky.
template <class RoundsUp>
uint64_t encode(const FloatFormat& format, Unrounded value, Overflow overflow, RoundsUp roundsUp) {
    const bool belowRange =
        value.significand == 0 ? !format.hasSubnormals : value.negative && !format.hasSign;
    if (belowRange)
        return overflow == Overflow::Saturate ? 0 : format.nanCode;
    if (value.significand == 0)
        return withSign(format, value.negative, 0);

    const int leadingZeros = std::countl_zero(value.significand);
    const uint64_t significand = value.significand << leadingZeros;
    const int exponent = value.exponent + 63 - leadingZeros;
    if (exponent < format.minExponent() && !format.hasSubnormals)
        return 0;

    const int binade = std::max(exponent, format.minExponent());
    const int dropped = 63 - format.mantissaBits + binade - exponent;
    uint64_t kept = 0;
    uint64_t fraction = 1;
    if (dropped < 64) {
        kept = significand >> dropped;
        fraction = significand << (64 - dropped);
    } else if (dropped < 128) {
        fraction = significand >> (dropped - 64);
        fraction |= (fraction << (dropped - 64)) != significand ? 1 : 0;
    }
    kept += roundsUp(kept, fraction) ? 1 : 0;

    // The hidden bit of `kept` adds 1 to the exponent field, and a carry out of the mantissa one more.
    uint64_t magnitude = (static_cast<uint64_t>(binade + format.bias - 1) << format.mantissaBits) + kept;
    if (magnitude > format.largestCode)
        magnitude = overflow == Overflow::Saturate ? format.largestCode : format.overflowCode();
    return withSign(format, value.negative, magnitude);
}

constexpr auto nearestEven = [](uint64_t kept, uint64_t fraction) {
    return fraction > (uint64_t{1} << 63) - (kept & 1);
};

} // namespace

bool isNanCode(const FloatFormat& format, uint64_t code) {
    const uint64_t magnitude = code & format.magnitudeMask();
    switch (format.specials) {
    case Specials::Ieee: return magnitude > format.overflowCode();
    case Specials::NanAllOnes:
    case Specials::None: return magnitude > format.largestCode;
    case Specials::NanNegativeZero: return code == format.nanCode;
    }
    return false;
}

double decodeFloat(const FloatFormat& format, uint64_t code) {
    const uint64_t magnitude = code & format.magnitudeMask();
    const double sign = (code & format.signMask()) != 0 ? -1.0 : 1.0;
    if (isNanCode(format, code))
        return std::copysign(std::numeric_limits<double>::quiet_NaN(), sign);
    if (magnitude > format.largestCode)
        return sign * std::numeric_limits<double>::infinity();
    if (format.type == DataType::Double)
        return std::bit_cast<double>(code);

    const int field = static_cast<int>(magnitude >> format.mantissaBits);
    const uint64_t hiddenBit = uint64_t{1} << format.mantissaBits;
    const bool normal = field != 0 || !format.hasSubnormals;
    const auto significand = static_cast<int64_t>((magnitude & (hiddenBit - 1)) | (normal ? hiddenBit : 0));
    const int exponent = std::max(field - format.bias, format.minExponent()) - format.mantissaBits;
    const auto powerOfTwo = std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
    return sign * static_cast<double>(significand) * powerOfTwo;
}

uint64_t encodeFloat(const FloatFormat& format, double value, Overflow overflow) {
    return std::isnan(value) ? encodeNan(format, value)
                             : encode(format, unpack(value), overflow, nearestEven);
}

uint64_t encodeInteger(const FloatFormat& format, bool negative, uint64_t magnitude, Overflow overflow) {
    return encode(format, {negative, magnitude, 0}, overflow, nearestEven);
}

uint64_t encodeStochastic(const FloatFormat& format, double value, uint32_t random, Overflow overflow) {
    if (std::isnan(value))
        return encodeNan(format, value);
    return encode(format, unpack(value), overflow,
                  [random](uint64_t, uint64_t fraction) { return (fraction >> 32) + random > UINT32_MAX; });
}

} // namespace roller
