// How work is spread over a launch's workgroups, from a sample of them: the first, the last, and one from
// each of equal runs between. The sample is larger if they differ, as in causal attention.
#pragma once

#include "sim/timing/tracer.hpp"

#include <functional>

namespace roller::sim::timing {

class GridSample {
public:
    struct Member {
        uint64_t workgroup = 0, work = 0;
        uint64_t first = 0, count = 0; ///< the workgroups that it stands for
    };

    GridSample(Tracer& tracer, uint64_t workgroups);

    const std::vector<Member>& members() const { return members_; }
    const Member& lightest() const;
    const Member& heaviest() const;
    /// Half of all work is in workgroups that have no more than this one.
    const Member& typical() const;
    double totalWork() const;

    /// When the last workgroup ends, if each starts in order as soon as one of `slots` is free.
    double finishTime(uint64_t slots, const std::function<double(uint64_t work)>& duration) const;

private:
    void take(Tracer& tracer, uint64_t runs);

    uint64_t workgroups_;
    std::vector<Member> members_;
};

} // namespace roller::sim::timing
