// Which instruction does which arithmetic. What has no rule here is expanded before it reaches selection.
#pragma once

#include "codegen/amdgpu/selector.hpp"

namespace roller::codegen::amdgpu {

struct ArithRule {
    static constexpr isa::Opcode absent = isa::Opcode::Count;
    using Custom = Location (*)(Selector& selector, int id, const ArithRule& rule);

    Arith op{};
    Type result, operand;
    isa::Opcode vector = absent; ///< the rule is for the targets that have this
    isa::Opcode scalar = absent; ///< used if every operand is scalar
    Custom custom = nullptr;     ///< for what is more than one instruction on the operands in order
};

/// Null if there is none.
const ArithRule* findRule(Target target, Arith op, Type result, Type operand);

/// One vector instruction on these nodes. Negations, absolute values and repeated halves become modifiers.
Location withModifiers(Selector& selector, isa::Opcode opcode, std::span<const int> operands,
                       isa::Modifiers modifiers = {});
/// The same, on a node's own operands.
Location onVectors(Selector& selector, int id, isa::Opcode opcode, isa::Modifiers modifiers = {});

/// Whether computing the node again inside its user saves its own instruction.
bool canAbsorb(const Selector& selector, int id);
std::optional<Location> selectFused(Selector& selector, int id);

// The custom selections.
Location selectReversed(Selector& selector, int id, const ArithRule& rule);
Location selectComparison(Selector& selector, int id, const ArithRule& rule);
Location selectChoice(Selector& selector, int id, const ArithRule& rule);
Location selectCarryChain(Selector& selector, int id, const ArithRule& rule);
Location selectWideProduct(Selector& selector, int id, const ArithRule& rule);
Location selectSignExtension(Selector& selector, int id, const ArithRule& rule);
Location selectSignChange(Selector& selector, int id, const ArithRule& rule);
Location selectSaturation(Selector& selector, int id, const ArithRule& rule);
Location selectDivision(Selector& selector, int id, const ArithRule& rule);
Location selectFromPart(Selector& selector, int id, const ArithRule& rule);
Location selectScaledConversion(Selector& selector, int id, const ArithRule& rule);
Location selectNarrowing(Selector& selector, int id, const ArithRule& rule);
Location selectPairConversion(Selector& selector, int id, const ArithRule& rule);

} // namespace roller::codegen::amdgpu
