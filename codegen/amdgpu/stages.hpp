// The stages of the AMDGPU back end. compile.cpp runs them in this order.
#pragma once

#include "codegen/amdgpu/machine.hpp"
#include "codegen/program/builder.hpp"
#include "lib/graph/kernel.hpp"

namespace roller::codegen::amdgpu {

Abilities abilitiesOf(Target target);

/// Instructions in SSA form, except that tuples and phis are put together by copies.
Function select(const ir::Kernel& kernel, const Program& program, bool sumsInAccumulators);

/// Removes arithmetic that nothing reads, such as what selection fused into its user.
void removeDeadCode(Function& function);

/// Makes one register of those that a copy or an accumulation joins, where their lives do not overlap.
void coalesce(Function& function);

/// Keeps the longest-lived scalars in vector registers, wherever more than `budget` are live.
void demoteScalars(Function& function, int budget);

/// Turns the copies that are left into moves.
void lowerCopies(Function& function);

/// Orders each block: loads as early as the registers allow, and all else evenly between matrix instructions.
void schedule(Function& function, Target target, int scalarBudget, int chainReserve);

class OutOfScalars : public ir::OutOfResources {
public:
    using OutOfResources::OutOfResources;
};

struct Allocation {
    std::vector<int> first;      ///< by virtual register
    std::array<int, 3> counts{}; ///< by File
};

/// Nothing is spilled: throws OutOfResources, saying what holds the registers.
Allocation allocate(const Function& function, const ir::Kernel& kernel);
/// Proves, by following values along every path, that each instruction reads what it should.
void checkAllocation(const Function& function, const Allocation& allocation);
void applyAllocation(Function& function, const Allocation& allocation);

/// An `s_waitcnt`, as loose as is safe, before each use of what a load brings and before each barrier.
void insertWaits(Function& function);

/// An `s_nop` wherever the hardware would not wait for a result by itself.
void insertWaitStates(Function& function, Target target);

/// The blocks in a row, with their branches resolved.
std::vector<MachineInstruction> layOut(const Function& function);

} // namespace roller::codegen::amdgpu
