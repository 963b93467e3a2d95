// CommandParameters as text, in the words of the command line.
#include <roller/tuning.hpp>

#include "lib/fail.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <boost/tokenizer.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace roller {
namespace {

// In the order of the enumerators.
constexpr std::array<std::string_view, 4> memoryNames{"auto", "registers", "lds", "direct-to-lds"};
constexpr std::array<std::string_view, 4> orderNames{"auto", "k-major", "tile-major", "transposing"};
constexpr std::array<std::string_view, 3> skewNames{"auto", "swizzle", "padding"};
constexpr std::array<std::string_view, 4> splitNames{"auto", "none", "splitk", "streamk"};

std::string withoutJoins(std::string_view word) {
    std::string result(word);
    std::erase_if(result, [](char c) { return c == '-' || c == '_'; });
    return result;
}

template <class Enum>
bool read(std::string_view word, std::span<const std::string_view> names, Enum& value) {
    const auto found = std::ranges::find_if(
        names, [&](std::string_view name) { return boost::iequals(withoutJoins(word), withoutJoins(name)); });
    if (found == names.end())
        return false;
    const auto named = static_cast<Enum>(found - names.begin());
    if (named == Enum::Automatic)
        return true;
    if (value != Enum::Automatic && value != named)
        fail<RequestError>("an operand path cannot be both {} and {}", names[static_cast<size_t>(value)],
                           *found);
    value = named;
    return true;
}

std::string toString(OperandPath path) {
    std::vector<std::string_view> words{memoryNames.at(static_cast<size_t>(path.memory)),
                                        orderNames.at(static_cast<size_t>(path.order)),
                                        skewNames.at(static_cast<size_t>(path.skew))};
    std::erase(words, "auto");
    return fmt::format("{}", fmt::join(words, ","));
}

} // namespace

std::string toOptions(const CommandParameters& parameters) {
    std::vector<std::string> options;
    if (parameters.tile)
        options.push_back(fmt::format("--tile {}", fmt::join(*parameters.tile, "x")));
    if (parameters.waves)
        options.push_back(fmt::format("--waves {}", *parameters.waves));
    if (parameters.matrixInstruction)
        options.push_back(fmt::format("--instruction {}", fmt::join(*parameters.matrixInstruction, "x")));
    if (parameters.pipelineDepth)
        options.push_back(fmt::format("--pipeline {}", *parameters.pipelineDepth));
    for (size_t side = 0; side < 2; ++side)
        if (const OperandPath path = parameters.operandPaths[side]; path != OperandPath{})
            options.push_back(fmt::format("--path-{} {}", "ab"[side], toString(path)));
    if (parameters.split != Split::Automatic)
        options.push_back(
            fmt::format("--split {}{}", splitNames.at(static_cast<size_t>(parameters.split)),
                        parameters.splitParts ? fmt::format(":{}", *parameters.splitParts) : ""));
    if (parameters.allowXf32)
        options.emplace_back("--xf32");
    return fmt::format("{}", fmt::join(options, " "));
}

OperandPath parseOperandPath(std::string_view list) {
    using Separator = boost::char_separator<char>;
    const std::string text(list);
    OperandPath path;
    for (const std::string& word : boost::tokenizer<Separator>(text, Separator(",+ ")))
        if (!read(word, memoryNames, path.memory) && !read(word, orderNames, path.order) &&
            !read(word, skewNames, path.skew))
            fail<RequestError>("unknown word '{}' in an operand path; the words are {}; {}; {}", word,
                               fmt::join(memoryNames, ", "),
                               fmt::join(std::span(orderNames).subspan(1), ", "),
                               fmt::join(std::span(skewNames).subspan(1), ", "));
    return path;
}

Split parseSplit(std::string_view name) {
    Split split = Split::Automatic;
    if (!read(name, splitNames, split))
        fail<RequestError>("unknown split '{}'; the splits are {}", name, fmt::join(splitNames, ", "));
    return split;
}

} // namespace roller
