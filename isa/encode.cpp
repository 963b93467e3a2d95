// Packs a validated instruction's fields. Each function returns the encoding's one or two words.
#include "isa/encode.hpp"

#include "isa/fields.hpp"
#include "isa/print.hpp"
#include "isa/validate.hpp"
#include "lib/fail.hpp"

namespace roller::isa {
namespace {

using Kind = Operand::Kind;

constexpr uint32_t bit(bool set, unsigned position) {
    return set ? 1U << position : 0;
}

constexpr uint32_t bitOf(uint32_t mask, unsigned index, unsigned position) {
    return (mask >> index & 1) << position;
}

constexpr bool isAgpr(const Operand& operand) {
    return operand.kind == Kind::Agpr;
}

constexpr uint32_t numberOf(const Operand& operand) {
    return operand.kind == Kind::None ? 0 : operand.value;
}

/// The index of the source that needs a word of its own, or -1.
int literalIndex(const Instruction& instruction, const OpcodeInfo& row) {
    for (int index = 0; index < row.srcCount; ++index) {
        const Operand& source = instruction.src[index];
        if (source.kind == Kind::Constant &&
            (isAlwaysLiteral(row.src[index]) ||
             constantEncoding(source, row.src[index].type) == literalEncoding))
            return index;
    }
    return -1;
}

class Encoder {
public:
    Encoder(const Instruction& instruction, Target target, std::vector<uint32_t>& words)
        : instruction_(instruction), row_(info(instruction.opcode)), modifiers_(instruction.modifiers),
          target_(target), number_(row_.number[static_cast<size_t>(target)]), words_(words) {}

    void run() {
        const uint32_t d = numberOf(instruction_.dst[0]), immediate = modifiers_.offset & 0xFFFF;
        switch (row_.encoding) {
        case Encoding::Sop1: return emitWithLiteral(0xBE800000 | d << 16 | number_ << 8 | source(0));
        case Encoding::Sop2:
            return emitWithLiteral(0x80000000 | number_ << 23 | d << 16 | source(1) << 8 | source(0));
        case Encoding::Sopc:
            return emitWithLiteral(0xBF000000 | number_ << 16 | (source(1) | immediate) << 8 | source(0));
        case Encoding::Sopk: {
            const uint32_t operand = instruction_.src[0].kind == Kind::Sgpr ? source(0) : d;
            return emitWithLiteral(0xB0000000 | number_ << 23 | operand << 16 | immediate);
        }
        case Encoding::Sopp: return words_.push_back(0xBF800000 | number_ << 16 | immediate);
        case Encoding::Smem: return scalarMemory();
        case Encoding::Vop1:
        case Encoding::Vop2:
        case Encoding::Vopc: return vector();
        case Encoding::Vop3: return vop3(number_);
        case Encoding::Vop3p: return packed();
        case Encoding::Mfma: return matrix();
        case Encoding::Ds: return lds();
        case Encoding::Mubuf: return buffer();
        case Encoding::Flat: return flat(0);
        case Encoding::Scratch: return flat(1);
        case Encoding::Global: return flat(2);
        }
    }

private:
    void emit(uint32_t first, uint32_t second) {
        words_.push_back(first);
        words_.push_back(second);
    }

    void emitWithLiteral(uint32_t word) {
        words_.push_back(word);
        if (const int index = literalIndex(instruction_, row_); index >= 0)
            words_.push_back(instruction_.src[index].value &
                             (isSixteenBit(row_.src[index].type) ? 0xFFFF : ~0U));
    }

    /// The nine-bit source encoding.
    uint32_t source(size_t index) const {
        const Operand& operand = instruction_.src[index];
        if (operand.kind == Kind::Vgpr || operand.kind == Kind::Agpr)
            return firstVgpr + operand.value;
        return operand.kind == Kind::Constant ? constantEncoding(operand, row_.src[index].type)
                                              : numberOf(operand);
    }

    uint32_t firstSource() const { return isSwap(row_) ? firstVgpr + instruction_.dst[1].value : source(0); }
    uint32_t threeSources() const { return firstSource() | source(1) << 9 | source(2) << 18; }

    void scalarMemory() {
        const MemoryOperands at = memoryOperands(row_);
        const uint32_t data =
            numberOf(row_.has(Store | Atomic) ? instruction_.src[at.data] : instruction_.dst[0]);
        const bool hasRegister = instruction_.src[at.offset].kind != Kind::None;
        const bool hasImmediate = row_.srcCount > 0 && (!hasRegister || modifiers_.offset != 0);
        emit(0xC0000000 | number_ << 18 | bit(hasImmediate, 17) | bit(modifiers_.sc0, 16) |
                 bit(hasImmediate && hasRegister, 14) | data << 6 | source(at.base) >> 1,
             hasImmediate ? (modifiers_.offset & 0x1FFFFF) | source(at.offset) << 25 : source(at.offset));
    }

    uint32_t shortWord(uint32_t source0) const {
        const uint32_t d = numberOf(instruction_.dst[0]);
        if (row_.encoding == Encoding::Vop1)
            return 0x7E000000 | d << 17 | number_ << 9 | source0;
        const uint32_t sources = (source(isAlwaysLiteral(row_.src[1]) ? 2 : 1) & 0xFF) << 9 | source0;
        return sources |
               (row_.encoding == Encoding::Vop2 ? number_ << 25 | d << 17 : 0x7C000000 | number_ << 17);
    }

    void vector() {
        if (instruction_.form == Form::Sdwa)
            return emit(shortWord(sdwaFollows), sdwaWord());
        if (instruction_.form == Form::Dpp)
            return emit(shortWord(dppFollows), dppWord());
        if (instruction_.form == Form::Shortest && fitsShortForm(instruction_))
            return emitWithLiteral(shortWord(firstSource()));
        vop3(number_ + (row_.encoding == Encoding::Vop1   ? vop1InVop3
                        : row_.encoding == Encoding::Vop2 ? vop2InVop3
                                                          : 0));
    }

    uint32_t sdwaSource(unsigned index, SdwaSelect select) const {
        return static_cast<uint32_t>(select) | bitOf(modifiers_.sext, index, 3) |
               bitOf(modifiers_.neg, index, 4) | bitOf(modifiers_.abs, index, 5) |
               bit(source(index) < firstVgpr, 7);
    }

    uint32_t sdwaWord() const {
        uint32_t result = static_cast<uint32_t>(modifiers_.dstSel) | modifiers_.dstUnused << 3 |
                          bit(modifiers_.clamp, 5) | modifiers_.omod << 6;
        if (row_.encoding == Encoding::Vopc)
            result = instruction_.dst[0].value == vcc ? 0 : 0x80 | instruction_.dst[0].value;
        return (source(0) & 0xFF) | result << 8 | sdwaSource(0, modifiers_.src0Sel) << 16 |
               (row_.srcCount > 1 ? sdwaSource(1, modifiers_.src1Sel) << 24 : 0);
    }

    uint32_t dppWord() const {
        return instruction_.src[0].value | modifiers_.dppControl << 8 | bit(modifiers_.boundControl, 19) |
               bitOf(modifiers_.neg, 0, 20) | bitOf(modifiers_.abs, 0, 21) | bitOf(modifiers_.neg, 1, 22) |
               bitOf(modifiers_.abs, 1, 23) | modifiers_.bankMask << 24 | uint32_t{modifiers_.rowMask} << 28;
    }

    void vop3(uint32_t number) {
        // The truth table lies in the fields of neg, abs and omod.
        const uint32_t table = modifiers_.truthTable, neg = modifiers_.neg | (table & 7),
                       abs = modifiers_.abs | (table >> 3 & 7), omod = modifiers_.omod | table >> 6;
        const uint32_t middle = hasCarryOut(row_) ? instruction_.dst[1].value : abs | modifiers_.opSel << 3;
        emit(0xD0000000 | number << 16 | bit(modifiers_.clamp, 15) | middle << 8 |
                 numberOf(instruction_.dst[0]),
             threeSources() | omod << 27 | neg << 29);
    }

    void packed() {
        // An absent source selects its high half.
        const uint32_t high = row_.has(HasOpSel) ? modifiers_.opSelHi | (7 & ~sourceMask(row_)) : 7;
        emit(0xD3800000 | number_ << 16 | bit(modifiers_.clamp, 15) | bitOf(high, 2, 14) |
                 modifiers_.opSel << 11 | modifiers_.negHi << 8 | instruction_.dst[0].value,
             threeSources() | (high & 3) << 27 | uint32_t{modifiers_.neg} << 29);
    }

    void matrix() {
        if (isScaled(row_))
            emit(scalePrefix << 16 | modifiers_.opSel << 11,
                 source(3) | source(4) << 9 | modifiers_.opSelHi << 27);
        const uint32_t abid = isScaled(row_) ? 1 : modifiers_.abid; // 1 makes it use the scales just loaded
        emit(0xD3800000 | number_ << 16 | bit(isAgpr(instruction_.dst[0]), 15) | abid << 11 |
                 modifiers_.cbsz << 8 | instruction_.dst[0].value,
             threeSources() | bit(isAgpr(instruction_.src[0]), 27) | bit(isAgpr(instruction_.src[1]), 28) |
                 uint32_t{modifiers_.blgp} << 29);
    }

    void lds() {
        const auto& src = instruction_.src;
        emit(0xD8000000 | bit(isAgpr(instruction_.dst[0]) || isAgpr(src[1]), 25) | number_ << 17 |
                 modifiers_.offset1 << 8 | modifiers_.offset,
             numberOf(src[0]) | numberOf(src[1]) << 8 | numberOf(src[2]) << 16 |
                 numberOf(instruction_.dst[0]) << 24);
    }

    void buffer() {
        const MemoryOperands at = memoryOperands(row_);
        const Operand& data = row_.has(Load) ? instruction_.dst[0] : instruction_.src[at.data];
        emit(0xE0000000 | number_ << 18 | bit(modifiers_.nt, 17) | bit(modifiers_.lds, 16) |
                 bit(modifiers_.sc1, 15) | bit(modifiers_.sc0, 14) | bit(modifiers_.idxen, 13) |
                 bit(modifiers_.offen, 12) | modifiers_.offset,
             numberOf(instruction_.src[at.address]) | numberOf(data) << 8 | source(at.base) / 4 << 16 |
                 bit(isAgpr(data), 23) | source(at.offset) << 24);
    }

    void flat(uint32_t segment) {
        const MemoryOperands at = memoryOperands(row_);
        const Operand &address = instruction_.src[at.address], &data = instruction_.src[at.data];
        const bool hasBase = instruction_.src[at.base].kind != Kind::None;
        const uint32_t base = hasBase || row_.encoding == Encoding::Flat ? source(at.base) : noScalarBase;
        // Bit 13 sends a load to LDS on gfx90a, and later says that a scratch access has a VGPR.
        const bool hasLdsBit = target_ == Target::Gfx90a && row_.has(ToLds);
        const bool hasVgprBit =
            target_ != Target::Gfx90a && row_.encoding == Encoding::Scratch && address.kind != Kind::None;
        emit(0xDC000000 | bit(modifiers_.sc1, 25) |
                 (number_ - (hasLdsBit ? gfx90aLdsLoadDistance : 0)) << 18 | bit(modifiers_.nt, 17) |
                 bit(modifiers_.sc0, 16) | segment << 14 | bit(hasLdsBit || hasVgprBit, 13) |
                 (modifiers_.offset & 0x1FFF),
             numberOf(address) | numberOf(data) << 8 | base << 16 |
                 bit(isAgpr(data) || isAgpr(instruction_.dst[0]), 23) | numberOf(instruction_.dst[0]) << 24);
    }

    const Instruction& instruction_;
    const OpcodeInfo& row_;
    const Modifiers& modifiers_;
    Target target_;
    uint32_t number_;
    std::vector<uint32_t>& words_;
};

} // namespace

bool fitsShortForm(const Instruction& instruction) {
    const OpcodeInfo& row = info(instruction.opcode);
    if (!row.hasShortForm() || row.has(NoVop3))
        return row.hasShortForm();
    const Modifiers& modifiers = instruction.modifiers;
    if ((modifiers.neg | modifiers.abs | modifiers.omod | modifiers.opSel) != 0 || modifiers.clamp)
        return false;
    if (row.encoding == Encoding::Vop1)
        return true;
    const auto isImplied = [](const Operand& operand, const OperandInfo& expected) {
        return !isLaneMask(expected) || operand == sgpr(vcc, 2);
    };
    return instruction.src[1].kind == Kind::Vgpr && isImplied(instruction.dst[0], row.dst[0]) &&
           isImplied(instruction.dst[1], row.dst[1]) && isImplied(instruction.src[2], row.src[2]);
}

uint32_t sizeOf(const Instruction& instruction) {
    const OpcodeInfo& row = info(instruction.opcode);
    const bool isShort = row.unit == Unit::Salu || row.unit == Unit::Control ||
                         (instruction.form == Form::Shortest && fitsShortForm(instruction));
    if (isShort)
        return literalIndex(instruction, row) >= 0 ? 8 : 4;
    return isScaled(row) ? 16 : 8;
}

void encode(const Instruction& instruction, Target target, std::vector<uint32_t>& words) {
    try {
        validate(instruction, target);
    } catch (const IllegalInstruction& illegal) {
        bug("cannot encode `{}`: {}", toString(instruction, target), illegal.what());
    }
    Encoder(instruction, target, words).run();
}

std::vector<uint32_t> encode(std::span<const Instruction> instructions, Target target) {
    std::vector<uint32_t> words;
    words.reserve(2 * instructions.size());
    for (const Instruction& instruction : instructions)
        encode(instruction, target, words);
    return words;
}

} // namespace roller::isa
