#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::ir {

/// The most operations that a kernel's control graph may start with.
inline constexpr int maxOperations = 100'000;

/// The graphs of a Command, on whole axes: no tiles, threads or loops yet. Operations that reach no output
/// are left out, and so are those of other stages. Throws CommandError if it must be cut, and LimitError if
/// it is too large.
Kernel translate(const Command& command, const ArgumentClass& arguments, Stage stage = {});

} // namespace roller::ir
