// How a vector ALU instruction gets its sources and puts its result, with every modifier resolved.
#pragma once

#include "sim/exec/lane_operation.hpp"
#include "sim/registers.hpp"

namespace roller::sim {

/// Some bits of a dword, moved to the bottom and extended.
struct Field {
    uint8_t shift = 0, bits = 32;
    bool isSigned = false;
};

enum class FloatKind : uint8_t { None, Half, Single, Double };

/// In order: DPP's choice of lane, `select`, `kept`, the sign bits, flushing, and widening from f16.
struct VectorSource {
    enum class Place : uint8_t { Vector, Scalar, Mask };

    Place place = Place::Vector;
    bool wide = false, isControl = false;
    bool unmodified = false; ///< a vector register with no step to apply, unless the mode flushes it
    uint8_t scalarShift = 0; ///< 32 for the high half of a pair
    FloatKind floatKind = FloatKind::None;
    bool widens = false;
    uint16_t index = 0;
    Field select, kept;
    uint32_t clearedBits = 0, flippedBits = 0; ///< abs and neg, in the top dword
    ScalarSource scalar;
};

struct VectorResult {
    enum class Rest : uint8_t { Zero, SignExtend, Preserve }; // as SDWA numbers them

    uint16_t index = 0;
    bool wide = false, narrows = false;
    FloatKind floatKind = FloatKind::None;
    uint8_t bits = 32; ///< of the operation's type
    Field field;       ///< where they go in the register
    Rest rest = Rest::Zero;
};

struct DppPlan {
    std::array<int8_t, laneCount> sourceLane; ///< -1 where there is none
    uint64_t writtenLanes;
    bool zeroIfMissing;
};

struct VectorPlan {
    /// A packed instruction runs its operation twice.
    struct Pass {
        std::array<VectorSource, 4> sources;
        VectorResult result;
    };

    LaneFunction function;
    Flow flow = Flow::Any;
    uint32_t immediate = 0;
    uint8_t passCount = 1, sourceCount = 0;
    bool writesVector = false, writesMask = false, writesExec = false;
    bool alwaysFlushes = false, clampsFloat = false, saturates = false;
    uint8_t maskRegister = 0;
    float outputScale = 1;
    std::array<Pass, 2> passes;
    std::optional<DppPlan> dpp;
};

/// Nothing if the instruction is not a lane-wise operation, or has a modifier that is not modelled.
std::optional<VectorPlan> planVectorAlu(const isa::Instruction& instruction, const Program& program);

} // namespace roller::sim
