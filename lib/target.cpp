#include <roller/target.hpp>

#include "lib/fail.hpp"

#include <algorithm>
#include <cctype>
#include <string>

namespace roller {

std::string_view toString(Target target) {
    constexpr std::array<std::string_view, allTargets.size()> names{"gfx90a", "gfx942", "gfx950"};
    return names.at(static_cast<size_t>(target));
}

Target parseTarget(std::string_view name) {
    std::string processor(name.substr(0, name.find(':')));
    std::ranges::transform(processor, processor.begin(), [](unsigned char c) { return std::tolower(c); });
    constexpr std::string_view triple = "amdgcn-amd-amdhsa--";
    if (processor.starts_with(triple))
        processor.erase(0, triple.size());

    std::string choices;
    for (Target target : allTargets) {
        if (processor == toString(target))
            return target;
        choices += fmt::format("{}{}", choices.empty() ? "" : ", ", toString(target));
    }
    fail<TargetError>("unknown target '{}'; the targets are {}", name, choices);
}

} // namespace roller
