#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::ir {

/// The most operations that a kernel's control graph may start with.
inline constexpr int maxOperations = 100'000;

/// The graphs of a Command, on whole axes: no tiles, threads or loops yet. Operations that reach no output
/// are left out. Throws CommandError if it is not one kernel, and LimitError if it is too large.
Kernel translate(const Command& command, ArgumentClass arguments);

} // namespace roller::ir
