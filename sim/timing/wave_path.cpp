#include "sim/timing/wave_path.hpp"

#include "lib/fail.hpp"

#include <algorithm>

namespace roller::sim::timing {
namespace {

constexpr uint32_t keptIterations = 4;
constexpr size_t maxEvents = size_t{1} << 21;

bool sameWay(const Event& a, const Event& b) {
    return a.step == b.step && a.next == b.next;
}

} // namespace

void PathRecorder::endIteration() {
    if (events_.size() > maxEvents)
        fail<LimitError>("the timing model follows at most {} branches and memory accesses of a wave, apart "
                         "from loop iterations that repeat the one before",
                         maxEvents);
    const Event last = events_.back();
    const auto end = static_cast<uint32_t>(events_.size());
    const auto [entry, isNew] = branches_.try_emplace(last.step, Branch{.iterationBegin = end});
    if (isNew)
        return;

    Branch& branch = entry->second;
    const uint32_t length = end - branch.iterationBegin;
    const auto begin = events_.begin() + branch.iterationBegin;
    const bool repeats =
        length == branch.previousLength && std::equal(begin, events_.end(), begin - length, sameWay);
    Loop& loop = loops_[{last.step, length}];
    ++loop.iterations;
    if (repeats && branch.repeats == keptIterations) {
        ++loop.dropped;
        return dropLast(length);
    }
    branch = {.iterationBegin = end, .previousLength = length, .repeats = repeats ? branch.repeats + 1 : 1};
    if (branch.repeats * length > loop.end - loop.begin) {
        loop.begin = end - branch.repeats * length;
        loop.end = end;
        loop.length = length;
        loop.span = last.step - last.next + 1;
    }
}

/// What referred to the dropped iteration now refers to the one before it, which is alike.
void PathRecorder::dropLast(uint32_t length) {
    events_.resize(events_.size() - length);
    for (auto& [step, branch] : branches_)
        if (branch.iterationBegin > events_.size())
            branch = {.iterationBegin = branch.iterationBegin - length};
    for (auto& [key, loop] : loops_) {
        if (loop.end > events_.size()) {
            loop.end -= length;
            loop.begin = loop.begin >= length ? loop.begin - length : loop.end % loop.length;
        }
    }
}

WavePath PathRecorder::finish() {
    WavePath path{.events = std::move(events_)};
    for (const auto& [key, loop] : loops_)
        path.loops.push_back(loop);
    std::ranges::stable_sort(path.loops, std::greater{},
                             [](const Loop& loop) { return loop.iterations * loop.span; });
    return path;
}

} // namespace roller::sim::timing
