// Builds the instruction table from its rows at compile time.
#include "isa/opcode.hpp"

#include <algorithm>
#include <initializer_list>

namespace roller::isa {
namespace {

using enum OperandInfo::Accepts;
using Type = OperandType;
using Operands = std::initializer_list<OperandInfo>;

constexpr uint8_t scalarSource = Sgpr | Constant | Special, anySource = scalarSource | Vgpr;

// Values. The row's encoding narrows what they accept.
constexpr OperandInfo b16{Type::B16, 1, anySource}, f16{Type::F16, 1, anySource},
    bf16{Type::Bf16, 1, anySource}, b32{Type::B32, 1, anySource}, f32{Type::F32, 1, anySource},
    b64{Type::B64, 2, anySource}, i64{Type::I64, 2, anySource}, f64{Type::F64, 2, anySource},
    pk16{Type::Pk16, 1, anySource}, pkF16{Type::PkF16, 1, anySource}, pkBf16{Type::PkBf16, 1, anySource},
    pkB32{Type::PkB32, 2, anySource}, pkF32{Type::PkF32, 2, anySource};

// Registers of one file. Memory data may be in either vector file.
constexpr OperandInfo run(uint8_t accepts, uint8_t count) {
    return {Type::B32, count, accepts};
}
constexpr OperandInfo s1 = run(Sgpr, 1), s2 = run(Sgpr, 2), s4 = run(Sgpr, 4), s8 = run(Sgpr, 8),
                      s16 = run(Sgpr, 16), v1 = run(Vgpr, 1), v2 = run(Vgpr, 2), v4 = run(Vgpr, 4),
                      v6 = run(Vgpr, 6), v16 = run(Vgpr, 16), v32 = run(Vgpr, 32), a1 = run(Agpr, 1),
                      d1 = run(Vgpr | Agpr, 1), d2 = run(Vgpr | Agpr, 2), d3 = run(Vgpr | Agpr, 3),
                      d4 = run(Vgpr | Agpr, 4);

constexpr OperandInfo mask{Type::B64, 2, Sgpr}, uniform = run(scalarSource, 1), k16{Type::F16, 1, Constant},
                                                k32 = run(Constant, 1), vAddress = run(Vgpr | Off, 0),
                                                sBase = run(Sgpr | Off, 2), sOffset = run(Sgpr | Off, 1);

// Bit n stands for the nth Target.
constexpr uint8_t gfx90a = 1, gfx950 = 4, gfx942Up = 6, all = 7;

constexpr uint32_t laneForms = HasSdwa | HasDpp, floatModifiers = HasClamp | HasOmod | HasNegAbs,
                   floatForms = laneForms | floatModifiers;

constexpr Unit unitOf(Encoding encoding) {
    using enum Encoding;
    switch (encoding) {
    case Sop1:
    case Sop2:
    case Sopk:
    case Sopc: return Unit::Salu;
    case Sopp: return Unit::Control;
    case Smem: return Unit::Smem;
    case Mfma: return Unit::Mfma;
    case Ds: return Unit::Lds;
    case Mubuf:
    case Flat:
    case Global:
    case Scratch: return Unit::Vmem;
    default: return Unit::Valu;
    }
}

constexpr OpcodeInfo makeRow(std::string_view name, Encoding encoding, uint16_t number, uint8_t targets,
                             Operands written, Operands read, uint32_t flags, uint8_t accessBytes = 0) {
    OpcodeInfo row{.name = name,
                   .encoding = encoding,
                   .unit = unitOf(encoding),
                   .flags = flags,
                   .accessBytes = accessBytes};
    for (size_t target = 0; target < row.number.size(); ++target)
        row.number[target] = (targets >> target & 1) != 0 ? number : OpcodeInfo::absent;

    for (OperandInfo operand : written) {
        if (operand.accepts == anySource)
            operand.accepts = row.unit == Unit::Salu ? Sgpr : Vgpr;
        row.dst[row.dstCount++] = operand;
    }
    for (OperandInfo operand : read) {
        if (operand.accepts == anySource && row.unit == Unit::Salu)
            operand.accepts = encoding == Encoding::Sopk ? uint8_t{Sgpr} : scalarSource;
        row.src[row.srcCount++] = operand;
    }

    const bool perLane = row.unit == Unit::Valu || row.unit == Unit::Lds || row.unit == Unit::Vmem;
    if (perLane && row.srcCount + row.dstCount > 0 && !row.has(IgnoresExec))
        row.flags |= ReadsExec;
    if (row.has(ToLds))
        row.flags |= ReadsM0;
    return row;
}

constexpr uint8_t registersOf(MatrixType type, unsigned elements) {
    using enum MatrixType;
    const unsigned bytes = type == F64 ? 8 : type == F16 || type == Bf16 ? 2 : type >= I8 ? 1 : 4;
    return type == F8f6f4 ? 0 : elements * bytes / (64 * 4);
}

constexpr OpcodeInfo makeMatrixRow(std::string_view name, uint16_t number, MatrixType d, MatrixType a,
                                   MatrixType b, uint8_t side, uint8_t k, uint8_t blocks, uint8_t passes90a,
                                   uint8_t passes942, uint8_t passes950, const char* gfx90aName = nullptr,
                                   uint16_t gfx90aNumber = 0) {
    const Type type = d == MatrixType::F64 ? Type::F64 : d == MatrixType::F32 ? Type::F32 : Type::B32;
    const OperandInfo input = run(Vgpr | Agpr, registersOf(a, side * k * blocks));
    const OperandInfo result{type, registersOf(d, side * side * blocks), Vgpr | Agpr};
    const OperandInfo addend{type, result.count, Vgpr | Agpr | Constant};
    const uint8_t targets = (passes90a != 0 ? 1 : 0) | (passes942 != 0 ? 2 : 0) | (passes950 != 0 ? 4 : 0);

    OpcodeInfo row =
        makeRow(name, Encoding::Mfma, number, targets, {result}, {input, input, addend}, IgnoresExec);
    if (name.starts_with("v_mfma_scale")) {
        row.src[3] = row.src[4] = run(Vgpr | Constant, 1);
        row.srcCount = 5;
    }
    row.matrix = {side, side, k, blocks, a, b, d, {passes90a, passes942, passes950}};
    row.gfx90aName = gfx90aName;
    if (gfx90aName != nullptr)
        row.number[static_cast<size_t>(Target::Gfx90a)] = gfx90aNumber;
    return row;
}

} // namespace

#define LIST(...) {__VA_ARGS__}
#define OP(name, encoding, number, targets, written, read, ...)                                              \
    makeRow(#name, Encoding::encoding, number, targets, LIST written, LIST read, __VA_ARGS__),
#define MFMA(name, number, d, a, b, ...)                                                                     \
    makeMatrixRow(#name, number, MatrixType::d, MatrixType::a, MatrixType::b, __VA_ARGS__),
constinit const std::array<OpcodeInfo, opcodeCount> opcodeTable{
#include "isa/table/opcodes.def"
};

std::optional<Opcode> findOpcode(std::string_view name) {
    const auto* row = std::ranges::find_if(opcodeTable, [&](const OpcodeInfo& candidate) {
        return candidate.name == name || (candidate.gfx90aName != nullptr && candidate.gfx90aName == name);
    });
    if (row == opcodeTable.end())
        return std::nullopt;
    return static_cast<Opcode>(row - opcodeTable.begin());
}

std::string_view toString(Encoding encoding) {
    static constexpr std::array names{"SOP1", "SOP2",  "SOPK", "SOPC",   "SOPP",   "SMEM",
                                      "VOP1", "VOP2",  "VOPC", "VOP3",   "VOP3P",  "MFMA",
                                      "DS",   "MUBUF", "FLAT", "GLOBAL", "SCRATCH"};
    return names[static_cast<size_t>(encoding)];
}

} // namespace roller::isa
