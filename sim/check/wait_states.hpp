// Finds the pairs of instructions that some path brings too close together, once for a kernel, and lets the
// simulator report those that a wave really runs into.
#pragma once

#include "isa/decode.hpp"

#include <roller/check.hpp>

namespace roller::sim {

class FlowGraph;

/// `second` goes wrong if fewer than `waitStates` lie between `first` and it. Both are addresses.
/// An instruction that is wrong by itself has no `waitStates`.
struct Hazard {
    uint64_t first = 0, second = 0;
    unsigned waitStates = 0;
    Severity severity{};
    std::string cause;
    unsigned between = 0;       ///< wait states on the path found
    bool isPathGuessed = false; ///< it crosses a jump whose target is not known
};

/// Ordered by `second`, and then gravest and furthest short first.
std::vector<Hazard> findHazards(const FlowGraph& graph);

/// Any instruction is one wait state, and `s_nop N` is N + 1.
inline unsigned waitStatesOf(const isa::Instruction& instruction) {
    return instruction.opcode == isa::Opcode::s_nop ? instruction.modifiers.offset + 1 : 1;
}

/// One wave's recent past. A kernel without hazards needs none, so the check costs it nothing.
class HazardWatch {
public:
    void reset() { lastRun_.clear(); }

    /// Call before each instruction. Returns the hazard that running it now would meet, or null.
    const Hazard* step(std::span<const Hazard> hazards, const isa::DecodedInstruction& next);

private:
    uint64_t clock_ = 0;
    std::vector<std::pair<uint64_t, uint64_t>>
        lastRun_; ///< a ring of addresses, each with the clock after it
    size_t newest_ = 0;
};

} // namespace roller::sim
