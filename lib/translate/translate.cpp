// From a Command to the two graphs, in two sweeps.
//
// The first goes from the outputs back to the inputs and notes where each value is used: which dimension
// indexes each of its axes. A view only changes those dimensions, so it costs no operation, and a value that
// is used both as it is and transposed is simply computed twice. The second sweep makes one operation for
// each use.
#include "lib/translate/translate.hpp"

#include "lib/fail.hpp"
#include "lib/translate/extents.hpp"
#include "lib/translate/output_axes.hpp"

#include <algorithm>
#include <utility>

namespace roller::ir {
namespace {

struct Use {
    std::vector<int> index; ///< a dimension for each axis of the value
    int element = none;     ///< for a per-element value, the dimension that numbers its user's elements
    auto operator<=>(const Use&) const = default;
};

class Translator {
public:
    explicit Translator(Kernel& kernel)
        : kernel_(kernel), coordinates_(kernel.coordinates), pool_(kernel.pool()),
          nodes_(nodesOf(kernel.command)), extents_(extentsOf(kernel.command, kernel.arguments, pool_)),
          heights_(nodes_.size()), uses_(nodes_.size()) {}

    void run() {
        for (int tag = 0; tag < std::ssize(nodes_); ++tag) {
            for (int operand : nodes_[tag].operands)
                heights_[tag] = std::max(heights_[tag], heights_[operand]);
            heights_[tag] += nodes_[tag].kind == NodeKind::Contract ? 1 : 0;
        }
        addOutputAxes();
        size_t useCount = 0;
        for (int tag = static_cast<int>(nodes_.size()) - 1; tag >= 0; --tag) {
            useCount += uses_[tag].size();
            if (useCount > maxOperations)
                fail<LimitError>("the Command needs more than {} operations; split it", maxOperations);
            for (const auto& [use, operation] : uses_[tag])
                for (auto& [operand, operandUse] : operandsOf(tag, use))
                    uses_[operand].emplace(std::move(operandUse), none);
        }
        for (int tag = 0; tag < std::ssize(nodes_); ++tag)
            for (auto& [use, operation] : uses_[tag])
                operation = translate(tag, use);
    }

private:
    void addOutputAxes() {
        const auto outputs = outputAxesOf(nodes_);
        if (outputs.empty())
            fail<CommandError>("the Command stores nothing; add a T_Store_Tiled or T_Store_Linear");
        int rank = 0;
        for (const auto& [tag, axes] : outputs)
            rank = std::max(rank, nodes_[tag].rank());
        const bool hasProducts = std::ranges::max(heights_) > 0;

        for (int axis = 0; axis < rank; ++axis) {
            Index extent;
            std::vector<Index> sizes;
            for (const auto& [tag, axes] : outputs) {
                const auto own = std::ranges::find(axes, axis);
                if (own != axes.end())
                    sizes.push_back(extents_[tag][own - axes.begin()]);
                extent = pool_.max(extent, own != axes.end() ? sizes.back() : pool_.constant(1));
            }
            if (std::ranges::count(sizes, extent) != std::ssize(sizes))
                unevenAxes_ |= only(axis);
            const char letter = "mn"[axis == rank - 1 ? 1 : 0];
            kernel_.addAxis(hasProducts && axis >= rank - 2 ? std::string(1, letter)
                                                            : fmt::format("i{}", axis),
                            extent, false);
        }
        outputAxes_ = only(rank) - 1;
        for (const auto& [tag, axes] : outputs) {
            Use use;
            for (int axis : axes)
                use.index.push_back(kernel_.axes[axis].dimension);
            uses_[tag].emplace(std::move(use), none);
        }
    }

    int axisAt(int dimension) const {
        const auto found = std::ranges::find(kernel_.axes, dimension, &Axis::dimension);
        return found == kernel_.axes.end() ? none : static_cast<int>(found - kernel_.axes.begin());
    }

    /// Products of one height cannot depend on each other, so those of one depth and place share an axis.
    int depthAxisOf(int tag, const Use& use) {
        const Index extent = extents_[nodes_[tag].operands[0]].back();
        std::vector<int> place = use.index;
        std::ranges::sort(place);
        const auto [entry, isNew] = depthAxes_.try_emplace({extent, heights_[tag], place}, none);
        if (isNew)
            entry->second = kernel_.addAxis(
                depthAxes_.size() == 1 ? "k" : fmt::format("k{}", depthAxes_.size()), extent, true);
        return entry->second;
    }

    int elementNumber(int tag, const Use& use) {
        if (nodes_[tag].rank() == 0 && use.element != none)
            return use.element;
        std::vector<CoordinateGraph::Weighted> inputs;
        Index weight = pool_.constant(1);
        for (int axis = nodes_[tag].rank() - 1; axis >= 0; --axis) {
            inputs.push_back({use.index[axis], pool_.mul(weight, isNotOne(extents_[tag][axis], pool_))});
            weight = pool_.mul(weight, extents_[tag][axis]);
        }
        return coordinates_.affine({Role::TensorIndex, "element number"}, inputs);
    }

    std::vector<std::pair<int, Use>> operandsOf(int tag, const Use& use) {
        const Node& node = nodes_[tag];
        std::vector<std::pair<int, Use>> operands;
        const auto add = [&](int operand, const std::vector<int>& index) {
            Use trailing{{index.end() - nodes_[operand].rank(), index.end()}};
            if (nodes_[operand].perElement || (node.kind == NodeKind::Draw && node.perElement))
                trailing.element = elementNumber(tag, use);
            operands.emplace_back(operand, std::move(trailing));
        };
        std::vector<int> index = use.index;
        switch (node.kind) {
        case NodeKind::Arith:
        case NodeKind::Generator:
        case NodeKind::Draw:
            for (int operand : node.operands)
                add(operand, index);
            break;
        case NodeKind::Permute:
            for (int axis = 0; axis < node.rank(); ++axis)
                index[node.permutation[axis]] = use.index[axis];
            [[fallthrough]];
        case NodeKind::Store:
        case NodeKind::Assert: add(node.operands[0], index); break;
        case NodeKind::Spread:
            index[node.axis] = coordinates_.digits(
                index[node.axis],
                {{Role::Digit, "within block", pool_.constant(node.block)}, {Role::TensorIndex, "block"}})[1];
            add(node.operands[0], index);
            break;
        case NodeKind::Contract:
            index.back() = kernel_.axes[depthAxisOf(tag, use)].dimension;
            add(node.operands[0], index);
            index.end()[-2] = std::exchange(index.back(), use.index.back());
            add(node.operands[1], index);
            break;
        default: break;
        }
        return operands;
    }

    int emit(Operation operation) {
        for (int operand : operation.operands)
            operation.axes |= kernel_.control[operand].axes;
        if (operation.dimension != none)
            operation.axes |= kernel_.axesOf(operation.dimension);
        for (int guard : operation.guards)
            operation.axes |= kernel_.axesOf(guard);
        if (operation.kind == Kind::Contract)
            operation.axes &= ~only(kernel_.products[operation.product].k);
        const int id = kernel_.control.add(std::move(operation));
        kernel_.control[ControlGraph::root].body.push_back(id);
        return id;
    }

    int convert(int value, DataType type) {
        return emit({.kind = Kind::Assign,
                     .type = type,
                     .operands = {value},
                     .tag = kernel_.control[value].tag,
                     .arith = Arith::Convert});
    }

    void setAddress(Operation& access, const std::vector<int>& index) {
        const int tensor = access.tensor, rank = nodes_[tensor].rank();
        std::vector<CoordinateGraph::Weighted> inputs;
        std::vector<int> axes;
        const bool feedsNoProduct = std::ranges::all_of(
            index, [&](int position) { return (kernel_.axesOf(position) & ~outputAxes_) == 0; });
        for (int own = 0; own < rank; ++own) {
            const Index size = extents_[tensor][own], counts = isNotOne(size, pool_);
            const Index stride =
                argumentIn(kernel_.arguments, firstSlotOf(kernel_.command, tensor) + 1 + rank + own, pool_);
            int position = index[own];
            axes.push_back(axisAt(position));
            if (access.kind == Kind::Store) {
                inputs.push_back({position, stride});
                continue;
            }
            // The output may have size 1 too, and overwrite this tensor. Threads past its end must not read.
            if (counts == Index{} && axes.back() != none && feedsNoProduct &&
                pool_.rangeOf(kernel_.axes[axes.back()].extent).min <= 1)
                access.axes |= only(axes.back());
            // Where the outputs differ in size, an axis's extent may be more than this tensor has.
            if (counts != Index{} && (kernel_.axesOf(position) & unevenAxes_) != 0) {
                const CoordinateGraph::Label label{Role::TensorIndex, coordinates_[position].name};
                const int used =
                    pool_.is(counts, 1) ? position : coordinates_.affine(label, {{{position, counts}}});
                access.guards.push_back(coordinates_.guard(used, size));
            }
            inputs.push_back({position, pool_.mul(stride, counts)});
        }
        access.dimension = coordinates_.affine({Role::Address, kernel_.nameOf(tensor) + " address"}, inputs);
        kernel_.tensorAxes.emplace(tensor, std::move(axes));
    }

    int load(Operation operation, const Node& node, const Use& use) {
        operation.tensor = node.operands[0];
        const Operation zero{.kind = Kind::Constant, .type = node.type, .tag = operation.tag};
        setAddress(operation, use.index);
        if (std::ranges::count(extents_[operation.tensor], Index{}) > 0)
            return emit(zero);
        if (node.operands.size() > 1) {
            const int gate = node.operands[1], slot = firstSlotOf(kernel_.command, gate);
            if (kernel_.arguments[slot].max == 0)
                return emit(zero);
            if (kernel_.arguments[slot].min == 0) {
                const Index isOpen = pool_.anyBits(pool_.argument(slot), gateBits(nodes_[gate].type));
                const int isClosed =
                    coordinates_.expression({Role::Condition, kernel_.nameOf(gate) + " is zero"}, {},
                                            pool_.sub(pool_.constant(1), isOpen));
                operation.guards.push_back(coordinates_.guard(isClosed, pool_.constant(1)));
            }
        }
        operation.kind = Kind::Load;
        if (node.type != DataType::Bool)
            return emit(std::move(operation));
        operation.type = DataType::UInt8;
        return convert(emit(std::move(operation)), DataType::Bool);
    }

    /// An output runs over every axis, and is guarded where it has fewer elements than that.
    int output(Operation operation, const Use& use) {
        operation.axes = outputAxes_;
        for (int axis : axesIn(outputAxes_)) {
            const Axis& whole = kernel_.axes[axis];
            const auto own = std::ranges::find(use.index, whole.dimension);
            const Index size =
                own == use.index.end() ? pool_.constant(1) : extents_[operation.tag][own - use.index.begin()];
            if (size != whole.extent)
                operation.guards.push_back(coordinates_.guard(whole.dimension, size));
        }
        if (operation.kind == Kind::Store) {
            operation.tensor = nodes_[operation.tag].operands[1];
            setAddress(operation, use.index);
            if (operation.type == DataType::Bool) {
                operation.type = DataType::UInt8;
                operation.operands[0] = convert(operation.operands[0], operation.type);
            }
        }
        return emit(std::move(operation));
    }

    int contract(Operation operation, const Use& use) {
        const Product product{axisAt(use.index.end()[-2]), axisAt(use.index.back()),
                              depthAxisOf(operation.tag, use), heights_[operation.tag]};
        if (product.m == none || product.n == none)
            fail<CommandError>(
                "the result of {} is spread over blocks; store it in a Command of its own first",
                describe(nodes_, operation.tag));
        operation.kind = Kind::Contract;
        operation.axes = only(product.m) | only(product.n);
        operation.product = static_cast<int>(kernel_.products.size());
        kernel_.products.push_back(product);
        return emit(std::move(operation));
    }

    int elementIndex(int tag, const Use& use, DataType type) {
        return emit({.kind = Kind::Coordinate,
                     .type = type,
                     .tag = tag,
                     .dimension = use.element,
                     .isThreadIndex = type == DataType::UInt32});
    }

    int generator(Operation operation, const Node& node, const Use& use) {
        operation.kind = Kind::SeedPRNG;
        operation.bits = static_cast<uint64_t>(node.generator);
        operation.type = nodes_[node.operands[0]].type;
        if (node.generator != GeneratorKind::Lfsr)
            operation.operands.push_back(elementIndex(operation.tag, use, operation.type));
        return emit(std::move(operation));
    }

    int translate(int tag, const Use& use) {
        const Node& node = nodes_[tag];
        Operation operation{.type = node.type, .tag = tag, .arith = node.op};
        for (const auto& [operand, operandUse] : operandsOf(tag, use))
            operation.operands.push_back(uses_[operand].at(operandUse));

        switch (node.kind) {
        case NodeKind::Permute:
        case NodeKind::Spread: return operation.operands[0];
        case NodeKind::Load: return load(std::move(operation), node, use);
        case NodeKind::Contract: return contract(std::move(operation), use);
        case NodeKind::Generator: return generator(std::move(operation), node, use);
        case NodeKind::ThreadIndex: return elementIndex(tag, use, node.type);
        case NodeKind::Store:
        case NodeKind::Assert:
            operation.kind = node.kind == NodeKind::Store ? Kind::Store : Kind::Assert;
            operation.type = kernel_.control[operation.operands[0]].type;
            return output(std::move(operation), use);
        case NodeKind::Constant:
            operation.kind = Kind::Constant;
            operation.bits = node.bits;
            break;
        case NodeKind::LoadScalar:
            operation.kind = Kind::LoadScalar;
            operation.tensor = node.operands[0];
            break;
        case NodeKind::Coordinate:
            operation.kind = Kind::Coordinate;
            operation.dimension =
                coordinates_.affine({Role::TensorIndex, "index"},
                                    {{{use.index[node.axis], isNotOne(extents_[tag][node.axis], pool_)}}});
            break;
        case NodeKind::Draw:
            operation.kind = Kind::RandomNumber;
            operation.bits = node.ordinal;
            break;
        case NodeKind::Arith: operation.kind = Kind::Assign; break;
        default: bug("{} is used as a value", describe(nodes_, tag));
        }
        return emit(std::move(operation));
    }

    Kernel& kernel_;
    CoordinateGraph& coordinates_;
    IndexPool& pool_;
    std::span<const Node> nodes_;
    std::vector<std::vector<Index>> extents_;
    std::vector<int> heights_;
    std::vector<std::map<Use, int>> uses_; ///< by tag, with the operation for each
    std::map<std::tuple<Index, int, std::vector<int>>, int> depthAxes_;
    AxisSet outputAxes_ = 0, unevenAxes_ = 0;
};

} // namespace

Kernel translate(const Command& command, ArgumentClass arguments) {
    requireClosedLoops(command);
    Kernel kernel{command, std::move(arguments)};
    Translator(kernel).run();
    kernel.control.link();
    return kernel;
}

} // namespace roller::ir
