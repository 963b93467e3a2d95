// The simulator's speed on one thread, with checks off and on, by the CPU time of the best of three launches.
// The kernels are clang's, from the simulator's tests. Each result is checked.
#include "support/llvm.hpp"
#include "support/simulation.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <ctime>

namespace {

using namespace roller;
using namespace roller::test;

template <class Work>
double bestSeconds(Work work) {
    double best = 1e9;
    for (int repeat = 0; repeat < 3; ++repeat) {
        const std::clock_t start = std::clock();
        work();
        best = std::min(best, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    }
    return best;
}

void require(bool right) {
    if (!right)
        throw std::runtime_error("a kernel gave a wrong result");
}

double gemmGflops(Simulator& simulator, Module& module) {
    constexpr uint32_t size = 1024, depth = 2048;
    constexpr uint16_t one = 0x3C00, half = 0x3800;
    const DeviceArray<uint16_t> a(simulator, size_t{size} * depth, one),
        b(simulator, size_t{size} * depth, half);
    const DeviceArray<float> c(simulator, size_t{size} * size);
    const double seconds = bestSeconds([&] {
        launch(module, "gemm", {{size / 128, size / 128, 1}, {256, 1, 1}}, a.data(), b.data(), c.data(), size,
               depth);
    });
    require(std::ranges::all_of(c, [](float value) { return value == depth * 0.5F; }));
    return 2e-9 * size * size * depth / seconds;
}

double addSeconds(Simulator& simulator, Module& module, uint32_t count, int launches) {
    const DeviceArray<float> x(simulator, count, 1), y(simulator, count, 2), sum(simulator, count);
    const double seconds = bestSeconds([&] {
        for (int repeat = 0; repeat < launches; ++repeat)
            launch(module, "add", {{count / 1024, 1, 1}, {256, 1, 1}}, x.data(), y.data(), sum.data(), count);
    });
    require(std::ranges::all_of(sum, [](float value) { return value == 3; }));
    return seconds / launches;
}

} // namespace

int main() try {
    const Bytes code =
        compile("#include \"programs.hip\"", Language::Hip, Target::Gfx942, {"-I" ROLLER_SIM_KERNELS});
    fmt::print("{:8}{:>20}{:>26}{:>20}{:>20}\n", "checks", "f16 GEMM, GFLOP/s", "f32 add, million a second",
               "one workgroup, us", "load the GEMM, us");
    for (const bool checks : {false, true}) {
        const auto simulator = makeSimulator(
            Target::Gfx942, {.checks = checks ? SimulatorChecks{} : SimulatorChecks::none(), .threads = 1});
        const auto module = load(*simulator, code);
        constexpr uint32_t elements = 1 << 23;
        fmt::print("{:8}{:>20.1f}{:>26.0f}{:>20.1f}{:>20.0f}\n", checks ? "all" : "none",
                   gemmGflops(*simulator, *module),
                   1e-6 * elements / addSeconds(*simulator, *module, elements, 1),
                   1e6 * addSeconds(*simulator, *module, 1024, 1000),
                   1e6 * bestSeconds([&] { load(*simulator, code)->kernel("gemm"); }));
    }
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
}
