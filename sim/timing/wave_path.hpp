// The way that one wave takes through a kernel, with the repeats of its loops left out and counted.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace roller::sim::timing {

/// One execution of a jump or a memory instruction. The steps between two events follow each other.
struct Event {
    uint32_t step = 0, next = 0;
    uint16_t lines = 0; ///< of a store, halves of lines
    uint16_t ldsCycles = 0, conflictCycles = 0;
};

/// Iterations that all take the same way, each ending with the same backward branch.
struct Loop {
    uint32_t begin = 0, end = 0; ///< the events of those that were kept
    uint32_t length = 0;         ///< the events of one
    uint64_t iterations = 0;     ///< over the wave's life
    uint64_t dropped = 0;
    uint32_t span = 0; ///< steps from the branch's target to the branch
};

struct WavePath {
    std::vector<Event> events;
    std::vector<Loop> loops; ///< from the most work to the least
};

/// Of a run of iterations that take the same way, it keeps the first few. An outer loop's iterations are
/// compared after their inner loops have been shortened, so the counts of dropped iterations simply add.
class PathRecorder {
public:
    /// Throws LimitError if too much has to be kept.
    void add(const Event& event) {
        events_.push_back(event);
        if (event.next <= event.step)
            endIteration();
    }

    WavePath finish();

private:
    struct Branch {
        uint32_t iterationBegin = 0, previousLength = 0;
        uint32_t repeats = 0; ///< how many iterations in a row, of those kept, were alike
    };

    void endIteration();
    void dropLast(uint32_t length);

    std::vector<Event> events_;
    std::map<uint32_t, Branch> branches_;                 ///< by step
    std::map<std::pair<uint32_t, uint32_t>, Loop> loops_; ///< by the branch's step, and the length
};

} // namespace roller::sim::timing
