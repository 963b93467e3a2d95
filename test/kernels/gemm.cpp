#include "kernels/gemm_case.hpp"
#include "kernels/problem.hpp"

#include "support/catch.hpp"
#include "support/seeds.hpp"

#include <roller/roller.hpp>

using namespace roller;
using namespace roller::test;
using enum DataType;

namespace {

constexpr std::array layouts{"NN", "NT", "TN", "TT"};

CommandParameters tiled(std::array<int, 3> tile, std::optional<int> waves = {}) {
    return {.tile = tile, .waves = waves};
}

GemmCase randomProblem(Dice& dice) {
    const auto size = [&] {
        return dice.pick({dice.between(1, 9), dice.between(1, 300), 8 * dice.between(1, 36),
                          32 * dice.between(1, 12), 256});
    };
    GemmCase job{.m = size(), .n = size(), .k = size(), .layout = layouts[dice.between(0, 3)]};
    job.typeA = job.typeB = dice.pick({Half, Half, BFloat16, BFloat16, Float, Double, Int8, FP8, BF8Fnuz});
    if (dice.oneIn(5)) {
        job.typeA = dice.pick({FP4, FP6, FP8});
        job.typeB = dice.pick({FP4, BF6, BF8});
        job.scalesA = job.scalesB = kernels::BlockScales{};
        job.areScalesShuffled = dice.oneIn(2);
        if (!dice.oneIn(4))
            std::tie(job.layout, job.k) = std::pair("TN", 32 * dice.between(1, 20));
    }
    if (isFloat(job.typeA) && bitsOf(job.typeA) <= 16)
        job.typeOut = dice.pick({Float, BFloat16});
    job.alpha = dice.pick({1, 2, -1});
    job.beta = dice.pick({0, 0, 1, -2});
    job.padding = dice.pick({0, 0, 1, 8, 5});
    job.offset = dice.pick({0, 0, 1, 3});
    job.batch = dice.pick({0, 0, 0, 1, 3});
    job.isInPlace = job.beta != 0 && dice.oneIn(2);
    job.isRowMajorOutput = dice.oneIn(2);
    job.specialize = !dice.oneIn(12);
    if (dice.oneIn(4))
        job.epilogue = {kernels::Epilogue::Bias, kernels::Epilogue::Relu};
    return job;
}

CommandParameters randomParameters(Dice& dice, Target target, int bits) {
    const auto side = [&] { return dice.pick({16, 32, 48, 64, 64, 96, 128}); };
    const int depth = bits <= 8 ? dice.pick({128, 128, 256}) : dice.pick({512, 1024, 1536}) / bits;
    // As many threads, and so as many registers, on every target.
    CommandParameters parameters =
        tiled({side(), side(), depth}, dice.pick({1, 2, 3, 4, 4, 4, 8}) * (isAmd(target) ? 1 : 2));
    for (OperandPath& path : parameters.operandPaths) {
        using enum MemoryType;
        path.memory = dice.pick({Automatic, LDS, VGPR, DirectToLDS});
        path.order = dice.pick({LdsOrder::Automatic, LdsOrder::KMajor, LdsOrder::TileMajor,
                                target == Target::Gfx950 ? LdsOrder::TransposingReads : LdsOrder::Automatic});
        path.skew = path.memory != DirectToLDS && dice.oneIn(3) ? LdsSkew::Padding : LdsSkew::Automatic;
    }
    if (bits == 16 && dice.oneIn(4) && isAmd(target)) {
        parameters.setTile({dice.pick({32, 64, 128}), dice.pick({32, 96}), depth});
        parameters.setMatrixInstruction({32, 32, 8});
    }
    parameters.setPipelineDepth(dice.pick({1, 2, 3, 3}));
    if (dice.oneIn(3))
        parameters.setSplit(dice.pick({Split::SplitK, Split::StreamK}), dice.between(2, 6));
    return parameters;
}

} // namespace

TEST_CASE("A small product has the values worked out by hand", "[gpu][gemm]") {
    Harness harness(GENERATE(from_range(allTargets)));
    const kernels::Gemm gemm = kernels::gemm({.alpha = false, .beta = false});
    const std::vector<double> a{1, 4, 7, 10, 13, 2, 5, 8, 11, 14, 3, 6, 9, 12, 15}, b{5, 4, 3, 2, 1};
    for (bool specialize : {true, false}) {
        const DeviceTensor onA(harness.device(), matrixLayout(Half, 3, 5, false), a);
        const DeviceTensor onB(harness.device(), matrixLayout(Half, 5, 1, false), b);
        const DeviceTensor onD(harness.device(), matrixLayout(Half, 3, 1, false));
        CommandArguments arguments = gemm.command->createArguments();
        onA.bind(arguments, gemm.a);
        onB.bind(arguments, gemm.b);
        onD.bind(arguments, gemm.d);
        harness.run(*gemm.command, arguments, {}, specialize);
        CHECK(onD.values() == std::vector<double>{75, 90, 105});
    }
}

TEST_CASE("GEMM is right in every layout, at whole and at odd sizes", "[gpu][gemm]") {
    Harness harness(GENERATE(from_range(allTargets)));
    const CommandParameters largest = tiled({256, isAmd(harness.device().target()) ? 256 : 128, 64});
    for (const char* layout : layouts) {
        check(harness, {.m = 256, .n = 256, .k = 256, .layout = layout, .parameters = largest});
        check(harness, {.m = 257,
                        .n = 263,
                        .k = 131,
                        .layout = layout,
                        .typeA = BFloat16,
                        .alpha = 2,
                        .beta = -1,
                        .parameters = largest});
        check(harness, {.m = 129,
                        .n = 65,
                        .k = 77,
                        .layout = layout,
                        .alpha = 0.5,
                        .beta = 2,
                        .padding = 3,
                        .offset = 1});
        check(harness, {.m = 70,
                        .n = 33,
                        .k = 41,
                        .layout = layout,
                        .typeA = BFloat16,
                        .beta = 1,
                        .padding = 1,
                        .specialize = false});
    }
}

TEST_CASE("GEMM inputs that broke other generators", "[gpu][gemm]") {
    Harness harness(GENERATE(from_range(allTargets)));
    SECTION("no read past the end") {
        check(harness, {.m = 4096, .n = 16, .k = 94, .layout = "NT"});
    }
    SECTION("a tensor ends with its last row, not with its leading dimension") {
        for (int64_t rows : {1, 4})
            check(harness, {.m = rows,
                            .n = 128,
                            .k = 128,
                            .layout = "TT",
                            .padding = 6288 - 128,
                            .isRowMajorOutput = true});
    }
    SECTION("an empty sum, with null operands") {
        for (bool specialize : {true, false})
            check(harness, {.m = 129, .n = 65, .k = 0, .beta = 0.5, .specialize = specialize});
    }
    SECTION("an empty output") {
        check(harness, {.m = 0, .n = 65, .k = 8});
    }
    SECTION("beta = 0 at run time leaves C unread") {
        check(harness, {.m = 40, .n = 50, .k = 60, .specialize = false});
    }
    SECTION("odd rows, a shared A and pointers off by one") {
        check(harness, {.m = 448, .n = 160, .k = 931, .offset = 1, .batch = 2, .sharesA = true});
    }
    SECTION("an odd tile and an odd number of steps") {
        for (const char* layout : layouts)
            check(harness,
                  {.m = 200, .n = 100, .k = 96, .layout = layout, .parameters = tiled({96, 96, 32})});
    }
    SECTION("a tile shallower than the instruction is refused") {
        CHECK_THROWS_WITH(check(harness, {.m = 64, .n = 64, .k = 64, .parameters = tiled({64, 64, 4})}),
                          ContainsSubstring("64x64x4") && ContainsSubstring("16x16x16"));
    }
    SECTION("more rows than a grid's second dimension has") {
        check(harness, {.m = 600000, .n = 3, .k = 2, .layout = "NN", .typeA = Float});
    }
}

TEST_CASE("GEMM takes every type", "[gpu][gemm]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (const auto& [a, b] : {std::pair(Double, Double),
                               {Float, Float},
                               {Int8, Int8},
                               {FP8, FP8},
                               {FP8, BF8},
                               {BF8, FP8},
                               {FP8Fnuz, FP8Fnuz},
                               {BF8Fnuz, FP8Fnuz},
                               {FP8, Half},
                               {BFloat16, Half},
                               {FP4, FP6}})
        for (const char* layout : {"TN", "NT"})
            check(harness,
                  {.m = 72, .n = 136, .k = 288, .layout = layout, .typeA = a, .typeB = b, .beta = 1});
}

TEST_CASE("xf32 is used only on request", "[gpu][gemm]") {
    Harness harness(Target::Gfx942);
    const kernels::Gemm gemm = kernels::gemm({.typeA = Float, .alpha = false, .beta = false});
    const std::vector<double> a(16 * 16, 1 + 0x1p-12), b(16 * 16, 1);
    for (bool isAllowed : {false, true}) {
        const TensorDescriptor layout(Float, {16, 16});
        const DeviceTensor onA(harness.device(), layout, a), onB(harness.device(), layout, b),
            onD(harness.device(), layout);
        CommandArguments arguments = gemm.command->createArguments();
        onA.bind(arguments, gemm.a);
        onB.bind(arguments, gemm.b);
        onD.bind(arguments, gemm.d);
        harness.run(*gemm.command, arguments, {.allowXf32 = isAllowed});
        CHECK(onD.values() == std::vector<double>(a.size(), isAllowed ? 16 : 16 * a[0]));
    }
}

TEST_CASE("Instructions that drop bits are exact on small integers", "[gpu][gemm]") {
    Harness harness(Target::Gfx942);
    for (const auto& [typeA, typeB] :
         {std::pair(Float, Float), {FP8, FP8}, {FP8, BF8}, {BF8, FP8}, {BF8, BF8}})
        for (bool isAcross : {false, true}) {
            CommandBuilder build;
            const auto a = build.input("a", typeA, 2), b = build.input("b", typeB, 2);
            const auto d = build.output("d", Float, matmul(a, b));
            Problem problem(harness, build.command());
            problem.input(a, {72, 160});
            problem.input(b, {160, 48}, {isAcross ? 48 : 1, isAcross ? 1 : 160});
            problem.output(d, {72, 48});
            for (bool specialize : {true, false})
                problem.check({.allowXf32 = true}, specialize);
        }
}

TEST_CASE("MX GEMM takes every pairing, with plain and with shuffled scales", "[gpu][gemm][mx]") {
    const Target target = GENERATE(from_range(allTargets));
    Harness harness(target);
    const kernels::BlockScales e8m0;
    bool isShuffled = false;
    for (DataType a : {FP4, FP6, BF6, FP8, BF8})
        for (DataType b : {FP4, FP6, BF6, FP8, BF8}) {
            if (target != Target::Gfx950 && a != b)
                continue;
            const GemmResult result = check(harness, {.m = 130,
                                                      .n = 67,
                                                      .k = 416,
                                                      .typeA = a,
                                                      .typeB = b,
                                                      .scalesA = e8m0,
                                                      .scalesB = e8m0,
                                                      .areScalesShuffled = isShuffled = !isShuffled});
            CHECK_THAT(result.kernel.assembly(), ContainsSubstring(!isAmd(harness.device().target()) ? "k16"
                                                                   : target == Target::Gfx950 ? "v_mfma_scale"
                                                                                              : "16x16x16"));
        }
    // Scales are followed by NaN, which must never reach a result.
    for (int64_t k : {32, 128, 160, 2880, 50})
        for (DataType type : {FP4, FP8})
            check(harness,
                  {.m = 33, .n = 40, .k = k, .typeA = type, .padding = 4, .scalesA = e8m0, .scalesB = e8m0});
    for (const char* layout : {"NN", "NT"})
        check(
            harness,
            {.m = 128, .n = 96, .k = 256, .layout = layout, .typeA = FP8, .scalesA = e8m0, .scalesB = e8m0});
    check(harness, {.m = 17, .n = 64, .k = 256, .typeA = BFloat16, .typeB = FP4, .scalesB = e8m0});
    check(harness, {.m = 17, .n = 64, .k = 256, .typeA = FP8, .typeB = FP4, .scalesB = e8m0});
    check(harness,
          {.m = 40, .n = 24, .k = 80, .typeA = FP4, .scalesA = {{FP8, 16}}, .scalesB = {{E5M3, 16}}});
    check(harness, {.m = 20,
                    .n = 24,
                    .k = 70,
                    .typeA = FP6,
                    .typeB = FP4,
                    .scalesA = e8m0,
                    .scalesB = e8m0,
                    .specialize = false});
}

TEST_CASE("Each operand path gives its own instructions and the same result", "[gpu][gemm]") {
    const Target target = GENERATE(from_range(allTargets));
    Harness harness(target);
    const auto uses = [&](const char* layout, OperandPath path, std::string_view instruction,
                          DataType type = Half) {
        CommandParameters parameters = tiled({128, 64, 1024 / bitsOf(type)});
        parameters.setOperandPaths(path, path);
        const GemmResult result =
            check(harness,
                  {.m = 200, .n = 72, .k = 328, .layout = layout, .typeA = type, .parameters = parameters});
        return result.kernel.assembly().find(instruction) != std::string::npos;
    };
    if (!isAmd(harness.device().target())) {
        CHECK_FALSE(uses("NT", {MemoryType::VGPR}, "shared"));
        CHECK(uses("TN", {MemoryType::LDS, LdsOrder::KMajor, LdsSkew::Padding}, "mma.sync"));
        for (const char* layout : layouts) {
            CHECK(uses(layout, {MemoryType::LDS}, "st.shared.v4"));
            CHECK(uses(layout, {MemoryType::DirectToLDS}, "cp.async.cg"));
        }
        return;
    }
    CHECK_FALSE(uses("TN", {MemoryType::VGPR}, "ds_"));
    CHECK_FALSE(uses("NT", {MemoryType::VGPR}, "ds_"));
    CHECK(uses("TN", {MemoryType::LDS, LdsOrder::KMajor, LdsSkew::Swizzle}, "v_xor"));
    CHECK_FALSE(uses("TN", {MemoryType::LDS, LdsOrder::KMajor, LdsSkew::Padding}, "v_xor"));
    CHECK(uses("NT", {MemoryType::LDS, LdsOrder::KMajor}, "ds_read_b128"));
    CHECK(uses("NT", {MemoryType::LDS, LdsOrder::TileMajor}, "ds_write_b128"));
    CHECK(uses("TN", {MemoryType::LDS, LdsOrder::TileMajor}, "v_perm_b32"));
    CHECK(uses("TN", {MemoryType::DirectToLDS}, "offen lds"));
    CHECK(uses("NT", {MemoryType::DirectToLDS}, "offen lds"));
    if (target == Target::Gfx950) {
        CHECK(uses("NT", {MemoryType::LDS, LdsOrder::TransposingReads}, "ds_read_b64_tr_b16"));
        CHECK(uses("NT", {MemoryType::LDS, LdsOrder::TransposingReads}, "ds_read_b64_tr_b8", FP8));
    } else {
        CHECK_THROWS_WITH(uses("NT", {MemoryType::LDS, LdsOrder::TransposingReads}, ""),
                          ContainsSubstring("no transposing"));
    }

    CommandParameters plain = tiled({64, 64, 8});
    plain.setMatrixInstruction({8, 8, 1});
    for (DataType type : {Half, Float, Double, Int8})
        CHECK_THAT(
            check(harness, {.m = 70, .n = 65, .k = 30, .typeA = type, .parameters = plain}).kernel.assembly(),
            !ContainsSubstring("v_mfma"));
}

TEST_CASE("Split sums are right, and the same however workgroups are run", "[gemm][split]") {
    const Target target = GENERATE(from_range(allTargets));
    const Split split = GENERATE(Split::SplitK, Split::StreamK);
    GemmCase job{.m = 200,
                 .n = 150,
                 .k = 1000,
                 .typeA = BFloat16,
                 .typeOut = Float,
                 .beta = 1,
                 .isInPlace = true,
                 .parameters = tiled({64, 64, 64})};
    job.parameters.setSplit(split, 5);

    // New memory, the workspace included, holds garbage that depends on the seed.
    Harness first(makeSimulator(target, {.computeUnits = 7}));
    Harness second(makeSimulator(
        target, {.computeUnits = 7, .residentWorkgroups = 1, .startOrder = StartOrder::Shuffled, .seed = 9}));
    const GemmResult result = check(first, job);
    CHECK_THAT(result.kernel.assembly(),
               ContainsSubstring("kernel_partial") && ContainsSubstring("kernel_final"));
    CHECK(check(second, job).values == result.values);
    job.parameters = result.kernel.parameters();
    CHECK(check(first, job).values == result.values);
}

TEST_CASE("Instructions that read LDS take every layout, tile and pipeline", "[gpu][gemm][property]") {
    if (isAmd(defaultDevice()->target()))
        return;
    Harness harness(defaultDevice());
    for (uint64_t seed : propertySeeds(100)) {
        Dice dice(seed);
        GemmCase job = randomProblem(dice);
        job.typeA = job.typeB = dice.pick({Half, BFloat16, BFloat16, Int8, FP8Fnuz});
        job.typeOut = job.typeA == Int8 ? Int32 : dice.pick({Float, BFloat16});
        job.scalesA = job.scalesB = {};
        job.areScalesShuffled = false;
        job.specialize = true;
        job.seed = seed;
        const int rows = dice.pick({16, 32, 64, 96, 128, 192, 256}), columns = dice.pick({64, 128});
        const int depth = dice.pick({16, 32, 48, 64}) * (job.typeA == Int8 ? 2 : 1);
        job.parameters = tiled({rows, columns, depth}, columns / 16);
        if (job.isRowMajorOutput)
            job.parameters.setTile({columns, rows, depth});
        job.parameters.setPipelineDepth(dice.between(1, rows > 128 ? 4 : 6));
        job.parameters.setSplit(dice.pick({Split::None, Split::None, Split::SplitK, Split::StreamK}));
        const GemmResult result = check(harness, job);
        INFO(job.toString());
        if (job.m > 1 && job.n > 1 && job.k > 1)
            CHECK_THAT(result.kernel.assembly(), ContainsSubstring("wgmma"));
    }
}

TEST_CASE("Random GEMMs agree with the host", "[gpu][gemm][property]") {
    const Target target = GENERATE(from_range(allTargets));
    // Few compute units, so that small products have whole rounds of tiles and a last one to stream.
    const std::shared_ptr<Device> device = testDeviceFor(target);
    Harness harness(dynamic_cast<Simulator*>(device.get()) != nullptr
                        ? makeSimulator(target, {.computeUnits = 6})
                        : device);
    int refused = 0;
    const std::vector<uint64_t> seeds = propertySeeds(150);
    for (uint64_t seed : seeds) {
        Dice dice(seed * allTargets.size() + static_cast<uint64_t>(target));
        GemmCase job = randomProblem(dice);
        job.seed = seed;
        if (job.specialize && !dice.oneIn(4))
            job.parameters =
                randomParameters(dice, device->target(), std::max(bitsOf(job.typeA), bitsOf(job.typeB)));
        try {
            check(harness, job);
        } catch (const ParameterError& error) {
            INFO(job.toString());
            CHECK_THAT(error.what(), ContainsSubstring("does not fit") ||
                                         ContainsSubstring("multiple of its matrix instruction"));
            ++refused;
        }
    }
    CHECK(refused <= 1 + std::ssize(seeds) / 6);
}
