// Operations in terms of simpler ones, written once for every back end. Builder::arith comes here for
// whatever its back end does not select, and each step of an expansion goes through Builder::arith again.
#pragma once

#include "codegen/program/builder.hpp"
#include "lib/formats/format.hpp"

namespace roller::codegen {

Value expand(Arith op, Type type, std::span<const Value> operands);

/// How many neighbouring elements to hand to Builder::arith at once, for the shortest code.
int bestWidth(Arith op, DataType result, DataType operand);

/// A shorter way to a product or conversion of values that came from narrow floats, if there is one.
std::optional<Value> fuseDequantization(Arith op, Type type, std::span<const Value> operands);
/// Keeps what `fuseDequantization` needs to know about the result.
void noteDequantization(Arith op, Value result, std::span<const Value> operands);

// The parts of `expand` that take scalars.
Value expandInteger(Arith op, Type type, std::span<const Value> operands);
Value expandDivision(Arith op, Value dividend, Value divisor);
Value expandRandom(Arith op, std::span<const Value> operands);

// These take vectors too, so that a target's packed instructions serve the steps.
Value expandFloat(Arith op, Type type, std::span<const Value> operands);
/// Rsqrt to Cos2Pi, of Float.
Value expandFunction(Arith op, Value x);
Value expandConversion(Arith op, Type type, std::span<const Value> operands);
/// From a narrow float, to Float or to a 16-bit float that holds every value of it.
Value widen(Value codes, DataType to);
/// From Float to a narrow float, or with `random` also to a 16-bit one.
Value narrow(Value x, DataType to, Overflow overflow, std::optional<Value> random = {});
/// One element of `codes` times `scale`, by ConvertScaled, if the back end has that for such a vector.
std::optional<Value> scaledElement(Value codes, int lane, Value scale, DataType to);

[[noreturn]] void noExpansion(Arith op, Type type, std::span<const Value> operands);

inline bool isNarrowFloat(DataType type) {
    return type >= DataType::FP8;
}
inline bool isConversion(Arith op) {
    return op == Arith::Convert || op == Arith::ConvertNonSaturating || op == Arith::ConvertStochastic;
}

} // namespace roller::codegen
