// What a variant may assume about its arguments. Every set of arguments belongs to exactly one class, and to
// the general one, which assumes nothing.
#pragma once

#include "lib/command/node.hpp"

#include <roller/target.hpp>

#include <compare>

namespace roller {

/// The most elements in one access. Sizes and strides below it have classes of their own.
inline constexpr int64_t longestVector = 32;

struct SlotClass {
    int64_t min = 0,
            max = 0; ///< of a size or stride; of a scalar that gates a load, 0 if closed and 1 if open
    int64_t multiple = 1;
    /// For a stride: the axis of the same tensor whose stride times its size it equals, or -1.
    int denseOver = -1;
    auto operator<=>(const SlotClass&) const = default;
};

/// A pointer's `max` is this if the tensor is known to span fewer bytes.
inline constexpr int64_t compactBytes = int64_t{1} << 30;

/// The axes whose sizes a node works out from others: the first, and how many.
std::pair<int, int> derivedAxesOf(const Node& node);

/// By slot, and then for each derived size in turn.
using ArgumentClass = std::vector<SlotClass>;

ArgumentClass generalClass(const Command& command);
/// `slots` come from `checkedSlots`. Where the target needs aligned accesses, a pointer's `multiple` tells
/// whether it suits the widest, and no plan may depend on that.
ArgumentClass classOf(const Command& command, std::span<const int64_t> slots, Target target);

/// The bits of a pointer that `classOf` wants to be 0.
uint64_t alignmentBits(Target target);

/// The bits of a scalar of which one is set when it opens a gate.
uint64_t gateBits(DataType type);

} // namespace roller
