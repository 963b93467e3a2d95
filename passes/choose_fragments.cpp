#include "passes/editing.hpp"
#include "passes/fragments.hpp"
#include "passes/operand_paths.hpp"
#include "passes/operands_in_lds.hpp"
#include "passes/passes.hpp"

#include "lib/fail.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace roller::passes {
namespace {

using namespace ir;

class FragmentChooser {
public:
    explicit FragmentChooser(Kernel& kernel) : kernel_(kernel), control_(kernel.control) {}

    void run() {
        for (int id : std::vector(control_[ControlGraph::root].body)) {
            if (control_[id].kind == Kind::Contract)
                legalize(control_[id]);
            body_.push_back(id);
        }
        control_[ControlGraph::root].body = std::move(body_);
    }

private:
    const MatrixInstruction& chooseInstruction(const Operation& contract, const ProductTile& tile,
                                               bool isTransposed) const {
        const auto& wanted = kernel_.plan.matrixInstruction;
        const auto candidates = instructionsFor(kernel_, kernel_.plan, contract, isTransposed);
        std::vector<std::string> choices;
        for (const MatrixInstruction* instruction : candidates) {
            const std::array shape = shapeOf(instruction);
            if (tile.waves % instruction->waves != 0)
                continue;
            // The planner names the instructions that read LDS, since the rest of the plan must suit them.
            const bool isDefault =
                (!instruction->name.empty() && !instruction->readsLds) || candidates.size() == 1;
            // In a Command's own loop, it names the widest that any product needs.
            const bool isNarrower = wanted && instruction->readsLds && kernel_.stepAxes() != 0 &&
                                    shape[0] < (*wanted)[0] && shape[1] == (*wanted)[1] &&
                                    shape[2] == (*wanted)[2];
            if (fitsIn(tile.sizes, *instruction) && (wanted ? shape == *wanted || isNarrower : isDefault))
                return *instruction;
            choices.push_back(
                fmt::format("{}{}", fmt::join(shape, "x"),
                            instruction->name.empty() ? " (plain arithmetic, on request)" : ""));
        }
        const Product& product = kernel_.products[contract.product];
        const std::vector<int>& sizes = kernel_.plan.tile;
        fail<ParameterError>("{} has the tile {}x{}x{}{}; on {}, a tile of {} times {} must be a multiple of "
                             "its matrix instruction, which is one of {}",
                             describe(nodesOf(kernel_.command), contract.tag), sizes[product.m],
                             sizes[product.n], sizes[product.k],
                             wanted ? fmt::format(" and the instruction {}", fmt::join(*wanted, "x")) : "",
                             toString(kernel_.target->target), toString(control_[contract.operands[0]].type),
                             toString(control_[contract.operands[1]].type), fmt::join(choices, ", "));
    }

    ProductTile tileOf(const Product& product) {
        ProductTile tile{.axes = {product.n, product.m, product.k},
                         .waves = kernel_.workgroupSize() / kernel_.target->waveSize};
        if (rowAxisOf(kernel_, product) == product.m)
            std::swap(tile.axes[0], tile.axes[1]);
        std::ranges::transform(tile.axes, tile.sizes.begin(),
                               [&](int axis) { return kernel_.plan.tile[axis]; });

        int bits = narrowestBits(kernel_, Kind::Store, tile.axes[0]);
        for (int id : control_.operations(Kind::Contract))
            if (kernel_.products[control_[id].product].k == tile.axes[0])
                bits = bitsOf(control_[control_[id].operands[0]].type);
        tile.rowRun = kernel_.target->accessBits / bits;
        tile.shortestRowRun = 8 / std::gcd(bits, 8);

        // If no wave needs another's part of an inner sum, that can stay in its registers.
        for (const Product& inner : kernel_.products)
            if (kernel_.axes[inner.m].isContracted != kernel_.axes[inner.n].isContracted)
                tile.preferredAxis = kernel_.axes[inner.m].isContracted ? inner.n : inner.m;
        return tile;
    }

    int add(Operation operation) { return body_.emplace_back(control_.add(std::move(operation))); }

    int converted(int value, DataType type) {
        const Operation& source = control_[value];
        if (source.type == type)
            return value;
        const auto [entry, isNew] = conversions_.try_emplace({value, type});
        if (isNew)
            entry->second = add({.kind = Kind::Assign,
                                 .type = type,
                                 .operands = {value},
                                 .axes = source.axes,
                                 .tag = source.tag,
                                 .arith = Arith::Convert});
        return entry->second;
    }

    bool isPowerOfTwoScale(int value) const {
        const Operation& source = control_[value];
        if (source.kind != Kind::Assign || source.arith != Arith::Convert || source.type != DataType::Float)
            return false;
        const Operation& stored = control_[source.operands[0]];
        return stored.kind == Kind::Load && stored.type == DataType::E8M0;
    }

    bool isZeroPastEnd(int value, int axis) {
        Operation& source = control_[value];
        if (source.kind == Kind::Assign && source.arith == Arith::Convert)
            return isSigned(source.type) && isZeroPastEnd(source.operands[0], axis);
        // Past the end, a scale is a tiny number or that of an element inside. If that is NaN, so is the sum.
        for (size_t at = 0; source.kind == Kind::Assign && source.arith == Arith::Mul && at < 2; ++at)
            if (isPowerOfTwoScale(source.operands[at]))
                return isZeroPastEnd(source.operands[1 - at], axis);
        if (source.kind != Kind::Load || source.type == DataType::E8M0)
            return false;
        if (const auto stride = strideAlong(kernel_, source, axis))
            return *stride != Index{};

        return source.givesZeros = true;
    }

    int masked(int value, int axis) {
        if (kernel_.hasWholeTiles(axis) || isZeroPastEnd(value, axis))
            return value;
        const Operation& source = control_[value];
        const auto [entry, isNew] = masks_.try_emplace({value, axis});
        if (isNew) {
            const int isInside = add({.kind = Kind::Coordinate, .axes = only(axis), .tag = source.tag});
            const int zero = add({.kind = Kind::Constant, .type = source.type, .tag = source.tag});
            entry->second = add({.kind = Kind::Assign,
                                 .type = source.type,
                                 .operands = {isInside, value, zero},
                                 .axes = source.axes | only(axis),
                                 .tag = source.tag,
                                 .arith = Arith::Select});
        }
        return entry->second;
    }

    void legalize(Operation& contract) {
        Product& product = kernel_.products[contract.product];
        ProductTile tile = tileOf(product);
        const bool isTransposed = tile.axes[0] == product.n;
        const MatrixInstruction& instruction = chooseInstruction(contract, tile, isTransposed);
        const size_t first = isTransposed ? 1 : 0, second = 1 - first;
        contract.operands[first] = masked(converted(contract.operands[first], instruction.aType), product.k);
        contract.operands[second] =
            masked(converted(contract.operands[second], instruction.bType), product.k);
        tile.blockAxis = product.blocks;
        if (tile.blockAxis != none) {
            tile.block = kernel_.axes[product.blocks].block;
            kernel_.plan.tile[product.blocks] = kernel_.plan.tile[product.k] / tile.block;
        }

        const OperandRuns runs = chooseOperandPaths(kernel_, contract, instruction);
        tile.operandRuns = {runs.outer[first], runs.outer[second]};
        tile.depthRun = runs.depth;
        tile.isInRegisters = {product.paths[first].memory == MemoryType::VGPR,
                              product.paths[second].memory == MemoryType::VGPR};
        if (std::ranges::max(kernel_.products, {}, &Product::height).height == 1 && kernel_.stepAxes() == 0 &&
            control_.operations(Kind::Reduce).empty())
            tile.mostDepthWaves = mostDepthWaves(instruction, tile.sizes[0] * tile.sizes[1] *
                                                                  static_cast<int>(kernel_.products.size()));
        // Transposing reads fetch 64 bits a lane, and only consecutive rows fill the banks with those.
        if (product.paths[first].order == LdsOrder::TransposingReads)
            tile.rowRun = 1;
        if (instruction.readsLds)
            chooseFragmentsInLds(kernel_, product, instruction, tile, first);
        else
            product.fragments = fragmentsOf(*kernel_.target, instruction, tile);
        product.fragments.isTransposed = isTransposed;
        for (size_t at = 0; isTransposed && at < product.fragments.slice.size(); at += 2)
            std::swap(product.fragments.slice[at], product.fragments.slice[at + 1]);
    }

    Kernel& kernel_;
    ControlGraph& control_;
    std::vector<int> body_;
    std::map<std::pair<int, DataType>, int> conversions_;
    std::map<std::pair<int, int>, int> masks_;
};

} // namespace

void chooseFragments(Kernel& kernel) {
    FragmentChooser(kernel).run();
}

} // namespace roller::passes
