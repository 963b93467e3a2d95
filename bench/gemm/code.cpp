// The 256x256 kernels: how long they take to compile, and what their main loops hold.
#include "gemm/sections.hpp"

#include "support/process.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <regex>

#include <sys/resource.h>

namespace roller::bench {
namespace {

struct Flagship {
    Job job;
    CommandParameters parameters;
    double mostOthers; ///< `other_per_mflop`
};

CommandParameters tiled(std::array<int, 3> tile) {
    CommandParameters parameters;
    parameters.setTile(tile);
    parameters.setWaves(4);
    parameters.setSplit(Split::None);
    return parameters;
}

/// Each is one tile for every compute unit.
std::vector<Flagship> flagships(Target target) {
    const int64_t n = target == Target::Gfx942 ? 4864 : 4096, m = target == Target::Gfx90a ? 1536 : 4096;
    const Factor mxfp4{DataType::FP4, true};
    std::vector<Flagship> all{{{"", {}, {}, m, n, 8192}, tiled({256, 256, 64}), 40}};
    if (target == Target::Gfx950)
        all.push_back({{"", mxfp4, mxfp4, m, n, 32768}, tiled({256, 256, 256}), 13});
    return all;
}

/// The median CPU time from building the Command to its code object, and that code object.
std::pair<double, CompiledKernel> timedCompile(const Job& job, const CommandParameters& parameters,
                                               Target target) {
    constexpr int repeats = 15;
    std::vector<double> times;
    std::optional<CompiledKernel> compiled;
    for (int i = 0; i < repeats; ++i) {
        const std::clock_t start = std::clock();
        const BuiltJob built = build(job);
        compiled = kernelFor(built, Context(target), parameters).prepare(built.problem.placelessArguments());
        times.push_back(1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    }
    std::ranges::sort(times);
    return {times[repeats / 2], compiled.value()};
}

Job withPlainScales(Job job) {
    job.hasShuffledScales = false;
    return job;
}

/// The peers' kernels of the same tile.
std::vector<std::pair<std::string, RivalPlan>> peersOf(Rivals& rivals, const Flagship& flagship,
                                                       Target target, int repeats) {
    std::vector<std::pair<std::string, RivalPlan>> found;
    const auto add = [&](const char* name, Compiler compiler, MemoryType memory) {
        CommandParameters request = flagship.parameters;
        request.setOperandPaths({memory}, {memory});
        if (const auto plan = rivals.compile(compiler, withPlainScales(flagship.job), request, repeats))
            found.emplace_back(name, *plan);
    };
    add("Triton", Compiler::Triton, MemoryType::LDS);
    if (target == Target::Gfx950)
        add("Triton, async", Compiler::Triton, MemoryType::DirectToLDS);
    add("clang", Compiler::Clang, MemoryType::LDS);
    return found;
}

/// llvm-mca's cycles for the loop's MFMAs alone, as a share of those for the whole loop.
double busyByLlvm(const std::filesystem::path& file, const LoopTime& loop, Target target) {
    std::istringstream listing(outputOf({"llvm-objdump-22", "-d", "--no-leading-addr",
                                         fmt::format("--start-address={}", loop.firstAddress),
                                         fmt::format("--stop-address={}", loop.branchAddress), file}));
    std::string whole, matrix;
    for (std::string line; std::getline(listing, line);) {
        whole += line.starts_with('\t') ? line + '\n' : "";
        matrix += line.starts_with("\tv_mfma") ? line + '\n' : "";
    }
    const auto cycles = [&](const std::string& text) {
        const test::TemporaryFolder folder;
        std::ofstream(folder / "loop.s") << text;
        const std::string report =
            outputOf({"llvm-mca-22", "-mtriple=amdgcn-amd-amdhsa", "-iterations=20", "-all-views=0",
                      "-summary-view", fmt::format("-mcpu={}", toString(target)), folder / "loop.s"});
        const std::string_view label = "Total Cycles:";
        return std::stod(report.substr(report.find(label) + label.size()));
    };
    return cycles(matrix) / cycles(whole);
}

constexpr const char* loopRow = "  {:<16}{:>16}{:>6}{:>7}{:>9}{:>11}{:>8}{:>12}{:>10}  {}\n";

void printLoop(const Settings& settings, const std::string& name, const Flagship& flagship,
               const std::filesystem::path& file,
               const std::function<LaunchTime(const TimingOptions&)>& model) {
    const LoopTime loop = model({}).mainLoop.value(), slow = model({.latencyFactor = 2}).mainLoop.value();
    const auto percent = [](double share) { return fmt::format("{:.1f}%", 100 * share); };
    std::map<std::string, std::string> stats;
    std::string verdicts;
    if (!settings.kernelStats.empty()) {
        stats = flattenJson(outputOf({settings.kernelStats, "--json", file}));
        verdicts = fmt::format("count {}, clean {}, ",
                               verdict(std::stod(stats["other_per_mflop"]) <= flagship.mostOthers),
                               verdict(stats["loop.valu"] + stats["loop.nop"] + stats["scratch"] == "000" &&
                                       loop.ldsConflicts == 0));
    }
    fmt::print(loopRow, name, stats["other_per_mflop"], stats["loop.valu"], stats["loop.nop"],
               stats["scratch"], percent(loop.ldsConflicts), percent(loop.matrixBusy),
               percent(slow.matrixBusy),
               flagship.job.x.isMx ? "" : percent(busyByLlvm(file, loop, settings.target)),
               name == "roller" ? fmt::format("{}busy {}", verdicts, verdict(loop.matrixBusy >= 0.95)) : "");
}

} // namespace

void compileTimes(const Settings& settings) {
    std::vector<double> times;
    for (const Flagship& flagship : flagships(settings.target))
        times.push_back(timedCompile(flagship.job, flagship.parameters, settings.target).first);
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    const double megabytes = static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
    fmt::print(
        "Command to code object, nothing cached; CPU time. Target: 40 times Triton's speed, under 30 MB\n"
        "  peak memory of this process after roller's compiles: {:.1f} MB, {}\n",
        megabytes, verdict(megabytes < 30));

    Rivals rivals(settings.python, settings.target, settings.folder);
    auto time = times.begin();
    for (const Flagship& flagship : flagships(settings.target)) {
        fmt::print("  {}, {}: roller {:.2f} ms\n", flagship.job.name(), toOptions(flagship.parameters),
                   *time);
        for (const auto& [name, plan] : peersOf(rivals, flagship, settings.target, 3))
            fmt::print("    {:<14}{:6.0f} ms, {:5.1f} times as long, {}\n", name, plan.product.compileMs,
                       plan.product.compileMs / *time, verdict(plan.product.compileMs >= 40 * *time));
        ++time;
    }

    fmt::print("  f16, by the size of the kernel. Target: no more time for each instruction as it grows\n");
    for (const auto [m, n] : {std::array{64, 64}, {128, 64}, {128, 128}, {256, 128}, {256, 256}}) {
        const auto [ms, compiled] =
            timedCompile(flagships(settings.target)[0].job, tiled({m, n, 64}), settings.target);
        const std::string text = compiled.assembly();
        const std::regex instruction("\n\\s+[a-z]+_");
        const auto count = std::distance(std::sregex_iterator(text.begin(), text.end(), instruction), {});
        fmt::print("    {:>3}x{:<3} {:5} instructions {:6.2f} ms {:5.2f} us each\n", m, n, count, ms,
                   1000 * ms / static_cast<double>(count));
    }
}

void mainLoops(const Settings& settings) {
    Rivals rivals(settings.python, settings.target, settings.folder);
    fmt::print(
        "Main loops. Targets: no VALU, s_nop, scratch or bank conflict; matrix pipe 95% busy (modelled)\n");
    for (const Flagship& flagship : flagships(settings.target)) {
        fmt::print("{}, {}. Target: other_per_mflop of {} or less\n", flagship.job.name(),
                   toOptions(flagship.parameters), flagship.mostOthers);
        fmt::print(loopRow, "", "other_per_mflop", "VALU", "s_nop", "scratch", "conflicts", "busy",
                   "2x latency", "llvm-mca", "");
        const BuiltJob built = build(flagship.job), plain = build(withPlainScales(flagship.job));
        const CompiledKernel compiled = kernelFor(built, Context(settings.target), flagship.parameters)
                                            .prepare(built.problem.placelessArguments());
        const std::filesystem::path file =
            settings.folder / fmt::format("roller-{}.hsaco", toString(flagship.job.x.type));
        std::ofstream(file, std::ios::binary)
            .write(reinterpret_cast<const char*>(compiled.codeObject().data()),
                   std::ssize(compiled.codeObject()));
        printLoop(settings, "roller", flagship, file, [&](const TimingOptions& options) {
            return modelRoller(built, settings.target, flagship.parameters, options).front();
        });
        for (const auto& peer : peersOf(rivals, flagship, settings.target, 0))
            printLoop(settings, peer.first, flagship, peer.second.product.file,
                      [&](const TimingOptions& options) {
                          return peer.second.model(plain, settings.target, options).front();
                      });
    }
}

} // namespace roller::bench
