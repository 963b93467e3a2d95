// Loads from and stores to LDS. The constant part of each address becomes the instruction's immediate.
#pragma once

#include "codegen/walk/global_access.hpp"

namespace roller::codegen {

Tile loadLds(WalkState& state, const ir::Operation& operation);
void storeLds(WalkState& state, const ir::Operation& operation, const Tile& data);
/// A direct StoreLDS together with its Load.
void storeLdsDirectly(WalkState& state, const ir::Operation& operation, GlobalAccess& load);

} // namespace roller::codegen
