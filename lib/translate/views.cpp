#include "lib/translate/views.hpp"

#include <algorithm>
#include <set>

namespace roller::ir {

Views::Views(Kernel& kernel, const Extents& extents)
    : kernel_(kernel), coordinates_(kernel.coordinates), pool_(kernel.pool()),
      nodes_(nodesOf(kernel.command)), extents_(extents) {}

bool Views::isView(const Node& node) {
    using enum NodeKind;
    constexpr std::array views{Permute, Spread, Broadcast, Reshape, Slice, Pad, Window, LoopBlock};
    return std::ranges::count(views, node.kind) > 0;
}

int Views::zero() {
    if (zero_ == none)
        zero_ = coordinates_.addRoot({Role::TensorIndex, "0"}, {});
    return zero_;
}

int Views::scaled(int dimension, const char* name, int64_t factor, Index offset) {
    return coordinates_.affine({Role::TensorIndex, name}, {{{dimension, pool_.constant(factor)}}}, offset);
}

int Views::settled(int dimension, Index size) {
    const Index counts = isNotOne(size, pool_);
    if (pool_.is(counts, 1))
        return dimension;
    // With no weight the index would be dropped, and with it the guards behind it.
    if (counts == Index{})
        return guardsBehind({dimension}).empty()
                   ? zero()
                   : coordinates_.expression({Role::TensorIndex, "0"}, {dimension}, {});
    return coordinates_.affine({Role::TensorIndex, coordinates_[dimension].name}, {{{dimension, counts}}});
}

int Views::notNegative(int dimension) {
    if (pool_.rangeOf(coordinates_.valueOf(dimension)).min >= 0)
        return dimension;
    const Index any = pool_.variable(uses::placeholder, 0, {0, Range::infinity});
    const Index shift = pool_.constant(-pool_.rangeOf(coordinates_.valueOf(dimension)).min);
    return coordinates_.expression({Role::TensorIndex, "clamped"}, {scaled(dimension, "shifted", 1, shift)},
                                   pool_.max(pool_.sub(any, shift), {}));
}

std::array<int, 2> Views::inBlocks(int dimension, int block) {
    const std::vector<int> digits =
        coordinates_.digits(notNegative(dimension), {{Role::Digit, "within block", pool_.constant(block)},
                                                     {Role::TensorIndex, "block"}});
    return {digits[0], digits[1]};
}

int Views::join(const Position& parts, std::span<const Index> sizes) {
    if (parts.size() < 2)
        return parts.empty() ? zero() : parts[0];
    const auto [entry, isNew] = joined_.try_emplace({parts, {sizes.begin(), sizes.end()}}, none);
    if (!isNew)
        return entry->second;
    std::vector<CoordinateGraph::Weighted> inputs;
    Index weight = pool_.constant(1);
    for (size_t at = parts.size(); at-- > 0; weight = pool_.mul(weight, sizes[at]))
        if (const int part = settled(parts[at], sizes[at]); part != zero_)
            inputs.push_back({part, weight});
    entry->second = inputs.size() == 1 && pool_.is(inputs[0].weight, 1)
                        ? inputs[0].dimension
                        : coordinates_.affine({Role::TensorIndex, "joined"}, inputs);
    split_.try_emplace({entry->second, {sizes.begin() + 1, sizes.end()}}, parts);
    return entry->second;
}

Position Views::split(int number, std::span<const Index> sizes) {
    if (sizes.size() < 2)
        return Position(sizes.size(), number);
    const auto [entry, isNew] = split_.try_emplace({number, {sizes.begin() + 1, sizes.end()}});
    Position& parts = entry->second;
    if (!isNew)
        return parts;

    Index total = pool_.constant(1);
    std::vector<CoordinateGraph::Label> labels;
    for (size_t at = sizes.size(); at-- > 0;) {
        total = pool_.mul(total, sizes[at]);
        if (at == 0 || !pool_.is(sizes[at], 1))
            labels.push_back({Role::TensorIndex, "part " + std::to_string(at), sizes[at]});
    }
    // A number that is known to be in range leaves nothing for an outermost size of 1.
    const bool isInRange = (kernel_.axesOf(number) & unevenAxes) == 0;
    const bool skipsFirst = isInRange && pool_.is(sizes[0], 1) && labels.size() > 1;
    labels.resize(labels.size() - (skipsFirst ? 1 : 0));
    labels.back().extent.reset();
    const int whole = settled(number, total);
    std::vector<int> digits =
        labels.size() == 1 ? std::vector{whole} : coordinates_.digits(notNegative(whole), labels);
    for (size_t at = 0; at < sizes.size(); ++at) {
        const bool isDigit = at == 0 ? !skipsFirst : !pool_.is(sizes[at], 1);
        parts.push_back(isDigit ? digits.back() : zero());
        digits.resize(digits.size() - (isDigit ? 1 : 0));
    }
    joined_.try_emplace({parts, {sizes.begin(), sizes.end()}}, number);
    return parts;
}

/// A Guard tests only an upper limit, so the lower one is tested on the negated index.
int Views::unpadded(const Node& pad, int dimension, Index size) {
    int index = pad.start == 0 ? dimension : scaled(dimension, "unpadded", 1, pool_.constant(-pad.start));
    if (pad.stop > 0)
        index = coordinates_.guard(index, size);
    if (pad.start > 0)
        index = scaled(coordinates_.guard(scaled(index, "negated", -1), pool_.constant(1)), "inside", -1);
    return index;
}

Position Views::inOperand(int tag, Position position) {
    const Node& node = nodes_[tag];
    const std::span<const Index> own = extents_[tag], old = extents_[node.operands[0]];
    const auto at = position.begin() + node.axis;
    switch (node.kind) {
    case NodeKind::Permute: {
        Position permuted = position;
        for (int axis = 0; axis < node.rank(); ++axis)
            permuted[node.permutation[axis]] = position[axis];
        return permuted;
    }
    case NodeKind::Spread: *at = inBlocks(*at, node.block)[1]; break;
    case NodeKind::Slice:
        *at = scaled(settled(*at, own[node.axis]), "sliced", node.step,
                     placeIn(old[node.axis], node.start, pool_));
        break;
    case NodeKind::Pad: *at = unpadded(node, settled(*at, own[node.axis]), old[node.axis]); break;
    case NodeKind::Window:
        *at = coordinates_.affine({Role::TensorIndex, "in window"},
                                  {{{settled(at[0], own[node.axis]), pool_.constant(node.step)},
                                    {settled(at[1], own[node.axis + 1]), pool_.constant(node.dilation)}}});
        position.erase(at + 1);
        break;
    case NodeKind::Reshape: {
        const auto end = at + std::ssize(node.sizes);
        const Position parts = split(join({at, end}, own.subspan(node.axis, node.sizes.size())),
                                     old.subspan(node.axis, node.count));
        position.insert(position.erase(at, end), parts.begin(), parts.end());
        break;
    }
    default: break;
    }
    return {position.end() - std::ssize(old), position.end()};
}

std::vector<int> Views::guardsBehind(const Position& position) const {
    std::vector<int> guards;
    std::set<int> seen;
    for (Position open = position; !open.empty();) {
        const int dimension = open.back(), producer = coordinates_[dimension].producer;
        open.pop_back();
        if (producer < 0 || !seen.insert(dimension).second)
            continue;
        const Transform& transform = coordinates_.transform(producer);
        if (transform.kind == TransformKind::Guard)
            guards.push_back(dimension);
        open.insert(open.end(), transform.inputs.begin(), transform.inputs.end());
    }
    return guards;
}

} // namespace roller::ir
