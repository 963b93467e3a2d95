// What the waves of one workgroup did, instruction by instruction, for estimating time.
#pragma once

#include "isa/decode.hpp"

#include <roller/simulator.hpp>

namespace roller::sim {

inline constexpr uint64_t cacheLineBytes = 128;

struct TracedInstruction {
    uint32_t index = 0;     ///< into `WorkgroupTrace::code`
    uint16_t ldsCycles = 0; ///< bank conflicts included
    uint16_t lineCount = 0; ///< how many of the wave's `cacheLines` are this instruction's
};

struct WaveTrace {
    std::vector<TracedInstruction> instructions;
    std::vector<uint64_t> cacheLines; ///< address / cacheLineBytes, distinct within an instruction
};

struct WorkgroupTrace {
    std::vector<isa::DecodedInstruction> code;
    std::vector<WaveTrace> waves;
    SimulatorCounters counters;
    uint32_t workgroupsPerComputeUnit = 0; ///< as registers and LDS allow
};

/// Runs one workgroup of a launch, with the device's checks, and without adding to the device's counters.
/// Throws RequestError if the kernel is not a simulator's.
WorkgroupTrace traceWorkgroup(DeviceKernel& kernel, const LaunchShape& shape,
                              std::span<const std::byte> arguments, WorkgroupId workgroup);

} // namespace roller::sim
