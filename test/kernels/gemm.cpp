#include "kernels/gemm_case.hpp"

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
    for (const char* layout : layouts) {
        check(harness, {.m = 256, .n = 256, .k = 256, .layout = layout, .parameters = tiled({256, 256, 64})});
        check(harness, {.m = 257,
                        .n = 263,
                        .k = 131,
                        .layout = layout,
                        .typeA = BFloat16,
                        .alpha = 2,
                        .beta = -1,
                        .parameters = tiled({256, 256, 64})});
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

TEST_CASE("Random GEMMs agree with the host", "[gpu][gemm][property]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (uint64_t seed : propertySeeds(60)) {
        Dice dice(seed * 3 + static_cast<uint64_t>(harness.device().target()));
        const auto size = [&] {
            return dice.pick({dice.between(1, 9), dice.between(1, 300), 8 * dice.between(1, 36), 256});
        };
        GemmCase job{
            .m = size(), .n = size(), .k = size(), .layout = layouts[dice.between(0, 3)], .seed = seed};
        job.typeA = job.typeB = dice.pick({Half, Half, BFloat16, BFloat16, Float, Double, Int8});
        if (bitsOf(job.typeA) == 16 && dice.oneIn(3))
            job.typeOut = Float;
        job.alpha = dice.pick({1, 2, -1});
        job.beta = dice.pick({0, 0, 1, -2});
        job.padding = dice.pick({0, 0, 1, 8, 5});
        job.offset = dice.pick({0, 0, 1, 3});
        job.batch = dice.pick({0, 0, 0, 1, 3});
        job.isInPlace = job.beta != 0 && dice.oneIn(2);
        job.isRowMajorOutput = dice.oneIn(2);
        job.specialize = !dice.oneIn(8);
        if (dice.oneIn(4))
            job.epilogue = {kernels::Epilogue::Bias, kernels::Epilogue::Relu};
        if (job.specialize && dice.oneIn(2)) {
            const auto side = [&] { return dice.pick({32, 32, 64, 64, 96, 128}); };
            job.parameters = tiled({side(), side(), dice.pick({256, 512, 1024}) / bitsOf(job.typeA)},
                                   dice.pick({2, 4, 4, 8}));
        }
        try {
            check(harness, job);
        } catch (const ParameterError& error) {
            INFO(job.toString());
            CHECK_THAT(error.what(), ContainsSubstring("does not fit"));
        }
    }
}
