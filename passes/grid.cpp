// Tiles are numbered so that neighbours share operands, and each cache gets a run of neighbours.
//
// Split-K cuts every tile's steps into equal parts. Stream-K lays the steps of the last tiles, those too few
// to fill the card, end to end, and gives each workgroup an equal run of them. A run is no longer than one
// tile's steps, so it touches one tile or two; and no two pieces have the same sum of workgroup and tile,
// which names their slot.
#include "passes/grid.hpp"

#include "passes/editing.hpp"

#include <algorithm>

namespace roller::passes {
namespace {

using namespace ir;
using Label = CoordinateGraph::Label;

class Grid {
public:
    explicit Grid(Kernel& kernel)
        : kernel_(kernel), coordinates_(kernel.coordinates), pool_(kernel.pool()), split_(kernel.split),
          tile_(kernel.plan.split == Split::None ? kernel.plan.tile : split_.tile),
          x_(coordinates_.placeholder(0)), y_(coordinates_.placeholder(1)),
          // A launch has fewer than 2^32 threads.
          limit_((int64_t{1} << 32) / kernel.workgroupSize()) {
        orderAxes();
        tiles_ = pool_.constant(1);
        for (int axis : order_) {
            const Index count = pool_.ceilDiv(kernel.axes[axis].extent, tile_[axis]);
            tiles_ = pool_.mul(tiles_, count);
            labels_.push_back({Role::Digit, kernel.axes[axis].name + " tile", small(count)});
        }
    }

    Share build() {
        if (kernel_.plan.split == Split::None) {
            setStarts(launch(tiles_));
            return {};
        }
        measureSplit();
        if (split_.part == Part::WholeSums)
            setStarts(launch(wholeTiles_));
        else if (split_.part == Part::FinalSums)
            shareFinalSums();
        else
            return kernel_.plan.split == Split::SplitK ? shareParts() : shareStream();
        return {};
    }

private:
    void orderAxes() {
        order_ = axesIn(mainOutputOf(kernel_).axes);
        std::ranges::reverse(order_);
        if (orderByLength())
            return;
        int first = split_.m;
        for (const Product& product : kernel_.products)
            if (first == none && !kernel_.axes[product.m].isContracted &&
                !kernel_.axes[product.n].isContracted)
                first = product.m;
        sharesOperands_ = first != none;
        if (first == none)
            first = contiguousAxisOf(kernel_, mainOutputOf(kernel_));
        std::ranges::stable_sort(order_, {}, [&](int axis) {
            return axis == first ? 0 : tile_[axis] > 1 ? 1 : 2;
        });
    }

    /// Where a loop has one bound, and that moves along a tiled axis, the longest tiles start first. That
    /// axis is then the slowest but for the outermost, and neighbours go to different caches, which evens out
    /// theirs.
    bool orderByLength() {
        for (int steps : axesIn(kernel_.stepAxes())) {
            const BlockSteps& loop = kernel_.axes[steps].steps.value();
            const int bound = loop.end != none ? loop.end : loop.begin;
            for (int axis : axesIn(bound != none ? kernel_.axesOf(bound) : 0))
                if (const auto slope = pool_.slope(coordinates_.valueOf(bound),
                                                   coordinates_.valueOf(kernel_.axes[axis].dimension));
                    slope && tile_[axis] > 1 && (loop.begin == none || loop.end == none)) {
                    unevenAxis_ = axis;
                    isReversed_ = (pool_.rangeOf(*slope).max > 0) == (bound == loop.end);
                }
        }
        if (unevenAxis_ == none)
            return false;
        std::ranges::sort(order_, {}, [&](int axis) {
            return std::pair(axis == unevenAxis_ ? 1 : axis == 0 && order_.size() > 3 ? 2 : 0, axis);
        });
        return true;
    }

    Index small(Index count) { return pool_.bounded(count, {0, limit_}); }
    Index ceilDiv(Index a, Index b) { return pool_.div(pool_.add(pool_.add(a, b), -1), b); }

    int derive(const char* name, std::vector<int> inputs, Index formula, Range range) {
        return coordinates_.expression({Role::Digit, name}, std::move(inputs), pool_.bounded(formula, range));
    }

    /// The caches take workgroups in turn. Returns a number for the workgroup such that each has a run of
    /// them.
    int launch(Index count) {
        kernel_.workgroupCount = count;
        const int64_t most = std::clamp<int64_t>(pool_.rangeOf(count).max, 1, limit_);
        kernel_.workgroup = coordinates_.addRoot({Role::Workgroup, "workgroup", count},
                                                 pool_.variable(uses::workgroup, 0, {0, most - 1}));
        const int caches = kernel_.target->caches;
        if (kernel_.products.empty() || caches == 1 || unevenAxis_ != none)
            return kernel_.workgroup;
        const Index total = small(count), cache = pool_.mod(x_, caches);
        const Index earlier = pool_.mul(cache, pool_.div(total, caches));
        const Index longer = pool_.min(cache, pool_.mod(total, caches));
        return derive("place", {kernel_.workgroup}, pool_.sum({{earlier}, {longer}, {pool_.div(x_, caches)}}),
                      {0, most - 1});
    }

    /// Digits, where those that are always 0 cost no division.
    std::vector<int> digitsOf(int number, const std::vector<Label>& labels) {
        const auto varies = [&](const Label& label) { return pool_.rangeOf(*label.extent).max > 1; };
        std::vector<Label> varying;
        std::ranges::copy_if(labels, std::back_inserter(varying), varies);
        std::vector<int> digits = coordinates_.digits(number, varying);
        for (size_t at = 0; at < labels.size(); ++at)
            if (!varies(labels[at]))
                digits.insert(digits.begin() + at, coordinates_.addRoot(labels[at], {}));
        return digits;
    }

    /// Tiles go down bands of a few rows, so that those which run together cover a compact block.
    std::vector<int> inBands(int number) {
        constexpr int band = 8;
        const Index rows = *labels_[0].extent, columns = *labels_[1].extent;
        if (pool_.rangeOf(rows).max <= band || pool_.rangeOf(columns).max <= 1)
            return digitsOf(number, labels_);

        std::vector<Label> labels(labels_.begin() + 1, labels_.end());
        labels[0] = {Role::Digit, "place in matrix", small(pool_.mul(rows, columns))};
        std::vector<int> digits = digitsOf(number, labels);
        const std::vector<int> banded = coordinates_.digits(
            digits[0], {{Role::Digit, "place in band", pool_.mul(columns, band)}, {Role::Digit, "band"}});

        const Index isWhole = pool_.less(y_, pool_.div(rows, band)), lastBand = pool_.mod(rows, band);
        const Index inWhole = pool_.mod(x_, band), inLast = pool_.mod(x_, lastBand);
        const Index row = pool_.add(pool_.mul(y_, band), pool_.select(isWhole, inWhole, inLast));
        const Index alongWhole = pool_.div(x_, band), alongLast = pool_.div(x_, lastBand);
        const auto finish = [&](const Label& label, Index value) {
            return coordinates_.expression(label, banded,
                                           pool_.bounded(value, {0, pool_.rangeOf(*label.extent).max - 1}));
        };
        digits[0] = finish(labels_[1], pool_.select(isWhole, alongWhole, alongLast));
        digits.insert(digits.begin(), finish(labels_[0], row));
        return digits;
    }

    /// `pieces` count the kernel's own tiles within the plan's, along m and n, where they are smaller.
    void setStarts(int tileNumber, std::array<int, 2> pieces = {none, none}) {
        std::vector<int> tiles = sharesOperands_ ? inBands(tileNumber) : digitsOf(tileNumber, labels_);
        for (size_t at = 0; at < order_.size(); ++at) {
            const int axis = order_[at];
            if (const Index count = *labels_[at].extent; axis == unevenAxis_ && isReversed_)
                tiles[at] = derive("from the end", {tiles[at]}, pool_.add(pool_.sub(count, x_), -1),
                                   {0, std::max<int64_t>(pool_.rangeOf(count).max - 1, 0)});
            std::vector<CoordinateGraph::Weighted> inputs{{tiles[at], pool_.constant(tile_[axis])}};
            if (kernel_.plan.tile[axis] != tile_[axis])
                inputs.push_back({pieces[axis == split_.m ? 0 : 1], pool_.constant(kernel_.plan.tile[axis])});
            kernel_.axes[axis].start =
                coordinates_.affine({Role::TensorIndex, kernel_.axes[axis].name + " start"}, inputs);
        }
    }

    void measureSplit() {
        const Plan& plan = kernel_.plan;
        const Range some{1, mostSplitSteps};
        steps_ = pool_.bounded(stepsAlong(kernel_, split_.k, tile_[split_.k]), some);
        if (plan.split == Split::SplitK) {
            splitTiles_ = small(tiles_);
            run_ = pool_.ceilDiv(steps_, plan.splitParts);
            parts_ = pool_.bounded(ceilDiv(steps_, run_), {1, plan.splitParts});
            split_.slots = pool_.mul(splitTiles_, parts_);
            return;
        }
        splitTiles_ = pool_.mod(tiles_, plan.streamWorkgroups);
        wholeTiles_ = pool_.bounded(pool_.sub(tiles_, splitTiles_), {0, mostSplitSteps});
        allSteps_ = pool_.bounded(pool_.mul(splitTiles_, steps_), {0, mostSplitSteps});
        const Index evenRun = pool_.ceilDiv(allSteps_, plan.streamWorkgroups);
        run_ = pool_.bounded(pool_.max(evenRun, pool_.ceilDiv(steps_, plan.splitParts - 1)), some);
        streams_ = pool_.bounded(ceilDiv(allSteps_, run_), {0, plan.streamWorkgroups});
        split_.slots = pool_.add(streams_, splitTiles_);
    }

    void bindSlots(CoordinateGraph::Rebinding rebinding) {
        for (int id : kernel_.control.operations())
            rebind(kernel_, kernel_.control[id], rebinding);
    }

    int tileNumberOf(int splitTile) {
        return derive("tile", {splitTile}, pool_.add(x_, wholeTiles_), {0, mostSplitSteps});
    }

    Share shareParts() {
        const int slot = launch(split_.slots);
        const std::vector<int> digits =
            digitsOf(slot, {{Role::Digit, "tile", splitTiles_}, {Role::Digit, "part", parts_}});
        setStarts(digits[0]);
        bindSlots({{split_.slot, slot}});
        const int first =
            derive("first step", {digits[1]}, pool_.mul(x_, run_), {0, pool_.rangeOf(steps_).max - 1});
        return {first, derive("steps", {first}, pool_.min(run_, pool_.sub(steps_, x_)),
                              {1, pool_.rangeOf(run_).max})};
    }

    Share shareStream() {
        const Range anyStep{0, mostSplitSteps - 1};
        const int stream = launch(streams_);
        const int begin = derive("begin", {stream}, pool_.mul(x_, run_), anyStep);
        const int last =
            derive("last", {begin}, pool_.add(pool_.min(pool_.add(x_, run_), allSteps_), -1), anyStep);
        const Index firstTile = pool_.div(x_, steps_);
        const int count =
            derive("tiles", {begin, last}, pool_.add(pool_.sub(pool_.div(y_, steps_), firstTile), 1), {1, 2});
        const int counter =
            coordinates_.addRoot({Role::LoopCounter, "tile step", coordinates_.valueOf(count)},
                                 pool_.variable(uses::loop, maxAxes, {0, 1}));
        const int tile = derive("split tile", {begin, counter}, pool_.add(firstTile, y_),
                                {0, kernel_.plan.streamWorkgroups - 1});
        setStarts(tileNumberOf(tile));
        bindSlots({{split_.slot, derive("slot", {stream, tile}, pool_.add(x_, y_), {0, mostSplitSteps})}});

        const int origin = derive("tile's step 0", {tile}, pool_.mul(x_, steps_), anyStep);
        const int64_t most = pool_.rangeOf(steps_).max;
        const int first =
            derive("first step", {begin, origin}, pool_.max(pool_.sub(x_, y_), {}), {0, most - 1});
        const int end =
            derive("end step", {last, origin}, pool_.min(pool_.add(pool_.sub(x_, y_), 1), steps_), {1, most});
        return {first, derive("steps", {end, first}, pool_.sub(x_, y_), {1, most}), counter};
    }

    void shareFinalSums() {
        const auto piecesAlong = [&](int axis) {
            return pool_.is(kernel_.axes[axis].extent, 1) ? 1 : tile_[axis] / kernel_.plan.tile[axis];
        };
        const int rows = piecesAlong(split_.m), columns = piecesAlong(split_.n);
        const std::vector<int> digits = digitsOf(launch(pool_.mul(splitTiles_, rows * columns)),
                                                 {{Role::Digit, "piece's row", pool_.constant(rows)},
                                                  {Role::Digit, "piece's column", pool_.constant(columns)},
                                                  {Role::Digit, "split tile", splitTiles_}});
        const int tile = digits[2];
        setStarts(tileNumberOf(tile), {digits[0], digits[1]});
        const auto fixed = [&](const char* name, Index value) {
            return coordinates_.expression({Role::Digit, name}, {}, value);
        };
        if (kernel_.plan.split == Split::SplitK)
            return bindSlots({{split_.slot, tile},
                              {split_.slotStep, fixed("slot step", splitTiles_)},
                              {split_.parts, fixed("parts", parts_)}});

        const Range anyStep{0, mostSplitSteps - 1};
        const int begin = derive("begin", {tile}, pool_.mul(x_, steps_), anyStep);
        const int last = derive("last", {begin}, pool_.add(pool_.add(x_, steps_), -1), anyStep);
        const Index firstStream = pool_.div(x_, run_);
        const int slot = derive("slot", {begin, tile}, pool_.add(firstStream, y_), {0, mostSplitSteps});
        const int parts =
            derive("parts", {begin, last}, pool_.add(pool_.sub(pool_.div(y_, run_), firstStream), 1),
                   {1, kernel_.plan.splitParts});
        bindSlots({{split_.slot, slot},
                   {split_.slotStep, fixed("slot step", pool_.constant(1))},
                   {split_.parts, parts}});
    }

    Kernel& kernel_;
    CoordinateGraph& coordinates_;
    IndexPool& pool_;
    SplitSums& split_;
    const std::vector<int>& tile_;
    Index x_, y_; ///< the inputs of an Expression
    int64_t limit_;

    std::vector<int> order_; ///< the parallel axes, fastest first
    std::vector<Label> labels_;
    bool sharesOperands_ = false, isReversed_ = false;
    int unevenAxis_ = none;
    Index tiles_, wholeTiles_, splitTiles_;
    Index steps_, run_; ///< of a tile, and of a workgroup
    Index parts_;       ///< of each tile, in split-K
    Index allSteps_, streams_;
};

} // namespace

Share shareTiles(Kernel& kernel) {
    return Grid(kernel).build();
}

Index stepsAlong(Kernel& kernel, int axis, int tile) {
    IndexPool& pool = kernel.pool();
    return pool.max(pool.ceilDiv(kernel.axes[axis].extent, tile), pool.constant(1));
}

} // namespace roller::passes
