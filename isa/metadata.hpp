// The MessagePack note from which the runtime learns each kernel's arguments and resources.
#pragma once

#include "isa/code_object.hpp"

namespace roller::isa {

inline constexpr std::string_view metadataOwner = "AMDGPU";
inline constexpr uint32_t metadataType = 32;

/// `amdgcn-amd-amdhsa--gfx942`, which allows any XNACK and ECC mode.
std::string targetId(Target target);

std::vector<uint8_t> packMetadata(std::span<const KernelInfo> kernels, Target target);

/// The same document for `.amdgpu_metadata`, every string quoted.
std::string metadataAsYaml(std::span<const uint8_t> packed);

struct KernelMetadata {
    KernelInfo kernel;
    std::string descriptorSymbol;
};

/// Throws CodeObjectError.
std::vector<KernelMetadata> unpackMetadata(std::span<const uint8_t> packed);

} // namespace roller::isa
