// The note's tables of values: an Evaluator's steps, by name. Each entry is `[name, operands...,
// literals...]`, where an operand is the place of an earlier entry.
#pragma once

#include "isa/message_pack.hpp"
#include "lib/index/evaluator.hpp"

#include <roller/command.hpp>

namespace roller::saved {

/// Writes the entry `values`, and returns the place in it of each of the evaluator's results. The evaluator's
/// inputs are the Command's slots, and then the workspace's address.
std::vector<int> packValues(isa::notes::Writer& writer, const ir::Evaluator& evaluator,
                            const Command& command);

/// The reverse, from the map that has that entry. Throws CodeObjectError.
ir::Evaluator unpackValues(const isa::notes::Map& owner, std::vector<int> results, const Command& command,
                           bool knowsWorkspace = false);

/// The place of a tensor or scalar among the Command's arguments.
int argumentNumberOf(const Command& command, int tag);

} // namespace roller::saved
