// The GPUs that roller compiles for.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace roller {

enum class Target : uint8_t { Gfx90a, Gfx942, Gfx950 };

inline constexpr std::array allTargets{Target::Gfx90a, Target::Gfx942, Target::Gfx950};

std::string_view toString(Target target);

/// Reads `gfx942`, `GFX942`, `gfx942:sramecc+:xnack-` or `amdgcn-amd-amdhsa--gfx942`. Throws TargetError.
Target parseTarget(std::string_view name);

} // namespace roller
