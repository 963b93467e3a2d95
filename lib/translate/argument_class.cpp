// Classes are coarse, so that variants are few. They keep only what decides the width of an access, the width
// of index arithmetic, and whether a tile can be ragged.
#include "lib/translate/argument_class.hpp"

#include "lib/command/shapes.hpp"
#include "lib/formats/format.hpp"
#include "lib/integers.hpp"
#include "lib/targets/description.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace roller {
namespace {

int64_t largestFactor(int64_t value, std::initializer_list<int64_t> factors) {
    return *std::ranges::find_if(factors, [&](int64_t factor) { return value % factor == 0; });
}

SlotClass sizeClass(int64_t size) {

    constexpr int64_t small = int64_t{1} << 30; // leaves 32-bit arithmetic room for a ragged tile
    if (size <= 1)
        return {size, size};
    const int64_t multiple = largestFactor(size, {256, 32, 8, 1});
    if (size < longestVector)
        return {2, longestVector - 1, multiple};
    return size <= small ? SlotClass{std::max(longestVector, multiple), small, multiple}
                         : SlotClass{small, maxTensorElements, multiple};
}

/// A window's channels should fill whole steps of a loop, which are often 64 or 128 deep.
SlotClass viewedSizeClass(int64_t size) {
    SlotClass facts = sizeClass(size);
    if (facts.multiple == 32)
        facts.min = facts.multiple = largestFactor(size, {128, 64, 32});
    return facts;
}

/// A row that stays in registers needs a tile that covers it, so its length is known to a quarter.
SlotClass rowClass(int64_t size) {
    constexpr int64_t finest = 1 << 15, longest = 1 << 24;
    if (size <= 1 || size > longest)
        return sizeClass(size);
    const auto octave = static_cast<int64_t>(std::bit_floor<uint64_t>(size));
    const int64_t step = size < 64 || size > finest ? octave : octave / 4, low = size / step * step;
    return size == low ? SlotClass{size, size}
                       : SlotClass{low + 1, low + step - 1, largestFactor(size, {32, 8, 1})};
}

SlotClass strideClass(int64_t stride, DataType type) {
    if (stride <= 1)
        return {stride, stride};
    const auto ceiling = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(stride)));
    const int64_t max = ceiling <= 1 << 8 ? 1 << 8 : std::max<int64_t>(ceiling, 1 << 20);
    // Even a misaligned access starts at a byte.
    return {stride < longestVector ? 2 : longestVector, ceiling > 1 << 30 ? maxTensorSpan : max,
            bitsOf(type) < 8 ? largestFactor(stride, {4, 2, 1}) : 1};
}

/// Notes which of a tensor's slots keep an access of `bytes`, or else one of a word, aligned.
void noteAlignment(const Node& tensor, std::span<const int64_t> slots, std::span<SlotClass> facts,
                   int bytes) {
    facts[0].multiple = largestFactor(slots[0], {bytes, 1});
    const auto elementsIn = [&](int bits) { return bits / std::gcd(bits, bitsOf(tensor.type)); };
    std::vector<int> strides(tensor.rank());
    std::iota(strides.begin(), strides.end(), 1 + tensor.rank());
    std::ranges::sort(strides, {}, [&](int at) { return slots[at]; });
    for (int at : strides) {
        SlotClass& stride = facts[at];
        if (stride.max <= 1)
            continue;
        int64_t multiple = largestFactor(slots[at], {elementsIn(8 * bytes), elementsIn(32), 1});
        // Axes fuse only if their sizes can stand for all that is known of the stride.
        if (const int inner = 1 + stride.denseOver; inner > 0) {
            const SlotClass &size = facts[inner], &step = facts[inner + tensor.rank()];
            multiple = std::gcd(multiple, (size.min == size.max ? size.min : size.multiple) * step.multiple);
        }
        stride.multiple = std::max(stride.multiple, multiple);
    }
}

bool hasContraction(std::span<const Node> nodes) {
    return std::ranges::any_of(nodes, [](const Node& node) { return node.kind == NodeKind::Contract; });
}

} // namespace

std::pair<int, int> derivedAxesOf(const Node& node) {
    switch (node.kind) {
    case NodeKind::Reduce: return {node.axis, node.block != 0 ? 1 : 0};
    case NodeKind::Reshape: return {node.axis, static_cast<int>(node.sizes.size())};
    case NodeKind::Slice:
    case NodeKind::Pad:
    case NodeKind::Window: return {node.axis, 1};
    default: return {};
    }
}

uint64_t gateBits(DataType type) {
    return isFloat(type) ? formatOf(type).magnitudeMask() : lowBits(bitsOf(type));
}

ArgumentClass generalClass(const Command& command) {
    const std::span<const Node> nodes = nodesOf(command);
    const int64_t largest = hasContraction(nodes) ? INT32_MAX : maxTensorElements;
    ArgumentClass result(slotCountOf(command), {0, 1});
    for (int tag = 0; tag < std::ssize(nodes); ++tag) {
        const Node& node = nodes[tag];
        for (int axis = 0; node.kind == NodeKind::Tensor && axis < node.rank(); ++axis) {
            const int size = firstSlotOf(command, tag) + 1 + axis;
            const int64_t fixed = node.extents[axis];
            result[size] = fixed == anyExtent ? SlotClass{0, largest} : SlotClass{fixed, fixed};
            result[size + node.rank()] = {0, maxTensorSpan};
        }
        for (auto [axis, count] = derivedAxesOf(node); count > 0; ++axis, --count)
            result.push_back(node.extents[axis] == anyExtent
                                 ? SlotClass{0, maxTensorElements}
                                 : SlotClass{node.extents[axis], node.extents[axis]});
    }
    return result;
}

uint64_t alignmentBits(Target target) {
    const TargetDescription& facts = describeTarget(target);
    return facts.needsAlignedAccesses ? facts.accessBits / 8 - 1 : 0;
}

ArgumentClass classOf(const Command& command, std::span<const int64_t> slots, Target target) {
    const std::span<const Node> nodes = nodesOf(command);
    const bool fusesAxes = !hasContraction(nodes),
               hasViews =
                   hasIndirectViews(command) || std::ranges::count(nodes, NodeKind::Pad, &Node::kind) > 0;
    std::vector<TensorShape> shapes;
    ArgumentClass result(slots.size(), {0, 1});
    for (int tag = 0; tag < std::ssize(nodes); ++tag) {
        const Node& node = nodes[tag];
        if (node.kind == NodeKind::Load && node.operands.size() > 1) {
            const int gate = firstSlotOf(command, node.operands[1]);
            const int64_t open = (slots[gate] & gateBits(nodes[node.operands[1]].type)) != 0 ? 1 : 0;
            result[gate] = {open, open};
        }
        for (auto [axis, count] = derivedAxesOf(node); count > 0; ++axis, --count) {
            if (shapes.empty())
                shapes = shapesOf(command, slots);
            const int64_t size = shapes[tag][axis];
            result.push_back(node.extents[axis] != anyExtent ? SlotClass{size, size} : viewedSizeClass(size));
        }
        if (node.kind != NodeKind::Tensor)
            continue;
        const int sizes = firstSlotOf(command, tag) + 1, strides = sizes + node.rank();
        if (hasViews && elementSpan(slots.subspan(sizes, node.rank()), slots.subspan(strides, node.rank())) <
                            compactBytes * 8 / bitsOf(node.type))
            result[sizes - 1].max = compactBytes;
        for (int axis = 0; axis < node.rank(); ++axis) {
            const int64_t size = slots[sizes + axis], stride = size > 1 ? slots[strides + axis] : 0;
            result[sizes + axis] = node.extents[axis] != anyExtent        ? SlotClass{size, size}
                                   : feedsReducedAxis(command, tag, axis) ? rowClass(size)
                                   : hasViews                             ? viewedSizeClass(size)
                                                                          : sizeClass(size);
            SlotClass& strideFacts = result[strides + axis] = strideClass(stride, node.type);
            for (int inner = 0; fusesAxes && stride > 1 && inner < node.rank(); ++inner)
                if (slots[sizes + inner] > 1 && slots[strides + inner] * slots[sizes + inner] == stride)
                    strideFacts.denseOver = inner;
        }
        if (const uint64_t low = alignmentBits(target); low != 0)
            noteAlignment(node, slots.subspan(sizes - 1), std::span(result).subspan(sizes - 1),
                          static_cast<int>(low) + 1);
    }
    return result;
}

} // namespace roller
