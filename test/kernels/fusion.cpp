// Commands that no pass knows, each of which must be one kernel.
#include "kernels/problem.hpp"

#include "support/catch.hpp"
#include "support/seeds.hpp"

#include <roller/roller.hpp>

using namespace roller;
using namespace roller::test;
using enum DataType;

namespace {

int countOf(const std::string& text, std::string_view word) {
    int count = 0;
    for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1))
        ++count;
    return count;
}

} // namespace

TEST_CASE("A chained product keeps its intermediate on chip", "[gpu][gemm][fusion]") {
    Harness harness(GENERATE(from_range(allTargets)));
    CommandBuilder build;
    const auto a = build.input("a", Half, 2), b = build.input("b", Half, 2), c = build.input("c", Half, 2);
    const auto bias = build.input("bias", Half, 1);
    const auto d = build.output("d", Float, matmul(cast(relu(matmul(a, b) + bias), Half), c));

    // The bias makes the intermediate nonzero past its end, where it must not count.
    for (const auto& [m, k, inner, n] :
         {std::array{512, 128, 64, 128}, {131, 70, 37, 90}, {5, 9, 300, 3}, {64, 0, 16, 16}})
        for (bool specialize : {true, false}) {
            CAPTURE(m, k, inner, n, specialize);
            Problem problem(harness, build.command());
            problem.input(a, {m, k}, {}, 1);
            problem.input(b, {k, inner}, {1, std::max(k, 1)}, 1);
            problem.input(bias, {inner});
            problem.input(c, {inner, n});
            problem.output(d, {m, n});
            const std::string text = problem.check({}, specialize).assembly();
            CHECK(countOf(text, ".amdhsa_kernel ") + countOf(text, ".entry ") == 1);
        }

    SECTION("in registers, where each wave has whole rows") {
        Problem problem(harness, build.command());
        problem.input(a, {256, 128}, {}, 1);
        problem.input(b, {128, 64}, {1, 128}, 1);
        problem.input(bias, {64});
        problem.input(c, {64, 128}, {1, 64});
        problem.output(d, {256, 128});
        const std::string graphs =
            problem.check({.tile = {{128, 128, 64}}}).passes().back().graph.control.toDOT();
        CHECK(countOf(graphs, "StoreLDS") == countOf(graphs, "StoreLDS a tile") +
                                                 countOf(graphs, "StoreLDS b tile") +
                                                 countOf(graphs, "StoreLDS c tile"));
    }
}

TEST_CASE("Products take any elementwise work before and after", "[gpu][gemm][fusion]") {
    Harness harness(GENERATE(from_range(allTargets)));
    CommandParameters parameters;
    parameters.split = GENERATE(Split::None, Split::SplitK, Split::StreamK);
    constexpr int m = 70, n = 133, k = 200;
    CommandBuilder build;
    const auto x = build.input("x", BFloat16, 2), w = build.input("w", BFloat16, 2);
    const auto start = [&] {
        Problem problem(harness, build.command());
        problem.input(x, {m, k});
        problem.input(w, {k, n}, {1, k});
        return problem;
    };

    SECTION("a gated pair shares its operand and its loop") {
        const auto up = build.input("up", BFloat16, 2);
        const auto y = build.output("y", Float, silu(matmul(x, w)) * matmul(x, up));
        Problem problem = start();
        problem.input(up, {k, n}, {1, k});
        problem.output(y, {m, n});
        const CompiledKernel kernel = problem.check(parameters, true, 1e-5);
        if (parameters.split == Split::None)
            CHECK(
                kernel.passes().back().graph.control.getNodes<KernelGraph::ControlGraph::ForLoop>().size() ==
                1);
    }
    SECTION("row and column scales, a residual in place, and a second output") {
        const auto rows = build.input("rows", Float, 2), columns = build.input("columns", Float, 1);
        const auto residual = build.input("residual", Float, 2);
        const auto sum = matmul(x, w) * rows * columns + residual;
        const auto y = build.output("y", Float, sum), sign = build.output("sign", Bool, sum > 0);
        Problem problem = start();
        problem.input(rows, {m, 1});
        problem.input(columns, {n});
        problem.input(residual, {m, n});
        problem.outputOver(y, residual);
        problem.output(sign, {m, n}, {1, m});
        problem.check(parameters);
    }
    SECTION("a result and its transpose") {
        const auto sum = matmul(x, w);
        const auto y = build.output("y", Float, sum), z = build.output("z", Float, -transpose(sum));
        Problem problem = start();
        problem.output(y, {m, n});
        problem.output(z, {n, m});
        CHECK(countOf(problem.check({.split = Split::None}).passes().back().graph.control.toDOT(),
                      "ForLoop") == 1);
        problem.check(parameters);
    }
    SECTION("computed operands, which are not zero past the end by themselves") {
        const auto shift = build.input("shift", BFloat16, 1);
        const auto y = build.output("y", Float, matmul(x * shift + 1, abs(w) - 3));
        Problem problem = start();
        problem.input(shift, {k});
        problem.output(y, {m, n});
        problem.check(parameters);
    }
    SECTION("dropout before and stochastic rounding after") {
        const auto seed = build.scalar("seed", UInt64);
        const RandomSource source = philox(seed);
        const auto y =
            build.output("y", FP8, stochasticRound(matmul(dropout(x, 0.5, source), w), FP8, source));
        Problem problem = start();
        problem.scalar(seed, 77);
        problem.output(y, {m, n});
        problem.check(parameters);
    }
}

TEST_CASE("One value can be both operands, and sums of products can differ in depth", "[gpu][gemm][fusion]") {
    Harness harness(GENERATE(from_range(allTargets)));
    CommandBuilder build;
    const auto x = build.input("x", Half, 2), p = build.input("p", Int8, 3), q = build.input("q", Int8, 2);
    const auto y = build.output("y", Float, matmul(x, transpose(x)) + cast(transpose(matmul(p, q)), Float));
    Problem problem(harness, build.command());
    problem.input(x, {50, 77});
    problem.input(p, {3, 50, 19});
    problem.input(q, {19, 50});
    problem.output(y, {3, 50, 50});
    for (bool specialize : {true, false})
        problem.check({}, specialize);
    CHECK_THROWS_WITH(problem.check({.split = Split::SplitK}), ContainsSubstring("products along several"));
}

TEST_CASE("Elementwise Commands of any rank, with several outputs", "[gpu][elementwise]") {
    Harness harness(GENERATE(from_range(allTargets)));
    CommandBuilder build;
    const auto a = build.input("a", Int32, 4), b = build.input("b", Int32, 4),
               row = build.input("row", Half, 1);
    const auto single = build.input("single", Int32, 0), shift = build.scalar("shift", Int32);
    const auto mixed = select(a < b, (a ^ b) << shift, max(a - b, single) & ~b);
    const auto first = build.output("first", Int32, mixed), second = build.output("second", Int32, a);
    const auto third = build.output("third", BFloat16, cast(mixed, Half) * row),
               alone = build.output("alone", Int32, single + shift);

    for (bool specialize : {true, false})
        for (const Dimensions& strides : {Dimensions{}, Dimensions{1, 3, 3 * 5, 3 * 5 * 7 + 2}}) {
            Problem problem(harness, build.command());
            const Dimensions sizes{3, 5, 7, 37};
            problem.input(a, sizes, strides, 100);
            problem.input(b, sizes, {}, 100);
            problem.input(row, {37});
            problem.input(single, {});
            problem.scalar(shift, 3);
            // Each output overwrites an input that the other still needs.
            problem.outputOver(first, a);
            problem.outputOver(second, b);
            problem.output(third, sizes);
            problem.output(alone, {});
            problem.check({}, specialize);
        }
}

TEST_CASE("Dense tensors of any rank compile to the same code as vectors", "[elementwise]") {
    Harness harness(Target::Gfx942);
    const kernels::Add add = kernels::add(Half, 3);
    for (const Dimensions& strides : {Dimensions{15, 3, 1}, Dimensions{1, 1001, 5005}}) {
        Problem problem(harness, add.command);
        problem.input(add.a, {1001, 5, 3}, strides);
        problem.input(add.b, {1001, 5, 3}, strides);
        problem.output(add.sum, {1001, 5, 3}, strides);
        CHECK_THAT(problem.check().assembly(),
                   ContainsSubstring("buffer_store_dwordx4") && !ContainsSubstring("mul_hi_u32"));
    }
}

TEST_CASE("Thousands of operations make one kernel, whose branches reach", "[gpu][elementwise]") {
    Harness harness(Target::Gfx942);
    CommandBuilder build;
    const auto x = build.input("x", Int32, 1), scale = build.input("scale", Float, 1);
    CommandValue y = x, z = scale;
    for (int step = 0; step < 2500; ++step)
        y = select(x > step % 100, y * 3, y + step);
    for (int step = 0; step < 60; ++step)
        z = z * (0.5 + step / 128.0) + (step + 0.25);
    const auto first = build.output("y", Int32, y), second = build.output("z", Float, z);
    Problem problem(harness, build.command());
    problem.input(x, {1100}, {}, 100);
    problem.input(scale, {1100});
    problem.output(first, {1100});
    problem.output(second, {1100});
    CHECK(problem.check().codeObject().size() > 256 * 1024);
}

TEST_CASE("Hundreds of draws from one generator fit in the registers", "[gpu][elementwise]") {
    Harness harness(Target::Gfx942);
    CommandBuilder build;
    const auto x = build.input("x", UInt32, 1), seed = build.scalar("seed", UInt32);
    const auto generator = lfsr(seed, Operations::RandomNumberGenerator::SeedMode::PerThread);
    CommandValue y = x;
    for (int step = 0; step < 400; ++step)
        y = y * 3 + (randomBits(generator) >> 1);
    const auto output = build.output("y", UInt32, y);
    Problem problem(harness, build.command());
    problem.input(x, {1100}, {}, 100);
    problem.scalar(seed, 7);
    problem.output(output, {1100});
    problem.check();
}

TEST_CASE("Many tensors and long chains fit in the registers", "[gpu][elementwise]") {
    Harness harness(GENERATE(from_range(allTargets)));
    CommandBuilder build;
    std::vector<CommandValue> inputs, scalars;
    for (int number = 0; number < 60; ++number) {
        inputs.push_back(build.input("", Int32, 2));
        scalars.push_back(build.scalar("", Int32));
    }
    // Going through them twice keeps every input, scalar and comparison alive in between.
    CommandValue sum = inputs[0];
    for (size_t at = 0; at < inputs.size(); ++at)
        sum = sum * 3 + select(inputs[at] > scalars[at], inputs[at], scalars[at]);
    for (size_t at = inputs.size(); at-- > 0;)
        sum = select(inputs[at] > scalars[at], sum ^ scalars[at], sum + inputs[at]);
    const auto y = build.output("y", Int32, sum);

    Problem problem(harness, build.command());
    for (size_t at = 0; at < inputs.size(); ++at) {
        problem.input(inputs[at], {9, 131}, {140 + at, 1}, 50);
        problem.scalar(scalars[at], static_cast<int>(at) - 30);
    }
    problem.output(y, {9, 131});
    for (bool specialize : {true, false})
        problem.check({}, specialize);
}
