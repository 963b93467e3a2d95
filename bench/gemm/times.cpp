// Modelled times of whole jobs: beside the peers' best, by layout, and beside the best that the tuner's
// search finds.
#include "gemm/sections.hpp"

#include "runtime/tuning/search.hpp"

#include <roller/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace roller::bench {
namespace {

constexpr TimingOptions slowMemory{.latencyFactor = 2};

/// The search of `tune`, without its verification.
TuningResult searchRoller(const BuiltJob& job, const Settings& settings) {
    const CommandArguments arguments = job.problem.placelessArguments();
    const std::shared_ptr<TimingModel> model = makeTimingModel(settings.target);
    std::optional<CommandKernel> kernel;
    const auto compile = [&](const CommandParameters& request) -> std::optional<CommandParameters> {
        try {
            kernel = kernelFor(job, Context(model), request);
            return kernel->prepare(arguments).parameters();
        } catch (const ParameterError&) {
            return std::nullopt;
        }
    };
    const auto measure = [&](Trial& trial) {
        kernel->launchKernel(arguments);
        trial.seconds = totalSeconds(model->takeLaunches());
    };
    return tuning::search(tuning::searchSpace(job.problem.command, arguments, Context(model), {}),
                          {compile, measure}, {.maxTrials = settings.trials, .maxSeconds = INFINITY});
}

void printDistribution(const char* name, std::vector<double> ratios) {
    if (ratios.empty())
        return;
    std::ranges::sort(ratios);
    const auto at = [&](double share) {
        return ratios[std::lround(share * static_cast<double>(ratios.size() - 1))];
    };
    fmt::print(
        "  {}: {} of {} within 10%; median {:.3f}, 75th percentile {:.3f}, 90th {:.3f}, worst {:.3f}\n", name,
        std::ranges::count_if(ratios, [](double ratio) { return ratio <= 1.1; }), ratios.size(), at(0.5),
        at(0.75), at(0.9), at(1));
}

} // namespace

void againstPeers(const Settings& settings) {
    constexpr const char* row =
        "{:<9}{:<42}{:>9.1f}{:>9.1f}{:>9.1f}{:>9.1f}{:>9.2f}{:>11.2f}{:>10.0f}%  {}\n";
    fmt::print(
        "Modelled microseconds: roller's default plan, and each peer's best of {} trials. Target: never "
        "slower, also "
        "at doubled latency;\non decode, odd and fused shapes twice as fast, or within 15% of the roofline\n"
        "{:<51}{:>9}{:>9}{:>9}{:>9}{:>9}{:>11}{:>11}\n",
        settings.trials, "", "roller", "Triton", "clang", "roofline", "speed-up", "2x latency", "over roof");
    Rivals rivals(settings.python, settings.target, settings.folder);
    for (Job job : comparedJobs(settings.target)) {
        if (!settings.includes(job))
            continue;
        const BuiltJob own = build(job);
        const std::vector<LaunchTime> launches = modelRoller(own, settings.target, {});
        const double seconds = totalSeconds(launches);
        const double roofline = rooflineSeconds(job, settings.target, launches.front().megahertz);

        job.hasShuffledScales = false;
        const BuiltJob plain = build(job);
        std::array<double, 2> peers{NAN, NAN};
        double fastest = NAN, fastestWhenSlow = NAN;
        std::string notes;
        for (const Compiler compiler : {Compiler::Triton, Compiler::Clang})
            if (const std::optional<RivalPlan> plan = rivals.best(compiler, job, settings.trials)) {
                const double time = peers.at(static_cast<size_t>(compiler)) =
                    totalSeconds(plan->model(plain, settings.target));
                fastest = std::fmin(fastest, time);
                fastestWhenSlow =
                    std::fmin(fastestWhenSlow, totalSeconds(plan->model(plain, settings.target, slowMemory)));
                if (const std::string fault = plan->verify(plain, settings.target);
                    !fault.empty() || settings.printsTrials)
                    notes += fmt::format("    {} {}: {}\n", plan->product.name, toOptions(plan->chosen),
                                         fault.empty() ? "right" : fault);
            }
        const double speedUp = fastest / seconds;
        const double speedUpWhenSlow =
            fastestWhenSlow / totalSeconds(modelRoller(own, settings.target, {}, slowMemory));
        const bool isHard = job.group == "decode" || job.group == "odd" || job.group == "fused";
        const bool isNeverSlower = std::min(speedUp, speedUpWhenSlow) >= 1;
        fmt::print(row, job.group, job.name(), 1e6 * seconds, 1e6 * peers[0], 1e6 * peers[1], 1e6 * roofline,
                   speedUp, speedUpWhenSlow, 100 * (seconds / roofline - 1),
                   std::isnan(speedUp) ? "no peer compiles"
                   : isNeverSlower     ? verdict(!isHard || speedUp >= 2 || seconds <= 1.15 * roofline)
                                       : "SLOWER");
        fmt::print("{}", notes);
    }
}

void layouts(const Settings& settings) {
    fmt::print("Modelled time of the default plan, over TN's. Target: 1.10 or less\n");
    using enum DataType;
    for (const DataType type : {Half, Float, Int8, settings.target == Target::Gfx942 ? FP8Fnuz : FP8})
        for (const int64_t size : {2048, 8192}) {
            Job job{"", {type}, {type}, size, size, size};
            const auto seconds = [&] { return totalSeconds(modelRoller(build(job), settings.target, {})); };
            const double reference = seconds();
            fmt::print("  {:<28}{:8.1f} us", job.name(), 1e6 * reference);
            double worst = 0;
            for (const char* layout : {"NN", "NT", "TT"}) {
                job.layout = layout;
                const double ratio = seconds() / reference;
                worst = std::max(worst, ratio);
                fmt::print("  {} {:.2f}", layout, ratio);
            }
            fmt::print("  {}\n", verdict(worst <= 1.1));
        }
}

void defaultPlans(const Settings& settings) {
    fmt::print("Modelled time of the default plan, over the best of {} trials, on the shapes of seed {}. "
               "Target: 1.10 or less\n",
               settings.trials, settings.seed);
    std::vector<double> ratios, ratiosWhenSlow;
    for (const Job& job : randomJobs(settings.shapes, settings.seed)) {
        if (!settings.includes(job))
            continue;
        const BuiltJob built = build(job);
        const TuningResult result = searchRoller(built, settings);
        const Trial &first = result.trials.at(0), &best = result.best();
        const auto whenSlow = [&](const Trial& trial) {
            return totalSeconds(modelRoller(built, settings.target, trial.parameters, slowMemory));
        };
        ratios.push_back(first.seconds / best.seconds);
        ratiosWhenSlow.push_back(whenSlow(first) / whenSlow(best));
        fmt::print("  {:<8}{:<36}{:9.1f} us {:6.3f}, at doubled latency {:.3f}\n", job.group, job.name(),
                   1e6 * first.seconds, ratios.back(), ratiosWhenSlow.back());
        for (const Trial& trial : result.trials)
            if (settings.printsTrials)
                fmt::print("    {:10.2f} us {} {}\n", 1e6 * trial.seconds, &trial == &best ? '*' : ' ',
                           toOptions(trial.parameters));
    }
    printDistribution("all", ratios);
    printDistribution("the same plans at doubled latency", ratiosWhenSlow);
}

} // namespace roller::bench
