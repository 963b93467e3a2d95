// The GPUs that roller compiles for.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace roller {

enum class Target : uint8_t { Gfx90a, Gfx942, Gfx950, Sm90 };

/// All of AMD's. These have code objects, a simulator and a timing model; Sm90 has PTX, and needs its GPU.
inline constexpr std::array allTargets{Target::Gfx90a, Target::Gfx942, Target::Gfx950};

constexpr bool isAmd(Target target) {
    return target != Target::Sm90;
}

std::string_view toString(Target target);

/// Reads `gfx942`, `GFX942`, `gfx942:sramecc+:xnack-`, `amdgcn-amd-amdhsa--gfx942`, `sm_90`, `sm90` or
/// `sm_90a`. Throws TargetError.
Target parseTarget(std::string_view name);

} // namespace roller
