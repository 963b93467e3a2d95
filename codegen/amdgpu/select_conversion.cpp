// Conversions that read or write part of a register, which SDWA or op_sel picks.
#include "codegen/amdgpu/arith_rules.hpp"

namespace roller::codegen::amdgpu {
namespace {

using enum isa::Opcode;

/// The register that holds the first operand, and which of its parts of that size the operand is.
std::pair<Location, int> sourcePart(Selector& selector, int id, const ArithRule& rule) {
    const Location& value = selector.locationOf(selector.operand(id, 0));
    const int size = rule.operand.bits();
    if (size >= 32 || value.bit % size != 0)
        return {selector.inFile(selector.source(id, 0), File::Vector), 0};
    return {selector.inFile(value.word(0), File::Vector), value.bit / size};
}

/// The scalars of a pair need not be neighbours, so one that was only put together for this is left apart.
Location floatOf(Selector& selector, int vector, int lane) {
    const Node& node = selector.node(vector);
    const bool isApart = node.op == Op::Concat && node.operandCount == node.type.width;
    return isApart ? selector.source(vector, lane) : selector.valueOf(vector).word(lane);
}

} // namespace

Location selectSignExtension(Selector& selector, int id, const ArithRule& rule) {
    const Location& value = selector.locationOf(selector.operand(id, 0));
    return selector.compute(rule.vector,
                            {value.word(0), Location::of(value.bit), Location::of(rule.operand.bits())});
}

Location selectFromPart(Selector& selector, int id, const ArithRule& rule) {
    if (rule.operand == DataType::Half && selector.locationOf(selector.operand(id, 0)).bit != 16)
        return onVectors(selector, id, rule.vector);
    // Even for the lowest part: LLVM avoids the plain form of gfx942's FP8 conversions.
    const auto [source, part] = sourcePart(selector, id, rule);
    const auto first = rule.operand.bits() == 8 ? isa::SdwaSelect::Byte0 : isa::SdwaSelect::Word0;
    return selector.compute(rule.vector, {source},
                            {.src0Sel = static_cast<isa::SdwaSelect>(static_cast<int>(first) + part)},
                            isa::Form::Sdwa);
}

Location selectScaledConversion(Selector& selector, int id, const ArithRule& rule) {
    const auto [source, part] = sourcePart(selector, id, rule);
    // The scale is a vector register or an inline constant.
    const Location scale = selector.source(id, 1);
    const bool isInline = scale.isConstant() && isa::isInlineConstant(scale.constant, isa::OperandType::F32);
    return selector.compute(rule.vector, {source, isInline ? scale : selector.inFile(scale, File::Vector)},
                            {.opSel = static_cast<uint8_t>(part)});
}

Location selectPairConversion(Selector& selector, int id, const ArithRule& rule) {
    const int pair = selector.operand(id, 0);
    const Location low = floatOf(selector, pair, 0), high = floatOf(selector, pair, rule.operand.width - 1);
    if (isa::info(rule.vector).srcCount == 2)
        return selector.compute(rule.vector, {low, high});
    constexpr uint8_t keepsTheRest = 2;
    const Location result = selector.compute(rule.vector, {low});
    selector.append(selector.legalize(rule.vector, {result}, {&high, 1},
                                      {.dstSel = isa::SdwaSelect::Word1, .dstUnused = keepsTheRest},
                                      isa::Form::Sdwa));
    return result;
}

Location selectNarrowing(Selector& selector, int id, const ArithRule& rule) {
    const isa::OpcodeInfo& row = isa::info(rule.vector);
    const Location one = Location::of(0x3F800000);
    if (!row.has(isa::ReadsDst))
        return selector.compute(rule.vector, {selector.source(id, 0), selector.source(id, 1), one});

    // Each instruction fills a part and keeps the rest, so the result starts as its own first source.
    const Location result = selector.fresh(File::Vector, 1);
    const auto source = [&](int position, int pair) {
        return selector.inFile(floatOf(selector, selector.operand(id, position), pair), File::Vector);
    };
    selector.copy(result, source(0, 0));
    for (int pair = 0; pair < rule.operand.width; ++pair) {
        const std::array sources{pair == 0 ? result : source(0, pair), source(1, pair), one};
        const int byte = pair * bitsOf(rule.result.element) / 4;
        selector.append(selector.legalize(rule.vector, {result}, std::span(sources).first(row.srcCount),
                                          {.opSel = static_cast<uint8_t>(byte << 2)}));
    }
    return result;
}

} // namespace roller::codegen::amdgpu
