// What an atomic does to one value, in LDS or in global memory.
#pragma once

#include "sim/wave.hpp"

namespace roller::sim {

class AtomicOperation {
public:
    /// Nothing for an atomic that is not modelled.
    static std::optional<AtomicOperation> of(const isa::OpcodeInfo& row);

    /// `other` is the value to compare with, or for `mskor`, the bits to set.
    uint64_t apply(uint64_t old, uint64_t data, uint64_t other, bool flushes) const;
    Scalar apply(const Scalar& old, const Scalar& data, const Scalar& other, bool flushes) const;

    bool takesOther() const { return kind_ == Kind::CompareSwap || kind_ == Kind::MaskOr; }
    bool isDouble() const { return size_ == 8; }
    bool isSingle() const { return size_ == 4 && type_ == Type::Float; }

    /// The first and last byte that `data` can change. Bitwise atomics are how a kernel stores part of a
    /// dword.
    std::optional<std::pair<unsigned, unsigned>> changedBytes(uint64_t data) const;
    bool changesWholeByte(uint64_t data) const;

private:
    uint64_t changedBits(uint64_t data) const;

    enum class Kind : uint8_t {
        Swap,
        CompareSwap,
        Add,
        Subtract,
        ReverseSubtract,
        Increment,
        Decrement,
        Min,
        Max,
        And,
        Or,
        Xor,
        MaskOr
    };
    enum class Type : uint8_t { Unsigned, Signed, Float, PackedHalf, PackedBf16 };

    uint64_t applyToFloats(uint64_t old, uint64_t data, bool flushes) const;

    Kind kind_{};
    Type type_{};
    unsigned size_ = 4;
};

/// One or two dwords of a lane.
Scalar laneValue(const Registers& registers, unsigned first, unsigned size, unsigned lane);

} // namespace roller::sim
