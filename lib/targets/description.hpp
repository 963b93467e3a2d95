// Everything that the passes and the shared code generator may know about a target.
#pragma once

#include "lib/graph/layout.hpp"

#include <roller/data_type.hpp>
#include <roller/target.hpp>

#include <optional>

namespace roller {

/// sum[row, column] += a[row, depth] * b[column, depth], by one wave or by a team of them.
struct MatrixInstruction {
    /// The axes that the fragments' digits move along.
    enum Axis : int { row, column, depth };

    std::string_view name; ///< empty for the plain multiply-add, which every target has
    int rows = 0, columns = 0, depths = 0;
    DataType aType{}, bType{}, sumType{};
    int cycles = 0;
    ir::Layout a, b, sum;   ///< the threads are the lanes of the team
    bool dropsBits = false; ///< of its operands, so it is used only on request

    /// If it has a form that multiplies each block of each operand by a scale: its name, and where the scales
    /// lie, with `depth` counting blocks.
    std::string_view scaledName;
    ir::Layout aScales, bScales;

    int waves = 1; ///< in the team
    /// It reads its operands where they lie in LDS, so `a` and `b` have one element, the fragment's first. It
    /// runs on while the waves do other work. They must be contiguous along the depth, or have 16 bits.
    bool readsLds = false;
};

/// How LDS serves one kind of access: lanes conflict only within a group.
struct LdsService {
    int banks = 32; ///< of four bytes each
    std::vector<std::vector<int>> groups;
};

struct TargetDescription {
    Target target{};
    int waveSize = 0, simdsPerUnit = 0, wavesPerSimd = 0, maxWorkgroupSize = 0;
    int computeUnits = 0;    ///< of the largest card
    int caches = 1;          ///< L2s, which take workgroups in turn
    int vectorRegisters = 0; ///< for each lane of a SIMD, shared by its waves
    /// Sums in this many registers would crowd out the operands, and go to the accumulator file. Smaller ones
    /// stay where arithmetic can read them.
    int largeSums = 100;
    int registersInLane = 512;         ///< the most that one wave can have
    bool hasLockstepLanes = true;      ///< so a workgroup of one wave needs no barrier
    int accessBits = 0;                ///< the widest access of one lane
    bool needsAlignedAccesses = false; ///< to global memory, each to its own size
    int ldsBytes = 0;
    int directLdsBits = 0; ///< the widest load of one lane that can go straight to LDS
    /// Each lane of such a load has its own place in LDS, and writes zeros where a guard fails. Otherwise the
    /// lanes write one after another.
    bool directLoadsScatter = false;
    /// The scales that matrix instructions take, if any do.
    DataType scaleType = DataType::E8M0;
    int scaleBlock = 0;
    /// A transposing LDS read gives each lane 64 bits. Within 16 lanes, lane l's element n is item 16n + l of
    /// what they read.
    bool hasTransposingReads = false;

    // For choosing tiles.
    int ldsBytesPerCycle = 0;
    double cacheBytesPerCycle = 0;  ///< for each compute unit
    double memoryBytesPerCycle = 0; ///< for the whole card
    int memoryLatency = 0;
    int bytesInFlight = 32 * 1024; ///< of one compute unit's loads

    /// For given types, the one to prefer comes first.
    std::vector<MatrixInstruction> matrixInstructions;
    /// For accesses of up to 4 bytes, of 8 and of 16.
    std::array<LdsService, 3> ldsReads, ldsWrites;

    const LdsService& ldsService(bool isWrite, int bytes) const {
        return (isWrite ? ldsWrites : ldsReads)[bytes <= 4 ? 0 : bytes <= 8 ? 1 : 2];
    }
};

const TargetDescription& describeTarget(Target target);

TargetDescription describeHopper();

} // namespace roller
