// Which bytes of LDS each instruction can touch, as far as ranges of register values can tell.
#pragma once

#include "sim/check/flow_graph.hpp"

namespace roller::sim {

struct LdsFootprint {
    uint64_t begin = 0, end = ~uint64_t{0}; ///< every access lies within these
    bool isFilled = false;                  ///< of a load to LDS: it writes all of those bytes

    bool overlaps(const LdsFootprint& other) const { return begin < other.end && other.begin < end; }
    bool contains(const LdsFootprint& other) const { return begin <= other.begin && other.end <= end; }
};

/// By instruction. Those that it cannot bound, or that do not touch LDS, get the whole address space.
std::vector<LdsFootprint> findLdsFootprints(const FlowGraph& graph, const isa::KernelInfo& kernel);

} // namespace roller::sim
