// The descriptions of gfx90a, gfx942 and gfx950. Tests hold them against the hardware tables.
#include "lib/targets/description.hpp"

#include <algorithm>

namespace roller {
namespace {

using enum DataType;
using enum MatrixInstruction::Axis;
constexpr int lanes = 64;

/// A square MFMA. A lane holds one row of an operand, and a run of its depth.
MatrixInstruction mfma(std::string_view name, int size, int depths, DataType a, DataType b, DataType result,
                       int cycles) {
    MatrixInstruction instruction{name, size, size, depths, a, b, result, cycles};
    const int groups = lanes / size, run = depths / groups;
    for (auto [operand, axis] : {std::pair(&instruction.a, row), {&instruction.b, column}}) {
        // Runs of an 8-bit type end at 16, and the rest come from the second half of the depth.
        const int own = bitsOf(axis == row ? a : b) == 8 ? std::min(run, 16) : run;
        operand->addElements({depth, own, 1});
        operand->addElements({depth, run / own, groups * own});
        operand->addThreads({axis, size, 1});
        operand->addThreads({depth, groups, own});
    }
    const int rowRun = result == Double ? 1 : 4;
    instruction.sum.addElements({row, rowRun, 1});
    instruction.sum.addElements({row, size / groups / rowRun, groups * rowRun});
    instruction.sum.addThreads({column, size, 1});
    instruction.sum.addThreads({row, groups, rowRun});
    return instruction;
}

/// The lanes as a square, each adding one product.
MatrixInstruction multiplyAdd(DataType type) {
    MatrixInstruction instruction{"", 8, 8, 1, type, type, type, 4};
    instruction.a.threads = {{ir::Digit::copies, 8}, {row, 8, 1}};
    instruction.b.threads = {{column, 8, 1}, {ir::Digit::copies, 8}};
    instruction.sum.threads = {{column, 8, 1}, {row, 8, 1}};
    return instruction;
}

/// gfx950's instructions for any two of five formats. An 8-bit operand doubles the time.
std::vector<MatrixInstruction> smallFloatInstructions() {
    std::vector<MatrixInstruction> table;
    for (DataType a : {FP8, BF8, FP6, BF6, FP4})
        for (DataType b : {FP8, BF8, FP6, BF6, FP4})
            for (int size : {16, 32}) {
                const int cycles = size * (bitsOf(a) == 8 || bitsOf(b) == 8 ? 2 : 1);
                MatrixInstruction& added = table.emplace_back(
                    mfma(size == 16 ? "v_mfma_f32_16x16x128_f8f6f4" : "v_mfma_f32_32x32x64_f8f6f4", size,
                         2048 / size, a, b, Float, cycles));
                added.scaledName =
                    size == 16 ? "v_mfma_scale_f32_16x16x128_f8f6f4" : "v_mfma_scale_f32_32x32x64_f8f6f4";
                added.aScales.threads = {{row, size, 1}, {depth, lanes / size, 1}};
                added.bScales.threads = {{column, size, 1}, {depth, lanes / size, 1}};
            }
    return table;
}

std::vector<MatrixInstruction> matrixInstructions(Target target) {
    std::vector<MatrixInstruction> table;
    // Each comes as 16x16 and, with half the depth and twice the time, as 32x32.
    const auto add = [&](std::string_view small, std::string_view large, int depths, DataType a, DataType b,
                         int cycles) {
        const DataType result = isFloat(a) ? Float : Int32;
        table.push_back(mfma(small, 16, depths, a, b, result, cycles));
        table.push_back(mfma(large, 32, depths / 2, a, b, result, 2 * cycles));
    };
    if (target == Target::Gfx942) {
        add("v_mfma_f32_16x16x8_xf32", "v_mfma_f32_32x32x4_xf32", 8, Float, Float, 16);
        table[0].dropsBits = table[1].dropsBits = true;
    }
    if (target == Target::Gfx950) {
        table = smallFloatInstructions();
        add("v_mfma_f32_16x16x32_f16", "v_mfma_f32_32x32x16_f16", 32, Half, Half, 16);
        add("v_mfma_f32_16x16x32_bf16", "v_mfma_f32_32x32x16_bf16", 32, BFloat16, BFloat16, 16);
        add("v_mfma_i32_16x16x64_i8", "v_mfma_i32_32x32x32_i8", 64, Int8, Int8, 16);
    }
    const int halfCycles = target == Target::Gfx90a ? 32 : 16;
    add("v_mfma_f32_16x16x16_f16", "v_mfma_f32_32x32x8_f16", 16, Half, Half, halfCycles);
    add("v_mfma_f32_16x16x16_bf16", "v_mfma_f32_32x32x8_bf16", 16, BFloat16, BFloat16, halfCycles);
    add("v_mfma_f32_16x16x4_f32", "v_mfma_f32_32x32x2_f32", 4, Float, Float, 32);
    table.push_back(
        mfma("v_mfma_f64_16x16x4_f64", 16, 4, Double, Double, Double, target == Target::Gfx950 ? 64 : 32));
    if (target == Target::Gfx90a) {
        add("v_mfma_i32_16x16x16i8", "v_mfma_i32_32x32x8i8", 16, Int8, Int8, 32);
    } else {
        // The same opcodes take FNUZ values on gfx942 and OCP values on gfx950.
        const DataType fp8 = target == Target::Gfx942 ? FP8Fnuz : FP8;
        const DataType bf8 = target == Target::Gfx942 ? BF8Fnuz : BF8;
        add("v_mfma_i32_16x16x32_i8", "v_mfma_i32_32x32x16_i8", 32, Int8, Int8, 16);
        add("v_mfma_f32_16x16x32_fp8_fp8", "v_mfma_f32_32x32x16_fp8_fp8", 32, fp8, fp8, 16);
        add("v_mfma_f32_16x16x32_fp8_bf8", "v_mfma_f32_32x32x16_fp8_bf8", 32, fp8, bf8, 16);
        add("v_mfma_f32_16x16x32_bf8_fp8", "v_mfma_f32_32x32x16_bf8_fp8", 32, bf8, fp8, 16);
        add("v_mfma_f32_16x16x32_bf8_bf8", "v_mfma_f32_32x32x16_bf8_bf8", 32, bf8, bf8, 16);
    }
    for (DataType type : {Float, Double, Int32})
        table.push_back(multiplyAdd(type));
    return table;
}

/// The lanes that are served with lane 0 are the XORs of `basis`; the other groups are their translates.
LdsService service(int banks, std::initializer_list<int> basis) {
    std::vector<int> first{0};
    for (int step : basis)
        for (size_t at = 0, count = first.size(); at < count; ++at)
            first.push_back(first[at] ^ step);
    LdsService result{banks};
    std::array<bool, lanes> served{};
    for (int lane = 0; lane < lanes; ++lane) {
        if (served[lane])
            continue;
        std::vector<int>& group = result.groups.emplace_back();
        for (int other : first) {
            group.push_back(lane ^ other);
            served[lane ^ other] = true;
        }
        std::ranges::sort(group);
    }
    return result;
}

TargetDescription cdna(Target target) {
    TargetDescription result{.target = target,
                             .waveSize = lanes,
                             .simdsPerUnit = 4,
                             .wavesPerSimd = 8,
                             .maxWorkgroupSize = 1024,
                             .computeUnits = 304,
                             .caches = 8,
                             .vectorRegisters = 512,
                             .accessBits = 128,
                             .ldsBytes = 64 * 1024,
                             .directLdsBits = 32,
                             .ldsBytesPerCycle = 128,
                             .cacheBytesPerCycle = 8 * 2048 / 304.0,
                             .memoryBytesPerCycle = 4.20e12 / 2100e6,
                             .memoryLatency = 880,
                             .matrixInstructions = matrixInstructions(target)};
    // gfx90a's lane groups are not published; it is taken to be like gfx942.
    result.ldsWrites = {service(32, {1, 2, 4, 8, 16}), service(32, {1, 2, 4, 8}), service(32, {1, 2, 4})};
    result.ldsReads = {service(32, {1, 2, 4, 8, 16}), service(32, {1, 2, 4, 8}), service(32, {1, 2, 20})};

    if (target == Target::Gfx90a) {
        result.computeUnits = 110;
        result.caches = 1;
        result.cacheBytesPerCycle = 4096 / 110.0;
        result.memoryBytesPerCycle = 1.37e12 / 1700e6;
        result.memoryLatency = 690;
        result.bytesInFlight = 16 * 1024;
    } else if (target == Target::Gfx950) {
        result.computeUnits = 256;
        result.ldsBytes = 160 * 1024;
        result.directLdsBits = 128;
        result.scaleBlock = 32;
        result.hasTransposingReads = true;
        result.ldsBytesPerCycle = 256;
        result.cacheBytesPerCycle = 8 * 2048 / 256.0;
        result.memoryBytesPerCycle = 0.8 * 8.0e12 / 2400e6;
        result.ldsReads = {service(64, {1, 2, 4, 8, 16, 32}), service(64, {1, 2, 4, 8, 16}),
                           service(64, {1, 2, 12, 20})};
    }
    return result;
}

} // namespace

const TargetDescription& describeTarget(Target target) {
    static const std::array descriptions{cdna(Target::Gfx90a), cdna(Target::Gfx942), cdna(Target::Gfx950),
                                         describeHopper()};
    return descriptions.at(static_cast<size_t>(target));
}

} // namespace roller
