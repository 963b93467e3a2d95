// Loads from and stores to LDS. The constant part of each address becomes the instruction's immediate.
#pragma once

#include "codegen/walk/site.hpp"
#include "codegen/walk/tile.hpp"

namespace roller::codegen {

Tile loadLds(WalkState& state, const ir::Operation& operation);
void storeLds(WalkState& state, const ir::Operation& operation, const Tile& data);

} // namespace roller::codegen
