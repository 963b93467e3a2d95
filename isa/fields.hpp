// Numbers and small rules of the encodings, shared by the validator, encoder, decoder and printer.
#pragma once

#include "isa/operands.hpp"

namespace roller::isa {

// Source encodings.
inline constexpr uint32_t sgprLimit = 102, inlineZero = 128, inlineSixtyFour = 192, inlineMinusSixteen = 208,
                          firstInlineFloat = 240, lastInlineFloat = 248, sdwaFollows = 249, dppFollows = 250,
                          firstVgpr = 256;
inline constexpr uint32_t noScalarBase = 0x7F;

// Where the short encodings' opcodes lie among those of VOP3.
inline constexpr uint32_t vop2InVop3 = 0x100, vop1InVop3 = 0x140, firstVop3Only = 0x1C0;

/// Bits 31:16 of the two words that load a scaled MFMA's scales.
inline constexpr uint32_t scalePrefix = 0xD3AC;

/// gfx90a has no `global_load_lds_*` opcodes: it sets a bit in the plain load, this much lower in number.
inline constexpr uint32_t gfx90aLdsLoadDistance = 22;

constexpr bool isSpecialSource(uint32_t encoding) {
    return (encoding >= sharedBase && encoding <= privateLimit) || (encoding >= vccz && encoding <= scc);
}

constexpr uint8_t sourceMask(const OpcodeInfo& row) {
    return static_cast<uint8_t>((1U << row.srcCount) - 1);
}

/// The constant of `v_fmamk_f32` and its kin, which is a literal whatever its value.
constexpr bool isAlwaysLiteral(const OperandInfo& operand) {
    return operand.accepts == OperandInfo::Constant;
}

/// A lane mask, which the short encodings take to be vcc.
constexpr bool isLaneMask(const OperandInfo& operand) {
    return operand.accepts == OperandInfo::Sgpr && operand.type == OperandType::B64;
}

constexpr bool hasCarryOut(const OpcodeInfo& row) {
    return isLaneMask(row.dst[1]);
}

/// Both operands are written; the second is encoded where a source would be.
constexpr bool isSwap(const OpcodeInfo& row) {
    return row.dstCount == 2 && row.srcCount == 0;
}

constexpr bool isScaled(const OpcodeInfo& row) {
    return row.encoding == Encoding::Mfma && row.srcCount == 5;
}

constexpr bool isMixed(Opcode opcode) {
    return opcode == Opcode::v_fma_mix_f32 || opcode == Opcode::v_fma_mixlo_f16 ||
           opcode == Opcode::v_fma_mixhi_f16;
}

/// In SDWA these select a source's byte and nothing else.
constexpr bool widensFp8(Opcode opcode) {
    return opcode == Opcode::v_cvt_f32_fp8 || opcode == Opcode::v_cvt_f32_bf8 ||
           opcode == Opcode::v_cvt_pk_f32_fp8 || opcode == Opcode::v_cvt_pk_f32_bf8;
}

constexpr bool isSixteenBit(OperandType type) {
    return type == OperandType::B16 || type == OperandType::F16 || type == OperandType::Bf16;
}

/// Where a memory instruction keeps each operand in `src`. The data of a load is absent.
struct MemoryOperands {
    unsigned address, base, offset, data;
};

constexpr MemoryOperands memoryOperands(const OpcodeInfo& row) {
    constexpr unsigned absent = 4;
    const unsigned hasData = row.has(Store | Atomic) ? 1 : 0;
    if (row.encoding == Encoding::Mubuf)
        return {hasData, hasData + 1, hasData + 2, hasData != 0 ? 0 : absent};
    if (row.encoding == Encoding::Smem)
        return {absent, hasData, hasData + 1, hasData != 0 ? 0 : absent};
    return {0, hasData + 1, absent, hasData != 0 ? 1 : absent};
}

/// The registers in the vector address of a buffer, flat, global or scratch instruction, if it has one.
constexpr uint8_t addressRegisters(const Instruction& instruction, const OpcodeInfo& row) {
    if (row.encoding == Encoding::Mubuf)
        return (instruction.modifiers.offen ? 1 : 0) + (instruction.modifiers.idxen ? 1 : 0);
    const bool hasBase = instruction.src[memoryOperands(row).base].kind != Operand::Kind::None;
    return hasBase || row.encoding == Encoding::Scratch ? 1 : 2;
}

} // namespace roller::isa
