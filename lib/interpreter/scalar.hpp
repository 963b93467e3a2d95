// One elementwise operation on one element, as docs/numerics.md defines it.
#pragma once

#include "lib/command/arith.hpp"

#include <roller/data_type.hpp>

#include <array>
#include <span>

namespace roller {

/// Values are bits, zero-extended; a Bool is 0 or 1. `operandType` is the type of the first operand.
uint64_t interpretArith(Arith op, DataType operandType, DataType resultType,
                        const std::array<uint64_t, 3>& operands);

struct Row {
    const uint64_t* first;
    int64_t stride;
};

/// The same for each element of `result`.
void interpretRow(Arith op, DataType operandType, DataType resultType, std::span<const Row> operands,
                  std::span<uint64_t> result);

} // namespace roller
