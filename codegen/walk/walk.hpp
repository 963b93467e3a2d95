#pragma once

#include "codegen/program/builder.hpp"
#include "lib/graph/kernel.hpp"

namespace roller::codegen {

/// Unrolls a lowered kernel into what one of its threads does.
Program walk(ir::Kernel& kernel, const Abilities& abilities);

} // namespace roller::codegen
