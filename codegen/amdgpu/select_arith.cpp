#include "codegen/amdgpu/arith_rules.hpp"

#include "lib/integers.hpp"

#include <algorithm>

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

/// The element that both halves of a packed operand are, if they are the same.
std::optional<Location> repeatedHalf(Selector& selector, int id) {
    const Node& node = selector.node(id);
    const int size = bitsOf(node.type.element);
    if (node.op == Op::Constant && node.immediate >> size == (node.immediate & lowBits(size)))
        return Location::of(node.immediate >> size);
    if (node.op != Op::Concat || node.operandCount != 2 || selector.operand(id, 0) != selector.operand(id, 1))
        return std::nullopt;
    const Location& half = selector.locationOf(selector.operand(id, 0));
    return half.bit % 16 == 0 ? half : selector.source(id, 0);
}

/// With op_sel, one half serves for both, and the pair is not put together.
Location packedSource(Selector& selector, int id, uint8_t bit, isa::Modifiers& modifiers) {
    const std::optional<Location> half = repeatedHalf(selector, id);
    if (!half) {
        modifiers.opSelHi |= bit;
        return selector.valueOf(id);
    }
    Location source = half->word(0);
    bool isHigh = half->bit != 0;
    if (selector.node(id).type.words() == 2) {
        const isa::Operand own = half->registers;
        const bool isInPair =
            isVirtual(own) && (own.first | 1) < selector.function().registers[own.value].size;
        isHigh = isInPair && own.first % 2 != 0;
        source = isInPair ? Location(partOf(own, isHigh ? -1 : 0, 2)) : selector.valueOf(id);
    }
    if (isHigh) {
        modifiers.opSel |= bit;
        modifiers.opSelHi |= bit;
    }
    return source;
}

/// Whether a predicate compares constants with values that many others keep in registers anyway.
bool isCheapToRepeat(const Selector& selector, int id) {
    constexpr int manyUses = 8;
    if (selector.isArith(id, Arith::And))
        return std::ranges::all_of(selector.operandsOf(id),
                                   [&](int part) { return isCheapToRepeat(selector, part); });
    return (selector.isArith(id, Arith::Less) || selector.isArith(id, Arith::Greater)) &&
           !selector.node(id).isUniform && selector.node(selector.operand(id, 1)).op == Op::Constant &&
           selector.useCountOf(selector.definitionOf(selector.operand(id, 0))) >= manyUses;
}

Location repeated(Selector& selector, int id) {
    if (!selector.isArith(id, Arith::And))
        return selectArith(selector, id);
    const Location first = repeated(selector, selector.operand(id, 0));
    return selector.compute(s_and_b64, {first, repeated(selector, selector.operand(id, 1))});
}

/// A tile's masks would fill the scalar registers between two uses, so those from long ago are made again.
Location maskFor(Selector& selector, int id) {
    constexpr size_t recentRegisters = 48;
    const Location& known = selector.locationOf(id);
    if (isVirtual(known.registers) &&
        known.registers.value + recentRegisters < selector.function().registers.size() &&
        selector.isFromThisBlock(known) && isCheapToRepeat(selector, id))
        selector.relocate(id, repeated(selector, id));
    return selector.valueOf(id);
}

} // namespace

Location withModifiers(Selector& selector, isa::Opcode opcode, std::span<const int> operands,
                       isa::Modifiers modifiers) {
    const isa::OpcodeInfo& row = isa::info(opcode);
    const bool isPacked = row.encoding == isa::Encoding::Vop3p;
    std::array<Location, 3> sources;
    for (size_t at = 0; at < operands.size(); ++at) {
        int used = operands[at];
        const auto bit = static_cast<uint8_t>(1 << at);
        const bool isSignable = row.has(isa::HasNegAbs) && isFloat(selector.node(used).type.element);
        if (isSignable && selector.isArith(used, Arith::Neg)) {
            modifiers.neg ^= bit;
            used = selector.operand(used, 0);
        }
        if (isSignable && !isPacked && selector.isArith(used, Arith::Abs)) {
            modifiers.abs |= bit;
            used = selector.operand(used, 0);
        }
        const bool isPair = selector.node(used).type.width == 2;
        sources.at(at) = isPair ? packedSource(selector, used, bit, modifiers) : selector.valueOf(used);
    }
    modifiers.negHi = isPacked ? modifiers.neg : 0;
    return selector.compute(opcode, std::span(sources).first(operands.size()), modifiers);
}

Location onVectors(Selector& selector, int id, isa::Opcode opcode, isa::Modifiers modifiers) {
    if (selector.node(id).arith == Arith::Sub && isa::info(opcode).has(isa::Commutative))
        modifiers.neg = 2;
    return withModifiers(selector, opcode, selector.operandsOf(id), modifiers);
}

Location selectArith(Selector& selector, int id) {
    const ArithRule& rule = ruleFor(selector, id);
    if (const auto result = selectFused(selector, id))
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
    if (rule.result.width == 2)
        return withModifiers(selector, rule.vector,
                             std::array{selector.operand(id, 1), selector.operand(id, 0)});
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
        return selector.compute(rule.vector, {ifFalse, ifTrue, maskFor(selector, condition)});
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

Location selectSaturation(Selector& selector, int id, const ArithRule& rule) {
    const int inner = selector.operand(id, 0);
    const Arith op = selector.node(inner).arith;
    if (canAbsorb(selector, inner) && (op == Arith::Add || op == Arith::Mul || op == Arith::Fma))
        return onVectors(selector, inner, ruleFor(selector, inner).vector, {.clamp = true});
    const uint8_t high = rule.result.width == 2 ? 1 : 0;
    return selector.compute(rule.vector, {selector.valueOf(inner), Location::of(0, rule.result.width)},
                            {.opSelHi = high, .clamp = true});
}

/// Newton's method between `v_div_scale`, which moves extreme operands to where the steps cannot overflow or
/// underflow, and `v_div_fmas` and `v_div_fixup`, which undo that and treat zeros, infinities and NaNs.
Location selectDivision(Selector& selector, int id, const ArithRule& rule) {
    const bool isDouble = rule.result == DataType::Double;
    const isa::Opcode fma = isDouble ? v_fma_f64 : v_fma_f32;
    const Location one = isDouble ? Location::of(0x3FF0000000000000, 2) : Location::of(0x3F800000);
    const Location n = selector.inFile(selector.source(id, 0), File::Vector),
                   d = selector.inFile(selector.source(id, 1), File::Vector);
    const Location divisor = selector.compute(rule.vector, {d, d, n});
    const auto remainder = [&](const Location& dividend, const Location& quotient) {
        return selector.compute(fma, {divisor, quotient, dividend}, {.neg = 1});
    };
    Location inverse = selector.compute(isDouble ? v_rcp_f64 : v_rcp_f32, {divisor}), quotient;
    for (int step = 0; step < (isDouble ? 2 : 1); ++step)
        inverse = selector.compute(fma, {remainder(one, inverse), inverse, inverse});
    // That is the nearest reciprocal, as the last step needs, unless the divisor's mantissa is all ones. Then
    // it may be a power of two where it should be one ulp more.
    Location ones = selector.compute(
        v_or_b32, {Location::of(isDouble ? 0xFFF00000 : 0xFF800000), divisor.word(d.words() - 1)});
    if (isDouble)
        ones = selector.compute(v_and_b32, {ones, divisor.word(0)});
    const Location lastBit =
        selector.compute(v_sub_u32, {ones, Location::of(UINT32_MAX - 1)}, {.clamp = true});
    selector.emit(v_or_b32, {inverse.word(0)}, {lastBit, inverse.word(0)});
    selector.glued([&] { // VCC says whether the quotient was scaled.
        const Location dividend = selector.fresh(File::Vector, n.words());
        selector.emit(rule.vector, {dividend, isa::sgpr(isa::vcc, 2)}, {n, d, n});
        quotient = selector.compute(isDouble ? v_mul_f64 : v_mul_f32, {dividend, inverse});
        if (!isDouble)
            quotient = selector.compute(fma, {remainder(dividend, quotient), inverse, quotient});
        quotient = selector.compute(isDouble ? v_div_fmas_f64 : v_div_fmas_f32,
                                    {remainder(dividend, quotient), inverse, quotient});
    });
    return selector.compute(isDouble ? v_div_fixup_f64 : v_div_fixup_f32, {quotient, d, n});
}

} // namespace roller::codegen::amdgpu
