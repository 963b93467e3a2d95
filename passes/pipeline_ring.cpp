// Where matrix instructions read LDS and run on by themselves, nothing needs to wait in registers. Each
// buffer has as many places as the pipeline is deep, and with 4 of them step i of the new loop runs
//
//     a barrier, which lets the multiplies of i - 1 and the direct loads of i + 1 stay in flight;
//     the multiplies of i;
//     all that fills the buffers for i + 2, in the place that i - 2 has just left.
//
// Fetches past the last step are guarded off.
#include "passes/editing.hpp"
#include "passes/operands_in_lds.hpp"

#include <algorithm>

namespace roller::passes {
namespace {

using namespace ir;

void makeRings(Kernel& kernel, const Operation& loop) {
    IndexPool& pool = kernel.pool();
    const int places = kernel.plan.pipelineDepth;
    const int place = kernel.coordinates.digits(
        loop.dimension, {{Role::Digit, "place", pool.constant(places)}, {Role::Digit, "round"}})[0];
    for (int id : loop.body) {
        Operation& access = kernel.control[id];
        if (!access.isLdsAccess())
            continue;
        Buffer& buffer = kernel.buffers[access.buffer];
        if (access.kind == Kind::StoreLDS) // the first access
            buffer.bytes *= places;
        const Index elements = pool.constant(buffer.bytes / places * 8 / bitsOf(buffer.type));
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
    if (std::ranges::none_of(loop.body, [&](int child) { return control[child].isInPlace; }))
        return false;

    std::vector<int> body, work, fills;
    bool isPlain = true; // The loop only fills buffers, and multiplies them.
    for (int child : loop.body) {
        const Operation& operation = control[child];
        const bool isSum =
            operation.kind == Kind::Carry && control[operation.operands[1]].kind == Kind::MatrixMultiply;
        const bool isWork = operation.isInPlace || operation.kind == Kind::MatrixMultiply;
        (isSum ? body : isWork ? work : fills).push_back(child);
        isPlain = isPlain && operation.body.empty() && !operation.isOutput() &&
                  (isSum || isWork || (operation.kind != Kind::Carry && operation.kind != Kind::LoadLDS));
    }
    const int places = kernel.plan.pipelineDepth, ahead = std::max(1, places - 2);
    if (!isPlain || places < 2 || kernel.pool().rangeOf(*kernel.coordinates[loop.dimension].extent).max < 2)
        return true;

    makeRings(kernel, loop);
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
    body.insert(body.end(), work.begin(), work.end());
    copyForStep(kernel, loop, fills, ahead, true, body);
    loop.body = std::move(body);
    return true;
}

} // namespace roller::passes
