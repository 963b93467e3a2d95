// What happens along the code: the registers that are live, and where a wave's time goes.
#include "isa/describe.hpp"
#include "isa/print.hpp"
#include "runtime/report/sections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace roller::report {
namespace {

std::string key(std::string_view color, std::string_view text) {
    return fmt::format("<span class=key><i style=background:{}></i>{}</span> ", color, text);
}

constexpr std::array<std::string_view, activityCount> activityColors{
    "#1c2330", "#e8871e", "#c9b400", "#8d99ae", "#7cc47f", "#2e7d32",
    "#7fb2f0", "#1e5bc6", "#00a3a3", "#c62828", "#c58fd6", "#7b3f98"};

double totalOf(const InstructionTime& time) {
    return std::accumulate(time.byActivity.begin(), time.byActivity.end(), 0.0);
}

/// `start` and the shares are fractions of the table's width.
std::string barOf(const InstructionTime& time, double start) {
    std::string html = fmt::format("<i style=width:{:.3f}%></i>", 100 * start);
    for (size_t activity = activityCount; activity-- > 0;) // The waiting comes before the issue.
        if (const double share = time.byActivity[activity]; share > 0)
            html += fmt::format("<i style=width:{:.3f}%;background:{} title='{}'></i>", 100 * share,
                                activityColors[activity], toString(static_cast<Activity>(activity)));
    return html;
}

} // namespace

std::string registerChart(const ir::Kernel& kernel, const codegen::amdgpu::RegisterUse& use) {
    constexpr int width = 1200, height = 256, left = 36, top = 12;
    constexpr std::array names{"scalar", "vector", "accumulator"}, colors{"#2e7d32", "#1e5bc6", "#e8871e"};
    const size_t count = use.origins.size();
    int ceiling = 32;
    for (const std::vector<int>& live : use.live)
        ceiling = std::max(ceiling, (std::ranges::max(live) + 31) / 32 * 32);
    const auto x = [&](size_t at) {
        return left + width * static_cast<double>(at) / static_cast<double>(count);
    };
    const auto y = [&](int registers) { return top + height - height * registers / ceiling; };

    std::string html = "<p>", picture;
    for (const auto& [first, end] : use.loops)
        picture += fmt::format("<rect x={:.1f} y={} width={:.1f} height={} fill=#1c2330 opacity=0.07 />",
                               x(first), top, x(end) - x(first), height);
    for (int registers = 0; registers <= ceiling; registers += ceiling / 4)
        picture += fmt::format(
            "<path d='M{0} {1}h{2}' stroke=#d5d9e0 /><text x={3} y={4} text-anchor=end>{5}</text>", left,
            y(registers), width, left - 6, y(registers) + 4, registers);
    for (size_t file = 0; file < use.live.size(); ++file) {
        const std::vector<int>& live = use.live[file];
        picture += fmt::format("<path fill=none stroke={} stroke-width=1.5 d='M{} {}", colors[file], left,
                               y(live[0]));
        for (size_t at = 1; at < count; ++at)
            if (y(live[at]) != y(live[at - 1]))
                picture += fmt::format("H{:.1f}V{}", x(at), y(live[at]));
        picture += fmt::format("H{}' />", left + width);
        if (const size_t peak = std::ranges::max_element(live) - live.begin(); live[peak] != 0)
            html += key(colors[file],
                        fmt::format("{}: at most {}, first at %{} {}", names[file], live[peak],
                                    use.origins[peak], escaped(kernel.describe(use.origins[peak]))));
    }
    return html +
           fmt::format("</p><svg viewBox='0 0 {} {}' font-size=12>{}<text x={} y={}>{} instructions, in "
                       "order and before waits are added; loops are shaded</text></svg>",
                       left + width + 4, top + height + 24, picture, left, top + height + 18, count);
}

std::string timeline(const ir::Kernel& kernel, const codegen::amdgpu::MachineKernel& machine, uint64_t entry,
                     const LaunchTime& time) {
    constexpr size_t mostRows = 5000;
    const TimeProfile& profile = time.mainLoop ? *time.mainLoop : time.profile;
    const double scale = time.mainLoop ? time.mainLoop->cyclesPerIteration : 100;
    std::string html =
        time.mainLoop
            ? fmt::format(
                  "<p>One of the main loop's {} iterations takes {:.0f} cycles, and the matrix pipe is "
                  "{:.0f}% busy.",
                  time.mainLoop->iterations, scale, 100 * profile.matrixBusy)
            : "<p>There is no loop, so this is the whole path of a typical workgroup.";
    html += " A bar shows what the average wave waits for at an instruction, and then its issue.</p><p>";
    for (size_t activity = 0; activity < activityCount; ++activity)
        if (const double share = profile.byActivity[activity].all; share >= 0.0005)
            html += key(activityColors[activity],
                        fmt::format("{} {:.1f}%", toString(static_cast<Activity>(activity)), 100 * share));
    html +=
        fmt::format("</p><div class=scroll><table class=timeline><tr><th>{}<th>Instruction<th>From<th>Time",
                    time.mainLoop ? "Cycle" : "%");

    const Target target = kernel.target->target;
    const std::vector<uint32_t> starts = isa::encodeKernel(machine.kernel, target).starts;
    const size_t rows = std::min(mostRows, profile.instructions.size());
    double start = 0;
    for (const InstructionTime& row : std::span(profile.instructions).first(rows)) {
        const size_t at = std::ranges::lower_bound(starts, (row.address - entry) / 4) - starts.begin();
        const int origin = machine.origins.at(at);
        html += fmt::format("\n<tr><td>{:.0f}<td>{}<td>%{} {}<td>{}", start * scale,
                            isa::toString(machine.kernel.code[at], target), origin,
                            escaped(kernel.describe(origin)), barOf(row, start));
        start += totalOf(row);
    }
    html += "</table></div>";
    return rows < profile.instructions.size()
               ? html + fmt::format("<p>Only the first {} are shown.</p>", rows)
               : html;
}

} // namespace roller::report
