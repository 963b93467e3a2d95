// Where each lane of a buffer, global, scratch or flat instruction goes.
#pragma once

#include "sim/wave.hpp"

namespace roller::sim {

struct LaneAddresses {
    std::array<uint64_t, laneCount> address; ///< an offset, for lanes in LDS or scratch
    uint64_t globalLanes = 0, ldsLanes = 0, scratchLanes = 0;

    /// Global lanes that a buffer's range check cuts short. They access their first `inRange` bytes. The
    /// bytes from there to `maybeInRange` are in range by one reading of the rule only.
    uint64_t cutLanes = 0;
    std::array<uint8_t, laneCount> inRange, maybeInRange;
};

class Addressing {
public:
    explicit Addressing(const isa::Instruction& instruction);

    void resolve(const Wave& wave, LaneAddresses& out) const;

private:
    void resolveBuffer(const Wave& wave, LaneAddresses& out) const;
    void checkRange(const Lanes& offsets, uint64_t scalarOffset, uint32_t bufferSize,
                    LaneAddresses& out) const;

    const isa::OpcodeInfo* row_;
    isa::Operand vector_;
    ScalarSource scalar_;
    unsigned descriptor_ = 0;
    int32_t immediate_;
    bool indexed_;
};

} // namespace roller::sim
