// Prints in LLVM's syntax. The form is always spelled out (`_e32`, `_e64`, `lit()`), so that the assembler
// has no choice to make.
#include "isa/print.hpp"

#include "isa/encode.hpp"
#include "isa/fields.hpp"

#include <fmt/core.h>

#include <iterator>

namespace roller::isa {
namespace {

using Kind = Operand::Kind;

std::string registerRun(std::string_view file, uint32_t first, uint32_t count) {
    return count <= 1 ? fmt::format("{}{}", file, first)
                      : fmt::format("{}[{}:{}]", file, first, first + count - 1);
}

std::string scalarName(const Operand& operand) {
    const uint32_t pair = operand.value & ~1U;
    const char* name = pair == 102    ? "flat_scratch"
                       : pair == 104  ? "xnack_mask"
                       : pair == vcc  ? "vcc"
                       : pair == exec ? "exec"
                                      : nullptr;
    if (operand == sgpr(m0))
        return "m0";
    if (name != nullptr && operand.count == 1)
        return fmt::format("{}_{}", name, operand.value == pair ? "lo" : "hi");
    return name != nullptr && operand == sgpr(pair, 2) ? name
                                                       : registerRun("s", operand.value, operand.count);
}

std::string specialName(uint32_t encoding) {
    static constexpr std::array apertures{"src_shared_base", "src_shared_limit", "src_private_base",
                                          "src_private_limit"};
    static constexpr std::array conditions{"src_vccz", "src_execz", "src_scc"};
    if (!isSpecialSource(encoding))
        return fmt::format("source {}", encoding);
    return encoding >= vccz ? conditions[encoding - vccz] : apertures[encoding - sharedBase];
}

std::string constantText(const Operand& operand, const OperandInfo& expected) {
    static constexpr std::array floats{"0.5",  "-0.5", "1.0",  "-1.0",      "2.0",
                                       "-2.0", "4.0",  "-4.0", "0.15915494"};
    const uint32_t encoding = constantEncoding(operand, expected.type);
    const uint32_t bits = isSixteenBit(expected.type) ? operand.value & 0xFFFF : operand.value;
    if (isAlwaysLiteral(expected))
        return fmt::format("{:#x}", bits);
    if (encoding < firstInlineFloat)
        return std::to_string(static_cast<int32_t>(operand.value));
    if (encoding == lastInlineFloat && expected.type >= OperandType::B64 && expected.type <= OperandType::F64)
        return "0.15915494309189532";
    if (encoding <= lastInlineFloat)
        return floats[encoding - firstInlineFloat];
    const bool looksInline = isInlineConstant(bits, expected.type) || bits <= 64 ||
                             (isSixteenBit(expected.type) && bits >= 0xFFF0) || bits >= 0xFFFFFFF0;
    return looksInline ? fmt::format("lit({:#x})", bits) : fmt::format("{:#x}", bits);
}

class Printer {
public:
    Printer(const Instruction& instruction, Target target)
        : instruction_(instruction), row_(info(instruction.opcode)), modifiers_(instruction.modifiers),
          isGfx90a_(target == Target::Gfx90a) {}

    std::string run(std::string_view label) && {
        printName();
        switch (row_.unit) {
        case Unit::Salu:
        case Unit::Control: printScalar(label); break;
        case Unit::Smem: printScalarMemory(); break;
        case Unit::Valu: printVector(); break;
        case Unit::Mfma: printMatrix(); break;
        case Unit::Lds: printLds(); break;
        case Unit::Vmem: printVectorMemory(); break;
        }
        return std::move(text_);
    }

private:
    template <class... Arguments>
    void append(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
        fmt::vformat_to(std::back_inserter(text_), format, fmt::make_format_args(arguments...));
    }

    void operand(std::string_view text) {
        text_ += hasOperand_ ? ", " : " ";
        text_ += text;
        hasOperand_ = true;
    }

    void flag(bool isSet, std::string_view name) {
        if (isSet)
            append(" {}", name);
    }

    void number(std::string_view name, int64_t value) {
        if (value != 0)
            append(" {}:{}", name, value);
    }

    void list(std::string_view name, unsigned mask, unsigned length, unsigned implied = 0) {
        if (((mask ^ implied) & ((1U << length) - 1)) == 0)
            return;
        append(" {}:", name);
        for (unsigned index = 0; index < length; ++index)
            append("{}{}", index == 0 ? '[' : ',', mask >> index & 1);
        text_ += ']';
    }

    void printName() {
        text_ = isGfx90a_ && row_.gfx90aName != nullptr ? row_.gfx90aName : row_.name;
        if (isGfx90a_ && row_.has(ToLds))
            text_.erase(text_.find("_lds"), 4);
        if (instruction_.form == Form::Sdwa)
            text_ += "_sdwa";
        else if (instruction_.form == Form::Dpp)
            text_ += "_dpp";
        else if (row_.hasShortForm() && !row_.has(NoVop3))
            text_ += instruction_.form == Form::Shortest && fitsShortForm(instruction_) ? "_e32" : "_e64";
    }

    std::string source(size_t index) const {
        const Operand& value = instruction_.src[index];
        std::string text =
            value.kind == Kind::Constant ? constantText(value, row_.src[index]) : toString(value);
        const bool isMix = isMixed(instruction_.opcode);
        if (row_.encoding == Encoding::Vop3p && !isMix)
            return text;
        if (((isMix ? modifiers_.negHi : modifiers_.abs) >> index & 1) != 0)
            text = fmt::format("|{}|", text);
        if ((modifiers_.sext >> index & 1) != 0)
            text = fmt::format("sext({})", text);
        if ((modifiers_.neg >> index & 1) == 0)
            return text;
        return value.kind == Kind::Constant ? fmt::format("neg({})", text) : "-" + text;
    }

    void printOperands(size_t sources) {
        // Buffer and scalar atomics name their data once.
        const bool returnsInPlace = row_.has(Atomic) && memoryOperands(row_).data == 0;
        for (const Operand& destination : instruction_.dst)
            if (destination.kind != Kind::None && !returnsInPlace)
                operand(toString(destination));
        for (size_t index = 0; index < sources; ++index)
            operand(source(index));
    }

    void printScalar(std::string_view label) {
        const Opcode opcode = instruction_.opcode;
        const int32_t immediate = modifiers_.offset;
        if (opcode == Opcode::s_waitcnt)
            return printWait();
        const auto hardwareRegister = [&] {
            operand(
                fmt::format("hwreg({}, {}, {})", immediate & 63, immediate >> 6 & 31, (immediate >> 11) + 1));
        };
        const bool setsRegister = opcode == Opcode::s_setreg_b32 || opcode == Opcode::s_setreg_imm32_b32;
        if (setsRegister)
            hardwareRegister();
        printOperands(row_.srcCount);
        const bool hasImmediate = row_.encoding == Encoding::Sopk || row_.encoding == Encoding::Sopp ||
                                  opcode == Opcode::s_set_gpr_idx_on;
        if (opcode == Opcode::s_getreg_b32)
            hardwareRegister();
        else if (hasImmediate && !setsRegister && !row_.has(NoImmediate))
            operand(row_.has(Branch) && !label.empty() ? std::string(label) : std::to_string(immediate));
    }

    void printWait() {
        const WaitCounts counts = waitCounts(modifiers_.offset);
        if (counts == WaitCounts{} || waitImmediate(counts) != modifiers_.offset)
            return append(" {:#x}", modifiers_.offset);
        if (counts.vm != WaitCounts::maxVm)
            append(" vmcnt({})", counts.vm);
        if (counts.exp != WaitCounts::maxExp)
            append(" expcnt({})", counts.exp);
        if (counts.lgkm != WaitCounts::maxLgkm)
            append(" lgkmcnt({})", counts.lgkm);
    }

    void printScalarMemory() {
        const bool hasRegister = instruction_.src[memoryOperands(row_).offset].kind != Kind::None;
        printOperands(row_.srcCount - (row_.srcCount > 0 && !hasRegister ? 1 : 0));
        if (hasRegister)
            number("offset", modifiers_.offset);
        else if (row_.srcCount > 0)
            operand(fmt::format("{:#x}", modifiers_.offset));
        flag(modifiers_.sc0, "glc");
    }

    void printVector() {
        static constexpr std::array outputModifiers{"", "mul:2", "mul:4", "div:2"};
        printOperands(row_.srcCount);
        if (row_.has(HasTruthTable))
            append(" bitop3:{:#x}", modifiers_.truthTable);
        if (row_.encoding == Encoding::Vop3p) {
            printPackedSelects();
        } else if (isSwap(row_)) {
            number("bound_ctrl", modifiers_.opSel >> 1 & 1);
            number("fi", modifiers_.opSel & 1);
        } else if (row_.srcCount == 3 || row_.has(SelectsByte)) {
            list("op_sel", modifiers_.opSel, 4);
        } else {
            list("op_sel", (modifiers_.opSel & 3) | (modifiers_.opSel >> 3) << 2,
                 3); // the destination's bit is last
        }
        flag(modifiers_.clamp, "clamp");
        flag(modifiers_.omod != 0, outputModifiers[modifiers_.omod & 3]);
        if (instruction_.form == Form::Sdwa)
            printSdwa();
        if (instruction_.form == Form::Dpp)
            printDpp();
    }

    void printPackedSelects() {
        const bool isMix = isMixed(instruction_.opcode);
        if (row_.has(HasOpSel)) {
            list("op_sel", modifiers_.opSel, row_.srcCount);
            list("op_sel_hi", modifiers_.opSelHi, row_.srcCount, isMix ? 0 : 7);
        }
        if (!isMix) {
            list("neg_lo", modifiers_.neg, row_.srcCount);
            list("neg_hi", modifiers_.negHi, row_.srcCount);
        }
    }

    void printSdwa() {
        static constexpr std::array selects{"BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3",
                                            "WORD_0", "WORD_1", "DWORD",  "?"};
        static constexpr std::array unused{"PAD", "SEXT", "PRESERVE", "?"};
        const auto name = [](SdwaSelect select) { return selects[static_cast<size_t>(select) & 7]; };
        if (row_.encoding != Encoding::Vopc && !widensFp8(instruction_.opcode))
            append(" dst_sel:{} dst_unused:UNUSED_{}", name(modifiers_.dstSel),
                   unused[modifiers_.dstUnused & 3]);
        append(" src0_sel:{}", name(modifiers_.src0Sel));
        if (row_.srcCount > 1)
            append(" src1_sel:{}", name(modifiers_.src1Sel));
    }

    void printDpp() {
        static constexpr std::array rowShifts{"row_shl", "row_shr", "row_ror"};
        static constexpr std::array waveShifts{"wave_shl:1", "wave_rol:1", "wave_shr:1", "wave_ror:1"};
        static constexpr std::array others{"row_mirror", "row_half_mirror", "row_bcast:15", "row_bcast:31"};
        const unsigned control = modifiers_.dppControl;
        if (control < 0x100)
            append(" quad_perm:[{},{},{},{}]", control & 3, control >> 2 & 3, control >> 4 & 3, control >> 6);
        else if (control < 0x130)
            append(" {}:{}", rowShifts[control >> 4 & 3], control & 15);
        else if (control < 0x150)
            append(" {}", control < 0x140 ? waveShifts[control >> 2 & 3] : others[control & 3]);
        else
            append(" row_newbcast:{}", control - 0x150);
        append(" row_mask:{:#x} bank_mask:{:#x}", modifiers_.rowMask, modifiers_.bankMask);
        flag(modifiers_.boundControl, "bound_ctrl:1");
    }

    void printMatrix() {
        printOperands(row_.srcCount);
        list("op_sel", modifiers_.opSel, 3);
        list("op_sel_hi", modifiers_.opSelHi, 3, isScaled(row_) ? 4 : 0); // always shown: no default is safe
        number("cbsz", modifiers_.cbsz);
        number("abid", modifiers_.abid);
        if (row_.matrix.a == MatrixType::F64 && !isGfx90a_)
            list("neg", modifiers_.blgp, 3);
        else
            number("blgp", modifiers_.blgp);
    }

    void printLds() {
        printOperands(row_.srcCount);
        number(row_.has(TwoOffsets) ? "offset0" : "offset", modifiers_.offset);
        number("offset1", modifiers_.offset1);
    }

    void printVectorMemory() {
        printOperands(row_.srcCount);
        flag(modifiers_.idxen, "idxen");
        flag(modifiers_.offen, "offen");
        number("offset", modifiers_.offset);
        flag(modifiers_.sc0, isGfx90a_ ? "glc" : "sc0");
        flag(modifiers_.nt, isGfx90a_ ? "slc" : "nt");
        flag(modifiers_.sc1, isGfx90a_ ? "scc" : "sc1");
        flag(modifiers_.lds || (isGfx90a_ && row_.has(ToLds)), "lds");
    }

    const Instruction& instruction_;
    const OpcodeInfo& row_;
    const Modifiers& modifiers_;
    bool isGfx90a_;
    bool hasOperand_ = false;
    std::string text_;
};

} // namespace

std::string toString(const Operand& operand) {
    switch (operand.kind) {
    case Kind::None: return "off";
    case Kind::Sgpr: return scalarName(operand);
    case Kind::Vgpr: return registerRun("v", operand.value, operand.count);
    case Kind::Agpr: return registerRun("a", operand.value, operand.count);
    case Kind::Constant: return constantText(operand, {});
    case Kind::Special: return specialName(operand.value);
    case Kind::Virtual: break;
    }
    if (operand.first == 0 && operand.count <= 1)
        return fmt::format("%{}", operand.value);
    return fmt::format("%{}[{}:{}]", operand.value, operand.first, operand.first + operand.count - 1);
}

std::string toString(const Instruction& instruction, Target target, std::string_view label) {
    return Printer(instruction, target).run(label);
}

} // namespace roller::isa
