// `roller check`: the static checker's findings for one file.
#include "actions.hpp"

#include "lib/fail.hpp"
#include "lib/files.hpp"

#include <roller/check.hpp>

namespace roller::tool {
namespace {

CheckReport checkFile(const std::string& file) {
    const std::vector<std::byte> bytes = readFile(file);
    try {
        return checkCodeObject(bytes);
    } catch (const RequestError& error) {
        fail<RequestError>("cannot check '{}': {}", file, error.what());
    }
}

} // namespace

void check(const std::string& file, Report& report) {
    const CheckReport result = checkFile(file);
    std::vector<std::string> problems, remarks;
    for (const Finding& finding : result.findings)
        (finding.severity <= Severity::Disputed ? problems : remarks).push_back(toString(finding));
    report.text("target", toString(result.target));
    report.list("kernels", result.kernels);
    report.count("instructions", result.instructions);
    report.list("remarks", remarks);
    report.list("problems", problems);
    report.verdict(result.passed());
}

} // namespace roller::tool
