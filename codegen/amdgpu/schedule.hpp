// The ways to order a block.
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

/// A rough count of the wait states between a step's result and its use; insertWaitStates has the exact one.
int delayOf(const Function& function, const Block& block, const Step& step);
/// Whether it goes through LDS without touching its memory.
inline bool exchangesLanes(const MachineInstruction& instruction) {
    return instruction.opcode == isa::Opcode::ds_swizzle_b32 ||
           instruction.opcode == isa::Opcode::ds_bpermute_b32;
}

/// For a block in which arithmetic uses the result of one matrix instruction and feeds another. It leaves
/// `reserve` of the vector registers unused.
void interleaveChain(Function& function, int block, RegisterRoom room, int reserve, Target target);

/// Keeps the given order, except that loads, and work that can fill a stall, move up while registers last.
void hoistLoads(Function& function, int block, const RegisterRoom& room);

/// Keeps the order of the matrix instructions, and that of all the others, and interleaves the two evenly.
/// Arithmetic may pass the first barrier, while the spare vector registers last.
void paceMatrixBlock(const Function& function, Block& block, Target target, int spareRegisters);

} // namespace roller::codegen::amdgpu
