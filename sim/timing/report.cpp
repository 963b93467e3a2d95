#include "sim/timing/report.hpp"

#include "isa/print.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace roller {
namespace {

constexpr size_t listedStalls = 32;

std::string describe(const TimeProfile& profile, size_t stallCount) {
    std::string text =
        fmt::format("matrix pipe {:.1f}% busy, LDS {:.1f}% ({:.1f}% in conflicts)\n  wave time, "
                    "and in brackets with the matrix pipe idle:",
                    100 * profile.matrixBusy, 100 * profile.ldsBusy, 100 * profile.ldsConflicts);
    for (size_t activity = 0, listed = 0; activity < activityCount; ++activity)
        if (const TimeShare& share = profile.byActivity[activity]; share.all >= 0.0005)
            text +=
                fmt::format("{} {} {:.1f}% ({:.1f}%)", listed++ == 0 ? "" : ",",
                            toString(static_cast<Activity>(activity)), 100 * share.all, 100 * share.exposed);
    for (const Stall& stall : std::span(profile.stalls).first(std::min(stallCount, profile.stalls.size())))
        text +=
            fmt::format("\n  {:5.1f}% ({:4.1f}%) {:<12} {:#x} {}", 100 * stall.share.all,
                        100 * stall.share.exposed, toString(stall.cause), stall.address, stall.instruction);
    return text + "\n";
}

} // namespace

TimeProfile sim::timing::profileOf(const Usage& usage, const Program& program) {
    TimeProfile profile{.matrixBusy = usage.matrix / simdsPerUnit / usage.cycles,
                        .ldsBusy = usage.lds / usage.cycles,
                        .ldsConflicts = usage.ldsConflicts / usage.cycles};
    double total = 0;
    for (const auto& step : usage.steps)
        for (const TimeShare& share : step)
            total += share.all;
    for (size_t step = 0; step < usage.steps.size(); ++step) {
        for (size_t activity = 0; activity < activityCount; ++activity) {
            const TimeShare& cycles = usage.steps[step][activity];
            if (cycles.all == 0)
                continue;
            const TimeShare share{cycles.all / total, cycles.exposed / total};
            const uint64_t address = program.steps()[step].decoded.address;
            if (profile.instructions.empty() || profile.instructions.back().address != address)
                profile.instructions.push_back({address});
            profile.instructions.back().byActivity[activity] = share.all;
            profile.byActivity[activity].all += share.all;
            profile.byActivity[activity].exposed += share.exposed;
            if (share.exposed != 0)
                profile.stalls.push_back({address, {}, static_cast<Activity>(activity), share});
        }
    }
    std::ranges::stable_sort(profile.stalls, std::greater{},
                             [](const Stall& stall) { return stall.share.exposed; });
    profile.stalls.resize(std::min(profile.stalls.size(), listedStalls));
    for (Stall& stall : profile.stalls)
        stall.instruction = isa::toString(program.steps()[*program.stepAt(stall.address)].decoded.instruction,
                                          program.target());
    return profile;
}

std::string_view toString(Activity activity) {
    constexpr std::array<std::string_view, activityCount> names{
        "issuing",      "matrix pipe", "vector pipe", "issue slot", "LDS queue", "LDS wait",
        "memory queue", "memory wait", "scalar wait", "barrier",    "nop",       "branch"};
    return names.at(static_cast<size_t>(activity));
}

std::string LaunchTime::describe(size_t stallCount) const {
    std::string text = fmt::format(
        "{}: {:.2f} us modelled at {:.0f} MHz, roofline {:.2f} us, the card's matrix pipes {:.1f}% busy\n"
        "{} workgroups, up to {} on a compute unit; MB read from L2 {:.1f}, from the last level {:.1f}, from "
        "memory {:.1f} ({:.1f} distinct); MB written {:.1f}\nworkgroup: {}",
        kernel, 1e6 * seconds, megahertz, 1e6 * rooflineSeconds, 100 * matrixBusy, workgroups,
        residentWorkgroups, traffic.l2Read / 1e6, traffic.lastLevelRead / 1e6, traffic.memoryRead / 1e6,
        traffic.distinctRead / 1e6, traffic.memoryWritten / 1e6, roller::describe(profile, stallCount));
    if (mainLoop)
        text += fmt::format("loop at {:#x}, {} iterations of {:.0f} cycles: {}", mainLoop->firstAddress,
                            mainLoop->iterations, mainLoop->cyclesPerIteration,
                            roller::describe(*mainLoop, stallCount));
    return text;
}

} // namespace roller
