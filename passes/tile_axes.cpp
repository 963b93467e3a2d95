#include "passes/editing.hpp"
#include "passes/grid.hpp"
#include "passes/passes.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

namespace roller::passes {
namespace {

using namespace ir;

/// A loop runs at least once; its guards make an empty axis add nothing. An innermost loop takes its ragged
/// tile first, because pipelining peels the first step, and so leaves no guard in the loop.
int makeLoop(Kernel& kernel, int number, const Share& share) {
    CoordinateGraph& coordinates = kernel.coordinates;
    IndexPool& pool = kernel.pool();
    const std::string& name = kernel.axes[number].name;
    const Index one = pool.constant(1);
    const Index trips = share.steps != none ? coordinates.valueOf(share.steps)
                                            : stepsAlong(kernel, number, kernel.plan.tile[number]);
    const int counter =
        coordinates.addRoot({Role::LoopCounter, name + " step", trips},
                            pool.variable(uses::loop, number, {0, pool.rangeOf(trips).max - 1}));
    std::vector<int> axes;
    for (int axis = 0; axis < std::ssize(kernel.axes); ++axis)
        if (axis == number || kernel.axes[axis].leader == number)
            axes.push_back(axis);

    const bool isInnermost = std::ranges::none_of(
        kernel.products, [&](const Product& product) { return product.m == number || product.n == number; });
    const bool needsGuards = std::ranges::any_of(axes, [&](int axis) {
        return !kernel.hasWholeTiles(axis) ||
               std::ranges::any_of(kernel.control.operations(Kind::Load),
                                   [&](int id) { return canRunOn(kernel, kernel.control[id], axis); });
    });
    int current = counter, isRagged = none;
    if (isInnermost && needsGuards) {
        const Index step = coordinates.placeholder(0), isFirst = pool.less(step, one);
        const Index last = pool.add(share.steps != none ? coordinates.placeholder(1) : trips, -1),
                    previous = pool.add(step, -1);
        isRagged = coordinates.expression({Role::Condition, "first step"}, {counter}, isFirst);
        current = coordinates.expression(
            {Role::Digit, name + " tile", trips},
            share.steps != none ? std::vector{counter, share.steps} : std::vector{counter},
            pool.bounded(pool.select(isFirst, last, previous), {0, Range::infinity}));
    }
    for (int axis : axes) {
        const Index tile = pool.constant(kernel.plan.tile[axis]);
        std::vector<CoordinateGraph::Weighted> inputs{{current, tile}};
        if (share.firstStep != none)
            inputs.push_back({share.firstStep, tile});
        kernel.axes[axis].isRagged = isRagged;
        kernel.axes[axis].start =
            coordinates.affine({Role::TensorIndex, kernel.axes[axis].name + " start"}, inputs);
    }
    return kernel.control.add({.kind = Kind::ForLoop, .dimension = counter});
}

/// `splitLoops` later decides which steps run.
int makeBlockLoop(Kernel& kernel, int number) {
    Axis& axis = kernel.axes[number];
    IndexPool& pool = kernel.pool();
    axis.start =
        kernel.coordinates.addRoot({Role::LoopCounter, axis.name + " step", axis.extent},
                                   pool.variable(uses::loop, number, {0, pool.rangeOf(axis.extent).max - 1}));
    return kernel.control.add({.kind = Kind::ForLoop, .axes = only(number), .dimension = axis.start});
}

/// The axis whose loop an operation ends, or in the case of a Carry begins; or `none`.
int loopedAxisOf(const Kernel& kernel, const Operation& operation) {
    if (operation.kind == Kind::Reduce && operation.reduced.to != 0) // Each block lies within one step.
        return none;
    const int axis = operation.kind == Kind::Contract ? kernel.products[operation.product].k
                     : operation.kind == Kind::Reduce ? operation.reduced.axis
                     : operation.kind == Kind::Carry  ? std::countr_zero(operation.axes & kernel.stepAxes())
                                                      : none;
    return axis != none && kernel.axes[axis].isContracted && !kernel.axes[axis].isHeld ? axis : none;
}

/// Each operation goes in the innermost loop that it varies along, and after all the loops that do not need
/// it.
void nestLoops(Kernel& kernel, const Share& share) {
    ControlGraph& control = kernel.control;
    const std::vector<int> order = control[ControlGraph::root].body;
    std::vector<int> loops(kernel.axes.size(), none);
    for (int id : order)
        if (const int axis = loopedAxisOf(kernel, control[id]); axis != none && loops[axis] == none)
            loops[axis] =
                kernel.axes[axis].steps ? makeBlockLoop(kernel, axis) : makeLoop(kernel, axis, share);
    AxisSet looped = 0;
    for (int number : axesIn(kernel.contractedAxes())) {
        Axis& axis = kernel.axes[number];
        if (axis.leader != none)
            std::tie(loops[number], axis.height) =
                std::pair(loops[axis.leader], kernel.axes[axis.leader].height);
        if (loops[number] == none)
            axis.start = kernel.coordinates.addRoot({Role::TensorIndex, axis.name + " start"}, {});
        looped |= loops[number] != none ? only(number) : 0;
    }
    const auto parentFor = [&](AxisSet axes) {
        const std::vector<int> own = axesIn(axes & looped);
        return own.empty()
                   ? ControlGraph::root
                   : loops[std::ranges::min(own, {}, [&](int axis) { return kernel.axes[axis].height; })];
    };

    // A loop of height h has the place 2h, and what it needs from outside has 2h - 1.
    control[ControlGraph::root].body.clear();
    std::vector<int> places(control.idCount(), INT32_MAX);
    for (int id : order)
        if (control[id].kind == Kind::Carry)
            places[control[id].operands[1]] = 2 * kernel.axes[loopedAxisOf(kernel, control[id])].height - 1;
    for (int id : std::views::reverse(order)) {
        const Operation& operation = control[id];
        std::vector<int> axes = axesIn(operation.axes & looped & kernel.stepAxes());
        if (const int axis = loopedAxisOf(kernel, operation); axis != none)
            axes.push_back(axis);
        for (int axis : axes) {
            places[loops[axis]] = 2 * kernel.axes[axis].height;
            places[id] = std::min(places[id], places[loops[axis]] - 1);
        }
        for (int operand : std::span(operation.operands)
                               .first(operation.kind == Kind::Carry ? 1 : operation.operands.size()))
            places[operand] = std::min(places[operand], places[id]);
    }
    for (int id : order) {
        const int axis = loopedAxisOf(kernel, control[id]);
        std::vector<int>& body = control[parentFor(control[id].axes & ~(axis != none ? only(axis) : 0))].body;
        if (axis == none) {
            body.push_back(id);
            continue;
        }
        control[loops[axis]].body.push_back(id);
        if (std::ranges::count(body, loops[axis]) == 0)
            body.push_back(loops[axis]);
    }
    for (int parent : parentsIn(kernel))
        std::ranges::stable_sort(control[parent].body, {}, [&](int id) { return places[id]; });
}

} // namespace

void tileAxes(Kernel& kernel) {
    const int threads = kernel.workgroupSize();
    kernel.thread = kernel.coordinates.addRoot({Role::Thread, "thread", kernel.pool().constant(threads)},
                                               kernel.pool().variable(uses::thread, 0, {0, threads - 1}));
    const Share share = shareTiles(kernel);
    if (kernel.contractedAxes() != 0)
        nestLoops(kernel, share);
    if (share.tileCounter != none) {
        std::vector<int>& body = kernel.control[ControlGraph::root].body;
        body = {kernel.control.add({.kind = Kind::ForLoop, .dimension = share.tileCounter, .body = body})};
    }
}

} // namespace roller::passes
