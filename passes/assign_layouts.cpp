// Two sweeps: backwards, to collect the layouts in which each value is wanted; then forwards, to make it in
// each.
#include "passes/coalescing.hpp"
#include "passes/editing.hpp"
#include "passes/operands_in_lds.hpp"
#include "passes/passes.hpp"

#include "lib/fail.hpp"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

namespace roller::passes {
namespace {

using namespace ir;

class LayoutAssigner {
public:
    explicit LayoutAssigner(Kernel& kernel)
        : kernel_(kernel), control_(kernel.control), order_(control_.operations()),
          anchors_(anchorsOf(kernel)), versions_(control_.idCount()) {}

    void run() {
        shared_ = kernel_.addLayout(outputLayout());
        // A Carry's next value comes after it, and is wanted if the Carry is; so sweeps repeat until none is
        // new.
        for (bool wantsMore = true; std::exchange(wantsMore, false);)
            for (int id : std::views::reverse(order_)) {
                const Operation& operation = control_[id];
                if (operation.isOutput())
                    versions_[id].emplace(shared_, none);
                for (const auto& [layout, version] : versions_[id])
                    for (size_t at = 0; at < operation.operands.size(); ++at) {
                        const bool isNew = versions_[operation.operands[at]]
                                               .emplace(operandLayout(id, layout, at), none)
                                               .second;
                        wantsMore = wantsMore || (isNew && operation.kind == Kind::Carry && at == 1);
                    }
            }
        for (int id : order_)
            makeVersions(id);
        for (const auto& [id, layout] : nextValues_)
            control_[id].operands[1] = versions_[control_[id].operands[1]].at(layout);
        control_[ControlGraph::root].body = std::move(body_);
    }

private:
    const Layout* sumLayoutBehind(int id) const {
        const int anchor = anchors_[id];
        if (anchor == none || control_[anchor].kind != Kind::Contract)
            return nullptr;
        return &kernel_.products[control_[anchor].product].fragments.sum;
    }

    /// All outputs share one layout, so that the thread which overwrites an element is the one that read it.
    Layout outputLayout() {
        if (!kernel_.plan.threadTile.empty())
            return threadTileLayout(kernel_);
        for (int id : order_)
            if (const Layout* sum = control_[id].isOutput() ? sumLayoutBehind(id) : nullptr)
                return *sum;
        outputAxis_ = contiguousAxisOf(kernel_, leadingAccessOf(kernel_));
        const int bits = runBits(kernel_, outputAxis_);
        return coalescedLayout(kernel_, mainOutputOf(kernel_).axes, {outputAxis_, bits});
    }

    int projected(int layout, AxisSet axes) {
        const auto [entry, isNew] = projections_.try_emplace({layout, axes});
        if (isNew)
            entry->second = kernel_.addLayout(kernel_.layouts[layout].projected(axes));
        return entry->second;
    }

    Layout contractedOperandLayout(const Operation& contract, size_t at) {
        const Product& product = kernel_.products[contract.product];
        const int operand = contract.operands[at];
        if (const Layout* sum = sumLayoutBehind(operand))
            return *sum;
        const OperandPath& path = product.paths[at];
        const int depth = product.depthAxisOf(at);
        if (path.memory == MemoryType::VGPR) {
            Layout whole = product.fragments.slice[at];
            whole.addElements(
                {depth, product.fragments.slices, product.fragments.sliceDepth(kernel_.plan.tile[depth])});
            return whole;
        }
        const int bits = bitsOf(control_[operand].type),
                  inLds = path.order == LdsOrder::KMajor ? depth : product.outerAxisOf(at);
        Grain grain{inLds, bits, inLds, bits};
        if (const int load = anchors_[operand]; load != none) {
            const int axis = contiguousAxisOf(kernel_, control_[load]);
            grain.axis = axis != none && kernel_.plan.tile[axis] > 1 ? axis : inLds;
            grain.bits = bitsOf(control_[load].type);
        }
        if (path.memory == MemoryType::DirectToLDS)
            grain.accessBits = kernel_.target->directLdsBits;
        return coalescedLayout(kernel_, control_[operand].axes, grain);
    }

    /// The layout in which to reduce or carry a value: that of a product or of the outputs, if one has its
    /// axes.
    int settledLayout(int id) {
        const auto [entry, isNew] = settled_.try_emplace(id);
        if (!isNew)
            return entry->second;
        const AxisSet axes = control_[id].axes;
        AxisSet tiled = 0;
        for (int axis : axesIn(axes))
            tiled |= kernel_.plan.tile[axis] > 1 ? only(axis) : 0;
        std::vector<Product> products = kernel_.products;
        if (sumLayoutBehind(id) != nullptr)
            products.insert(products.begin(), kernel_.products[control_[anchors_[id]].product]);
        for (const Product& product : products)
            if ((tiled & ~(only(product.m) | only(product.n))) == 0)
                return entry->second = projected(kernel_.addLayout(product.fragments.sum), axes);
        if ((tiled & kernel_.contractedAxes()) == 0)
            return entry->second = projected(shared_, axes);

        // Reductions along one axis share their loads only if they share a layout.
        Grain grain{axesIn(tiled).back(), bitsOf(control_[id].type)};
        if (const int load = anchors_[id]; load != none && control_[load].kind == Kind::Load)
            if (const int axis = contiguousAxisOf(kernel_, control_[load]); has(tiled, axis))
                grain = {axis, bitsOf(control_[load].type)};
        const int own = kernel_.addLayout(coalescedLayout(kernel_, tiled, grain));
        return entry->second = projected(ownSpaces_.try_emplace(tiled, own).first->second, axes);
    }

    int operandLayout(int id, int layout, size_t at) {
        const Operation& user = control_[id];
        // A ConvertLayout here gives the result of a Carry, and is the only user of it after its loop.
        if (user.kind == Kind::Reduce || user.kind == Kind::ConvertLayout)
            return settledLayout(user.operands[0]);
        if (user.kind == Kind::Carry)
            layout = settledLayout(id);
        if (user.kind == Kind::Contract)
            layout = kernel_.addLayout(contractedOperandLayout(user, at));
        return projected(layout, control_[user.operands[at]].axes);
    }

    /// The layout in which an operation must be done, whichever its users want; or `none`.
    int ownLayout(int id) {
        const Operation& operation = control_[id];
        if (operation.kind == Kind::Carry)
            return settledLayout(id);
        if (operation.kind == Kind::Reduce)
            return projected(settledLayout(operation.operands[0]), operation.axes);
        if (operation.kind == Kind::Contract)
            return kernel_.addLayout(kernel_.products[operation.product].fragments.sum);
        if ((operation.axes & kernel_.contractedAxes()) != 0 ||
            !isTransposing(kernel_, operation, outputAxis_))
            return none;
        const int axis = contiguousAxisOf(kernel_, operation), bits = bitsOf(operation.type);
        if (kernel_.plan.tile[axis] == 1 || kernel_.plan.tile[outputAxis_] == 1)
            return none;
        return kernel_.addLayout(
            coalescedLayout(kernel_, operation.axes, {axis, bits, outputAxis_, bits, 0, true}));
    }

    void makeVersions(int id) {
        if (versions_[id].empty())
            return;
        const Operation& original = control_[id];
        std::optional<Operation> first;
        const auto make = [&](int layout) {
            Operation version = original;
            version.layout = layout;
            for (size_t at = 0; at < version.operands.size(); ++at) {
                const int wanted = operandLayout(id, layout, at);
                if (original.kind == Kind::Carry && at == 1)
                    nextValues_[id] = wanted;
                else
                    version.operands[at] = versions_[original.operands[at]].at(wanted);
            }
            if (first)
                return body_.emplace_back(control_.add(std::move(version)));
            first = std::move(version);
            return body_.emplace_back(id);
        };

        const int own = ownLayout(id);
        if (own != none)
            make(own);
        for (auto& [layout, version] : versions_[id]) {
            if (own == none)
                version = make(layout);
            else if (layout == projected(own, original.axes))
                version = id;
            else
                version = body_.emplace_back(control_.add({.kind = Kind::ConvertLayout,
                                                           .type = original.type,
                                                           .operands = {id},
                                                           .axes = original.axes,
                                                           .tag = original.tag,
                                                           .layout = layout}));
        }
        control_[id] = std::move(first).value();
    }

    Kernel& kernel_;
    ControlGraph& control_;
    std::vector<int> order_, anchors_, body_;
    std::vector<std::map<int, int>> versions_; ///< for each operation, by layout
    std::map<std::pair<int, AxisSet>, int> projections_;
    std::map<int, int> settled_, nextValues_; ///< layouts, by operation
    std::map<AxisSet, int> ownSpaces_;
    int shared_ = none;
    int outputAxis_ = none; ///< along which the outputs' layout is coalesced, if it is
};

} // namespace

void assignLayouts(Kernel& kernel) {
    for (int id : kernel.control.operations(Kind::Reduce)) {
        constexpr double mostInThread = 512;
        double elements = 1;
        for (int axis : axesIn(kernel.control[kernel.control[id].operands[0]].axes))
            elements *= kernel.plan.tile[axis];
        if (elements > mostInThread * kernel.workgroupSize())
            fail<OutOfResources>("{} needs {} elements at once", kernel.describe(id), elements);
    }
    LayoutAssigner(kernel).run();
    gatherOutput(kernel);
}

} // namespace roller::passes
