// When each piece of each virtual register is needed.
//
// Instructions are numbered through the blocks in order. Instruction i reads at 2i and writes at 2i + 1.
#pragma once

#include "codegen/amdgpu/machine.hpp"

namespace roller::codegen::amdgpu {

/// Both ends are inside.
struct Interval {
    int start = INT32_MAX, end = -1;

    bool isEmpty() const { return end < start; }
    bool overlaps(const Interval& other) const { return start <= other.end && other.start <= end; }
};

class Timeline {
public:
    explicit Timeline(const Function& function);

    int startOf(int block) const { return starts_[block]; }
    int end() const { return starts_.back(); }
    int endOfLoop(int loop) const { return starts_[function_.loops[loop].lastBlock + 1] - 1; }

    /// How long a value that is written at `written` must last for a read at `read`, in `block`: to the end
    /// of every loop that holds the read but not the write, other than `rewritingLoop`.
    int neededUntil(int written, int read, int block, int rewritingLoop = -1) const;

private:
    const Function& function_;
    std::vector<int> starts_;
};

/// By piece: from its first write to the last time that it is needed.
std::vector<Interval> livesOf(const Function& function, const Timeline& timeline);

/// By instruction: how many registers of the file are live.
std::vector<int> pressureOf(const Function& function, const Timeline& timeline,
                            std::span<const Interval> lives, File file);

} // namespace roller::codegen::amdgpu
