// A kernel as AMDGPU instructions in basic blocks, on virtual registers until they are allocated.
#pragma once

#include "codegen/program/program.hpp"
#include "isa/operands.hpp"
#include "lib/index/index.hpp"

#include <span>
#include <vector>

namespace roller::codegen::amdgpu {

enum class File : uint8_t { Scalar, Vector, Accumulator };
inline constexpr std::array<int, 3> fileSizes{102, 256, 256};

struct VirtualRegister {
    File file = File::Vector;
    uint8_t size = 1;
    int16_t fixed = -1; ///< the register in which the hardware hands it over
    int loop = -1;      ///< that carries it round, for a phi
    int firstPiece = 0; ///< each 32-bit piece of each virtual register has a number
};

/// The multiple at which a run of registers must start.
constexpr int alignmentOf(File file, int size) {
    return size == 1 ? 1 : file == File::Scalar && size > 2 ? 4 : 2;
}

struct MachineInstruction : isa::Instruction {
    int origin = 0;       ///< the control graph's operation
    bool isCopy = false;  ///< of `src[0]` to `dst[0]`, of any size and between any files
    bool isGlued = false; ///< to the next: they share SCC, VCC or EXEC, and move as one

    isa::Unit unit() const { return isa::info(opcode).unit; }
    /// Into registers. A load to LDS counts as a store.
    bool isLoad() const { return isa::info(opcode).has(isa::Load) && !modifiers.lds; }
    bool writesM0() const { return dst[0] == isa::sgpr(isa::m0); }
    bool isArithmetic() const { return isCopy || unit() == isa::Unit::Salu || unit() == isa::Unit::Valu; }
};

struct Block {
    std::vector<MachineInstruction> code;
    int target = -1; ///< of the branch that ends it
    bool fallsThrough = true;
    int loop = -1; ///< the innermost that it is in
};

struct Loop {
    int firstBlock = 0, lastBlock = 0;
    int parent = -1;
};

using codegen::KernelArgument;

struct Function {
    std::vector<Block> blocks;
    std::vector<Loop> loops;
    std::vector<VirtualRegister> registers;
    int pieceCount = 0;
    std::vector<KernelArgument> arguments;
    int argumentBytes = 0;

    /// An operand for the whole of a new register.
    isa::Operand addRegister(File file, int size) {
        registers.push_back({.file = file, .size = static_cast<uint8_t>(size), .firstPiece = pieceCount});
        pieceCount += size;
        return {isa::Operand::Kind::Virtual, static_cast<uint8_t>(size), 0,
                static_cast<uint32_t>(registers.size() - 1)};
    }
    File fileOf(const isa::Operand& operand) const { return registers[operand.value].file; }
    int pieceOf(const isa::Operand& operand) const {
        return registers[operand.value].firstPiece + operand.first;
    }
};

constexpr bool isVirtual(const isa::Operand& operand) {
    return operand.kind == isa::Operand::Kind::Virtual;
}

/// Some of an operand's registers.
constexpr isa::Operand partOf(isa::Operand operand, int first, int count = 1) {
    operand.first += first;
    operand.count = static_cast<uint8_t>(count);
    return operand;
}

inline MachineInstruction copyInstruction(isa::Operand to, isa::Operand from, int origin) {
    return {{.opcode = isa::Opcode::v_mov_b32, .dst = {to}, .src = {from}}, origin, true};
}

/// All of a source, except where op_sel has a packed instruction read one register of a pair.
inline isa::Operand partRead(const MachineInstruction& instruction, size_t position) {
    const isa::Operand& source = instruction.src[position];
    const int half = instruction.modifiers.opSel >> position & 1;
    const bool readsHalf = source.count == 2 && half == (instruction.modifiers.opSelHi >> position & 1) &&
                           isa::info(instruction.opcode).src[position].type == isa::OperandType::PkF32;
    return readsHalf ? partOf(source, half) : source;
}

/// Calls `visit(piece)` for each piece of a virtual register that the instruction reads.
void forEachPieceRead(const Function& function, const MachineInstruction& instruction, auto&& visit) {
    const auto pieces = [&](const isa::Operand& operand) {
        if (isVirtual(operand))
            for (int piece = function.pieceOf(operand), end = piece + operand.count; piece < end; ++piece)
                visit(piece);
    };
    for (size_t at = 0; at < instruction.src.size(); ++at)
        pieces(partRead(instruction, at));
    if (isa::readsDst(instruction))
        for (const isa::Operand& destination : instruction.dst)
            pieces(destination);
}

void forEachPieceWritten(const Function& function, const MachineInstruction& instruction, auto&& visit) {
    for (const isa::Operand& operand : instruction.dst)
        if (isVirtual(operand))
            for (int piece = function.pieceOf(operand), end = piece + operand.count; piece < end; ++piece)
                visit(piece);
}

/// The end of the glued group that starts at `first`.
inline size_t groupEnd(std::span<const MachineInstruction> code, size_t first) {
    while (code[first].isGlued)
        ++first;
    return first + 1;
}

} // namespace roller::codegen::amdgpu
