// Tiles for kernels with reductions or loops. Rows that are held decide most of the tile; the rest gives each
// thread enough elements to pay for the exchanges, as long as that leaves the card full.
#include "passes/editing.hpp"
#include "passes/fragments.hpp"
#include "passes/plan/choices.hpp"

#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace roller::passes {
namespace {

using namespace ir;

/// The least of 4, 5, 6 or 7 times a power of two that covers a row; for a short one, just a power of two.
int coverOf(int64_t length) {
    const auto octave = static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(length, 1)));
    return static_cast<int>(roundUp(std::max<int64_t>(length, 1), octave < 512 ? octave : octave / 4));
}

int64_t sizeOf(const Plan& plan, AxisSet axes) {
    int64_t size = 1;
    for (int axis : axesIn(axes))
        size *= std::max(1, plan.tile[axis]);
    return size;
}

/// A power of two, unless whole waves can share the odd factor of a row.
int threadsFor(const Kernel& kernel, const Plan& plan, int inner, int64_t size, int run, int perThread) {
    const int wave = kernel.target->waveSize, most = kernel.target->maxWorkgroupSize;
    const int row = inner != none ? plan.tile[inner] : 1;
    // Along a column, every wave reads the part of every other.
    const bool isColumn = inner != none && !kernel.axes[inner].isContracted && !kernel.axes[inner].isHeld &&
                          kernel.axes[inner].granule == 1;
    if (isColumn)
        perThread = std::max<int>(perThread, static_cast<int>(std::min<int64_t>(size / 4 / wave, 64)));
    int threads = row >> std::countr_zero<unsigned>(row);
    if (row % (threads * wave * run) != 0)
        threads = 1;
    for (threads *= wave;
         2 * threads <= most && size / threads > perThread && size % (2 * threads * run) == 0;)
        threads *= 2;
    return threads;
}

} // namespace

void holdAxes(Kernel& kernel, Plan& plan) {
    for (int number = 0; number < std::ssize(kernel.axes); ++number) {
        const Axis& axis = kernel.axes[number];
        int& tile = plan.tile[number];
        const int64_t longest = kernel.pool().rangeOf(axis.extent).max;
        if (tile != 0 && ((axis.isHeld && tile < longest) || tile % axis.granule != 0))
            fail<ParameterError>("the tile along {} is {}, but a reduction or a loop there needs {} {}",
                                 axis.name, tile, axis.isHeld ? "at least" : "a multiple of",
                                 axis.isHeld ? longest : axis.granule);
        if (tile == 0 && axis.steps)
            tile = 1;
        if (tile == 0 && axis.isHeld)
            tile = roundUp(coverOf(longest), tileStep(kernel, plan, number));
    }
}

void tileReductions(Kernel& kernel, const Job& job, Plan& plan) {
    constexpr int lineBits = 1024;
    const TargetDescription& target = *kernel.target;
    const Operation& leading = leadingAccessOf(kernel, true);
    const int inner = contiguousAxisOf(kernel, leading);
    const int bits = runBits(kernel, inner);
    const int run = job.isGeneral ? 1 : static_cast<int>(std::bit_ceil<unsigned>(target.accessBits / bits));

    double elements = 1;
    for (int axis : axesIn(leading.axes))
        elements *= static_cast<double>(job.extents[axis]);
    const double lanes = 1.0 * job.computeUnits * target.simdsPerUnit * target.waveSize;
    int perThread = std::max(run, 4);
    while (!job.isGeneral && perThread < 32 && elements >= 4 * lanes * perThread)
        perThread *= 2;
    const int threads = plan.threads != 0 ? roundUp(plan.threads, target.waveSize) : 4 * target.waveSize;
    auto wanted = static_cast<int64_t>(std::bit_floor<unsigned>(threads * perThread));

    AxisSet open = 0;
    for (int axis = 0; axis < std::ssize(plan.tile); ++axis)
        if (plan.tile[axis] == 0) {
            open |= only(axis);
            plan.tile[axis] = kernel.axes[axis].granule;
        }
    const auto grow = [&](int axis, AxisSet space, int least, int64_t most) {
        if (!has(open & space, axis))
            return;
        open &= ~only(axis);
        const int granule = std::exchange(plan.tile[axis], 1);
        const auto room = static_cast<int>(
            std::bit_floor<uint64_t>(std::clamp<int64_t>(wanted / sizeOf(plan, space), least, most)));
        plan.tile[axis] = std::max(granule, tileAlong(job.extents[axis], room, 16 * run));
    };
    // Where there are columns enough to fill the card, each lane has its own.
    const AxisSet summed = leading.axes & kernel.contractedAxes();
    for (int axis : axesIn(summed))
        elements /= static_cast<double>(job.extents[axis]);
    if (summed != 0 && !has(summed, inner) && kernel.stepAxes() == 0 && elements >= lanes * run / 8) {
        const int columns = elements >= lanes * run ? threads : target.waveSize;
        plan.threads = plan.threads != 0 ? plan.threads : threads;
        wanted = sizeOf(plan, summed) * static_cast<int64_t>(std::bit_floor<unsigned>(columns * run));
        grow(inner, leading.axes, 1, wanted);
        for (int axis = static_cast<int>(plan.tile.size()) - 1; axis >= 0; --axis)
            grow(axis, has(summed, axis) ? 0 : leading.axes, 1, wanted);
        wanted *= int64_t{job.isGeneral ? 4 : 8} * (threads / columns);
    }
    const int line = static_cast<int>(std::bit_ceil<unsigned>(lineBits / bits));
    const int64_t across = std::max<int64_t>(run, longestRow / sizeOf(plan, leading.axes));
    grow(inner, leading.axes, static_cast<int>(std::min<int64_t>(line, across)),
         job.isGeneral ? std::max(line, threads) : wanted);
    // What is summed in a loop grows before what could go to other workgroups.
    std::vector<AxisSet> spaces{leading.axes & kernel.contractedAxes(), leading.axes,
                                mainOutputOf(kernel).axes};
    for (int id : kernel.control.operations(Kind::Reduce))
        spaces.push_back(kernel.control[kernel.control[id].operands[0]].axes);
    for (AxisSet chosen : spaces)
        for (int axis = static_cast<int>(plan.tile.size()) - 1; axis >= 0; --axis) {
            AxisSet space = has(chosen, axis) ? chosen : 0;
            for (AxisSet other : spaces)
                space = has(space & other, axis) && sizeOf(plan, other) > sizeOf(plan, space) ? other : space;
            grow(axis, space, 1, wanted);
        }
    if (plan.threads == 0)
        plan.threads = threadsFor(kernel, plan, inner, sizeOf(plan, leading.axes), run, perThread);
}

/// A wave has rows of its own, so that the sum of one product can feed the next from its registers.
void tileLoopedProducts(Kernel& kernel, const Job& job, Plan& plan) {
    constexpr int rowsInWave = 32, widest = 128;
    const Product& last = std::ranges::max(kernel.products, {}, &Product::height);
    const auto choose = [&](int axis, int most) {
        if (plan.tile[axis] == 0)
            plan.tile[axis] =
                std::max(tileStep(kernel, plan, axis), tileAlong(job.extents[axis], most, most));
    };
    choose(last.n, widest);
    choose(last.m, job.isGeneral ? 2 * rowsInWave : 4 * rowsInWave);
    // The general variant loads single elements, each with its own address, and a whole block at once.
    if (plan.threads == 0)
        plan.threads = (job.isGeneral ? 8 : 4) * kernel.target->waveSize;
    if (job.isGeneral)
        plan.pipelineDepth = 1;

    // Beside so much arithmetic, each issue slot counts, so the instructions are the largest that a wave
    // fills.
    const int rows = plan.tile[last.m] * kernel.target->waveSize / plan.threads;
    const std::vector<int> contracts = kernel.control.operations(Kind::Contract);
    const auto suitsAll = [&](const MatrixInstruction* row) {
        return std::ranges::all_of(contracts, [&](int id) {
            const Product& product = kernel.products[kernel.control[id].product];
            return std::ranges::count(instructionsFor(kernel, plan, kernel.control[id]), row) > 0 &&
                   plan.tile[product.n] % row->rows == 0 && plan.tile[product.k] % row->depths == 0;
        });
    };
    for (const MatrixInstruction* row : instructionsFor(kernel, plan, kernel.control[contracts[0]]))
        if (!plan.matrixInstruction && !row->readsLds && row->rows == rowsInWave && rows % rowsInWave == 0 &&
            suitsAll(row))
            plan.matrixInstruction = shapeOf(row);

    // What no step changes is loaded once, straight into fragments.
    for (int id : kernel.control.operations(Kind::Contract))
        for (size_t at = 0; at < 2; ++at) {
            const Operation& contract = kernel.control[id];
            MemoryType& memory = plan.operandPaths[contract.product][at].memory;
            if (memory == MemoryType::Automatic && (contract.axes & kernel.stepAxes()) != 0 &&
                (kernel.control[contract.operands[at]].axes & kernel.stepAxes()) == 0)
                memory = MemoryType::VGPR;
        }
}

} // namespace roller::passes
