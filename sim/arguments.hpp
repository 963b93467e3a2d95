// The memory that the runtime gives a launch: the kernel's arguments and the dispatch packet.
#pragma once

#include "sim/registers.hpp"

#include <roller/device.hpp>

namespace roller::sim {

class Arguments {
public:
    /// `given` must hold every explicit argument.
    Arguments(const isa::KernelInfo& kernel, const LaunchShape& shape, std::span<const std::byte> given,
              bool markUndefined);

    const Region& region() const { return region_; }
    const Region& packet() const { return packetRegion_; }
    Scalar dword(uint32_t index) const;

private:
    struct alignas(64) Line {
        std::array<uint8_t, 64> bytes;
    };

    std::vector<Line> lines_; ///< the packet, then the arguments
    std::vector<uint8_t> undefined_;
    Region region_, packetRegion_;
};

} // namespace roller::sim
