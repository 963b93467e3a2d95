// The interpreter against values worked out by other means.
#include "helpers.hpp"
#include "support/random_command.hpp"

#include "lib/command/node.hpp"
#include "lib/formats/convert.hpp"
#include "lib/formats/random.hpp"
#include "lib/interpreter/scalar.hpp"

#include <roller/kernels.hpp>

#include <cmath>
#include <numeric>
#include <random>
#include <set>

using namespace roller;
using namespace roller::test;
using enum DataType;
using SeedMode = Operations::RandomNumberGenerator::SeedMode;

namespace {

double result(Arith op, DataType type, double a, double b = 0, double c = 0) {
    return toDouble(type, interpretArith(op, type, type,
                                         {fromDouble(type, a), fromDouble(type, b), fromDouble(type, c)}));
}

Doubles smallIntegers(size_t count, std::mt19937& engine) {
    Doubles values(count);
    for (double& value : values)
        value = static_cast<double>(engine() % 7) - 3;
    return values;
}

/// Of (a[i] - centre) * (a[i + lag] - centre).
double meanProduct(const Doubles& values, double centre, size_t lag) {
    double sum = 0;
    for (size_t i = lag; i < values.size(); ++i)
        sum += (values[i] - centre) * (values[i - lag] - centre);
    return sum / static_cast<double>(values.size() - lag);
}

double mean(const Doubles& values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

} // namespace

TEST_CASE("The corners of integer arithmetic", "[interpreter]") {
    CHECK(result(Arith::Add, Int8, 127, 1) == -128);
    CHECK(result(Arith::Div, UInt16, 5, 0) == 65535);
    CHECK(result(Arith::Div, Int32, 5, 0) == -1);
    CHECK(result(Arith::Div, Int32, -5, 0) == 1);
    CHECK(result(Arith::Div, Int32, -7, 2) == -3);
    CHECK(result(Arith::Div, Int64, -0x1p63, -1) == -0x1p63);
    CHECK(result(Arith::Rem, Int64, -0x1p63, -1) == 0);
    CHECK(result(Arith::Rem, Int16, -7, 0) == -7);
    CHECK(result(Arith::Rem, Int16, -7, -2) == -1);
    CHECK(result(Arith::Abs, Int8, -128) == -128);
    CHECK(result(Arith::ShiftLeft, UInt8, 0x81, 9) == 2);
    CHECK(result(Arith::ShiftRight, Int16, -32768, -1) == -1);
    CHECK(result(Arith::ShiftRight, UInt64, 0x1p63, 63) == 1);
    CHECK(result(Arith::Min, Int8, -1, 1) == -1);
    CHECK(result(Arith::Max, UInt64, 0x1p63, 1) == 0x1p63);
    CHECK(result(Arith::Not, Bool, 1) == 0);
    CHECK(interpretArith(Arith::Less, Int8, Bool, {0x80, 1}) == 1);
    CHECK(interpretArith(Arith::Less, UInt64, Bool, {UINT64_MAX - 1, UINT64_MAX}) == 1);
}

TEST_CASE("The corners of float arithmetic", "[interpreter]") {
    for (Arith op : {Arith::Min, Arith::Max}) {
        CHECK(result(op, Half, NAN, 2) == 2);
        CHECK(result(op, Half, 2, NAN) == 2);
        CHECK(std::signbit(result(op, Float, 0.0, -0.0)) == (op == Arith::Min));
        CHECK(std::signbit(result(op, Float, -0.0, 0.0)) == (op == Arith::Min));
    }
    CHECK(interpretArith(Arith::NotEqual, Half, Bool, {0x7e00, 0x7e00}) == 1);
    CHECK(interpretArith(Arith::GreaterEqual, Half, Bool, {0x7e00, 0}) == 0);
    CHECK(result(Arith::Add, BFloat16, 256, 1) == 256);
    // The product is a tie, which an addend far below double's last bit must still break.
    CHECK(result(Arith::Fma, BFloat16, 17, 17, 0x1p-100) == 290);
    CHECK(result(Arith::Fma, Float, 4097, 4097, 0x1p-100) == std::fma(4097.0F, 4097.0F, 0x1p-100F));
    CHECK(result(Arith::Fma, Float, 4097, 4099, -0x1p-100) == std::fma(4097.0F, 4099.0F, -0x1p-100F));
    CHECK(result(Arith::Cos2Pi, Float, 1000.75) == 0);
    CHECK(result(Arith::Cos2Pi, Float, -0.5) == -1);
    CHECK(result(Arith::Gelu, Float, 1) == 0.841344746F);
    CHECK(result(Arith::Gelu, Float, -10) == -7.61985302e-23F);
    CHECK(result(Arith::Silu, Float, 1) == 0.731058579F);
    CHECK(result(Arith::Sigmoid, Half, -HUGE_VAL) == 0);
    CHECK(result(Arith::Rsqrt, Float, -0.0) == -HUGE_VAL);
}

TEST_CASE("The rounding hash, worked through its instructions", "[interpreter]") {
    // 0x3fc0 ^ 0x0013 = 0x3fd3, and (0x3fd3 << 5) | (0x13 << 11) = 0x7fa60. Bit 24 of the thread index is
    // dropped.
    CHECK(roundingHashOf(0x3fc00013, 0x1000002, 5) ==
          (static_cast<uint32_t>(0x7fa60ULL * 0x700149) ^ 0x1337137 ^ 459582 ^ 5));
}

TEST_CASE("Shapes: broadcasting, permutation, indices and blocks", "[interpreter]") {
    HostJob job;
    const auto x = job.tensor(Int32, {2, 1, 3}, {1, 2, 3, 4, 5, 6});
    SECTION("broadcast") {
        CHECK(job.run(x + job.tensor(Int32, {2, 1}, {10, 20}), {2, 2, 3}) ==
              Doubles{11, 12, 13, 21, 22, 23, 14, 15, 16, 24, 25, 26});
    }
    SECTION("permute") {
        CHECK(job.run(permute(x, {2, 0, 1}), {3, 2, 1}) == Doubles{1, 4, 2, 5, 3, 6});
    }
    SECTION("index") {
        CHECK(job.run(10 * index(x, 0) + index(x, -1), {2, 1, 3}) == Doubles{0, 1, 2, 10, 11, 12});
    }
    SECTION("spread") {
        CHECK(job.run(spread(job.tensor(FP4, {1, 1, 2}, {3, 6}), x, 2, 2), {2, 1, 3}) ==
              Doubles{3, 3, 6, 3, 3, 6});
    }
    SECTION("a per-element value takes the shape of each user") {
        const auto thread = job.threadIndex();
        const auto row = job.tensor(UInt32, {3}, {0, 0, 0}) + thread;
        CHECK(job.run(cast(x * 0, UInt32) + thread * 10 + row, {2, 1, 3}) == Doubles{0, 11, 22, 30, 41, 52});
    }
    SECTION("an assertion") {
        assertion(x > 0, "positive");
        assertion(x != 5, "not five");
        CHECK_REFUSED(DeviceError, job.run(x, {2, 1, 3}), "'not five' (tag 7) failed at element 4");
    }
}

TEST_CASE("Draws come in order", "[interpreter]") {
    HostJob job;
    SECTION("LFSR") {
        const SeedMode mode = GENERATE(SeedMode::Default, SeedMode::PerThread);
        const RandomSource source = lfsr(job.constant(UInt32, 0x40000000), mode);
        randomBits(source);
        CHECK(job.run(randomBits(source), {2}) ==
              Doubles{0xc5, mode == SeedMode::Default ? 0xc5 + 0.0 : 0xc1});
    }
    SECTION("Philox") {
        const RandomSource source = philox(job.constant(UInt64, 9), UINT32_MAX);
        randomBits(source);
        CHECK(job.run(randomBits(source), {2, 3})[5] == philoxWords(9, uint64_t{1} << 32, 1)[1]);
    }
}

TEST_CASE("Stochastic rounding is unbiased, and independent between neighbours", "[interpreter]") {
    const uint64_t seed = GENERATE(0, 1, 123, UINT64_MAX);
    constexpr int64_t count = 1 << 20;
    HostJob job;
    const Doubles rounded = job.run(stochasticRound(job.constant(Float, 1.125), FP4, seed), {count});
    // A quarter become 1.5 and the others 1. Each bound is 4.5 standard errors.
    constexpr double variance = 0.25 * 0.25 * 0.75;
    CHECK(std::abs(mean(rounded) - 1.125) < 4.5 * std::sqrt(variance / count));
    for (size_t lag : {1, 2, 4, 64})
        CHECK(std::abs(meanProduct(rounded, 1.125, lag)) < 4.5 * variance / std::sqrt(count));
}

TEST_CASE("Distributions have their moments", "[interpreter]") {
    constexpr int64_t count = 1 << 16;
    const double tolerance = 4.5 / std::sqrt(count);
    HostJob job;
    const RandomSource source = philox(job.constant(UInt64, 0));
    SECTION("uniform") {
        const Doubles values = job.run(uniform(source), {count});
        CHECK(std::abs(mean(values) - 0.5) < tolerance / std::sqrt(12));
        CHECK(std::abs(meanProduct(values, 0.5, 0) - 1.0 / 12) < tolerance / std::sqrt(180));
    }
    SECTION("normal") {
        const Doubles values = job.run(normal(source), {count});
        CHECK(std::abs(mean(values)) < tolerance);
        CHECK(std::abs(meanProduct(values, 0, 0) - 1) < tolerance * std::sqrt(2));
    }
    SECTION("dropout") {
        const Doubles values = job.run(dropout(job.constant(Half, 3), 0.25, source), {count});
        CHECK(std::set(values.begin(), values.end()) == std::set<double>{0, 4});
        CHECK(std::abs(mean(values) - 3) < tolerance * std::sqrt(3));
    }
    SECTION("dropout of everything") {
        CHECK(job.run(dropout(job.constant(Float, 3), 1, source), {8}) == Doubles(8, 0));
    }
}

TEST_CASE("Contractions equal the plain loop, with batches that broadcast", "[interpreter]") {
    const auto [m, n, k] =
        GENERATE(std::array{3, 1, 5}, std::array{5, 67, 259}, std::array{261, 9, 2}, std::array{2, 3, 0});
    const DataType type = GENERATE(Int8, FP4, Double);
    std::mt19937 engine(1);
    const Doubles a = smallIntegers(2 * m * k, engine);
    const Doubles b = smallIntegers(3 * k * n, engine);
    Doubles expected(6 * m * n);
    for (int i = 0; i < 6 * m * n; ++i)
        for (int batch = i / (m * n), inner = 0; inner < k; ++inner)
            expected[i] +=
                a[(batch / 3 * m + i / n % m) * k + inner] * b[(batch % 3 * k + inner) * n + i % n];

    HostJob job;
    const auto left = job.tensor(type, {2, 1, m, k}, a);
    CHECK(job.run(matmul(left, job.tensor(type, {3, k, n}, b)), {2, 3, m, n}) == expected);
}

TEST_CASE("The ready-made GEMM", "[interpreter]") {
    using kernels::Epilogue;
    const kernels::Gemm gemm =
        kernels::gemm({.typeOut = Float, .epilogue = {Epilogue::Bias, Epilogue::Relu}});
    Doubles counting(15);
    std::iota(counting.begin(), counting.end(), 1);
    const auto a = fromDoubles(Half, counting);
    const auto b = fromDoubles(Half, Doubles{5, 4, 3, 2, 1});
    const float bias = -160;
    std::vector<float> d(3, NAN);

    CommandArguments arguments = gemm.command->createArguments();
    arguments.setTensor(gemm.a, a.data(), {3, 5}, {1, 3});
    arguments.setTensor(gemm.b, b.data(), {5, 1});
    arguments.setTensor(gemm.c, d.data(), {3, 1});
    arguments.setTensor(gemm.d, d.data(), {3, 1});
    arguments.setTensor(gemm.bias, &bias, {1});
    arguments.setScalar(gemm.alpha, 2);
    arguments.setScalar(gemm.beta, 0);
    interpret(*gemm.command, arguments);
    CHECK(d == std::vector<float>{0, 20, 50});

    arguments.setScalar(gemm.beta, 0.5);
    interpret(*gemm.command, arguments);
    CHECK(d == std::vector<float>{0, 30, 75});
}

TEST_CASE("The ready-made dropout block", "[interpreter]") {
    const kernels::DropoutBlock block = kernels::dropoutBlock(Float);
    const std::vector<float> x(16, 19);
    const std::vector<float> bias{1, 2};
    std::vector<float> y(16, 100);
    CommandArguments arguments = block.command->createArguments();
    arguments.setTensor(block.x, x.data(), {8, 2});
    arguments.setTensor(block.bias, bias.data(), {2});
    arguments.setTensor(block.residual, y.data(), {8, 2});
    arguments.setTensor(block.y, y.data(), {8, 2});
    arguments.setScalar(block.probability, 0.5);
    arguments.setScalar(block.seed, 7);
    arguments.setScalar(block.offset, 3);
    interpret(*block.command, arguments);
    for (int i = 0; i < 16; ++i)
        CHECK(y[i] == (philoxDraw(7, 3, i) >> 31 != 0 ? 140 + 2 * (i % 2) : 100));
}

TEST_CASE("Random Commands are legal and cover every type and exact operation", "[interpreter]") {
    std::set<DataType> types;
    std::set<Arith> operations;
    int changed = 0;
    constexpr int seeds = 600;
    for (int seed = 0; seed < seeds; ++seed) {
        const RandomCommand job = randomCommand(seed, {.maxElements = 100});
        INFO(job.toString());
        for (const Node& node : nodesOf(*job.command)) {
            if (node.kind == NodeKind::Store)
                types.insert(node.type);
            if (node.kind == NodeKind::Arith)
                operations.insert(node.op);
        }
        RandomCommand::Buffers memory = job.expected();
        REQUIRE(job.difference(memory).empty());
        changed += job.difference(job.buffers).empty() ? 0 : 1;
        if (job.tensors.back().byteOffset != 0) {
            memory[job.tensors.back().buffer][0] ^= std::byte{1};
            REQUIRE_THAT(job.difference(memory), ContainsSubstring("outside any output"));
        }
    }
    CHECK(types.size() == static_cast<size_t>(E5M3) + 1);
    // Everything up to Sqrt, and RoundingHash.
    CHECK(operations.size() == static_cast<size_t>(Arith::Sqrt) + 2);
    CHECK(changed > seeds * 8 / 10);
}
