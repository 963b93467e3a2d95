#include "lib/command/shapes.hpp"

#include "lib/command/axis_flow.hpp"
#include "lib/command/state.hpp"
#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roller {
namespace {

using Mismatch = std::optional<std::string>;

int64_t saturatingMultiplyAdd(int64_t a, int64_t b, int64_t addend) {
    int64_t result = 0;
    const bool overflows =
        __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, addend, &result);
    return overflows ? INT64_MAX : result;
}

int64_t productOf(std::span<const int64_t> sizes) {
    return std::ranges::count(sizes, anyExtent) != 0 ? anyExtent : elementCount(sizes);
}

class ShapeRules {
public:
    ShapeRules(std::span<const Node> nodes, std::span<TensorShape> shapes, int tag)
        : nodes_(nodes), shapes_(shapes), tag_(tag), node_(nodes[tag]), result_(shapes[tag]) {}

    Mismatch apply() {
        Mismatch problem = ownRule();
        return problem || node_.loop < 0 ? problem : fitLoop();
    }

private:
    Mismatch ownRule() {
        switch (node_.kind) {
        case NodeKind::Tensor: return {};
        case NodeKind::Load:
        case NodeKind::Coordinate:
        case NodeKind::LoopBlock:
        case NodeKind::Carry:
        case NodeKind::Assert: result_ = shapes_[node_.operands[0]]; return {};
        case NodeKind::Arith: return broadcast(0);
        case NodeKind::Contract: return contract();
        case NodeKind::Store:
        case NodeKind::Broadcast:
        case NodeKind::Spread: return take(node_.operands[0], node_.operands[1]);
        case NodeKind::LoopResult: return take(node_.operands[1], node_.operands[0]);
        case NodeKind::Reduce:
        case NodeKind::Slice:
        case NodeKind::Pad:
            return replaceAxes(1, std::array{resized(sizeOf({node_.operands[0], node_.axis}))});
        case NodeKind::Reshape: return reshape();
        case NodeKind::Window: return window();
        case NodeKind::Gather: return replaceAxes(1, sizesOf(node_.operands[1]));
        case NodeKind::Permute:
            result_ = scalarShape;
            for (int axis = 0; axis < node_.rank(); ++axis)
                result_[axis] = sizeOf({node_.operands[0], node_.permutation[axis]});
            return {};
        default: result_ = scalarShape; return {};
        }
    }

    int64_t sizeOf(Axis axis) const { return shapes_[axis.tag][axis.index]; }
    int64_t givenSize(const SizeSource& size) const {
        return size.tag >= 0 ? sizeOf({size.tag, size.axis}) : size.fixed;
    }
    std::span<const int64_t> sizesOf(int tag) const { return std::span(shapes_[tag]).first(rankOf(tag)); }
    int rankOf(int tag) const { return nodes_[tag].rank(); }
    static bool differ(int64_t a, int64_t b) { return a != b && a != anyExtent && b != anyExtent; }

    /// Of all axes but the last `skipped`.
    Mismatch broadcast(int skipped) {
        result_ = scalarShape;
        for (int operand : node_.operands) {
            const int shift = node_.rank() - rankOf(operand);
            for (int axis = 0; axis < rankOf(operand) - skipped; ++axis) {
                const int64_t size = sizeOf({operand, axis});
                int64_t& merged = result_[axis + shift];
                if (size == 1 || size == merged)
                    continue;
                if (merged != 1 && differ(merged, size))
                    return mismatch(sourceOf({tag_, axis + shift}), {operand, axis},
                                    "sizes must be equal, or one must be 1, counting axes from the last");
                if (merged == 1 || merged == anyExtent)
                    merged = size;
            }
        }
        return {};
    }

    Mismatch contract() {
        const int a = node_.operands[0];
        const int b = node_.operands[1];
        const Axis aInner{a, rankOf(a) - 1};
        const Axis bInner{b, rankOf(b) - 2};
        if (differ(sizeOf(aInner), sizeOf(bInner)))
            return mismatch(aInner, bInner, "the contracted axes must have equal sizes");
        Mismatch problem = broadcast(2);
        result_[node_.rank() - 2] = sizeOf({a, rankOf(a) - 2});
        result_[node_.rank() - 1] = sizeOf({b, rankOf(b) - 1});
        return problem;
    }

    /// The result has the shape of `target`, which `value` must fit.
    Mismatch take(int value, int target) {
        result_ = shapes_[target];
        return fit(value, target);
    }

    Mismatch fit(int value, int target) const {
        for (int axis = 0; axis < rankOf(value); ++axis) {
            const Axis from{value, axis};
            const Axis to{target, axis + rankOf(target) - rankOf(value)};
            if (node_.kind == NodeKind::Spread && axis == node_.axis) {
                const int64_t blocks = (sizeOf(to) + node_.block - 1) / node_.block;
                if (sizeOf(to) != anyExtent && differ(sizeOf(from), blocks))
                    return mismatch(
                        from, to, fmt::format("in blocks of {}, the first must be {}", node_.block, blocks));
            } else if (sizeOf(from) != 1 && differ(sizeOf(from), sizeOf(to))) {
                return mismatch(from, to, "the first must equal the second, or be 1");
            }
        }
        return {};
    }

    /// Of a Reduce, Slice or Pad.
    int64_t resized(int64_t size) const {
        if (node_.kind == NodeKind::Reduce && node_.block == 0)
            return 1;
        if (size == anyExtent)
            return size;
        if (node_.kind == NodeKind::Reduce)
            return ceilDiv<int64_t>(size, node_.block);
        if (node_.kind == NodeKind::Pad)
            return node_.start + size + node_.stop;
        return ceilDiv(std::max<int64_t>(sliceBound(node_.stop, size) - sliceBound(node_.start, size), 0),
                       node_.step);
    }

    /// The result has the first operand's shape, with `sizes` in place of `count` axes from the node's.
    Mismatch replaceAxes(int count, std::span<const int64_t> sizes) {
        const auto source = sizesOf(node_.operands[0]);
        result_ = scalarShape;
        auto* next = std::ranges::copy(source.first(node_.axis), result_.begin()).out;
        std::ranges::copy(source.subspan(node_.axis + count), std::ranges::copy(sizes, next).out);
        if (std::ranges::max(result_) > maxTensorElements)
            return fmt::format("{} has sizes {}; no size may exceed 2^44", describe(nodes_, tag_),
                               formatSizes(sizesOf(tag_)));
        return {};
    }

    Mismatch reshape() {
        const int value = node_.operands[0];
        const auto before = sizesOf(value).subspan(node_.axis, node_.count);
        TensorShape storage = scalarShape;
        const auto after = std::span(storage).first(node_.sizes.size());
        int64_t* rest = nullptr;
        for (size_t i = 0; i < after.size(); ++i) {
            if (node_.sizes[i].tag < 0 && node_.sizes[i].fixed == anyExtent)
                rest = &after[i];
            else
                after[i] = givenSize(node_.sizes[i]);
        }
        const int64_t total = productOf(before), given = productOf(after);
        const bool isKnown = total != anyExtent && given != anyExtent;
        const bool fits = !isKnown || (rest != nullptr ? given != 0 && total % given == 0 : total == given);
        if (rest != nullptr)
            *rest = isKnown && fits ? total / given : anyExtent;
        if (fits)
            return replaceAxes(node_.count, after);
        return fmt::format(
            "{} cannot turn the sizes {}, from axis {} of {}, into {}; {}", describe(nodes_, tag_),
            formatSizes(before), node_.axis, describe(nodes_, value), formatSizes(after),
            rest != nullptr ? fmt::format("{} must divide {}, and not be 0", given, total)
                            : fmt::format("the products {} and {} must be equal", total, given));
    }

    Mismatch window() {
        const int64_t size = sizeOf({node_.operands[0], node_.axis}), length = givenSize(node_.sizes[0]);
        if (length == 0)
            return fmt::format("{} has windows of {}; a window has 1 element or more", describe(nodes_, tag_),
                               explain({node_.sizes[0].tag, node_.sizes[0].axis}));
        int64_t positions = anyExtent;
        if (size != anyExtent && length != anyExtent) {
            const int64_t reach = saturatingMultiplyAdd(length - 1, node_.dilation, 1);
            positions = size < reach ? 0 : (size - reach) / node_.step + 1;
        }
        return replaceAxes(1, std::array{positions, length});
    }

    Mismatch fitLoop() const {
        const Node& loop = nodes_[node_.loop];
        const Axis looped{loop.operands[0], loop.axis};
        if (node_.loopAxis >= 0 && differ(result_[node_.loopAxis], sizeOf(looped)))
            return mismatch({tag_, node_.loopAxis}, looped, "a Loop's axis has the same size in every value");
        if (node_.kind != NodeKind::Carry && !isAlongLoop(nodes_, tag_))
            return {};
        for (int bound : dataOperands(loop)) {
            if (rankOf(bound) > node_.rank())
                return fmt::format(
                    "{} has rank {}, but its Loop's bound {} has rank {}; the bounds must broadcast to it",
                    describe(nodes_, tag_), node_.rank(), describe(nodes_, bound), rankOf(bound));
            if (const Mismatch problem = fit(bound, tag_))
                return *problem + ", since a Loop's bounds must broadcast to it";
        }
        return {};
    }

    /// The operand's axis that gave this axis its size. A tensor's axis is its own source.
    Axis sourceOf(Axis axis) const {
        std::vector<Axis> sources;
        appendSources(nodes_, axis, sources);
        const auto found =
            std::ranges::find(sources, sizeOf(axis), [&](Axis source) { return sizeOf(source); });
        return found == sources.end() ? axis : *found;
    }

    std::string explain(Axis axis) const {
        for (Axis source = sourceOf(axis); source.tag != axis.tag; source = sourceOf(axis))
            axis = source;
        return fmt::format("size {}, from axis {} of {} with sizes {}", sizeOf(axis), axis.index,
                           describe(nodes_, axis.tag), formatSizes(sizesOf(axis.tag)));
    }

    [[gnu::cold]] std::string mismatch(Axis first, Axis second, std::string_view rule) const {
        return fmt::format("{} has {}, against {}; {}", describe(nodes_, tag_), explain(first),
                           explain(second), rule);
    }

    std::span<const Node> nodes_;
    std::span<TensorShape> shapes_;
    int tag_;
    const Node& node_;
    TensorShape& result_;
};

bool anyNegative(std::span<const int64_t> values) {
    return std::ranges::any_of(values, [](int64_t value) { return value < 0; });
}

} // namespace

std::optional<std::string> inferShape(std::span<const Node> nodes, std::span<TensorShape> shapes, int tag) {
    return ShapeRules(nodes, shapes, tag).apply();
}

int shapeDonor(std::span<const Node> nodes, int tag) {
    const Node& node = nodes[tag];
    if (node.loop >= 0)
        return -1;
    if (node.kind == NodeKind::Load || node.kind == NodeKind::LoadScalar || node.kind == NodeKind::Coordinate)
        return node.operands[0];
    if (node.kind != NodeKind::Arith)
        return -1;
    int donor = node.operands[0];
    for (int operand : node.operands) {
        if (nodes[donor].rank() == 0)
            donor = operand;
        else if (operand != donor && nodes[operand].rank() != 0)
            return -1;
    }
    return donor;
}

std::vector<TensorShape> shapesOf(const Command& command, std::span<const int64_t> slots) {
    const std::span<const Node> nodes = nodesOf(command);
    std::vector<TensorShape> shapes(nodes.size(), scalarShape);
    for (int tag = 0; tag < std::ssize(nodes); ++tag) {
        if (nodes[tag].kind == NodeKind::Tensor)
            std::ranges::copy(CommandState::of(command).viewOf(tag, slots).sizes, shapes[tag].begin());
        if (const Mismatch problem = inferShape(nodes, shapes, tag))
            bug("the slots were not checked: {}", *problem);
    }
    return shapes;
}

int64_t sliceBound(int64_t bound, int64_t size) {
    return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size);
}

int64_t elementCount(std::span<const int64_t> sizes) {
    int64_t count = 1;
    for (int64_t size : sizes)
        count = saturatingMultiplyAdd(count, size, 0);
    return count;
}

int64_t elementSpan(std::span<const int64_t> sizes, std::span<const int64_t> strides) {
    int64_t span = 1;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
        if (sizes[axis] == 0)
            return 0;
        span = saturatingMultiplyAdd(sizes[axis] - 1, strides[axis], span);
    }
    return span;
}

bool isLegalLayout(std::span<const int64_t> sizes, std::span<const int64_t> strides) {
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (sizes[axis] < 0 || sizes[axis] > maxTensorElements || strides[axis] < 0)
            return false;
    return elementCount(sizes) <= maxTensorElements && elementSpan(sizes, strides) <= maxTensorSpan;
}

void checkLayout(std::span<const int64_t> sizes, std::span<const int64_t> strides, std::string_view subject) {
    if (isLegalLayout(sizes, strides))
        return;
    const std::string layout = fmt::format("{} has sizes [{}] and strides [{}]", subject,
                                           fmt::join(sizes, ", "), fmt::join(strides, ", "));
    if (anyNegative(sizes) || anyNegative(strides))
        fail<ArgumentError>("{}; none may be negative", layout);
    fail<LimitError>("{}; the limits are 2^44 elements, within a span of 2^47", layout);
}

std::string formatSizes(std::span<const int64_t> sizes) {
    std::vector<std::string> words;
    for (int64_t size : sizes)
        words.push_back(size == anyExtent ? "?" : std::to_string(size));
    return fmt::format("[{}]", fmt::join(words, ", "));
}

} // namespace roller
