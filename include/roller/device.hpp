// Where kernels run: an AMD GPU through HIP, an NVIDIA GPU through CUDA, or the simulator. Every function is
// safe to call from any thread.
#pragma once

#include <roller/target.hpp>

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace roller {

/// A `hipStream_t` or a `cudaStream_t`. Null is the default stream.
using Stream = void*;

struct LaunchShape {
    std::array<uint32_t, 3> workgroups{1, 1, 1};
    std::array<uint32_t, 3> workgroupSize{1, 1, 1};
    uint32_t dynamicLdsBytes = 0;
};

/// One kernel of a loaded code object. It keeps the code object loaded.
class DeviceKernel {
public:
    virtual ~DeviceKernel() = default;

    /// `arguments` holds the explicit arguments at the offsets that the metadata gives. An empty grid does
    /// nothing. On a GPU this returns before the kernel has run.
    virtual void launch(const LaunchShape& shape, std::span<const std::byte> arguments, Stream stream) = 0;
};

/// A loaded code object, from roller or any other compiler.
class Module {
public:
    virtual ~Module() = default;
    virtual std::shared_ptr<DeviceKernel> kernel(const std::string& name) = 0;
};

class Device {
public:
    virtual ~Device() = default;

    /// For people: `gfx942 simulator (on the CPU)`, `AMD Instinct MI300X (gfx942, HIP device 0)`.
    virtual std::string description() const = 0;
    virtual Target target() const = 0;
    virtual int computeUnits() const = 0;

    virtual std::shared_ptr<void> allocate(size_t bytes) = 0;
    /// Memory for launches on `stream` alone. It may be dropped as soon as the last of them has been queued.
    virtual std::shared_ptr<void> allocateOnStream(size_t bytes, Stream /*stream*/) {
        return allocate(bytes);
    }
    /// Copies wait for the default stream and have finished when they return.
    virtual void copyToDevice(void* destination, const void* source, size_t bytes) = 0;
    virtual void copyToHost(void* destination, const void* source, size_t bytes) = 0;

    virtual std::shared_ptr<Module> load(std::vector<std::byte> codeObject) = 0;
    virtual bool isCapturing(Stream stream) = 0;
    virtual void synchronize(Stream stream = nullptr) = 0;

    /// The seconds that the GPU spends on what `launches` puts on `stream`. A device without a clock of its
    /// own, such as the simulator, calls nothing and returns nothing.
    virtual std::optional<double> time(const std::function<void()>& /*launches*/,
                                       Stream /*stream*/ = nullptr) {
        return std::nullopt;
    }
};

/// The current HIP device if there is an AMD GPU, else the current CUDA device if it is an sm_90, and
/// otherwise a gfx942 simulator. ROLLER_DEVICE=hip, cuda or sim insists on one. Throws if an AMD GPU is not
/// one of the targets, or its ROCm is older than 5.7.
std::shared_ptr<Device> defaultDevice();

/// The default device if it has this target, and otherwise a simulator that does, or for sm_90 the current
/// CUDA device.
std::shared_ptr<Device> deviceFor(Target target);

/// How many AMD GPUs HIP sees; 0 where there is no HIP library.
int hipDeviceCount();

/// The GPU that `hipSetDevice(ordinal)` selects, whichever is current and whatever ROLLER_DEVICE says.
std::shared_ptr<Device> hipDevice(int ordinal);

/// How many NVIDIA GPUs CUDA sees; 0 where there is no driver.
int cudaDeviceCount();

/// The GPU that `cudaSetDevice(ordinal)` selects, in its primary context. Throws if it is not an sm_90.
std::shared_ptr<Device> cudaDevice(int ordinal);

} // namespace roller
