#pragma once

#include "codegen/amdgpu/machine.hpp"
#include "isa/code_object.hpp"
#include "lib/graph/kernel.hpp"

namespace roller::codegen::amdgpu {

struct MachineKernel {
    isa::Kernel kernel;
    std::vector<KernelArgument> arguments;
    int argumentBytes = 0;
    std::vector<int> origins; ///< by instruction: the operation that it comes from
};

/// Machine code for a lowered kernel. Throws OutOfResources.
MachineKernel compile(ir::Kernel& kernel, const std::string& name, bool validate);

/// For each instruction as scheduled, before waits are added.
struct RegisterUse {
    std::array<std::vector<int>, 3> live; ///< by File
    std::vector<int> origins;
    std::vector<std::pair<int, int>> loops; ///< each one's first instruction, and the one after its last
};
RegisterUse registerUseOf(ir::Kernel& kernel);

/// Says above each run of instructions which operation it comes from.
void addComments(MachineKernel& machine, const ir::Kernel& kernel);

} // namespace roller::codegen::amdgpu
