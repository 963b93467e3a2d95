// A Command dequantises to Float and multiplies that. The same products come from the stored types, with the
// scales applied by the matrix instruction; or else from BFloat16, which has Float's range and room for 8
// bits.
#include "passes/editing.hpp"
#include "passes/passes.hpp"

#include "lib/formats/convert.hpp"

#include <algorithm>

namespace roller::passes {
namespace {

using namespace ir;

class Narrower {
public:
    explicit Narrower(Kernel& kernel) : kernel_(kernel), control_(kernel.control), target_(*kernel.target) {}

    void run() {
        for (int id : std::vector(control_[ControlGraph::root].body)) {
            if (control_[id].kind == Kind::Contract && isFloat(control_[id].type) &&
                !takeScales(control_[id]))
                narrow(control_[id]);
            body_.push_back(id);
        }
        control_[ControlGraph::root].body = std::move(body_);
    }

private:
    struct Scaled {
        int data = none, scales = none;
    };

    bool isAssign(int id, Arith op) const {
        return control_[id].kind == Kind::Assign && control_[id].arith == op;
    }

    /// The value before any conversions to Float from a narrower float.
    int stored(int id) const {
        while (isAssign(id, Arith::Convert) && control_[id].type == DataType::Float) {
            const DataType from = control_[control_[id].operands[0]].type;
            if (!isFloat(from) || bitsOf(from) > 32)
                break;
            id = control_[id].operands[0];
        }
        return id;
    }

    int add(Operation operation) { return body_.emplace_back(control_.add(std::move(operation))); }

    /// Elements narrower than a byte pass through LDS as they are only in runs that start and end at bytes.
    bool canStayPacked(int id, int depth) {
        const Operation& load = control_[id];
        if (bitsOf(load.type) >= 8)
            return true;
        if (load.kind != Kind::Load || !hasUnitStride(kernel_, load, depth) ||
            kernel_.axesOf(load.dimension) != load.axes)
            return false;
        IndexPool& pool = kernel_.pool();
        const Index rest = pool.sub(kernel_.coordinates.valueOf(load.dimension),
                                    kernel_.coordinates.valueOf(kernel_.axes[depth].dimension));
        return pool.isMultipleOf(pool.mul(rest, bitsOf(load.type)), 8) && load.guards.empty() &&
               pool.isMultipleOf(kernel_.axes[depth].extent, longestVector);
    }

    bool isScalePerBlock(int id, int depth) {
        const Operation& load = control_[id];
        if (load.kind != Kind::Load || load.type != target_.scaleType || !load.guards.empty())
            return false;
        IndexPool& pool = kernel_.pool();
        const Index block = kernel_.coordinates.placeholder(0),
                    within = pool.variable(uses::placeholder, 1, {0, target_.scaleBlock - 1});
        const Index address = pool.substitute(kernel_.coordinates.valueOf(load.dimension),
                                              kernel_.coordinates.valueOf(kernel_.axes[depth].dimension),
                                              pool.add(pool.mul(block, target_.scaleBlock), within));
        return !pool.dependsOn(address, within);
    }

    Scaled asScaled(int id, int depth) {
        if (isAssign(id, Arith::Mul) && control_[id].type == DataType::Float)
            for (size_t side = 0; side < 2; ++side)
                if (const int scales = stored(control_[id].operands[side]); isScalePerBlock(scales, depth))
                    return {stored(control_[id].operands[1 - side]), scales};
        return {stored(id)};
    }

    int blockAxisOf(int depth) {
        std::vector<Axis>& axes = kernel_.axes;
        const int axis = static_cast<int>(std::ranges::find(axes, depth, &Axis::leader) - axes.begin());
        if (axis == std::ssize(axes))
            kernel_.addAxis(axes[depth].name + " block",
                            kernel_.pool().ceilDiv(axes[depth].extent, target_.scaleBlock), true);
        axes[axis].leader = depth;
        axes[axis].block = target_.scaleBlock;
        return axis;
    }

    /// The load of the scales, once for each block. An operand without any is scaled by one.
    int scalesAlong(int load, int depth, int blocks) {
        const auto [entry, isNew] = scales_.try_emplace({load, depth});
        if (!isNew)
            return entry->second;
        if (load == none)
            return entry->second = add({.kind = Kind::Constant,
                                        .type = target_.scaleType,
                                        .bits = fromDouble(target_.scaleType, 1)});
        Operation copy = control_[load];
        const CoordinateGraph::Weighted start{kernel_.axes[blocks].dimension,
                                              kernel_.pool().constant(target_.scaleBlock)};
        CoordinateGraph::Rebinding rebinding{
            {kernel_.axes[depth].dimension,
             kernel_.coordinates.affine({Role::TensorIndex, "block start"}, {&start, 1})}};
        rebind(kernel_, copy, rebinding);
        copy.axes = kernel_.axesOf(copy.dimension);
        return entry->second = add(std::move(copy));
    }

    bool takeScales(Operation& contract) {
        Product& product = kernel_.products[contract.product];
        if (target_.scaleBlock == 0)
            return false;
        const Scaled a = asScaled(contract.operands[0], product.k),
                     b = asScaled(contract.operands[1], product.k);
        const bool hasInstruction =
            std::ranges::any_of(target_.matrixInstructions, [&](const MatrixInstruction& row) {
                return !row.scaledName.empty() && row.aType == control_[a.data].type &&
                       row.bType == control_[b.data].type;
            });
        if (!hasInstruction || !canStayPacked(a.data, product.k) || !canStayPacked(b.data, product.k))
            return false;
        contract.operands = {a.data, b.data};
        if (a.scales != none || b.scales != none) {
            product.blocks = blockAxisOf(product.k);
            for (int scales : {a.scales, b.scales})
                contract.operands.push_back(scalesAlong(scales, product.k, product.blocks));
        }
        return true;
    }

    /// Not counting those that a product by a power of two cannot add.
    int significantBits(int id) const {
        id = stored(id);
        const auto bitsIn = [&](int value) {
            return formatOf(control_[stored(value)].type).mantissaBits + 1;
        };
        if (!isAssign(id, Arith::Mul) || control_[id].type != DataType::Float)
            return bitsIn(id);
        const int a = bitsIn(control_[id].operands[0]), b = bitsIn(control_[id].operands[1]);
        return a == 1 || b == 1 ? a + b - 1 : a + b;
    }

    void narrow(Operation& contract) {
        if (contract.type != DataType::Float)
            return;
        const int room = formatOf(DataType::BFloat16).mantissaBits + 1;
        const bool bothFit =
            significantBits(contract.operands[0]) <= room && significantBits(contract.operands[1]) <= room;
        for (int& operand : contract.operands) {
            operand = stored(operand);
            const Operation& value = control_[operand];
            const bool isTooWide = bothFit && value.type == DataType::Float;
            if (!isTooWide && bitsOf(value.type) >= 8)
                continue;
            const auto [entry, isNew] = narrowed_.try_emplace(operand);
            if (isNew)
                entry->second = add({.kind = Kind::Assign,
                                     .type = DataType::BFloat16,
                                     .operands = {operand},
                                     .axes = value.axes,
                                     .tag = value.tag,
                                     .arith = Arith::Convert});
            operand = entry->second;
        }
    }

    Kernel& kernel_;
    ControlGraph& control_;
    const TargetDescription& target_;
    std::vector<int> body_;
    std::map<int, int> narrowed_;
    std::map<std::pair<int, int>, int> scales_;
};

} // namespace

void narrowOperands(Kernel& kernel) {
    Narrower(kernel).run();
}

} // namespace roller::passes
