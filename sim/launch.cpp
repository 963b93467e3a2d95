// Checks a launch against the kernel and the target, and decides which workgroups run in what order.
#include "sim/launch.hpp"

#include "lib/fail.hpp"

#include <algorithm>
#include <numeric>

namespace roller::sim {
namespace {

constexpr uint32_t maxWorkitems = 1024, maxScratchBytes = 128 << 10, dynamicStackBytes = 16 << 10;

struct ComputeUnit {
    int perCard;
    uint32_t ldsBytes, ldsGranule;
};

constexpr ComputeUnit computeUnitOf(Target target) {
    if (target == Target::Gfx950)
        return {256, 160 << 10, 1280};
    return {target == Target::Gfx90a ? 110 : 304, 64 << 10, 512};
}

uint32_t checkedWorkitems(const LaunchShape& shape) {
    const auto [x, y, z] = shape.workgroupSize;
    if (x * y * z > maxWorkitems)
        fail<ParameterError>("a workgroup has at most {} threads, not {}x{}x{}", maxWorkitems, x, y, z);
    return x * y * z;
}

uint32_t checkedLdsBytes(const Program& program, const LaunchShape& shape) {
    const uint64_t bytes = uint64_t{program.kernel().ldsBytes} + shape.dynamicLdsBytes;
    const uint32_t limit = computeUnitOf(program.target()).ldsBytes;
    if (bytes > limit)
        fail<ParameterError>("kernel {} needs {} bytes of LDS, {} of them dynamic, but {} has {}",
                             program.kernel().name, bytes, shape.dynamicLdsBytes, toString(program.target()),
                             limit);
    return static_cast<uint32_t>(bytes);
}

uint32_t checkedScratchBytes(const isa::KernelInfo& kernel) {
    if (kernel.scratchBytes > maxScratchBytes)
        fail<LimitError>("kernel {} needs {} bytes of scratch for each lane; the limit is {}", kernel.name,
                         kernel.scratchBytes, maxScratchBytes);
    return kernel.scratchBytes + (kernel.usesDynamicStack ? dynamicStackBytes : 0);
}

uint32_t occupancy(const Program& program, uint32_t waves, uint32_t ldsBytes) {
    constexpr uint32_t simds = 4, wavesPerSimd = 8, registersPerSimd = 512;
    const ComputeUnit unit = computeUnitOf(program.target());
    const uint32_t registers = program.kernel().descriptor.vectorRegisters;
    const uint32_t waveSlots = simds * std::min(wavesPerSimd, registersPerSimd / registers);
    if (waves > waveSlots)
        fail<ParameterError>(
            "a compute unit holds {} waves of kernel {}, which uses {} vector registers, but a "
            "workgroup has {}",
            waveSlots, program.kernel().name, registers, waves);
    const uint32_t granules = std::max(1U, (ldsBytes + unit.ldsGranule - 1) / unit.ldsGranule);
    return std::min(waveSlots / waves, unit.ldsBytes / unit.ldsGranule / granules);
}

} // namespace

Launch::Launch(const Program& program, const Memory& memory, const SimulatorOptions& options,
               const LaunchShape& shape, std::span<const std::byte> arguments)
    : program(program), memory(memory), options(options), shape(shape), workitems(checkedWorkitems(shape)),
      ldsBytes(checkedLdsBytes(program, shape)), scratchBytes(checkedScratchBytes(program.kernel())),
      arguments(program.kernel(), shape, arguments, options.checks.undefinedValues),
      workitemIds((workitems + laneCount - 1) / laneCount) {
    workgroupsPerComputeUnit = occupancy(program, workitemIds.size(), ldsBytes);

    const auto [sizeX, sizeY, sizeZ] = shape.workgroupSize;
    const uint64_t enabled = lowBits(10 * program.kernel().descriptor.workitemIds);
    uint32_t item = 0;
    for (uint32_t z = 0; z < sizeZ; ++z)
        for (uint32_t y = 0; y < sizeY; ++y)
            for (uint32_t x = 0; x < sizeX; ++x, ++item)
                workitemIds[item / laneCount][item % laneCount] = (x | y << 10 | z << 20) & enabled;
    chooseWorkgroups();
}

void Launch::chooseWorkgroups() {
    const auto [countX, countY, countZ] = shape.workgroups;
    workgroupCount = uint64_t{countX} * countY * countZ;
    if (options.chooseWorkgroups) {
        for (const auto& [x, y, z] : options.chooseWorkgroups(shape)) {
            if (x >= countX || y >= countY || z >= countZ)
                fail<ParameterError>("workgroup ({}, {}, {}) was chosen, but the grid is {}x{}x{}", x, y, z,
                                     countX, countY, countZ);
            chosen_.push_back(x + countX * (y + uint64_t{countY} * z));
        }
        std::ranges::sort(chosen_);
        chosen_.erase(std::ranges::unique(chosen_).begin(), chosen_.end());
        workgroupCount = chosen_.size();
    }
    if (options.startOrder == StartOrder::Shuffled && workgroupCount != 0) {
        shuffleStride_ = mixBits(options.seed + 1) % workgroupCount;
        while (std::gcd(shuffleStride_, workgroupCount) != 1)
            ++shuffleStride_;
    }
}

uint64_t Launch::flatIdAt(uint64_t position) const {
    if (options.startOrder == StartOrder::Reverse)
        position = workgroupCount - 1 - position;
    else if (options.startOrder == StartOrder::Shuffled)
        position = (__uint128_t{position} * shuffleStride_ + mixBits(~options.seed)) % workgroupCount;
    return chosen_.empty() ? position : chosen_[position];
}

WorkgroupId Launch::idOf(uint64_t flatId) const {
    const uint64_t row = flatId / shape.workgroups[0];
    return {static_cast<uint32_t>(flatId % shape.workgroups[0]),
            static_cast<uint32_t>(row % shape.workgroups[1]),
            static_cast<uint32_t>(row / shape.workgroups[1])};
}

SimulatorCounters Totals::named() const {
    SimulatorCounters result = counters;
    for (size_t opcode = 0; opcode < opcodes.size(); ++opcode)
        if (opcodes[opcode] != 0)
            result.opcodes.emplace(isa::opcodeTable[opcode].name, opcodes[opcode]);
    return result;
}

int computeUnitsOf(Target target, const SimulatorOptions& options) {
    return options.computeUnits > 0 ? options.computeUnits : computeUnitOf(target).perCard;
}

} // namespace roller::sim
