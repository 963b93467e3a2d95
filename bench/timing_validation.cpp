// The timing model beside published measurements and llvm-mca, and the CPU time that it takes.
//
// Usage: timing_validation [PYTHON_WITH_TRITON]. Without it, Triton's kernels are left out.
// docs/timing-model.md names the source of each published figure.
#include "peers/peer.hpp"

#include "support/loops.hpp"
#include "support/process.hpp"
#include "support/simulation.hpp"

#include <roller/roller.hpp>

#include <fmt/core.h>

#include <ctime>
#include <iostream>

namespace roller::bench {
namespace {

using test::repeat;

void heading(std::string_view title, std::string_view reference) {
    fmt::print("\n{:<74}{:>10}{:>11}{:>8}\n", title, "modelled", reference, "ratio");
}

void compare(std::string_view what, double modelled, double reference) {
    fmt::print("  {:<72}{:>10.5g}{:>11.5g}{:>8.2f}\n", what, modelled, reference, modelled / reference);
}

/// Far enough apart for any tensor here. The model follows none of them.
uint64_t tensor(uint64_t index) {
    return (index + 1) << 36;
}

/// A launch, and what it was made from.
struct Modelled {
    std::string name;
    LaunchTime time;
    test::Bytes code;
    uint32_t waves = 4;
    double cpuMs = 0;
};

template <class Launch>
Modelled modelled(std::string name, Target target, const TimingOptions& options, Launch launch) {
    const auto device = makeTimingModel(target, options);
    const std::clock_t start = std::clock();
    launch(device);
    const double cpuMs = 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    return {.name = std::move(name), .time = device->takeLaunches().at(0), .cpuMs = cpuMs};
}

Modelled modelled(const Peer& peer, Target target, const TimingOptions& options, std::array<uint32_t, 3> grid,
                  const PeerArguments& arguments) {
    Modelled result = modelled(peer.name, target, options,
                               [&](const auto& device) { peer.launch(*device, grid, arguments); });
    const std::string bytes = test::readText(peer.file);
    result.code.assign(bytes.begin(), bytes.end());
    result.waves = peer.workgroupSize / 64;
    return result;
}

Modelled tritonGemm(const Peer& peer, Target target, const TimingOptions& options, uint32_t m, uint32_t n,
                    uint32_t k) {
    return modelled(peer, target, options, {m / peer.tile[0] * (n / peer.tile[1]), 1, 1},
                    {{"x", tensor(0)},
                     {"w", tensor(1)},
                     {"out", tensor(2)},
                     {"m", m},
                     {"n", n},
                     {"k", k},
                     {"ldx", k},
                     {"ldw", k},
                     {"ldout", n}});
}

Modelled rollerGemm(Target target, const TimingOptions& options, int64_t m, int64_t n, int64_t k) {
    const auto gemm = kernels::gemm({.alpha = false, .beta = false});
    CommandArguments arguments = gemm.command->createArguments();
    arguments.setTensor(gemm.a, std::bit_cast<const void*>(tensor(0)), {m, k}, {k, 1});
    arguments.setTensor(gemm.b, std::bit_cast<const void*>(tensor(1)), {k, n}, {1, k});
    arguments.setTensor(gemm.d, std::bit_cast<const void*>(tensor(2)), {m, n}, {1, m});
    test::Bytes code;
    Modelled result = modelled("roller f16 256x256x64", target, options, [&](const auto& device) {
        CommandKernel kernel(gemm.command);
        kernel.setContext(Context(device));
        kernel.setCommandParameters({.tile = {{256, 256, 64}}, .waves = 4, .split = Split::None});
        for (const std::byte byte : kernel.prepare(arguments).codeObject())
            code.push_back(static_cast<uint8_t>(byte));
        kernel.launchKernel(arguments);
    });
    result.code = std::move(code);
    return result;
}

void memorySystem(Target target, std::array<double, 4> latencies, double read, double triad) {
    const auto device = makeSimulator(target);
    const auto module = test::load(*device, test::clangKernels(target));
    const auto time = [&](const char* kernel, uint32_t workgroups, uint32_t threads,
                          const auto&... arguments) {
        return modelLaunch(*module->kernel(kernel), {{workgroups, 1, 1}, {threads, 1, 1}},
                           test::packArguments(arguments...));
    };
    const auto lines = device->allocate(1 << 30);
    const std::array<std::tuple<const char*, uint32_t, uint32_t>, 4> chains{{{"L1", 8 << 10, 1 << 14},
                                                                             {"L2", 256 << 10, 1 << 17},
                                                                             {"last level", 8 << 20, 1 << 20},
                                                                             {"HBM", 1 << 30, 1 << 14}}};
    for (size_t level = 0; level < chains.size(); ++level)
        if (const auto [name, bytes, loads] = chains[level]; latencies[level] != 0)
            compare(fmt::format("{} {} latency, cycles", toString(target), name),
                    time("chase", 1, 1, lines.get(), tensor(0), bytes, loads, 0U).cycles / loads,
                    latencies[level]);
    compare(fmt::format("{} read of 4 GiB, TB/s", toString(target)),
            0x1p32 / 1e12 / time("read", 1 << 16, 256, tensor(0), tensor(1), 0U).seconds, read);
    compare(fmt::format("{} triad of 3 GiB, TB/s", toString(target)),
            0x3p30 / 1e12 / time("triad", 1 << 19, 256, tensor(0), tensor(1), tensor(2)).seconds, triad);
}

/// A quarter of the loop of AMD's 4-wave Gluon GEMM for gfx942, in the order that its notes give.
std::string gluonRegion(bool writes, bool hasBarrier) {
    const auto mfmas = [](int count) {
        return repeat("v_mfma_f32_16x16x16_f16 v[8:11], v[4:5], v[6:7], v[8:11]", count);
    };
    return mfmas(6) + repeat("ds_read_b128 v[12:15], v1\n" + mfmas(2), 8) + mfmas(17) +
           (hasBarrier ? "s_waitcnt lgkmcnt(0)\n s_barrier\n" : "") + "s_waitcnt vmcnt(12)\n" +
           repeat((writes ? "ds_write_b128 v1, v[16:19]\n" : "") + mfmas(2), 4) +
           repeat("global_load_dwordx4 v[16:19], v1, s[4:5]\n" + mfmas(4), 4) + mfmas(1);
}

/// The loop of AMD's 4-wave Gluon GEMM for gfx950, on 4096x4096x8192 with 4x8 tiles to an L2. In each of four
/// regions it loads a half of A's or B's tile straight to LDS.
test::Loop gluonDirectLoop() {
    const std::string mfma = "v_mfma_f32_16x16x32_f16 v[8:11], v[4:7], v[4:7], v[8:11]\n";
    test::Loop loop{.before = R"(s_bfe_u32 s8, s2, 0x20001
                                 s_bfe_u32 s9, s2, 0x20003
                                 s_lshl2_add_u32 s8, s8, s9
                                 s_lshl_b32 s8, s8, 22
                                 v_add_u32 v20, s8, v1
                                 s_and_b32 s8, s2, 1
                                 s_lshr_b32 s9, s2, 5
                                 s_lshl3_add_u32 s8, s8, s9
                                 s_add_u32 s8, s8, 16
                                 s_lshl_b32 s8, s8, 22
                                 v_add_u32 v21, s8, v1)",
                    .iterations = 128,
                    .workgroups = 256,
                    .ldsBytes = 128 << 10};
    for (const int address : {21, 20, 20, 21})
        loop.body +=
            "s_waitcnt vmcnt(20) lgkmcnt(0)\n" + mfma + "s_barrier\n" +
            repeat(mfma + "ds_read_b128 v[12:15], v1", 8) + repeat(mfma, 5) +
            repeat(fmt::format("global_load_lds_dwordx4 v{0}, s[4:5]\n{1}v_add_u32 v{0}, 4096, v{0}\n{2}",
                               address, mfma, repeat(mfma, 3)),
                   4) +
            repeat(mfma, 2);
    return loop;
}

void threadTraces() {
    for (const int ways : {1, 2, 4}) {
        const test::Loop loop{.body = repeat("ds_read_b128 v[4:7], v3", 64),
                              .before = fmt::format("v_mul_u32_u24 v3, {}, v1", ways)};
        compare(fmt::format("gfx950 ds_read_b128 by 4 SIMDs, {}-way bank use, cycles", ways),
                test::model(loop, Target::Gfx950).mainLoop->cyclesPerIteration / 64, 16 * ways);
    }
    for (const auto& [writes, published] : {std::pair(true, 4507.2), std::pair(false, 4173.5)})
        compare(
            fmt::format("gfx942 Gluon 4-wave loop, rebuilt {} ds_write, cycles", writes ? "with" : "without"),
            test::model({.body = repeat(gluonRegion(writes, true) + gluonRegion(writes, false), 2)},
                        Target::Gfx942)
                .mainLoop->cyclesPerIteration,
            published);
    for (const Clock clock : {Clock::PowerLimited, Clock::Peak}) {
        const LaunchTime time = test::model(gluonDirectLoop(), Target::Gfx950, {.clock = clock});
        compare(fmt::format("gfx950 Gluon 4-wave loop, rebuilt, % matrix busy at {:.0f} MHz", time.megahertz),
                100 * time.mainLoop->matrixBusy, 98);
    }
}

double teraflops(double flops, const Modelled& launch) {
    return flops / launch.time.seconds / 1e12;
}

/// The published figures are of tuned kernels, so this takes the fastest.
template <class Launch>
void compareBest(const std::string& what, const std::vector<Peer>& peers, double flops, double published,
                 Launch launch) {
    for (const Clock clock : {Clock::PowerLimited, Clock::Peak}) {
        std::optional<Modelled> best;
        for (const Peer& peer : peers)
            if (Modelled next = launch(peer, TimingOptions{.clock = clock});
                !best || next.time.seconds < best->time.seconds)
                best = std::move(next);
        compare(fmt::format("{}, {}, {:.0f} MHz", what, best->name, best->time.megahertz),
                teraflops(flops, *best), published);
    }
}

class TritonKernels {
public:
    explicit TritonKernels(const std::string& python)
        : gfx942_(compilePeers(python, Target::Gfx942,
                               {"triton-gemm-f16-256x256x64-mfma32", "triton-gemm-f16-256x256x64",
                                "triton-gemm-f16-128x128x64"},
                               0, folder_ / "942")),
          gfx950_(compilePeers(python, Target::Gfx950,
                               {"triton-gemm-bf16-*x64", "triton-gemm-bf16-*x64-async"}, 0, folder_ / "950")),
          attention_(compilePeers(python, Target::Gfx950, {"triton-attention-*"}, 0, folder_ / "950")) {}

    void comparePublished() const {
        const Peer& pingPong = *std::ranges::find(gfx942_, "triton-gemm-f16-256x256x64-mfma32", &Peer::name);
        const Modelled traced = tritonGemm(pingPong, Target::Gfx942, {.megahertz = 1100}, 4096, 4864, 8256);
        compare("gfx942 Triton ping-pong f16 4096x4864x8256, cycles an iteration",
                traced.time.mainLoop->cyclesPerIteration, 4207.5);
        compare("the same at its measured 1100 MHz, TFLOPS", teraflops(2.0 * 4096 * 4864 * 8256, traced),
                560.5);

        heading("Triton on MI355X, TFLOPS", "published");
        for (const auto& [size, published] :
             {std::pair(1024U, 59), std::pair(4096U, 934), std::pair(8192U, 1091)})
            compareBest(fmt::format("bf16 {}^3", size), gfx950_, 2.0 * size * size * size, published,
                        [&, size = size](const Peer& peer, const TimingOptions& options) {
                            return tritonGemm(peer, Target::Gfx950, options, size, size, size);
                        });
        constexpr uint32_t length = 8192, heads = 256;
        compareBest("attention 8192x128", attention_, 4.0 * heads * length * length * 128, 994,
                    [&](const Peer& peer, const TimingOptions& options) {
                        return modelled(peer, Target::Gfx950, options, {length / peer.tile[0], heads, 1},
                                        {{"q", tensor(0)},
                                         {"key", tensor(1)},
                                         {"value", tensor(2)},
                                         {"out", tensor(3)},
                                         {"n", length}});
                    });
    }

    void addGemms(std::vector<Modelled>& launches, const TimingOptions& options,
                  std::optional<uint32_t> size) const {
        for (const Peer& peer : gfx942_)
            launches.push_back(tritonGemm(peer, Target::Gfx942, options, size.value_or(peer.tile[0]),
                                          size.value_or(peer.tile[1]), 8192));
    }

private:
    test::TemporaryFolder folder_;
    std::vector<Peer> gfx942_, gfx950_, attention_;
};

/// Of one workgroup if there is no size.
std::vector<Modelled> gemms(const std::optional<TritonKernels>& triton, const TimingOptions& options,
                            std::optional<uint32_t> size) {
    std::vector<Modelled> launches;
    for (const Target target : {Target::Gfx950, Target::Gfx942}) {
        launches.push_back(rollerGemm(target, options, size.value_or(256), size.value_or(256), 8192));
        launches.back().name += fmt::format(", {}", toString(target));
    }
    const test::Bytes code = test::clangKernels(Target::Gfx942);
    const uint32_t side = size.value_or(128);
    launches.push_back(modelled("clang f16 128x128x64", Target::Gfx942, options, [&](const auto& device) {
        test::launch(*test::load(*device, code), "gemm", {{side / 128, side / 128, 1}, {256, 1, 1}},
                     tensor(0), tensor(1), tensor(2), side, 8192U);
    }));
    launches.back().code = code;
    if (triton)
        triton->addGemms(launches, options, size);
    return launches;
}

void run(const std::optional<TritonKernels>& triton) {
    heading("The memory system, whose constants come from these figures", "published");
    memorySystem(Target::Gfx90a, {125, 250, 0, 640}, 1.37, 1.23);
    memorySystem(Target::Gfx942, {120, 214, 455, 880}, 4.20, 3.87);
    heading("Thread traces", "published");
    threadTraces();
    if (triton)
        triton->comparePublished();

    heading("Main loops of one workgroup, cycles an iteration; gfx942 unless named", "llvm-mca");
    for (const Modelled& launch : gemms(triton, {}, std::nullopt)) {
        const LoopTime& loop = launch.time.mainLoop.value();
        // llvm-mca knows one wave, so two on a SIMD run one after the other.
        compare(
            fmt::format("{} (MFMAs alone: {:.0f})", launch.name, loop.matrixBusy * loop.cyclesPerIteration),
            loop.cyclesPerIteration, test::mcaCycles(launch.code, loop) * launch.waves / 4);
    }
    fmt::print("\nCPU ms to load and model 8192^3, and for roller to compile it\n");
    for (const Modelled& launch : gemms(triton, {}, 8192))
        fmt::print("  {:<72}{:>10.1f}\n", launch.name, launch.cpuMs);
}

} // namespace
} // namespace roller::bench

int main(int argc, char** argv) try {
    using roller::bench::TritonKernels;
    roller::bench::run(argc > 1 ? std::optional<TritonKernels>(std::in_place, argv[1]) : std::nullopt);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
