// The instructions that decide a wave's branches, or its addresses too. A tracer executes only these.
//
// It is a backward liveness analysis in which an instruction counts only if something that counts reads its
// result. The slice ends at MFMAs, whose results are left as whatever their registers hold.
#pragma once

#include "sim/program.hpp"

namespace roller::sim::timing {

class Slice {
public:
    enum class Goal : uint8_t { Branches, Addresses };

    Slice(const Program& program, Goal goal);

    bool needs(uint32_t step) const { return needed_[step]; }
    /// Whether a value passes through LDS, so that one wave cannot be traced alone.
    bool needsLds() const { return needsLds_; }

    /// A write is taken to replace its register in every lane until it is seen with some lanes off. Report
    /// that here. True if the slice has grown, so that what was traced with it is void.
    bool growForPartialWrite(uint32_t step) { return assumesAllLanes_[step] && grow(step); }

private:
    struct Live;

    bool grow(uint32_t step);
    void solve();
    void stepBack(uint32_t step, Live& live);
    bool isRoot(const isa::Instruction& instruction) const;

    const Program& program_;
    Goal goal_;
    std::vector<uint8_t> needed_, isPartial_, assumesAllLanes_;
    bool needsLds_ = false, needsScratch_ = false, needsAll_ = false;
    size_t size_ = 0;
};

} // namespace roller::sim::timing
