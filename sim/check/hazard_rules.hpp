// How many wait states must lie between two instructions. The hardware interlocks none of these.
#pragma once

#include "sim/check/flow_graph.hpp"

#include <roller/check.hpp>

namespace roller::sim {

struct Requirement {
    unsigned waitStates = 0;
    Severity severity{};
    const char* reason = nullptr;
};

/// No rule asks for more wait states than this after the instruction.
unsigned reachOf(const FlowNode& first, Target target);

/// Appends every rule that holds for the pair. `previous` is the instruction that runs just before `second`.
void addRequirements(const FlowNode& first, const FlowNode& previous, const FlowNode& second, Target target,
                     std::vector<Requirement>& requirements);

} // namespace roller::sim
