// Selection computes each value just before its first use, which needs the fewest registers and hides no
// latency. This walks that order with a cursor, and takes steps ahead of their turn: the next loads with
// their addresses; while waiting for memory, what only later blocks need; and any ready arithmetic in place
// of a wait state. A step taken early holds its results for longer, so they count against the registers that
// are spare until the cursor reaches its old place.
#include "codegen/amdgpu/schedule.hpp"

#include <algorithm>
#include <utility>

namespace roller::codegen::amdgpu {
namespace {

using isa::Unit;
using Counts = std::array<int, 2>;

class Hoister {
public:
    Hoister(Function& function, int block, const RegisterRoom& room)
        : function_(function), block_(function.blocks[block]), room_(room), steps_(function, block_),
          start_(room.timeline.startOf(block)), issued_(steps_.size(), -1), visits_(steps_.size(), -1),
          hasFollower_(steps_.size()), waiting_(steps_.size()), refunds_(steps_.size()),
          peaks_(steps_.size() / stretch + 1) {
        int delays = 0;
        for (int step = steps_.size() - 1; step >= 0; --step) {
            for (const Dependence& edge : steps_.before(step)) {
                hasFollower_[edge.step] = true;
                ++waiting_[edge.step];
            }
            delays += delayOf(step);
            for (size_t file = 0; file < 2; ++file)
                peaks_[step / stretch][file] =
                    std::max(peaks_[step / stretch][file], room.pressure[file][timeOf(step) / 2]);
        }
        // Long arithmetic hides latency with five waves, and needs a second chain to fill its wait states.
        constexpr int longArithmetic = 256, fiveWaves = 90, secondChain = 12;
        if (delays > longArithmetic &&
            std::ranges::count(function.registers, File::Accumulator, &VirtualRegister::file) == 0) {
            limits_[1] = std::max(limits_[1], fiveWaves);
            loadLimits_[1] = std::max(loadLimits_[1], fiveWaves - secondChain);
        }
    }

    void run() {
        for (cursor_ = 0; cursor_ < steps_.size(); ++cursor_) {
            for (size_t file = 0; file < 2; ++file)
                borrowed_[file] -= refunds_[cursor_][file];
            advance(nextScalarLoad_, [&](int step) { return steps_[step].unit == Unit::Smem; });
            advance(nextLdsLoad_,
                    [&](int step) { return isWorthHoisting(step) && steps_[step].unit == Unit::Lds; });
            advance(nextLoad_,
                    [&](int step) { return isWorthHoisting(step) && steps_[step].unit != Unit::Lds; });
            if (isDone(cursor_))
                continue;
            if (readsGlobalLoad(cursor_))
                advance(nextFiller_,
                        [&](int step) { return steps_[step].isArithmetic() && !hasFollower_[step]; });
            while (!isDone(cursor_) && stalls(cursor_) && fillStall()) {
            }
            if (!isDone(cursor_))
                issue(cursor_);
        }
        steps_.reorder(block_, order_);
    }

private:
    static constexpr int stretch = 16;
    enum class Outcome : uint8_t { Done, Impossible, NoRoom };

    bool isDone(int step) const { return issued_[step] >= 0; }
    int timeOf(int step) const { return start_ + 2 * steps_[step].first; }

    void issue(int step) {
        clock_ += steps_[step].count;
        issued_[step] = clock_;
        order_.push_back(step);
        for (const Dependence& edge : steps_.before(step))
            --waiting_[edge.step];
    }

    /// Whether `edge` is the last use of the results of a step that was taken early.
    bool releases(const Dependence& edge) const {
        bool isLast = edge.step > cursor_ && isDone(edge.step) && waiting_[edge.step] == 1;
        const int end = start_ + 2 * static_cast<int>(block_.code.size()) - 1;
        if (isLast)
            forEachPieceWritten(function_, block_.code[steps_[edge.step].first],
                                [&](int piece) { isLast = isLast && room_.lives[piece].end < end; });
        return isLast && steps_[edge.step].count == 1;
    }

    /// A prefetch for the next step of a loop is already where the pipeliner wants it.
    bool isWorthHoisting(int step) const {
        return steps_[step].isLoad && (block_.loop < 0 || hasFollower_[step]);
    }

    bool readsGlobalLoad(int step) const {
        return std::ranges::any_of(steps_.before(step), [&](const Dependence& edge) {
            return edge.isRead && steps_[edge.step].unit == Unit::Vmem;
        });
    }

    /// Hoists the steps that `isWanted` accepts, in order, until the registers run out.
    void advance(int& next, auto&& isWanted) {
        for (next = std::max(next, cursor_); next < steps_.size(); ++next) {
            if (isDone(next) || !isWanted(next))
                continue;
            if (steps_[next].unit == Unit::Lds && !isLdsSettledBefore(next))
                return;
            if (hoist(next) == Outcome::NoRoom)
                return;
        }
    }

    /// An LDS load passes no LDS store and no barrier.
    bool isLdsSettledBefore(int step) {
        const auto isFence = [&](int other) {
            return steps_[other].unit == Unit::Control ||
                   (steps_[other].unit == Unit::Lds && !steps_[other].isLoad &&
                    !exchangesLanes(block_.code[steps_[other].first]));
        };
        while (nextFence_ < step && (isDone(nextFence_) || !isFence(nextFence_)))
            ++nextFence_;
        return nextFence_ >= step;
    }

    Outcome hoist(int target) {
        constexpr size_t longestChain = 96;
        if (target == refused_ && cursor_ < retryAt_)
            return Outcome::NoRoom;
        ++visit_;
        chain_.assign(1, target);
        for (size_t at = 0; at < chain_.size(); ++at)
            for (const Dependence& edge : steps_.before(chain_[at])) {
                if (isDone(edge.step) || std::exchange(visits_[edge.step], visit_) == visit_)
                    continue;
                const Step& earlier = steps_[edge.step];
                if ((!earlier.isArithmetic() && earlier.unit != Unit::Smem) || chain_.size() == longestChain)
                    return Outcome::Impossible;
                chain_.push_back(edge.step);
            }
        std::ranges::sort(chain_);

        Counts total = borrowed_;
        for (int step : chain_)
            for (size_t file = 0; file < 2; ++file)
                total[file] += heldBy(step, target)[file];
        for (const Dependence& edge : steps_.before(target))
            for (size_t file = 0; file < 2 && releases(edge); ++file)
                total[file] -= refunds_[edge.step][file];
        const Counts& limits = steps_[target].isLoad ? loadLimits_ : limits_;
        for (size_t file = 0; file < 2; ++file)
            if (total[file] > borrowed_[file] && total[file] + peakUntil(target, file) > limits[file]) {
                refused_ = target;
                retryAt_ = cursor_ + 8;
                return Outcome::NoRoom;
            }
        for (const Dependence& edge : steps_.before(target))
            if (releases(edge))
                refunds_[edge.step] = {};
        for (int step : chain_) {
            refunds_[step] = heldBy(step, target);
            issue(step);
        }
        borrowed_ = total;
        for (size_t file = 0; file < 2 && chain_[0] == cursor_; ++file)
            borrowed_[file] -= refunds_[cursor_][file];
        return Outcome::Done;
    }

    /// Of the given order, from the cursor on. Far targets get no room, which keeps long blocks linear.
    int peakUntil(int target, size_t file) const {
        constexpr int mostStretches = 256;
        const int first = cursor_ / stretch, last = target / stretch;
        if (last - first > mostStretches)
            return limits_[file];
        return std::ranges::max(std::span(peaks_).subspan(first, last - first + 1), {},
                                [&](const Counts& peak) { return peak[file]; })[file];
    }

    /// The registers that a step writes and that are still needed once `target` has been taken. What is
    /// needed by no step up to there, but by a later one, outlives the chain.
    Counts heldBy(int step, int target) const {
        Counts held{};
        for (const MachineInstruction& instruction :
             std::span(block_.code).subspan(steps_[step].first, steps_[step].count))
            for (const isa::Operand& result : instruction.dst) {
                if (!isVirtual(result) || function_.fileOf(result) == File::Accumulator)
                    continue;
                for (const Interval& life : room_.lives.subspan(function_.pieceOf(result), result.count))
                    if (step == target || !isLastReadInChain(life))
                        ++held[static_cast<size_t>(function_.fileOf(result))];
            }
        return held;
    }

    bool isLastReadInChain(const Interval& life) const {
        const auto reader =
            std::ranges::upper_bound(chain_, life.end, {}, [&](int step) { return timeOf(step); });
        return reader != chain_.begin() && life.end < timeOf(reader[-1]) + 2 * steps_[reader[-1]].count;
    }

    int delayOf(int step) const { return amdgpu::delayOf(function_, block_, steps_[step]); }

    bool stalls(int step) const {
        return std::ranges::any_of(steps_.before(step), [&](const Dependence& edge) {
            return edge.isRead && clock_ - issued_[edge.step] < 2 &&
                   clock_ - issued_[edge.step] < delayOf(edge.step);
        });
    }

    bool fillStall() {
        constexpr int window = 160;
        for (int step = cursor_ + 1; step < std::min(steps_.size(), cursor_ + window); ++step)
            if (!isDone(step) && steps_[step].isArithmetic() &&
                std::ranges::all_of(steps_.before(step),
                                    [&](const Dependence& edge) { return isDone(edge.step); }) &&
                !stalls(step))
                return hoist(step) == Outcome::Done;
        return false;
    }

    Function& function_;
    Block& block_;
    const RegisterRoom& room_;
    Counts limits_ = room_.limits, loadLimits_ = room_.limits;
    Dependences steps_;
    int start_;
    std::vector<int> order_, chain_;
    std::vector<int> issued_; ///< by step: the clock just after it, or -1
    std::vector<int> visits_;
    std::vector<bool> hasFollower_;
    std::vector<int> waiting_;    ///< by step: its followers that are not yet done
    std::vector<Counts> refunds_; ///< by step
    std::vector<Counts> peaks_;   ///< by stretch of steps
    Counts borrowed_{};
    int cursor_ = 0, clock_ = 0, visit_ = 0;
    int nextScalarLoad_ = 0, nextLdsLoad_ = 0, nextLoad_ = 0, nextFiller_ = 0, nextFence_ = 0;
    int refused_ = -1, retryAt_ = 0;
};

} // namespace

void hoistLoads(Function& function, int block, const RegisterRoom& room) {
    Hoister(function, block, room).run();
}

} // namespace roller::codegen::amdgpu
