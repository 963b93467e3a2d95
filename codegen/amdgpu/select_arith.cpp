#include "codegen/amdgpu/arith_rules.hpp"

#include "lib/integers.hpp"

#include <algorithm>
#include <bit>

namespace roller::codegen::amdgpu {
namespace {

using enum isa::Opcode;

const ArithRule& ruleFor(const Selector& selector, int id) {
    const Node& node = selector.node(id);
    const Type operand = selector.node(selector.operand(id, node.arith == Arith::Select ? 1 : 0)).type;
    return *findRule(selector.target(), node.arith, node.type, operand);
}

bool hasScalarOperands(const Selector& selector, int id) {
    return std::ranges::all_of(selector.operandsOf(id),
                               [&](int used) { return selector.isScalar(selector.locationOf(used)); });
}

bool runsOnScalars(const Selector& selector, int id, const ArithRule& rule) {
    return rule.scalar != ArithRule::absent && hasScalarOperands(selector, id);
}

/// outer(inner(a, b), c) as one instruction of a, b and c.
struct Fusion {
    Arith outer, inner;
    isa::Opcode opcode;
};
constexpr std::array fusions{
    Fusion{Arith::Add, Arith::ShiftLeft, v_lshl_add_u32},
    Fusion{Arith::Add, Arith::Add, v_add3_u32},
    Fusion{Arith::Add, Arith::Xor, v_xad_u32},
    Fusion{Arith::Or, Arith::ShiftLeft, v_lshl_or_b32},
    Fusion{Arith::Or, Arith::And, v_and_or_b32},
    Fusion{Arith::Or, Arith::Or, v_or3_b32},
    Fusion{Arith::ShiftLeft, Arith::Add, v_add_lshl_u32},
};

/// Whether computing the node again inside its user saves its own instruction.
bool canAbsorb(const Selector& selector, int id) {
    const Location& result = selector.locationOf(id);
    return selector.hasOneUse(id) && selector.isIn(result, File::Vector) && selector.isFromThisBlock(result);
}

std::optional<Location> fused(Selector& selector, int id) {
    const Node& node = selector.node(id);
    if (!isInteger(node.type.element) || node.type.bits() != 32 || node.operandCount != 2)
        return std::nullopt;
    for (int side = 0; side < (node.arith == Arith::ShiftLeft ? 1 : 2); ++side) {
        const int inner = selector.definitionOf(selector.operand(id, side));
        if (selector.node(inner).op != Op::Arith || !isInteger(selector.node(inner).type.element) ||
            !canAbsorb(selector, inner))
            continue;
        for (const auto& [outerOp, innerOp, opcode] : fusions)
            if (node.arith == outerOp && selector.node(inner).arith == innerOp)
                return selector.compute(opcode, {selector.source(inner, 0), selector.source(inner, 1),
                                                 selector.source(id, 1 - side)});

        if (node.arith != Arith::And || !selector.isArith(inner, Arith::ShiftRight))
            continue;
        const Location mask = selector.locationOf(selector.operand(id, 1 - side));
        const Location shift = selector.locationOf(selector.operand(inner, 1));
        const int width = std::popcount(mask.constant);
        if (mask.isConstant() && shift.isConstant() && mask.constant == lowBits(width) &&
            shift.constant + width < 32)
            return selector.compute(v_bfe_u32, {selector.source(inner, 0), shift, Location::of(width)});
    }
    return std::nullopt;
}

/// One vector instruction, with negations and absolute values of its operands as modifiers.
Location onVectors(Selector& selector, int id, isa::Opcode opcode) {
    const isa::OpcodeInfo& row = isa::info(opcode);
    const bool isPacked = row.encoding == isa::Encoding::Vop3p;
    const int count = selector.node(id).operandCount;
    isa::Modifiers modifiers;
    std::array<Location, 3> sources;
    for (int at = 0; at < count; ++at) {
        int used = selector.operand(id, at);
        if (row.has(isa::HasNegAbs) && selector.isArith(used, Arith::Neg)) {
            modifiers.neg |= 1 << at;
            used = selector.operand(used, 0);
        }
        if (row.has(isa::HasNegAbs) && !isPacked && selector.isArith(used, Arith::Abs)) {
            modifiers.abs |= 1 << at;
            used = selector.operand(used, 0);
        }
        sources.at(at) = selector.valueOf(used);
    }
    if (selector.node(id).arith == Arith::Sub && row.has(isa::Commutative))
        modifiers.neg ^= 2;
    if (isPacked) {
        modifiers.negHi = modifiers.neg;
        modifiers.opSelHi = static_cast<uint8_t>(lowBits(count));
    }
    return selector.compute(opcode, std::span(sources).first(count), modifiers);
}

} // namespace

Location selectArith(Selector& selector, int id) {
    const ArithRule& rule = ruleFor(selector, id);
    if (const auto result = fused(selector, id))
        return *result;
    if (rule.custom != nullptr)
        return rule.custom(selector, id, rule);
    if (!runsOnScalars(selector, id, rule))
        return onVectors(selector, id, rule.vector);
    if (selector.node(id).operandCount == 1)
        return selector.compute(rule.scalar, {selector.source(id, 0)});
    return selector.compute(rule.scalar, {selector.source(id, 0), selector.source(id, 1)});
}

Location selectReversed(Selector& selector, int id, const ArithRule& rule) {
    const Location value = selector.source(id, 0), count = selector.source(id, 1).word(0);
    if (selector.isScalar(value) && selector.isScalar(count))
        return selector.compute(rule.scalar, {value, count});
    return selector.compute(rule.vector, {count, value});
}

std::optional<isa::Opcode> scalarComparison(const Selector& selector, int id) {
    if (selector.node(id).op != Op::Arith)
        return std::nullopt;
    const ArithRule& rule = ruleFor(selector, id);
    return rule.custom == selectComparison && runsOnScalars(selector, id, rule) ? std::optional(rule.scalar)
                                                                                : std::nullopt;
}

Location selectComparison(Selector& selector, int id, const ArithRule& rule) {
    if (!runsOnScalars(selector, id, rule))
        return onVectors(selector, id, rule.vector);
    Location mask;
    selector.glued([&] {
        selector.testPredicate(id);
        mask = selector.compute(s_cselect_b64, {Location::of(~uint64_t{0}, 2), Location::of(0, 2)});
    });
    return mask;
}

Location selectChoice(Selector& selector, int id, const ArithRule& rule) {
    const int condition = selector.operand(id, 0);
    const Location ifTrue = selector.source(id, 1), ifFalse = selector.source(id, 2);
    if (!selector.node(condition).isUniform || !selector.isScalar(ifTrue) || !selector.isScalar(ifFalse))
        return selector.compute(rule.vector, {ifFalse, ifTrue, selector.valueOf(condition)});
    Location result;
    selector.glued([&] {
        selector.testPredicate(condition);
        result = selector.compute(rule.scalar, {ifTrue, ifFalse});
    });
    return result;
}

Location selectCarryChain(Selector& selector, int id, const ArithRule& rule) {
    const Location a = selector.source(id, 0), b = selector.source(id, 1);
    const bool isAdd = rule.op == Arith::Add;
    if (runsOnScalars(selector, id, rule)) {
        const Location result = selector.fresh(File::Scalar, 2);
        selector.glued([&] {
            selector.emit(rule.scalar, {result.word(0)}, {a.word(0), b.word(0)});
            selector.emit(isAdd ? s_addc_u32 : s_subb_u32, {result.word(1)}, {a.word(1), b.word(1)});
        });
        return result;
    }
    if (isAdd && isa::exists(v_lshl_add_u64, selector.target()))
        return selector.compute(v_lshl_add_u64, {a, Location::of(0), b});
    const Location result = selector.fresh(File::Vector, 2), carry = selector.fresh(File::Scalar, 2);
    selector.emit(rule.vector, {result.word(0), carry}, {a.word(0), b.word(0)});
    selector.emit(isAdd ? v_addc_co_u32 : v_subb_co_u32, {result.word(1), selector.fresh(File::Scalar, 2)},
                  {a.word(1), b.word(1), carry});
    return result;
}

Location selectWideProduct(Selector& selector, int id, const ArithRule& rule) {
    const Location a = selector.source(id, 0), b = selector.source(id, 1);
    if (!runsOnScalars(selector, id, rule))
        return selector.compute(rule.vector, {a, b, Location::of(0, 2)});
    const Location result = selector.fresh(File::Scalar, 2);
    selector.emit(s_mul_i32, {result.word(0)}, {a, b});
    selector.emit(s_mul_hi_u32, {result.word(1)}, {a, b});
    return result;
}

Location selectSignExtension(Selector& selector, int id, const ArithRule& rule) {
    const Location& value = selector.locationOf(selector.operand(id, 0));
    return selector.compute(rule.vector,
                            {value.word(0), Location::of(value.bit), Location::of(rule.operand.bits())});
}

Location selectSignChange(Selector& selector, int id, const ArithRule& rule) {
    const Location value = selector.source(id, 0);
    const int size = bitsOf(rule.result.element);
    const uint64_t signs = size == 16 ? 0x80008000 : size == 32 ? 0x8000000080000000 : 0x8000000000000000;
    const bool isScalar = selector.isScalar(value);
    const Location result = selector.fresh(isScalar ? File::Scalar : File::Vector, value.words());
    for (int number = 0; number < value.words(); ++number) {
        const Location mask = Location::of(rule.op == Arith::Neg ? signs : ~signs, 2).word(number);
        selector.emit(isScalar ? rule.scalar : rule.vector, {result.word(number)},
                      {mask, value.word(number)});
    }
    return result;
}

Location selectFromHalf(Selector& selector, int id, const ArithRule& rule) {
    const Location& value = selector.locationOf(selector.operand(id, 0));
    if (value.bit != 16)
        return onVectors(selector, id, rule.vector);
    return selector.compute(rule.vector, {value.word(0)}, {.src0Sel = isa::SdwaSelect::Word1},
                            isa::Form::Sdwa);
}

Location selectPairConversion(Selector& selector, int id, const ArithRule& rule) {
    // The two need not be neighbours, so a pair that was only put together for this is left apart.
    const int pair = selector.operand(id, 0);
    if (selector.node(pair).op == Op::Concat && selector.node(selector.operand(pair, 0)).type.bits() == 32 &&
        selector.node(pair).operandCount == 2)
        return selector.compute(rule.vector, {selector.source(pair, 0), selector.source(pair, 1)});
    const Location value = selector.valueOf(pair);
    return selector.compute(rule.vector, {value.word(0), value.word(value.words() - 1)});
}

} // namespace roller::codegen::amdgpu
