// Unpacks an instruction's fields, then holds it to the rules that the encoder keeps. Every modifier bit is
// either represented or refused, so that nothing runs with part of its meaning dropped.
#include "isa/decode.hpp"

#include "isa/encode.hpp"
#include "isa/fields.hpp"
#include "isa/print.hpp"
#include "isa/validate.hpp"
#include "lib/fail.hpp"

#include <algorithm>
#include <cstring>

namespace roller::isa {
namespace {

using Kind = Operand::Kind;

constexpr size_t encodingCount = static_cast<size_t>(Encoding::Scratch) + 1, numberLimit = 1024;

/// From target, encoding and number to opcode. A scaled MFMA is the row after its plain one.
class OpcodeIndex {
public:
    OpcodeIndex() : opcodes_(allTargets.size() * encodingCount * numberLimit, Opcode::Count) {
        for (size_t index = 0; index < opcodeCount; ++index)
            for (const Target target : allTargets)
                if (const OpcodeInfo& row = opcodeTable[index];
                    exists(Opcode(index), target) && !isScaled(row))
                    opcodes_[slot(target, row.encoding, row.number[static_cast<size_t>(target)])] =
                        Opcode(index);
    }

    Opcode find(Target target, Encoding encoding, uint32_t number) const {
        return opcodes_[slot(target, encoding, number)];
    }

private:
    static size_t slot(Target target, Encoding encoding, uint32_t number) {
        const Encoding space = encoding == Encoding::Mfma ? Encoding::Vop3p : encoding;
        return (static_cast<size_t>(target) * encodingCount + static_cast<size_t>(space)) * numberLimit +
               number;
    }

    std::vector<Opcode> opcodes_;
};

constexpr uint32_t field(uint32_t word, unsigned lowest, unsigned width) {
    return word >> lowest & ((1U << width) - 1);
}

constexpr bool isSet(uint32_t word, unsigned position) {
    return field(word, position, 1) != 0;
}

constexpr int32_t signedField(uint32_t word, unsigned width) {
    return static_cast<int32_t>(word << (32 - width)) >> (32 - width);
}

void require(bool holds, const char* reason) {
    if (!holds)
        throw IllegalInstruction(reason);
}

class Decoder {
public:
    Decoder(std::span<const uint8_t> bytes, Target target) : bytes_(bytes), target_(target) {}

    DecodedInstruction run(uint64_t address) {
        bool isUnpacked = false;
        try {
            unpack(word(0));
            isUnpacked = true;
            validate(result_, target_);
        } catch (const IllegalInstruction& illegal) {
            std::string words;
            for (size_t index = 0; index < std::min<size_t>(std::max(wordsRead_, 2U), bytes_.size() / 4);
                 ++index)
                words += fmt::format(" {:08X}", peek(index));
            fail<CodeObjectError>("cannot decode the instruction at {:#x} for {} ({}, words{}): {}{}",
                                  address, toString(target_), family_, words.empty() ? " missing" : words,
                                  isUnpacked ? fmt::format("in `{}`, ", toString(result_, target_)) : "",
                                  illegal.what());
        }
        return {result_, 4 * wordsRead_, address};
    }

private:
    uint32_t peek(size_t index) const {
        uint32_t value = 0;
        std::memcpy(&value, &bytes_[4 * index], 4);
        return value;
    }

    uint32_t word(uint32_t index) {
        require(bytes_.size() / 4 > index, "the code ends within it");
        wordsRead_ = std::max(wordsRead_, index + 1);
        return peek(index);
    }

    void select(Encoding encoding, uint32_t number) {
        static const OpcodeIndex index;
        family_ = toString(encoding);
        result_.opcode = index.find(target_, encoding, number);
        if (result_.opcode == Opcode::Count)
            throw IllegalInstruction(fmt::format("opcode {} is unknown", number));
        row_ = &info(result_.opcode);
    }

    void unpack(uint32_t first) {
        if (first >> 31 == 0)
            return shortVector(first);
        if (first >> 30 == 2)
            return scalar(first);
        switch (first >> 26) {
        case 0x30: return scalarMemory(first);
        case 0x34: return first >> 23 == 0x1A7 ? packedOrMatrix(first) : vop3(first);
        case 0x36: return lds(first);
        case 0x37: return flat(first);
        case 0x38: return buffer(first);
        case 0x3A: family_ = "MTBUF"; break;
        case 0x3C: family_ = "MIMG"; break;
        }
        require(false, "roller does not know this encoding");
    }

    static Operand vectorRegisters(uint32_t number, uint8_t count, bool isAgpr = false) {
        return count == 0 ? Operand{} : isAgpr ? agpr(number, count) : vgpr(number, count);
    }

    static Operand registersFor(const OperandInfo& expected, uint32_t number, bool isAgpr = false) {
        if (expected.accepts == OperandInfo::Sgpr)
            return sgpr(number, expected.count);
        return vectorRegisters(number, expected.count, isAgpr || expected.accepts == OperandInfo::Agpr);
    }

    void setDst(size_t index, uint32_t number, bool isAgpr = false) {
        result_.dst[index] = registersFor(row_->dst[index], number, isAgpr);
    }

    void setRegisters(size_t index, uint32_t number, bool isAgpr = false) {
        result_.src[index] = registersFor(row_->src[index], number, isAgpr);
    }

    /// From the nine-bit source encoding.
    void setSource(size_t index, uint32_t encoding, bool isAgpr = false) {
        if (isSwap(*row_) && index == 0) {
            require(encoding >= firstVgpr, "it swaps only VGPRs");
            setDst(1, encoding - firstVgpr);
        }
        if (index >= row_->srcCount)
            return;
        const OperandInfo& expected = row_->src[index];
        Operand& source = result_.src[index];
        if (encoding >= firstVgpr) {
            isAgpr = isAgpr || expected.accepts == OperandInfo::Agpr;
            source = {isAgpr ? Kind::Agpr : Kind::Vgpr, expected.count, 0, encoding - firstVgpr};
        } else if (encoding < inlineZero) {
            source = sgpr(encoding, expected.count);
        } else if (encoding == literalEncoding) {
            source = isAlwaysLiteral(expected) ? constant(word(1))
                                               : decodeConstant(encoding, word(1), expected.type);
        } else if (encoding <= inlineMinusSixteen ||
                   (encoding >= firstInlineFloat && encoding <= lastInlineFloat)) {
            source = decodeConstant(encoding, 0, expected.type);
        } else {
            source = special(encoding);
        }
    }

    void setThreeSources(uint32_t second) {
        for (unsigned index = 0; index < 3; ++index)
            setSource(index, field(second, 9 * index, 9));
    }

    void scalar(uint32_t first) {
        if (first >> 23 == 0x17F)
            select(Encoding::Sopp, field(first, 16, 7));
        else if (first >> 23 == 0x17E)
            select(Encoding::Sopc, field(first, 16, 7));
        else if (first >> 23 == 0x17D)
            select(Encoding::Sop1, field(first, 8, 8));
        else if (first >> 28 == 0xB)
            select(Encoding::Sopk, field(first, 23, 5));
        else
            select(Encoding::Sop2, field(first, 23, 7));

        setDst(0, field(first, 16, 7));
        if (row_->encoding == Encoding::Sopp || row_->encoding == Encoding::Sopk) {
            modifiers_.offset =
                row_->has(Branch | SignedImmediate) ? signedField(first, 16) : field(first, 0, 16);
            setSource(0, isAlwaysLiteral(row_->src[0]) ? literalEncoding : field(first, 16, 7));
            return;
        }
        setSource(0, field(first, 0, 8));
        setSource(1, field(first, 8, 8));
        if (result_.opcode == Opcode::s_set_gpr_idx_on)
            modifiers_.offset = field(first, 8, 8);
    }

    void scalarMemory(uint32_t first) {
        select(Encoding::Smem, field(first, 18, 8));
        const uint32_t second = word(1), data = field(first, 6, 7);
        const MemoryOperands at = memoryOperands(*row_);
        modifiers_.sc0 = isSet(first, 16);
        if (!row_->has(Atomic) || modifiers_.sc0)
            setDst(0, data);
        if (row_->srcCount == 0)
            return;
        setRegisters(at.data, data);
        setRegisters(at.base, 2 * field(first, 0, 6));
        if (isSet(first, 17))
            modifiers_.offset = signedField(second, 21);
        if (isSet(first, 14) || !isSet(first, 17))
            setSource(at.offset, field(second, isSet(first, 14) ? 25 : 0, 7));
    }

    void shortVector(uint32_t first) {
        const uint32_t top = first >> 25, source0 = field(first, 0, 9);
        if (top == 0x3F)
            select(Encoding::Vop1, field(first, 9, 8));
        else if (top == 0x3E)
            select(Encoding::Vopc, field(first, 17, 8));
        else
            select(Encoding::Vop2, top);

        setDst(0, row_->encoding == Encoding::Vopc ? vcc : field(first, 17, 8));
        if (hasCarryOut(*row_))
            setDst(1, vcc);
        for (size_t index = 1; index < row_->srcCount; ++index) {
            const OperandInfo& expected = row_->src[index];
            setSource(index, isLaneMask(expected)        ? vcc
                             : isAlwaysLiteral(expected) ? literalEncoding
                                                         : firstVgpr + field(first, 9, 8));
        }
        if (source0 == sdwaFollows)
            sdwa(field(first, 9, 8), word(1));
        else if (source0 == dppFollows)
            dpp(word(1));
        else
            setSource(0, source0);
    }

    SdwaSelect sdwaSource(unsigned index, uint32_t number, uint32_t byte) {
        setSource(index, isSet(byte, 7) ? number : firstVgpr + number);
        modifiers_.sext |= field(byte, 3, 1) << index;
        modifiers_.neg |= field(byte, 4, 1) << index;
        modifiers_.abs |= field(byte, 5, 1) << index;
        return static_cast<SdwaSelect>(field(byte, 0, 3));
    }

    void sdwa(uint32_t source1, uint32_t second) {
        result_.form = Form::Sdwa;
        modifiers_.src0Sel = sdwaSource(0, field(second, 0, 8), field(second, 16, 8));
        if (row_->srcCount > 1)
            modifiers_.src1Sel = sdwaSource(1, source1, field(second, 24, 8));
        if (row_->encoding == Encoding::Vopc)
            return setDst(0, isSet(second, 15) ? field(second, 8, 7) : vcc);
        modifiers_.dstSel = static_cast<SdwaSelect>(field(second, 8, 3));
        modifiers_.dstUnused = field(second, 11, 2);
        modifiers_.clamp = isSet(second, 13);
        modifiers_.omod = field(second, 14, 2);
    }

    void dpp(uint32_t second) {
        result_.form = Form::Dpp;
        setSource(0, firstVgpr + field(second, 0, 8));
        modifiers_.dppControl = field(second, 8, 9);
        modifiers_.boundControl = isSet(second, 19);
        modifiers_.neg = field(second, 20, 1) | field(second, 22, 1) << 1;
        modifiers_.abs = field(second, 21, 1) | field(second, 23, 1) << 1;
        modifiers_.bankMask = field(second, 24, 4);
        modifiers_.rowMask = field(second, 28, 4);
    }

    void vop3(uint32_t first) {
        const uint32_t number = field(first, 16, 10);
        if (number >= firstVop3Only)
            select(Encoding::Vop3, number);
        else if (number >= vop1InVop3)
            select(Encoding::Vop1, number - vop1InVop3);
        else if (number >= vop2InVop3)
            select(Encoding::Vop2, number - vop2InVop3);
        else
            select(Encoding::Vopc, number);
        family_ = toString(Encoding::Vop3);

        const uint32_t second = word(1);
        setDst(0, field(first, 0, 8));
        setThreeSources(second);
        modifiers_.clamp = isSet(first, 15);
        if (hasCarryOut(*row_))
            setDst(1, field(first, 8, 7));
        else
            modifiers_.opSel = field(first, 11, 4);
        if (row_->has(HasTruthTable)) {
            modifiers_.truthTable =
                field(second, 29, 3) | field(first, 8, 3) << 3 | field(second, 27, 2) << 6;
        } else {
            modifiers_.abs = hasCarryOut(*row_) ? 0 : field(first, 8, 3);
            modifiers_.omod = field(second, 27, 2);
            modifiers_.neg = field(second, 29, 3);
        }
        if (fitsShortForm(result_))
            result_.form = Form::Vop3;
    }

    void packedOrMatrix(uint32_t first) {
        if (first >> 16 == scalePrefix && target_ == Target::Gfx950)
            return scaledMatrix(first);
        select(Encoding::Vop3p, field(first, 16, 7));
        const uint32_t second = word(1);
        if (row_->encoding == Encoding::Mfma)
            return matrix(first, second);
        setDst(0, field(first, 0, 8));
        setThreeSources(second);
        modifiers_.negHi = field(first, 8, 3);
        modifiers_.opSel = field(first, 11, 3);
        modifiers_.clamp = isSet(first, 15);
        modifiers_.neg = field(second, 29, 3);
        if (row_->has(HasOpSel | Dot))
            modifiers_.opSelHi = (field(second, 27, 2) | field(first, 14, 1) << 2) & sourceMask(*row_);
    }

    void matrix(uint32_t first, uint32_t second) {
        family_ = toString(Encoding::Mfma);
        modifiers_.cbsz = field(first, 8, 3);
        modifiers_.abid = field(first, 11, 4);
        modifiers_.blgp = field(second, 29, 3);
        setDst(0, field(first, 0, 8), isSet(first, 15));
        setSource(0, field(second, 0, 9), isSet(second, 27));
        setSource(1, field(second, 9, 9), isSet(second, 28));
        setSource(2, field(second, 18, 9), isSet(first, 15));
        if (row_->matrix.a == MatrixType::F8f6f4) {
            result_.src[0].count = f8f6f4Registers(modifiers_.cbsz);
            result_.src[1].count = f8f6f4Registers(modifiers_.blgp);
        }
    }

    void scaledMatrix(uint32_t first) {
        family_ = toString(Encoding::Mfma);
        const uint32_t second = word(1), third = word(2);
        require(third >> 23 == 0x1A7, "no MFMA follows the scales");
        select(Encoding::Mfma, field(third, 16, 7));
        require(row_->matrix.a == MatrixType::F8f6f4, "the instruction after the scales takes none");
        result_.opcode = static_cast<Opcode>(static_cast<size_t>(result_.opcode) + 1);
        row_ = &info(result_.opcode);
        matrix(third, word(3));
        require(modifiers_.abid == 1, "its abid turns the scales off");
        modifiers_.abid = 0;
        setSource(3, field(second, 0, 9));
        setSource(4, field(second, 9, 9));
        modifiers_.opSel = field(first, 11, 2);
        modifiers_.opSelHi = field(second, 27, 2);
    }

    void lds(uint32_t first) {
        select(Encoding::Ds, field(first, 17, 8));
        require(!isSet(first, 16), "it uses the global data share");
        const uint32_t second = word(1);
        modifiers_.offset = field(first, 0, row_->has(TwoOffsets) ? 8 : 16);
        modifiers_.offset1 = row_->has(TwoOffsets) ? field(first, 8, 8) : 0;
        setRegisters(0, field(second, 0, 8));
        setRegisters(1, field(second, 8, 8), isSet(first, 25));
        setRegisters(2, field(second, 16, 8), isSet(first, 25));
        setDst(0, field(second, 24, 8), isSet(first, 25));
    }

    void buffer(uint32_t first) {
        select(Encoding::Mubuf, field(first, 18, 7));
        const uint32_t second = word(1), data = field(second, 8, 8);
        modifiers_.offset = field(first, 0, 12);
        modifiers_.offen = isSet(first, 12);
        modifiers_.idxen = isSet(first, 13);
        modifiers_.sc0 = isSet(first, 14);
        modifiers_.sc1 = isSet(first, 15);
        modifiers_.lds = isSet(first, 16);
        modifiers_.nt = isSet(first, 17);
        const MemoryOperands at = memoryOperands(*row_);
        if (row_->has(Atomic) ? modifiers_.sc0 : !modifiers_.lds)
            setDst(0, data, isSet(second, 23));
        setRegisters(at.data, data, isSet(second, 23));
        result_.src[at.address] = vectorRegisters(field(second, 0, 8), addressRegisters(result_, *row_));
        setRegisters(at.base, 4 * field(second, 16, 5));
        setSource(at.offset, field(second, 24, 8));
    }

    void flat(uint32_t first) {
        const uint32_t segment = field(first, 14, 2);
        const Encoding encoding = segment == 1   ? Encoding::Scratch
                                  : segment == 2 ? Encoding::Global
                                                 : Encoding::Flat;
        const bool isOld = target_ == Target::Gfx90a, hasLdsBit = isOld && isSet(first, 13);
        select(encoding, field(first, 18, 7) + (hasLdsBit ? gfx90aLdsLoadDistance : 0));
        require(segment != 3, "its segment is unknown");
        require(isOld ? hasLdsBit == row_->has(ToLds) : !isSet(first, 13) || encoding == Encoding::Scratch,
                "bit 13 does not suit its opcode");

        const uint32_t second = word(1), base = field(second, 16, 7);
        modifiers_.offset = signedField(first, 13);
        modifiers_.sc0 = isSet(first, 16);
        modifiers_.nt = isSet(first, 17);
        modifiers_.sc1 = isSet(first, 25);
        const MemoryOperands at = memoryOperands(*row_);
        if (base != noScalarBase)
            setSource(at.base, base);
        if (encoding != Encoding::Scratch || (isOld ? base == noScalarBase : isSet(first, 13)))
            result_.src[at.address] = vgpr(field(second, 0, 8), addressRegisters(result_, *row_));
        setRegisters(at.data, field(second, 8, 8), isSet(second, 23));
        if (!row_->has(Atomic) || modifiers_.sc0)
            setDst(0, field(second, 24, 8), isSet(second, 23));
    }

    std::span<const uint8_t> bytes_;
    Target target_;
    uint32_t wordsRead_ = 0;
    std::string_view family_ = "no encoding";
    const OpcodeInfo* row_ = nullptr;
    Instruction result_;
    Modifiers& modifiers_ = result_.modifiers;
};

} // namespace

DecodedInstruction decode(std::span<const uint8_t> bytes, Target target, uint64_t address) {
    return Decoder(bytes, target).run(address);
}

std::vector<DecodedInstruction> decodeAll(std::span<const uint8_t> bytes, Target target, uint64_t address) {
    std::vector<DecodedInstruction> instructions;
    instructions.reserve(bytes.size() / 6);
    for (size_t offset = 0; offset < bytes.size(); offset += instructions.back().size)
        instructions.push_back(decode(bytes.subspan(offset), target, address + offset));
    return instructions;
}

} // namespace roller::isa
