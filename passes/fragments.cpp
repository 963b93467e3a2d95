// An instruction fixes which lane and register meet which, but not which row or depth of the tile they stand
// for. That freedom makes accesses wide. With a 16x16x16 instruction a lane has runs of 4 in depth, 64 bits
// of f16. Interleaving two instructions,
//     depth = (4 registers) + 4 * (2 instructions) + 8 * (4 groups of lanes),
// gives it runs of 8, which one 128-bit read fetches. The same, applied to the rows of the sum, gives 128-bit
// stores with no trip through LDS.
#include "passes/fragments.hpp"

#include "lib/formats/format.hpp"
#include "passes/editing.hpp"

#include <algorithm>
#include <numeric>

namespace roller::passes {
namespace {

using namespace ir;
using enum MatrixInstruction::Axis;

/// Subnormals must become normal values, since some matrix instructions flush them.
bool holdsExactly(DataType wide, DataType narrow) {
    if (wide == narrow || !isFloat(wide) || !isFloat(narrow))
        return wide == narrow || (wide == DataType::Int32 && isInteger(narrow));
    const FloatFormat &to = formatOf(wide), &from = formatOf(narrow);
    return bitsOf(wide) >= 32
               ? bitsOf(wide) > bitsOf(narrow)
               : to.mantissaBits >= from.mantissaBits && to.maxExponent() >= from.maxExponent() &&
                     to.minExponent() <= from.minExponent() - from.mantissaBits;
}

/// How many consecutive elements along `axis` each lane holds.
int runOf(const Layout& fragment, int axis) {
    int run = 1;
    for (const Digit& digit : fragment.elements)
        if (digit.axis == axis && digit.weight == run)
            run *= digit.extent;
    return run;
}

/// Makes room along an axis for `factor` interleaved fragments, above runs of `run`.
struct Interleave {
    int run = 1, factor = 1;
};

/// An instruction's fragment, on the tile's axes.
Layout place(const Layout& fragment, const std::array<int, 3>& axes,
             const std::array<Interleave, 3>& interleaves) {
    Layout result;
    const auto add = [&](Digit digit, void (Layout::*append)(Digit)) {
        if (digit.axis < 0)
            return (result.*append)(digit);
        const auto [run, factor] = interleaves[digit.axis];
        const int below = digit.weight < run ? std::min(digit.extent, run / digit.weight) : 1;
        (result.*append)({axes[digit.axis], below, digit.weight});
        (result.*append)({axes[digit.axis], digit.extent / below, digit.weight * below * factor});
    };
    for (const Digit& digit : fragment.elements)
        add(digit, &Layout::addElements);
    for (const Digit& digit : fragment.threads)
        add(digit, &Layout::addThreads);
    return result;
}

/// The waves that shared the depth share out the sum instead, but leave each lane its shortest run of rows.
Layout sharedOut(const Layout& waveSums, const ProductTile& tile) {
    std::vector<Digit> offered = waveSums.elements;
    std::ranges::sort(offered, std::greater(),
                      [&](Digit digit) { return std::pair(digit.axis != tile.axes[row], digit.weight); });
    Layout result{.elements = waveSums.elements};
    for (Digit digit : waveSums.threads) {
        if (digit.axis == tile.axes[depth]) {
            for (const Digit& element : offered)
                if (digit.extent % element.extent == 0 &&
                    (element.axis != tile.axes[row] || element.weight >= tile.shortestRowRun)) {
                    result.addThreads(element);
                    std::erase(result.elements, element);
                    digit.extent /= element.extent;
                }
            digit.axis = Digit::idle;
        }
        result.addThreads(digit);
    }
    return result;
}

} // namespace

int rowAxisOf(Kernel& kernel, const Product& product) {
    const int contiguous = contiguousAxisOf(kernel, mainOutputOf(kernel));
    const auto merit = [&](int axis) {
        return kernel.axes[axis].isContracted ? 2 : axis == contiguous ? 1 : 0;
    };
    return merit(product.m) > merit(product.n) ? product.m : product.n;
}

std::vector<const MatrixInstruction*> instructionsFor(const Kernel& kernel, const Plan& plan,
                                                      const Operation& contract, bool isTransposed) {
    const TargetDescription& target = *kernel.target;
    const DataType a = kernel.control[contract.operands[isTransposed ? 1 : 0]].type;
    const DataType b = kernel.control[contract.operands[isTransposed ? 0 : 1]].type;
    const bool isScaled = contract.operands.size() > 2;
    // An instruction that reads LDS takes whole matrices.
    const Product& product = kernel.products[contract.product];
    const auto isMatrix = [&](size_t at) {
        const AxisSet axes = kernel.control[contract.operands[at]].axes;
        return has(axes, product.outerAxisOf(at)) && has(axes, product.k);
    };
    std::vector<const MatrixInstruction*> found;
    enum Family : uint8_t { inRegisters, inLds, plain };
    const auto collect = [&](DataType first, DataType second, Family family) {
        const size_t before = found.size();
        for (const MatrixInstruction& instruction : target.matrixInstructions)
            if (instruction.aType == first && instruction.bType == second &&
                instruction.sumType == contract.type &&
                (instruction.name.empty() ? plain
                 : instruction.readsLds   ? inLds
                                          : inRegisters) == family &&
                (plan.allowXf32 || !instruction.dropsBits) &&
                (!isScaled || !instruction.scaledName.empty()) &&
                (!instruction.readsLds || (isMatrix(0) && isMatrix(1))))
                found.push_back(&instruction);
        return found.size() > before;
    };
    using enum DataType;
    for (Family family : {inRegisters, inLds, plain}) {
        // Into LDS, every element is widened by the threads, and Half takes them the fewest steps.
        if (collect(a, b, family) || (family == inLds && holdsExactly(Half, a) && holdsExactly(Half, b) &&
                                      collect(Half, Half, family)))
            continue;
        for (DataType wide : {BFloat16, Half, Float, Double, Int32})
            if (holdsExactly(wide, a) && holdsExactly(wide, b) && collect(wide, wide, family))
                break;
    }
    return found;
}

int mostDepthWaves(const MatrixInstruction& instruction, int sums) {
    constexpr int mostBytes = 32 * 1024;
    return std::max(1, mostBytes / (bitsOf(instruction.sumType) / 8) / sums);
}

WaveGrid waveGridOf(const MatrixInstruction& instruction, const ProductTile& tile) {
    WaveGrid best;
    const auto merit = [&](WaveGrid grid) {
        const int preferred = tile.preferredAxis == tile.axes[row]      ? grid.rows
                              : tile.preferredAxis == tile.axes[column] ? grid.columns
                                                                        : 1;
        const int loaded = (tile.isInRegisters[row] ? tile.sizes[row] * grid.columns : 0) +
                           (tile.isInRegisters[column] ? tile.sizes[column] * grid.rows : 0);
        return std::tuple(grid.count(), preferred, -loaded, -grid.depths,
                          -(tile.sizes[row] / grid.rows + tile.sizes[column] / grid.columns));
    };
    for (int depths = 1; depths <= std::min(tile.waves, tile.mostDepthWaves); ++depths) {
        if (tile.waves % depths != 0 || tile.sizes[depth] / instruction.depths % depths != 0)
            continue;
        for (int rows = 1, waves = tile.waves / depths; rows <= waves; ++rows) {
            if (waves % rows != 0 || tile.sizes[row] / instruction.rows % rows != 0)
                continue;
            const WaveGrid grid{rows, std::gcd(waves / rows, tile.sizes[column] / instruction.columns),
                                depths};
            if (merit(grid) > merit(best))
                best = grid;
        }
    }
    return best;
}

Fragments fragmentsOf(const TargetDescription& target, const MatrixInstruction& instruction,
                      const ProductTile& tile) {
    const WaveGrid waves = waveGridOf(instruction, tile);
    Fragments result{.instruction = &instruction,
                     .rows = tile.sizes[row] / waves.rows / instruction.rows,
                     .columns = tile.sizes[column] / waves.columns / instruction.columns,
                     .depthWaves = waves.depths};
    const int depthCount = tile.sizes[depth] / waves.depths / instruction.depths;
    const int depthRun = runOf(instruction.a, depth);
    result.depthSteps = std::gcd(
        depthCount,
        std::max({1, target.accessBits / bitsOf(instruction.aType) / depthRun, tile.depthRun / depthRun}));
    result.slices = depthCount / result.depthSteps;

    // Interleaving single rows lengthens the sum's runs as well.
    const int rowRun = tile.operandRuns[0] > 1 ? 1 : runOf(instruction.sum, row);
    const int wanted = tile.operandRuns[0] > 1 ? tile.operandRuns[0] : std::max(1, tile.rowRun / rowRun);
    const std::array<Interleave, 3> interleaves{{{rowRun, std::gcd(result.rows, wanted)},
                                                 {1, std::gcd(result.columns, tile.operandRuns[1])},
                                                 {depthRun, result.depthSteps}}};

    const auto build = [&](const Layout& fragment, std::array<int, 3> axes, bool hasRows, bool hasColumns) {
        Layout layout = place(fragment, axes, interleaves);
        if (!(hasRows && hasColumns))
            layout.addElements({axes[depth], result.depthSteps, depthRun});
        const auto repeat = [&](int axis, int count, int size) {
            const auto [run, factor] = interleaves[axis];
            layout.addElements({axes[axis], factor, run});
            layout.addElements({axes[axis], count / factor, size * factor});
        };
        if (hasRows)
            repeat(row, result.rows, instruction.rows);
        if (hasColumns)
            repeat(column, result.columns, instruction.columns);
        layout.addThreads({hasRows ? axes[row] : Digit::copies, waves.rows, tile.sizes[row] / waves.rows});
        layout.addThreads(
            {hasColumns ? axes[column] : Digit::copies, waves.columns, tile.sizes[column] / waves.columns});
        const int waveDepth =
            tile.sizes[depth] / waves.depths / (axes[depth] == tile.blockAxis ? tile.block : 1);
        layout.addThreads({axes[depth], waves.depths, hasRows && hasColumns ? 1 : waveDepth});
        layout.addThreads({Digit::idle, tile.waves / waves.count()});
        return layout;
    };
    result.slice = {build(instruction.a, tile.axes, true, false),
                    build(instruction.b, tile.axes, false, true)};
    result.waveSums = build(instruction.sum, tile.axes, true, true);
    result.sum = sharedOut(result.waveSums, tile);
    if (tile.blockAxis != none) {
        const std::array axes{tile.axes[row], tile.axes[column], tile.blockAxis};
        result.slice[2] = build(instruction.aScales, axes, true, false);
        result.slice[3] = build(instruction.bScales, axes, false, true);
    }
    return result;
}

} // namespace roller::passes
