// Estimates how far each load goes, and the bytes that a whole launch moves at each level.
//
// One workgroup's trace gives the distance at which it reuses its own lines. The first accesses of workgroups
// that run together give the share of lines that they have in common. A tensor, which is any run of
// overlapping addresses, passes a cache only once if it fits there along with the smaller ones. Caches start
// empty, are fully associative, and spread evenly over their channels.
#pragma once

#include "sim/timing/tracer.hpp"

namespace roller::sim::timing {

/// By Level, the share of an instruction's lines that go at least that far.
using Reach = std::array<float, 4>;

struct CacheEstimate {
    std::vector<Reach> reach; ///< by step
    MemoryTraffic traffic;
};

/// `typical` is the trace of one workgroup, and the launch does `copies` times as much.
CacheEstimate estimateCaches(Tracer& tracer, const Launch& launch, const std::vector<Cost>& costs,
                             const Trace& typical, double copies);

} // namespace roller::sim::timing
