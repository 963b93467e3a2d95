// Each distinct graph goes to one run of Graphviz, with no shell. Its layout takes more than linear time, so
// a large graph is not drawn.
#include "lib/fail.hpp"
#include "runtime/report/sections.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace roller::report {
namespace {

constexpr int mostLines = 1200; // of DOT, each a node or an edge

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

[[noreturn]] void cannotDraw(std::string_view cause) {
    fail<RequestError>("the report's graphs are drawn by Graphviz, but `dot` cannot be run: {}; on Debian, "
                       "install the package graphviz",
                       cause);
}

std::string runDot(const std::string& source) {
    const File input(std::tmpfile(), std::fclose), output(std::tmpfile(), std::fclose);
    if (!input || !output || std::fwrite(source.data(), 1, source.size(), input.get()) != source.size() ||
        std::fseek(input.get(), 0, SEEK_SET) != 0)
        fail<RequestError>("cannot write a temporary file: {}", std::generic_category().message(errno));

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(input.get()), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDOUT_FILENO);
    std::string program = "dot", format = "-Tsvg", quiet = "-q";
    const std::array<char*, 4> words{program.data(), format.data(), quiet.data(), nullptr};
    pid_t child = 0;
    const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
        cannotDraw(std::generic_category().message(error));
    // Its status is lost where the program ignores SIGCHLD, so the caller goes by what it wrote.
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }

    std::string text(std::max<off_t>(0, lseek(fileno(output.get()), 0, SEEK_END)), '\0');
    text.resize(std::max<ssize_t>(0, pread(fileno(output.get()), text.data(), text.size(), 0)));
    return text;
}

/// From DOT to HTML.
std::map<std::string_view, std::string> drawAll(std::span<const PassGraphs> passes) {
    std::map<std::string_view, std::string> pictures;
    std::vector<std::string_view> drawn;
    std::string source;
    for (const PassGraphs& pass : passes)
        for (const std::string& dot : pass.dot) {
            const auto lines = std::ranges::count(dot, '\n');
            const auto [picture, isNew] = pictures.try_emplace(dot);
            if (lines > mostLines) {
                picture->second =
                    fmt::format("<p>A graph of {} nodes and edges is not drawn; the limit is {}. "
                                "<code>CompiledKernel::passes()</code> gives it as DOT.</p>",
                                lines, mostLines);
            } else if (isNew) {
                drawn.emplace_back(dot);
                source += dot;
            }
        }

    const std::string all = runDot(source);
    constexpr std::string_view closing = "</svg>";
    size_t end = 0;
    for (const std::string_view dot : drawn) {
        const size_t start = all.find("<svg", end);
        end = all.find(closing, start);
        if (end == std::string::npos)
            cannotDraw("it stopped before the last graph");
        pictures[dot] = "<input type=checkbox aria-label='Full size'> Full size<div class='scroll graph'>" +
                        all.substr(start, end + closing.size() - start) + "</div>";
    }
    return pictures;
}

} // namespace

std::vector<Tab> graphTabs(std::span<const PassGraphs> passes) {
    const std::map<std::string_view, std::string> pictures = drawAll(passes);
    std::vector<Tab> result;
    for (size_t at = 0; at < passes.size(); ++at) {
        const auto& [pass, dot] = passes[at];
        const bool isSame = at > 0 && dot == passes[at - 1].dot;
        result.push_back({isSame ? pass + " (no change)" : pass, pictures.at(dot[0]) + pictures.at(dot[1])});
    }
    return result;
}

} // namespace roller::report
