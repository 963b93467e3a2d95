// The types that each elementwise operation takes in a Command.
#pragma once

#include "lib/command/arith.hpp"

#include <roller/data_type.hpp>

namespace roller {

enum class ArithForm : uint8_t {
    Internal,   ///< made only by the compiler
    Uniform,    ///< operands and result share an accepted type
    Comparison, ///< operands share an accepted type; the result is Bool
    Selection,  ///< a Bool, then as Uniform
    Conversion, ///< the user names the result's type, which must be accepted
    Hash,       ///< UInt32 from Float, UInt32, UInt32
};

struct ArithRule {
    std::string_view name;
    int operands;
    ArithForm form = ArithForm::Internal;
    bool (*accepts)(DataType) = nullptr;
};

ArithRule ruleOf(Arith op);

/// Integers of 8 bits or more, and floats of 16 or more.
bool hasArithmetic(DataType type);
/// Those and Bool.
bool hasEquality(DataType type);

} // namespace roller
