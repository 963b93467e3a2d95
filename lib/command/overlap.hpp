// Whether strided tensors share memory. Exact answers need integer programming, so these rules only prove
// that they do not. They accept dense, padded and permuted tensors, and blocks or interleavings of one array.
#pragma once

#include "lib/command/state.hpp"

namespace roller {

/// A tensor with at least one element.
struct Footprint {
    TensorView view;
    int elementBits;
    uint64_t end; ///< the address after its last byte
};

/// False if each axis steps past everything that the axes of smaller stride reach.
bool mayOverlapItself(const TensorView& view);

/// False if the address ranges are apart, or if, modulo one of the strides, the two occupy separate
/// intervals. For example, columns 0..3 and 4..7 of a matrix are [0, 4) and [4, 8) modulo its row stride.
bool mayOverlap(const Footprint& a, const Footprint& b);

/// Each logical element has the same bits of memory in both.
bool isSameView(const Footprint& a, const Footprint& b);

} // namespace roller
