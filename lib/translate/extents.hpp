// The size of every axis of every value of a Command, as expressions of its arguments.
#pragma once

#include "lib/index/index.hpp"
#include "lib/translate/argument_class.hpp"

namespace roller::ir {

/// By tag, then axis.
using Extents = std::vector<std::vector<Index>>;

/// Sizes that the shape rules force to be equal in this class are the same expression.
Extents extentsOf(const Command& command, const ArgumentClass& arguments, IndexPool& pool);

/// A size or stride, with what its class says of it.
Index argumentIn(const ArgumentClass& arguments, int slot, IndexPool& pool);

/// Where a Slice starts or stops: a negative place counts from the end, and none lies outside.
Index placeIn(Index size, int64_t place, IndexPool& pool);

/// 0 where an axis of this size is broadcast, and otherwise 1.
Index isNotOne(Index size, IndexPool& pool);

} // namespace roller::ir
