#include "isa/launch.hpp"

#include "lib/fail.hpp"

#include <algorithm>

namespace roller::isa {
namespace {

std::string toString(const std::array<uint32_t, 3>& sizes) {
    return fmt::format("{}x{}x{}", sizes[0], sizes[1], sizes[2]);
}

} // namespace

const KernelInfo& kernelNamed(std::span<const KernelInfo> kernels, std::string_view name) {
    if (const auto found = std::ranges::find(kernels, name, &KernelInfo::name); found != kernels.end())
        return *found;
    std::string names;
    for (const KernelInfo& kernel : kernels)
        names += fmt::format("{}'{}'", names.empty() ? "" : ", ", kernel.name);
    fail<RequestError>("the code object has no kernel '{}'; it has {}", name, names.empty() ? "none" : names);
}

LaunchLimits::LaunchLimits(const KernelInfo& kernel)
    : name_(kernel.name), maxWorkgroupSize_(kernel.maxWorkgroupSize),
      requiredWorkgroupSize_(kernel.requiredWorkgroupSize) {
    for (const KernelArgument& argument : kernel.arguments)
        if (!argument.isHidden())
            argumentBytes_ = std::max(argumentBytes_, uint64_t{argument.offset} + argument.size);
}

bool LaunchLimits::admit(const LaunchShape& shape, size_t argumentBytes) const {
    const auto &grid = shape.workgroups, &block = shape.workgroupSize;
    // Up to ROCm 6.2, HIP would read the missing ones from past the end of the buffer.
    if (argumentBytes < argumentBytes_)
        fail<ArgumentError>("kernel '{}' takes {} bytes of arguments, but got {}", name_, argumentBytes_,
                            argumentBytes);
    const double threads = static_cast<double>(block[0]) * block[1] * block[2];
    if (threads == 0 || threads > maxWorkgroupSize_)
        fail<ParameterError>("kernel '{}' takes workgroups of 1 to {} threads, not {}", name_,
                             maxWorkgroupSize_, toString(block));
    if (requiredWorkgroupSize_ && block != *requiredWorkgroupSize_)
        fail<ParameterError>("kernel '{}' takes workgroups of {} threads, not {}", name_,
                             toString(*requiredWorkgroupSize_), toString(block));
    if (std::ranges::min(grid) == 0)
        return false;
    // A dispatch counts threads in 32 bits, ROCm up to 6.2 counts x in 31, and later ones y and z in 16.
    if (uint64_t{grid[0]} * block[0] > UINT32_MAX || grid[0] > INT32_MAX ||
        std::max(grid[1], grid[2]) > UINT16_MAX)
        fail<LimitError>(
            "{} workgroups of {} threads are too many: x may have 2^31 - 1 workgroups and 2^32 - 1 "
            "threads, and y and z 65535 workgroups",
            toString(grid), toString(block));
    return true;
}

} // namespace roller::isa
