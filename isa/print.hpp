// Instructions as text that LLVM's assembler turns into the bytes that our encoder gives.
#pragma once

#include "isa/instruction.hpp"

#include <string>

namespace roller::isa {

/// `v[4:7]`, `vcc`, `0x1234`; a virtual register is `%7` or `%7[2:3]`.
std::string toString(const Operand& operand);

/// Prints any instruction, legal or not. A branch goes to `label` if there is one, and otherwise by number.
std::string toString(const Instruction& instruction, Target target, std::string_view label = {});

} // namespace roller::isa
