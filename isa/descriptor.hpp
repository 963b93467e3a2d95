// The 64-byte kernel descriptor, from which the hardware sets up each wave.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace roller::isa {

struct FloatMode {
    uint8_t round32 = 0, round16And64 = 0;         ///< nearest even, up, down, toward zero
    uint8_t denormals32 = 3, denormals16And64 = 3; ///< bit 0 keeps subnormal inputs, and bit 1 results
    bool dx10Clamp = true, ieee = true;
    bool fp16Overflow = false; ///< f16 and FP8 results saturate

    bool operator==(const FloatMode&) const = default;
};

struct Descriptor {
    static constexpr uint32_t size = 64;

    uint32_t ldsBytes = 0, scratchBytes = 0, kernargBytes = 0;
    int64_t entryOffset = 0; ///< from the descriptor's address

    uint32_t vectorRegisters = 8; ///< VGPRs and AGPRs together, a multiple of 8
    uint32_t firstAgpr = 4;       ///< where a0 lies among them, a multiple of 4
    uint32_t scalarRegisters = 8; ///< the reserved ones included, a multiple of 8
    FloatMode floatMode;
    bool splitWorkgroups = false; ///< a workgroup's waves may run on several CUs

    // User SGPRs, packed from s0 in this order. They take 4, 2, 2, 2, 2, 2 and 1 registers.
    bool privateSegmentBuffer = false, dispatchPointer = false, queuePointer = false, kernargPointer = false,
         dispatchId = false, flatScratchInit = false, privateSegmentSize = false;
    uint32_t preloadDwords = 0, preloadOffsetDwords = 0; ///< arguments in the next user SGPRs
    uint32_t userSgprCount = 0;

    // System SGPRs, packed after the user SGPRs in this order.
    std::array<bool, 3> workgroupIds{};
    bool workgroupInfo = false;
    bool scratchEnabled = false; ///< on gfx90a, the wave's scratch offset takes an SGPR

    uint32_t workitemIds = 1; ///< 1 to 3
    bool usesDynamicStack = false;

    bool operator==(const Descriptor&) const = default;
};

/// Throws InternalError for a field out of range.
std::array<uint8_t, Descriptor::size> packDescriptor(const Descriptor& descriptor);

Descriptor unpackDescriptor(std::span<const uint8_t, Descriptor::size> bytes);

} // namespace roller::isa
