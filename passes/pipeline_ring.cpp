// Where matrix instructions read LDS and run on by themselves, nothing needs to wait in registers. Each
// buffer has as many places as the pipeline is deep, and with 4 of them step i of the new loop runs
//
//     a barrier, which lets the multiplies of i - 1 and the direct loads of i + 1 stay in flight;
//     the multiplies of i;
//     all that fills the buffers for i + 2, in the place that i - 2 has just left.
//
// A loop that does other work too waits for its multiplies in each step, and so fills one place further
// ahead. Fetches past the last step are guarded off.
#include "passes/editing.hpp"
#include "passes/operands_in_lds.hpp"

#include <algorithm>
#include <ranges>
#include <set>

namespace roller::passes {
namespace {

using namespace ir;

/// The elements in one place, by buffer.
using Rings = std::map<int, int>;

/// All that fills the rings, in order; nothing if some of it depends on earlier steps, or has other users.
std::vector<int> fillsOf(const Kernel& kernel, const Operation& loop, const Rings& rings) {
    std::set<int> feedsRings, feedsOthers;
    std::vector<int> fills;
    for (int id : loop.body)
        if (kernel.control[id].kind == Kind::Carry)
            feedsOthers.insert(kernel.control[id].operands[1]);
    for (int id : std::views::reverse(loop.body)) {
        const Operation& operation = kernel.control[id];
        const bool isFill =
            feedsRings.contains(id) || (operation.kind == Kind::StoreLDS && rings.contains(operation.buffer));
        const bool canRunAhead =
            operation.kind != Kind::Carry && operation.kind != Kind::LoadLDS && !feedsOthers.contains(id);
        if (!operation.body.empty() || (isFill && !canRunAhead))
            return {};
        (isFill ? feedsRings : feedsOthers).insert(operation.operands.begin(), operation.operands.end());
        if (isFill)
            fills.insert(fills.begin(), id);
    }
    return fills;
}

void makeRings(Kernel& kernel, const Operation& loop, const Rings& rings) {
    IndexPool& pool = kernel.pool();
    const int places = kernel.plan.pipelineDepth;
    const int place = kernel.coordinates.digits(
        loop.dimension, {{Role::Digit, "place", pool.constant(places)}, {Role::Digit, "round"}})[0];
    for (int id : loop.body) {
        Operation& access = kernel.control[id];
        if (!rings.contains(access.buffer))
            continue;
        Buffer& buffer = kernel.buffers[access.buffer];
        buffer.bytes = places * rings.at(access.buffer) * bitsOf(buffer.type) / 8;
        const Index elements = pool.constant(rings.at(access.buffer));
        access.dimension =
            kernel.coordinates.affine({Role::LdsOffset, buffer.name + " in its place"},
                                      {{{access.dimension, pool.constant(1)}, {place, elements}}});
        // Between two barriers, the place that is read is never the one that is written.
        access.copy = access.kind == Kind::StoreLDS ? 1 : 0;
    }
}

void copyForStep(Kernel& kernel, const Operation& loop, std::span<const int> fills, int offset,
                 bool fromCounter, std::vector<int>& body) {
    CoordinateGraph& coordinates = kernel.coordinates;
    const CoordinateGraph::Weighted counter{loop.dimension, kernel.pool().constant(fromCounter ? 1 : 0)};
    const int step =
        coordinates.affine({Role::LoopCounter, coordinates[loop.dimension].name +
                                                   (fromCounter ? " + " : " ") + std::to_string(offset)},
                           {&counter, 1}, kernel.pool().constant(offset));
    CoordinateGraph::Rebinding rebinding{{loop.dimension, step}};
    Replacements values;
    for (int id : fills) {
        Operation& copy = kernel.control[body.emplace_back(clone(kernel, id, values))];
        rebind(kernel, copy, rebinding);
        if (copy.kind == Kind::Load)
            copy.guards.push_back(coordinates.guard(step, *coordinates[loop.dimension].extent));
        std::erase_if(copy.guards, [&](int guard) { return !coordinates.guardOf(guard); });
    }
}

} // namespace

bool pipelineInRing(Kernel& kernel, int id, std::vector<int>& prologue) {
    ControlGraph& control = kernel.control;
    Operation& loop = control[id];
    Rings rings;
    for (int child : loop.body)
        if (control[child].isInPlace)
            rings[control[child].buffer] = arrangementInPlace(kernel, control[child]).elements;
    const std::vector<int> fills = fillsOf(kernel, loop, rings);
    const int places = kernel.plan.pipelineDepth;
    if (fills.empty() || places < 2 ||
        kernel.pool().rangeOf(*kernel.coordinates[loop.dimension].extent).max < 2)
        return !rings.empty();

    makeRings(kernel, loop, rings);
    std::vector<int> body, work;
    for (int child : loop.body)
        if (std::ranges::count(fills, child) == 0)
            (control[child].kind == Kind::Carry ? body : work).push_back(child);
    const auto multiplies = [&](int child) {
        return control[child].isInPlace || control[child].kind == Kind::MatrixMultiply;
    };
    const int ahead = std::max(1, places - (std::ranges::all_of(work, multiplies) ? 2 : 1));
    const auto barrier = [&](int loads, int multiplies) {
        return control.add({.kind = Kind::Barrier,
                            .loadsInFlight = static_cast<uint8_t>(loads),
                            .multipliesInFlight = static_cast<uint8_t>(multiplies)});
    };
    for (int step = 0; step < ahead; ++step) {
        if (step > 0) // It only parts one step's loads from the next one's.
            prologue.push_back(barrier(ahead, 0));
        copyForStep(kernel, loop, fills, step, false, prologue);
    }
    body.push_back(barrier(ahead - 1, places - 1 - ahead));
    // The first multiplies run while the fills are issued.
    const auto rest = std::find_if(std::ranges::find_if(work, multiplies), work.end(), [&](int child) {
        return !multiplies(child) && control[child].kind != Kind::ConvertLayout;
    });
    body.insert(body.end(), work.begin(), rest);
    copyForStep(kernel, loop, fills, ahead, true, body);
    body.insert(body.end(), rest, work.end());
    loop.body = std::move(body);
    return true;
}

} // namespace roller::passes
