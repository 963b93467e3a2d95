// Two operations as one instruction, where the inner one has no other user.
#include "codegen/amdgpu/arith_rules.hpp"

#include "lib/formats/convert.hpp"
#include "lib/integers.hpp"

#include <bit>

namespace roller::codegen::amdgpu {
namespace {

using enum isa::Opcode;
using enum DataType;

/// outer(inner(a, b), c) as one instruction of a, b and c.
struct Fusion {
    Arith outer, inner;
    isa::Opcode opcode;
};
constexpr std::array integerFusions{
    Fusion{Arith::Add, Arith::ShiftLeft, v_lshl_add_u32},
    Fusion{Arith::Add, Arith::Add, v_add3_u32},
    Fusion{Arith::Add, Arith::Xor, v_xad_u32},
    Fusion{Arith::Or, Arith::ShiftLeft, v_lshl_or_b32},
    Fusion{Arith::Or, Arith::And, v_and_or_b32},
    Fusion{Arith::Or, Arith::Or, v_or3_b32},
    Fusion{Arith::ShiftLeft, Arith::Add, v_add_lshl_u32},
};

std::optional<uint8_t> bitwise(Arith op, uint8_t a, uint8_t b) {
    switch (op) {
    case Arith::And: return a & b;
    case Arith::Or: return a | b;
    case Arith::Xor: return a ^ b;
    default: return std::nullopt;
    }
}

/// One choice of the inner operation among a node's two operands.
class Fuser {
public:
    Fuser(Selector& selector, int outer, int inner, int other)
        : selector_(selector), outer_(selector.node(outer)), inner_(selector.node(inner)), innerId_(inner),
          other_(other) {}

    std::optional<Location> run() {
        const DataType type = outer_.type.element;
        if (isFloat(type) != isFloat(inner_.type.element) || outer_.type.width > 1)
            return std::nullopt;
        if (type == Float)
            return ofFloats();
        if (is(Arith::Add, Arith::MulWide))
            return ofAllThree(v_mad_u64_u32);
        return isInteger(type) && bitsOf(type) == 32 && inner_.type.width == 1 ? ofIntegers() : std::nullopt;
    }

private:
    bool is(Arith outer, Arith inner) const { return outer_.arith == outer && inner_.arith == inner; }
    int innerOperand(int position) const { return selector_.operand(innerId_, position); }

    Location ofAllThree(isa::Opcode opcode, const isa::Modifiers& modifiers = {}) {
        return withModifiers(selector_, opcode, std::array{innerOperand(0), innerOperand(1), other_},
                             modifiers);
    }

    /// Whether this is min(max(x, low), high) with constants in that order. `v_med3` confuses the zeros at
    /// the high end.
    bool clamps() const {
        if (!is(Arith::Min, Arith::Max) || outer_.type != inner_.type)
            return false;
        const Location &low = selector_.locationOf(innerOperand(1)), &high = selector_.locationOf(other_);
        const double highest = toDouble(outer_.type.element, high.constant);
        return low.isConstant() && high.isConstant() && highest != 0 &&
               toDouble(outer_.type.element, low.constant) < highest;
    }

    std::optional<Location> ofFloats() {
        if (clamps())
            return ofAllThree(v_med3_f32);
        if (is(Arith::Max, Arith::Max) || is(Arith::Min, Arith::Min))
            return ofAllThree(outer_.arith == Arith::Max ? v_max3_f32 : v_min3_f32);
        if (!is(Arith::Mul, Arith::Convert) || selector_.node(innerOperand(0)).type != Half)
            return std::nullopt;
        // Adding -0 changes no product. Here op_sel_hi marks the source that is a Half.
        const Location& half = selector_.locationOf(innerOperand(0));
        const bool isHigh = half.bit == 16;
        if (half.isConstant())
            return std::nullopt;
        return selector_.compute(v_fma_mix_f32,
                                 {isHigh ? half.word(0) : selector_.source(innerId_, 0),
                                  selector_.inFile(selector_.valueOf(other_), File::Vector), Location::of(0)},
                                 {.neg = 4, .opSel = static_cast<uint8_t>(isHigh ? 1 : 0), .opSelHi = 1});
    }

    std::optional<Location> ofIntegers() {
        for (const auto& [outer, inner, opcode] : integerFusions)
            if (is(outer, inner))
                return ofAllThree(opcode);
        if (clamps())
            return ofAllThree(isSigned(outer_.type.element) ? v_med3_i32 : v_med3_u32);
        if (const auto first = bitwise(inner_.arith, 0xF0, 0xCC);
            first && isa::exists(v_bitop3_b32, selector_.target()))
            if (const auto table = bitwise(outer_.arith, *first, 0xAA))
                return ofAllThree(v_bitop3_b32, {.truthTable = *table});

        if (!is(Arith::And, Arith::ShiftRight))
            return std::nullopt;
        const Location mask = selector_.locationOf(other_), shift = selector_.locationOf(innerOperand(1));
        const int width = std::popcount(mask.constant);
        if (!mask.isConstant() || !shift.isConstant() || mask.constant != lowBits(width) ||
            shift.constant + width >= 32)
            return std::nullopt;
        return selector_.compute(v_bfe_u32, {selector_.source(innerId_, 0), shift, Location::of(width)});
    }

    Selector& selector_;
    const Node &outer_, &inner_;
    int innerId_, other_;
};

} // namespace

bool canAbsorb(const Selector& selector, int id) {
    const Location& result = selector.locationOf(id);
    return selector.node(id).op == Op::Arith && selector.hasOneUse(id) &&
           selector.isIn(result, File::Vector) && selector.isFromThisBlock(result);
}

std::optional<Location> selectFused(Selector& selector, int id) {
    const Node& node = selector.node(id);
    if (node.operandCount != 2)
        return std::nullopt;
    for (int side = 0; side < (node.arith == Arith::ShiftLeft ? 1 : 2); ++side)
        if (const int inner = selector.definitionOf(selector.operand(id, side)); canAbsorb(selector, inner))
            if (const auto result = Fuser(selector, id, inner, selector.operand(id, 1 - side)).run())
                return result;
    return std::nullopt;
}

} // namespace roller::codegen::amdgpu
