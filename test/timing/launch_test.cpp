// From one compute unit to the card: rounds, unequal workgroups, caches and bandwidth; and the public API.
#include "support/catch.hpp"
#include "support/loops.hpp"
#include "support/random_command.hpp"
#include "support/simulation.hpp"

#include <roller/roller.hpp>

#include <fmt/core.h>

#include <numeric>

using namespace roller;
using namespace roller::test;
using enum Target;

namespace {

constexpr uint64_t first = uint64_t{1} << 36, second = 2 * first, third = 3 * first; // never allocated
const std::string mfmas = repeat("v_mfma_f32_16x16x16_f16 v[8:11], v[4:5], v[6:7], v[8:11]", 64);

Approx near(double value, double share = 0.01) {
    return Approx(value).epsilon(share);
}

struct Clang {
    static const Bytes& code() {
        static const Bytes compiled = clangKernels(Gfx942);
        return compiled;
    }

    template <class... Values>
    LaunchTime time(const std::string& kernel, uint32_t workgroups, uint32_t threads,
                    const Values&... values) {
        return modelLaunch(*module->kernel(kernel), {{workgroups, 1, 1}, {threads, 1, 1}},
                           packArguments(values...));
    }

    std::shared_ptr<Simulator> simulator = makeSimulator(Gfx942);
    std::shared_ptr<Module> module = load(*simulator, code());
};

struct RollerGemm {
    RollerGemm(Target target, int64_t m, int64_t n, int64_t k) : device(makeTimingModel(target)) {
        arguments.setTensor(gemm.a, std::bit_cast<const void*>(first), {m, k}, {k, 1});
        arguments.setTensor(gemm.b, std::bit_cast<const void*>(second), {k, n}, {1, k});
        arguments.setTensor(gemm.d, std::bit_cast<const void*>(third), {m, n}, {1, m});
        kernel.setContext(Context(device));
        kernel.setCommandParameters({.tile = {{256, 256, 64}}, .waves = 4, .split = Split::None});
    }

    LaunchTime time() {
        kernel.launchKernel(arguments);
        return device->takeLaunches().at(0);
    }

    std::shared_ptr<TimingModel> device;
    kernels::Gemm gemm = kernels::gemm({.alpha = false, .beta = false});
    CommandArguments arguments = gemm.command->createArguments();
    CommandKernel kernel{gemm.command};
};

} // namespace

TEST_CASE("a partial round takes as long as a full one") {
    const auto cycles = [](uint32_t workgroups) {
        return model({.body = mfmas, .iterations = 100, .workgroups = workgroups, .ldsBytes = 64 << 10},
                     Gfx942)
            .cycles;
    };
    const double one = cycles(1);
    CHECK(cycles(304) == near(one));
    CHECK(cycles(305) == near(2 * one));
    CHECK(cycles(304 * 1000 + 1) == near(1001 * one, 0.0005));
}

TEST_CASE("unequal workgroups finish sooner when the long ones start first") {
    const auto iterations = [](const std::string& tripCount, uint32_t workgroups) {
        return model({.body = mfmas, .before = tripCount, .workgroups = workgroups, .ldsBytes = 64 << 10},
                     Gfx942)
                   .cycles /
               1040;
    };
    // Workgroups of 1 to 608 iterations on 304 units pair up as 608 + 1, or as 304 + 608.
    CHECK(iterations("s_sub_u32 s6, 608, s2", 608) == near(609, 0.02));
    CHECK(iterations("s_add_u32 s6, s2, 1", 608) == near(912, 0.02));
    // As in causal attention: 1 to 64 iterations, again and again.
    CHECK(iterations("s_and_b32 s6, s2, 63\n s_add_u32 s6, s6, 1", 304 * 64) == near(64 * 32.5, 0.05));
    CHECK(iterations("s_cmp_eq_u32 s2, 199\n s_cselect_b32 s6, 500, 10", 200) == near(500));
}

TEST_CASE("workgroups share lines only through their own L2") {
    // 256 workgroups read 16 panels of 16 MiB each.
    const auto traffic = [](const std::string& panel) {
        return model({.body = "global_load_dwordx4 v[12:15], v1, s[4:5]\n v_add_u32 v1, 4096, v1",
                      .before = panel + "\n s_lshl_b32 s8, s8, 24\n s_add_u32 s4, s4, s8",
                      .iterations = 4096,
                      .workgroups = 256},
                     Gfx942)
            .traffic;
    };
    constexpr double panels = 16 * 0x1p24;
    const MemoryTraffic together = traffic("s_and_b32 s8, s2, 15"), apart = traffic("s_lshr_b32 s8, s2, 4");
    CHECK(together.l2Read == near(16 * panels));
    CHECK(together.lastLevelRead == near(panels));
    CHECK(apart.lastLevelRead == near(8 * panels));
    CHECK(together.memoryRead == near(panels));
    CHECK(apart.memoryRead == near(panels));
    CHECK(apart.distinctRead == near(panels));
}

TEST_CASE("a line that is read again and again stays in L1") {
    const Loop loop{.body = "global_load_dword v4, v2, s[4:5]\n s_waitcnt vmcnt(0)", .iterations = 50'000};
    CHECK(model(loop, Gfx942).mainLoop->cyclesPerIteration == near(120 + 4 + 4 + 28, 0.03));
}

TEST_CASE("an address that is chosen lane by lane is traced through both sides") {
    // Half of the lanes read one line, and the others a line each.
    const Loop loop{.body = "global_load_dword v4, v3, s[4:5]",
                    .before = R"(v_lshlrev_b32 v3, 7, v0
                                 v_cmp_gt_u32 vcc, 32, v0
                                 s_and_saveexec_b64 s[8:9], vcc
                                 v_mov_b32 v3, 0
                                 s_or_b64 exec, exec, s[8:9])",
                    .iterations = 1,
                    .waves = 1};
    const MemoryTraffic traffic = model(loop, Gfx942).traffic;
    CHECK(traffic.l2Read == 33 * 128);
    CHECK(traffic.distinctRead == 33 * 128);

    const Loop throughLds{.body = "global_load_dword v4, v3, s[4:5]",
                          .before = R"(v_lshlrev_b32 v5, 6, v0
                                       ds_write_b32 v1, v5
                                       s_barrier
                                       v_xor_b32 v1, 0x400, v1
                                       ds_read_b32 v3, v1)",
                          .iterations = 1};
    CHECK(model(throughLds, Gfx942).traffic.l2Read == 256 * 64);
}

TEST_CASE_METHOD(Clang, "streams run at the measured bandwidth") {
    const LaunchTime read = time("read", 1 << 14, 256, first, second, 0U);
    CHECK(read.traffic.memoryRead == 0x1p30);
    CHECK(read.traffic.memoryWritten == 0);
    CHECK(0x1p30 / read.seconds == near(memoryBandwidth(Gfx942), 0.02));
    CHECK(read.rooflineSeconds == near(0x1p30 / 4.2e12));
    CHECK(0x3p30 / time("triad", 1 << 19, 256, first, second, third).seconds == near(3.87e12, 0.02));
}

TEST_CASE_METHOD(Clang, "a chain of loads pays the latency of the cache that holds it") {
    const auto lines = simulator->allocate(128 << 20);
    const auto latency = [&](uint32_t bytes, uint32_t loads) {
        return time("chase", 1, 1, lines.get(), first, bytes, loads, 0U).cycles / loads;
    };
    const double l1 = latency(4 << 10, 1 << 14);
    CHECK(l1 == Approx(120 + 30).margin(30)); // with the loop's own instructions
    CHECK(latency(64 << 10, 1 << 16) - l1 == near(214 - 120, 0.1));
    CHECK(latency(128 << 20, 1 << 10) - l1 == near(880 - 120, 0.02));
}

TEST_CASE_METHOD(Clang, "a gather follows the indices in memory, and changes nothing") {
    constexpr uint32_t count = 1024;
    const DeviceArray<uint32_t> indices(*simulator, count);
    const DeviceArray<float> out(*simulator, count, 7);
    for (const uint32_t stride : {1, 32}) {
        for (uint32_t index = 0; index < count; ++index)
            indices[index] = index * stride;
        CHECK(time("gather", count / 256, 256, indices.data(), first, out.data()).traffic.memoryRead ==
              4 * count * (1 + stride));
    }
    CHECK(out.values() == std::vector<float>(count, 7));
    CHECK(simulator->counters().launches == 0);
    CHECK(time("gather", 1, 256, second, first, third).traffic.memoryRead == 1024 + 128);
}

TEST_CASE_METHOD(Clang, "waiting for another workgroup takes no time") {
    const DeviceArray<uint32_t> ready(*simulator, 64, 0);
    CHECK(time("chain", 64, 128, first, ready.data()).cycles < 10'000);
    CHECK(ready.values() == std::vector<uint32_t>(64, 0));
}

TEST_CASE_METHOD(Clang, "LDS cycles and lines agree with the simulator's counts") {
    constexpr uint32_t size = 128, depth = 1024;
    const DeviceArray<uint16_t> a(*simulator, size_t{size} * depth, 0),
        b(*simulator, size_t{size} * depth, 0);
    const DeviceArray<float> c(*simulator, size_t{size} * size);
    launch(*module, "gemm", {{1, 1, 1}, {256, 1, 1}}, a.data(), b.data(), c.data(), size, depth);
    const SimulatorCounters counters = simulator->counters();
    const LaunchTime modelled = time("gemm", 1, 256, a.data(), b.data(), c.data(), size, depth);
    CHECK(modelled.profile.ldsBusy * modelled.cycles == near(counters.ldsCycles));
    CHECK(modelled.profile.matrixBusy * modelled.cycles == near(counters.matrixFlops / 2048.0));
    CHECK(modelled.traffic.memoryRead == counters.globalBytesRead);
    CHECK(modelled.traffic.memoryWritten == counters.globalBytesWritten);
}

TEST_CASE("llvm-mca agrees on roller's f16 loop") {
    for (const Target target : {Gfx942, Gfx950}) {
        RollerGemm gemm(target, 256, 256, 8192);
        gemm.device->setOptions({.latencyFactor = 0.25});
        const LoopTime loop = *gemm.time().mainLoop;
        const CompiledKernel compiled = gemm.kernel.prepare(gemm.arguments);
        const std::span<const std::byte> code = compiled.codeObject();
        const double mca = mcaCycles({reinterpret_cast<const uint8_t*>(code.data()), code.size()}, loop);
        CHECK(loop.matrixBusy * loop.cyclesPerIteration == near(mca, 0.05));
        // It charges nothing for sending data to LDS or for a full queue, which gfx950's faster MFMAs expose.
        CHECK(loop.cyclesPerIteration > 0.98 * mca);
        if (target == Gfx942)
            CHECK(loop.cyclesPerIteration == near(mca, 0.1));
    }
}

TEST_CASE("a CommandKernel is modelled through the device") {
    RollerGemm gemm(Gfx942, 8192, 8192, 8192);
    const LaunchTime peak = gemm.time();
    CHECK(peak.workgroups == 1024);
    CHECK(peak.rooflineSeconds == near(2 * 0x1p39 / 1307e12));
    CHECK(peak.seconds > peak.rooflineSeconds * 4 * 304 / 1024);
    CHECK(peak.traffic.distinctRead == near(4 * 0x1p26));
    CHECK(peak.traffic.memoryWritten == near(2 * 0x1p26));
    CHECK(peak.describe().find("us modelled at 2100 MHz") != std::string::npos);

    gemm.device->setOptions({.clock = Clock::PowerLimited});
    gemm.kernel.launchKernel(gemm.arguments);
    gemm.kernel.launchKernel(gemm.arguments);
    const std::vector<LaunchTime> launches = gemm.device->takeLaunches();
    REQUIRE(launches.size() == 2);
    CHECK(launches[0].megahertz == 1207);
    CHECK(launches[0].cycles <= peak.cycles);
    CHECK(totalSeconds(launches) == 2 * launches[0].seconds);
    CHECK(gemm.device->takeLaunches().empty());
}

TEST_CASE("random Commands store no less than the simulator counts, and none beats its roofline") {
    const std::vector types{DataType::Float, DataType::Half, DataType::Double, DataType::Int8,
                            DataType::UInt32};
    int exact = 0;
    for (uint64_t seed = 0; seed < 45; ++seed) {
        const RandomCommand job = randomCommand(seed, {.maxElements = 500, .maxSteps = 4, .types = types});
        INFO(job.toString());
        const auto simulator = makeSimulator(allTargets[seed % 3], {.checks = SimulatorChecks::none()});
        const auto model = makeTimingModel(simulator->target(), {.launchSeconds = 0});
        const auto launchOnBoth = [&](const RuntimeArguments& arguments) {
            for (const std::shared_ptr<Device>& device :
                 std::array<std::shared_ptr<Device>, 2>{model, simulator}) {
                CommandKernel kernel(job.command);
                kernel.setContext(Context(device));
                kernel.launchKernel(arguments);
            }
        };
        CHECK(job.differenceOn(*simulator, launchOnBoth).empty());
        const SimulatorCounters counters = simulator->counters();
        for (const LaunchTime& time : model->takeLaunches()) {
            CHECK(time.seconds > time.rooflineSeconds);
            const auto add = [](double sum, const TimeShare& share) { return sum + share.all; };
            CHECK(std::accumulate(time.profile.byActivity.begin(), time.profile.byActivity.end(), 0.0, add) ==
                  near(1));
            if (counters.workgroups == 1) {
                CHECK(time.traffic.memoryWritten >= counters.globalBytesWritten);
                CHECK(time.cycles >= counters.instructions * 4.0 / counters.waves);
                ++exact;
            }
        }
    }
    CHECK(exact > 10);
}

TEST_CASE("bad requests are refused") {
    CHECK_THROWS_WITH(makeTimingModel(Gfx942, {.latencyFactor = -1}), Catch::Contains("latencyFactor is -1"));
    CHECK_THROWS_AS(makeTimingModel(Gfx942, {.megahertz = 2.1}), ParameterError);
    CHECK_THROWS_AS(makeTimingModel(Gfx942, {.launchSeconds = NAN}), ParameterError);
    CHECK_THROWS_AS(model({.body = "s_branch again"}, Gfx942), LimitError);
    CHECK(model({.workgroups = 0}, Gfx942).seconds == 0);

    struct Foreign : DeviceKernel {
        void launch(const LaunchShape&, std::span<const std::byte>, Stream) override {}
    } foreign;
    CHECK_THROWS_AS(modelLaunch(foreign, {}, {}), RequestError);
}
