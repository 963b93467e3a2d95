#include "passes/editing.hpp"
#include "passes/grid.hpp"
#include "passes/passes.hpp"

#include <algorithm>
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

/// Each operation goes in the innermost loop that it varies along, and after all the loops that do not need
/// it.
void nestLoops(Kernel& kernel, const Share& share) {
    ControlGraph& control = kernel.control;
    std::vector<int> loops(kernel.axes.size(), none), heights(kernel.axes.size());
    for (const Product& product : kernel.products) {
        if (loops[product.k] == none)
            loops[product.k] = makeLoop(kernel, product.k, share);
        heights[product.k] = product.height;
        if (product.blocks != none)
            std::tie(loops[product.blocks], heights[product.blocks]) =
                std::pair(loops[product.k], product.height);
    }
    const auto parentFor = [&](AxisSet axes) {
        const std::vector<int> contracted = axesIn(axes & kernel.contractedAxes());
        return contracted.empty()
                   ? ControlGraph::root
                   : loops[std::ranges::min(contracted, {}, [&](int axis) { return heights[axis]; })];
    };

    // A loop of height h has the place 2h, and what it needs from outside has 2h - 1.
    const std::vector<int> order = std::exchange(control[ControlGraph::root].body, {});
    std::vector<int> places(control.idCount(), INT32_MAX);
    for (int id : std::views::reverse(order)) {
        const Operation& operation = control[id];
        if (operation.kind == Kind::Contract) {
            const Product& product = kernel.products[operation.product];
            places[loops[product.k]] = 2 * product.height;
            places[id] = 2 * product.height - 1;
        }
        for (int operand : operation.operands)
            places[operand] = std::min(places[operand], places[id]);
    }
    for (int id : order) {
        const Operation& operation = control[id];
        std::vector<int>& body = control[parentFor(operation.axes)].body;
        if (operation.kind != Kind::Contract) {
            body.push_back(id);
            continue;
        }
        const int loop = loops[kernel.products[operation.product].k];
        control[loop].body.push_back(id);
        if (std::ranges::count(body, loop) == 0)
            body.push_back(loop);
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
    if (!kernel.products.empty())
        nestLoops(kernel, share);
    if (share.tileCounter != none) {
        std::vector<int>& body = kernel.control[ControlGraph::root].body;
        body = {kernel.control.add({.kind = Kind::ForLoop, .dimension = share.tileCounter, .body = body})};
    }
}

} // namespace roller::passes
