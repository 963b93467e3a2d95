// Inline constants, wait counts and MFMA passes.
#include "isa/operands.hpp"

#include "isa/fields.hpp"
#include "lib/fail.hpp"

#include <algorithm>

namespace roller::isa {
namespace {

// 0.5, -0.5, 1, -1, 2, -2, 4, -4 and 1/(2 pi).
using InlineFloats = std::array<uint32_t, 9>;
constexpr InlineFloats halves{0x3800, 0xB800, 0x3C00, 0xBC00, 0x4000, 0xC000, 0x4400, 0xC400, 0x3118};
constexpr InlineFloats brainFloats{0x3F00, 0xBF00, 0x3F80, 0xBF80, 0x4000, 0xC000, 0x4080, 0xC080, 0x3E22};
constexpr InlineFloats singles{0x3F000000, 0xBF000000, 0x3F800000, 0xBF800000, 0x40000000,
                               0xC0000000, 0x40800000, 0xC0800000, 0x3E22F983};
constexpr InlineFloats doubleHighHalves{0x3FE00000, 0xBFE00000, 0x3FF00000, 0xBFF00000, 0x40000000,
                                        0xC0000000, 0x40100000, 0xC0100000, 0x3FC45F30};
constexpr uint32_t inverseTwoPiLowHalf = 0x6DC9C882;

constexpr bool isWide(OperandType type) {
    return type == OperandType::B64 || type == OperandType::I64 || type == OperandType::F64;
}

const InlineFloats& inlineFloats(OperandType type) {
    using enum OperandType;
    if (type == F16 || type == PkF16)
        return halves;
    if (type == Bf16 || type == PkBf16)
        return brainFloats;
    return isWide(type) ? doubleHighHalves : singles;
}

} // namespace

uint32_t constantEncoding(uint32_t bits, OperandType type) {
    const auto integer = static_cast<int32_t>(bits);
    if (integer >= -16 && integer <= 64 && (type != OperandType::F64 || integer == 0))
        return integer >= 0 ? inlineZero + integer : inlineSixtyFour - integer;
    if (type == OperandType::B16 || type == OperandType::B64 || type == OperandType::I64)
        return literalEncoding;
    const InlineFloats& floats = inlineFloats(type);
    // The last does not fit in the high half of a double.
    const auto* end = floats.end() - (type == OperandType::F64 ? 1 : 0);
    const auto* found = std::find(floats.begin(), end, bits);
    return found == end ? literalEncoding : firstInlineFloat + static_cast<uint32_t>(found - floats.begin());
}

Operand decodeConstant(uint32_t encoding, uint32_t literal, OperandType type) {
    Operand result = constant(literal);
    if (encoding < firstInlineFloat)
        result.value = encoding <= inlineSixtyFour ? encoding - inlineZero : inlineSixtyFour - encoding;
    else if (encoding != literalEncoding)
        result.value = inlineFloats(type).at(encoding - firstInlineFloat);
    if (constantEncoding(result.value, type) != encoding)
        result.first = static_cast<uint8_t>(encoding);
    return result;
}

uint64_t constantValue(const Operand& operand, OperandType type) {
    const uint64_t bits = operand.value;
    if (!isWide(type))
        return bits;
    const uint32_t encoding = constantEncoding(operand, type);
    if (encoding < firstInlineFloat || (encoding == literalEncoding && type == OperandType::I64))
        return static_cast<uint64_t>(int64_t{static_cast<int32_t>(operand.value)});
    if (encoding == literalEncoding && type == OperandType::B64)
        return bits;
    return bits << 32 | (encoding == lastInlineFloat ? inverseTwoPiLowHalf : 0);
}

int32_t waitImmediate(WaitCounts counts) {
    if (counts.vm > WaitCounts::maxVm || counts.lgkm > WaitCounts::maxLgkm || counts.exp > WaitCounts::maxExp)
        bug("vmcnt({}) lgkmcnt({}) expcnt({}) does not fit: the limits are {}, {} and {}", counts.vm,
            counts.lgkm, counts.exp, WaitCounts::maxVm, WaitCounts::maxLgkm, WaitCounts::maxExp);
    return static_cast<int32_t>((counts.vm & 15) | counts.exp << 4 | counts.lgkm << 8 |
                                (counts.vm >> 4) << 14);
}

unsigned passesOf(const Instruction& instruction, Target target) {
    const MatrixInfo& matrix = info(instruction.opcode).matrix;
    const unsigned passes = matrix.passes[static_cast<size_t>(target)];
    const bool hasEightBitOperand = instruction.modifiers.cbsz < 2 || instruction.modifiers.blgp < 2;
    return matrix.a == MatrixType::F8f6f4 && hasEightBitOperand ? 2 * passes : passes;
}

} // namespace roller::isa
