// Each piece of a register has a list of segments in which it holds a value. A register can move into a
// larger or equal one if no piece then has two values at once. It runs before scheduling, which afterwards
// keeps the order that sharing a register needs; so a loop whose values are each free before they are
// replaced has no copy.
#include "codegen/amdgpu/liveness.hpp"
#include "codegen/amdgpu/stages.hpp"

#include <algorithm>
#include <memory_resource>

namespace roller::codegen::amdgpu {
namespace {

using isa::Operand;
using Segments = std::pmr::vector<Interval>;

bool overlap(const Segments& a, const Segments& b) {
    return std::ranges::any_of(a, [&](const Interval& segment) {
        const auto next = std::ranges::lower_bound(b, segment.start, {}, &Interval::end);
        return next != b.end() && next->overlaps(segment);
    });
}

class Coalescer {
public:
    explicit Coalescer(Function& function)
        : function_(function), homes_(function.registers.size()), loops_(function.pieceCount, -1),
          segments_(function.pieceCount, &arena_) {
        for (uint32_t id = 0; id < homes_.size(); ++id) {
            const VirtualRegister& value = function.registers[id];
            homes_[id] = {Operand::Kind::Virtual, value.size, 0, id};
            std::fill_n(loops_.begin() + value.firstPiece, value.size, value.loop);
        }
    }

    void run() {
        findSegments();
        // What is in a loop matters most, so it goes first.
        for (bool inLoops : {true, false})
            for (const Block& block : function_.blocks) {
                if ((block.loop >= 0) != inLoops)
                    continue;
                for (const MachineInstruction& instruction : block.code) {
                    if (instruction.isCopy)
                        join(instruction.dst[0], instruction.src[0]);
                    else if (instruction.unit() == isa::Unit::Mfma && isVirtual(instruction.src[2]))
                        join(instruction.dst[0], instruction.src[2]);
                }
            }
        for (Block& block : function_.blocks)
            rewrite(block);
    }

private:
    void findSegments() {
        const Timeline timeline(function_);
        for (int block = 0; block < std::ssize(function_.blocks); ++block) {
            int time = timeline.startOf(block);
            for (const MachineInstruction& instruction : function_.blocks[block].code) {
                forEachPieceRead(function_, instruction, [&](int piece) {
                    if (segments_[piece].empty())
                        segments_[piece].push_back({0, 0});
                    Interval& last = segments_[piece].back();
                    last.end =
                        std::max(last.end, timeline.neededUntil(last.start, time, block, loops_[piece]));
                });
                forEachPieceWritten(function_, instruction, [&](int piece) {
                    const bool goesRound =
                        loops_[piece] >= 0 && loops_[piece] == function_.blocks[block].loop;
                    segments_[piece].push_back(
                        {time + 1, goesRound ? timeline.endOfLoop(loops_[piece]) : time + 1});
                });
                time += 2;
            }
        }
    }

    Operand resolve(Operand operand) {
        Operand& home = homes_[operand.value];
        while (homes_[home.value].value != home.value)
            home = partOf(homes_[home.value], home.first, home.count);
        return partOf(home, operand.first, operand.count);
    }

    void join(Operand a, Operand b) {
        a = resolve(a);
        b = resolve(b);
        if (function_.registers[a.value].size < function_.registers[b.value].size)
            std::swap(a, b);
        const VirtualRegister &large = function_.registers[a.value], &small = function_.registers[b.value];
        const int offset = a.first - b.first;
        if (a.value == b.value || large.file != small.file || large.fixed >= 0 || small.fixed >= 0 ||
            offset < 0 || offset + small.size > large.size ||
            offset % alignmentOf(small.file, small.size) != 0)
            return;
        for (int piece = 0; piece < small.size; ++piece) {
            const Segments &x = segments_[large.firstPiece + offset + piece],
                           &y = segments_[small.firstPiece + piece];
            if (x.size() < y.size() ? overlap(x, y) : overlap(y, x))
                return;
        }
        for (int piece = 0; piece < small.size; ++piece) {
            Segments &into = segments_[large.firstPiece + offset + piece],
                     &from = segments_[small.firstPiece + piece];
            if (into.size() < from.size())
                into.swap(from);
            for (const Interval& segment : from)
                into.insert(std::ranges::lower_bound(into, segment.start, {}, &Interval::start), segment);
        }
        homes_[b.value] = {Operand::Kind::Virtual, small.size, static_cast<uint8_t>(offset), a.value};
    }

    void rewrite(Block& block) {
        for (MachineInstruction& instruction : block.code)
            for (std::span<Operand> operands :
                 {std::span<Operand>(instruction.dst), std::span<Operand>(instruction.src)})
                for (Operand& operand : operands)
                    if (isVirtual(operand))
                        operand = resolve(operand);
        std::erase_if(block.code, [](const MachineInstruction& instruction) {
            return instruction.isCopy && instruction.dst[0] == instruction.src[0];
        });
    }

    Function& function_;
    std::vector<Operand> homes_; ///< by register: where it has moved to
    std::vector<int> loops_;     ///< by piece: the loop that carries it
    std::pmr::monotonic_buffer_resource arena_;
    std::pmr::vector<Segments> segments_;
};

} // namespace

void coalesce(Function& function) {
    Coalescer(function).run();
}

} // namespace roller::codegen::amdgpu
