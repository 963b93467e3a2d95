// Walks the kernel with the LDS accesses made since the last barrier, and adds one as late as possible: just
// before an access that overlaps one of those, unless both read. A loop is walked by itself, then so that its
// first accesses meet its last, and only then from what precedes it: the barriers that every step needs often
// serve that too.
#include "passes/passes.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace roller::passes {
namespace {

using namespace ir;

struct Access {
    int buffer;
    bool isWrite;
    int copy;
    auto operator<=>(const Access&) const = default;
};

bool race(const Kernel& kernel, Access a, Access b) {
    const Buffer &x = kernel.buffers[a.buffer], &y = kernel.buffers[b.buffer];
    const bool areHalves = a.buffer == b.buffer && a.copy != b.copy;
    return (a.isWrite || b.isWrite) && !areHalves && x.offset < y.offset + y.bytes &&
           y.offset < x.offset + x.bytes;
}

/// The same accesses as a loop's next step sees them, with the halves of double buffers swapped.
std::set<Access> nextStep(const std::set<Access>& accesses) {
    std::set<Access> seen;
    for (const auto& [buffer, isWrite, copy] : accesses)
        seen.insert({buffer, isWrite, copy == none ? none : 1 - copy});
    return seen;
}

void walk(Kernel& kernel, int parent, std::set<Access>& recent) {
    std::vector<int> body;
    for (int id : kernel.control[parent].body) {
        const Operation& operation = kernel.control[id];
        if (operation.isLdsAccess()) {
            const Access access{operation.buffer, operation.kind == Kind::StoreLDS, operation.copy};
            if (std::ranges::any_of(recent, [&](Access other) { return race(kernel, access, other); })) {
                body.push_back(kernel.control.add({.kind = Kind::Barrier}));
                recent.clear();
            }
            recent.insert(access);
        } else if (operation.kind == Kind::Barrier) {
            recent.clear();
        } else if (operation.kind == Kind::ForLoop) {
            std::set<Access> before = recent, start = std::exchange(recent, {});
            walk(kernel, id, recent);
            walk(kernel, id, recent = nextStep(recent));
            start.merge(nextStep(recent));
            walk(kernel, id, recent = std::move(start));
            recent.merge(nextStep(recent)); // The last step may be odd or even.
            // A loop that takes no step passes none of its barriers.
            if (kernel.pool().rangeOf(kernel.coordinates[operation.dimension].extent.value()).min == 0)
                recent.merge(before);
        } else if (operation.kind == Kind::Conditional) {
            std::set<Access> otherwise = recent;
            walk(kernel, operation.body[0], recent);
            walk(kernel, operation.body[1], otherwise);
            recent.merge(otherwise);
        }
        body.push_back(id);
    }
    kernel.control[parent].body = std::move(body);
}

} // namespace

void placeBarriers(Kernel& kernel) {
    // LDS serves one wave's accesses in order, but direct loads come by another way, and a barrier waits for
    // them.
    const bool hasDirectLoads = std::ranges::any_of(kernel.control.operations(Kind::StoreLDS),
                                                    [&](int id) { return kernel.control[id].isDirect; });
    if (kernel.buffers.empty() || (kernel.workgroupSize() == kernel.target->waveSize &&
                                   kernel.target->hasLockstepLanes && !hasDirectLoads))
        return;
    std::set<Access> recent;
    walk(kernel, ControlGraph::root, recent);
}

} // namespace roller::passes
