// The parts of the page on one kernel. Each returns HTML.
#pragma once

#include "codegen/amdgpu/compile.hpp"

#include <roller/timing.hpp>

namespace roller::report {

/// Any bytes as text, for an element or a quoted attribute.
std::string escaped(std::string_view text);

struct Tab {
    std::string label, html;
};
/// Shows one at a time. `group` is unique in the page.
std::string tabs(std::string_view group, std::span<const Tab> all);

/// Both graphs as DOT, the control graph first.
struct PassGraphs {
    std::string pass;
    std::array<std::string, 2> dot;
};
/// Throws RequestError if Graphviz's `dot` cannot be run.
std::vector<Tab> graphTabs(std::span<const PassGraphs> passes);

/// Which lane holds which element, for each layout that is loaded, stored or multiplied.
std::vector<Tab> layoutTabs(const ir::Kernel& kernel);
/// Which lane meets which bank, for each kind of LDS access.
std::vector<Tab> bankTabs(const ir::Kernel& kernel);

std::string registerChart(const ir::Kernel& kernel, const codegen::amdgpu::RegisterUse& use);

/// The main loop's instructions, or without one the whole kernel's, beside the time that a wave spends at
/// each. `entry` is the address of the kernel's first instruction.
std::string timeline(const ir::Kernel& kernel, const codegen::amdgpu::MachineKernel& machine, uint64_t entry,
                     const LaunchTime& time);

} // namespace roller::report
