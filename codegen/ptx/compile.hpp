// PTX for a lowered kernel. The driver allocates registers and schedules, so this only selects and prints.
#pragma once

#include "codegen/program/program.hpp"
#include "lib/graph/kernel.hpp"

namespace roller::codegen::ptx {

struct Entry {
    std::string name; ///< with `_` for each character that PTX does not allow
    std::string text;
    std::vector<KernelArgument> arguments;
    int argumentBytes = 0;
};

/// With `comments`, each run of instructions says which operation it comes from. Throws OutOfResources.
Entry compile(ir::Kernel& kernel, std::string_view name, bool comments);

/// What a module has before its entries.
inline constexpr std::string_view moduleHeader =
    "// Made by roller. Each entry waits for the earlier work of its stream.\n.version 8.4\n.target "
    "sm_90a\n.address_size 64\n";

} // namespace roller::codegen::ptx
