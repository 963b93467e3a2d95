// A list scheduler for blocks in which matrix instructions and arithmetic wait for each other. It plays one
// wave, an issue slot at a time. A matrix instruction goes as soon as its pipe is free. Otherwise the slot
// goes to a load that will soon be needed, or to the earliest step that would not stall. No step goes ahead
// of its turn unless the registers have room for it.
#include "codegen/amdgpu/dataflow.hpp"
#include "codegen/amdgpu/schedule.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

namespace roller::codegen::amdgpu {
namespace {

using isa::Unit;

/// In issue slots of four cycles.
constexpr int ldsLatency = 28, memoryLatency = 250;

class Interleaver {
public:
    Interleaver(const Function& function, Block& block, int number, const RegisterRoom& room, Target target)
        : function_(function), block_(block), room_(room), target_(target), steps_(function, block),
          start_(room.timeline.startOf(number)), end_(room.timeline.startOf(number + 1)),
          nodes_(steps_.size()), touches_(function.pieceCount), isLive_(function.pieceCount) {
        link();
        for (size_t file = 0; file < 2; ++file)
            pressure_[file] = room.pressure[file][start_ / 2];
    }

    void run() {
        for (int step = 0; step < steps_.size(); ++step)
            if (nodes_[step].waiting == 0)
                ready_.insert(step);
        while (!ready_.empty())
            issue(choose());
        steps_.reorder(block_, order_);
    }

private:
    struct Node {
        std::vector<Dependence> after;
        int waiting = 0, readyAt = 0;
        int matrixWork = 0;       ///< the slots of the matrix instructions before it
        int neededAt = INT32_MAX; ///< the same, before its first user
    };

    const MachineInstruction& instructionOf(int step) const { return block_.code[steps_[step].first]; }
    int passesOf(int step) const { return static_cast<int>(isa::passesOf(instructionOf(step), target_)); }

    void forEachPiece(int step, auto&& visit) const {
        for (const MachineInstruction& instruction :
             std::span(block_.code).subspan(steps_[step].first, steps_[step].count)) {
            for (const isa::Operand& result : instruction.dst)
                for (int at = 0; isVirtual(result) && at < result.count; ++at)
                    visit(function_.pieceOf(result) + at, function_.fileOf(result));
            for (size_t position = 0; position < instruction.src.size(); ++position)
                for (const isa::Operand source = partRead(instruction, position);
                     int at : std::views::iota(0, isVirtual(source) ? int{source.count} : 0))
                    visit(function_.pieceOf(source) + at, function_.fileOf(source));
        }
    }

    /// Matrix instructions keep their order, and so do global loads, and all that touches LDS.
    void link() {
        const auto follow = [&](int earlier, int step, bool isRead = false) {
            if (earlier < 0)
                return;
            nodes_[earlier].after.push_back({step, isRead});
            ++nodes_[step].waiting;
            if (isRead)
                nodes_[earlier].neededAt = std::min(nodes_[earlier].neededAt, nodes_[step].matrixWork);
        };
        int lastMatrix = -1, lastGlobal = -1, lastLds = -1, work = 0;
        for (int step = 0; step < steps_.size(); ++step) {
            const Step& own = steps_[step];
            nodes_[step].matrixWork = work;
            for (const auto& [earlier, isRead] : steps_.before(step))
                follow(earlier, step, isRead);
            if (own.unit == Unit::Mfma) {
                follow(std::exchange(lastMatrix, step), step);
                work += passesOf(step);
            }
            if (own.unit == Unit::Vmem)
                follow(std::exchange(lastGlobal, step), step);
            if (!own.isArithmetic() && own.unit != Unit::Mfma && (own.unit != Unit::Vmem || !own.isLoad) &&
                !exchangesLanes(instructionOf(step)))
                follow(std::exchange(lastLds, step), step);
            forEachPiece(step, [&](int piece, File) { ++touches_[piece]; });
        }
        for (int step = 0; block_.target >= 0 && step + 1 < steps_.size(); ++step)
            if (nodes_[step].after.empty())
                follow(step, steps_.size() - 1);
    }

    bool isLive(int piece) const { return isLive_[piece] || room_.lives[piece].start <= start_; }

    bool fits(int step, int reserve) {
        std::array<int, 3> growth{};
        forEachPiece(step, [&](int piece, File file) {
            const bool ends = touches_[piece] == 1 && room_.lives[piece].end < end_ - 1;
            growth[static_cast<size_t>(file)] += (isLive(piece) ? 0 : 1) - (ends ? 1 : 0);
        });
        return (growth[0] <= 0 || pressure_[0] + growth[0] <= room_.limits[0]) &&
               (growth[1] <= 0 || pressure_[1] + growth[1] + reserve <= room_.limits[1]);
    }

    int startOf(int step) const {
        return std::max(nodes_[step].readyAt, steps_[step].unit == Unit::Mfma ? matrixFreeAt_ : 0);
    }

    int choose() {
        constexpr int window = 48, reserve = 4;
        const int oldest = *ready_.begin();
        int best = oldest, seen = 0;
        std::pair<int, int> bestRank{INT32_MAX, 0};
        for (int step : ready_) {
            const Step& own = steps_[step];
            if (own.isArithmetic() && ++seen > window)
                continue;
            const bool isLdsLoad = own.unit == Unit::Lds && own.isLoad;
            if (step != oldest && ((isLdsLoad && nodes_[step].neededAt > matrixWork_ + ldsLatency) ||
                                   !fits(step, own.unit == Unit::Mfma ? 0 : reserve)))
                continue;
            // Global loads are spread out, since a full queue would hold up the wave.
            const int start = std::max({clock_, startOf(step), own.unit == Unit::Vmem ? memoryFreeAt_ : 0});
            const std::pair rank{start, own.unit == Unit::Mfma                            ? 0
                                        : own.isArithmetic() || own.unit == Unit::Control ? 2
                                                                                          : 1};
            if (rank < bestRank)
                std::tie(best, bestRank) = std::pair(step, rank);
        }
        return best;
    }

    int latencyOf(int step, int user) const {
        const MachineInstruction& instruction = instructionOf(step);
        switch (steps_[step].unit) {
        case Unit::Mfma: return steps_[user].unit == Unit::Mfma ? 0 : passesOf(step) + 4;
        case Unit::Lds: return exchangesLanes(instruction) ? ldsLatency / 2 : ldsLatency * 3 / 4;
        case Unit::Smem:
        case Unit::Vmem: return memoryLatency;
        case Unit::Valu:
            return steps_[user].unit == Unit::Mfma || instructionOf(user).form == isa::Form::Dpp
                       ? 2
                       : delayOf(function_, block_, steps_[step]);
        default: return 0;
        }
    }

    void issue(int step) {
        constexpr int loadSpacing = 16;

        const Step& own = steps_[step];
        clock_ = std::max(clock_, startOf(step));
        if (own.unit == Unit::Mfma) {
            // Early, since the other waves of the SIMD will take some of the slots in between.
            matrixFreeAt_ = clock_ + passesOf(step) * 3 / 4;
            matrixWork_ += passesOf(step);
        }
        if (own.unit == Unit::Vmem)
            memoryFreeAt_ = clock_ + loadSpacing;
        clock_ += own.count + (isa::info(instructionOf(step).opcode).has(isa::Transcendental) ? 2 : 0);
        forEachPiece(step, [&](int piece, File file) {
            const bool ends = --touches_[piece] == 0 && room_.lives[piece].end < end_ - 1;
            pressure_[static_cast<size_t>(file)] += (isLive(piece) ? 0 : 1) - (ends ? 1 : 0);
            isLive_[piece] = true;
        });
        ready_.erase(step);
        order_.push_back(step);
        for (const auto& [user, isRead] : nodes_[step].after) {
            Node& node = nodes_[user];
            node.readyAt = std::max(node.readyAt, isRead ? clock_ + latencyOf(step, user) : 0);
            if (--node.waiting == 0)
                ready_.insert(user);
        }
    }

    const Function& function_;
    Block& block_;
    const RegisterRoom& room_;
    Target target_;
    Dependences steps_;
    int start_, end_;
    std::vector<Node> nodes_;
    std::vector<int> touches_; ///< by piece: the reads and writes that are still to come
    std::vector<bool> isLive_;
    std::array<int, 3> pressure_{};
    std::set<int> ready_;
    std::vector<int> order_;
    int clock_ = 0, matrixFreeAt_ = 0, memoryFreeAt_ = 0, matrixWork_ = 0;
};

/// Matrix instructions share their port with arithmetic, where the older wave goes first. So a wave gives way
/// during a long run of arithmetic, and another can then keep the matrix pipe busy.
void yieldInArithmetic(Block& block) {
    constexpr int longRun = 24;
    std::vector<Insertion> changes;
    int run = 0;
    size_t first = 0;
    for (size_t at = 0; at < block.code.size(); ++at) {
        run += block.code[at].unit() == Unit::Valu ? 1 : 0;
        if (block.code[at].unit() != Unit::Mfma)
            continue;
        if (run > longRun && first != 0)
            changes.insert(changes.end(),
                           {{first, isa::Opcode::s_setprio, 0}, {at, isa::Opcode::s_setprio, 1}});
        run = 0;
        first = at + 1;
    }
    if (run > longRun && block.target >= 0) {
        changes.insert(changes.begin(), {0, isa::Opcode::s_setprio, 1});
        changes.push_back({first, isa::Opcode::s_setprio, 0});
    }
    insert(block, changes);
}

} // namespace

void interleaveChain(Function& function, int block, RegisterRoom room, int reserve, Target target) {
    room.limits[1] -= reserve;
    Interleaver(function, function.blocks[block], block, room, target).run();
    yieldInArithmetic(function.blocks[block]);
}

} // namespace roller::codegen::amdgpu
