// Tiles for kernels without products. They are bound by memory, so a tile needs only to make accesses wide
// and contiguous, and to keep enough of them in flight.
#include "passes/editing.hpp"
#include "passes/plan/choices.hpp"

#include "lib/integers.hpp"

#include <algorithm>
#include <bit>

namespace roller::passes {

using namespace ir;

int tileAlong(int64_t extent, int most, int least) {
    int64_t tile = std::min<int64_t>(most, static_cast<int64_t>(std::bit_ceil<uint64_t>(extent)));
    while (tile > least && roundUp(extent, tile) > extent + extent / 8)
        tile /= 2;
    return static_cast<int>(tile);
}

void tileElementwise(Kernel& kernel, const Job& job, Plan& plan) {
    const TargetDescription& target = *kernel.target;
    const Operation& output = mainOutputOf(kernel);
    const int inner = contiguousAxisOf(kernel, output);
    const int bits = runBits(kernel, inner);
    const int run = job.isGeneral ? 1 : static_cast<int>(std::bit_ceil<unsigned>(target.accessBits / bits));
    const int threads = plan.threads != 0 ? roundUp(plan.threads, target.waveSize) : 4 * target.waveSize;

    int across = none;
    for (int id : kernel.control.operations(Kind::Load))
        if (across == none && isTransposing(kernel, kernel.control[id], inner))
            across = contiguousAxisOf(kernel, kernel.control[id]);

    // Once the card is full, longer threads spread the cost of starting one. With Philox that includes
    // its keys.
    double elements = 1;
    for (int64_t extent : job.extents)
        elements *= static_cast<double>(extent);
    const double resident =
        1.0 * job.computeUnits * target.simdsPerUnit * target.wavesPerSimd * target.waveSize;
    const int longest = job.isGeneral ? 1 : isMostlyRandom(kernel) ? 4 * run : 2 * run;
    int perThread = run;
    const int most = std::min(longest, ceilDiv(target.registersInLane, 16));
    while (perThread < most && elements >= 2 * resident * perThread)
        perThread *= 2;
    if (across != none)
        perThread = std::clamp(run * run, 16, 64);

    int room = static_cast<int>(std::bit_floor<unsigned>(threads * perThread)), size = 1;
    for (int given : plan.tile) {
        room = std::max(1, room / std::max(1, given));
        size *= std::max(1, given);
    }
    const auto choose = [&](int axis, int most, int least) {
        if (axis == none || plan.tile[axis] != 0)
            return;
        plan.tile[axis] = tileAlong(job.extents[axis], std::min(most, room), least);
        room /= plan.tile[axis];
        size *= plan.tile[axis];
    };
    if (across != none) {
        const int side = 1 << (std::bit_width<unsigned>(room) - 1) / 2;
        choose(job.extents[across] < job.extents[inner] ? across : inner, side, side);
        choose(across, room, side);
    }
    const bool isOnlyAxis = inner != none && elements == static_cast<double>(job.extents[inner]);
    choose(inner, job.isGeneral && plan.tile.size() > 1 ? target.waveSize : room,
           isOnlyAxis ? room : 16 * run);
    for (int axis = static_cast<int>(plan.tile.size()) - 1; axis >= 0; --axis)
        choose(axis, room, 1);
    if (plan.threads == 0)
        plan.threads = std::clamp(roundUp(size / run, target.waveSize), target.waveSize, threads);
}

} // namespace roller::passes
