// `roller selftest`: `roller run` for every kernel in the table, with its defaults and with each of its
// samples. A case that fails does not stop the others.
#include "actions.hpp"

#include "lib/fail.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include <cstdio>

namespace roller::tool {
namespace {

Report runCase(const KernelRow& kernel, const std::string& sample, Options options) {
    const std::string title = sample.empty() ? kernel.name : kernel.name + " " + sample;
    fmt::print(stderr, "running {}\n", title);
    Report report;
    report.text("case", title);
    try {
        options.change(sample, kernel.options);
        options.fillIn(kernel.options);
        run(kernel.name, kernel.makeJob(options), options, report);
    } catch (const Error& error) {
        report.text("error", error.what());
        report.verdict(false);
    }
    if (report.failed())
        fmt::print(stderr, "{}", report.lines());
    return report;
}

} // namespace

void selfTest(const Options& options, Report& report) {
    options.whole("seed", UINT64_MAX); // A bad one is a bad request, and not a failure of every case.
    report.text("device", chosenDevice(options)->description());
    std::vector<Report> cases;
    std::string names;
    for (const KernelRow& kernel : kernelTable()) {
        names += (names.empty() ? "" : ", ") + kernel.name;
        if (options.has("only") && !boost::iequals(options.text("only"), kernel.name))
            continue;
        cases.push_back(runCase(kernel, "", options));
        for (const std::string& sample : kernel.samples)
            cases.push_back(runCase(kernel, sample, options));
    }
    if (cases.empty())
        fail<RequestError>("--only takes one of {}, not '{}'", names, options.text("only"));
    report.table("cases", cases, {"passed", "measured_us", "modelled_us", "compile_ms", "case"});
    report.verdict(std::ranges::none_of(cases, &Report::failed));
}

} // namespace roller::tool
