// What an instruction's operands and immediates mean: constants, wait counts, and the registers it touches.
#pragma once

#include "isa/instruction.hpp"

namespace roller::isa {

/// Encodings of Operand::Kind::Special.
inline constexpr uint32_t sharedBase = 235, sharedLimit = 236, privateBase = 237, privateLimit = 238,
                          vccz = 251, execz = 252, scc = 253;

constexpr Operand special(uint32_t encoding) {
    return {Operand::Kind::Special, 1, 0, encoding};
}

/// The source encoding that says a literal follows.
inline constexpr uint32_t literalEncoding = 255;

/// The source encoding of a constant: an inline form, or `literalEncoding`.
/// `bits` is the high half of an F64. It is the low half of a 64-bit integer, which is sign-extended if it is
/// inline or I64, and otherwise zero-extended.
uint32_t constantEncoding(uint32_t bits, OperandType type);

inline bool isInlineConstant(uint32_t bits, OperandType type = OperandType::B32) {
    return constantEncoding(bits, type) != literalEncoding;
}

inline uint32_t constantEncoding(const Operand& operand, OperandType type) {
    return operand.first != 0 ? operand.first : constantEncoding(operand.value, type);
}

/// The Constant that an inline encoding, or a literal with these bits, stands for.
Operand decodeConstant(uint32_t encoding, uint32_t literal, OperandType type);

/// What the ALU receives for a Constant: 64 bits for B64, I64 and F64, and otherwise 32.
uint64_t constantValue(const Operand& operand, OperandType type);

/// The operands of `s_waitcnt`. Each default is the counter's largest value, which waits for nothing.
struct WaitCounts {
    static constexpr uint32_t maxVm = 63, maxLgkm = 15, maxExp = 7;

    uint32_t vm = maxVm, lgkm = maxLgkm, exp = maxExp;

    bool operator==(const WaitCounts&) const = default;
};

/// For `modifiers.offset`. Throws InternalError for a count that does not fit: the caller must clamp.
int32_t waitImmediate(WaitCounts counts);

constexpr WaitCounts waitCounts(int32_t immediate) {
    const auto bits = static_cast<uint32_t>(immediate);
    return {.vm = (bits & 15) | (bits >> 10 & 0x30), .lgkm = bits >> 8 & 15, .exp = bits >> 4 & 7};
}

/// Passes of four cycles that an MFMA takes.
unsigned passesOf(const Instruction& instruction, Target target);

/// Registers of an f8f6f4 operand whose format (`cbsz` or `blgp`) is E4M3, E5M2, E2M3, E3M2 or E2M1.
constexpr uint8_t f8f6f4Registers(uint8_t format) {
    return format < 2 ? 8 : format < 4 ? 6 : 4;
}

inline bool loadsToLds(const Instruction& instruction) {
    return instruction.modifiers.lds || info(instruction.opcode).has(ToLds);
}

/// True where the old value of a destination can show in the new one, leaving aside lanes that EXEC masks.
inline bool readsDst(const Instruction& instruction) {
    constexpr uint8_t unusedPreserve = 2;
    const Modifiers& modifiers = instruction.modifiers;
    if (instruction.form == Form::Sdwa && modifiers.dstUnused == unusedPreserve &&
        modifiers.dstSel != SdwaSelect::Dword)
        return true;
    if (instruction.form == Form::Dpp &&
        (!modifiers.boundControl || modifiers.rowMask != 0xF || modifiers.bankMask != 0xF))
        return true;
    return info(instruction.opcode).has(ReadsDst);
}

constexpr bool isRegister(const Operand& operand) {
    return operand.kind != Operand::Kind::None && operand.kind != Operand::Kind::Constant;
}

/// Calls `visit(const Operand&)` for each run of registers read, named or not, virtual ones included.
/// SCC is `special(scc)`.
template <class Visitor>
void forEachRead(const Instruction& instruction, Visitor&& visit) {
    const OpcodeInfo& row = info(instruction.opcode);
    for (unsigned index = 0; index < row.srcCount; ++index) {
        const Operand& source = instruction.src[index];
        if (source.kind == Operand::Kind::Special && (source.value == vccz || source.value == execz))
            visit(sgpr(source.value == vccz ? vcc : exec, 2));
        else if (isRegister(source))
            visit(source);
    }
    if (readsDst(instruction)) {
        visit(instruction.dst[0]);
        if (row.srcCount == 0 && row.dstCount == 2)
            visit(instruction.dst[1]);
    }
    if (row.has(ReadsExec))
        visit(sgpr(exec, 2));
    if (row.has(ReadsVcc))
        visit(sgpr(vcc, 2));
    if (row.has(ReadsScc))
        visit(special(scc));
    if (row.has(ReadsM0) || instruction.modifiers.lds)
        visit(sgpr(m0));
}

/// As forEachRead, for the registers written.
template <class Visitor>
void forEachWrite(const Instruction& instruction, Visitor&& visit) {
    const OpcodeInfo& row = info(instruction.opcode);
    for (const Operand& destination : instruction.dst)
        if (isRegister(destination))
            visit(destination);
    if (row.has(WritesExec))
        visit(sgpr(exec, 2));
    if (row.has(WritesScc))
        visit(special(scc));
    if (row.has(WritesM0))
        visit(sgpr(m0));
}

} // namespace roller::isa
