// Which launches of a kernel are legal, by the rules that hold on every ROCm from 5.7 to 7.
#pragma once

#include "isa/code_object.hpp"

#include <roller/device.hpp>

namespace roller::isa {

/// Throws RequestError, listing the kernels, if none has that name.
const KernelInfo& kernelNamed(std::span<const KernelInfo> kernels, std::string_view name);

class LaunchLimits {
public:
    explicit LaunchLimits(const KernelInfo& kernel);

    /// False for an empty grid, which HIP would refuse. Throws ArgumentError, ParameterError or LimitError.
    bool admit(const LaunchShape& shape, size_t argumentBytes) const;

private:
    std::string name_;
    uint64_t argumentBytes_ = 0;
    uint32_t maxWorkgroupSize_;
    std::optional<std::array<uint32_t, 3>> requiredWorkgroupSize_;
};

} // namespace roller::isa
