#include "codegen/amdgpu/schedule.hpp"

#include "codegen/amdgpu/stages.hpp"
#include "lib/integers.hpp"

#include <algorithm>

namespace roller::codegen::amdgpu {
namespace {

/// The most vector registers that cost no wave of occupancy beyond what `needed` costs, less a few for the
/// gaps that allocation leaves.
int vectorLimit(int needed, int accumulators) {
    constexpr int file = 512, granule = 8, mostWaves = 8, gaps = 6;
    const int waves = std::clamp(file / roundUp(needed + gaps + accumulators, granule), 1, mostWaves);
    return std::min(file / waves / granule * granule - accumulators, fileSizes[1]) - gaps;
}

/// Whether arithmetic reads the result of a matrix instruction before the block's last, or in a loop.
bool hasChain(const Function& function, const Block& block) {
    std::vector<bool> isSum(function.pieceCount);
    bool isRead = false;
    for (const MachineInstruction& instruction : block.code) {
        if (instruction.unit() == isa::Unit::Mfma && isRead)
            return true;
        if (instruction.unit() == isa::Unit::Mfma)
            forEachPieceWritten(function, instruction, [&](int piece) { isSum[piece] = true; });
        else if (instruction.unit() == isa::Unit::Valu)
            forEachPieceRead(function, instruction, [&](int piece) { isRead = isRead || isSum[piece]; });
    }
    return isRead && block.loop >= 0;
}

} // namespace

int delayOf(const Function& function, const Block& block, const Step& step) {
    const MachineInstruction& last = block.code[step.first + step.count - 1];
    const isa::OpcodeInfo& row = isa::info(last.opcode);
    if (row.unit != isa::Unit::Valu)
        return 0;
    if (std::ranges::any_of(last.dst, [&](const isa::Operand& result) {
            return isVirtual(result) && function.fileOf(result) == File::Scalar;
        }))
        return 2;
    return row.has(isa::Transcendental) || last.modifiers.opSelHi != 0 ? 1 : 0;
}

void schedule(Function& function, Target target, int scalarBudget, int chainReserve) {
    const Timeline timeline(function);
    const std::vector<Interval> lives = livesOf(function, timeline);
    RegisterRoom room{timeline,
                      lives,
                      {pressureOf(function, timeline, lives, File::Scalar),
                       pressureOf(function, timeline, lives, File::Vector)}};
    const int accumulators = std::ranges::max(pressureOf(function, timeline, lives, File::Accumulator));
    const int vectors = std::ranges::max(room.pressure[1]);
    room.limits = {scalarBudget, vectorLimit(vectors, accumulators)};

    for (int number = 0; number < std::ssize(function.blocks); ++number) {
        Block& block = function.blocks[number];
        const bool multiplies = std::ranges::any_of(block.code, [](const MachineInstruction& instruction) {
            return instruction.unit() == isa::Unit::Mfma;
        });
        if (multiplies && hasChain(function, block))
            interleaveChain(function, number, room, chainReserve, target);
        else if (multiplies)

            paceMatrixBlock(function, block, target, room.limits[1] - vectors);
        else if (block.code.size() > 1)
            hoistLoads(function, number, room);
    }
}

} // namespace roller::codegen::amdgpu
