// Command to code object beside Triton and clang, in one run, with figures of the code that each one made.
//
// Usage: compile_time [--python PYTHON_WITH_TRITON] [--kernel-stats TOOL] [--target gfx942] [--out FOLDER]
//
// Times are medians of CPU time in a warm process, with nothing cached; clang's include starting it.
// `executed` is instructions an output element, counted per lane by the simulator on the job's first
// workgroups.
#include "peers/peer.hpp"

#include "reference/reference.hpp"
#include "support/process.hpp"

#include <roller/roller.hpp>
#include <roller/simulator.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <iostream>

namespace roller::bench {
namespace {

constexpr int rollerRepeats = 21, peerRepeats = 5;

struct Request {
    std::shared_ptr<Command> command;
    CommandArguments arguments;
    CommandParameters parameters{};
};

struct Job {
    std::string name;
    DataType outputType;
    std::function<Request()> request; ///< builds the Command anew
    std::vector<std::string> peers;
    PeerArguments peerArguments;
    std::function<std::array<uint32_t, 3>(const Peer&)> peerGrid;
};

uint64_t address(const void* pointer) {
    return std::bit_cast<uint64_t>(pointer);
}

class Jobs {
public:
    explicit Jobs(Device& device) : device_(device) {}

    Job gemm(DataType type, uint32_t m, uint32_t n, uint32_t k, std::optional<std::array<int, 3>> tile,
             const std::vector<std::string>& peerTiles) {
        const void *a = input(type, size_t{m} * k), *b = input(type, size_t{k} * n),
                   *d = output(type, size_t{m} * n);
        const auto request = [=] {
            const auto gemm = kernels::gemm({.typeA = type, .alpha = false, .beta = false});
            Request result{gemm.command, gemm.command->createArguments(), {.tile = tile}};
            result.arguments.setTensor(gemm.a, a, {m, k}, {k, 1});
            result.arguments.setTensor(gemm.b, b, {k, n}, {1, k});
            result.arguments.setTensor(gemm.d, d, {m, n}, {1, m});
            return result;
        };
        std::vector<std::string> peers;
        for (const std::string& peerTile : peerTiles) {
            peers.push_back(fmt::format("triton-gemm-{}-{}", toString(type), peerTile));
            if (device_.target() != Target::Gfx90a)
                peers.push_back(peers.back() + (device_.target() == Target::Gfx942 ? "-kpack2" : "-async"));
        }
        // Triton's matrices are row-major, so it computes Dᵀ = Bᵀ·Aᵀ on the same memory.
        const PeerArguments arguments{{"x", address(b)}, {"w", address(a)}, {"out", address(d)},
                                      {"m", n},          {"n", m},          {"k", k},
                                      {"ldx", k},        {"ldw", k},        {"ldout", m}};
        return {fmt::format("gemm-{}-{}x{}x{}", toString(type), m, n, k),
                type,
                request,
                peers,
                arguments,
                [=](const Peer& peer) { return std::array{n / peer.tile[0] * (m / peer.tile[1]), 1U, 1U}; }};
    }

    Job add(uint32_t n) {
        const void *x = input(DataType::Float, n), *y = input(DataType::Float, n),
                   *sum = output(DataType::Float, n);
        const auto request = [=] {
            const auto add = kernels::add(DataType::Float);
            Request result{add.command, add.command->createArguments()};
            result.arguments.setTensor(add.a, x, {n});
            result.arguments.setTensor(add.b, y, {n});
            result.arguments.setTensor(add.sum, sum, {n});
            return result;
        };
        const PeerArguments arguments{{"x", address(x)}, {"y", address(y)}, {"out", address(sum)}, {"n", n}};
        return {"add-f32", DataType::Float, request, {"*-add"}, arguments, rowsOf(n, 1)};
    }

    Job cast(uint32_t n) {
        const void *x = input(DataType::Float, n), *y = output(DataType::Half, n);
        const auto request = [=] {
            const auto cast = kernels::cast(DataType::Float, DataType::Half);
            Request result{cast.command, cast.command->createArguments()};
            result.arguments.setTensor(cast.x, x, {n});
            result.arguments.setTensor(cast.y, y, {n});
            return result;
        };
        const PeerArguments arguments{{"x", address(x)}, {"out", address(y)}, {"n", n}};
        return {"cast-f32-f16", DataType::Half, request, {"*-cast"}, arguments, rowsOf(n, 1)};
    }

    Job transpose(uint32_t n) {
        const void *x = input(DataType::Half, size_t{n} * n), *y = output(DataType::Half, size_t{n} * n);
        const auto request = [=] {
            const auto copy = kernels::cast(DataType::Half, DataType::Half, 2);
            Request result{copy.command, copy.command->createArguments()};
            result.arguments.setTensor(copy.x, x, {n, n}, {1, n});
            result.arguments.setTensor(copy.y, y, {n, n});
            return result;
        };
        const PeerArguments arguments{{"x", address(x)}, {"out", address(y)}, {"n", n}};
        return {"transpose-f16",
                DataType::Half,
                request,
                {"*-transpose"},
                arguments,
                [=](const Peer& peer) { return std::array{n / peer.tile[0], n / peer.tile[0], 1U}; }};
    }

    Job dropout(uint32_t rows, uint32_t n) {
        constexpr DataType type = DataType::BFloat16;
        constexpr float probability = 0.1F;
        const size_t count = size_t{rows} * n;
        const void *x = input(type, count), *bias = input(type, n), *residual = input(type, count);
        const void* y = output(type, count);
        const auto request = [=] {
            const auto block = kernels::dropoutBlock(type);
            Request result{block.command, block.command->createArguments()};
            result.arguments.setTensor(block.x, x, {rows, n});
            result.arguments.setTensor(block.bias, bias, {n});
            result.arguments.setTensor(block.residual, residual, {rows, n});
            result.arguments.setTensor(block.y, y, {rows, n});
            result.arguments.setScalar(block.probability, probability);
            result.arguments.setScalar(block.seed, 1);
            result.arguments.setScalar(block.offset, 0);
            return result;
        };
        const PeerArguments arguments{{"x", address(x)},
                                      {"bias", address(bias)},
                                      {"residual", address(residual)},
                                      {"out", address(y)},
                                      {"n", n},
                                      {"seed", 1},
                                      {"threshold", static_cast<uint32_t>(probability * 0x1p32)},
                                      {"scale", std::bit_cast<uint32_t>(1 / (1 - probability))}};
        return {"dropout-block-bf16", type, request, {"*-dropout"}, arguments, rowsOf(n, rows)};
    }

private:
    static decltype(Job::peerGrid) rowsOf(uint32_t n, uint32_t rows) {
        return [=](const Peer& peer) { return std::array{n / peer.tile[0], rows, 1U}; };
    }

    void* output(DataType type, size_t count) {
        return memory_.emplace_back(device_.allocate(bytesFor(type, count))).get();
    }

    /// Random, because a library's erf branches on its input.
    void* input(DataType type, size_t count) {
        const auto pattern = fromDoubles(type, reference::randomValues(type, 4093, memory_.size()));
        auto* memory = static_cast<std::byte*>(output(type, count));
        for (size_t at = 0, bytes = bytesFor(type, count); at < bytes; at += pattern.size())
            device_.copyToDevice(memory + at, pattern.data(), std::min(pattern.size(), bytes - at));
        return memory;
    }

    Device& device_;
    std::vector<std::shared_ptr<void>> memory_;
};

class Benchmark {
public:
    explicit Benchmark(std::map<std::string, std::string> options)
        : options_(std::move(options)), target_(parseTarget(options_.at("--target"))),
          folder_(options_.at("--out").empty() ? temporary_.path().string() : options_.at("--out")) {
        std::filesystem::create_directories(folder_);
        const auto first = [](const LaunchShape&) { return std::vector<WorkgroupId>{{0, 0, 0}}; };
        simulator_ = makeSimulator(target_, {.chooseWorkgroups = first});
    }

    void run() {
        Jobs jobs(*simulator_);
        fmt::print(row, toString(target_), "compile ms", "/ roller", "executed", "code", "VGPRs", "scratch",
                   "loop VALU", "other_per_mflop");
        measure(jobs.gemm(DataType::BFloat16, 512, 4096, 4096, {}, {"128x64x64", "128x128x64"}));
        measure(jobs.gemm(DataType::Half, 4096, 4096, 4096, {{256, 256, 64}}, {"256x256x64"}));
        measure(jobs.add(1 << 24));
        measure(jobs.cast(1 << 24));
        measure(jobs.transpose(4096));
        measure(jobs.dropout(16384, 4096));
    }

private:
    static constexpr const char* row = "{:<36}{:>11}{:>10}{:>10}{:>7}{:>7}{:>9}{:>11}{:>17}\n";

    static CommandKernel kernelFor(const Request& request, const Context& context) {
        CommandKernel kernel(request.command);
        kernel.setContext(context);
        kernel.setCommandParameters(request.parameters);
        return kernel;
    }

    void measure(const Job& job) {
        std::vector<double> times;
        std::optional<CompiledKernel> compiled;
        for (int i = 0; i <= rollerRepeats; ++i) {
            const std::clock_t start = std::clock();
            const Request request = job.request();
            compiled = kernelFor(request, Context(target_)).prepare(request.arguments);
            compiled->codeObject();
            times.push_back(1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
        }
        std::sort(times.begin() + 1, times.end()); // The first compile warms the process.
        const double ms = times[1 + rollerRepeats / 2];
        const std::filesystem::path file = folder_ / ("roller-" + job.name + ".hsaco");
        const std::span<const std::byte> bytes = compiled->codeObject();
        std::ofstream(file, std::ios::binary)
            .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));

        fmt::print("\n{}: {}\n", job.name, compiled->plan());
        const Request request = job.request();
        kernelFor(request, Context(simulator_)).launchKernel(request.arguments);
        print("roller", ms, 1, job, file);
        for (const Peer& peer :
             compilePeers(options_.at("--python"), target_, job.peers, peerRepeats, folder_)) {
            peer.launch(*simulator_, job.peerGrid(peer), job.peerArguments);
            print(peer.name, peer.compileMs, peer.compileMs / ms, job, peer.file);
        }
    }

    /// For the kernel that the simulator ran last.
    void print(const std::string& name, double ms, double ratio, const Job& job, const std::string& file) {
        const SimulatorCounters counters = simulator_->counters();
        simulator_->resetCounters();
        const double elements =
            8.0 * static_cast<double>(counters.globalBytesWritten) / bitsOf(job.outputType);
        const double executed = 64.0 * static_cast<double>(counters.instructions) / elements;

        std::map<std::string, std::string> stats;
        if (const std::string& tool = options_.at("--kernel-stats"); !tool.empty())
            stats = flattenJson(outputOf({tool, "--json", file}));
        fmt::print(row, "  " + name, fmt::format("{:.2f}", ms), fmt::format("{:.1f}", ratio),
                   fmt::format("{:.2f}", executed), stats["instructions"], stats["vgprs"], stats["scratch"],
                   stats["loop.valu"], stats["other_per_mflop"]);
        std::fflush(stdout);
    }

    std::map<std::string, std::string> options_;
    Target target_;
    test::TemporaryFolder temporary_;
    std::filesystem::path folder_;
    std::shared_ptr<Simulator> simulator_;
};

} // namespace
} // namespace roller::bench

int main(int argc, char** argv) try {
    std::map<std::string, std::string> options{
        {"--python", "python3"}, {"--kernel-stats", ""}, {"--target", "gfx942"}, {"--out", ""}};
    for (int i = 1; i < argc; i += 2) {
        if (i + 1 == argc || !options.contains(argv[i]))
            throw roller::RequestError(
                "the options are --python, --kernel-stats, --target and --out, each with a value");
        options[argv[i]] = argv[i + 1];
    }
    roller::bench::Benchmark(options).run();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
