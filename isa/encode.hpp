// Instructions to machine code.
#pragma once

#include "isa/instruction.hpp"

#include <span>
#include <vector>

namespace roller::isa {

/// Appends one to four words. Throws InternalError, and appends nothing, for an instruction that the target
/// cannot run as written: a field out of range, a wrong or misaligned operand, a modifier that the opcode
/// lacks, a literal in VOP3, or two scalar sources in a vector instruction.
void encode(const Instruction& instruction, Target target, std::vector<uint32_t>& words);

std::vector<uint32_t> encode(std::span<const Instruction> instructions, Target target);

/// In bytes, the same on every target. Needs allocated registers, since naming vcc can allow a shorter form.
uint32_t sizeOf(const Instruction& instruction);

/// For a VALU instruction with Form::Shortest: true if it takes the Vop1, Vop2 or Vopc encoding.
bool fitsShortForm(const Instruction& instruction);

} // namespace roller::isa
