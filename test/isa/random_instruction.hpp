// Random instructions of one opcode and form. Many are illegal: the encoder sorts them.
#pragma once

#include "isa/instruction.hpp"

#include <random>

namespace roller::test {

isa::Instruction randomInstruction(isa::Opcode opcode, isa::Form form, std::mt19937& random);

} // namespace roller::test
