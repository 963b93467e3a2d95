// Reductions, views and loops in Commands that are no ready-made kernel, against the interpreter.
#include "jobs.hpp"

#include "support/random_command.hpp"

using namespace roller;
using namespace roller::test;
using enum DataType;

namespace {

using Value = CommandValue;

/// y = function(x), exactly, in the variant for these sizes and in the general one.
void checkFunction(Harness& harness, const char* text, DataType type, const Dimensions& sizes,
                   const Dimensions& result, const std::function<Value(const Value&)>& function) {
    CommandBuilder build;
    const Value x = build.input("x", type, static_cast<int>(sizes.size())), value = function(x);
    const auto y = build.output("y", value.type(), value);
    Problem problem(harness, build.command());
    problem.input(x, sizes, {}, 9);
    problem.output(y, result);
    for (bool specialize : {true, false}) {
        INFO(text << " of " << toString(type) << " " << Catch::Detail::stringify(std::vector<int64_t>(sizes))
                  << (specialize ? "" : ", general"));
        CHECK_NOTHROW(problem.check({}, specialize));
    }
}

} // namespace

#define CHECK_OF(expression, ...)                                                                            \
    checkFunction(harness, #expression, __VA_ARGS__, [&](const Value& x) { return expression; })

TEST_CASE("Reductions run along any axis, whole or in blocks", "[gpu][reduce]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (DataType type : {Half, Int32, Double, Int64}) {
        CHECK_OF(sum(x, 1), type, {5, 333}, {5, 1});
        CHECK_OF(minAlong(x * x - 99, 0), type, {333, 70}, {1, 70});
    }
    CHECK_OF(sum(x, 0), Float, {200001}, {1});
    CHECK_OF(sum(x, 0), Int32, {40000, 3}, {1, 3});
    CHECK_OF(sum(x, 1), Float, {3, 0}, {3, 1});
    CHECK_OF(maxAlong(x, 1), Int32, {3, 0}, {3, 1});
    CHECK_OF(maxAlong(x - 10, 1), Float, {7, 50, 9}, {7, 1, 9});
    CHECK_OF(sum(sum(x, 0), 1), Float, {60, 70}, {1, 1});
    CHECK_OF(sum(x, 1, 32), BFloat16, {9, 1000}, {9, 32});
    CHECK_OF(sum(x, 0, 16), Int8, {100, 40}, {7, 40});
    CHECK_OF(sum(x, 1, 3), Float, {4, 100}, {4, 34});
    CHECK_OF(x - spread(sum(x, 1, 128), x, 1, 128), Float, {3, 1000}, {3, 1000});
    CHECK_OF(minAlong(select(x == maxAlong(x, 1), index(x, 1), INT32_MAX), 1), Float, {6, 500}, {6, 1});
    CHECK_OF(sum(matmul(x, transpose(x)), 1), Half, {40, 64}, {40, 1});
    CHECK_OF(matmul(x - cast(maxAlong(x, 1), Half), transpose(x)), Half, {40, 64}, {40, 40});
}

TEST_CASE("A negative number that is widened to an unsigned type becomes a large one", "[gpu]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (DataType type : {Int4, Int8, Int16}) {
        CHECK_OF(cast(cast(x, UInt32), Float), type, {300}, {300});
        CHECK_OF(cast(cast(x, UInt32), Double), type, {300}, {300});
        CHECK_OF(cast(x, UInt64) % cast(index(x, 0) + 1, UInt64), type, {300}, {300});
    }
}

TEST_CASE("Views change only addresses", "[gpu][views]") {
    Harness harness(GENERATE(from_range(allTargets)));
    CHECK_OF(flatten(transpose(x)), Half, {30, 50}, {1500});
    CHECK_OF(transpose(reshape(x, {size(x, 1), -1})), Float, {12, 35}, {12, 35});
    CHECK_OF(slice(x, 1, 3, -2, 2) + 1, Int8, {5, 100}, {5, 48});
    CHECK_OF(slice(x, 1, 0, -1, 2) * slice(x, 1, 1, Operations::Slice::toEnd, 2), Half, {5, 256}, {5, 128});
    CHECK_OF(pad(pad(x + 10, 0, 1, 2), 1, 3, 5), Half, {7, 120}, {10, 128});
    CHECK_OF(pad(x - maxAlong(x, 1), 1, 1, 0), Int8, {3, 575}, {3, 576});
    CHECK_OF(pad(x, 1, 2, 1), Float, {3, 0}, {3, 3});
    CHECK_OF(maxAlong(windows(pad(x, 1, 1, 1), 1, 3, 2), 2), Float, {4, 101}, {4, 51, 1});
    CHECK_OF(gather(x, 0, cast(gather(x, 1, 0), Int32)), Half, {8, 256}, {8, 256});
    CHECK_OF(gather(x + 10, 1, slice(x, 1, 0, 3)), Int32, {4, 6}, {4, 4, 3});
    CHECK_OF(matmul(gather(x, 0, cast(gather(x, 1, 1), Int32)), transpose(x)), Half, {33, 64}, {33, 33});
}

TEST_CASE("Loops carry values through the blocks within their bounds", "[gpu][loops]") {
    Harness harness(GENERATE(from_range(allTargets)));
    const auto running = [](const Value& x, int block) {
        const Value rows = sum(x, 1);
        const BlockLoop loop(x, 1, block, {index(rows, 0) * 3 - 5, index(rows, 0) * 7 + 1});
        const Value total = loop.carry(broadcast(0, rows)), steps = loop.carry(broadcast(0, rows));
        const Value count = loop.result(steps, steps + 1);
        return loop.result(total, 2 * total + sum(loop.block(x, 1), 1)) * 100 + count;
    };
    CHECK_OF(running(x, 16), Int32, {40, 150}, {40, 1});
    CHECK_OF(running(x, 256), Int32, {90, 600}, {90, 1});

    // Linear attention: one product feeds another, with no softmax between them.
    const auto chained = [](const Value& x) {
        const BlockLoop loop(x, 0, 32, {.end = index(sum(x, 1), 0) + 1});
        const Value total = loop.carry(broadcast(0.0, x)), block = loop.block(x, 0);
        return loop.result(total,
                           total + matmul(cast(clamp(matmul(x, transpose(block)), -99, 99), Half), block));
    };
    CHECK_OF(chained(x), Half, {100, 64}, {100, 64});
}

TEST_CASE("A loop's block may be shallower than its instruction, and its bounds huge", "[gpu][loops]") {
    Harness harness(GENERATE(from_range(allTargets)));
    const auto shallow = [](const Value& x) {
        const BlockLoop loop(x, 0, 16);
        const Value block = loop.block(x, 0), scores = matmul(x, transpose(block)) + 1;
        const Value total = loop.carry(broadcast(0.0, sum(x, 1))), sums = loop.carry(broadcast(0.0, x));
        const Value next = sums + matmul(cast(clamp(scores, -99, 99), Half), block);
        const Value last = loop.result(total, total + sum(scores, 1));
        return loop.result(sums, next) + last;
    };
    CHECK_OF(shallow(x), Half, {64, 64}, {64, 64});

    // The last product follows the loop, among the stores of its sums.
    const auto plain = [](const Value& x) {
        const BlockLoop loop(x, 1, 16);
        const Value sums = loop.carry(broadcast(0.0, matmul(x, transpose(x)))), block = loop.block(x, 1);
        return loop.result(sums, sums + matmul(block, transpose(block)));
    };
    CHECK_OF(plain(x), Half, {64, 256}, {64, 64});

    const auto unbounded = [](const Value& x) {
        CommandBuilder build(x.command());
        const BlockLoop loop(x, 1, 16, {build.constant(Int64, INT64_MIN), build.constant(Int64, INT64_MAX)});
        const Value total = loop.carry(broadcast(0, sum(x, 1)));
        return loop.result(total, total + sum(loop.block(x, 1), 1));
    };
    CHECK_OF(unbounded(x), Int32, {40, 100}, {40, 1});
}

TEST_CASE("A loop refuses to move values across its bounds, or to shift a carry", "[loops]") {
    const bool shiftsCarry = GENERATE(false, true);
    CommandBuilder build;
    const Value x = build.input("x", Float, 2), rows = sum(x, 1);
    const BlockLoop loop(x, 1, 16, shiftsCarry ? LoopBounds{} : LoopBounds{.end = index(rows, 0) + 1});
    const Value total = loop.carry(broadcast(0.0, rows)), part = sum(loop.block(x, 1), 1);
    const auto shifted = [](const Value& value) { return pad(slice(value, 0, 1), 0, 0, 1); };
    const auto output = build.output(
        "y", Float, loop.result(total, shiftsCarry ? shifted(total) + part : total + shifted(part)));
    Harness harness(Target::Gfx942);
    Problem problem(harness, build.command());
    problem.input(x, {40, 100});
    problem.output(output, {40, 1});
    CHECK_THROWS_WITH(problem.check(),
                      ContainsSubstring(shiftsCarry ? "slice of itself" : "the loop's bounds depend"));
}

TEST_CASE("Random Commands with reductions and views agree with the interpreter", "[gpu][property][random]") {
    const Target target = GENERATE(from_range(allTargets));
    Harness harness(target);
    int tried = 0, refused = 0;
    std::vector<uint64_t> seeds = propertySeeds(90);
    seeds.push_back(3219); // a whole reduction along an axis that a reshape of reduced values made
    seeds.push_back(5399); // reductions in place, in rows shorter than a vector
    for (uint64_t seed : seeds) {
        if (allTargets.at(seed % 3) != target)
            continue;
        const RandomCommand job = randomCommand(
            seed, {.maxElements = seed % 8 == 0 ? 20000 : 1000, .maxSteps = 6, .reductionsAndViews = true});
        for (bool specialize : {true, false}) {
            INFO("seed " << seed << (specialize ? "" : ", general") << '\n' << job.toString());
            ++tried;
            try {
                CHECK_THAT(job.differenceOn(harness.device(),
                                            [&](const RuntimeArguments& arguments) {
                                                harness.run(*job.command, arguments, {}, specialize);
                                            }),
                           Catch::Matchers::Equals(""));
            } catch (const RequestError& error) {
                ++refused;
                CHECK_THAT(error.what(), ContainsSubstring("in a second Command"));
            } catch (const Error& error) {
                FAIL_CHECK(error.what());
            }
        }
    }
    CHECK(refused * 4 <= tried);
}
