// One kernel as the passes see it: the two graphs, and the tables that their nodes refer to.
#pragma once

#include "lib/graph/control.hpp"
#include "lib/graph/coordinates.hpp"
#include "lib/targets/description.hpp"
#include "lib/translate/argument_class.hpp"

#include <roller/error.hpp>
#include <roller/parameters.hpp>

namespace roller::ir {

/// How a Command's own loop steps through an axis. Its members are dimensions, but for the first three.
struct BlockSteps {
    int block = 0;
    Index length;
    int within = none;            ///< the axis that runs through a block
    int begin = none, end = none; ///< of the positions that take part, where the Command gives them
    int isMasked = none;          ///< 1, or rebound to 0 for steps whose positions all take part
};

/// One index of the whole computation. An access that varies along an axis is guarded by the axis's extent.
struct Axis {
    std::string name;
    Index extent;
    int dimension = none; ///< the root of the coordinate graph that stands for it until tiling
    bool isContracted = false;
    /// For an axis that counts blocks of another, and shares its loop: that axis, and the size of a block.
    int leader = none, block = 1;
    bool isHeld = false;               ///< one tile must cover it, so it has no loop
    int granule = 1;                   ///< no tile may cut a block of this many
    int height = 0;                    ///< of a loop: more than that of every loop whose result it needs
    std::optional<BlockSteps> steps{}; ///< if it counts the steps of a Command's own loop

    // Set by tiling.
    int start = none;        ///< the dimension that gives the first index of the current tile
    int isRagged = none;     ///< if set, a dimension that is 0 for the tiles that are known to be whole
    std::vector<int> guards; ///< the dimensions that test an index against the extent
};

/// How the operands and the sum of a contraction lie in the registers of a workgroup.
struct Fragments {
    const MatrixInstruction* instruction = nullptr;
    bool isTransposed = false; ///< the second operand is the instruction's first
    /// An operand's elements are numbered by: the instruction's own, `depthSteps`, then rows or columns.
    /// The sum's: the instruction's own, `rows`, `columns`.
    int depthSteps = 1, rows = 1, columns = 1;
    int depthWaves = 1;          ///< how many waves share the depth tile, each with a run of it
    int slices = 1;              ///< of a wave's depth; one is in registers at a time
    std::array<Layout, 4> slice; ///< the first slice of each operand, and of each one's scales
    /// In the loop, where the waves that share the depth are a digit along it; and once their sums are added.
    Layout waveSums, sum;

    int sliceDepth(int tileDepth) const { return tileDepth / depthWaves / slices; }
};

/// How an operand lies in LDS, for an instruction that reads it there: in swizzled lines of 32, 64 or 128
/// bytes.
struct OperandInLds {
    int lineBytes = 0;
    bool isAcrossDepth = false; ///< a line holds several rows, not several depths
    int panelBytes = 0;         ///< from a line to the one that continues it
};

/// sum[m, n] = Σ a[m, k] b[k, n], for any other axes that the operands have. The operands are a, b, and
/// perhaps a scale for each block of each.
struct Product {
    int m = none, n = none, k = none;
    int height = 1;    ///< 1 more than that of the highest product that it depends on
    int blocks = none; ///< the axis of the scales, if there are any
    Fragments fragments;
    std::array<OperandPath, 4> paths{}; ///< by operand; nothing in them is Automatic but the skew
    std::array<OperandInLds, 2> inLds{};

    /// The operand's axis that is kept, and the one that is summed over.
    int outerAxisOf(size_t operand) const { return operand % 2 == 0 ? m : n; }
    int depthAxisOf(size_t operand) const { return operand < 2 ? k : blocks; }
};

struct Buffer {
    std::string name;
    DataType type{};
    int bytes = 0; ///< of all its copies
    int offset = 0;
    int alignment = 256; ///< a whole line of banks, which the swizzles count from
};

/// The most elements of a row that a workgroup tries to keep in its registers.
inline constexpr int longestRow = 1 << 15;

/// The choices that the passes carry out.
struct Plan {
    std::vector<int> tile; ///< by axis
    int threads = 0;
    std::vector<int> threadTile; ///< by axis; empty unless the user gave one
    AxisSet manualAxes = 0;      ///< those whose tiles the user chose
    std::optional<std::array<int, 3>> matrixInstruction;
    std::vector<std::array<OperandPath, 2>> operandPaths; ///< by product
    int pipelineDepth = 3;
    bool allowXf32 = false;
    Split split = Split::None;
    int splitParts = 1;       ///< the most that one tile's sum is cut into
    int streamWorkgroups = 0; ///< how many share the tiles that Stream-K splits
    int rowLimit = longestRow;
    std::vector<Plan> earlier; ///< for each stage before the last

    bool operator==(const Plan& other) const;
    std::strong_ordering operator<=>(const Plan& other) const;
};

/// A Command with long reductions runs in stages, which pass values on through the workspace.
struct Stage {
    static constexpr int last = -1;
    int number = last;
    int rowLimit = longestRow;
    int count = 1; ///< set by `translate`, which also resolves `last`
};

/// A plan that splits sums runs as several kernels, each lowered from the same graphs.
enum class Part : uint8_t {
    WholeSums,   ///< the tiles that are not split
    PartialSums, ///< writes parts of the others' sums to the workspace
    FinalSums,   ///< adds those, and does all that follows the products
};

/// One of a plan's kernels.
struct Piece {
    Part part = Part::WholeSums;
    int stage = Stage::last;
};

/// Past this many steps of all tiles together nothing is split, so that 32 bits can number them.
inline constexpr int64_t mostSplitSteps = int64_t{1} << 30;

/// What the kernels of a split plan agree on.
struct SplitSums {
    Part part = Part::WholeSums;
    int m = none, n = none, k = none;
    std::vector<int> tile; ///< the plan's; the kernel of the final sums works on pieces of these tiles
    /// Roots that stand, until tiling, for the first workspace slot of this workgroup's sums, the distance to
    /// the next part's, and the number of parts.
    int slot = none, slotStep = none, parts = none;
    int slotBytes = 0;
    Index slots; ///< in the workspace; set by tiling
};

struct Kernel {
    Command command;
    ArgumentClass arguments;
    const TargetDescription* target = nullptr;
    Plan plan;
    SplitSums split;
    Stage stage;
    Index stagedBytes; ///< at the start of the workspace, for all stages

    CoordinateGraph coordinates;
    ControlGraph control;
    std::vector<Axis> axes;
    std::vector<Product> products;
    std::deque<Layout> layouts;
    std::vector<Buffer> buffers;
    /// For each tensor's tag, the axis that each of its own axes follows where it is first used, or `none`.
    std::map<int, std::vector<int>> tensorAxes;

    // Set by tiling.
    int workgroup = none, thread = none; ///< roots of the coordinate graph
    std::map<Index, int> elements;       ///< the roots that number a thread's elements, by their value
    Index workgroupCount;
    int ldsBytes = 0;

    IndexPool& pool() { return coordinates.pool; }
    const IndexPool& pool() const { return coordinates.pool; }
    int addAxis(const std::string& name, Index extent, bool isContracted);
    int addLayout(const Layout& layout);
    const Layout& layoutOf(int operation) const { return layouts[control[operation].layout]; }

    /// Before tiling: the axes that a dimension varies along.
    AxisSet axesOf(int dimension) const;
    AxisSet contractedAxes() const;
    /// Those that count the steps of the Command's own loops.
    AxisSet stepAxes() const;
    /// The guards of an operation that can fail.
    std::vector<Guard> guardsOf(const Operation& operation);
    /// The guard that can fail partway through one of the operation's vectors, if there is one that matters.
    std::optional<Guard> raggedGuardOf(const Operation& operation);
    /// The variable for one of a layout's element digits.
    Index elementDigit(const Layout& layout, int position);
    /// Whether no tile can reach past the end of the axis.
    bool hasWholeTiles(int axis) const;
    /// The launched size of a workgroup: whole waves.
    int workgroupSize() const;

    /// The workspace passes as a tensor, with the tag and the pointer slot after the Command's own.
    int workspaceTag() const { return static_cast<int>(nodesOf(command).size()); }
    int pointerSlotOf(int tensor) const;
    /// The user's name for a tensor or scalar, or one made from its tag.
    std::string nameOf(int tag) const;
    std::string toString(Index index) const;
    /// One line, without the operands: `Load a : f16[m, k]`.
    std::string describe(int operation) const;
};

/// The plan needs more registers or LDS than there are. The message says what holds them.
class OutOfResources : public LimitError {
public:
    using LimitError::LimitError;
};

/// Throws InternalError if the graphs break a rule that every pass must keep.
void validate(const Kernel& kernel);

enum class Graphs : uint8_t { Control, Coordinates, Both };
std::string toDOT(const Kernel& kernel, Graphs which);

} // namespace roller::ir
