// Runs the static checks on each kernel of a code object and gathers their findings.
#include <roller/check.hpp>

#include "isa/print.hpp"
#include "sim/check/wait_counts.hpp"
#include "sim/check/wait_states.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roller {
namespace {

void checkKernel(const isa::CodeObject& object, const isa::KernelInfo& kernel, CheckReport& report) {
    const sim::FlowGraph graph(object, kernel);
    const auto earlier = static_cast<ptrdiff_t>(report.findings.size());
    const auto add = [&](const sim::FlowNode& node, Severity severity, const std::string& cause) {
        report.findings.push_back(
            {severity, kernel.name, toString(node.instruction, object.target), node.address, cause});
    };

    for (const sim::MissingWait& wait : sim::findMissingWaits(graph, kernel))
        add(graph[wait.instruction], wait.severity, wait.cause);

    // One `s_nop` before an instruction cures all its hazards, so only the gravest is reported.
    std::vector<sim::Hazard> hazards = sim::findHazards(graph);
    const auto lesser = std::ranges::unique(hazards, {}, &sim::Hazard::second);
    for (const sim::Hazard& hazard : std::span(hazards.begin(), lesser.begin()))
        add(graph[graph.indexOf(hazard.second)], hazard.isPathGuessed ? Severity::Unknown : hazard.severity,
            hazard.cause);

    for (uint32_t index = 0; index < graph.nodes().size(); ++index)
        if (graph.leavesTheGraph(index))
            add(graph[index], Severity::Unknown,
                "it jumps to a computed address, and the paths from there are not checked");

    std::ranges::sort(
        report.findings.begin() + earlier, report.findings.end(), {},
        [](const Finding& finding) { return std::tie(finding.address, finding.severity, finding.cause); });
    report.kernels.push_back(kernel.name);
    report.instructions += graph.nodes().size();
}

} // namespace

std::string_view toString(Severity severity) {
    static constexpr std::array names{"error", "disputed", "warning", "unknown"};
    return names[static_cast<size_t>(severity)];
}

std::string toString(const Finding& finding) {
    return fmt::format("{}: kernel {:?}, `{}` at {:#x}: {}", toString(finding.severity), finding.kernel,
                       finding.instruction, finding.address, finding.cause);
}

size_t CheckReport::count(Severity severity) const {
    return static_cast<size_t>(std::ranges::count(findings, severity, &Finding::severity));
}

CheckReport checkCodeObject(std::span<const std::byte> codeObject) {
    const isa::CodeObject object =
        isa::readCodeObject({reinterpret_cast<const uint8_t*>(codeObject.data()), codeObject.size()});
    CheckReport report{.target = object.target};
    for (const isa::KernelInfo& kernel : object.kernels)
        checkKernel(object, kernel, report);
    return report;
}

} // namespace roller
