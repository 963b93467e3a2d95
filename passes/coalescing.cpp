#include "passes/coalescing.hpp"

#include "lib/integers.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace roller::passes {

using namespace ir;

Layout coalescedLayout(const Kernel& kernel, AxisSet axes, const Grain& grain) {
    const std::vector<int>& tile = kernel.plan.tile;
    std::vector<int> order = axesIn(axes);
    std::ranges::reverse(order);
    std::ranges::stable_sort(order, {}, [&](int axis) {
        const bool isReduced =
            kernel.products.empty() &&
            (kernel.axes[axis].isContracted || kernel.axes[axis].isHeld || kernel.axes[axis].granule > 1);
        return axis == grain.axis ? 0 : axis == grain.nextAxis ? 1 : isReduced ? 3 : 2;
    });
    int threads = kernel.workgroupSize(), size = 1;
    for (int axis : order)
        size *= tile[axis];

    // Runs shrink until every thread has work, and until a block is about square.
    const int accessBits = grain.accessBits != 0 ? grain.accessBits : kernel.target->accessBits;
    const auto longestRun = [&](int axis, int bits) {
        return has(axes, axis)
                   ? std::gcd(tile[axis], static_cast<int>(std::bit_ceil<unsigned>(accessBits / bits)))
                   : 1;
    };
    int run = longestRun(grain.axis, grain.bits);
    int nextRun = grain.nextAxis == grain.axis ? 1 : longestRun(grain.nextAxis, grain.nextBits);
    const auto isEven = [&](int block) {
        return size % block == 0 && size / block % std::gcd(threads, size) == 0;
    };
    // A load of two words takes as long as one of four, but a load of one takes a quarter. So where a block
    // is too small for both long loads and stores of two words, it has loads of one.
    if (const int word = 32 / grain.bits; !grain.keepsRun && nextRun > 1 && word > 1 && word < run &&
                                          run % word == 0 && !isEven(run * nextRun / 2) &&
                                          isEven(word * nextRun))
        run = word;
    while (size / run / nextRun % std::gcd(threads, size) != 0) {
        if (nextRun > 1 && (nextRun >= run || nextRun * grain.nextBits > 32 || run * grain.bits <= 32))
            nextRun /= 2;
        else if (run * grain.bits > 32 && run * grain.bits % 16 == 0)
            run /= 2;
        else
            break;
    }

    constexpr int lineBits = 1024;
    Layout layout;
    std::vector<int> covered(tile.size(), 1);
    const auto take = [&](int axis, int extent) {
        return Digit{axis, extent, std::exchange(covered[axis], covered[axis] * extent)};
    };
    if (run > 1)
        layout.addElements(take(grain.axis, run));
    if (nextRun > 1)
        layout.addElements(take(grain.nextAxis, nextRun));
    // Swizzles move whole units of the widest access, so neighbouring threads must fill each one together.
    if (grain.nextAxis != grain.axis && has(axes, grain.nextAxis)) {
        const int together = std::gcd(std::gcd(longestRun(grain.nextAxis, grain.nextBits) / nextRun, threads),
                                      tile[grain.nextAxis] / nextRun);
        layout.addThreads(take(grain.nextAxis, together));
        threads /= together;
    }
    for (int axis : order) {
        int share = std::gcd(tile[axis] / covered[axis], threads);
        // The fewer lanes a reduced row has, the less they exchange; but together they read a whole line.
        const int rows = size / tile[axis], lanesInLine = lineBits / accessBits;
        while (kernel.axes[axis].isHeld && axis == grain.axis &&
               (isPowerOfTwo(share) || share % (2 * kernel.target->waveSize) == 0) && share > lanesInLine &&
               rows % (2 * threads / share) == 0 && kernel.products.empty())
            share /= 2;
        // Where waves share the blocks of a reduction, each has a span of its own, and so works on few
        // blocks.
        if (const int wave = kernel.target->waveSize;
            axis == grain.axis && share % wave == 0 && kernel.axes[axis].granule > wave * run) {
            const int repeats = tile[axis] / covered[axis] / share;
            layout.addThreads(take(axis, wave));
            layout.addElements(take(axis, repeats & -repeats));
            share /= wave;
            threads /= wave;
        }
        layout.addThreads(take(axis, share));
        threads /= share;
    }
    for (int axis : order)
        layout.addElements(take(axis, tile[axis] / covered[axis]));
    layout.addThreads({Digit::idle, threads});
    return layout;
}

Layout threadTileLayout(const Kernel& kernel) {
    const Plan& plan = kernel.plan;
    Layout layout;
    for (int axis = static_cast<int>(plan.tile.size()) - 1; axis >= 0; --axis)
        layout.addElements({axis, plan.threadTile[axis], 1});
    for (int axis = 0; axis < std::ssize(plan.tile); ++axis)
        layout.addThreads({axis, plan.tile[axis] / plan.threadTile[axis], plan.threadTile[axis]});
    layout.addThreads({Digit::idle, ceilDiv(kernel.workgroupSize(), plan.threads)});
    return layout;
}

} // namespace roller::passes
