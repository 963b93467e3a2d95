// A wave's registers, each with a shadow that has a 1 for every undefined bit.
// Undefined bits flow through instructions freely, and are reported only where they would take effect.
#pragma once

#include "sim/lanes.hpp"
#include "sim/program.hpp"

namespace roller::sim {

/// Where undefined bits came from. A register keeps one origin, that of the last such bits written to it.
struct Origin {
    enum Kind : uint8_t {
        Lds,
        Register, ///< `detail` is its number
        Scratch,
        Padding,         ///< this and the following: `detail` is the step that loaded them
        DisputedRange,   ///< a buffer load that only some sources call out of range
        DisputedLdsFill, ///< an out-of-range load to LDS
    };

    Kind kind : 8 = Lds;
    uint32_t detail : 24 = 0;
};

/// A scalar operand of up to 64 bits.
struct Scalar {
    uint64_t value = 0, undefined = 0;
    Origin origin{};
};

/// The encoding leaves this number unused, so SCC is kept there.
inline constexpr unsigned sccRegister = 125;

/// The high halves of flat addresses in LDS and scratch. No host address has them.
inline constexpr uint64_t sharedAperture = 0x10000, privateAperture = 0x20000;

/// A scalar register, constant or special source, resolved when its instruction is bound.
struct ScalarSource {
    enum class Kind : uint8_t { Constant, Single, Pair, PairIsZero };

    ScalarSource() = default;
    ScalarSource(const isa::Operand& operand, isa::OperandType type = isa::OperandType::B32);

    Kind kind = Kind::Constant;
    uint8_t number = 0;
    uint64_t constant = 0;
};

struct VectorState {
    uint64_t undefinedLanes = 0; ///< the shadow means something in these lanes only
    Origin origin{};
};

struct Registers {
    std::array<uint32_t, scalarRegisterCount> s{}, sUndefined{};
    std::array<Origin, scalarRegisterCount> sOrigin{};
    std::vector<Lanes> v, vUndefined;
    std::vector<VectorState> vState;

    void fillWithGarbage(unsigned vectorCount, uint64_t seed, bool markUndefined);

    uint64_t exec() const { return s[isa::exec] | uint64_t{s[isa::exec + 1]} << 32; }

    Scalar single(unsigned number) const { return {s[number], sUndefined[number], sOrigin[number]}; }

    Scalar pair(unsigned number) const {
        return {s[number] | uint64_t{s[number + 1]} << 32,
                sUndefined[number] | uint64_t{sUndefined[number + 1]} << 32,
                sOrigin[sUndefined[number] != 0 ? number : number + 1]};
    }

    Scalar read(const ScalarSource& source) const {
        switch (source.kind) {
        case ScalarSource::Kind::Constant: return {source.constant};
        case ScalarSource::Kind::Single: return single(source.number);
        case ScalarSource::Kind::Pair: return pair(source.number);
        default: return isZero(pair(source.number));
        }
    }

    /// One defined bit that is set settles it, whatever the others are.
    static Scalar isZero(const Scalar& bits) {
        return {bits.value == 0, bits.undefined != 0 && (bits.value & ~bits.undefined) == 0, bits.origin};
    }

    void setScalar(unsigned number, unsigned count, const Scalar& bits) {
        for (unsigned i = 0; i < count; ++i) {
            s[number + i] = static_cast<uint32_t>(bits.value >> 32 * i);
            sUndefined[number + i] = static_cast<uint32_t>(bits.undefined >> 32 * i);
            sOrigin[number + i] = bits.origin;
        }
    }

    Scalar lane(unsigned index, unsigned lane) const {
        return {v[index][lane], hasLane(vState[index].undefinedLanes, lane) ? vUndefined[index][lane] : 0,
                vState[index].origin};
    }

    void setLane(unsigned index, unsigned lane, const Scalar& bits) {
        const uint64_t bit = uint64_t{1} << lane;
        v[index][lane] = static_cast<uint32_t>(bits.value);
        vUndefined[index][lane] = static_cast<uint32_t>(bits.undefined);
        if (vUndefined[index][lane] != 0)
            vState[index] = {vState[index].undefinedLanes | bit, bits.origin};
        else
            vState[index].undefinedLanes &= ~bit;
    }

    void setVector(unsigned index, const Lanes& values, uint64_t lanes) {
        copyLanes(values, v[index], lanes);
        vState[index].undefinedLanes &= ~lanes;
    }

    /// The shadow of every lane.
    void readShadow(unsigned index, Lanes& out) const;
    void setShadow(unsigned index, const Lanes& undefined, uint64_t lanes, Origin origin);
};

} // namespace roller::sim
