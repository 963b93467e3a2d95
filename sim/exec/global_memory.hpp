// The one way in which a wave reaches global memory. Each access is checked and counted here.
#pragma once

#include "sim/exec/atomics.hpp"
#include "sim/races/global_races.hpp"

namespace roller::sim {

/// Serves one instruction, which must have drawn its ticket.
class GlobalPort {
public:
    GlobalPort(Wave& wave, const GlobalAccess& access);

    void load(uint64_t address, uint32_t size, uint8_t* to);
    void store(uint64_t address, uint32_t size, const uint8_t* from);
    /// Returns the old value.
    uint64_t update(uint64_t address, uint32_t size, const AtomicOperation& operation, uint64_t data,
                    uint64_t other);

private:
    const Region& admit(uint64_t address, uint32_t size, bool writes);
    void copy(uint64_t address, uint32_t size, bool tracked, uint8_t* to, const uint8_t* from);

    Wave& wave_;
    GlobalAccess access_;
    const bool checksRaces_;
};

/// A buffer descriptor, from four SGPRs.
struct BufferDescriptor {
    BufferDescriptor(const Wave& wave, unsigned firstRegister);

    uint64_t base;
    uint32_t stride, size;
    bool cacheSwizzled, swizzled, addsLane, disabled;
};

} // namespace roller::sim
