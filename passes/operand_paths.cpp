#include "passes/operand_paths.hpp"

#include "passes/editing.hpp"

#include <algorithm>
#include <bit>

namespace roller::passes {
namespace {

using namespace ir;

class PathChooser {
public:
    PathChooser(Kernel& kernel, const Operation& contract, const MatrixInstruction& instruction)
        : kernel_(kernel), contract_(contract), product_(kernel.products[contract.product]),
          instruction_(instruction), anchors_(anchorsOf(kernel)) {}

    OperandPath pathOf(size_t at) {
        OperandPath path = kernel_.plan.operandPaths[contract_.product][at];
        if (instruction_.readsLds)
            return pathInPlace(at, path);
        if (path.memory == MemoryType::DirectToLDS && !canGoDirectly(at))
            path.memory = MemoryType::LDS;
        if (path.memory == MemoryType::Automatic)
            path.memory = MemoryType::LDS;

        // Without registers on the way, LDS can only have memory's order.
        const bool isAcross = runsAcrossDepth(at), isDirect = path.memory == MemoryType::DirectToLDS;
        if (bitsOf(operand(at).type) < 8 || (isDirect && !isAcross))
            path.order = LdsOrder::KMajor;
        else if (path.order == LdsOrder::Automatic || (isDirect && path.order == LdsOrder::KMajor))
            path.order = !isAcross                                    ? LdsOrder::KMajor
                         : canReadTransposed(at)                      ? LdsOrder::TransposingReads
                         : isDirect || bitsOf(operand(at).type) >= 32 ? LdsOrder::TileMajor
                                                                      : LdsOrder::KMajor;
        else if (path.order == LdsOrder::TransposingReads && !canReadTransposed(at))
            path.order = LdsOrder::TileMajor;
        return path;
    }

    int runOf(size_t at, const OperandPath& path) {
        const bool readsRows =
            path.memory == MemoryType::VGPR ? runsAcrossDepth(at) : path.order == LdsOrder::TileMajor;
        if (readsRows)
            return kernel_.target->accessBits / bitsOf(operand(at).type);
        // One register holds the scales of four rows.
        return product_.blocks != none && path.order != LdsOrder::TransposingReads ? 4 : 1;
    }

    /// A load of fragments takes half a cache line of each row, so the next should take the other half. An
    /// instruction whose operand is two loads does that by itself, and a scaled one fixes each lane's block.
    int depthRunOf(size_t at, const OperandPath& path) {
        const Operation* load = loadBehind(at);
        const int accessBits = kernel_.target->accessBits;
        if (path.memory != MemoryType::VGPR || load == nullptr || runsAcrossDepth(at) ||
            product_.blocks != none ||
            instruction_.a.elementCount() * bitsOf(instruction_.aType) > accessBits)
            return 1;
        return static_cast<int>(std::bit_ceil<unsigned>(2 * accessBits / bitsOf(load->type)));
    }

private:
    const Operation& operand(size_t at) const { return kernel_.control[contract_.operands[at]]; }

    /// The instruction fixes all but the way into LDS, and can transpose only 16-bit elements.
    OperandPath pathInPlace(size_t at, const OperandPath& wanted) {
        const bool isAcross = runsAcrossDepth(at);
        const bool keepsOrder = !isAcross || bitsOf(operand(at).type) == 16;
        const bool isDirect = wanted.memory != MemoryType::LDS && keepsOrder && canGoDirectly(at);
        return {isDirect ? MemoryType::DirectToLDS : MemoryType::LDS,
                isAcross && keepsOrder ? LdsOrder::TileMajor : LdsOrder::KMajor};
    }

    /// The largest one, if there is any.
    const Operation* loadBehind(size_t at) const {
        int anchor = contract_.operands[at];
        while (anchor >= std::ssize(anchors_) ||
               anchors_[anchor] == none) { // Made by this pass, from an older value.
            const Operation& made = kernel_.control[anchor];
            if (made.kind != Kind::Assign)
                return nullptr;
            anchor = made.operands[made.arith == Arith::Select ? 1 : 0];
        }
        const Operation& load = kernel_.control[anchors_[anchor]];
        return load.kind == Kind::Load ? &load : nullptr;
    }

    /// Whether the operand comes from memory that is contiguous along its rows or columns.
    bool runsAcrossDepth(size_t at) {
        const Operation* load = loadBehind(at);
        return load != nullptr && !hasUnitStride(kernel_, *load, product_.k) &&
               hasUnitStride(kernel_, *load, product_.outerAxisOf(at));
    }

    bool canGoDirectly(size_t at) {
        const Operation& load = operand(at);
        const bool isInnermost = product_.height == 1 || instruction_.readsLds;
        return load.kind == Kind::Load && (load.guards.empty() || kernel_.target->directLoadsScatter) &&
               isInnermost && kernel_.target->directLdsBits % bitsOf(load.type) == 0 &&
               (hasUnitStride(kernel_, load, product_.k) || runsAcrossDepth(at));
    }

    bool canReadTransposed(size_t at) const {
        const int bits = bitsOf(operand(at).type);
        const int depthBits = kernel_.plan.tile[product_.k] * bits,
                  laneGroups = kernel_.target->waveSize / instruction_.rows;
        return kernel_.target->hasTransposingReads && (bits == 8 || bits == 16) &&
               depthBits >= 64 * laneGroups && has(operand(at).axes, product_.outerAxisOf(at)) &&
               has(operand(at).axes, product_.k);
    }

    Kernel& kernel_;
    const Operation& contract_;
    const Product& product_;
    const MatrixInstruction& instruction_;
    std::vector<int> anchors_;
};

} // namespace

OperandRuns chooseOperandPaths(Kernel& kernel, const Operation& contract,
                               const MatrixInstruction& instruction) {
    PathChooser chooser(kernel, contract, instruction);
    Product& product = kernel.products[contract.product];
    OperandRuns runs;
    for (size_t at = 0; at < runs.outer.size(); ++at) {
        product.paths[at] = chooser.pathOf(at);
        const bool isInRegisters = product.paths[at].memory == MemoryType::VGPR;
        product.paths[at + 2] = {isInRegisters ? MemoryType::VGPR : MemoryType::LDS, LdsOrder::TileMajor};
        runs.outer[at] = chooser.runOf(at, product.paths[at]);
        runs.depth = std::max(runs.depth, chooser.depthRunOf(at, product.paths[at]));
    }
    return runs;
}

} // namespace roller::passes
