// The bytes that one memory instruction moves, and their way into and out of registers.
#pragma once

#include "sim/registers.hpp"

#include <type_traits>

namespace roller::sim {

/// Lane n's `size` bytes start at n * size, so lanes with adjacent addresses are adjacent here too.
struct LaneData {
    static constexpr unsigned maxSize = 16;

    explicit LaneData(unsigned size) : size(size) {}

    uint8_t* at(unsigned lane) { return &bytes[size_t{lane} * size]; }
    const uint8_t* at(unsigned lane) const { return &bytes[size_t{lane} * size]; }

    /// The shadow, to be written. It starts as all defined.
    uint8_t* shadow(Origin source) {
        if (!std::exchange(hasUndefined, true))
            undefined.fill(0);
        origin = source;
        return undefined.data();
    }

    const unsigned size;
    bool hasUndefined = false;
    Origin origin{};
    alignas(32) std::array<uint8_t, size_t{laneCount} * maxSize> bytes;
    alignas(32) std::array<uint8_t, size_t{laneCount} * maxSize> undefined; ///< only if `hasUndefined`
};

/// How a byte or a 16-bit value sits in its register.
struct SubDword {
    SubDword() = default;
    explicit SubDword(const isa::OpcodeInfo& row);

    bool isSigned = false, isHalf = false, isHigh = false;
};

void registersToData(const Registers& registers, unsigned first, SubDword format, uint64_t lanes,
                     LaneData& data);
void dataToRegisters(const LaneData& data, Registers& registers, unsigned first, SubDword format,
                     uint64_t lanes);

/// Calls `body` with an access size as a constant, so that its copies are single instructions.
template <class Body>
void withSize(unsigned size, Body body) {
    switch (size) {
    case 1: return body(std::integral_constant<size_t, 1>{});
    case 2: return body(std::integral_constant<size_t, 2>{});
    case 4: return body(std::integral_constant<size_t, 4>{});
    case 8: return body(std::integral_constant<size_t, 8>{});
    case 12: return body(std::integral_constant<size_t, 12>{});
    default: return body(std::integral_constant<size_t, 16>{});
    }
}

} // namespace roller::sim
