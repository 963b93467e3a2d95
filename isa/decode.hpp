// Machine code to instructions.
#pragma once

#include "isa/instruction.hpp"

#include <span>
#include <vector>

namespace roller::isa {

struct DecodedInstruction {
    Instruction instruction; ///< encodes to the same meaning; Form::Vop3 only where a short form would fit
    uint32_t size = 0;       ///< in bytes
    uint64_t address = 0;

    uint64_t next() const { return address + size; }
    /// Of an opcode with the Branch flag.
    uint64_t branchTarget() const { return next() + 4 * int64_t{instruction.modifiers.offset}; }
};

/// Decodes the instruction at the start of `bytes`, which lies at `address`. Throws CodeObjectError, naming
/// the address, words and encoding, if it is unknown, cut short, or breaks a rule that the encoder checks.
DecodedInstruction decode(std::span<const uint8_t> bytes, Target target, uint64_t address = 0);

std::vector<DecodedInstruction> decodeAll(std::span<const uint8_t> bytes, Target target,
                                          uint64_t address = 0);

} // namespace roller::isa
