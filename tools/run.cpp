// `roller run`: launches a kernel on seeded random inputs, and saves and reports the outcome.
#include "actions.hpp"
#include "npy.hpp"
#include "outcome.hpp"

#include "lib/fail.hpp"

#include <roller/saved_kernel.hpp>
#include <roller/tuning.hpp>

#include <unistd.h>

namespace roller::tool {
namespace {

using Launcher = std::function<void(const CommandArguments&)>;

/// Refuses at once what would otherwise end with the system out of memory.
void checkHostMemory(const Job& job) {
    // An input is held as f64 by us and by the reference; the output also as expected values and their slack.
    const auto needOf = [](const Operand& operand, double copiesAsDouble) {
        return 8 * copiesAsDouble * static_cast<double>(operand.layout.totalLogicalElements()) +
               3 * static_cast<double>(operand.layout.totalAllocatedBytes());
    };
    double need = 0;
    for (const Operand* output : job.outputs())
        need += needOf(*output, 4);
    for (const Operand& input : job.inputs)
        need += needOf(input, 2);
    const double have =
        static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
    if (need > have)
        fail<LimitError>("checking this run takes about {:.1f} GiB of host memory, and there are {:.1f}; "
                         "`roller compile` takes any size",
                         need / 0x1p30, have / 0x1p30);
}

Launcher compiled(const std::string& name, const Job& job, const std::shared_ptr<Device>& device,
                  const Options& options, Report& report) {
    const auto kernel = std::make_shared<CommandKernel>(job.command, name);
    prepare(*kernel, job, Context(device), report);
    modelTime(name, job, device->target(), options, report);
    return [kernel](const CommandArguments& arguments) { kernel->launchKernel(arguments); };
}

Launcher loaded(const std::string& path, const Job& job, const std::shared_ptr<Device>& device,
                Report& report) {
    const SavedKernel kernel(path, device);
    report.text("kernel", job.title);
    report.text("target", toString(device->target()));
    report.text("loaded", path);
    report.text("plan", kernel.plan(job.placelessArguments()));
    return [kernel](const CommandArguments& arguments) { kernel.launchKernel(arguments); };
}

void makeFolder(const std::filesystem::path& folder) {
    std::error_code error;
    if (std::filesystem::create_directories(folder, error); error)
        fail<RequestError>("cannot make the folder '{}': {}", folder.string(), error.message());
}

} // namespace

std::shared_ptr<Device> chosenDevice(const Options& options) {
    return options.has("target") ? deviceFor(parseTarget(options.text("target"))) : defaultDevice();
}

void run(const std::string& name, const Job& job, const Options& options, Report& report) {
    const uint64_t seed = options.whole("seed", UINT64_MAX);
    const std::shared_ptr<Device> device = chosenDevice(options);
    checkHostMemory(job);
    if (options.has("save"))
        makeFolder(options.text("save"));
    const Launcher launcher = options.has("load") ? loaded(options.text("load"), job, device, report)
                                                  : compiled(name, job, device, options, report);
    report.text("device", device->description());

    // The first launch is the one that is judged, so that those which are timed cannot cover for it.
    const auto launch = [&](const Placement& place) { launcher(job.arguments(place)); };
    const Outcome outcome = runOn(*device, job, seed, launch, [&](const Placement& place) {
        const CommandArguments arguments = job.arguments(place);
        if (device->time([] {}))
            report.figure("measured_us", 1e6 * measuredSeconds(*device, [&] { launcher(arguments); }));
    });

    if (options.has("save")) {
        const std::filesystem::path folder = options.text("save");
        const auto save = [&](const Operand& operand) {
            writeNpy(folder / (operand.name + ".npy"), operand.layout.sizes(),
                     outcome.values.at(operand.name));
        };
        std::ranges::for_each(job.inputs, save);
        for (const Operand* output : job.outputs())
            save(*output);
    }
    report.count("elements", outcome.total.elements);
    report.count("wrong", outcome.total.wrong);
    report.figure("tolerance_used", outcome.total.worstError);
    report.list("problems", outcome.problems);
    report.verdict(outcome.problems.empty());
}

} // namespace roller::tool
