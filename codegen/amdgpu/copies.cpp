#include "codegen/amdgpu/stages.hpp"

#include <algorithm>

namespace roller::codegen::amdgpu {
namespace {

using enum isa::Opcode;

/// By the destination's file, then the source's. Only a uniform value is ever copied to the scalar file.
constexpr std::array<std::array<isa::Opcode, 3>, 3> moves{
    {{s_mov_b32, v_readfirstlane_b32, Count},
     {v_mov_b32, v_mov_b32, v_accvgpr_read_b32},
     {v_accvgpr_write_b32, v_accvgpr_write_b32, v_accvgpr_mov_b32}}};

void lower(const Function& function, const MachineInstruction& copy, std::vector<MachineInstruction>& code) {
    const isa::Operand to = copy.dst[0], from = copy.src[0];
    const isa::Opcode move =
        moves[static_cast<size_t>(function.fileOf(to))][static_cast<size_t>(function.fileOf(from))];
    const int step = move == s_mov_b32 && (to.first | from.first | to.count) % 2 == 0 ? 2 : 1;
    // Within one register, nothing may be overwritten before it has been read.
    const bool isDownwards = to.value == from.value && to.first > from.first;
    for (int done = 0; done < to.count; done += step) {
        const int at = isDownwards ? to.count - step - done : done;
        code.push_back({{.opcode = step == 2 ? s_mov_b64 : move,
                         .dst = {partOf(to, at, step)},
                         .src = {partOf(from, at, step)}},
                        copy.origin,
                        false,
                        copy.isGlued});
    }
}

} // namespace

void lowerCopies(Function& function) {
    for (Block& block : function.blocks) {
        if (std::ranges::none_of(block.code, &MachineInstruction::isCopy))
            continue;
        std::vector<MachineInstruction> code;
        code.reserve(block.code.size() * 3 / 2);
        for (const MachineInstruction& instruction : block.code) {
            if (instruction.isCopy)
                lower(function, instruction, code);
            else
                code.push_back(instruction);
        }
        block.code = std::move(code);
    }
}

} // namespace roller::codegen::amdgpu
