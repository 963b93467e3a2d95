// The opcodes of gfx90a, gfx942 and gfx950, and what the instruction table says about each.
#pragma once

#include <roller/target.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace roller::isa {

/// Named as LLVM names them for gfx942, without `_e32` or `_e64`.
enum class Opcode : uint16_t {
#define OP(name, ...) name,
#define MFMA(name, ...) name,
#include "isa/table/opcodes.def"
    Count
};

inline constexpr size_t opcodeCount = static_cast<size_t>(Opcode::Count);

/// An opcode's shortest encoding. Most of Vop1, Vop2 and Vopc have VOP3, SDWA and DPP forms too.
enum class Encoding : uint8_t {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Mfma,
    Ds,
    Mubuf,
    Flat,
    Global,
    Scratch
};

/// Control is all of SOPP: branches, waits, barriers and the like.
enum class Unit : uint8_t { Salu, Smem, Valu, Mfma, Lds, Vmem, Control };

/// Decides what a constant means, and whether `neg` and `abs` apply. B is any integer; I64 is signed.
enum class OperandType : uint8_t {
    B16,
    F16,
    Bf16,
    B32,
    F32,
    B64,
    I64,
    F64,
    Pk16,
    PkF16,
    PkBf16,
    PkB32,
    PkF32
};

struct OperandInfo {
    /// Bit n stands for the nth Operand::Kind.
    enum Accepts : uint8_t { Off = 1, Sgpr = 2, Vgpr = 4, Agpr = 8, Constant = 16, Special = 32 };

    OperandType type = OperandType::B32;
    uint8_t count = 0; ///< registers; 0 where that depends on the instruction (addresses, f8f6f4's A and B)
    uint8_t accepts = Off;
};

enum Flag : uint32_t {
    Commutative = 1U << 0, ///< in the first two sources
    Transcendental = 1U << 1,
    Dot = 1U << 2,
    ReadsDst = 1U << 3, ///< accumulates, swaps, or keeps part of the old value
    ReadsScc = 1U << 4,
    WritesScc = 1U << 5,
    ReadsM0 = 1U << 6,
    WritesM0 = 1U << 7,
    ReadsVcc = 1U << 8,  ///< without naming it
    ReadsExec = 1U << 9, ///< set for every instruction that EXEC masks
    WritesExec = 1U << 10,
    Load = 1U << 11,
    Store = 1U << 12,
    Atomic = 1U << 13,
    ToLds = 1U << 14,       ///< `global_load_lds_*`; a buffer load has the `lds` modifier instead
    TwoOffsets = 1U << 15,  ///< `ds_read2` and its kin
    Transposes = 1U << 16,  ///< `ds_read_*_tr_*`
    Branch = 1U << 17,      ///< `offset` counts dwords from the next instruction
    NoImmediate = 1U << 18, ///< of a SOPP opcode
    NoVop3 = 1U << 19,      ///< of a Vop1 or Vop2 opcode
    IgnoresExec = 1U << 20,
    HasSdwa = 1U << 21,
    HasDpp = 1U << 22,
    HasClamp = 1U << 23,
    HasOmod = 1U << 24,
    HasOpSel = 1U << 25,  ///< in VOP3, where bit 3 selects within the destination
    HasNegAbs = 1U << 26, ///< on floating-point sources
    HasTruthTable = 1U << 27,
    SelectsByte = 1U << 28, ///< op_sel bits 3:2 pick the destination's byte, though there are two sources
    SignedImmediate = 1U << 29,
};

/// Fp8 and Bf8 are the target's own E4M3 and E5M2. F8f6f4 is chosen by `cbsz` for A and `blgp` for B.
enum class MatrixType : uint8_t { F64, F32, Xf32, F16, Bf16, I32, I8, Fp8, Bf8, F8f6f4 };

struct MatrixInfo {
    uint8_t m = 0, n = 0, k = 0, blocks = 0;
    MatrixType a{}, b{}, d{};
    std::array<uint8_t, allTargets.size()> passes{}; ///< for f8f6f4, with no 8-bit operand: see passesOf
};

/// Operands, as `dst; src`, where the assembly text leaves room for doubt:
///
///     v_add_co_u32  d, carry; a, b          v_addc_co_u32  d, carry; a, b, carry
///     v_cmp_*  mask; a, b                   v_fmamk_f32  d; a, constant, b
///     v_swap_b32, v_permlane*_swap  a, b;   v_mfma_scale_*  d; a, b, c, scale of a, scale of b
///     s_cmpk_*, s_setreg_b32  ; register    s_load_*  d; base, SGPR offset or none
///     ds_*  [d]; address, data...           global_*, scratch_*  [d]; address, [data], SGPR base or none
///     buffer_*  [d]; [data], address or none, descriptor, SGPR offset or constant
///
/// An atomic has a `d` exactly when `sc0` is set; for buffer and scalar atomics it starts where `data` does.
/// A load to LDS has no `d`. `v_fma_mix*` keeps its `abs` in `negHi`, as the encoding does. A permlane swap
/// keeps `fi` and `bound_ctrl` in bits 0 and 1 of `opSel`.
struct OpcodeInfo {
    static constexpr uint16_t absent = 0xFFFF;

    std::string_view name;
    Encoding encoding{};
    Unit unit{};
    uint8_t dstCount = 0, srcCount = 0;
    uint32_t flags = 0;
    std::array<uint16_t, allTargets.size()> number{}; ///< within the encoding, or `absent`
    std::array<OperandInfo, 2> dst{};
    std::array<OperandInfo, 5> src{};
    uint8_t accessBytes = 0; ///< for each lane, and for each of two offsets
    MatrixInfo matrix{};
    const char* gfx90aName = nullptr; ///< where that differs

    /// True if any of these flags is set.
    constexpr bool has(uint32_t anyOf) const { return (flags & anyOf) != 0; }
    constexpr bool hasShortForm() const { return encoding >= Encoding::Vop1 && encoding <= Encoding::Vopc; }
};

extern const std::array<OpcodeInfo, opcodeCount> opcodeTable;

inline const OpcodeInfo& info(Opcode opcode) {
    return opcodeTable[static_cast<size_t>(opcode)];
}

inline bool exists(Opcode opcode, Target target) {
    return info(opcode).number[static_cast<size_t>(target)] != OpcodeInfo::absent;
}

/// Takes gfx90a's spellings too. A linear search, for tests and tools.
std::optional<Opcode> findOpcode(std::string_view name);

std::string_view toString(Encoding encoding);

} // namespace roller::isa
