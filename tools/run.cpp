// `roller run`: launches a kernel on seeded random inputs and judges its output. The output and all padding
// start as NaN, so an element that is left unwritten, or padding that is used or overwritten, fails the run.
#include "actions.hpp"
#include "npy.hpp"

#include "lib/fail.hpp"

#include <roller/elements.hpp>
#include <roller/interpreter.hpp>
#include <roller/saved_kernel.hpp>
#include <roller/tuning.hpp>

#include <unistd.h>

namespace roller::tool {
namespace {

using Bytes = std::vector<std::byte>;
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

/// The operand's memory before the launch.
Bytes initialBytes(const Job& job, const Operand& operand, const Values& inputs) {
    return std::ranges::count(job.outputs(), &operand) != 0
               ? reference::blankTensor(operand.layout)
               : reference::filledTensor(operand.layout, inputs.at(operand.name));
}

Values generateInputs(const Job& job, uint64_t seed) {
    Values values;
    for (const Operand& input : job.inputs) {
        seed = seed * 0x9E3779B97F4A7C15 + 1; // so that no two tensors, or runs with near seeds, share values
        values[input.name] =
            input.generate
                ? input.generate(seed)
                : reference::randomValues(input.layout.dataType(), input.layout.totalLogicalElements(), seed);
    }
    return values;
}

reference::Expected interpreted(const Job& job, const Values& inputs) {
    std::map<std::string, Bytes> memory;
    interpret(*job.command, job.arguments([&](const Operand& operand) {
        return (memory[operand.name] = initialBytes(job, operand, inputs)).data();
    }));
    return {readTensor(job.output.layout, memory.at(job.output.name).data()), {}};
}

/// Returns each output's memory after the launch.
std::map<std::string, Bytes> launch(const Launcher& launcher, const Job& job, const Values& inputs,
                                    Device& device, Report& report) {
    std::map<std::string, std::shared_ptr<void>> memory;
    const CommandArguments arguments = job.arguments([&](const Operand& operand) {
        const Bytes bytes = initialBytes(job, operand, inputs);
        void* pointer = (memory[operand.name] = device.allocate(bytes.size())).get();
        device.copyToDevice(pointer, bytes.data(), bytes.size());
        return pointer;
    });
    launcher(arguments);
    std::map<std::string, Bytes> outputs;
    for (const Operand* output : job.outputs()) {
        Bytes& bytes = outputs[output->name] = Bytes(output->layout.totalAllocatedBytes());
        device.copyToHost(bytes.data(), memory.at(output->name).get(), bytes.size());
    }
    if (device.time([] {}))
        report.figure("measured_us", 1e6 * measuredSeconds(device, [&] { launcher(arguments); }));
    return outputs;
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

void judge(const Job& job, const Values& values, const std::map<std::string, Bytes>& memory, Report& report) {
    reference::Comparison total;
    std::vector<std::string> problems;
    const auto judgeOne = [&](const Operand& output, const reference::Expected& expected) {
        const Bytes& bytes = memory.at(output.name);
        const std::vector<double> actual = readTensor(output.layout, bytes.data());
        const reference::Comparison comparison =
            reference::compare(output.layout.dataType(), actual, expected);
        total.elements += comparison.elements;
        total.wrong += comparison.wrong;
        total.worstError = std::max(total.worstError, comparison.worstError);
        if (!comparison.agrees())
            problems.push_back((job.otherOutputs.empty() ? "" : output.name + ": ") + comparison.firstWrong);
        if (!reference::paddingIsIntact(output.layout, bytes, actual))
            problems.push_back("the padding of " + output.name + " was overwritten");
    };
    judgeOne(job.output, job.expect ? job.expect(values) : interpreted(job, values));
    for (const OtherOutput& output : job.otherOutputs)
        judgeOne(output, output.expect(values));
    report.count("elements", total.elements);
    report.count("wrong", total.wrong);
    report.figure("tolerance_used", total.worstError);
    report.list("problems", problems);
    report.verdict(problems.empty());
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

    Values values = generateInputs(job, seed);
    const std::map<std::string, Bytes> memory = launch(launcher, job, values, *device, report);
    for (const Operand* output : job.outputs())
        values[output->name] = readTensor(output->layout, memory.at(output->name).data());
    if (job.decode)
        job.decode(values);

    if (options.has("save")) {
        const std::filesystem::path folder = options.text("save");
        const auto save = [&](const Operand& operand) {
            writeNpy(folder / (operand.name + ".npy"), operand.layout.sizes(), values.at(operand.name));
        };
        std::ranges::for_each(job.inputs, save);
        for (const Operand* output : job.outputs())
            save(*output);
    }
    judge(job, values, memory, report);
}

} // namespace roller::tool
