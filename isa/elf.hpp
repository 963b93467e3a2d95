// The AMDGPU numbers in an ELF file.
#pragma once

#include <roller/target.hpp>

#include <elf.h>

#include <bit>

namespace roller::isa::elf {

static_assert(std::endian::native == std::endian::little, "code objects are read and written in host order");

inline constexpr uint8_t hsaAbi = 64;
inline constexpr uint32_t versionMinusAbiVersion = 2;

/// The low byte of `e_flags`, for each Target.
inline constexpr std::array<uint32_t, allTargets.size()> machines{0x3F, 0x4C, 0x4F};

/// Two bits each in `e_flags`: 0 unsupported, 1 any, 2 off, 3 on.
inline constexpr unsigned xnackShift = 8, sramEccShift = 10;
inline constexpr uint32_t featureAny = 1;

inline constexpr uint32_t absolute64 = 3, relative64 = 13; // relocations

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
    return (value + alignment - 1) / alignment * alignment;
}

} // namespace roller::isa::elf
