// Where a Reduce's result is used along the very axis that it reduces, and a tile can hold that axis or its
// blocks, the Reduce shares the axis: the row is read once, and stays in registers. Otherwise it gets an axis
// of its own, as a product's depth does; and if many tiles would each repeat it, it goes to an earlier stage.
#include "lib/translate/translator.hpp"

#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"
#include "lib/integers.hpp"

#include <algorithm>

namespace roller::ir {
namespace {

/// Few enough results of an earlier stage that each tile may combine them again.
constexpr int fewParts = 1024;

} // namespace

int Translator::holdLimitOf(int tag) const {
    constexpr int widestProductTile = 256;
    return std::min(staging_.limitOf(tag), hasProducts_ ? widestProductTile : INT32_MAX);
}

bool Translator::reduceInPlace(int tag, int block, Index length, Position& position, Visit& visit) {
    const Node& node = nodes_[tag];
    int& index = position[node.axis];
    const int number = soleAxisOf(index);
    if (number == none)
        return false;
    Axis& axis = kernel_.axes[number];
    Position others = position;
    others.erase(others.begin() + node.axis);
    const bool isDepth = axis.isContracted && !holders_.contains(number);
    if (isDepth || (axesOf(others) & (only(number) | (node.loop < 0 ? kernel_.contractedAxes() : 0))) != 0)
        return false;

    ReducedRange range{number, 1, block};
    // A reduction of the results of blocks takes one element of each. Past the end of the axis those are all
    // equal only if they are not loaded.
    for (int other = 0; block == 0 && !ancestries_[node.operands[0]].isLoaded && other < tag; ++other)
        if (const Node& inner = nodes_[other]; inner.kind == NodeKind::Reduce && isPowerOfTwo(inner.block) &&
                                               extents_[other][inner.axis] == length &&
                                               extents_[inner.operands[0]][inner.axis] == axis.extent)
            range.from = inner.block;
    if (range.from == 1 && length != axis.extent)
        return false;

    if (block != 0) {
        if (!isPowerOfTwo(block) || block > holdLimitOf(tag) ||
            index != views_.inBlocks(axis.dimension, block)[1])
            return false;
    } else if (!axis.isHeld) {
        auto held = static_cast<double>(pool_.rangeOf(axis.extent).max);
        for (const Axis& other : kernel_.axes)
            held *= other.isHeld && !other.isContracted ? static_cast<double>(pool_.rangeOf(other.extent).max)
                                                        : 1;
        if (axis.isContracted || held > holdLimitOf(tag))
            return false;
        axis.isHeld = true;
    }
    axis.granule = std::max({axis.granule, range.from, block});
    holders_.emplace(number, tag);
    index = range.from == 1 ? axis.dimension : views_.inBlocks(axis.dimension, range.from)[1];
    if (range.from > 1)
        visit.guards = {coordinates_.guard(index, length)};
    visit.reduced = range;
    return true;
}

void Translator::reduceAlongOwnAxis(int tag, int block, Index length, Position& position, Visit& visit) {
    const Node& node = nodes_[tag];
    int& index = position[node.axis];
    Position place = position;
    if (block == 0)
        place.erase(place.begin() + node.axis);

    AxisSet repeating = outputAxes_ & ~axesOf(place);
    for (int axis : axesIn(repeating))
        repeating &= pool_.rangeOf(kernel_.axes[axis].extent).max > 1 ? ~AxisSet{0} : ~only(axis);
    const bool isCheap = !ancestries_[tag].readsInputs && !hasProducts_ && staging_.limitOf(tag) > fewParts &&
                         pool_.rangeOf(length).max <= fewParts;
    const int counter = soleAxisOf(index);
    const bool countsBlocks = counter != none && kernel_.axes[counter].dimension == index &&
                              kernel_.axes[counter].extent == extents_[tag][node.axis];
    const bool feedsProduct =
        counter != none && kernel_.axes[counter].isContracted && !holders_.contains(counter);
    if (node.loop < 0 && ((repeating != 0 && !isCheap) || (block != 0 && !countsBlocks) || feedsProduct ||
                          (axesOf(place) & kernel_.contractedAxes()) != 0))
        return stageEarlier(tag);

    // Reductions that depend on each other can share an axis only if it needs no loop.
    const Index extent = block != 0 ? pool_.constant(block) : length;
    // A thread that takes a column adds it up as it goes, unless that is short.
    constexpr int shortColumn = 32;
    const bool isColumn =
        staging_.limitOf(tag) < kernel_.stage.rowLimit && ancestries_[tag].readsInputs && node.loop < 0;
    const bool isHeld =
        pool_.rangeOf(extent).max <= std::min(holdLimitOf(tag), isColumn ? shortColumn : INT32_MAX);
    const auto [entry, isNew] =
        reducedAxes_.try_emplace({extent, isHeld ? 0 : ancestries_[tag].height, place}, none);
    if (isNew) {
        entry->second = kernel_.addAxis(fmt::format("r{}", reducedAxes_.size()), extent, true);
        kernel_.axes.back().height = ancestries_[tag].height;
        kernel_.axes.back().isHeld = isHeld;
        holders_.emplace(entry->second, tag);
    }
    visit.reduced = {entry->second};
    const int own = kernel_.axes[entry->second].dimension;
    if (block == 0) {
        index = own;
        return;
    }
    index = coordinates_.guard(
        coordinates_.affine({Role::TensorIndex, "in block"}, {{{index, extent}, {own, pool_.constant(1)}}}),
        length);
    visit.guards = {index, coordinates_.guard(own, extent)};
}

void Translator::expandReduce(int tag, const Use& use, Visit& visit) {
    const Node& node = nodes_[tag];
    const WorkspaceArray* parts = arrayFor(tag, true);
    const Index length =
        parts != nullptr ? sizesOf(*parts)[node.axis] : extents_[node.operands[0]][node.axis];
    const int block = use.part != 0 ? use.part : pool_.is(extents_[tag][node.axis], 1) ? 0 : node.block;
    Position position = use.position;
    if (nodes_[node.operands[0]].loopAxis == node.axis) {
        const Loop& loop = loopAround(tag, use.position);
        position[node.axis] = loop.position;
        visit.reduced = {kernel_.axes[loop.steps].steps.value().within};
        visit.guards = loop.counts;
    } else if (length == Index{}) {
        return;
    } else if (!pool_.is(length, 1) && !reduceInPlace(tag, block, length, position, visit)) {
        reduceAlongOwnAxis(tag, block, length, position, visit);
    }
    if (parts != nullptr)
        visit.parts = std::move(position);
    else
        want(visit, node.operands[0], {std::move(position)});
}

int Translator::reduce(Operation operation, const Visit& visit) {
    const Operation identity{.kind = Kind::Constant,
                             .type = operation.type,
                             .tag = operation.tag,
                             .bits = identityOf(operation.arith, operation.type)};
    if (!visit.parts.empty())
        operation.operands = {load(operation, memoryOf(*arrayFor(operation.tag, true)), visit.parts)};
    if (operation.operands.empty())
        return emit(identity);
    const auto [entry, isNew] = reductions_.try_emplace(
        {operation.operands[0], operation.arith, visit.reduced}, operation.operands[0]);
    int& result = entry->second;
    if (isNew && visit.reduced.axis != none) {
        Operation reduce = operation;
        reduce.kind = Kind::Reduce;
        reduce.reduced = visit.reduced;
        reduce.operands = {whereHolds(visit.guards, only(visit.reduced.axis), result, emit(identity))};
        result = emit(std::move(reduce));
        kernel_.control[result].axes &= visit.reduced.to == 0 ? ~only(visit.reduced.axis) : ~AxisSet{0};
    }
    // A row of NaNs gives the identity, whether or not any of its tile is masked.
    if (isNew && isFloat(operation.type) && operation.arith != Arith::Add) {
        operation.kind = Kind::Assign;
        operation.operands = {result, emit(identity)};
        result = emit(std::move(operation));
    }
    return result;
}

} // namespace roller::ir
