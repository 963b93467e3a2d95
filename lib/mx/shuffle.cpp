// Other layouts of the same MX data. A layout is only a choice of strides, so kernels need no operation for
// it.
#include <roller/mx.hpp>

#include "lib/fail.hpp"
#include "lib/integers.hpp"
#include "lib/mx/checks.hpp"

#include <algorithm>

namespace roller::mx {
namespace {

/// The other of the last two axes.
int otherMatrixAxis(int rank, int axis) {
    if (rank < 2 || axis < rank - 2 || axis >= rank)
        fail<ArgumentError>(
            "MX blocks lie along axis {} of {}; as a matrix it needs them along one of its last two axes",
            axis, rank);
    return 2 * rank - 3 - axis;
}

} // namespace

View transposed(View view) {
    const int other = otherMatrixAxis(view.dataLayout.rank(), view.axis);
    checkView(view);
    for (TensorDescriptor* layout : {&view.dataLayout, &view.scaleLayout}) {
        Dimensions sizes = layout->sizes(), strides = layout->strides();
        std::swap(sizes[view.axis], sizes[other]);
        std::swap(strides[view.axis], strides[other]);
        *layout = {layout->dataType(), sizes, strides};
    }
    view.axis = other;
    return view;
}

TensorDescriptor shuffledLayout(const TensorDescriptor& scales, int axis) {
    constexpr int64_t rowMultiple = 32;
    const int rows = otherMatrixAxis(scales.rank(), axis);
    Dimensions stored = scales.sizes();
    stored.end()[-2] = scales.sizes()[axis];
    stored.back() = roundUp(scales.sizes()[rows], rowMultiple);
    Dimensions strides = TensorDescriptor(scales.dataType(), stored).strides();
    if (rows < axis)
        std::swap(strides[rows], strides[axis]);
    return {scales.dataType(), scales.sizes(), strides};
}

Scales shuffleScales(const View& view) {
    checkView(view);
    Scales result{shuffledLayout(view.scaleLayout, view.axis), {}};
    result.bytes.resize(result.layout.totalAllocatedBytes());
    const auto* source = static_cast<const std::byte*>(view.scales); // every scale type is one byte
    const auto count = static_cast<int64_t>(result.layout.totalLogicalElements());
    for (int64_t i = 0; i < count; ++i)
        result.bytes[result.layout.offsetOf(i)] = source[view.scaleLayout.offsetOf(i)];
    return result;
}

} // namespace roller::mx
