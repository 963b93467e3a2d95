#include "lib/fail.hpp"
#include "passes/plan/plan.hpp"
#include "runtime/launch.hpp"
#include "runtime/report/report.hpp"
#include "runtime/report/sections.hpp"

#include <algorithm>

namespace roller::report {
namespace {

constexpr std::string_view style = R"(
body { font: 15px/1.45 system-ui, sans-serif; margin: 0 auto; max-width: 1400px; padding: 1em 2em 4em; color: #1c2330; }
h2 { margin-top: 2em; border-bottom: 2px solid #1c2330; overflow-wrap: anywhere; }
h3 { margin: 1.8em 0 .3em; }
h4 { margin: .8em 0 .2em; }
p { margin: .4em 0; max-width: 75em; }
nav a { margin-right: 1.2em; }
pre, code, .grid, .timeline { font: 12px ui-monospace, monospace; }
pre, .scroll { overflow: auto; max-height: 85vh; }
pre { background: #f4f5f7; padding: .8em; }
summary { cursor: pointer; }
.tabs { display: flex; flex-wrap: wrap; gap: 3px; position: relative; }
.tabs > input { position: absolute; opacity: 0; }
.tabs > label { padding: .15em .6em; background: #e9ecf1; border-radius: 4px; cursor: pointer; font-size: 13px; }
.tabs > div { display: none; order: 1; width: 100%; }
.tabs > :checked + label { background: #1c2330; color: white; }
.tabs > :focus-visible + label { outline: 2px solid #2563eb; }
.tabs > :checked + label + div { display: block; }
.graph { border: 1px solid #d5d9e0; }
.graph svg { display: block; max-width: 100%; height: auto; }
:checked + .graph svg { max-width: none; }
table { border-collapse: collapse; }
.grid { font-size: 10px; }
.grid td { min-width: 17px; text-align: center; padding: 1px; border: 1px solid white; background: #f4f5f7; }
.grid th { font-weight: normal; color: #5c6675; padding: 0 2px; white-space: nowrap; }
.grid td[style] { background: hsl(calc(var(--n) * 137.5) 65% 84%); }
.grid td.conflict { background: #c62828; color: white; }
.timeline { width: 100%; }
.timeline td { padding: 0 .5em; white-space: nowrap; }
.timeline td:first-child { text-align: right; color: #5c6675; }
.timeline td:last-child { width: 40%; min-width: 300px; border-left: 1px solid #d5d9e0; }
.timeline td:nth-child(3) { color: #5c6675; max-width: 24em; overflow: hidden; text-overflow: ellipsis; }
.timeline th { text-align: left; position: sticky; top: 0; background: white; padding: 0 .5em; }
.timeline tr:hover { background: #eef2f8; }
i { display: inline-block; height: 10px; }
.key { margin-right: 1em; white-space: nowrap; }
.key i { width: 10px; margin-right: .3em; }
)";

class Page {
public:
    Page(const Variant& variant, std::span<const int64_t> slots)
        : variant_(variant), recipe_(*variant.recipe),
          code_(isa::readCodeObject(
              {reinterpret_cast<const uint8_t*>(variant.codeObject.data()), variant.codeObject.size()})) {
        const std::shared_ptr<TimingModel> model = makeTimingModel(recipe_.target);
        try {
            launchVariant(variant, kernelsOf(variant, *model->load(variant.codeObject)), slots, *model,
                          nullptr, std::nullopt);
            times_ = model->takeLaunches();
        } catch (const LimitError& error) {
            whyNoTimes_ = error.what();
        }
    }

    std::string write() && {
        html_ = fmt::format(
            "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n<meta http-equiv=Content-Security-Policy "
            "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>{0}</title>\n"
            "<style>{1}</style>\n<h1>{0}</h1>\n<p>For {2}: {3}. {4}</p>\n"
            "<details><summary>The Command</summary><pre>{5}</pre></details>\n",
            escaped(recipe_.name), style, toString(recipe_.target),
            escaped(passes::toString(prepareGraphs(variant_), variant_.plan)),
            whyNoTimes_.empty() ? fmt::format("Modelled time {:.1f} µs; no time on this page is measured.",
                                              1e6 * totalSeconds(times_))
                                : "Not modelled: " + escaped(whyNoTimes_),
            escaped(recipe_.command.toString()));
        const std::vector<ir::Piece> parts = passes::piecesOf(variant_.plan);
        for (size_t number = 0; number < parts.size(); ++number)
            addKernel(number, parts[number]);
        return std::move(html_) + "</html>\n";
    }

private:
    std::string timeOf(const ir::Kernel& kernel, const codegen::amdgpu::MachineKernel& machine) const {
        const std::string& name = machine.kernel.name;
        const auto time = std::ranges::find(times_, name, &LaunchTime::kernel);
        if (time == times_.end() || time->workgroups == 0)
            return "<p>This kernel has no modelled launch with these arguments.</p>";
        return fmt::format("<details><summary>{:.1f} µs for {} workgroups</summary><pre>{}</pre></details>{}",
                           1e6 * time->seconds, time->workgroups, escaped(time->describe()),
                           timeline(kernel, machine, code_.find(name)->entry, *time));
    }

    void addKernel(size_t number, ir::Piece piece) {
        std::vector<PassGraphs> graphs;
        ir::Kernel kernel = lowered(variant_, piece, [&](std::string_view pass, const ir::Kernel& now) {
            graphs.push_back(
                {std::string(pass), {toDOT(now, ir::Graphs::Control), toDOT(now, ir::Graphs::Coordinates)}});
        });
        const std::string& name = variant_.launches[number].name;
        ir::Kernel copy = kernel;
        codegen::amdgpu::MachineKernel machine = codegen::amdgpu::compile(kernel, name, false);
        addComments(machine, kernel);

        const auto tabbed = [&](std::string_view group, const std::vector<Tab>& all) {
            return all.empty() ? "<p>None.</p>" : tabs(fmt::format("{}{}", group, number), all);
        };
        const std::vector<Tab> sections{
            {"Graphs after each pass", tabbed("pass", graphTabs(graphs))},
            {"Which lane holds which element", tabbed("layout", layoutTabs(kernel))},
            {"LDS banks", tabbed("banks", bankTabs(kernel))},
            {"Live registers", registerChart(kernel, codegen::amdgpu::registerUseOf(copy))},
            {"Modelled timeline", timeOf(kernel, machine)},
            {"Assembly",
             "<pre>" + escaped(isa::printAssembly({&machine.kernel, 1}, recipe_.target)) + "</pre>"}};

        const isa::Kernel& built = machine.kernel;
        html_ +=
            fmt::format("<h2>Kernel {}</h2>\n<p>{} instructions; {} vector, {} accumulator and {} scalar "
                        "registers; {} bytes of LDS.</p>\n<nav>",
                        escaped(name), built.code.size(), built.vgprCount, built.agprCount, built.sgprCount,
                        built.ldsBytes);
        for (size_t at = 0; at < sections.size(); ++at)
            html_ += fmt::format("<a href=#k{}s{}>{}</a> ", number, at, sections[at].label);
        html_ += "</nav>\n";
        for (size_t at = 0; at < sections.size(); ++at)
            html_ +=
                fmt::format("<h3 id=k{}s{}>{}</h3>\n{}\n", number, at, sections[at].label, sections[at].html);
    }

    const Variant& variant_;
    const Recipe& recipe_;
    isa::CodeObject code_;
    std::vector<LaunchTime> times_;
    std::string whyNoTimes_, html_;
};

} // namespace

std::string escaped(std::string_view text) {
    std::string result;
    for (const char c : text) {
        const bool isMarkup = std::string_view("&<>\"'").find(c) != std::string_view::npos;
        if (isMarkup)
            result += fmt::format("&#{};", static_cast<int>(c));
        else
            result += static_cast<unsigned char>(c) < ' ' && c != '\n' ? ' ' : c;
    }
    return result;
}

std::string tabs(std::string_view group, std::span<const Tab> all) {
    std::string html = "<div class=tabs>\n";
    for (size_t at = 0; at < all.size(); ++at)
        html += fmt::format("<input type=radio name={0} id={0}-{1}{2}><label for={0}-{1}>{3}</label>"
                            "<div>{4}</div>\n",
                            group, at, at == 0 ? " checked" : "", escaped(all[at].label), all[at].html);
    return html + "</div>";
}

std::string page(const Variant& variant, std::span<const int64_t> slots) {
    return Page(variant, slots).write();
}

} // namespace roller::report
