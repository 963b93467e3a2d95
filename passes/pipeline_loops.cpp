// Operations are sorted into three stages, and step i of the new loop runs
//
//     the late LDS loads of i;  the work of i on the early ones;                          (compute)
//     the LDS stores of i + 1, each followed by the global loads of i + 2 that it frees;  (fill, fetch)
//     the early LDS loads of i + 1;  the remaining work of i.                             (fill, compute)
//
// In this order every buffer and every register is free just before it is written again, so one copy of each
// is enough and the loop needs no unrolling; yet each load has work to hide behind. There is no epilogue:
// fetches past the last step are guarded off, and nothing uses what they bring.
//
// A load that writes LDS itself has its buffer doubled. It follows the barrier that the step needs anyway,
// since that waits for the one before it: two steps ahead if LDS is read early, and otherwise one, at the top
// of the step. A load straight into fragments is one step ahead, and goes last, where the registers that it
// needs come free.
#include "passes/editing.hpp"
#include "passes/operands_in_lds.hpp"
#include "passes/passes.hpp"

#include "lib/integers.hpp"

#include <algorithm>
#include <ranges>
#include <set>

namespace roller::passes {
namespace {

using namespace ir;

/// How many steps ahead of the loop's counter a stage runs.
enum Stage : int { compute, fill, fetch };

/// A step of the original loop: a fixed one, or so many after the new loop's counter.
struct Step {
    int offset;
    bool fromCounter;
};

class Pipeliner {
public:
    Pipeliner(Kernel& kernel, int loop)
        : kernel_(kernel), control_(kernel.control), coordinates_(kernel.coordinates), loop_(control_[loop]),
          original_(loop_.body), trips_(*coordinates_[loop_.dimension].extent) {}

    /// Returns the operations that go before the loop.
    std::vector<int> run() {
        if (kernel_.plan.pipelineDepth < 2 || kernel_.pool().rangeOf(trips_).max < 2 || !assignStages())
            return {};
        sinkPlainStores();
        sinkLoads();
        doubleDirectBuffers();
        Replacements first, second;
        std::vector<int> prologue;
        copyStage(fetch, {0, false}, first, prologue);
        // Here, unlike in the loop, the scheduler moves loads as far up as the registers allow.
        for (int id : prologue)
            control_[id].isPrefetch = false;
        copyStage(fill, {0, false}, first, prologue);
        copyStage(fetch, {1, false}, second, prologue);

        Replacements fetched = addCarries(fetch, second), filled = addCarries(fill, first);
        Replacements fills = fetched, fetches;
        std::vector<int> ahead;
        copyStage(fill, {1, true}, fills, ahead);
        copyStage(fetch, {2, true}, fetches, ahead);
        for (const auto& [id, carry] : fetched)
            control_[carry].operands.push_back(fetches.at(id));
        for (const auto& [id, carry] : filled)
            control_[carry].operands.push_back(fills.at(id));
        arrangeBody(fills, fetches, filled);
        return prologue;
    }

private:
    bool isInLoop(int id) const { return stages_.contains(id); }

    /// False if the loop has nothing to fetch ahead, or cannot.
    bool assignStages() {
        std::map<int, std::vector<int>> reads;
        const bool readsEarly = kernel_.plan.pipelineDepth > 2;
        for (int id : original_) {
            stages_[id] = control_[id].kind != Kind::StoreLDS   ? compute
                          : control_[id].isDirect && readsEarly ? fetch
                                                                : fill;
            if (control_[id].kind == Kind::LoadLDS)
                reads[control_[id].buffer].push_back(id);
            if (!control_[id].body.empty())
                return false;
        }
        std::set<int> computeOperands;
        for (int id : std::views::reverse(original_)) {
            const Kind kind = control_[id].kind;
            if (stages_[id] == fill && (kind == Kind::Carry || kind == Kind::LoadLDS))
                return false;
            if (kind == Kind::Load && stages_[id] == compute)
                stages_[id] = fill;
            else if (kind == Kind::Load && !computeOperands.contains(id) && !goesDirectly(id))
                stages_[id] = fetch;
            for (int operand :
                 control_[id].operands | std::views::filter([&](int other) { return isInLoop(other); })) {
                if (stages_[id] == compute)
                    computeOperands.insert(operand);
                else
                    stages_[operand] = stages_[id];
            }
        }
        for (const auto& [buffer, ids] : reads)
            for (int id : std::span(ids).first(readsEarly ? ids.size() / 2 : 0))
                stages_[id] = fill;
        return std::ranges::any_of(stages_, [](const auto& entry) { return entry.second != compute; });
    }

    /// What needs arithmetic on its way to LDS goes first, since that can begin before the barrier.
    void sinkPlainStores() {
        const auto reads =
            std::ranges::find(original_, Kind::LoadLDS, [&](int id) { return control_[id].kind; });
        std::stable_partition(original_.begin(), reads, [&](int id) {
            const Operation& store = control_[id];
            return store.kind != Kind::StoreLDS || control_[store.operands[0]].kind != Kind::Load ||
                   control_[store.operands[0]].vector != store.vector;
        });
    }

    /// Loads finish in order, so they are issued in the order of their use, before the loop as well as in it.
    void sinkLoads() {
        std::map<int, size_t> places;
        for (size_t at = original_.size(); at-- > 0;) {
            places.try_emplace(original_[at], at);
            for (int operand : control_[original_[at]].operands)
                if (control_[operand].kind == Kind::Load)
                    places[operand] = at;
        }
        std::ranges::stable_sort(original_, {}, [&](int id) { return places[id]; });
    }

    void doubleDirectBuffers() {
        IndexPool& pool = kernel_.pool();
        for (int store : original_) {
            if (!control_[store].isDirect)
                continue;
            Buffer& buffer = kernel_.buffers[control_[store].buffer];
            const int half = coordinates_.digits(
                loop_.dimension, {{Role::Digit, "half", pool.constant(2)}, {Role::Digit, "pair"}})[0];
            const Index elements = pool.constant(buffer.bytes * 8 / bitsOf(buffer.type));
            buffer.bytes *= 2;
            for (int id : original_)
                if (Operation& access = control_[id]; access.buffer == control_[store].buffer) {
                    access.dimension =
                        coordinates_.affine({Role::LdsOffset, buffer.name + " in its half"},
                                            {{{access.dimension, pool.constant(1)}, {half, elements}}});
                    access.copy = 0;
                }
        }
    }

    bool feeds(int value, auto&& isWanted) const {
        return std::ranges::any_of(original_, [&](int id) {
            return std::ranges::count(control_[id].operands, value) > 0 && isWanted(id);
        });
    }

    bool goesDirectly(int id) const {
        return control_[id].isDirect || feeds(id, [&](int user) { return control_[user].isDirect; });
    }

    bool isFragmentLoad(int id) const {
        return control_[id].kind == Kind::Load && stages_.at(id) == fill &&
               !feeds(id, [&](int user) { return stages_.at(user) == fill; });
    }

    int dimensionOf(Step step) {
        const auto [offset, fromCounter] = step;
        IndexPool& pool = kernel_.pool();
        const CoordinateGraph::Weighted counter{loop_.dimension, pool.constant(fromCounter ? 1 : 0)};
        const std::string& name = coordinates_[loop_.dimension].name;
        return coordinates_.affine(
            {Role::LoopCounter, name + (fromCounter ? " + " : " ") + std::to_string(offset)}, {&counter, 1},
            pool.constant(offset));
    }

    void copyStage(Stage stage, Step when, Replacements& values, std::vector<int>& body) {
        const int step = dimensionOf(when);
        CoordinateGraph::Rebinding rebinding{{loop_.dimension, step}};
        for (int id : original_) {
            if (stages_[id] != stage)
                continue;
            Operation& copy = control_[body.emplace_back(clone(kernel_, id, values))];
            rebind(kernel_, copy, rebinding);
            copy.isPrefetch = copy.kind == Kind::Load && !goesDirectly(id);
            if (isFragmentLoad(id))
                copy.path.memory = MemoryType::VGPR;
            if (copy.copy != none)
                copy.copy = when.offset % 2;
            if (copy.kind == Kind::Load)
                copy.guards.push_back(coordinates_.guard(step, trips_));
            std::erase_if(copy.guards, [&](int guard) { return !coordinates_.guardOf(guard); });
            // Each ragged vector takes several loads, which must not all hold registers at once.
            if (!when.fromCounter && isFragmentLoad(id) && kernel_.raggedGuardOf(copy))
                copy.isPrefetch = false;
        }
    }

    /// For the values of `stage` that a later one uses. Their next values are still to be added.
    Replacements addCarries(Stage stage, const Replacements& firstValues) {
        Replacements carries;
        for (int user : original_)
            for (int id : control_[user].operands) {
                if (!isInLoop(id) || stages_[id] != stage || stages_[user] == stage || carries.contains(id))
                    continue;
                const Operation& value = control_[id];
                carries[id] = carries_.emplace_back(control_.add({.kind = Kind::Carry,
                                                                  .type = value.type,
                                                                  .operands = {firstValues.at(id)},
                                                                  .axes = value.axes,
                                                                  .tag = value.tag,
                                                                  .layout = value.layout,
                                                                  .vector = value.vector,
                                                                  .repeated = value.repeated}));
            }
        return carries;
    }

    void arrangeBody(const Replacements& fills, const Replacements& fetches, const Replacements& filled) {
        std::map<int, int> lastUsers;
        for (int id : original_)
            for (int operand : control_[id].operands)
                lastUsers[operand] = id;
        std::vector<int> body = carries_, work, earlyLoads;
        for (int id : original_)
            if (stages_[id] == fill && goesDirectly(id))
                body.push_back(fills.at(id));
        size_t earlyWork = 0;
        for (int id : original_) {
            if (stages_[id] != compute)
                continue;
            Operation& operation = control_[id];
            (operation.kind == Kind::Carry || operation.kind == Kind::LoadLDS ? body : work).push_back(id);
            for (int& operand : operation.operands)
                if (filled.contains(operand)) {
                    earlyWork = control_[operand].kind == Kind::Load ? earlyWork : work.size();
                    operand = filled.at(operand);
                }
        }
        body.insert(body.end(), work.begin(), work.begin() + earlyWork);

        std::set<int> freed;
        std::vector<int> fragmentLoads;
        for (int id : original_) {
            if (stages_[id] != fill || goesDirectly(id))
                continue;
            const Kind kind = control_[id].kind;
            (kind == Kind::LoadLDS ? earlyLoads
             : isFragmentLoad(id)  ? fragmentLoads
                                   : body)
                .push_back(fills.at(id));
            if (kind == Kind::StoreLDS)
                refetchBehind(id, id, lastUsers, fetches, freed, body);
        }
        // A barrier waits for direct loads, so they go after the step's last.
        const bool storesFromRegisters = !freed.empty();
        if (storesFromRegisters)
            body.insert(body.end(), earlyLoads.begin(), earlyLoads.end());
        for (int id : original_)
            if (stages_[id] == fetch && !freed.contains(id))
                body.push_back(fetches.at(id));
        if (!storesFromRegisters)
            body.insert(body.end(), earlyLoads.begin(), earlyLoads.end());
        body.insert(body.end(), work.begin() + earlyWork, work.end());
        body.insert(body.end(), fragmentLoads.begin(), fragmentLoads.end());
        loop_.body = std::move(body);
    }

    /// Issues the fetches whose registers `id` was the last to need.
    void refetchBehind(int id, int user, const std::map<int, int>& lastUsers, const Replacements& fetches,
                       std::set<int>& freed, std::vector<int>& body) {
        if (!isInLoop(id) || (id != user && lastUsers.at(id) != user) || !freed.insert(id).second)
            return;
        if (stages_[id] == fetch)
            body.push_back(fetches.at(id));
        for (int operand : control_[id].operands)
            refetchBehind(operand, id, lastUsers, fetches, freed, body);
    }

    Kernel& kernel_;
    ControlGraph& control_;
    CoordinateGraph& coordinates_;
    Operation& loop_;
    std::vector<int> original_, carries_;
    Index trips_;
    std::map<int, Stage> stages_;
};

/// Takes from `tail`, which follows the last loop, the loads that few registers can hold all through it.
/// Otherwise each workgroup ends with a trip to memory, which is much of a short kernel.
std::vector<int> takeEarlyLoads(Kernel& kernel, std::vector<int>& tail) {
    constexpr int mostSums = 64;
    int sums = 0, room = 16;
    for (const Product& product : kernel.products)
        sums += product.fragments.waveSums.elementCount();
    std::vector<int> early;
    std::erase_if(tail, [&](int id) {
        Operation& load = kernel.control[id];
        if (sums > mostSums || load.kind != Kind::Load || !load.operands.empty() ||
            kernel.raggedGuardOf(load))
            return false;
        const Vectors vectors(kernel.layoutOf(id), load.vector, load.repeated);
        const int registers = vectors.count() * ceilDiv(vectors.width() * bitsOf(load.type), 32);
        if (registers > room)
            return false;
        room -= registers;
        early.push_back(id);
        return load.isPrefetch = true;
    });
    return early;
}

} // namespace

void pipelineLoops(Kernel& kernel) {
    for (int parent : parentsIn(kernel)) {
        std::vector<int> body;
        for (int id : std::vector(kernel.control[parent].body)) {
            if (kernel.control[id].kind == Kind::ForLoop && !pipelineInRing(kernel, id, body) &&
                kernel.control[id].axes == 0)
                std::ranges::copy(Pipeliner(kernel, id).run(), std::back_inserter(body));
            body.push_back(id);
        }
        kernel.control[parent].body = std::move(body);
    }
    if (kernel.products.empty() || kernel.plan.pipelineDepth < 2 || kernel.stepAxes() != 0)
        return;
    std::vector<int>& body = kernel.control[ControlGraph::root].body;
    const auto isLoop = [&](int id) { return kernel.control[id].kind == Kind::ForLoop; };
    const auto loop = std::prev(std::find_if(body.rbegin(), body.rend(), isLoop).base());
    std::vector<int> tail(loop, body.end());
    body.erase(loop, body.end());
    std::ranges::copy(takeEarlyLoads(kernel, tail), std::back_inserter(body));
    std::ranges::copy(tail, std::back_inserter(body));
}

} // namespace roller::passes
