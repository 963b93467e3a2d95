// Forward analysis of a Function, to a fixed point.
#pragma once

#include "codegen/amdgpu/machine.hpp"

#include <optional>

namespace roller::codegen::amdgpu {

/// `transfer(block, state)` turns the state at a block's start into that at its end; its last call for each
/// block has the final state. `State::merge(other)` says whether it changed anything.
template <class State>
void flowForward(const Function& function, const State& entry, auto&& transfer) {
    std::vector<std::optional<State>> starts(function.blocks.size());
    starts[0] = entry;
    for (int block = 0, next = 1; block < std::ssize(starts); block = next++) {
        if (!starts[block])
            continue;
        State state = *starts[block];
        transfer(block, state);
        for (int successor :
             {function.blocks[block].fallsThrough ? block + 1 : -1, function.blocks[block].target}) {
            if (successor < 0)
                continue;
            if (!starts[successor])
                starts[successor] = state;
            else if (starts[successor]->merge(state) && successor <= block)
                next = successor;
        }
    }
}

/// Every physical register has a slot: the scalars by their encoding, then the vector files.
inline constexpr int registerSlots = 128 + 256 + 256;

/// Calls `visit(slot)` for each register of an operand.
void forEachSlot(const isa::Operand& operand, auto&& visit) {
    using enum isa::Operand::Kind;
    if (operand.kind != Sgpr && operand.kind != Vgpr && operand.kind != Agpr)
        return;
    const int first = static_cast<int>(operand.value) + (operand.kind == Sgpr   ? 0
                                                         : operand.kind == Vgpr ? 128
                                                                                : 384);
    for (int slot = first; slot < first + operand.count; ++slot)
        visit(slot);
}

/// An instruction with only an immediate, to go before instruction `position` of a block.
struct Insertion {
    size_t position = 0;
    isa::Opcode opcode{};
    int32_t immediate = 0;
};

inline void insert(Block& block, std::span<const Insertion> insertions) {
    std::vector<MachineInstruction>& code = block.code;
    size_t end = code.size();
    code.resize(end + insertions.size());
    for (size_t remaining = insertions.size(); remaining > 0; --remaining) {
        const auto& [position, opcode, immediate] = insertions[remaining - 1];
        std::move_backward(code.begin() + position, code.begin() + end, code.begin() + end + remaining);
        code[position + remaining - 1] = {{.opcode = opcode, .modifiers = {.offset = immediate}},
                                          code[position + remaining].origin};
        end = position;
    }
}

} // namespace roller::codegen::amdgpu
