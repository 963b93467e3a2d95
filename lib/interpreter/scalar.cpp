// Integers are computed in 64 bits and then wrapped. Floats are computed in double and then rounded: for
// +, -, *, / and sqrt that equals one rounding, since double has more than twice the bits of any narrower
// type.
#include "lib/interpreter/scalar.hpp"

#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"
#include "lib/formats/random.hpp"

#include <cmath>
#include <compare>
#include <functional>
#include <numbers>

namespace roller {
namespace {

uint64_t integerArith(Arith op, DataType type, uint64_t aBits, uint64_t bBits) {
    const uint64_t a = widenInteger(type, aBits);
    const uint64_t b = widenInteger(type, bBits);
    const bool aNegative = isSigned(type) && a >> 63 != 0;
    const bool bNegative = isSigned(type) && b >> 63 != 0;
    const auto negateIf = [](bool negate, uint64_t value) { return negate ? -value : value; };
    const uint64_t aMagnitude = negateIf(aNegative, a);
    const uint64_t bMagnitude = negateIf(bNegative, b);
    const bool aIsLess = aNegative != bNegative ? aNegative : a < b;
    const uint64_t count = b & (bitsOf(type) - 1);
    switch (op) {
    case Arith::Add: return a + b;
    case Arith::Sub: return a - b;
    case Arith::Mul: return a * b;
    case Arith::Div: return negateIf(aNegative != bNegative, b == 0 ? UINT64_MAX : aMagnitude / bMagnitude);
    case Arith::Rem: return b == 0 ? a : negateIf(aNegative, aMagnitude % bMagnitude);
    case Arith::Neg: return -a;
    case Arith::Abs: return aMagnitude;
    case Arith::Min: return aIsLess ? a : b;
    case Arith::Max: return aIsLess ? b : a;
    case Arith::And: return a & b;
    case Arith::Or: return a | b;
    case Arith::Xor: return a ^ b;
    case Arith::Not: return ~a;
    case Arith::ShiftLeft: return a << count;
    case Arith::ShiftRight: return aNegative ? ~(~a >> count) : a >> count;
    default: bug("the interpreter has no integer {}", toString(op));
    }
}

/// a * b + c for types narrower than double, where the product is exact. An inexact sum gets an odd last bit,
/// so that it cannot look like a tie to the rounding that follows.
double fmaRoundedToOdd(double a, double b, double c) {
    const double product = a * b;
    const double sum = product + c;
    const double partOfC = sum - product;
    const double error = (product - (sum - partOfC)) + (c - partOfC);
    if (!std::isfinite(sum) || error == 0 || (std::bit_cast<uint64_t>(sum) & 1) != 0)
        return sum;
    return std::nextafter(sum, std::copysign(HUGE_VAL, error));
}

double floatArith(Arith op, DataType type, double a, double b, double c) {
    const bool aIsLess = a < b || (a == b && std::signbit(a));
    switch (op) {
    case Arith::Add: return a + b;
    case Arith::Sub: return a - b;
    case Arith::Mul: return a * b;
    case Arith::Div: return a / b;
    case Arith::Min: return std::isnan(b) || aIsLess ? a : b;
    case Arith::Max: return std::isnan(a) || aIsLess ? b : a;
    case Arith::Fma: return type == DataType::Double ? std::fma(a, b, c) : fmaRoundedToOdd(a, b, c);
    case Arith::Sqrt: return std::sqrt(a);
    case Arith::Rsqrt: return 1 / std::sqrt(a);
    case Arith::Exp: return std::exp(a);
    case Arith::Exp2: return std::exp2(a);
    case Arith::ApproxExp2: return a < -126 ? 0 : std::exp2(a);
    case Arith::Log: return std::log(a);
    case Arith::Tanh: return std::tanh(a);
    case Arith::Erf: return std::erf(a);
    case Arith::Sigmoid: return 1 / (1 + std::exp(-a));
    case Arith::Gelu: return a / 2 * std::erfc(-a / std::numbers::sqrt2);
    case Arith::Silu: return a / (1 + std::exp(-a));
    // As a sine, so that the zeros are exact.
    case Arith::Cos2Pi: return std::sin(2 * std::numbers::pi * (0.25 - std::abs(std::remainder(a, 1.0))));
    default: bug("the interpreter has no floating-point {}", toString(op));
    }
}

std::partial_ordering compare(DataType type, uint64_t a, uint64_t b) {
    if (isFloat(type))
        return toDouble(type, a) <=> toDouble(type, b);
    if (isSigned(type))
        return static_cast<int64_t>(widenInteger(type, a)) <=> static_cast<int64_t>(widenInteger(type, b));
    return a <=> b;
}

/// The host's own arithmetic, for the operations that long jobs spend their time in.
template <class Function>
void combineFloats(Row a, Row b, std::span<uint64_t> result, Function function) {
    const auto at = [](Row row, int64_t i) {
        return std::bit_cast<float>(static_cast<uint32_t>(row.first[i * row.stride]));
    };
    for (int64_t i = 0; i < std::ssize(result); ++i)
        result[i] = std::bit_cast<uint32_t>(function(at(a, i), at(b, i)));
}

} // namespace

void interpretRow(Arith op, DataType operandType, DataType resultType, std::span<const Row> operands,
                  std::span<uint64_t> result) {
    if (resultType == DataType::Float) {
        switch (op) {
        case Arith::Add: combineFloats(operands[0], operands[1], result, std::plus()); return;
        case Arith::Sub: combineFloats(operands[0], operands[1], result, std::minus()); return;
        case Arith::Mul: combineFloats(operands[0], operands[1], result, std::multiplies()); return;
        default: break;
        }
    }
    for (int64_t i = 0; i < std::ssize(result); ++i) {
        std::array<uint64_t, 3> bits{};
        for (size_t j = 0; j < operands.size(); ++j)
            bits[j] = operands[j].first[i * operands[j].stride];
        result[i] = interpretArith(op, operandType, resultType, bits);
    }
}

uint64_t interpretArith(Arith op, DataType operandType, DataType resultType,
                        const std::array<uint64_t, 3>& operands) {
    const auto [a, b, c] = operands;
    switch (op) {
    case Arith::Equal: return std::is_eq(compare(operandType, a, b));
    case Arith::NotEqual: return std::is_neq(compare(operandType, a, b));
    case Arith::Less: return std::is_lt(compare(operandType, a, b));
    case Arith::LessEqual: return std::is_lteq(compare(operandType, a, b));
    case Arith::Greater: return std::is_gt(compare(operandType, a, b));
    case Arith::GreaterEqual: return std::is_gteq(compare(operandType, a, b));
    case Arith::Select: return a != 0 ? b : c;
    case Arith::Convert: return convertBits(operandType, resultType, a);
    case Arith::ConvertNonSaturating: return convertBits(operandType, resultType, a, Overflow::NonSaturate);
    case Arith::ConvertStochastic:
        return encodeStochastic(formatOf(resultType), toDouble(operandType, a), b,
                                defaultOverflow(formatOf(resultType)));
    case Arith::Bitcast: return a;
    case Arith::RoundingHash: return roundingHashOf(a, b, c);
    default: break;
    }

    const DataType type = resultType;
    if (!isFloat(type))
        return integerArith(op, type, a, b) & valueMask(type);
    if (op == Arith::Neg)
        return a ^ formatOf(type).signMask();
    if (op == Arith::Abs)
        return a & formatOf(type).magnitudeMask();
    return fromDouble(type, floatArith(op, type, toDouble(type, a), toDouble(type, b), toDouble(type, c)));
}

} // namespace roller
