// Runs the function on names instead of values: a physical register holds the piece that was last written to
// it, or nothing where paths disagree. It knows nothing of intervals, so it shares no mistake with the
// allocator.
#include "codegen/amdgpu/dataflow.hpp"
#include "codegen/amdgpu/stages.hpp"

#include "isa/print.hpp"
#include "lib/fail.hpp"

namespace roller::codegen::amdgpu {
namespace {

constexpr int nothing = -1;

struct Contents {
    std::vector<int> pieces = std::vector(3 * 256, nothing);

    bool merge(const Contents& other) {
        bool changed = false;
        for (size_t at = 0; at < pieces.size(); ++at)
            if (pieces[at] != nothing && pieces[at] != other.pieces[at]) {
                pieces[at] = nothing;
                changed = true;
            }
        return changed;
    }
};

} // namespace

void checkAllocation(const Function& function, const Allocation& allocation) {
    std::vector<int> places(function.pieceCount);
    Contents entry;
    for (size_t id = 0; id < function.registers.size(); ++id) {
        const VirtualRegister& value = function.registers[id];
        const int file = 256 * static_cast<int>(value.file);
        for (int piece = 0; piece < value.size; ++piece) {
            places[value.firstPiece + piece] = file + allocation.first[id] + piece;
            if (value.fixed >= 0)
                entry.pieces[file + value.fixed + piece] = value.firstPiece + piece;
        }
    }
    flowForward(function, entry, [&](int block, Contents& contents) {
        for (const MachineInstruction& instruction : function.blocks[block].code) {
            forEachPieceRead(function, instruction, [&](int piece) {
                if (contents.pieces.at(places[piece]) != piece)
                    bug("in block {}, `{}` reads a register that may not hold its value", block,
                        isa::toString(instruction, Target::Gfx950));
            });
            forEachPieceWritten(function, instruction,
                                [&](int piece) { contents.pieces.at(places[piece]) = piece; });
        }
    });
}

} // namespace roller::codegen::amdgpu
