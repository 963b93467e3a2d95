// Checks an instruction against its table row: first each operand, then its encoding's own rules. Those copy
// each modifier that they allow, cut to its width; any difference from the original is then an error.
#include "isa/validate.hpp"

#include "isa/encode.hpp"
#include "isa/fields.hpp"
#include "isa/print.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace roller::isa {
namespace {

using Kind = Operand::Kind;

template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const char* reason, Arguments... arguments) {
    throw IllegalInstruction(fmt::vformat(reason, fmt::make_format_args(arguments...)));
}

template <class... Arguments>
void require(bool holds, const char* reason, Arguments... arguments) {
    if (!holds)
        refuse(reason, arguments...);
}

[[noreturn, gnu::cold, gnu::noinline]] void refuseOperand(const Operand& operand, const char* reason,
                                                          unsigned number = 0) {
    refuse("`{}` {}", toString(operand), fmt::format(fmt::runtime(reason), number));
}

constexpr bool isFloat(OperandType type) {
    using enum OperandType;
    return type != B16 && type != B32 && type != B64 && type != I64 && type != Pk16 && type != PkB32;
}

constexpr bool isDppControl(unsigned control) {
    const bool shiftsRow = control > 0x100 && control < 0x130 && control % 16 != 0;
    const bool shiftsWave = control >= 0x130 && control < 0x140 && control % 4 == 0;
    return control < 0x100 || shiftsRow || shiftsWave || (control >= 0x140 && control < 0x144) ||
           control / 16 == 0x15;
}

const char* modifierAt(size_t byte) {
    static constexpr std::array<const char*, sizeof(Modifiers)> names{
        "offset",     "offset",    "offset",   "offset",   "offset1",  "neg",       "abs",        "neg_hi",
        "op_sel",     "op_sel_hi", "omod",     "cbsz",     "abid",     "blgp",      "clamp",      "offen",
        "idxen",      "lds",       "sc0",      "sc1",      "nt",       "dst_sel",   "src0_sel",   "src1_sel",
        "dst_unused", "sext",      "dpp_ctrl", "dpp_ctrl", "row_mask", "bank_mask", "bound_ctrl", "bitop3"};
    static_assert(offsetof(Modifiers, truthTable) == names.size() - 1, "every byte needs its name");
    return names[byte];
}

class Validator {
public:
    Validator(const Instruction& instruction, Target target)
        : instruction_(instruction), row_(info(instruction.opcode)), given_(instruction.modifiers),
          target_(target) {}

    void run() {
        if (!exists(instruction_.opcode, target_))
            refuse("{} has no such instruction", toString(target_));
        require(instruction_.form == Form::Shortest || row_.unit == Unit::Valu, "it has only one form");
        checkOperands();
        switch (row_.unit) {
        case Unit::Salu:
        case Unit::Control: checkScalar(); break;
        case Unit::Smem: checkScalarMemory(); break;
        case Unit::Valu: checkVector(); break;
        case Unit::Mfma: checkMatrix(); break;
        case Unit::Lds: checkLds(); break;
        case Unit::Vmem: checkVectorMemory(); break;
        }
        if (std::memcmp(&allowed_, &given_, sizeof(Modifiers)) != 0)
            refuseModifier();
    }

private:
    [[noreturn]] void refuseModifier() const {
        const auto* given = reinterpret_cast<const uint8_t*>(&given_);
        const auto* allowed = reinterpret_cast<const uint8_t*>(&allowed_);
        const auto* wrong = std::mismatch(given, given + sizeof(Modifiers), allowed).first;
        refuse("its `{}` modifier is out of range, or is one that it lacks", modifierAt(wrong - given));
    }

    void checkOperands() const {
        const bool returnsNothing = (row_.has(Atomic) && row_.unit != Unit::Lds && !given_.sc0) || given_.lds;
        checkOperand(instruction_.dst[0], returnsNothing ? OperandInfo{} : row_.dst[0]);
        checkOperand(instruction_.dst[1], row_.dst[1]);
        for (size_t index = 0; index < row_.src.size(); ++index)
            checkOperand(instruction_.src[index], row_.src[index]);
    }

    [[gnu::always_inline]] void checkOperand(const Operand& operand, const OperandInfo& expected) const {
        if ((expected.accepts >> static_cast<unsigned>(operand.kind) & 1) == 0)
            refuseOperand(operand, operand.kind == Kind::Virtual ? "is not allocated" : "cannot stand there");
        if (operand.kind == Kind::None)
            return;
        if (operand.kind >= Kind::Constant)
            return checkReadOnly(operand, expected.type);
        if (operand.count != expected.count && expected.count != 0)
            refuseOperand(operand, "should be {} registers", expected.count);
        if (operand.kind == Kind::Sgpr)
            return checkSgprs(operand);
        if (operand.value > 256U - operand.count)
            refuseOperand(operand, "goes past register 255");
        if (operand.count > 1 && operand.value % 2 != 0 && instruction_.opcode != Opcode::ds_read_b96_tr_b6)
            refuseOperand(operand, "should start at an even register");
    }

    static void checkSgprs(const Operand& operand) {
        const uint32_t number = operand.value, alignment = std::min<uint32_t>(operand.count, 4);
        const bool inNamedPair = (number >= sgprLimit && number <= vcc + 1) || number / 2 == exec / 2;
        if (number > sgprLimit - operand.count && operand.count > (inNamedPair ? 2 : number == m0 ? 1 : 0))
            refuseOperand(operand, "goes past s101");
        if ((number & (alignment - 1)) != 0)
            refuseOperand(operand, "should start at a multiple of {}", alignment);
    }

    static void checkReadOnly(const Operand& operand, OperandType type) {
        if (operand.kind == Kind::Special && !isSpecialSource(operand.value))
            refuseOperand(operand, "is not a source");
        const bool losesBits = operand.kind == Kind::Constant && isSixteenBit(type) &&
                               operand.value > 0xFFFF && operand.value < 0xFFFF8000;
        if (losesBits && constantEncoding(operand, type) == literalEncoding)
            refuseOperand(operand, "does not fit in 16 bits");
    }

    bool isLiteral(size_t index) const {
        const Operand& source = instruction_.src[index];
        return source.kind == Kind::Constant &&
               (isAlwaysLiteral(row_.src[index]) ||
                constantEncoding(source, row_.src[index].type) == literalEncoding);
    }

    void refuseLiterals() const {
        for (size_t index = 0; index < row_.srcCount; ++index)
            if (isLiteral(index))
                refuseOperand(instruction_.src[index], "is a literal, which this encoding has no room for");
    }

    void allowOffset(int32_t lowest, int32_t highest) {
        require(given_.offset >= lowest && given_.offset <= highest, "its immediate {} is outside {} to {}",
                given_.offset, lowest, highest);
        allowed_.offset = given_.offset;
    }

    void checkScalar() {
        if (row_.has(Branch | SignedImmediate))
            allowOffset(-0x8000, 0x7FFF);
        else if (instruction_.opcode == Opcode::s_nop || instruction_.opcode == Opcode::s_set_gpr_idx_on)
            allowOffset(0, 15);
        else if ((row_.encoding == Encoding::Sopk || row_.encoding == Encoding::Sopp) &&
                 !row_.has(NoImmediate))
            allowOffset(0, 0xFFFF);
        if (row_.srcCount == 2 && isLiteral(1) && isLiteral(0))
            require(instruction_.src[0].value == instruction_.src[1].value, "it has two different literals");
    }

    void checkScalarMemory() {
        const MemoryOperands at = memoryOperands(row_);
        for (const Operand& data : {instruction_.dst[0], instruction_.src[at.data]})
            require(data.kind == Kind::None || data.value < m0, "scalar memory data cannot be in m0 or exec");
        if (row_.srcCount == 0)
            return;
        const bool isBuffer = instruction_.src[at.base].count == 4;
        allowOffset(isBuffer ? 0 : -0x100000, 0xFFFFF);
        allowed_.sc0 = given_.sc0;
        checkReturnsInPlace();
    }

    void checkReturnsInPlace() const {
        const Operand &result = instruction_.dst[0], &data = instruction_.src[0];
        if (row_.has(Atomic) && given_.sc0)
            require(result.kind == data.kind && result.value == data.value, "it must return into its data");
    }

    void checkVector() {
        const Form form = instruction_.form;
        const bool isShort = form == Form::Shortest && fitsShortForm(instruction_);
        if (!isShort)
            refuseLiterals();
        checkConstantBus();
        if (instruction_.opcode == Opcode::v_readfirstlane_b32 ||
            instruction_.opcode == Opcode::v_readlane_b32)
            require(instruction_.dst[0].value != m0, "it cannot write m0");

        if (isShort) {
            if (row_.has(NoVop3) && row_.encoding == Encoding::Vop2)
                requireVgpr(isAlwaysLiteral(row_.src[1]) ? 2 : 1);
        } else if (row_.encoding == Encoding::Vop3p) {
            checkPacked();
        } else if (form == Form::Sdwa) {
            checkSdwa();
        } else if (form == Form::Dpp) {
            checkDpp();
        } else {
            checkVop3();
        }
    }

    /// A vector instruction has one path from the scalar side, for a register or a literal.
    void checkConstantBus() const {
        Operand onBus = row_.has(ReadsVcc) ? sgpr(vcc, 2) : Operand{};
        for (size_t index = 0; index < row_.srcCount; ++index) {
            Operand source = instruction_.src[index];
            if (source.kind != Kind::Sgpr && source.kind != Kind::Special && !isLiteral(index))
                continue;
            // A lane select in m0 has a path of its own.
            if (instruction_.opcode == Opcode::v_writelane_b32 && index == 1 && source == sgpr(m0))
                continue;
            source.first = 0;
            if (onBus.kind != Kind::None && onBus != source)
                refuse("it reads both `{}` and `{}`, and the constant bus carries one", toString(onBus),
                       toString(source));
            onBus = source;
        }
    }

    void requireVgpr(size_t index) const {
        if (index < row_.srcCount && instruction_.src[index].kind != Kind::Vgpr)
            refuseOperand(instruction_.src[index], "should be a VGPR in this form");
    }

    void requireCarriesInVcc() const {
        require((!hasCarryOut(row_) || instruction_.dst[1] == sgpr(vcc, 2)) &&
                    (!isLaneMask(row_.src[2]) || instruction_.src[2] == sgpr(vcc, 2)),
                "its carry or mask must be vcc in this form");
    }

    /// Returns the sources that take `neg` and `abs`.
    uint8_t allowNegAbs() {
        uint8_t sources = instruction_.opcode == Opcode::v_cndmask_b32 ? 3 : 0;
        for (size_t index = 0; index < row_.srcCount && row_.has(HasNegAbs); ++index)
            sources |= isFloat(row_.src[index].type) ? 1U << index : 0;
        allowed_.neg = given_.neg & sources;
        allowed_.abs = hasCarryOut(row_) ? 0 : given_.abs & sources; // the carry takes the bits of `abs`
        return sources;
    }

    void checkVop3() {
        require(!row_.has(NoVop3), "it has no VOP3 form");
        allowNegAbs();
        allowed_.clamp = given_.clamp && row_.has(HasClamp);
        allowed_.omod = row_.has(HasOmod) ? given_.omod & 3 : 0;
        allowed_.truthTable = row_.has(HasTruthTable) ? given_.truthTable : 0;
        if (row_.has(HasOpSel))
            allowed_.opSel = given_.opSel & (isSwap(row_)            ? 3
                                             : row_.has(SelectsByte) ? 15
                                                                     : sourceMask(row_) | 8);
    }

    void checkPacked() {
        require(instruction_.form <= Form::Vop3, "it has no SDWA or DPP form");
        const uint8_t sources = sourceMask(row_);
        allowed_.clamp = given_.clamp && row_.has(HasClamp);
        allowed_.opSel = row_.has(HasOpSel) ? given_.opSel & sources : 0;
        allowed_.opSelHi = given_.opSelHi & 7;
        require(!row_.has(Dot) || given_.opSelHi == 7, "a dot product needs op_sel_hi:[1,1,1]");
        if (row_.has(HasNegAbs) && (isFloat(row_.src[0].type) || row_.src[0].type == OperandType::PkB32)) {
            allowed_.neg = given_.neg & sources;
            allowed_.negHi = given_.negHi & sources;
        }
    }

    void checkSdwa() {
        require(row_.has(HasSdwa), "it has no SDWA form");
        requireCarriesInVcc();
        const auto select = [](SdwaSelect given) { return std::min(given, SdwaSelect::Dword); };
        allowed_.src0Sel = select(given_.src0Sel);
        if (widensFp8(instruction_.opcode))
            return;
        if (row_.srcCount > 1)
            allowed_.src1Sel = select(given_.src1Sel);
        allowed_.sext = given_.sext & sourceMask(row_) & 3 & ~allowNegAbs();
        if (row_.encoding == Encoding::Vopc)
            return;
        allowed_.dstSel = select(given_.dstSel);
        allowed_.dstUnused = std::min<uint8_t>(given_.dstUnused, 2);
        allowed_.clamp = given_.clamp;
        allowed_.omod = row_.has(HasOmod) && isFloat(row_.dst[0].type) ? given_.omod & 3 : 0;
    }

    void checkDpp() {
        require(row_.has(HasDpp), "it has no DPP form");
        requireCarriesInVcc();
        requireVgpr(0);
        requireVgpr(1);
        const unsigned control = given_.dppControl;
        require(isDppControl(control), "{:#x} is not a DPP control", control);
        require(control / 16 == 0x15 || (row_.dst[0].count == 1 && row_.src[0].count == 1),
                "64-bit DPP has only row_newbcast");
        allowNegAbs();
        allowed_.dppControl = given_.dppControl;
        allowed_.rowMask = given_.rowMask & 15;
        allowed_.bankMask = given_.bankMask & 15;
        allowed_.boundControl = given_.boundControl;
    }

    void checkMatrix() {
        const Operand &d = instruction_.dst[0], &c = instruction_.src[2];
        if (c.kind == Kind::Constant || isScaled(row_))
            refuseLiterals();
        if (c.kind != Kind::Constant) {
            require(c.kind == d.kind, "C and D must be in the same register file");
            const bool partlyOverlap =
                c.value != d.value && c.value < d.value + d.count && d.value < c.value + c.count;
            require(d.count <= 4 || !partlyOverlap, "D partly overlaps C");
        }
        if (row_.matrix.a == MatrixType::F8f6f4) {
            allowed_.cbsz = std::min<uint8_t>(given_.cbsz, 4);
            allowed_.blgp = std::min<uint8_t>(given_.blgp, 4);
            requireCount(instruction_.src[0], f8f6f4Registers(given_.cbsz));
            requireCount(instruction_.src[1], f8f6f4Registers(given_.blgp));
        } else {
            allowed_.cbsz = given_.cbsz & 7;
            allowed_.abid = given_.abid & 15;
            allowed_.blgp = given_.blgp & 7;
        }
        if (isScaled(row_)) {
            allowed_.opSel = given_.opSel & 3;
            allowed_.opSelHi = given_.opSelHi & 3;
        }
    }

    static void requireCount(const Operand& operand, unsigned count) {
        if ((operand.kind == Kind::None ? 0 : operand.count) != count)
            refuseOperand(operand, "should be {} registers", count);
    }

    /// One bit chooses VGPRs or AGPRs for all of a memory instruction's data.
    static void requireOneFile(const Operand& first, const Operand& second) {
        require(first.kind == second.kind || first.kind == Kind::None || second.kind == Kind::None,
                "its data must be all VGPRs or all AGPRs");
    }

    void checkLds() {
        allowOffset(0, row_.has(TwoOffsets) ? 0xFF : 0xFFFF);
        allowed_.offset1 = row_.has(TwoOffsets) ? given_.offset1 : 0;
        requireOneFile(instruction_.dst[0], instruction_.src[1]);
        requireOneFile(instruction_.src[1], instruction_.src[2]);
    }

    void checkVectorMemory() {
        if (row_.srcCount > 0 || target_ != Target::Gfx90a) {
            allowed_.sc0 = given_.sc0;
            allowed_.sc1 = given_.sc1;
        }
        if (row_.srcCount == 0)
            return;
        allowed_.nt = given_.nt;
        if (target_ == Target::Gfx90a && row_.has(Atomic) && row_.name.find("_f") != std::string_view::npos)
            allowed_.sc1 = false; // its floating-point atomics have no such bit
        const MemoryOperands at = memoryOperands(row_);
        const Operand& address = instruction_.src[at.address];
        if (row_.encoding != Encoding::Scratch || address.kind != Kind::None)
            requireCount(address, addressRegisters(instruction_, row_));
        requireOneFile(instruction_.dst[0], instruction_.src[at.data]);
        if (row_.encoding == Encoding::Mubuf)
            return checkBuffer();

        allowOffset(row_.encoding == Encoding::Flat ? 0 : -4096, 4095);
        const Operand& base = instruction_.src[at.base];
        require(base.kind == Kind::None || base.value < exec, "exec cannot be its base");
        if (row_.encoding == Encoding::Scratch && target_ == Target::Gfx90a)
            require((address.kind == Kind::None) != (base.kind == Kind::None),
                    "on gfx90a it takes a VGPR or an SGPR, and not both");
    }

    void checkBuffer() {
        allowOffset(0, 4095);
        allowed_.offen = given_.offen;
        allowed_.idxen = given_.idxen;
        refuseLiterals();
        checkReturnsInPlace();
        if (given_.lds) {
            const bool isWide = row_.accessBytes > 8 && target_ == Target::Gfx950;
            allowed_.lds = row_.has(Load) && (row_.accessBytes <= 4 || isWide) &&
                           !row_.name.ends_with("d16") && !row_.name.ends_with("d16_hi");
        }
    }

    const Instruction& instruction_;
    const OpcodeInfo& row_;
    const Modifiers& given_;
    Target target_;
    Modifiers allowed_;
};

} // namespace

void validate(const Instruction& instruction, Target target) {
    Validator(instruction, target).run();
}

} // namespace roller::isa
