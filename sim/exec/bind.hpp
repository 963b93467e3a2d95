// Each unit turns one of its instructions into an action. An empty action means that it is not modelled.
#pragma once

#include "sim/program.hpp"

namespace roller::sim {

Action bindScalarAlu(const isa::Instruction& instruction);
/// Branches, waits, barriers, and the scalar instructions that touch the program counter or a mode.
Action bindControl(const isa::DecodedInstruction& decoded, const Program& program);
Action bindVectorAlu(const isa::Instruction& instruction, const Program& program);
/// Instructions that move values between lanes, those of the LDS unit included.
Action bindLaneExchange(const isa::Instruction& instruction, const Program& program);
/// Conversions from and to 8 bits or fewer, and stochastic ones.
Action bindNarrowConversion(const isa::Instruction& instruction, const Program& program);
Action bindMatrix(const isa::Instruction& instruction, const Program& program);
Action bindScalarMemory(const isa::Instruction& instruction);
Action bindLds(const isa::Instruction& instruction, const Program& program);
Action bindVectorMemory(const isa::Instruction& instruction, const Program& program);

} // namespace roller::sim
