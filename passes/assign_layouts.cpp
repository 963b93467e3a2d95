// Two sweeps: backwards, to collect the layouts in which each value is wanted; then forwards, to make it in
// each.
#include "passes/coalescing.hpp"
#include "passes/editing.hpp"
#include "passes/passes.hpp"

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

        const int shared = kernel_.addLayout(outputLayout());
        for (int id : std::views::reverse(order_)) {
            if (control_[id].isOutput())
                versions_[id].emplace(shared, none);
            for (const auto& [layout, version] : versions_[id])
                for (size_t at = 0; at < control_[id].operands.size(); ++at)
                    versions_[control_[id].operands[at]].emplace(operandLayout(control_[id], layout, at),
                                                                 none);
        }
        for (int id : order_)
            makeVersions(id);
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
        const Operation& output = mainOutputOf(kernel_);
        outputAxis_ = contiguousAxisOf(kernel_, output);
        const int bits = std::min(narrowestBits(kernel_, Kind::Load, outputAxis_),
                                  narrowestBits(kernel_, Kind::Store, outputAxis_));
        return coalescedLayout(kernel_, output.axes, {outputAxis_, bits});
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

    int operandLayout(const Operation& user, int layout, size_t at) {
        if (user.kind == Kind::Contract)
            layout = kernel_.addLayout(contractedOperandLayout(user, at));
        return projected(layout, control_[user.operands[at]].axes);
    }

    /// The layout in which an operation must be done, whichever its users want; or `none`.
    int ownLayout(const Operation& operation) {
        if (operation.kind == Kind::Contract)
            return kernel_.addLayout(kernel_.products[operation.product].fragments.sum);
        if (!isTransposing(kernel_, operation, outputAxis_))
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
        const Operation original = control_[id];
        bool isFirst = true;
        const auto make = [&](int layout) {
            Operation version = original;
            version.layout = layout;
            for (size_t at = 0; at < version.operands.size(); ++at)
                version.operands[at] =
                    versions_[original.operands[at]].at(operandLayout(original, layout, at));
            if (!std::exchange(isFirst, false))
                return body_.emplace_back(control_.add(std::move(version)));
            control_[id] = std::move(version);
            return body_.emplace_back(id);
        };

        const int own = ownLayout(original);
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
    }

    Kernel& kernel_;
    ControlGraph& control_;
    std::vector<int> order_, anchors_, body_;
    std::vector<std::map<int, int>> versions_; ///< for each operation, by layout
    std::map<std::pair<int, AxisSet>, int> projections_;
    int outputAxis_ = none; ///< along which the outputs' layout is coalesced, if it is
};

} // namespace

void assignLayouts(Kernel& kernel) {
    LayoutAssigner(kernel).run();
}

} // namespace roller::passes
