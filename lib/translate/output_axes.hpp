#pragma once

#include "lib/command/node.hpp"

#include <map>

namespace roller::ir {

/// For each Store and Assert, the kernel's axis for each of its own. The outputs share one set of axes, so
/// that one pass over them writes all. Axes that come from the same value are paired; others count from the
/// last.
std::map<int, std::vector<int>> outputAxesOf(std::span<const Node> nodes);

} // namespace roller::ir
