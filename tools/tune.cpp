// `roller tune`: the search of <roller/tuning.hpp>, with a line of progress for each plan that it tries.
#include "actions.hpp"

#include <roller/tuning.hpp>

#include <fmt/core.h>

#include <cstdio>

namespace roller::tool {
namespace {

void printProgress(const TuningResult& result, int maxTrials) {
    const Trial& trial = result.trials.back();
    const std::string outcome = trial.fault.empty() ? fmt::format("{:10.2f} us{}", 1e6 * trial.seconds,
                                                                  result.isModelled ? " modelled" : "")
                                                    : "failed verification";
    fmt::print(stderr, "{:3}/{} {} {} {}\n", result.trials.size(), maxTrials, outcome,
               &trial == &result.best() ? '*' : ' ', toOptions(trial.parameters));
}

} // namespace

void tune(const std::string& /*name*/, const Job& job, const Options& options, Report& report) {
    TuningOptions wishes{.fixed = job.parameters,
                         .maxTrials = static_cast<int>(options.whole("trials", 1'000'000)),
                         .maxSeconds = options.real("seconds")};
    wishes.progress = [&](const TuningResult& result) {
        printProgress(result, wishes.maxTrials);
        return true;
    };
    const std::shared_ptr<Device> device = chosenDevice(options);
    report.text("kernel", job.title);
    report.text("target", toString(device->target()));
    const TuningResult result = roller::tune(*job.command, job.placelessArguments(), Context(device), wishes);

    report.text("timing", result.isModelled ? "modelled" : "measured on " + device->description());
    report.count("trials", result.trials.size());
    report.count("refused", result.refused);
    report.text("default", toOptions(result.trials.front().parameters));
    report.figure("default_us", 1e6 * result.trials.front().seconds);
    report.text("best", toOptions(result.best().parameters));
    report.figure("best_us", 1e6 * result.best().seconds);
    std::vector<std::string> problems;
    for (const Trial& trial : result.trials)
        if (!trial.fault.empty())
            problems.push_back(toOptions(trial.parameters) + ": " + trial.fault);
    report.list("problems", problems);
    report.verdict(problems.empty());
}

} // namespace roller::tool
