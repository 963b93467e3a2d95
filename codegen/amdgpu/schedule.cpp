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

} // namespace

void schedule(Function& function, Target target, int scalarBudget) {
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
        if (multiplies)
            paceMatrixBlock(function, block, target, room.limits[1] - vectors);
        else if (block.code.size() > 1)
            hoistLoads(function, number, room);
    }
}

} // namespace roller::codegen::amdgpu
