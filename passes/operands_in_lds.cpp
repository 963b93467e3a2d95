// An operand lies in panels. A panel has one line for each row (or each depth, if the lines run across it),
// and the instruction undoes one fixed swizzle.
//
// A lane's sums come in runs of 2 rows. Which of the tile's rows a line holds is free, so with lines in the
// order
//     (2 of a run) + 8 * (4 lanes) + 2 * (4 runs)
// each lane gets 8 neighbours, and a 128-bit store of 16-bit results.
#include "passes/operands_in_lds.hpp"

#include "passes/coalescing.hpp"
#include "passes/editing.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace roller::passes {
namespace {

using namespace ir;
using enum MatrixInstruction::Axis;

constexpr int longestLine = 128, unitBytes = 16;

size_t sideOf(const Product& product, const Operation& read) {
    return has(read.axes, product.m) ? 0 : 1;
}

/// The instruction's sums on the tile's axes, with `runs` of a lane's runs of rows side by side.
Layout sumOf(const MatrixInstruction& instruction, const std::array<int, 3>& axes, int runs) {
    const Digit lanes = instruction.sum.threads[0];
    const int span = lanes.weight * lanes.extent;
    const auto placed = [&](Digit digit) {
        if (digit == lanes)
            digit.weight *= runs;
        else if (digit.axis == row && digit.weight >= span && digit.weight < span * runs)
            digit.weight /= lanes.extent;
        digit.axis = axes[digit.axis];
        return digit;
    };
    Layout sum;
    for (const Digit& digit : instruction.sum.elements)
        sum.addElements(placed(digit));
    for (const Digit& digit : instruction.sum.threads)
        sum.addThreads(placed(digit));
    return sum;
}

/// The line that holds a row of the instruction's first operand.
Index lineOf(IndexPool& pool, const Fragments& fragments, Index index) {
    const Digit lanes = fragments.instruction->sum.threads[0];
    const int run = lanes.weight, joined = fragments.sum.threads[0].weight;
    const Index lane = pool.mod(pool.div(index, joined), lanes.extent);
    const Index number = pool.mod(pool.div(index, run), joined / run);
    return pool.sum({{pool.mod(index, run), 1},
                     {lane, run},
                     {number, run * lanes.extent},
                     {pool.div(index, joined * lanes.extent), joined * lanes.extent}});
}

} // namespace

void chooseFragmentsInLds(const Kernel& kernel, Product& product, const MatrixInstruction& instruction,
                          const ProductTile& tile, size_t first) {
    ProductTile ofTeams = tile;
    ofTeams.waves /= instruction.waves;
    ofTeams.mostDepthWaves = 1;
    const WaveGrid grid = waveGridOf(instruction, ofTeams);
    const std::array teams{grid.rows, grid.columns}, sizes{instruction.rows, instruction.columns};
    const int bits = bitsOf(instruction.aType);
    for (int axis : {row, column}) {
        const size_t at = axis == row ? first : 1 - first;
        const bool isAcross = product.paths[at].order == LdsOrder::TileMajor;
        const int line = std::gcd(longestLine, (isAcross ? sizes[axis] : tile.sizes[depth]) * bits / 8);
        product.inLds[at] = {line, isAcross, line * tile.sizes[isAcross ? depth : axis]};
    }

    // The second operand may be in registers instead.
    Layout second = instruction.a;
    if (kernel.plan.operandPaths[&product - kernel.products.data()][1 - first].memory == MemoryType::VGPR) {
        product.paths[1 - first] = {MemoryType::VGPR};
        second = instruction.b;
        for (std::vector<Digit>* digits : {&second.elements, &second.threads})
            for (Digit& digit : *digits)
                digit.axis = tile.axes[digit.axis];
    }

    // A sum that is contracted again keeps the instruction's order, which is that of its operand too.
    const Digit lanes = instruction.sum.threads[0];
    const int runs = product.inLds[first].isAcrossDepth || kernel.axes[tile.axes[row]].isContracted
                         ? 1
                         : std::gcd(instruction.rows / lanes.weight / lanes.extent,
                                    std::max(1, tile.rowRun / lanes.weight));
    const auto repeated = [&](Layout layout, AxisSet own) {
        for (int axis : {row, column}) {
            const int share = tile.sizes[axis] / teams[axis];
            if (has(own, axis))
                layout.addElements({tile.axes[axis], share / sizes[axis], sizes[axis]});
            layout.addThreads({has(own, axis) ? tile.axes[axis] : Digit::copies, teams[axis], share});
        }
        layout.addThreads({Digit::idle, kernel.workgroupSize() / kernel.target->waveSize / instruction.waves /
                                            grid.rows / grid.columns});
        return layout;
    };
    product.fragments = {.instruction = &instruction,
                         .rows = tile.sizes[row] / grid.rows / instruction.rows,
                         .columns = tile.sizes[column] / grid.columns / instruction.columns,
                         .slices = tile.sizes[depth] / instruction.depths,
                         .slice = {repeated(instruction.a, only(row)), repeated(second, only(column))},
                         .sum = repeated(sumOf(instruction, tile.axes, runs), only(row) | only(column))};
}

bool hasAlignedRows(Kernel& kernel, const Operation& access) {
    const int run = kernel.target->accessBits / bitsOf(access.type),
              contiguous = contiguousAxisOf(kernel, access);
    return std::ranges::all_of(axesIn(access.axes), [&](int axis) {
        const auto stride = strideAlong(kernel, access, axis);
        return axis == contiguous || !stride || kernel.pool().isMultipleOf(*stride, run);
    });
}

void gatherOutput(Kernel& kernel) {
    constexpr int sectorBits = 256; // the least that the cache writes at once
    ControlGraph& control = kernel.control;
    std::vector<int>& body = control[ControlGraph::root].body;
    const auto isOutput = [&](int id) { return control[id].isOutput(); };
    if (kernel.products.empty() || !kernel.products[0].fragments.instruction->readsLds ||
        std::ranges::count_if(body, isOutput) != 1)
        return;
    const auto place = std::ranges::find_if(body, isOutput);
    Operation& store = control[*place];
    const std::vector<Digit>& lanes = kernel.layouts[store.layout].threads;
    const int axis = contiguousAxisOf(kernel, store), bits = bitsOf(store.type);
    if (store.kind != Kind::Store || bits < 8 || control[store.operands[0]].layout != store.layout ||
        lanes.empty() || lanes[0].axis != axis || !hasUnitStride(kernel, store, axis))
        return;
    if (lanes[0].weight * lanes[0].extent * bits >= sectorBits &&
        (bits >= 32 || hasAlignedRows(kernel, store)))
        return;
    store.layout = kernel.addLayout(coalescedLayout(kernel, store.axes, {axis, bits}));
    store.operands[0] = control.add({.kind = Kind::ConvertLayout,
                                     .type = store.type,
                                     .operands = {store.operands[0]},
                                     .axes = store.axes,
                                     .tag = store.tag,
                                     .layout = store.layout});
    body.insert(place, store.operands[0]);
}

LdsArrangement arrangementInPlace(const Kernel& kernel, const Operation& read) {
    const Product& product = kernel.products[read.product];
    const size_t side = sideOf(product, read);
    const int unitBits = std::countr_zero<unsigned>(product.inLds[side].lineBytes / unitBytes);
    return {.elements = kernel.plan.tile[product.outerAxisOf(side)] * kernel.plan.tile[product.k],
            .unit = 8 * unitBytes / bitsOf(read.type),
            .unitsInLine = longestLine / unitBytes,
            .fields = {{.width = unitBits}}};
}

int offsetInPlace(Kernel& kernel, TileCoordinates& tiles, const Operation& read, int layout) {
    CoordinateGraph& coordinates = kernel.coordinates;
    IndexPool& pool = kernel.pool();
    const Product& product = kernel.products[read.product];
    const size_t side = sideOf(product, read);
    const auto [lineBytes, isAcrossDepth, panelBytes] = product.inLds[side];
    const int bytes = bitsOf(read.type) / 8, length = lineBytes / bytes;

    Index line = coordinates.placeholder(0), along = coordinates.placeholder(1);
    if (isAcrossDepth)
        std::swap(line, along);
    else if (side == (product.fragments.isTransposed ? 1 : 0))
        line = lineOf(pool, product.fragments, line);
    return coordinates.expression(
        {Role::LdsOffset, kernel.buffers[read.buffer].name + " offset"},
        {tiles.indexOf(layout, product.outerAxisOf(side)), tiles.indexOf(layout, product.k)},
        pool.sum(
            {{pool.mod(along, length), 1}, {line, length}, {pool.div(along, length), panelBytes / bytes}}));
}

} // namespace roller::passes
