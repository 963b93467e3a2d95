// First fit, in order of first use.
#include "passes/passes.hpp"

#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <algorithm>

namespace roller::passes {
namespace {

using namespace ir;

struct Lifetime {
    int buffer = 0, first = INT32_MAX, last = 0;
};

std::vector<Lifetime> lifetimesOf(const Kernel& kernel) {
    const std::vector<int> order = kernel.control.operations();
    std::vector<Lifetime> lifetimes(kernel.buffers.size());
    for (int at = 0; at < std::ssize(order); ++at)
        if (const int buffer = kernel.control[order[at]].buffer; buffer != none)
            lifetimes[buffer] = {buffer, std::min(lifetimes[buffer].first, at), at};

    // What is filled before a loop and used inside it is needed on every step.
    for (int at = 0; at < std::ssize(order); ++at) {
        if (kernel.control[order[at]].kind != Kind::ForLoop)
            continue;
        const int end = at + static_cast<int>(kernel.control.operations(order[at]).size());
        for (Lifetime& lifetime : lifetimes)
            if (lifetime.first < at && lifetime.last > at)
                lifetime.last = std::max(lifetime.last, end);
    }
    std::ranges::sort(lifetimes, {}, &Lifetime::first);
    return lifetimes;
}

} // namespace

void allocateLDS(Kernel& kernel) {
    // Sharing space costs a barrier.
    constexpr int littleSpace = 4096;
    int total = 0;
    for (const Buffer& buffer : kernel.buffers)
        total += roundUp(buffer.bytes, buffer.alignment);
    const bool isWorthSharing = total > littleSpace;
    std::vector<Lifetime> live;
    for (const Lifetime& lifetime : lifetimesOf(kernel)) {
        std::erase_if(live,
                      [&](const Lifetime& other) { return isWorthSharing && other.last < lifetime.first; });
        Buffer& buffer = kernel.buffers[lifetime.buffer];
        auto gap = live.begin();
        for (; gap != live.end() && kernel.buffers[gap->buffer].offset < buffer.offset + buffer.bytes; ++gap)
            buffer.offset = roundUp(kernel.buffers[gap->buffer].offset + kernel.buffers[gap->buffer].bytes,
                                    buffer.alignment);
        live.insert(gap, lifetime);
        kernel.ldsBytes = std::max(kernel.ldsBytes, buffer.offset + buffer.bytes);
        if (kernel.ldsBytes <= kernel.target->ldsBytes)
            continue;

        std::string holders;
        for (const Lifetime& other : live)
            holders += fmt::format("{}{} for {}", holders.empty() ? "" : ", ",
                                   kernel.buffers[other.buffer].bytes, kernel.buffers[other.buffer].name);
        fail<OutOfResources>("it needs {} bytes of LDS ({}), and {} has {}", kernel.ldsBytes, holders,
                             toString(kernel.target->target), kernel.target->ldsBytes);
    }
}

} // namespace roller::passes
