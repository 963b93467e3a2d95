// `roller compile`: the variant for the stated sizes, written to a file. Nothing is allocated or launched.
#include "actions.hpp"
#include "files.hpp"

#include "lib/fail.hpp"

#include <roller/timing.hpp>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/split.hpp>

#include <chrono>

namespace roller::tool {
namespace {

struct OutputFormat {
    std::string_view suffix;
    std::string (*contents)(const CompiledKernel&);
};

constexpr std::array<OutputFormat, 3> outputFormats{{
    {".hsaco",
     [](const CompiledKernel& kernel) {
         const std::span<const std::byte> bytes = kernel.codeObject();
         return std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size());
     }},
    {".s", [](const CompiledKernel& kernel) { return kernel.assembly(); }},
    {".dot", [](const CompiledKernel& kernel) { return kernel.passes().back().graph.toDOT(); }},
}};

const OutputFormat& formatFor(const std::filesystem::path& path) {
    std::string choices;
    for (const OutputFormat& format : outputFormats) {
        if (boost::iequals(format.suffix, path.extension().string()))
            return format;
        choices += fmt::format("{}{}", choices.empty() ? "" : ", ", format.suffix);
    }
    fail<RequestError>("the suffix of '{}' picks what is written, and must be one of {}", path.string(),
                       choices);
}

} // namespace

CompiledKernel prepare(CommandKernel& kernel, const Job& job, const Context& context, Report& report) {
    report.text("kernel", job.title);
    report.text("target", toString(context.target()));
    const CommandArguments arguments = job.placelessArguments();
    kernel.setContext(context);
    kernel.setCommandParameters(job.parameters);
    const auto start = std::chrono::steady_clock::now();
    CompiledKernel compiled = kernel.prepare(arguments);
    const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
    report.text("plan", compiled.plan());
    report.figure("compile_ms", elapsed.count());
    return compiled;
}

void modelTime(const std::string& name, const Job& job, Target target, const Options& options,
               Report& report) {
    const std::shared_ptr<TimingModel> model = makeTimingModel(target);
    CommandKernel kernel(job.command, name);
    kernel.setContext(Context(model));
    kernel.setCommandParameters(job.parameters);
    try {
        kernel.launchKernel(job.placelessArguments());
    } catch (const LimitError& error) {
        return report.text("not_modelled", error.what());
    }
    const std::vector<LaunchTime> launches = model->takeLaunches();
    double roofline = 0;
    std::string profile;
    for (const LaunchTime& launch : launches) {
        roofline += launch.rooflineSeconds;
        profile += options.has("stalls") ? launch.describe(options.whole("stalls", 32)) : "";
    }
    report.figure("modelled_us", 1e6 * totalSeconds(launches));
    report.figure("roofline_us", 1e6 * roofline);
    if (std::vector<std::string> lines; !profile.empty())
        report.list("modelled",
                    boost::split(lines, profile.erase(profile.size() - 1), boost::is_any_of("\n")));
}

void compile(const std::string& name, const Job& job, const Options& options, Report& report) {
    if (!options.has("output"))
        fail<RequestError>("`roller compile` needs a file to write: -o {}.hsaco", name);
    const std::string& path = options.text("output");
    const OutputFormat& format = formatFor(path);
    const Target target =
        options.has("target") ? parseTarget(options.text("target")) : defaultDevice()->target();

    CommandKernel kernel(job.command, name);
    const std::string contents = format.contents(prepare(kernel, job, Context(target), report));
    modelTime(name, job, target, options, report);
    writeFile(path, {std::as_bytes(std::span(contents))});
    report.text("output", path);
    report.count("bytes", contents.size());
}

} // namespace roller::tool
