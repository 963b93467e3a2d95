// The reference for what a Command means. It shares no code with the compiler.
#pragma once

#include <roller/command.hpp>

namespace roller {

/// Runs the Command on host memory, after the same checks as a launch. Contractions sum in f64, and
/// mathematical functions are computed in f64; each then rounds once. It holds 8 bytes for each element of
/// each live value. A failed Assert throws DeviceError, as its trap does on a device, and nothing is stored.
void interpret(const Command& command, const RuntimeArguments& arguments);

} // namespace roller
