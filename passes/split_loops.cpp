// A loop's bounds are linear, so over a tile they are least and greatest at its corners. For a causal mask,
// rows 256 to 383 and blocks of 64 give the unmasked steps 0 to 3, the masked steps 4 and 5, and no others.
#include "passes/editing.hpp"
#include "passes/passes.hpp"

#include <algorithm>
#include <set>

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
        trips_ = pool_.bounded(pool_.sub(last, first), {0, most});
        if (pool_.rangeOf(trips_).max <= 0)
            return;
        const std::string name = kernel_.axes[number_].name + (isMasked ? " masked step" : " step");
        counter_ =
            coordinates_.addRoot({Role::LoopCounter, name, trips_},
                                 pool_.variable(uses::loop, number_, {0, pool_.rangeOf(trips_).max - 1}));
        const CoordinateGraph::Weighted counter{counter_, pool_.constant(1)};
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
        if (kernel_.plan.pipelineDepth > 1 && pool_.rangeOf(trips_).max > 1)
            loadAhead(inside, body);
        body.push_back(control_.add(
            {.kind = Kind::ForLoop, .axes = loop_.axes, .dimension = counter_, .body = std::move(inside)}));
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

    /// Where buffers are read one after another, each is filled while the one before it is read. The barriers
    /// are then no more than before, and no wave waits for a store. Returns the store that now serves the
    /// next step, or `none`.
    int staggerStores(std::vector<int>& inside) {
        std::map<int, int> stores; // by buffer
        std::vector<std::vector<int>> reads;
        for (int id : inside) {
            const Operation& access = control_[id];
            if (access.kind == Kind::StoreLDS && !access.isDirect &&
                control_[access.operands[0]].kind == Kind::Load &&
                std::ranges::count(inside, access.operands[0]) > 0 &&
                std::ranges::count(inside, 1, [&](int user) {
                    return std::ranges::count(control_[user].operands, access.operands[0]);
                }) == 1)
                stores[access.buffer] = id;
            if (access.kind != Kind::LoadLDS || !stores.contains(access.buffer))
                continue;
            if (reads.empty() || control_[reads.back()[0]].buffer != access.buffer)
                reads.emplace_back();
            reads.back().push_back(id);
        }
        if (reads.size() < 2 || reads.size() != stores.size())
            return none;
        for (size_t at = 0; at < reads.size(); ++at) {
            const int store = stores.at(control_[reads[(at + 1) % reads.size()][0]].buffer),
                      load = control_[store].operands[0];
            std::erase(inside, store);
            inside.insert(std::ranges::find(inside, reads[at][(reads[at].size() - 1) / 2]) + 1, store);
            std::erase(inside, load);
            inside.insert(inside.begin(), load);
        }
        return stores.at(control_[reads[0][0]].buffer);
    }

    /// Each load that goes to LDS, or without products every load, becomes a Carry. The next step's follows
    /// the last operation that needs its registers.
    void loadAhead(std::vector<int>& inside, std::vector<int>& before) {
        if (std::ranges::any_of(inside,
                                [&](int id) { return !control_[id].body.empty() || control_[id].isInPlace; }))
            return;
        const int early = staggerStores(inside);
        std::set<int> goesToLds;
        std::map<int, size_t> lastUses;
        for (size_t at = inside.size(); at-- > 0;) {
            const Operation& user = control_[inside[at]];
            for (int operand : user.operands) {
                const bool passesOn = user.kind == Kind::Assign && goesToLds.contains(inside[at]);
                lastUses[operand] = std::max(lastUses[operand], passesOn ? lastUses[inside[at]] : at);
                if ((user.kind == Kind::StoreLDS && !user.isDirect) || passesOn)
                    goesToLds.insert(operand);
            }
        }
        std::vector<std::vector<int>> following(inside.size());
        for (int id : inside) {
            Operation& load = control_[id];
            if (load.kind != Kind::Load || !(goesToLds.contains(id) || kernel_.products.empty()))
                continue;
            const int ahead = early != none && control_[early].operands[0] == id ? 1 : 0;
            if (ahead != 0) {
                Replacements first{{id, before.emplace_back(loadAt(load, 0, 0))}};
                before.push_back(clone(kernel_, early, first));
            }
            const int next = following[lastUses[id]].emplace_back(loadAt(load, 1, ahead + 1));
            load = {.kind = Kind::Carry,
                    .type = load.type,
                    .operands = {before.emplace_back(loadAt(load, 0, ahead)), next},
                    .axes = load.axes,
                    .tag = load.tag,
                    .layout = load.layout,
                    .vector = load.vector,
                    .repeated = load.repeated};
        }
        std::vector<int> body;
        for (size_t at = 0; at < inside.size(); ++at) {
            body.push_back(inside[at]);
            body.insert(body.end(), following[at].begin(), following[at].end());
        }
        inside = std::move(body);
    }

    /// At step `weight` times the counter, plus `offset`.
    int loadAt(Operation load, int weight, int offset) {
        const CoordinateGraph::Weighted counter{counter_, pool_.constant(weight)};
        const int step =
            coordinates_.affine({Role::LoopCounter, "step ahead"}, {&counter, 1}, pool_.constant(offset));
        CoordinateGraph::Rebinding rebinding{{counter_, step}};
        rebind(kernel_, load, rebinding);
        load.guards.push_back(coordinates_.guard(step, trips_));
        load.isPrefetch = true;
        return control_.add(std::move(load));
    }

    Kernel& kernel_;
    ControlGraph& control_;
    CoordinateGraph& coordinates_;
    IndexPool& pool_;
    const Operation& loop_;
    int number_;
    BlockSteps steps_;
    Replacements carried_; ///< from each Carry to its value so far
    int counter_ = none;   ///< of the loop being made
    Index trips_;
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
