// Optional choices of how a Command is compiled and launched. roller picks whatever is left open.
#pragma once

#include <roller/operations.hpp>

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <vector>

namespace roller {

enum class LayoutType : uint8_t { ROW_MAJOR, COLUMN_MAJOR, MATRIX_A, MATRIX_B, MATRIX_ACCUMULATOR };

/// Where an operand of a product goes on its way from memory.
enum class MemoryType : uint8_t {
    Automatic,
    VGPR,        ///< straight into the registers that use it
    LDS,         ///< through registers into LDS, where the waves share it
    DirectToLDS, ///< into LDS without passing through registers
    WAVE = VGPR,
    WAVE_LDS = LDS,
    WAVE_Direct2LDS = DirectToLDS,
};

/// Which of an operand's elements are neighbours in LDS.
enum class LdsOrder : uint8_t {
    Automatic,
    KMajor,           ///< those along k
    TileMajor,        ///< those along m or n; wide reads are then repacked in registers
    TransposingReads, ///< the same, but the reads transpose them (gfx950, 8- and 16-bit types)
};

/// How bank conflicts are avoided.
enum class LdsSkew : uint8_t { Automatic, Swizzle, Padding };

struct OperandPath {
    MemoryType memory = MemoryType::Automatic;
    LdsOrder order = LdsOrder::Automatic;
    LdsSkew skew = LdsSkew::Automatic;
    auto operator<=>(const OperandPath&) const = default;
};

/// How the sum along k is shared among workgroups. Partial sums go through a workspace, and a further kernel
/// adds them in a fixed order.
enum class Split : uint8_t {
    Automatic,
    None,
    SplitK,  ///< every tile, into equal parts
    StreamK, ///< the tiles that would not fill the card's last round, evenly over all compute units
};

namespace KernelGraph::CoordinateGraph {

/// The part of a tensor that one workgroup handles at a time.
struct MacroTile {
    /// `subTileSizes` is each thread's part for ROW_MAJOR and COLUMN_MAJOR, and the matrix instruction's
    /// m, n and k for the MATRIX_ layouts. It may be empty.
    MacroTile(std::vector<int> sizes, LayoutType layoutType, std::vector<int> subTileSizes = {},
              MemoryType memoryType = MemoryType::Automatic)
        : sizes(std::move(sizes)), layoutType(layoutType), subTileSizes(std::move(subTileSizes)),
          memoryType(memoryType) {}

    std::vector<int> sizes;
    LayoutType layoutType;
    std::vector<int> subTileSizes;
    MemoryType memoryType;
};

} // namespace KernelGraph::CoordinateGraph

class CommandParameters {
public:
    using MacroTile = KernelGraph::CoordinateGraph::MacroTile;

    /// The workgroup's tile of a product: m, n and k.
    void setTile(std::array<int, 3> sizes) { tile = sizes; }
    void setWaves(int count) { waves = count; }
    /// The m, n and k of the matrix instruction; 8, 8 and 1 for plain multiply-adds.
    void setMatrixInstruction(std::array<int, 3> shape) { matrixInstruction = shape; }
    void setOperandPaths(OperandPath a, OperandPath b) { operandPaths = {a, b}; }
    /// How many steps of the loop along k overlap: 1, 2 (global loads run ahead) or 3 (LDS loads do too).
    void setPipelineDepth(int steps) { pipelineDepth = steps; }
    /// `parts` is the most that one tile is cut into, from 2 to 64.
    void setSplit(Split kind, std::optional<int> parts = {}) {
        split = kind;
        splitParts = parts;
    }
    /// Lets products of Float drop 13 bits of each operand, where that is faster (gfx942).
    void setAllowXf32(bool allowed) { allowXf32 = allowed; }

    /// `tag` is a tensor, or its load or store.
    void setDimensionInfo(Operations::OperationTag tag, const MacroTile& macroTile) {
        macroTiles.insert_or_assign(tag, macroTile);
    }
    void setManualKernelDimension(int dimensions) { kernelDimension = dimensions; }
    void setManualWorkgroupSize(std::array<unsigned, 3> threads) { workgroupSize = threads; }

    std::optional<std::array<int, 3>> tile, matrixInstruction;
    std::optional<int> waves, kernelDimension;
    std::optional<std::array<unsigned, 3>> workgroupSize;
    std::map<Operations::OperationTag, MacroTile> macroTiles;
    std::array<OperandPath, 2> operandPaths{};
    std::optional<int> pipelineDepth, splitParts;
    Split split = Split::Automatic;
    bool allowXf32 = false;
};

namespace Expression {

/// A count that is given at launch.
class Expression {
public:
    explicit Expression(uint64_t value) : value_(value) {}
    uint64_t value() const { return value_; }

private:
    uint64_t value_;
};

using ExpressionPtr = std::shared_ptr<Expression>;

} // namespace Expression

class CommandLaunchParameters {
public:
    /// The threads along each axis of a kernel with manual thread tiles. roller sizes the grid from the
    /// tensors, and refuses a launch for which these counts are too few to cover them.
    void setManualWorkitemCount(std::array<Expression::ExpressionPtr, 3> counts) {
        workitemCount = std::move(counts);
    }

    std::optional<std::array<Expression::ExpressionPtr, 3>> workitemCount;
};

} // namespace roller
