// The host's cost of a launch. The device is opened and the kernel loaded through the stand-in HIP library.
// Its three functions that a launch calls are then replaced by ones that return at once, which leaves
// roller's own time.
#include "gemm/sections.hpp"

#include "hip/stand_in/control.hpp"
#include "runtime/hip/device.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

namespace roller::bench {
namespace {

double nanosecondsFor(const std::function<void()>& launch) {
    constexpr int launches = 100'000;
    std::array<double, 9> runs{};
    for (double& run : runs) {
        const std::clock_t start = std::clock();
        for (int i = 0; i < launches; ++i)
            launch();
        run = 1e9 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / launches;
    }
    std::ranges::sort(runs);
    return runs[runs.size() / 2];
}

} // namespace

void launchCost(const Settings& settings) {
    standIn::reset(standIn::Rocm70, {std::string(toString(settings.target))});
    const auto library = std::make_shared<hip::Library>();
    const std::shared_ptr<Device> device = hip::openDevice(library, 0);
    library->moduleLaunchKernel = [](auto...) { return hipSuccess; };
    library->getDevice = [](int* ordinal) { return *ordinal = 0, hipSuccess; };
    library->streamIsCapturing = [](hipStream_t, hipStreamCaptureStatus*) { return hipSuccess; };

    fmt::print("Host time of a launch, above its HIP calls. Target: under 1000 ns\n");
    const BuiltJob job = build({"", {}, {}, 64, 4096, 4096, Fusion::Scales});
    for (const Split split : {Split::None, Split::SplitK}) {
        CommandParameters parameters;
        parameters.setSplit(split);
        CommandKernel kernel = kernelFor(job, Context(device), parameters);
        CommandArguments arguments = job.problem.placelessArguments();
        const size_t bytes = kernel.workspaceBytes(arguments);
        const std::shared_ptr<void> workspace = device->allocate(bytes);
        const auto launch = [&] {
            kernel.launchKernel(arguments, nullptr, Workspace{workspace.get(), bytes});
        };

        const int x = job.tags.at("x");
        const auto* pointer = static_cast<const char*>(job.problem.placelessPointer(x));
        int turn = 0;
        const double same = nanosecondsFor(launch),
                     moved = nanosecondsFor([&] {
                         arguments.setArgument(Operations::OperationTag(x), ArgumentType::Value,
                                               pointer - 256 * (++turn % 2));
                         launch();
                     });
        fmt::print("  {:<16} the same arguments {:4.0f} ns, a new pointer {:4.0f} ns, {}\n",
                   toOptions(parameters), same, moved, verdict(std::max(same, moved) < 1000));
    }
}

} // namespace roller::bench
