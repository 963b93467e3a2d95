// The rules that every instruction must keep, whether we encode it or someone else did.
#pragma once

#include "isa/instruction.hpp"

#include <stdexcept>

namespace roller::isa {

/// The encoder and decoder each turn this into the error that suits their caller.
struct IllegalInstruction : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Throws IllegalInstruction, giving the broken rule. What passes can be encoded with no bit lost.
void validate(const Instruction& instruction, Target target);

} // namespace roller::isa
