// Dense row-major arrays of bits, and walks through them.
#pragma once

#include "lib/command/shapes.hpp"

#include <algorithm>

namespace roller::host {

using Elements = std::vector<uint64_t>;
using Sizes = std::span<const int64_t>;
using Strides = std::array<int64_t, maxRank>;

struct Array {
    Sizes sizes;
    std::span<const uint64_t> elements;
};

/// Gives the offsets of a strided array's elements in row-major order.
class Walk {
public:
    Walk(Sizes sizes, std::span<const int64_t> strides, int64_t first = 0) : sizes_(sizes), offset_(first) {
        std::ranges::copy(strides, strides_.begin());
    }

    int64_t next() {
        const int64_t current = offset_;
        for (size_t axis = sizes_.size(); axis-- > 0;) {
            if (++index_[axis] < sizes_[axis]) {
                offset_ += strides_[axis];
                break;
            }
            offset_ -= (sizes_[axis] - 1) * strides_[axis];
            index_[axis] = 0;
        }
        return current;
    }

    /// From now on, `next` steps from row to row. Returns the stride within a row.
    int64_t byRows() {
        if (sizes_.empty())
            return 0;
        sizes_ = sizes_.first(sizes_.size() - 1);
        return strides_[sizes_.size()];
    }

private:
    Sizes sizes_;
    Strides strides_{};
    Strides index_{};
    int64_t offset_;
};

/// Of a dense array seen through a shape of `rank` axes, to which it broadcasts.
inline Strides broadcastStrides(Sizes sizes, size_t rank) {
    Strides strides{};
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        strides[rank - sizes.size() + axis] = sizes[axis] == 1 ? 0 : elementCount(sizes.subspan(axis + 1));
    return strides;
}

/// The array's slices along `axis`, in the order that `positions` names them. One out of range is all zeros.
Elements pick(const Array& source, int axis, std::span<const int64_t> positions);

/// The positions that a Slice, Pad or Window picks from an axis of `size`. `result` is the node's shape.
std::vector<int64_t> positionsOf(const Node& view, int64_t size, Sizes result);

/// From `begin` up to `end`.
struct Range {
    int64_t begin, end;
};

/// The result of a Reduce node. Its element i covers `ranges[i]` of the axis, or, if there are none, its
/// block.
Elements reduce(const Node& node, const Array& source, Sizes result, std::span<const Range> ranges);

} // namespace roller::host
