// Checks the user's parameters and turns them into the fixed part of a plan.
#include "passes/plan/choices.hpp"

#include "lib/fail.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roller::passes {
namespace {

using namespace ir;
using MacroTile = CommandParameters::MacroTile;

constexpr int largestTile = 1 << 16;
constexpr int mostElementsInThread = 1024;

class ParameterReader {
public:
    ParameterReader(Kernel& kernel, Plan& plan)
        : kernel_(kernel), plan_(plan), nodes_(nodesOf(kernel.command)) {}

    void read(const CommandParameters& parameters) {
        plan_.matrixInstruction = parameters.matrixInstruction;
        if ((parameters.tile || parameters.matrixInstruction) && kernel_.products.empty())
            fail<ParameterError>(
                "setTile and setMatrixInstruction are for a Command with a T_Mul; this one has "
                "none, so use setDimensionInfo");
        if (parameters.tile) {
            const Product& last = std::ranges::max(kernel_.products, {}, &Product::height);
            const std::array axes{last.m, last.n, last.k};
            for (size_t at = 0; at < axes.size(); ++at)
                setTile(axes[at], (*parameters.tile)[at], "setTile");
        }
        for (const auto& [tag, macroTile] : parameters.macroTiles)
            readMacroTile(tag.index(), macroTile);
        if (const auto dimensions = parameters.kernelDimension;
            dimensions && (*dimensions < 1 || *dimensions > 3))
            fail<ParameterError>("the kernel dimension is {}; it must be 1, 2 or 3", *dimensions);
        readThreads(parameters);
        readLoop(parameters);
        checkSize();
    }

private:
    void setTile(int axis, int size, std::string_view source) {
        if (size < 1 || size > largestTile)
            fail<ParameterError>("{} gives a tile size of {}; sizes are from 1 to {}", source, size,
                                 largestTile);
        if (plan_.tile[axis] != 0 && plan_.tile[axis] != size)
            fail<ParameterError>(
                "{} gives {} along an axis whose tile is already {}; tensors that share an axis "
                "must have the same tile along it",
                source, size, plan_.tile[axis]);
        const bool isBatch =
            !kernel_.products.empty() && std::ranges::none_of(kernel_.products, [&](const Product& product) {
                return product.m == axis || product.n == axis || product.k == axis;
            });
        if (isBatch && size != 1)
            fail<ParameterError>("{} gives {} along a batch axis; the tile there must be 1", source, size);
        plan_.tile[axis] = size;
        plan_.manualAxes |= only(axis);
    }

    int tensorBehind(int tag) const {
        if (tag < 0 || tag >= std::ssize(nodes_))
            fail<ParameterError>("setDimensionInfo was given tag {}; the Command's tags are 0 to {}", tag,
                                 nodes_.size() - 1);
        const Node& node = nodes_[tag];
        const int tensor = node.kind == NodeKind::Load    ? node.operands[0]
                           : node.kind == NodeKind::Store ? node.operands[1]
                                                          : tag;
        if (nodes_[tensor].kind != NodeKind::Tensor)
            fail<ParameterError>("setDimensionInfo was given {}; it takes a tensor, or its load or store",
                                 describe(nodes_, tag));
        return tensor;
    }

    void readMacroTile(int tag, const MacroTile& tile) {
        const int tensor = tensorBehind(tag);
        const std::string source = "the MacroTile of " + describe(nodes_, tensor);
        const auto used = kernel_.tensorAxes.find(tensor);
        if (used == kernel_.tensorAxes.end())
            return;
        // As in broadcasting, sizes count from the last axis.
        const std::vector<int>& axes = used->second;
        if (tile.sizes.empty() || tile.sizes.size() > axes.size())
            fail<ParameterError>("{} has {} sizes, and the tensor has rank {}; give from 1 to that many",
                                 source, tile.sizes.size(), axes.size());
        if (std::ranges::count(axes, none) > 0)
            fail<ParameterError>("{} cannot apply, since the tensor is spread over blocks, viewed or reduced "
                                 "in parts; give another tensor the tile, or leave it to roller",
                                 source);
        const std::span<const int> tiled = std::span(axes).last(tile.sizes.size());
        for (size_t at = 0; at < tiled.size(); ++at)
            setTile(tiled[at], tile.sizes[at], source);

        if (tile.layoutType == LayoutType::ROW_MAJOR || tile.layoutType == LayoutType::COLUMN_MAJOR)
            readThreadTile(tiled, tile, source);
        else
            readMatrixTile(tensor, tile, source);
    }

    void readThreadTile(std::span<const int> axes, const MacroTile& tile, std::string_view source) {
        if (tile.subTileSizes.empty())
            return;
        if (!kernel_.products.empty())
            fail<ParameterError>(
                "{} has a thread tile; in a Command with a T_Mul the matrix instruction decides "
                "that, so use a MATRIX_ layout type",
                source);
        const bool divides = std::ranges::equal(
            tile.sizes, tile.subTileSizes, [](int whole, int part) { return part > 0 && whole % part == 0; });
        if (!divides)
            fail<ParameterError>(
                "{} is {} with a thread tile of {}; each size of the thread tile must divide the "
                "tile's",
                source, fmt::join(tile.sizes, "x"), fmt::join(tile.subTileSizes, "x"));
        plan_.threadTile.resize(plan_.tile.size());
        for (size_t at = 0; at < axes.size(); ++at) {
            int& size = plan_.threadTile[axes[at]];
            if (size != 0 && size != tile.subTileSizes[at])
                fail<ParameterError>(
                    "{} has a thread tile of {} along an axis where another has {}; they must be "
                    "the same",
                    source, tile.subTileSizes[at], size);
            size = tile.subTileSizes[at];
        }
    }

    bool comesFrom(int value, int tensor) const {
        std::vector<bool> isSource(kernel_.control.idCount());
        for (int id : kernel_.control.operations()) {
            const Operation& operation = kernel_.control[id];
            isSource[id] =
                operation.tensor == tensor ||
                (operation.kind != Kind::Contract &&
                 std::ranges::any_of(operation.operands, [&](int operand) { return isSource[operand]; }));
        }
        return isSource[value];
    }

    void readMatrixTile(int tensor, const MacroTile& tile, std::string_view source) {
        const std::vector<int>& shape = tile.subTileSizes;
        if (kernel_.products.empty())
            fail<ParameterError>("{} has a MATRIX_ layout type, but the Command has no T_Mul", source);
        if (!shape.empty() && shape.size() != 3 && (shape.size() != 4 || shape[3] != 1))
            fail<ParameterError>("{} has the sub-tile {}; give the matrix instruction's m, n and k", source,
                                 fmt::join(shape, "x"));
        if (!shape.empty())
            plan_.matrixInstruction = {shape[0], shape[1], shape[2]};
        for (int id : kernel_.control.operations(Kind::Contract))
            for (size_t at = 0; at < 2; ++at)
                if (comesFrom(kernel_.control[id].operands[at], tensor))
                    plan_.operandPaths[kernel_.control[id].product][at].memory = tile.memoryType;
    }

    void readThreads(const CommandParameters& parameters) {
        const int waveSize = kernel_.target->waveSize, most = kernel_.target->maxWorkgroupSize;
        const auto set = [&](double threads, const std::string& source) {
            if (threads < 1 || threads > most)
                fail<ParameterError>("{} makes {} threads; a workgroup has from 1 to {}, in waves of {}",
                                     source, threads, most, waveSize);
            if (plan_.threads != 0 && plan_.threads != threads)
                fail<ParameterError>("{} makes {} threads, but the other parameters make {}", source, threads,
                                     plan_.threads);
            plan_.threads = static_cast<int>(threads);
        };
        if (!plan_.threadTile.empty()) {
            std::ranges::replace(plan_.tile, 0, 1);
            std::ranges::replace(plan_.threadTile, 0, 1);
            plan_.manualAxes = ~AxisSet{0};
            double threads = 1;
            for (size_t axis = 0; axis < plan_.tile.size(); ++axis) {
                const int along = plan_.tile[axis] / plan_.threadTile[axis];
                threads *= along;
            }
            set(threads, fmt::format("the tile {} with the thread tile {}", fmt::join(plan_.tile, "x"),
                                     fmt::join(plan_.threadTile, "x")));
        }
        if (parameters.waves)
            set(static_cast<double>(*parameters.waves) * waveSize,
                fmt::format("setWaves({})", *parameters.waves));
        if (const auto& size = parameters.workgroupSize)
            set(static_cast<double>((*size)[0]) * (*size)[1] * (*size)[2],
                fmt::format("the workgroup size {}", fmt::join(*size, "x")));
    }

    void readLoop(const CommandParameters& parameters) {
        constexpr int mostParts = 64;
        plan_.allowXf32 = parameters.allowXf32;
        plan_.pipelineDepth = parameters.pipelineDepth.value_or(plan_.pipelineDepth);
        const bool hasRings =
            std::ranges::any_of(kernel_.target->matrixInstructions, &MatrixInstruction::readsLds);
        if (plan_.pipelineDepth < 1 || plan_.pipelineDepth > (hasRings ? 8 : 3))
            fail<ParameterError>("the pipeline depth is {}; it must be {}", plan_.pipelineDepth,
                                 hasRings ? "from 1 to 8" : "1, 2 or 3");
        plan_.split = parameters.split;
        const bool splits = plan_.split == Split::SplitK || plan_.split == Split::StreamK;
        if (splits && !canSplit(kernel_))
            fail<ParameterError>(
                "only a Command whose products all sum along one axis can be split; this one has {}",
                kernel_.products.empty() ? "no T_Mul" : "products along several, a loop or a reduction");
        plan_.splitParts = parameters.splitParts.value_or(1);
        if (parameters.splitParts && (!splits || plan_.splitParts < 2 || plan_.splitParts > mostParts))
            fail<ParameterError>(
                "the split has {} parts; split-K and Stream-K take from 2 to {}, and nothing else takes any",
                plan_.splitParts, mostParts);

        for (const auto& paths : plan_.operandPaths)
            for (const OperandPath& path : paths) {
                if (path.order == LdsOrder::TransposingReads && !kernel_.target->hasTransposingReads)
                    fail<ParameterError>("{} has no transposing LDS reads; choose KMajor or TileMajor",
                                         toString(kernel_.target->target));
                if (path.memory == MemoryType::DirectToLDS && path.skew == LdsSkew::Padding)
                    fail<ParameterError>("loads that go directly to LDS fill it without gaps, so they cannot "
                                         "be padded; choose Swizzle");
            }
    }

    /// Refuses at once a tile that no register file could hold.
    void checkSize() const {
        const int threads = plan_.threads != 0 ? plan_.threads : 4 * kernel_.target->waveSize;
        const auto check = [&](const std::vector<int>& axes) {
            double elements = 1;
            std::vector<int> sizes;
            for (int axis : axes)
                elements *= sizes.emplace_back(std::max(1, plan_.tile[axis]));
            if (elements > static_cast<double>(mostElementsInThread) * threads)
                fail<ParameterError>(
                    "a tile of {} gives each of {} threads {} elements, which do not fit in its "
                    "registers; use a smaller tile or more waves",
                    fmt::join(sizes, "x"), threads, elements / threads);
        };
        check(axesIn((only(static_cast<int>(plan_.tile.size())) - 1) & ~kernel_.contractedAxes()));
        for (const Product& product : kernel_.products)
            for (const std::vector<int>& axes : {std::vector{product.m, product.k}, {product.k, product.n}})
                check(axes);
    }

    Kernel& kernel_;
    Plan& plan_;
    std::span<const Node> nodes_;
};

} // namespace

void applyParameters(Kernel& kernel, const CommandParameters& parameters, Plan& plan) {
    ParameterReader(kernel, plan).read(parameters);
}

} // namespace roller::passes
