// One AMDGPU instruction as a value: what the compiler builds, the encoder takes and the decoder gives.
#pragma once

#include "isa/opcode.hpp"

#include <array>
#include <cstdint>

namespace roller::isa {

/// Scalar registers with names, numbered as in the encoding. s0 to s101 come before them.
inline constexpr uint32_t vcc = 106, m0 = 124, exec = 126;

struct Operand {
    enum class Kind : uint8_t {
        None, ///< absent, or `off`
        Sgpr, ///< vcc, m0 and exec included
        Vgpr,
        Agpr,
        Constant, ///< the encoder picks the inline form where there is one, and otherwise a literal
        Special,  ///< a read-only source such as `src_scc` or `src_shared_base`, by its encoding
        Virtual,  ///< not yet allocated; only the compiler sees these
    };

    Kind kind = Kind::None;
    uint8_t count = 0; ///< consecutive 32-bit registers
    /// Virtual: the first of them, within the virtual register.
    /// Constant: 0, or from the decoder the source's encoding, where `value` alone would pick another.
    uint8_t first = 0;
    uint32_t value = 0; ///< the register's number, or the constant's bits

    bool operator==(const Operand&) const = default;
};

constexpr Operand sgpr(uint32_t number, uint8_t count = 1) {
    return {Operand::Kind::Sgpr, count, 0, number};
}
constexpr Operand vgpr(uint32_t number, uint8_t count = 1) {
    return {Operand::Kind::Vgpr, count, 0, number};
}
constexpr Operand agpr(uint32_t number, uint8_t count = 1) {
    return {Operand::Kind::Agpr, count, 0, number};
}
constexpr Operand constant(uint32_t bits) {
    return {Operand::Kind::Constant, 0, 0, bits};
}

/// Which of a VALU opcode's encodings is meant.
enum class Form : uint8_t {
    Shortest, ///< 32 bits where the operands and modifiers allow it, and otherwise VOP3
    Vop3,
    Sdwa,
    Dpp,
};

enum class SdwaSelect : uint8_t { Byte0, Byte1, Byte2, Byte3, Word0, Word1, Dword };

/// Bit n of a mask belongs to source n.
struct Modifiers {
    int32_t offset = 0;  ///< of a memory access; also the 16-bit immediate of SOPP and SOPK
    uint8_t offset1 = 0; ///< the second offset of `ds_read2` and `ds_write2`
    uint8_t neg = 0, abs = 0, negHi = 0, opSel = 0, opSelHi = 0, omod = 0;
    uint8_t cbsz = 0, abid = 0, blgp = 0;
    bool clamp = false;
    bool offen = false, idxen = false, lds = false;
    bool sc0 = false, sc1 = false, nt = false; ///< on gfx90a: glc, scc, slc

    SdwaSelect dstSel = SdwaSelect::Dword, src0Sel = SdwaSelect::Dword, src1Sel = SdwaSelect::Dword;
    uint8_t dstUnused = 0, sext = 0;

    uint16_t dppControl = 0;
    uint8_t rowMask = 0xF, bankMask = 0xF;
    bool boundControl = false;

    uint8_t truthTable = 0; ///< of `v_bitop3`

    bool operator==(const Modifiers&) const = default;
};

/// Operands stand in the order of the assembly text, those written in `dst` and those read in `src`.
/// A carry or mask in vcc is spelled out even where the encoding implies it.
struct Instruction {
    Opcode opcode{};
    Form form = Form::Shortest;
    std::array<Operand, 2> dst{};
    std::array<Operand, 5> src{};
    Modifiers modifiers{};

    bool operator==(const Instruction&) const = default;
};

} // namespace roller::isa
