#include <roller/target.hpp>

#include "lib/fail.hpp"

#include <algorithm>
#include <cctype>
#include <string>

namespace roller {

std::string_view toString(Target target) {
    constexpr std::array<std::string_view, 4> names{"gfx90a", "gfx942", "gfx950", "sm_90"};
    return names.at(static_cast<size_t>(target));
}

Target parseTarget(std::string_view name) {
    std::string processor(name.substr(0, name.find(':')));
    std::ranges::transform(processor, processor.begin(), [](unsigned char c) { return std::tolower(c); });
    constexpr std::string_view triple = "amdgcn-amd-amdhsa--";
    if (processor.starts_with(triple))
        processor.erase(0, triple.size());
    for (std::string_view spelling : {"sm_90", "sm_90a", "sm90", "sm90a", "compute_90", "compute_90a"})
        if (processor == spelling)
            return Target::Sm90;

    std::string choices;
    for (Target target : allTargets) {
        if (processor == toString(target))
            return target;
        choices += fmt::format("{}{}", choices.empty() ? "" : ", ", toString(target));
    }
    fail<TargetError>("unknown target '{}'; the targets are {}, {}", name, choices, toString(Target::Sm90));
}

} // namespace roller
