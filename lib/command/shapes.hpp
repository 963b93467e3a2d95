// The shape rules. They run on fixed extents as a Command is built, and on real sizes at each launch.
#pragma once

#include "lib/command/node.hpp"

#include <array>
#include <optional>

namespace roller {

/// The first `rank` entries count, and the others are 1.
using TensorShape = std::array<int64_t, maxRank>;

inline constexpr TensorShape scalarShape{1, 1, 1, 1, 1, 1, 1, 1};
inline constexpr int64_t maxTensorElements = int64_t{1} << 44;
/// From a tensor's first element to its last.
inline constexpr int64_t maxTensorSpan = int64_t{1} << 47;

/// Sets `shapes[tag]` from the operands' shapes, in which `anyExtent` fits every size. If they do not fit
/// together, it says why. The caller sets the shapes of tensors.
std::optional<std::string> inferShape(std::span<const Node> nodes, std::span<TensorShape> shapes, int tag);

/// An operand that always has the node's shape, so that `inferShape` could only copy it; or -1.
int shapeDonor(std::span<const Node> nodes, int tag);

/// Every node's shape, for slots that `checkedSlots` gave.
std::vector<TensorShape> shapesOf(const Command& command, std::span<const int64_t> slots);

/// A Slice's start or stop as a position from 0 to `size`.
int64_t sliceBound(int64_t bound, int64_t size);

/// Each is INT64_MAX if the true figure is larger. Sizes and strides must not be negative.
int64_t elementCount(std::span<const int64_t> sizes);
int64_t elementSpan(std::span<const int64_t> sizes, std::span<const int64_t> strides);

/// Throws ArgumentError for a negative size or stride and LimitError past the limits above, naming `subject`.
void checkLayout(std::span<const int64_t> sizes, std::span<const int64_t> strides, std::string_view subject);
bool isLegalLayout(std::span<const int64_t> sizes, std::span<const int64_t> strides);

/// `[3, ?, 5]`
std::string formatSizes(std::span<const int64_t> sizes);

} // namespace roller
