// `roller compile`: the variant for the stated sizes, written to a file. Nothing is allocated or launched.
#include "actions.hpp"

#include "lib/fail.hpp"
#include "lib/files.hpp"

#include <roller/timing.hpp>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/split.hpp>

#include <chrono>

namespace roller::tool {
namespace {

struct Compiled {
    CommandKernel& kernel;
    CompiledKernel variant;
    std::vector<RuntimeArguments> examples; ///< the job's own arguments come first
};

struct OutputFormat {
    std::string_view suffix;
    std::string (*contents)(const Compiled&);
    std::optional<bool> isForAmd; ///< if it is only for AMD's targets, or only for the other
};

constexpr std::array<OutputFormat, 5> outputFormats{{
    {".hsaco",
     [](const Compiled& compiled) {
         const std::vector<std::byte> bytes = compiled.kernel.saveToBytes(compiled.examples);
         return std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size());
     },
     true},
    {".s", [](const Compiled& compiled) { return compiled.variant.assembly(); }, true},
    {".ptx", [](const Compiled& compiled) { return compiled.variant.assembly(); }, false},
    {".dot", [](const Compiled& compiled) { return compiled.variant.passes().back().graph.toDOT(); }},
    {".html", [](const Compiled& compiled) { return compiled.kernel.report(compiled.examples[0]); }, true},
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

/// The job again, with the changes that one `--also` gives: `m=1,n=4096`.
CommandArguments argumentsWith(const std::string& changes, const std::string& name, const Job& job,
                               Options options) {
    const KernelRow kernel = kernelNamed(name);
    options.change(changes, kernel.options);
    const Job other = kernel.makeJob(options);
    if (other.command->toString() != job.command->toString())
        fail<RequestError>("'{}' makes another Command, and a file holds one; only sizes, strides and "
                           "scalars may differ",
                           changes);
    return other.placelessArguments();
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
    if (!isAmd(target))
        return;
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
    const Target target = options.has("target")      ? parseTarget(options.text("target"))
                          : format.isForAmd == false ? Target::Sm90
                                                     : defaultDevice()->target();
    if (format.isForAmd == !isAmd(target))
        fail<RequestError>("{} has no {} file; write {}, or pass --target {}", toString(target),
                           format.suffix, isAmd(target) ? ".hsaco or .s" : ".ptx",
                           isAmd(target) ? "sm_90" : "gfx942");

    std::vector<RuntimeArguments> examples{job.placelessArguments()};
    for (const std::string& changes : options.all("also")) {
        if (format.suffix != ".hsaco")
            fail<RequestError>("--also adds variants to a .hsaco file, and '{}' is not one", path);
        examples.push_back(options.read(
            "also", [&](const std::string&) { return argumentsWith(changes, name, job, options); }));
    }

    CommandKernel kernel(job.command, name);
    const std::string contents =
        format.contents({kernel, prepare(kernel, job, Context(target), report), std::move(examples)});
    modelTime(name, job, target, options, report);
    writeFile(path, {std::as_bytes(std::span(contents))});
    report.text("output", path);
    report.count("bytes", contents.size());
}

} // namespace roller::tool
