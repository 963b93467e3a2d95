// What a view does to indices. It makes no operation: it says where in its operand each element lies.
#pragma once

#include "lib/graph/kernel.hpp"
#include "lib/translate/extents.hpp"

namespace roller::ir {

/// A dimension of the coordinate graph for each axis of a value.
using Position = std::vector<int>;

class Views {
public:
    Views(Kernel& kernel, const Extents& extents);

    /// Whether the node only moves elements of its first operand, as `inOperand` tells.
    static bool isView(const Node& node);
    /// The position in the first operand of view `tag`. Outside a Pad's operand, a guard on it fails.
    Position inOperand(int tag, Position position);

    /// The row-major number of a position, and the reverse. Each undoes the other without arithmetic.
    int join(const Position& parts, std::span<const Index> sizes);
    Position split(int number, std::span<const Index> sizes);

    /// The place within a block, and the block's number.
    std::array<int, 2> inBlocks(int dimension, int block);
    /// The index, or 0 if an axis of this size is broadcast.
    int settled(int dimension, Index size);
    /// An index into padding may be negative, and can then be neither divided nor fetched from.
    int notNegative(int dimension);
    int zero();
    /// The Guards on the way to any of these dimensions.
    std::vector<int> guardsBehind(const Position& position) const;

    /// Axes along which some outputs are shorter than others, so that an index may be past a value's end.
    AxisSet unevenAxes = 0;

private:
    int scaled(int dimension, const char* name, int64_t factor, Index offset = {});

    int unpadded(const Node& pad, int dimension, Index size);

    Kernel& kernel_;
    CoordinateGraph& coordinates_;
    IndexPool& pool_;
    std::span<const Node> nodes_;
    const Extents& extents_;
    int zero_ = none;
    std::map<std::pair<Position, std::vector<Index>>, int> joined_;
    std::map<std::pair<int, std::vector<Index>>, Position> split_; ///< by all sizes but the first
};

} // namespace roller::ir
