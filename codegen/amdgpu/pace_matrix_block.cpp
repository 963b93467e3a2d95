// Each other step is given a slot: the number of matrix instructions that go before it. Dependences bound the
// slot from both sides. Plot slot against the work done so far, and the most even pace between those bounds
// is a taut string: a straight line, pinned wherever it would cross one.
//
// Global loads for a later step of the loop are paced by themselves, afterwards. A compute unit holds only so
// many bytes in flight, so they are spread over all of the block that is open to them.
#include "codegen/amdgpu/schedule.hpp"

#include "lib/integers.hpp"
#include "lib/targets/description.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace roller::codegen::amdgpu {
namespace {

using isa::Unit;

/// Cycles from an instruction to a use of its result, with some to spare.
int latencyOf(const Step& step) {
    return step.unit == Unit::Vmem ? 1000 : step.unit == Unit::Lds ? 192 : step.unit == Unit::Valu ? 12 : 0;
}

struct Point {
    int step = -1;
    double work = 0; ///< up to and including the step
    int earliest = 0, latest = 0;
    double slot = 0;
};

/// The slots of `all.front()` and `all.back()` are fixed.
void pullTaut(std::span<Point> all) {
    for (size_t at = 1; at < all.size(); ++at)
        all[at].earliest = std::max(all[at].earliest, all[at - 1].earliest);
    for (size_t at = all.size() - 1; at-- > 0;)
        all[at].latest = std::min(all[at + 1].latest, std::max(all[at].earliest, all[at].latest));

    for (std::vector<std::span<Point>> stretches{all}; !stretches.empty();) {
        const std::span<Point> points = stretches.back();
        stretches.pop_back();
        const Point &first = points.front(), &last = points.back();
        size_t pin = 0;
        double worst = 1e-9;
        for (size_t at = 1; at + 1 < points.size(); ++at) {
            Point& point = points[at];
            point.slot =
                std::lerp(first.slot, last.slot, (point.work - first.work) / (last.work - first.work));
            if (const double excess = std::max(point.earliest - point.slot, point.slot - point.latest);
                excess > worst)
                std::tie(pin, worst) = std::pair(at, excess);
        }
        if (pin == 0)
            continue;
        points[pin].slot = std::clamp<double>(points[pin].slot, points[pin].earliest, points[pin].latest);
        stretches.insert(stretches.end(), {points.first(pin + 1), points.subspan(pin)});
    }
}

class Pacer {
public:
    Pacer(const Function& function, Block& block, Target target)
        : function_(function), block_(block), steps_(function, block), streams_(steps_.size(), other),
          slots_(steps_.size()), hasStore_(steps_.size() + 1),
          ldsSlowness_(128.0 / describeTarget(target).ldsBytesPerCycle) {
        for (int step = 0; step < steps_.size(); ++step) {
            if (steps_[step].unit == Unit::Mfma) {
                cycles_ = 4 * static_cast<int>(isa::passesOf(block.code[steps_[step].first], target));
                streams_[step] = matrix;
                slots_[step] = count_++;
            } else if (steps_[step].unit == Unit::Vmem && steps_[step].isLoad) {
                streams_[step] = prefetch;
            }
            for (const Dependence& edge : steps_.before(step))
                if (edge.isRead && streams_[edge.step] == prefetch)
                    streams_[edge.step] = other;
        }
    }

    void run(int spareRegisters) {
        const int barrier = findEarlyArithmetic(spareRegisters);
        pace(other);
        const int count = static_cast<int>(std::ranges::count(streams_, early));
        for (int step = 0, done = 0; step < steps_.size(); ++step)
            if (streams_[step] == early)
                slots_[step] = (slots_[barrier] * (2 * done++ + 1) + count) / (2 * count);
        pace(prefetch);
        std::vector<int> order(steps_.size());
        std::iota(order.begin(), order.end(), 0);
        // Steps of one slot keep their old order, which every dependence between them follows.
        std::ranges::stable_sort(
            order, {}, [&](int step) { return 2 * slots_[step] + (streams_[step] == matrix ? 1 : 0); });
        steps_.reorder(block_, order);
    }

private:
    enum Stream : uint8_t { matrix, other, early, prefetch }; ///< in the order in which they get their slots

    /// Arithmetic on what the last step fetched need not wait for a loop's first barrier, and can fill the
    /// time that LDS takes to drain. Its results need registers until they are stored. Returns the barrier's
    /// step.
    int findEarlyArithmetic(int spareRegisters) {
        constexpr int mostEarly = 32;
        std::vector<int> readers(steps_.size());
        int barrier = 0, taken = 0;
        while (barrier + 1 < steps_.size() && steps_[barrier].unit != Unit::Control)
            ++barrier;
        for (int step = barrier; step < steps_.size(); ++step)
            for (const Dependence& edge : steps_.before(step))
                ++readers[edge.step];
        const auto isEarly = [&](const Dependence& edge) { return streams_[edge.step] == early; };
        for (int step = barrier + 1; step < steps_.size() && spareRegisters > 0 && taken < mostEarly;
             ++step) {
            // What is stored later was also fetched later, and may not be here yet.
            if (steps_[step].unit == Unit::Lds && std::ranges::none_of(steps_.before(step), isEarly))
                break;
            if (steps_[step].unit != Unit::Valu || !std::ranges::all_of(steps_.before(step), isEarly))
                continue;
            streams_[step] = early;
            ++taken;
            spareRegisters -= block_.code[steps_[step].first].dst[0].count;
            for (const Dependence& edge : steps_.before(step))
                spareRegisters += --readers[edge.step] == 0 ? 1 : 0;
        }
        return barrier;
    }

    /// How much room to leave before a step, relative to the others. Before a barrier, LDS must drain. What
    /// comes before a loop's first barrier holds up all its stores and global loads, so it goes as fast as
    /// LDS can.
    double workOf(const Step& step, bool isBeforeBarrier) const {
        const double words = std::max<int>(1, block_.code[step.first].dst[0].count);
        switch (step.unit) {
        case Unit::Lds: return !step.isLoad ? 6 : isBeforeBarrier ? (words + 0.5) * ldsSlowness_ : words;
        case Unit::Vmem: return step.isLoad ? 1.5 * words : 6;
        case Unit::Control: return &step == &steps_[steps_.size() - 1] ? 2 : 14;
        default: return step.count;
        }
    }

    int leadOf(int step) const { return ceilDiv(latencyOf(steps_[step]), cycles_); }

    /// By step: the bounds that the streams which already have their slots impose, directly or through a
    /// prefetch.
    std::vector<Point> boundsOf(Stream stream) const {
        std::vector<Point> bounds(steps_.size(), {.latest = count_});
        std::vector<int> firstUses(function_.pieceCount, INT32_MAX / 2);
        int lastPrefetch = 0;
        for (int step = 0; step < steps_.size(); ++step) {
            if (streams_[step] == prefetch) // They keep their order.
                bounds[step].earliest = bounds[std::exchange(lastPrefetch, step)].earliest;
            for (const auto& [earlier, isRead] : steps_.before(step)) {
                const int after = streams_[earlier] >= stream
                                      ? bounds[earlier].earliest
                                      : slots_[earlier] + (streams_[earlier] == matrix ? 1 : 0);
                bounds[step].earliest = std::max(bounds[step].earliest, after);
                if (streams_[step] < stream)
                    bounds[earlier].latest =
                        std::min(bounds[earlier].latest, slots_[step] - (isRead ? leadOf(earlier) : 0));
            }
            // What a loop loads for its next step is wanted when that step first uses it.
            const MachineInstruction& instruction = block_.code[steps_[step].first];
            if (streams_[step] < stream)
                forEachPieceRead(function_, instruction, [&](int piece) {
                    firstUses[piece] = std::min(firstUses[piece], slots_[step]);
                });
            else if (instruction.isLoad())
                forEachPieceWritten(function_, instruction, [&](int piece) {
                    bounds[step].latest =
                        std::min(bounds[step].latest, count_ + firstUses[piece] - leadOf(step));
                });
        }
        return bounds;
    }

    void pace(Stream stream) {
        const std::vector<Point> bounds = boundsOf(stream);
        std::vector<Point> points{{.latest = count_}};
        bool isBeforeBarrier = true;
        for (int step = 0; step < steps_.size(); ++step) {
            if (streams_[step] != stream)
                continue;
            points.push_back({step, points.back().work + workOf(steps_[step], isBeforeBarrier),
                              bounds[step].earliest, bounds[step].latest});
            isBeforeBarrier = isBeforeBarrier && steps_[step].unit != Unit::Control;
        }
        if (points.back().step != steps_.size() - 1 || block_.target < 0)
            points.push_back({-1, points.back().work + 1});
        points.back().slot = points.back().earliest = points.back().latest = count_;
        pullTaut(points);
        int previous = 0;
        for (const Point& point : points) {
            if (point.step < 0)
                continue;
            int slot = std::clamp(static_cast<int>(std::lround(point.slot)), point.earliest, point.latest);
            // An LDS store takes all of the time between two matrix instructions, and more.
            if (hasStore_[slot] && stream == prefetch && slot < point.latest)
                ++slot;
            slots_[point.step] = previous = std::max(previous, slot);
            if (steps_[point.step].unit == Unit::Lds && !steps_[point.step].isLoad)
                hasStore_[previous] = true;
        }
    }

    const Function& function_;
    Block& block_;
    Dependences steps_;
    std::vector<Stream> streams_;
    std::vector<int> slots_;
    std::vector<bool> hasStore_; ///< by slot
    double ldsSlowness_;
    int count_ = 0, cycles_ = 1; ///< of the matrix instructions, and of each
};

} // namespace

void paceMatrixBlock(const Function& function, Block& block, Target target, int spareRegisters) {
    Pacer(function, block, target).run(spareRegisters);
}

} // namespace roller::codegen::amdgpu
