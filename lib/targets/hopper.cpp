// The description of sm_90. A warp is a wave, a multiprocessor a compute unit, and shared memory is LDS.
//
// A lane holds neighbouring sums along what PTX calls n, so n is the table's rows and m its columns.
#include "lib/targets/description.hpp"

#include <numeric>
#include <tuple>

namespace roller {
namespace {

using enum DataType;
using enum MatrixInstruction::Axis;
constexpr int lanes = 32;

/// The sums of every tensor-core instruction: 8 rows by 16 columns in a wave, repeated along the rows.
ir::Layout sumLayout(int rows, int waves) {
    ir::Layout sum;
    sum.addElements({row, 2, 1});
    sum.addElements({column, 2, 8});
    sum.addElements({row, rows / 8, 8});
    sum.addThreads({row, 4, 2});
    sum.addThreads({column, 8, 1});
    sum.addThreads({column, waves, 16});
    return sum;
}

/// The second operand of every one: 16 columns in a wave.
ir::Layout columnsLayout(DataType type, int waves) {
    const int run = std::max(1, 32 / bitsOf(type));
    ir::Layout layout;
    layout.addElements({depth, run, 1});
    layout.addElements({column, 2, 8});
    layout.addElements({depth, type == Double ? 1 : 2, 4 * run});
    layout.threads = {{depth, 4, run}, {column, 8, 1}};
    layout.addThreads({column, waves, 16});
    return layout;
}

/// Two mma.sync side by side, which make a square.
MatrixInstruction mma(std::string_view name, DataType a, DataType b, DataType result) {
    const int run = std::max(1, 32 / bitsOf(a)), halves = a == Double ? 1 : 2, depths = 4 * run * halves;
    MatrixInstruction instruction{name, 16, 16, depths, a, b, result, a == Double ? 32 : 12};
    instruction.a.addElements({depth, run, 1});
    instruction.a.addElements({depth, halves, 4 * run});
    instruction.a.addElements({row, 2, 8});
    instruction.a.threads = {{depth, 4, run}, {row, 8, 1}};
    instruction.b = columnsLayout(b, 1);
    instruction.sum = sumLayout(16, 1);
    // Tensor cores take 19 bits of a Float.
    instruction.dropsBits = a == Float;
    return instruction;
}

/// `types` is all that follows the shape in the instruction's name.
MatrixInstruction wgmma(std::string_view types, int rows, DataType a, DataType b) {
    constexpr int team = 4;
    MatrixInstruction instruction{types,   rows, 64, 256 / bitsOf(a), a, b, isFloat(a) ? Float : Int32,
                                  rows / 2};
    instruction.a.threads = {{ir::Digit::copies, team * lanes}};
    instruction.b = columnsLayout(b, team);
    instruction.sum = sumLayout(rows, team);
    instruction.waves = team;
    instruction.readsLds = true;
    // Its sums of FP8 products keep about 14 bits, where those of mma.sync keep all 24.
    instruction.dropsBits = isFloat(a) && bitsOf(a) != 16;
    return instruction;
}

/// Each lane adds the products of two rows and one column.
MatrixInstruction multiplyAdd(DataType type) {
    MatrixInstruction instruction{"", 8, 8, 1, type, type, type, type == Float ? 2 : 4};
    instruction.a.elements = instruction.sum.elements = {{row, 2, 1}};
    instruction.a.threads = {{row, 4, 2}, {ir::Digit::copies, 8}};
    instruction.b.threads = {{ir::Digit::copies, 4}, {column, 8, 1}};
    instruction.sum.threads = {{row, 4, 2}, {column, 8, 1}};
    return instruction;
}

std::vector<MatrixInstruction> matrixInstructions() {
    // A name has the type of `b` before that of `a`.
    std::vector table{mma("m16n8k16.row.col.f32.f16.f16.f32", Half, Half, Float),
                      mma("m16n8k16.row.col.f32.bf16.bf16.f32", BFloat16, BFloat16, Float),
                      mma("m16n8k32.row.col.s32.s8.s8.s32", Int8, Int8, Int32),
                      mma("m16n8k32.row.col.f32.e4m3.e4m3.f32", FP8, FP8, Float),
                      mma("m16n8k32.row.col.f32.e5m2.e4m3.f32", FP8, BF8, Float),
                      mma("m16n8k32.row.col.f32.e4m3.e5m2.f32", BF8, FP8, Float),
                      mma("m16n8k32.row.col.f32.e5m2.e5m2.f32", BF8, BF8, Float),
                      mma("m16n8k8.row.col.f32.tf32.tf32.f32", Float, Float, Float),
                      mma("m16n8k4.row.col.f64.f64.f64.f64", Double, Double, Double)};
    for (int rows : {256, 192, 128, 96, 64, 32, 16})
        for (const auto& [types, a, b] : {std::tuple("f32.f16.f16", Half, Half),
                                          {"f32.bf16.bf16", BFloat16, BFloat16},
                                          {"s32.s8.s8", Int8, Int8},
                                          {"f32.e4m3.e4m3", FP8, FP8},
                                          {"f32.e5m2.e4m3", FP8, BF8},
                                          {"f32.e4m3.e5m2", BF8, FP8},
                                          {"f32.e5m2.e5m2", BF8, BF8},
                                          {"f32.tf32.tf32", Float, Float}})
            table.push_back(wgmma(types, rows, a, b));
    for (DataType type : {Float, Double, Int32})
        table.push_back(multiplyAdd(type));
    return table;
}

/// Neighbouring lanes are served together, 128 bytes at a time.
LdsService service(int bytes) {
    LdsService result;
    for (int first = 0, count = 128 / bytes; first < lanes; first += count) {
        std::vector<int>& group = result.groups.emplace_back(count);
        std::iota(group.begin(), group.end(), first);
    }
    return result;
}

} // namespace

TargetDescription describeHopper() {
    const std::array services{service(4), service(8), service(16)};
    return {.target = Target::Sm90,
            .waveSize = lanes,
            .simdsPerUnit = 4,
            .wavesPerSimd = 16,
            .maxWorkgroupSize = 1024,
            .computeUnits = 132,
            .vectorRegisters = 512,
            .largeSums = 0, // There is one register file.
            .registersInLane = 255,
            .hasLockstepLanes = false,
            .accessBits = 128,
            .needsAlignedAccesses = true,
            .ldsBytes = 227 * 1024,
            .directLdsBits = 128,
            .directLoadsScatter = true,
            .ldsBytesPerCycle = 128,
            .cacheBytesPerCycle = 48,
            .memoryBytesPerCycle = 3.0e12 / 1755e6,
            .memoryLatency = 800,
            .bytesInFlight = 64 * 1024,
            .matrixInstructions = matrixInstructions(),
            .ldsReads = services,
            .ldsWrites = services};
}

} // namespace roller
