// Instructions that move values from lane to lane, or between a lane and a scalar register.
#include "sim/exec/bind.hpp"
#include "sim/exec/bits.hpp"
#include "sim/wave.hpp"

namespace roller::sim {
namespace {

using enum isa::Opcode;
using LaneValues = std::array<Scalar, laneCount>;

unsigned chosenLane(const Wave& wave, const ScalarSource& source) {
    const Scalar choice = wave.read(source);
    return wave.defined({choice.value % laneCount, choice.undefined % laneCount, choice.origin},
                        "the choice of lane");
}

/// The lanes of the first register that have `distance` set trade with the second's lanes that far below.
Action swap(unsigned first, unsigned second, unsigned distance) {
    return [=](Wave& wave) {
        const uint64_t exec = wave.exec();
        for (unsigned lane = 0; lane < laneCount; ++lane) {
            if ((lane & distance) != distance)
                continue;
            const Scalar upper = wave.lane(first, lane), lower = wave.lane(second, lane - distance);
            if (hasLane(exec, lane) != hasLane(exec, lane - distance))
                wave.fault(FaultKind::Unsupported, "EXEC holds only one of two lanes that trade values");
            if (hasLane(exec, lane)) {
                wave.setLane(first, lane, lower);
                wave.setLane(second, lane - distance, upper);
            }
        }
    };
}

unsigned swizzleSource(unsigned pattern, unsigned lane) {
    const unsigned half = lane & 32, mask = pattern & 31;
    if (pattern >= 0xE000) // FFT
        return half | (reversedBits(lane) >> 27 >> std::popcount(mask)) | (lane & mask);
    if (pattern >= 0xC000) { // rotation
        const unsigned by = pattern >> 5 & 31;
        return half | (lane & mask) | ((hasLane(pattern, 10) ? lane - by : lane + by) & ~mask & 31);
    }
    if (pattern >= 0x8000)
        return (lane & ~3U) | (pattern >> 2 * (lane & 3) & 3);
    return half | (((lane & mask) | (pattern >> 5 & 31)) ^ (pattern >> 10 & 31));
}

/// The LDS unit's exchanges. A lane that gets nothing, or reads an inactive lane, gets zero.
Action exchange(const isa::Instruction& instruction, const Program& program) {
    const isa::Opcode opcode = instruction.opcode;
    const unsigned destination = program.vectorIndex(instruction.dst[0]),
                   address = program.vectorIndex(instruction.src[0]);
    const unsigned data = opcode == ds_swizzle_b32 ? address : program.vectorIndex(instruction.src[1]);
    return [=, offset = static_cast<unsigned>(instruction.modifiers.offset) & 0xFFFF](Wave& wave) {
        const uint64_t exec = wave.exec();
        LaneValues results{};
        forEachLane(exec, [&](unsigned lane) {
            const Scalar selector = opcode == ds_swizzle_b32 ? Scalar{} : wave.lane(address, lane);
            const unsigned other = opcode == ds_swizzle_b32 ? swizzleSource(offset, lane)
                                                            : (selector.value + offset) / 4 % laneCount;
            const Scalar choice{0, selector.undefined & 0xFF, selector.origin};
            if (opcode == ds_permute_b32)
                results[other + wave.defined(choice, "the choice of lane")] = wave.lane(data, lane);
            else if (choice.undefined != 0)
                results[lane] = {selector.value, lowBits(32), selector.origin};
            else if (hasLane(exec, other))
                results[lane] = wave.lane(data, other);
        });
        forEachLane(exec, [&](unsigned lane) { wave.setLane(destination, lane, results[lane]); });
        wave.issue();
    };
}

} // namespace

Action bindLaneExchange(const isa::Instruction& instruction, const Program& program) {
    const isa::Operand destination = instruction.dst[0], source = instruction.src[0];
    switch (instruction.opcode) {
    case v_readfirstlane_b32:
        return [=](Wave& wave) {
            wave.writeScalar(destination.value, 1,
                             wave.lane(source.value, std::countr_zero(wave.exec()) % laneCount));
        };
    case v_readlane_b32:
        return [=, lane = ScalarSource(instruction.src[1])](Wave& wave) {
            wave.writeScalar(destination.value, 1, wave.lane(source.value, chosenLane(wave, lane)));
        };
    case v_writelane_b32:
        return [=, value = ScalarSource(source), lane = ScalarSource(instruction.src[1])](Wave& wave) {
            wave.setLane(destination.value, chosenLane(wave, lane), wave.read(value));
        };
    case v_swap_b32: return swap(destination.value, instruction.dst[1].value, 0);
    case v_permlane16_swap_b32: return swap(destination.value, instruction.dst[1].value, 16);
    case v_permlane32_swap_b32: return swap(destination.value, instruction.dst[1].value, 32);
    case ds_swizzle_b32:
    case ds_permute_b32:
    case ds_bpermute_b32: return exchange(instruction, program);
    default: return {};
    }
}

} // namespace roller::sim
