// Softmax, the norms and the quantisers.
#include "jobs.hpp"

using namespace roller;
using namespace roller::test;
using enum DataType;

TEST_CASE("Softmax and the norms take rows of any length", "[gpu][rows]") {
    const Target target = GENERATE(from_range(allTargets));
    Harness harness(target);
    size_t turn = static_cast<size_t>(target);
    for (const char* kernel : {"softmax", "rmsnorm", "layernorm"}) {
        const char* affine = kernel[0] == 's' ? "" : ",affine=1";
        for (const char* size : {"m=0,n=5", "m=3,n=0", "m=70,n=1", "m=301,n=7", "m=33,n=64", "m=9,n=1000",
                                 "m=3,n=4096", "m=2,n=4097", "m=2,n=32768", "m=2,n=40001"})
            check(harness, kernel,
                  fmt::format("{},type={}{}", size, std::array{"f16", "bf16", "f32"}[turn++ % 3], affine));
        for (const char* size : {"m=5,n=3", "m=2,n=9001"})
            check(harness, kernel, fmt::format("{},out-type=f32{}", size, affine), false);
    }
    check(harness, "layernorm", "m=3,n=300,type=f64");
}

TEST_CASE("Random row jobs agree with their references", "[gpu][rows][property]") {
    for (uint64_t seed : propertySeeds(15)) {
        Harness harness(allTargets.at(seed % 3));
        Dice dice(seed);
        const int most = 1 << dice.between(1, 16), step = dice.pick({1, 1, 8, 32, 256});
        const int n = (dice.between(most / 2, most) + step - 1) / step * step,
                  m = dice.between(1, 1 + 30000 / n);
        const char* kernel =
            std::array{"softmax", "rmsnorm", "layernorm", "quantize", "add-rmsnorm-quantize"}[seed % 5];
        std::string options = fmt::format("m={},n={},type={}", m, n, dice.pick({"f16", "bf16", "f32"}));
        options += seed % 5 < 3 ? dice.pick({"", ",out-type=f32", ",out-type=e4m3"})
                                : dice.pick({",out-type=mxfp4", ",out-type=mxfp6", ",out-type=mxfp8"});
        INFO(options);
        check(harness, tool::jobFor(kernel, options), !dice.oneIn(5));
    }
}

TEST_CASE("A row may have a million elements", "[gpu][rows]") {
    const size_t turn = GENERATE(0, 1, 2);
    Harness harness(allTargets.at(turn));
    check(harness, tool::jobFor(std::array{"rmsnorm", "softmax", "layernorm"}[turn],
                                "m=1,n=1000003,type=bf16,out-type=f32"));
}

TEST_CASE("Softmax takes masked, huge and undefined scores", "[gpu][rows]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (int64_t n : {100, 9000, 40000}) {
        tool::Job job = tool::jobFor("softmax", fmt::format("m=5,n={},type=f32", n));
        changeInput(job, 0, [=](int64_t i, double value) {
            const bool isLate = i % n > n - 9;
            return std::array<double, 5>{isLate ? value : -HUGE_VAL, value + 3000, isLate ? 3e38 : -3e38,
                                         i % n == 5 ? NAN : value, -HUGE_VAL}[i / n];
        });
        checkOutcome(tool::runOnInterpreter(job, 1));
        check(harness, job);
    }
}

TEST_CASE("LayerNorm keeps a small variance beside a large mean", "[gpu][rows]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (int64_t n : {1000, 40000}) {
        tool::Job job = tool::jobFor("layernorm", fmt::format("m=2,n={},type=f32", n));
        // The blocks' means differ too.
        changeInput(job, 0, [=](int64_t i, double value) {
            return 4096 + value + static_cast<double>(i % n) * 8 / static_cast<double>(n);
        });
        check(harness, job);
    }
}

TEST_CASE("Row kernels work in place, and on any strides", "[gpu][rows]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (int64_t n : {77, 5000, 33000}) {
        CAPTURE(n);
        const kernels::Softmax softmax = kernels::softmax(Float);
        Problem inPlace(harness, softmax.command);
        inPlace.input(softmax.x, {3, n}, {n + 3, 1});
        inPlace.outputOver(softmax.y, softmax.x);
        inPlace.check({}, true, 1e-4 / static_cast<double>(n));

        const kernels::AddNormQuantize fused = kernels::addRmsNormQuantize({.typeOut = Int8});
        Problem residual(harness, fused.command);
        residual.input(fused.x, {2, n}, {}, 1);
        residual.input(fused.residual, {2, n});
        residual.inputOf(fused.weight, {BFloat16, {n}}, std::vector<double>(n, 3));
        residual.outputOver(fused.sum, fused.residual);
        residual.output(fused.y, {2, n});
        residual.output(fused.scales, {2, 1});
        residual.check({}, true, 1e-6);
    }
    const kernels::Norm norm = kernels::layerNorm({.type = Float, .affine = false});
    for (const Dimensions& strides : {Dimensions{1, 70}, Dimensions{700, 2}}) {
        Problem columns(harness, norm.command);
        columns.input(norm.x, {70, 300}, strides);
        columns.output(norm.y, {70, 300}, strides);
        columns.check({}, true, 1e-5);
    }
}

TEST_CASE("A row that fits on the chip is read once, and a longer one twice", "[rows]") {
    const auto simulator = makeSimulator(Target::Gfx942);
    Harness harness(simulator);
    for (const char* kernel : {"softmax", "rmsnorm", "layernorm"})
        for (const auto& [n, reads] : {std::pair(4096, 1), {16384, 1}, {131072, 2}}) {
            CAPTURE(kernel, n);
            simulator->resetCounters();
            check(harness, tool::jobFor(kernel, fmt::format("m=1,n={}", n)));
            CHECK(simulator->counters().globalBytesRead / (2 * n) == static_cast<uint64_t>(reads));
        }
}

TEST_CASE("Add, RMSNorm and quantise write three outputs", "[gpu][rows]") {
    const Target target = GENERATE(from_range(allTargets));
    Harness harness(target);
    const std::string fp8 = target == Target::Gfx942 ? "e4m3fnuz" : "e4m3";
    for (const char* size : {"m=1,n=4096", "m=3,n=7168", "m=5,n=2880", "m=9,n=45"})
        for (const std::string& type : {fp8, std::string("mxfp4")})
            check(harness, "add-rmsnorm-quantize", fmt::format("{},out-type={}", size, type));
    check(harness, "add-rmsnorm-quantize", "m=1,n=50000,out-type=mxfp8");
    check(harness, "add-rmsnorm-quantize", "m=3,n=100,out-type=i8,type=f16", false);
}

TEST_CASE("MX quantisation gives the host library's bits", "[gpu][rows]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (const char* options :
         {"out-type=mxfp4", "out-type=mxfp8,round=stochastic", "out-type=mxfp6,scale-rule=round-up",
          "out-type=mxbf6,scale-rule=nearest,round=stochastic",
          "out-type=mxbf8,scale-type=e5m3,scale-rule=round-up",
          "out-type=mxfp4,scale-type=e4m3,block=16,scale-rule=nearest", "out-type=mxfp8,scale-type=e4m3"})
        for (const int64_t n : {256, 75}) {
            INFO(options);
            tool::Job job = tool::jobFor("quantize", fmt::format("m=70,n={},type=f32,{}", n, options));
            // Rows span every binade, and some have a NaN, an infinity, or only zeros.
            changeInput(job, 0, [=](int64_t i, double value) {
                if (i % 1009 == 0)
                    return i % 2 == 0 ? NAN : -HUGE_VAL;
                return std::ldexp(value, static_cast<int>(i / n) * 4 - 154 + static_cast<int>(i % n / 32));
            });
            if (n == 75)
                checkOutcome(tool::runOnInterpreter(job, 1));
            check(harness, job);
        }
    check(harness, "quantize", "m=3,n=2880,round=stochastic");
    check(harness, "quantize", "m=3,n=33,round=stochastic", false);
}

TEST_CASE("Stochastic quantisation gives the same bits under any tiling", "[gpu][rows]") {
    Harness harness(Target::Gfx950);
    for (int waves : {1, 2, 8})
        check(harness, "quantize", fmt::format("m=9,n=1024,out-type=mxfp8,round=stochastic,waves={}", waves));
}

TEST_CASE("The MX GEMM reads what the quantiser wrote", "[gpu][rows]") {
    Harness harness(GENERATE(from_range(allTargets)));
    constexpr int64_t m = 20, k = 160;
    const std::vector<double> values = reference::randomValues(BFloat16, m * k, 1);
    const DeviceTensor x(harness.device(), {BFloat16, {m, k}}, values), d(harness.device(), {Float, {m, m}});
    const auto data = harness.device().allocate(m * k / 2), scales = harness.device().allocate(m * k / 32);

    const kernels::Quantize quantize = kernels::quantize({});
    CommandArguments first = quantize.command->createArguments();
    x.bind(first, quantize.x);
    first.setTensor(quantize.y, data.get(), {m, k});
    first.setTensor(quantize.scales, scales.get(), {m, k / 32});
    harness.run(*quantize.command, first);

    const kernels::Gemm gemm = kernels::gemm({.typeA = FP4,
                                              .alpha = false,
                                              .beta = false,
                                              .scalesA = kernels::BlockScales(),
                                              .scalesB = kernels::BlockScales()});
    CommandArguments second = gemm.command->createArguments();
    second.setTensor(gemm.a, data.get(), {m, k});
    second.setTensor(gemm.aScales, scales.get(), {m, k / 32});
    second.setTensor(gemm.b, data.get(), {k, m}, {1, k});
    second.setTensor(gemm.bScales, scales.get(), {k / 32, m}, {1, k / 32});
    d.bind(second, gemm.d);
    harness.run(*gemm.command, second);

    const mx::Matrix host = mx::quantize(std::vector<float>(values.begin(), values.end()), m, k, {});
    const std::vector<float> a = mx::decode(host), b = mx::decode(mx::transposed(host));
    const reference::Expected expected = reference::product(
        std::vector<double>(a.begin(), a.end()), std::vector<double>(b.begin(), b.end()), {m, m, k});
    CHECK(reference::compare(Float, d.values(), expected).firstWrong.empty());
}
