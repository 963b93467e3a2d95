// Like HIP, copies the arguments one by one as the metadata lists them, so an undeclared one never arrives.
#include "sim/arguments.hpp"

#include "lib/fail.hpp"

#include <cstring>

namespace roller::sim {
namespace {

constexpr uint32_t maxArgumentBytes = 1U << 20;

/// `hsa_kernel_dispatch_packet_t`
struct DispatchPacket {
    uint16_t header, dimensions;
    std::array<uint16_t, 4> workgroupSize;
    std::array<uint32_t, 3> gridSize;
    uint32_t scratchBytes, ldsBytes;
    uint64_t kernelObject, kernargAddress;
};

uint16_t dimensionsOf(const LaunchShape& shape) {
    uint16_t dimensions = 3;
    while (dimensions > 1 && shape.workgroups[dimensions - 1] == 1 &&
           shape.workgroupSize[dimensions - 1] == 1)
        --dimensions;
    return dimensions;
}

/// Offsets and remainders are zero, and there are no buffers for printing, host calls or a heap.
uint64_t hiddenValue(std::string_view kind, const LaunchShape& shape) {
    const auto axis = static_cast<size_t>(kind.back() - 'x');
    if (axis < 3 && kind.starts_with("hidden_block_count_"))
        return shape.workgroups[axis];
    if (axis < 3 && kind.starts_with("hidden_group_size_"))
        return shape.workgroupSize[axis];
    if (kind == "hidden_grid_dims")
        return dimensionsOf(shape);
    return kind == "hidden_dynamic_lds_size" ? shape.dynamicLdsBytes : 0;
}

} // namespace

Arguments::Arguments(const isa::KernelInfo& kernel, const LaunchShape& shape,
                     std::span<const std::byte> given, bool markUndefined) {
    if (kernel.kernargBytes > maxArgumentBytes)
        fail<LimitError>("kernel {} has {} bytes of arguments; the limit is {}", kernel.name,
                         kernel.kernargBytes, maxArgumentBytes);
    // Compilers widen the last scalar load, so the padding up to a whole line may be read but not used.
    const size_t lines = (kernel.kernargBytes + sizeof(Line) - 1) / sizeof(Line), size = lines * sizeof(Line);
    lines_.resize(1 + lines);
    undefined_.assign(size, markUndefined ? 0xFF : 0);
    packetRegion_ = {.begin = deviceAddress(lines_.data()), .size = sizeof(Line), .writable = false};
    region_ = {.begin = packetRegion_.begin + sizeof(Line),
               .size = size,
               .writable = false,
               .undefined = undefined_.data()};
    uint8_t* const bytes = hostPointer(region_.begin);
    fillGarbage(bytes, size, size);

    for (const isa::KernelArgument& argument : kernel.arguments) {
        const uint64_t end = uint64_t{argument.offset} + argument.size;
        if (end > kernel.kernargBytes)
            fail<CodeObjectError>("an argument of kernel {} ends at byte {}, past its {} bytes of arguments",
                                  kernel.name, end, kernel.kernargBytes);
        if (argument.isHidden()) {
            const uint64_t value = hiddenValue(argument.kind, shape);
            std::memcpy(bytes + argument.offset, &value, std::min<size_t>(argument.size, sizeof value));
        } else {
            std::copy_n(reinterpret_cast<const uint8_t*>(given.data()) + argument.offset, argument.size,
                        bytes + argument.offset);
        }
        std::fill_n(undefined_.begin() + argument.offset, argument.size, 0);
    }

    DispatchPacket packet{.dimensions = dimensionsOf(shape),
                          .scratchBytes = kernel.scratchBytes,
                          .ldsBytes = kernel.ldsBytes + shape.dynamicLdsBytes,
                          .kernargAddress = region_.begin};
    for (size_t axis = 0; axis < 3; ++axis) {
        packet.workgroupSize[axis] = shape.workgroupSize[axis];
        packet.gridSize[axis] = shape.workgroups[axis] * shape.workgroupSize[axis];
    }
    std::memcpy(lines_[0].bytes.data(), &packet, sizeof packet);
}

Scalar Arguments::dword(uint32_t index) const {
    const uint64_t offset = uint64_t{index} * 4;
    if (offset >= region_.size)
        return {.undefined = lowBits(32)};
    Scalar dword;
    std::memcpy(&dword.value, hostPointer(region_.begin + offset), 4);
    std::memcpy(&dword.undefined, &undefined_[offset], 4);
    return dword;
}

} // namespace roller::sim
