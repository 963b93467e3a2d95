// Launching a loaded variant on checked arguments.
#pragma once

#include "runtime/variant.hpp"

#include <roller/command_kernel.hpp>

namespace roller {

size_t workspaceBytesOf(const Variant& variant, std::span<const int64_t> slots);

/// Throws ParameterError if the user's thread counts do not cover the tensors.
void checkWorkitemCount(const Variant& variant, std::span<const int64_t> slots,
                        const CommandLaunchParameters& launch);

/// One for each of the variant's launches.
std::vector<std::shared_ptr<DeviceKernel>> kernelsOf(const Variant& variant, Module& module);

/// Either every kernel of the variant is queued or, with a RequestError, none.
void launchVariant(const Variant& variant, std::span<const std::shared_ptr<DeviceKernel>> kernels,
                   std::span<const int64_t> slots, Device& device, Stream stream,
                   std::optional<Workspace> workspace);

} // namespace roller
