// A loop's bounds are linear, so over a tile they are least and greatest at its corners. For a causal mask,
// rows 256 to 383 and blocks of 64 give the unmasked steps 0 to 3, the masked steps 4 and 5, and no others.
#include "passes/overlap_steps.hpp"
#include "passes/passes.hpp"

#include <algorithm>

namespace roller::passes {
namespace {

using namespace ir;

class LoopSplitter {
public:
    LoopSplitter(Kernel& kernel, int loop)
        : kernel_(kernel), control_(kernel.control), coordinates_(kernel.coordinates), pool_(kernel.pool()),
          loop_(control_[loop]), number_(axesIn(loop_.axes)[0]), steps_(kernel.axes[number_].steps.value()) {}

    /// Appends the loops, and notes the Carries that take the place of the old loop's.
    void run(std::vector<int>& body, Replacements& results) {
        const Index length = steps_.length;
        const Index first = pool_.div(extreme(steps_.begin, false, {}), steps_.block);
        const Index last = pool_.max(pool_.ceilDiv(extreme(steps_.end, true, length), steps_.block), first);
        const Index firstWhole =
            pool_.min(pool_.ceilDiv(extreme(steps_.begin, true, {}), steps_.block), last);
        const Index lastWhole =
            pool_.max(pool_.div(extreme(steps_.end, false, length), steps_.block), firstWhole);
        for (int id : loop_.body)
            if (control_[id].kind == Kind::Carry)
                carried_[id] = control_[id].operands[0];
        addLoop(first, firstWhole, true, body);
        addLoop(firstWhole, lastWhole, false, body);
        addLoop(lastWhole, last, true, body);
        results.merge(carried_);
    }

private:
    /// The least or greatest value of a bound within the tile, from 0 to the length.
    Index extreme(int bound, bool isGreatest, Index absent) {
        if (bound == none)
            return absent;
        Index value = coordinates_.valueOf(bound);
        for (int number : axesIn(kernel_.axesOf(bound))) {
            const Index axis = coordinates_.valueOf(kernel_.axes[number].dimension);
            const auto slope = kernel_.plan.tile[number] == 1 ? Index{} : pool_.slope(value, axis);
            const Range range = slope ? pool_.rangeOf(*slope) : Range{};
            if (range.min < 0 && range.max > 0)
                return isGreatest ? steps_.length : Index{};
            const int corner = (range.max > 0) == isGreatest ? kernel_.plan.tile[number] - 1 : 0;
            value = pool_.substitute(value, axis,
                                     pool_.add(coordinates_.valueOf(kernel_.axes[number].start), corner));
        }
        if ((pool_.usesOf(value) & uses::thread) != 0)
            return isGreatest ? steps_.length : Index{};
        return pool_.min(pool_.max(value, {}), steps_.length);
    }

    void addLoop(Index first, Index last, bool isMasked, std::vector<int>& body) {
        const int64_t most = pool_.rangeOf(kernel_.axes[number_].extent).max;
        const Index trips = pool_.bounded(pool_.sub(last, first), {0, most});
        if (pool_.rangeOf(trips).max <= 0)
            return;
        const std::string name = kernel_.axes[number_].name + (isMasked ? " masked step" : " step");
        const int counterRoot =
            coordinates_.addRoot({Role::LoopCounter, name, trips},
                                 pool_.variable(uses::loop, number_, {0, pool_.rangeOf(trips).max - 1}));
        const CoordinateGraph::Weighted counter{counterRoot, pool_.constant(1)};
        CoordinateGraph::Rebinding rebinding{
            {loop_.dimension, coordinates_.affine({Role::LoopCounter, "step"}, {&counter, 1}, first)}};
        if (!isMasked)
            rebinding[steps_.isMasked] = coordinates_.addRoot({Role::Condition, "0"}, {});

        Replacements copies;
        std::vector<int> inside = copyOf(loop_.body, copies, rebinding);
        for (const auto& [original, copy] : copies)
            if (control_[copy].kind == Kind::Carry)
                control_[copy].operands[1] = replacementOf(control_[original].operands[1], copies);
        for (auto& [original, value] : carried_) {
            control_[copies.at(original)].operands[0] = value;
            value = copies.at(original);
            carryInFragments(control_[value]);
        }
        const int loop = control_.add(
            {.kind = Kind::ForLoop, .axes = loop_.axes, .dimension = counterRoot, .body = std::move(inside)});
        // With a beginning there are masks on both sides, which leave no registers for loads of a later step.
        const bool hasRoom = !isMasked || steps_.begin == none;
        const int depth = pool_.rangeOf(trips).max > 1 && hasRoom ? kernel_.plan.pipelineDepth : 1;
        const Overlap overlap =
            depth > 1 ? overlapSteps(kernel_, control_[loop], depth > 2 && !isMasked) : Overlap{};
        body.insert(body.end(), overlap.before.begin(), overlap.before.end());
        body.push_back(loop);
        body.insert(body.end(), overlap.after.begin(), overlap.after.end());
        for (auto& [original, value] : carried_)
            value = replacementOf(value, overlap.results);
    }

    std::vector<int> copyOf(const std::vector<int>& body, Replacements& copies,
                            CoordinateGraph::Rebinding& rebinding) {
        std::vector<int> result;
        for (int id : body) {
            Operation& copy = control_[result.emplace_back(clone(kernel_, id, copies))];
            rebind(kernel_, copy, rebinding);
            std::erase_if(copy.guards, [&](int guard) { return !coordinates_.guardOf(guard); });
            copy.body = copyOf(control_[id].body, copies, rebinding);
        }
        return result;
    }

    void carryInFragments(Operation& carry) {
        if (const Operation& next = control_[carry.operands[1]];
            next.kind == Kind::MatrixMultiply && next.layout == carry.layout)
            carry.vector = next.vector;
    }

    Kernel& kernel_;
    ControlGraph& control_;
    CoordinateGraph& coordinates_;
    IndexPool& pool_;
    const Operation& loop_;
    int number_;
    BlockSteps steps_;
    Replacements carried_; ///< from each Carry to its value so far
};

} // namespace

void splitLoops(Kernel& kernel) {
    std::vector<int> body;
    Replacements results;
    for (int id : std::vector(kernel.control[ControlGraph::root].body)) {
        // An operand that no step changes is loaded once, for all the loops.
        Operation& operation = kernel.control[id];
        operation.isPrefetch =
            operation.kind == Kind::Load && (operation.axes & kernel.contractedAxes()) != 0;
        if (operation.kind == Kind::ForLoop && operation.axes != 0)
            LoopSplitter(kernel, id).run(body, results);
        else
            body.push_back(id);
    }
    kernel.control[ControlGraph::root].body = std::move(body);
    replaceUses(kernel, results);
}

} // namespace roller::passes
