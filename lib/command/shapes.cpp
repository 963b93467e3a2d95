#include "lib/command/shapes.hpp"

#include "lib/command/state.hpp"
#include "lib/fail.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roller {
namespace {

using Mismatch = std::optional<std::string>;

struct Axis {
    int tag;
    int index;
};

class ShapeRules {
public:
    ShapeRules(std::span<const Node> nodes, std::span<TensorShape> shapes, int tag)
        : nodes_(nodes), shapes_(shapes), tag_(tag), node_(nodes[tag]), result_(shapes[tag]) {}

    Mismatch apply() {
        switch (node_.kind) {
        case NodeKind::Tensor: return {};
        case NodeKind::Load:
        case NodeKind::Coordinate:
        case NodeKind::Assert: result_ = shapes_[node_.operands[0]]; return {};
        case NodeKind::Arith: return broadcast(0);
        case NodeKind::Contract: return contract();
        case NodeKind::Store:
        case NodeKind::Spread: return fitSecondOperand();
        case NodeKind::Permute:
            result_ = scalarShape;
            for (int axis = 0; axis < node_.rank(); ++axis)
                result_[axis] = sizeOf({node_.operands[0], node_.permutation[axis]});
            return {};
        default: result_ = scalarShape; return {};
        }
    }

private:
    int64_t sizeOf(Axis axis) const { return shapes_[axis.tag][axis.index]; }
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

    Mismatch fitSecondOperand() {
        const int value = node_.operands[0];
        const int target = node_.operands[1];
        result_ = shapes_[target];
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

    /// The operand's axis that gave this axis its size. A tensor's axis is its own source.
    Axis sourceOf(Axis axis) const {
        const Node& node = nodes_[axis.tag];
        const int fromEnd = node.rank() - axis.index;
        if (node.kind == NodeKind::Permute)
            return {node.operands[0], node.permutation[axis.index]};
        if (node.kind == NodeKind::Spread)
            return {node.operands[1], axis.index};
        if (node.kind == NodeKind::Contract && fromEnd <= 2) {
            const int operand = node.operands[2 - fromEnd];
            return {operand, rankOf(operand) - fromEnd};
        }
        for (int operand : node.operands) {
            const Axis candidate{operand, rankOf(operand) - fromEnd};
            if (candidate.index >= 0 && sizeOf(candidate) == sizeOf(axis))
                return candidate;
        }
        return axis;
    }

    std::string explain(Axis axis) const {
        for (Axis source = sourceOf(axis); source.tag != axis.tag; source = sourceOf(axis))
            axis = source;
        return fmt::format("size {}, from axis {} of {} with sizes {}", sizeOf(axis), axis.index,
                           describe(nodes_, axis.tag),
                           formatSizes(std::span(shapes_[axis.tag]).first(rankOf(axis.tag))));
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

int64_t saturatingMultiplyAdd(int64_t a, int64_t b, int64_t addend) {
    int64_t result = 0;
    const bool overflows =
        __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, addend, &result);
    return overflows ? INT64_MAX : result;
}

bool anyNegative(std::span<const int64_t> values) {
    return std::ranges::any_of(values, [](int64_t value) { return value < 0; });
}

} // namespace

std::optional<std::string> inferShape(std::span<const Node> nodes, std::span<TensorShape> shapes, int tag) {
    return ShapeRules(nodes, shapes, tag).apply();
}

int shapeDonor(std::span<const Node> nodes, int tag) {
    const Node& node = nodes[tag];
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
