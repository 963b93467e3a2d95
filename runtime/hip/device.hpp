// An AMD GPU, through HIP.
#pragma once

#include "runtime/hip/library.hpp"

#include <roller/device.hpp>

namespace roller::hip {

/// `ordinal` is below the library's device count. Throws TargetError if the GPU is not one of the targets.
std::shared_ptr<Device> openDevice(std::shared_ptr<const Library> library, int ordinal);

} // namespace roller::hip
