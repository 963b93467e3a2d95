// The row kernels, convolution and attention beside Triton, compiled in the same run and timed by the same
// model. docs/performance.md gives the method and the figures. Without --python, Triton is left out.
//
// Usage: layer_speed [--target gfx942] [--python PYTHON_WITH_TRITON] [--out FOLDER] [--only TEXT] [--stalls
// N]
#include "layers/rivals.hpp"
#include "peers/compiler.hpp"
#include "sim/timing/card.hpp"
#include "support/process.hpp"

#include <roller/command_kernel.hpp>
#include <roller/simulator.hpp>
#include <roller/timing.hpp>

#include <fmt/format.h>

#include <cmath>
#include <csignal>
#include <ctime>
#include <iostream>

namespace roller::bench {
namespace {

/// The roofline counts a second read of longer rows.
constexpr int64_t longestRowOnChip = 32768;

std::vector<Layer> layers(Target target) {
    std::vector<Layer> all;
    const auto rows = [&](const char* kernel, const std::string& options) {
        all.push_back({kernel, options, "m=2"});
    };
    for (const char* size :
         {"m=262144,n=128", "m=16384,n=4096", "m=2048,n=32000", "m=1024,n=128256", "m=4,n=1048576"})
        rows("softmax", size);
    for (const char* kernel : {"rmsnorm", "layernorm"})
        for (const char* size : {"m=1,n=4096", "m=16384,n=4096", "m=16384,n=2880", "m=64,n=1048576"})
            rows(kernel, fmt::format("{},type=bf16,affine=1", size));
    const char* fp8 = target == Target::Gfx942 ? "e4m3fnuz" : "e4m3";
    for (const char* size : {"m=1,n=7168", "m=16384,n=4096", "m=16384,n=7168"})
        rows("add-rmsnorm-quantize", fmt::format("{},out-type={}", size, fp8));
    rows("add-rmsnorm-quantize", "m=16384,n=2880,out-type=mxfp4");
    for (const char* kind : {"mxfp8", "mxfp4", "mxfp4,round=stochastic"})
        rows("quantize", fmt::format("m=16384,n=4096,out-type={}", kind));

    for (const char* shape :
         {"c=64,k=64,h=56,w=56", "c=128,k=128,h=28,w=28", "c=256,k=256,h=28,w=28,stride=2",
          "c=512,k=512,h=7,w=7", "c=64,k=64,h=56,w=56,epilogue=bias+residual+relu"})
        all.push_back({"conv", fmt::format("batch=256,{},pad=1", shape), "batch=1"});
    all.push_back({"conv", "batch=256,c=3,k=64,h=224,w=224,r=7,s=7,stride=2,pad=3", "batch=1,h=32,w=32"});

    for (const char* shape :
         {"heads=32,kv-heads=8,seq=8192,type=bf16,causal=1", "heads=32,kv-heads=8,seq=8192,type=bf16",
          "batch=4,heads=32,seq=4096", "batch=8,heads=16,seq=2048,dim=64,causal=1"})
        all.push_back({"attention", shape, "batch=1,heads=2,kv-heads=1,seq=512"});
    return all;
}

std::vector<LaunchTime> modelled(const tool::Job& job, Target target) {
    const std::shared_ptr<TimingModel> model = makeTimingModel(target);
    CommandKernel kernel(job.command);
    kernel.setContext(Context(model));
    kernel.launchKernel(job.placelessArguments());
    return model->takeLaunches();
}

/// The median CPU time from building the Command to its code object.
double compileMs(const Layer& layer, Target target) {
    std::array<double, 7> times{};
    for (double& time : times) {
        const std::clock_t start = std::clock();
        const tool::Job job = layer.job();
        CommandKernel kernel(job.command);
        kernel.setContext(Context(target));
        kernel.prepare(job.placelessArguments());
        time = 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
}

struct Best {
    double seconds = NAN, compileMs = NAN;
    std::string tuning;
};

/// The fastest configuration in the model. It must also give the right result on a reduced job.
Best bestRival(PeerCompiler& compiler, const Layer& layer, Target target) {
    const tool::Job job = layer.job();
    const std::vector<Rival> rivals = rivalsOf(layer, target);
    std::multimap<double, size_t> ranking;
    for (size_t i = 0; i < rivals.size(); ++i) {
        const std::optional<Peer> peer = compiler.ask(rivals[i].request);
        const std::shared_ptr<TimingModel> model = makeTimingModel(target);
        try {
            if (peer) {
                rivals[i].launch(*peer, *model, job, tool::Job::placeless());
                ranking.emplace(totalSeconds(model->takeLaunches()), i);
            }
        } catch (const RequestError&) { // NOLINT(bugprone-empty-catch): a kernel that spills to scratch is no
                                        // candidate
        }
    }
    if (ranking.empty())
        return {.tuning = "none compiles"};
    const auto [seconds, index] = *ranking.begin();

    const Layer reduced{layer.kernel, layer.options + "," + layer.reduction};
    const tool::Job small = reduced.job();
    const Rival rival = rivalsOf(reduced, target).at(index);
    const std::shared_ptr<Simulator> simulator = makeSimulator(target, {.checks = SimulatorChecks::none()});
    const tool::Outcome outcome = tool::runOn(*simulator, small, 1, [&](const tool::Placement& place) {
        rival.launch(compiler.ask(rival.request).value(), *simulator, small, place);
    });
    return {seconds, compiler.ask(rivals[index].request + " repeats=1").value().compileMs,
            rivals[index].tuning + (outcome.problems.empty() ? "" : "; WRONG: " + outcome.problems[0])};
}

/// One launch, and the bytes at the rates at which the model's memory reads and writes.
double rooflineSeconds(const Layer& layer, const tool::Job& job, Target target) {
    const TensorDescriptor& x = job.inputs[0].layout;
    size_t read = x.sizes()[1] > longestRowOnChip && layer.kernel != "quantize" ? x.totalAllocatedBytes() : 0;
    size_t written = 0;
    for (const tool::Operand& input : job.inputs)
        read += input.layout.totalAllocatedBytes();
    for (const tool::Operand* output : job.outputs())
        written += output->layout.totalAllocatedBytes();
    const sim::timing::Card& card = sim::timing::cardOf(target);
    return TimingOptions().launchSeconds + static_cast<double>(read) / card.readBytesPerSecond +
           static_cast<double>(written) / card.writeBytesPerSecond;
}

double equalGemmSeconds(const Layer& layer, const tool::Job& job, Target target) {
    const std::vector<int64_t>&y = job.output.layout.sizes(), &w = job.inputs[1].layout.sizes();
    const std::string options = fmt::format("m={},n={},k={}{}", y[1], y[0] * y[2] * y[3], w[1] * w[2] * w[3],
                                            layer.has("epilogue") ? ",epilogue=bias+residual+relu" : "");
    return totalSeconds(modelled(tool::jobFor("gemm", options), target));
}

void report(const Layer& layer, Target target, PeerCompiler* compiler, size_t stalls) {
    fmt::print("{} {}\n", layer.kernel, layer.options);
    const tool::Job job = layer.job();
    const Best triton = compiler != nullptr ? bestRival(*compiler, layer, target) : Best();
    if (compiler != nullptr)
        fmt::print("    Triton {:9.1f} us {:7.1f} ms  {}\n", 1e6 * triton.seconds, triton.compileMs,
                   triton.tuning);
    const std::vector<LaunchTime> launches = modelled(job, target);
    const double seconds = totalSeconds(launches), ms = compileMs(layer, target);

    std::string verdicts;
    const auto judge = [&](const std::string& figure, bool isMet) {
        verdicts += figure + (isMet ? " met; " : " MISSED; ");
    };
    if (layer.kernel == "conv") {
        const double ratio = seconds / equalGemmSeconds(layer, job, target);
        if (layer.has("r=7"))
            verdicts += fmt::format("{:.2f} of the GEMM; ", ratio);
        else
            judge(fmt::format("{:.2f} of the GEMM", ratio), ratio <= 1.15);
    } else if (layer.kernel != "attention") {
        const double ratio = seconds / rooflineSeconds(layer, job, target);
        judge(fmt::format("{:.2f} of the roofline", ratio), ratio <= 1.1);
    } else if (compiler != nullptr) {
        judge(fmt::format("{:.2f}x Triton", triton.seconds / seconds), triton.seconds >= 1.2 * seconds);
    }
    if (compiler != nullptr)
        judge(fmt::format("compiled {:.0f}x faster", triton.compileMs / ms), triton.compileMs >= 30 * ms);
    fmt::print("    roller {:9.1f} us {:7.2f} ms  {}{} launches\n", 1e6 * seconds, ms, verdicts,
               launches.size());
    for (const LaunchTime& launch : launches)
        fmt::print("{}", stalls > 0 ? launch.describe(stalls) : "");
}

} // namespace
} // namespace roller::bench

int main(int argc, char** argv) try {
    using namespace roller::bench;
    const roller::test::TemporaryFolder temporary;
    std::map<std::string, std::string> options{{"--target", "gfx942"},
                                               {"--python", ""},
                                               {"--out", temporary.path()},
                                               {"--only", ""},
                                               {"--stalls", "0"}};
    readOptions(argc, argv, options);
    const roller::Target target = roller::parseTarget(options["--target"]);
    std::filesystem::create_directories(options["--out"]);
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    std::signal(SIGPIPE, SIG_IGN); // so that a Python that has ended is reported
    std::unique_ptr<PeerCompiler> compiler;
    if (!options["--python"].empty())
        compiler = std::make_unique<PeerCompiler>(options["--python"], target, options["--out"]);

    fmt::print(
        "Modelled time and compile time for {}. Targets: rows within 1.10 of the roofline, 3x3 convolution\n"
        "within 1.15 of the GEMM of its size, attention 1.2x as fast as Triton, compiled 30x faster.\n",
        toString(target));
    int status = 0;
    for (const Layer& layer : layers(target)) {
        try {
            if ((layer.kernel + " " + layer.options).find(options["--only"]) != std::string::npos)
                report(layer, target, compiler.get(), std::stoul(options["--stalls"]));
        } catch (const roller::Error& error) {
            fmt::print("    FAILED: {}\n", error.what());
            status = 1;
        }
    }
    return status;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
