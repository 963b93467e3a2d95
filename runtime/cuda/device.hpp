// An NVIDIA GPU, through the CUDA driver.
#pragma once

#include "runtime/cuda/driver.hpp"

#include <roller/device.hpp>

namespace roller::cuda {

/// Why roller cannot use the GPU; empty if it can. `ordinal` is below the driver's device count.
std::string obstacleTo(const Driver& driver, int ordinal);

/// Throws TargetError if there is an obstacle.
std::shared_ptr<Device> openDevice(std::shared_ptr<const Driver> driver, int ordinal);

} // namespace roller::cuda
