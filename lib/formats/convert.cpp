#include "lib/formats/convert.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <limits>

namespace roller {
namespace {

bool isNegativeInteger(DataType type, uint64_t bits) {
    return isSigned(type) && static_cast<int64_t>(widenInteger(type, bits)) < 0;
}

uint64_t truncateToInteger(DataType type, double value) {
    if (std::isnan(value))
        return 0;
    const uint64_t mask = valueMask(type);
    const uint64_t largest = isSigned(type) ? mask >> 1 : mask;
    // Exact, or rounded up to the next power of two: either way, the first value to saturate.
    const auto limit = static_cast<double>(largest);
    if (value >= limit)
        return largest;
    if (value >= 0)
        return static_cast<uint64_t>(value);
    if (!isSigned(type))
        return 0;
    return value <= -limit - 1 ? largest + 1 : static_cast<uint64_t>(static_cast<int64_t>(value)) & mask;
}

uint64_t fromFloat(DataType to, double value, std::optional<Overflow> overflow) {
    if (to == DataType::Bool)
        return value != 0 ? 1 : 0;
    if (!isFloat(to))
        return truncateToInteger(to, value);
    return encodeFloat(formatOf(to), value, overflow.value_or(defaultOverflow(formatOf(to))));
}

/// Every value of every type, exactly.
long double exactValue(Number number) {
    static_assert(std::numeric_limits<long double>::digits >= 64);
    if (isFloat(number.type))
        return toDouble(number.type, number.bits);
    const uint64_t wide = widenInteger(number.type, number.bits);
    return isNegativeInteger(number.type, number.bits) ? -static_cast<long double>(-wide) : wide;
}

} // namespace

uint64_t valueMask(DataType type) {
    return type == DataType::Bool ? 1 : ~uint64_t{0} >> (64 - bitsOf(type));
}

uint64_t widenInteger(DataType type, uint64_t bits) {
    const int unused = 64 - bitsOf(type);
    return isSigned(type) ? static_cast<uint64_t>(static_cast<int64_t>(bits << unused) >> unused) : bits;
}

uint64_t convertBits(DataType from, DataType to, uint64_t bits, std::optional<Overflow> overflow) {
    if (from == to)
        return bits;
    if (isFloat(from))
        return fromFloat(to, toDouble(from, bits), overflow);
    if (to == DataType::Bool)
        return bits != 0 ? 1 : 0;
    const uint64_t wide = widenInteger(from, bits);
    if (!isFloat(to))
        return wide & valueMask(to);
    const bool negative = isNegativeInteger(from, bits);
    return encodeInteger(formatOf(to), negative, negative ? -wide : wide,
                         overflow.value_or(defaultOverflow(formatOf(to))));
}

double toDouble(DataType type, uint64_t bits) {
    if (isFloat(type))
        return decodeFloat(formatOf(type), bits);
    return std::bit_cast<double>(convertBits(type, DataType::Double, bits));
}

uint64_t fromDouble(DataType type, double value) {
    return fromFloat(type, value, {});
}

std::optional<uint64_t> numberAs(DataType type, Number number) {
    if ((number.bits & ~valueMask(number.type)) != 0)
        return {};
    const uint64_t bits = convertBits(number.type, type, number.bits);
    if (type == number.type || isFloat(type) || exactValue({type, bits}) == exactValue(number))
        return bits;
    return {};
}

std::string toString(Number number) {
    if ((number.bits & ~valueMask(number.type)) != 0)
        return fmt::format("the {} code {:#x}", toString(number.type), number.bits);
    if (isFloat(number.type))
        return fmt::format("{}", toDouble(number.type, number.bits));
    const uint64_t wide = widenInteger(number.type, number.bits);
    return isSigned(number.type) ? std::to_string(static_cast<int64_t>(wide)) : std::to_string(wide);
}

} // namespace roller
