// The two ways to order a block.
#pragma once

#include "codegen/amdgpu/dependences.hpp"
#include "codegen/amdgpu/liveness.hpp"

namespace roller::codegen::amdgpu {

/// What is known of the registers in the order that selection gave.
struct RegisterRoom {
    const Timeline& timeline;
    std::span<const Interval> lives;
    std::array<std::vector<int>, 2> pressure; ///< of the scalar and the vector file
    std::array<int, 2> limits;
};

/// Keeps the given order, except that loads, and work that can fill a stall, move up while registers last.
void hoistLoads(Function& function, int block, const RegisterRoom& room);

/// Keeps the order of the matrix instructions, and that of all the others, and interleaves the two evenly.
/// Arithmetic may pass the first barrier, while the spare vector registers last.
void paceMatrixBlock(const Function& function, Block& block, Target target, int spareRegisters);

} // namespace roller::codegen::amdgpu
