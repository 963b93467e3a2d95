// Operations in terms of simpler ones, written once for every back end. Builder::arith comes here for
// whatever its back end does not select, and each step of an expansion goes through Builder::arith again.
#pragma once

#include "codegen/program/builder.hpp"

namespace roller::codegen {

Value expand(Arith op, Type type, std::span<const Value> operands);

// The parts of `expand`. They take scalars, except where noted.
Value expandInteger(Arith op, Type type, std::span<const Value> operands);
/// Takes vectors too, so that a target's packed instructions serve the steps.
Value expandFloat(Arith op, Type type, std::span<const Value> operands);
Value expandConversion(Arith op, Type type, std::span<const Value> operands);
Value expandRandom(Arith op, std::span<const Value> operands);

[[noreturn]] void noExpansion(Arith op, Type type, std::span<const Value> operands);

} // namespace roller::codegen
