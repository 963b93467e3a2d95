// Finds registers and LDS bytes that some path uses while a memory operation on them may be in flight.
#pragma once

#include "sim/check/flow_graph.hpp"

#include <roller/check.hpp>

namespace roller::sim {

struct MissingWait {
    uint32_t instruction = 0; ///< in the graph
    Severity severity{};      ///< Error or Unknown
    std::string cause;
};

/// Blames each memory operation once, and each instruction once, so that one missing wait is one report.
/// Throws LimitError if thousands of operations are in flight together.
std::vector<MissingWait> findMissingWaits(const FlowGraph& graph, const isa::KernelInfo& kernel);

} // namespace roller::sim
