#include "codegen/amdgpu/liveness.hpp"

#include <algorithm>
#include <numeric>

namespace roller::codegen::amdgpu {

Timeline::Timeline(const Function& function) : function_(function), starts_{0} {
    for (const Block& block : function.blocks)
        starts_.push_back(starts_.back() + 2 * static_cast<int>(block.code.size()));
}

int Timeline::neededUntil(int written, int read, int block, int rewritingLoop) const {
    for (int loop = function_.blocks[block].loop;
         loop >= 0 && loop != rewritingLoop && written < starts_[function_.loops[loop].firstBlock];
         loop = function_.loops[loop].parent)
        read = endOfLoop(loop);
    return read;
}

std::vector<Interval> livesOf(const Function& function, const Timeline& timeline) {
    std::vector<Interval> lives(function.pieceCount);
    for (const VirtualRegister& value : function.registers)
        if (value.fixed >= 0)
            std::fill_n(lives.begin() + value.firstPiece, value.size, Interval{0, 0});

    for (int block = 0; block < std::ssize(function.blocks); ++block) {
        int time = timeline.startOf(block);
        for (const MachineInstruction& instruction : function.blocks[block].code) {
            forEachPieceRead(function, instruction, [&](int piece) {
                Interval& life = lives[piece];
                life.end = std::max(life.end, timeline.neededUntil(life.start, time, block));
            });
            // A load may be replayed, and a matrix instruction or a conversion of 32 elements reads for a
            // while: none may overwrite a source.
            const bool isQuick =
                instruction.isCopy || (instruction.isArithmetic() && instruction.dst[0].count <= 2);
            const int written = isQuick ? time + 1 : time;
            forEachPieceWritten(function, instruction, [&](int piece) {
                lives[piece] = {std::min(lives[piece].start, written), std::max(lives[piece].end, time + 1)};
            });
            time += 2;
        }
    }
    return lives;
}

std::vector<int> pressureOf(const Function& function, const Timeline& timeline,
                            std::span<const Interval> lives, File file) {
    std::vector<int> pressure(timeline.end() / 2 + 1);
    for (const VirtualRegister& value : function.registers)
        for (const Interval& life : lives.subspan(value.firstPiece, value.file == file ? value.size : 0))
            if (!life.isEmpty()) {
                ++pressure[life.start / 2];
                --pressure[life.end / 2 + 1];
            }
    std::partial_sum(pressure.begin(), pressure.end(), pressure.begin());
    return pressure;
}

} // namespace roller::codegen::amdgpu
