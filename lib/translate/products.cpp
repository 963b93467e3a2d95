// A product's rows and columns are each one axis of the kernel, and its depth is an axis of its own.
#include "lib/translate/translator.hpp"

#include "lib/fail.hpp"

#include <algorithm>
#include <utility>

namespace roller::ir {

/// A row or column that is always the same one gets an axis of one element.
int Translator::sideAxisOf(int dimension, size_t side) {
    if (kernel_.axesOf(dimension) != 0)
        return soleAxisOf(dimension);
    if (unitAxes_[side] == none) {
        unitAxes_[side] = kernel_.addAxis(side == 0 ? "one row" : "one column", pool_.constant(1), false);
        outputAxes_ |= only(unitAxes_[side]);
    }
    return unitAxes_[side];
}

/// Products of one height cannot depend on each other, so those of one depth and place share an axis.
int Translator::depthAxisOf(int tag, const Use& use) {
    const Index extent = extents_[nodes_[tag].operands[0]].back();
    Position place = use.position;
    std::ranges::sort(place);
    const auto [entry, isNew] = depthAxes_.try_emplace({extent, ancestries_[tag].height, place}, none);
    if (isNew) {
        entry->second = kernel_.addAxis(depthAxes_.size() == 1 ? "k" : fmt::format("k{}", depthAxes_.size()),
                                        extent, true);
        kernel_.axes.back().height = ancestries_[tag].height;
        // A loop within a loop could not be pipelined, so the depth stays whole if registers can hold it. A
        // ragged one takes more, for its narrow loads.
        const int bits = std::max(16, bitsOf(nodes_[nodes_[tag].operands[0]].type));
        const int deepestTile = (pool_.isMultipleOf(extent, 8) ? 4096 : 2048) / bits;
        kernel_.axes.back().isHeld = nodes_[tag].loop >= 0 && pool_.rangeOf(extent).max <= deepestTile;
    }
    return entry->second;
}

void Translator::expandContract(int tag, const Use& use, Visit& visit) {
    const Node &node = nodes_[tag], &a = nodes_[node.operands[0]], &b = nodes_[node.operands[1]];
    Product& product = visit.product;
    product = {sideAxisOf(use.position.end()[-2], 0), sideAxisOf(use.position.back(), 1), none,
               ancestries_[tag].height};
    AxisSet taken = (product.m != none ? only(product.m) : 0) | (product.n != none ? only(product.n) : 0);
    for (const auto& [key, axis] : reducedAxes_)
        taken |= only(axis);
    if (product.m == none || product.n == none || product.m == product.n ||
        (axesOf({use.position.begin(), use.position.end() - 2}) & taken) != 0)
        return stageEarlier(tag);

    Use operand{use.position};
    if (a.loopAxis == a.rank() - 1 || b.loopAxis == b.rank() - 2) {
        const Loop& loop = loopAround(tag, use.position);
        product.k = kernel_.axes[loop.steps].steps.value().within;
        operand.position.back() = loop.position;
        visit.guards = loop.counts;
        if (has(axesOf(loop.counts), product.m) && has(axesOf(loop.counts), product.n))
            fail<CommandError>("the bounds of the loop around {} vary along both its rows and its columns; "
                               "let them vary along one, and mask an operand with select",
                               describe(nodes_, tag));
    } else {
        product.k = depthAxisOf(tag, use);
        operand.position.back() = kernel_.axes[product.k].dimension;
    }
    wantTrailing(visit, tag, operand, node.operands[0]);
    operand.position.end()[-2] = std::exchange(operand.position.back(), use.position.back());
    wantTrailing(visit, tag, operand, node.operands[1]);
}

/// Beside a product, a tile spans only its rows and columns.
void Translator::checkHeldAxes() {
    for (const auto& [axis, holder] : holders_)
        if (!kernel_.axes[axis].isContracted)
            for (size_t tag = 0; tag < nodes_.size(); ++tag)
                for (const auto& [use, visit] : uses_[tag])
                    if (const Product& product = visit.product;
                        product.k != none && !kernel_.axes[product.m].isContracted &&
                        !kernel_.axes[product.n].isContracted && product.m != axis && product.n != axis)
                        stageEarlier(nodes_[holder].loop < 0 &&
                                             kernel_.stage.number == kernel_.stage.count - 1
                                         ? holder
                                         : static_cast<int>(tag));
}

int Translator::contract(Operation operation, const Visit& visit) {
    const Product& product = visit.product;
    // In a loop, one operand is zero wherever a position takes no part, and the other past the end.
    if (!visit.guards.empty()) {
        const size_t bounded = has(axesOf(visit.guards), product.n) ? 1 : 0;

        operation.operands[bounded] = zeroOutside(visit.guards, operation.operands[bounded]);
        operation.operands[1 - bounded] = zeroOutside({visit.guards[0]}, operation.operands[1 - bounded]);
    }
    operation.kind = Kind::Contract;
    operation.axes = only(product.m) | only(product.n);
    operation.product = static_cast<int>(kernel_.products.size());
    kernel_.products.push_back(product);
    const int id = emit(std::move(operation));
    kernel_.control[id].axes &= ~only(product.k);
    return id;
}

} // namespace roller::ir
