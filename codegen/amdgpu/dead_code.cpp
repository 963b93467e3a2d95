#include "codegen/amdgpu/stages.hpp"

#include <algorithm>
#include <ranges>

namespace roller::codegen::amdgpu {

void removeDeadCode(Function& function) {
    // Only a phi is read above its definition, so one sweep upwards finds the rest.
    std::vector<bool> isRead(function.pieceCount);
    for (const VirtualRegister& value : function.registers)
        if (value.loop >= 0)
            std::fill_n(isRead.begin() + value.firstPiece, value.size, true);

    for (Block& block : std::views::reverse(function.blocks)) {
        std::vector<MachineInstruction>& code = block.code;
        auto kept = code.end();
        for (auto end = code.end(); end != code.begin();) {
            auto first = end - 1;
            while (first != code.begin() && first[-1].isGlued)
                --first;
            bool isNeeded = false;
            for (const MachineInstruction& instruction : std::span(first, end)) {
                isNeeded = isNeeded || !(instruction.isArithmetic() || instruction.isLoad()) ||
                           instruction.writesM0();
                forEachPieceWritten(function, instruction,
                                    [&](int piece) { isNeeded = isNeeded || isRead[piece]; });
            }
            if (isNeeded) {
                for (const MachineInstruction& instruction : std::span(first, end))
                    forEachPieceRead(function, instruction, [&](int piece) { isRead[piece] = true; });
                kept = std::move_backward(first, end, kept);
            }
            end = first;
        }
        code.erase(code.begin(), kept);
    }
}

} // namespace roller::codegen::amdgpu
