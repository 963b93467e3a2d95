// Where a matrix instruction keeps each element. This is the simulator's own statement of the layouts.
// An item is the nth element of a lane, with items packed from bit 0 of the operand's first register.
#pragma once

#include "isa/opcode.hpp"
#include "sim/lanes.hpp"

namespace roller::sim {

struct Slot {
    unsigned lane, item;
};

/// Row `i` of A, or column `i` of B. Each lane holds one run of K; with `twoRuns`, as for the 8-bit formats
/// of the f8f6f4 instructions, it holds a run in each half of K.
constexpr Slot inputSlot(const isa::MatrixInfo& shape, bool twoRuns, unsigned block, unsigned i, unsigned k) {
    const unsigned span = twoRuns ? shape.k / 2 : shape.k, run = span * shape.m * shape.blocks / laneCount;
    return {i + shape.m * (block + shape.blocks * (k % span / run)), k % run + k / span * run};
}

/// The lane with the scale of row or column `i` at this k.
constexpr unsigned scaleLane(const isa::MatrixInfo& shape, unsigned i, unsigned k) {
    return i + shape.m * (k / 32);
}

/// Of C and D. Rows go in groups of 4 items (1 for f64). Lanes take the columns, then as many of a block's
/// groups as fit, then blocks.
constexpr Slot resultSlot(const isa::MatrixInfo& shape, unsigned block, unsigned i, unsigned j) {
    const unsigned height = shape.d == isa::MatrixType::F64 ? 1 : 4, groups = shape.m / height;
    const unsigned acrossLanes = laneCount / shape.n, group = block * groups + i / height;
    // Here AMD's matrix instruction calculator puts blocks before rows, unlike the ISA guide's formula.
    if (shape.d == isa::MatrixType::F64 && shape.blocks > 1)
        return {j + shape.n * (block + shape.blocks * i), 0};
    return {j + shape.n * (group % acrossLanes), i % height + height * (group / acrossLanes)};
}

} // namespace roller::sim
