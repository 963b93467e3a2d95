// The `roller` command. This is the only file that sees CLI11; the options themselves are tables.
#include "actions.hpp"

#include <roller/error.hpp>

#include <CLI/CLI.hpp>
#include <boost/algorithm/string/trim.hpp>

namespace roller::tool {
namespace {

enum ExitStatus : uint8_t { Success, Failure, BadRequest };

struct Verb {
    std::string name, help;
    std::vector<OptionRow> options;
    void (*act)(const std::string& name, const Job&, const Options&, Report&);
};

OptionRow targetOption() {
    return {"target", "", "gfx90a, gfx942, gfx950 or sm_90 (default: the default device's)"};
}

OptionRow seedOption() {
    return {"seed", "1", "Seed of the random inputs"};
}

std::vector<Verb> verbTable() {
    const OptionRow target = targetOption();
    const OptionRow stalls{"stalls", "", "Show where the modelled time goes, with up to 32 instructions"};
    return {{"compile",
             "Compile a kernel for the stated sizes, and write it to a file",
             {target,
              stalls,
              {"also", "", "A further variant for a .hsaco file, as m=1,n=4096; may be repeated"}},
             compile},
            {"run",
             "Run a kernel on random data, and compare it with a host reference",
             {target,
              stalls,
              seedOption(),
              {"save", "", "Folder to write each input and output to, as .npy"},
              {"load", "", "A .hsaco file from `roller compile`, to run in place of compiling"}},
             run},
            {"tune",
             "Search for the fastest plan for the stated sizes, and print the options that reproduce it",
             {target,
              {"trials", "64", "The most plans to verify and time"},
              {"seconds", "60", "The wall time after which no further plan is tried"}},
             tune}};
}

class Program {
public:
    Program() {
        app_.set_version_flag("--version", "roller " ROLLER_VERSION);
        app_.footer("Exit status: 0 on success, 1 when a result or a check fails, 2 for a bad request.");
        app_.option_defaults()->take_last()->ignore_case();
        app_.ignore_case()->require_subcommand(0, 1);
        for (const Verb& verb : verbTable()) {
            CLI::App& command = *app_.add_subcommand(verb.name, verb.help);
            addCommonOptions(command, verb);
            for (const KernelRow& kernel : kernelTable())
                addKernel(command, verb, kernel);
        }
        CLI::App& command =
            *app_.add_subcommand("check", "Check the waits and wait states of any code object");
        addOption(command, {"file", "", "A .hsaco file, which is not run"}, "file").required();
        addJsonFlag(command);
        command.callback([this] { action_ = [this] { check(options_.text("file"), report_); }; });

        CLI::App& test = *app_.add_subcommand(
            "selftest",
            "Run every kind of kernel against its reference, and print measured and modelled times");
        const std::vector<OptionRow> rows{targetOption(), seedOption(), {"only", "", "One kernel's name"}};
        for (const OptionRow& row : rows)
            addOption(test, row, "--" + row.name);
        addJsonFlag(test);
        test.callback([this, rows] {
            options_.fillIn(rows);
            action_ = [this] { selfTest(options_, report_); };
        });
    }

    ExitStatus main(int argc, char** argv) {
        try {
            parse(argc, argv);
            action_();
            std::cout << (json_ ? report_.json() : report_.lines());
            return report_.failed() ? Failure : Success;
        } catch (const CLI::Success& helpOrVersion) {
            app_.exit(helpOrVersion);
            return Success;
        } catch (const RequestError& error) {
            return stop(error.what(), BadRequest);
        } catch (const std::bad_alloc&) {
            return stop("the host is out of memory", Failure);
        } catch (const std::exception& error) {
            return stop(error.what(), Failure);
        }
    }

private:
    CLI::Option& addOption(CLI::App& command, const OptionRow& row, const std::string& spellings) {
        // Scripts leave spaces around values, and only in a path can they be meant.
        const bool isPath = std::set<std::string>{"file", "output", "save", "load"}.contains(row.name);
        const auto store = [this, isPath, name = row.name](const std::string& text) {
            options_.set(name, isPath ? text : boost::trim_copy(text));
        };
        if (row.isFlag)
            return *command.add_flag_callback(spellings, [store] { store(""); }, row.help);
        return *command.add_option_function<std::string>(spellings, store, row.help)
                    ->trigger_on_parse()
                    ->type_name("")
                    ->default_str(row.fallback);
    }

    void addJsonFlag(CLI::App& command) { command.add_flag("--json")->description("Print one JSON object"); }

    /// These may stand before or after the kernel's name.
    void addCommonOptions(CLI::App& command, const Verb& verb) {
        for (const OptionRow& row : verb.options)
            addOption(command, row, "--" + row.name);
        if (verb.act == compile)
            addOption(command,
                      {"output", "", "File to write; the suffix picks .hsaco, .s, .ptx, .dot or .html"},
                      "-o,--output");
        addJsonFlag(command);
    }

    void addKernel(CLI::App& parent, const Verb& verb, const KernelRow& kernel) {
        CLI::App& command = *parent.add_subcommand(kernel.name, kernel.help);
        if (std::ranges::count(kernel.options, "h", &OptionRow::name) != 0)
            command.set_help_flag("--help");
        for (const OptionRow& row : kernel.options)
            addOption(command, row, (row.name.size() == 1 ? "-" + row.name + ",--" : "--") + row.name);
        addCommonOptions(command, verb);
        command.callback([this, verb, kernel] {
            options_.fillIn(verb.options);
            options_.fillIn(kernel.options);
            action_ = [this, verb, kernel] {
                verb.act(kernel.name, kernel.makeJob(options_), options_, report_);
            };
        });
    }

    void parse(int argc, char** argv) {
        // Read apart from the rest, so that a refusal of the other arguments is JSON too.
        json_ = std::find(argv, argv + argc, std::string_view("--json")) != argv + argc;
        std::string complaint;
        try {
            app_.parse(argc, argv);
        } catch (const CLI::Success&) {
            throw;
        } catch (const CLI::ParseError& error) {
            complaint = error.what();
        }
        if (complaint.empty() && action_)
            return;

        std::string words = "roller", choices;
        const CLI::App* command = &app_;
        while (!command->get_subcommands().empty()) {
            command = command->get_subcommands().front();
            words += " " + command->get_name();
        }
        for (const CLI::App* choice : command->get_subcommands({}))
            choices += (choices.empty() ? "" : ", ") + choice->get_name();
        if (choices.empty())
            throw RequestError(complaint + "; `" + words + " --help` lists the options");
        const std::vector<std::string> rest = command->remaining();
        throw RequestError("`" + words + "` must be followed by one of " + choices +
                           (rest.empty() ? "" : ", not '" + rest.front() + "'"));
    }

    ExitStatus stop(const std::string& message, ExitStatus status) {
        std::cout << (json_ ? "" : report_.lines()) << std::flush;
        std::cerr << "roller: " << message << '\n';
        report_.text("error", message);
        report_.verdict(false);
        std::cout << (json_ ? report_.json() : "");
        return status;
    }

    CLI::App app_{"roller compiles tensor computations to AMDGPU code objects, and runs and checks them.",
                  "roller"};
    Options options_;
    Report report_;
    bool json_ = false;
    std::function<void()> action_;
};

} // namespace
} // namespace roller::tool

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape): only a wrong option table could throw
    return roller::tool::Program().main(argc, argv);
}
