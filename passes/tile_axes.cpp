#include "passes/editing.hpp"
#include "passes/passes.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace roller::passes {
namespace {

using namespace ir;

class Grid {
public:
    explicit Grid(Kernel& kernel)
        : kernel_(kernel), coordinates_(kernel.coordinates), pool_(kernel.pool()),
          // A launch has fewer than 2^32 threads.
          limit_((int64_t{1} << 32) / kernel.workgroupSize()) {}

    void build() {
        std::vector<int> order = axesIn(mainOutputOf(kernel_).axes);
        std::ranges::reverse(order);
        const auto outer = std::ranges::find_if(kernel_.products, [&](const Product& product) {
            return !kernel_.axes[product.m].isContracted && !kernel_.axes[product.n].isContracted;
        });
        const bool sharesOperands = outer != kernel_.products.end();
        const int first = sharesOperands ? outer->m : contiguousAxisOf(kernel_, mainOutputOf(kernel_));
        std::ranges::stable_sort(order, {}, [&](int axis) {
            return axis == first ? 0 : kernel_.plan.tile[axis] > 1 ? 1 : 2;
        });

        std::vector<CoordinateGraph::Label> labels;
        kernel_.workgroupCount = pool_.constant(1);
        for (int axis : order) {
            const Index count = pool_.ceilDiv(kernel_.axes[axis].extent, kernel_.plan.tile[axis]);
            kernel_.workgroupCount = pool_.mul(kernel_.workgroupCount, count);
            labels.push_back({Role::Digit, kernel_.axes[axis].name + " tile", small(count)});
        }
        const int64_t most = std::clamp<int64_t>(pool_.rangeOf(kernel_.workgroupCount).max, 1, limit_);
        kernel_.workgroup = coordinates_.addRoot({Role::Workgroup, "workgroup", kernel_.workgroupCount},
                                                 pool_.variable(uses::workgroup, 0, {0, most - 1}));

        const std::vector<int> tiles =
            sharesOperands ? inCacheOrder(labels) : split(kernel_.workgroup, labels);
        for (size_t at = 0; at < order.size(); ++at) {
            Axis& axis = kernel_.axes[order[at]];
            axis.start = coordinates_.affine({Role::TensorIndex, axis.name + " start"},
                                             {{{tiles[at], pool_.constant(kernel_.plan.tile[order[at]])}}});
        }
    }

private:
    Index small(Index count) { return pool_.bounded(count, {0, limit_}); }

    /// Digits, where those that are always 0 cost no division.
    std::vector<int> split(int number, const std::vector<CoordinateGraph::Label>& labels) {
        const auto varies = [&](const CoordinateGraph::Label& label) {
            return pool_.rangeOf(*label.extent).max > 1;
        };
        std::vector<CoordinateGraph::Label> varying;
        std::ranges::copy_if(labels, std::back_inserter(varying), varies);
        std::vector<int> digits = coordinates_.digits(number, varying);
        for (size_t at = 0; at < labels.size(); ++at)
            if (!varies(labels[at]))
                digits.insert(digits.begin() + at, coordinates_.addRoot(labels[at], {}));
        return digits;
    }

    /// Workgroups that run together should cover a compact block of tiles, to share operands in one cache.
    /// The caches take workgroups in turn, so first each gets a run of consecutive places; places then go
    /// down bands of a few tiles.
    std::vector<int> inCacheOrder(std::vector<CoordinateGraph::Label> labels) {
        constexpr int band = 8;
        const Index rows = *labels[0].extent, columns = *labels[1].extent;
        if (pool_.rangeOf(rows).max <= 1 || pool_.rangeOf(columns).max <= 1)
            return split(kernel_.workgroup, labels);

        const Index x = coordinates_.placeholder(0), y = coordinates_.placeholder(1);
        const Index total = small(kernel_.workgroupCount);
        const int caches = kernel_.target->caches;
        const Index cache = pool_.mod(x, caches);
        const Index earlier = pool_.mul(cache, pool_.div(total, caches));
        const Index longer = pool_.min(cache, pool_.mod(total, caches));
        const Index place = pool_.sum({{earlier}, {longer}, {pool_.div(x, caches)}});
        const int ordered = coordinates_.expression({Role::Digit, "place"}, {kernel_.workgroup},
                                                    pool_.bounded(place, {0, limit_ - 1}));

        const CoordinateGraph::Label rowLabel = labels[0], columnLabel = labels[1];
        labels.erase(labels.begin());
        labels[0] = {Role::Digit, "place in matrix", small(pool_.mul(rows, columns))};
        std::vector<int> digits = split(ordered, labels);
        const std::vector<int> banded = coordinates_.digits(
            digits[0], {{Role::Digit, "place in band", pool_.mul(columns, band)}, {Role::Digit, "band"}});

        const Index isWhole = pool_.less(y, pool_.div(rows, band)), lastBand = pool_.mod(rows, band);
        const Index inWhole = pool_.mod(x, band), inLast = pool_.mod(x, lastBand);
        const Index row = pool_.add(pool_.mul(y, band), pool_.select(isWhole, inWhole, inLast));
        const Index alongWhole = pool_.div(x, band), alongLast = pool_.div(x, lastBand);
        const auto finish = [&](const CoordinateGraph::Label& label, Index value) {
            return coordinates_.expression(label, banded,
                                           pool_.bounded(value, {0, pool_.rangeOf(*label.extent).max - 1}));
        };
        digits[0] = finish(columnLabel, pool_.select(isWhole, alongWhole, alongLast));
        digits.insert(digits.begin(), finish(rowLabel, row));
        return digits;
    }

    Kernel& kernel_;
    CoordinateGraph& coordinates_;
    IndexPool& pool_;
    int64_t limit_;
};

/// A loop runs at least once; its guards make an empty axis add nothing. An innermost loop takes its ragged
/// tile first, because pipelining peels the first step, and so leaves no guard in the loop.
int makeLoop(Kernel& kernel, int number) {
    CoordinateGraph& coordinates = kernel.coordinates;
    IndexPool& pool = kernel.pool();
    Axis& axis = kernel.axes[number];
    const int tile = kernel.plan.tile[number];
    const Index one = pool.constant(1), trips = pool.max(pool.ceilDiv(axis.extent, tile), one);
    const int counter =
        coordinates.addRoot({Role::LoopCounter, axis.name + " step", trips},
                            pool.variable(uses::loop, number, {0, pool.rangeOf(trips).max - 1}));
    int current = counter;
    const bool isInnermost = std::ranges::none_of(
        kernel.products, [&](const Product& product) { return product.m == number || product.n == number; });
    const bool mayRunOn = std::ranges::any_of(kernel.control.operations(Kind::Load), [&](int id) {
        return canRunOn(kernel, kernel.control[id], number);
    });
    if (isInnermost && (mayRunOn || !kernel.hasWholeTiles(number))) {
        const Index step = coordinates.placeholder(0), isFirst = pool.less(step, one);
        const Index last = pool.add(trips, -1), previous = pool.add(step, -1);
        axis.isRagged = coordinates.expression({Role::Condition, "first step"}, {counter}, isFirst);
        current =
            coordinates.expression({Role::Digit, axis.name + " tile", trips}, {counter},
                                   pool.bounded(pool.select(isFirst, last, previous), {0, Range::infinity}));
    }
    axis.start =
        coordinates.affine({Role::TensorIndex, axis.name + " start"}, {{{current, pool.constant(tile)}}});
    return kernel.control.add({.kind = Kind::ForLoop, .dimension = counter});
}

/// Each operation goes in the innermost loop that it varies along, and after all the loops that do not need
/// it.
void nestLoops(Kernel& kernel) {
    ControlGraph& control = kernel.control;
    std::vector<int> loops(kernel.axes.size(), none), heights(kernel.axes.size());
    for (const Product& product : kernel.products) {
        if (loops[product.k] == none)
            loops[product.k] = makeLoop(kernel, product.k);
        heights[product.k] = product.height;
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
    Grid(kernel).build();
    if (!kernel.products.empty())
        nestLoops(kernel);
}

} // namespace roller::passes
