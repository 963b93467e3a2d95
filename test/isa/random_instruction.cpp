#include "random_instruction.hpp"

#include "isa/fields.hpp"

#include <algorithm>

namespace roller::test {
namespace {

using namespace isa;

class Generator {
public:
    Generator(Opcode opcode, Form form, std::mt19937& random)
        : result_{opcode, form}, row_(info(opcode)), random_(random) {}

    Instruction run() {
        if (row_.unit == Unit::Valu || row_.unit == Unit::Mfma)
            chooseVectorModifiers();
        else
            chooseMemoryModifiers();
        for (size_t index = 0; index < row_.dstCount; ++index)
            result_.dst[index] = operand(row_.dst[index]);
        for (size_t index = 0; index < row_.srcCount; ++index)
            result_.src[index] = operand(row_.src[index]);
        tieOperands();
        return result_;
    }

private:
    uint32_t below(uint32_t limit) { return random_() % limit; }
    bool oneIn(uint32_t odds) { return below(odds) == 0; }
    uint8_t sometimes(bool isPossible, uint32_t limit) { return isPossible && oneIn(2) ? below(limit) : 0; }

    Operand randomConstant(const OperandInfo& expected) {
        const uint32_t bits = random_() >> (isSixteenBit(expected.type) ? 16 : 0);
        if (isAlwaysLiteral(expected))
            return constant(oneIn(3) ? below(64) : bits);
        switch (below(4)) {
        case 0: return decodeConstant(inlineZero + below(81), 0, expected.type);
        case 1: // llvm-mc has no spelling of 1/(2 pi) for a 16-bit integer
            return decodeConstant(firstInlineFloat + below(expected.type == OperandType::B16 ? 8 : 9), 0,
                                  expected.type);
        case 2: return decodeConstant(literalEncoding, below(64), expected.type);
        default: return constant(bits);
        }
    }

    Operand operand(const OperandInfo& expected) {
        const uint8_t count = std::max<uint8_t>(expected.count, 1), step = count > 1 ? 2 : 1;
        uint32_t kind = 0;
        do {
            kind = oneIn(2) ? static_cast<uint32_t>(dataFile_) : below(6);
        } while ((expected.accepts >> kind & 1) == 0);
        switch (static_cast<Operand::Kind>(kind)) {
        case Operand::Kind::None: return {};
        case Operand::Kind::Constant: return randomConstant(expected);
        case Operand::Kind::Special: return special(oneIn(2) ? sharedBase + below(4) : vccz + below(3));
        case Operand::Kind::Sgpr:
            if (count <= 2 && oneIn(isLaneMask(expected) ? 2 : 4))
                return sgpr(oneIn(4) ? std::array{102U, m0, exec, vcc + 1}[below(4)] : vcc, count);
            return sgpr(below(103 - count) & ~(std::min<uint32_t>(count, 4) - 1), count);
        default: return {static_cast<Operand::Kind>(kind), count, 0, below(257 - count) / step * step};
        }
    }

    void chooseVectorModifiers() {
        Modifiers& modifiers = result_.modifiers;
        const Form form = result_.form;
        const bool isPacked = row_.encoding == Encoding::Vop3p, isF8 = row_.matrix.a == MatrixType::F8f6f4;
        const uint32_t masks = 1U << std::min<uint32_t>(row_.srcCount, isScaled(row_) ? 2 : 3);
        if (form == Form::Shortest && row_.hasShortForm())
            return;
        modifiers.neg = sometimes(row_.has(HasNegAbs), masks);
        (isPacked ? modifiers.negHi : modifiers.abs) = sometimes(row_.has(HasNegAbs), masks);
        modifiers.clamp = sometimes(row_.has(HasClamp) && form != Form::Dpp, 2) != 0;
        modifiers.omod = sometimes(row_.has(HasOmod) && form != Form::Dpp, 4);
        modifiers.opSel =
            sometimes(row_.has(HasOpSel) || isScaled(row_), isPacked || isScaled(row_) ? masks : 16);
        modifiers.opSelHi = row_.has(Dot) && isPacked
                                ? 7
                                : sometimes((isPacked && row_.has(HasOpSel)) || isScaled(row_), masks);
        modifiers.truthTable = sometimes(row_.has(HasTruthTable), 256);
        modifiers.cbsz = sometimes(row_.unit == Unit::Mfma, isF8 ? 5 : 8);
        modifiers.blgp = sometimes(row_.unit == Unit::Mfma, isF8 ? 5 : 8);
        modifiers.abid = sometimes(row_.unit == Unit::Mfma && !isF8, 16);
        for (SdwaSelect* select : {&modifiers.dstSel, &modifiers.src0Sel, &modifiers.src1Sel})
            *select = static_cast<SdwaSelect>(6 - sometimes(form == Form::Sdwa, 7));
        modifiers.dstUnused = sometimes(form == Form::Sdwa, 3);
        modifiers.sext = sometimes(form == Form::Sdwa, masks);
        if (form == Form::Dpp) {
            modifiers.dppControl = oneIn(3)   ? 0x150 + below(16)
                                   : oneIn(3) ? below(0x100)
                                              : 0x100 + below(0x50);
            modifiers.rowMask = below(16);
            modifiers.bankMask = below(16);
            modifiers.boundControl = oneIn(2);
        }
    }

    void chooseMemoryModifiers() {
        Modifiers& modifiers = result_.modifiers;
        const bool isVector = row_.unit == Unit::Vmem, isBuffer = row_.encoding == Encoding::Mubuf;
        const int32_t size = oneIn(2) ? 0 : static_cast<int32_t>(below(2U << below(21)));
        modifiers.offset = oneIn(4) ? -size : size;
        modifiers.offset1 = sometimes(row_.has(TwoOffsets), 256);
        modifiers.sc0 = sometimes(isVector || row_.unit == Unit::Smem, 4) != 0;
        for (bool* flag : {&modifiers.sc1, &modifiers.nt})
            *flag = sometimes(isVector, 4) != 0;
        for (bool* flag : {&modifiers.offen, &modifiers.idxen})
            *flag = sometimes(isBuffer, 4) != 0;
        modifiers.lds = sometimes(isBuffer && row_.has(Load), 2) != 0;
    }

    /// What chance alone would seldom get right.
    void tieOperands() {
        const Modifiers& modifiers = result_.modifiers;
        const MemoryOperands at = memoryOperands(row_);
        if (row_.unit == Unit::Vmem && row_.srcCount > 0) {
            const uint8_t count = addressRegisters(result_, row_);
            const bool isOff = count == 0 || (row_.encoding == Encoding::Scratch && oneIn(2));
            result_.src[at.address] = isOff ? Operand{} : vgpr(below(256 / count) * count, count);
        }
        // llvm-mc lacks three things: constant scales, float atomics returning to AGPRs, and a constant
        // exponent here.
        if (result_.opcode == Opcode::v_ldexp_f16 && result_.form == Form::Sdwa)
            result_.src[1] = vgpr(below(256));
        for (size_t index = 3; index < 5 && isScaled(row_); ++index)
            result_.src[index] = vgpr(below(256));
        if (row_.has(Atomic) && modifiers.sc0 && row_.name.find("_f") != std::string_view::npos)
            result_.dst[0].kind = Operand::Kind::Vgpr;
        if (row_.has(Atomic) && at.data == 0)
            result_.dst[0] = {result_.src[0].kind, result_.dst[0].count, 0, result_.src[0].value};
        if (modifiers.lds || (row_.has(Atomic) && row_.unit != Unit::Lds && !modifiers.sc0))
            result_.dst[0] = {};
        for (size_t index = 0; index < 2 && row_.matrix.a == MatrixType::F8f6f4; ++index)
            result_.src[index] = {result_.src[index].kind,
                                  f8f6f4Registers(index == 0 ? modifiers.cbsz : modifiers.blgp), 0,
                                  2 * below(125)};
    }

    Instruction result_;
    const OpcodeInfo& row_;
    std::mt19937& random_;
    Operand::Kind dataFile_ = oneIn(4) ? Operand::Kind::Agpr : Operand::Kind::Vgpr;
};

} // namespace

Instruction randomInstruction(Opcode opcode, Form form, std::mt19937& random) {
    return Generator(opcode, form, random).run();
}

} // namespace roller::test
