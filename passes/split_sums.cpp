// The workspace is an array of slots, each with one tile of every product's sum. The kernel of the partial
// sums stores each part to a slot of its own. The kernel of the final sums loads a tile's parts and adds them
// in order, in place of each product. So no workgroup waits for another, and no slot is read unless this
// launch wrote it.
#include "passes/editing.hpp"
#include "passes/passes.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace roller::passes {
namespace {

using namespace ir;

class SumSplitter {
public:
    explicit SumSplitter(Kernel& kernel)
        : kernel_(kernel), control_(kernel.control), coordinates_(kernel.coordinates), pool_(kernel.pool()),
          split_(kernel.split), contracts_(control_.operations(Kind::Contract)),
          outputAxes_(mainOutputOf(kernel).axes),
          inner_(contiguousAxisOf(kernel, mainOutputOf(kernel)) == split_.m ? split_.m : split_.n),
          outer_(split_.m + split_.n - inner_) {
        for (auto [root, name] :
             {std::pair(&split_.slot, "slot"), {&split_.slotStep, "slot step"}, {&split_.parts, "parts"}})
            *root = coordinates_.addRoot(
                {Role::Digit, name},
                pool_.variable(uses::workgroup, 1 + coordinates_.graph().idCount(), {0, mostSplitSteps}));
        int bytes = 0; // of the widest sum, which serves for all
        for (int id : contracts_)
            bytes = std::max(bytes, bitsOf(control_[id].type) / 8);
        split_.slotBytes =
            split_.tile[inner_] * split_.tile[outer_] * bytes * static_cast<int>(contracts_.size());
        kernel.tensorAxes[kernel.workspaceTag()] = {outer_, inner_};
    }

    void storePartialSums() {
        std::vector<int>& body = control_[ControlGraph::root].body;
        std::erase_if(body, [&](int id) { return control_[id].isOutput(); });
        for (int id : contracts_) {
            Operation store = access(Kind::Store, id, 0);
            store.operands = {id};
            body.push_back(control_.add(std::move(store)));
        }
    }

    void loadPartialSums() {
        std::vector<int> body;
        for (int id : control_[ControlGraph::root].body) {
            if (control_[id].kind == Kind::Contract)
                replaceBySum(id, body);
            body.push_back(id);
        }
        control_[ControlGraph::root].body = std::move(body);
        kernel_.products.clear();

        // Small pieces of tiles, so that even a few tiles keep many compute units busy.
        // A thread holds all parts of its elements at once.
        constexpr int threads = 256, bytesInThread = 512;
        Plan& plan = kernel_.plan;
        const int elementBytes = plan.splitParts * split_.slotBytes / (plan.tile[inner_] * plan.tile[outer_]);
        const int elementsInThread =
            static_cast<int>(std::bit_floor<unsigned>(std::clamp(bytesInThread / elementBytes, 1, 4)));
        plan.tile[inner_] &= -plan.tile[inner_]; // Only a power of two shares out evenly.
        plan.tile[outer_] =
            std::gcd(plan.tile[outer_], static_cast<int>(std::bit_floor<unsigned>(
                                            std::max(1, threads * elementsInThread / plan.tile[inner_]))));
        // Accesses have no guard along an axis of one element, so further rows would read the first again.
        if (pool_.is(kernel_.axes[outer_].extent, 1))
            plan.tile[outer_] = 1;
        plan.threads = std::clamp(static_cast<int>(std::bit_floor<unsigned>(
                                      plan.tile[inner_] * plan.tile[outer_] / elementsInThread)),
                                  kernel_.target->waveSize, threads);
    }

private:
    int withinTile(int axis) {
        const Index tile = pool_.constant(split_.tile[axis]);
        return coordinates_.digits(
            kernel_.axes[axis].dimension,
            {{Role::TileIndex, kernel_.axes[axis].name + " in slot", tile}, {Role::Digit, "tile"}})[0];
    }

    Operation access(Kind kind, int contract, int part) {
        const DataType type = control_[contract].type;
        const int64_t slotSize = split_.slotBytes * 8 / bitsOf(type);
        const int64_t position = std::ranges::find(contracts_, contract) - contracts_.begin();
        const std::array<CoordinateGraph::Weighted, 4> inputs{
            {{split_.slot, pool_.constant(slotSize)},
             {split_.slotStep, pool_.constant(part * slotSize)},
             {withinTile(outer_), pool_.constant(split_.tile[inner_])},
             {withinTile(inner_), pool_.constant(1)}}};
        return {.kind = kind,
                .type = type,
                .axes = kind == Kind::Store ? outputAxes_ : control_[contract].axes,
                .tag = control_[contract].tag,
                .dimension = coordinates_.affine({Role::Address, "workspace address"}, inputs,
                                                 pool_.add(pool_.div(kernel_.stagedBytes, bitsOf(type) / 8),
                                                           position * slotSize / std::ssize(contracts_))),
                .tensor = kernel_.workspaceTag()};
    }

    void replaceBySum(int contract, std::vector<int>& body) {
        Operation sum{.kind = Kind::Assign,
                      .type = control_[contract].type,
                      .axes = control_[contract].axes,
                      .tag = control_[contract].tag};
        for (int part = 0; part < kernel_.plan.splitParts; ++part) {
            Operation load = access(Kind::Load, contract, part);
            load.isPrefetch = true; // Otherwise a wave may wait for each part before it asks for the next.
            const CoordinateGraph::Weighted parts{split_.parts, pool_.constant(-1)};
            if (part > 0)
                load.guards.push_back(coordinates_.guard(
                    coordinates_.affine({Role::Digit, "part - parts"}, {&parts, 1}, pool_.constant(part)),
                    {}));
            if (sum.operands.size() == 2)
                sum.operands = {body.emplace_back(control_.add(sum))};
            sum.operands.push_back(body.emplace_back(control_.add(std::move(load))));
        }
        control_[contract] = std::move(sum);
    }

    Kernel& kernel_;
    ControlGraph& control_;
    CoordinateGraph& coordinates_;
    IndexPool& pool_;
    SplitSums& split_;
    std::vector<int> contracts_;
    AxisSet outputAxes_;
    int inner_, outer_;
};

} // namespace

void splitSums(Kernel& kernel) {
    const Product& product = kernel.products[0];
    kernel.split = {kernel.split.part, product.m, product.n, product.k, kernel.plan.tile};
    if (kernel.split.part == Part::PartialSums)
        SumSplitter(kernel).storePartialSums();
    else if (kernel.split.part == Part::FinalSums)
        SumSplitter(kernel).loadPartialSums();
}

} // namespace roller::passes
