// GEMM beside Triton and clang, compiled in the same run and timed by the same model. docs/performance.md
// gives the method and the figures.
//
// Usage: gemm_speed [--target gfx942] [--python PYTHON_WITH_TRITON] [--kernel-stats TOOL] [--out FOLDER]
//                   [--only compile,loops,launch,layouts,plans,peers] [--filter decode] [--trials 12]
//                   [--shapes 16] [--seed 1] [--print-trials 1]
#include "gemm/sections.hpp"

#include "support/process.hpp"

#include <fmt/format.h>

#include <csignal>
#include <iostream>

int main(int argc, char** argv) try {
    using namespace roller::bench;
    const roller::test::TemporaryFolder temporary;
    std::map<std::string, std::string> options{
        {"--target", "gfx942"}, {"--python", "python3"}, {"--kernel-stats", ""}, {"--out", temporary.path()},
        {"--only", ""},         {"--filter", ""},        {"--trials", "12"},     {"--shapes", "16"},
        {"--seed", "1"},        {"--print-trials", "0"}};
    readOptions(argc, argv, options);
    const Settings settings{.target = roller::parseTarget(options["--target"]),
                            .python = options["--python"],
                            .kernelStats = options["--kernel-stats"],
                            .filter = options["--filter"],
                            .folder = options["--out"],
                            .trials = std::stoi(options["--trials"]),
                            .shapes = std::stoul(options["--shapes"]),
                            .seed = std::stoul(options["--seed"]),
                            .printsTrials = options["--print-trials"] != "0"};
    std::filesystem::create_directories(settings.folder);
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    std::signal(SIGPIPE, SIG_IGN); // so that a Python that has ended is reported

    // Compiling comes first, because it reads the process's peak memory.
    for (const auto& [name, section] : {std::pair{"compile", &compileTimes},
                                        {"loops", &mainLoops},
                                        {"launch", &launchCost},
                                        {"layouts", &layouts},
                                        {"plans", &defaultPlans},
                                        {"peers", &againstPeers}})
        if (options["--only"].empty() || options["--only"].find(name) != std::string::npos) {
            fmt::print("\n== {}, {}\n", name, toString(settings.target));
            section(settings);
        }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
