// What reductions, views and loops mean, and what they refuse.
#include "helpers.hpp"

#include "lib/command/node.hpp"
#include "support/random_command.hpp"

#include <cmath>
#include <numeric>
#include <set>

using namespace roller;
using namespace roller::Operations;
using enum DataType;
using test::Doubles;
using test::HostJob;

namespace {

using Value = CommandValue;
using Function = std::function<Value(const Value&)>;

Doubles counting(size_t count) {
    Doubles values(count);
    std::iota(values.begin(), values.end(), 1);
    return values;
}

/// `function` of a tensor that counts from 1.
Doubles of(const Dimensions& sizes, const Function& function, const Dimensions& result,
           DataType type = Float) {
    HostJob job;
    const auto x = job.tensor(type, sizes, counting(TensorDescriptor(type, sizes).totalLogicalElements()));
    return job.run(function(x), result);
}

/// The checks never read memory, so any address will do.
const void* at(uintptr_t address) {
    return reinterpret_cast<const void*>(address); // NOLINT(performance-no-int-to-ptr)
}

} // namespace

#define OF(expression) [](const Value& x) { return expression; }

TEST_CASE("Reductions cover an axis, or its blocks", "[views]") {
    CHECK(of({2, 3}, OF(sum(x, -1)), {2, 1}) == Doubles{6, 15});
    CHECK(of({2, 3}, OF(sum(x, 0)), {1, 3}) == Doubles{5, 7, 9});
    CHECK(of({2, 5}, OF(maxAlong(x, 1, 2)), {2, 3}) == Doubles{2, 4, 5, 7, 9, 10});
    CHECK(of({3, 2}, OF(minAlong(-x, 0, 2)), {2, 2}, Int8) == Doubles{-3, -4, -5, -6});
    CHECK(of({4}, OF(mean(x, 0)), {1}, Int8) == Doubles{2.5});
    CHECK(of({200}, OF(sum(x, 0)), {1}, UInt8) == Doubles{20100});
    CHECK(of({200}, OF(sum(x > 50, 0)), {1}) == Doubles{150});
    CHECK(of({2, 2}, OF(x - maxAlong(x, 1)), {2, 2}) == Doubles{-1, 0, -1, 0});

    CHECK(of({2, 0}, OF(sum(x, 1)), {2, 1}) == Doubles{0, 0});
    CHECK(of({0}, OF(maxAlong(x, 0)), {1}) == Doubles{-HUGE_VAL});
    CHECK(of({0}, OF(minAlong(x, 0)), {1}, Int32) == Doubles{INT32_MAX});
    CHECK(of({0}, OF(maxAlong(x, 0)), {1}, Int64) == Doubles{-0x1p63});
    CHECK(of({4}, OF(maxAlong(select(x == 1, x, NAN), 0, 2)), {2}) == Doubles{1, -HUGE_VAL});
    CHECK(of({3}, OF(sum(select(x == 2, x, (x - 2) * 1e300), 0)), {1}, Double) == Doubles{2});
}

TEST_CASE("Views pick the elements that their definitions name", "[views]") {
    CHECK(of({2, 3}, OF(transpose(reshape(x, {size(x, 1), -1}))), {2, 3}) == Doubles{1, 3, 5, 2, 4, 6});
    CHECK(of({2, 3}, OF(flatten(transpose(x))), {6}) == Doubles{1, 4, 2, 5, 3, 6});
    CHECK(of({6}, OF(sum(unflatten(x, -1, {-1, 2}), 1)), {3, 1}) == Doubles{3, 7, 11});
    CHECK(of({2}, OF(unsqueeze(x, -1) * x), {2, 2}) == Doubles{1, 2, 2, 4});
    CHECK(of({3}, OF(reshape(sum(x, 0), {})), {}) == Doubles{6});
    CHECK(of({7}, OF(slice(x, 0, 1, -1, 2)), {3}) == Doubles{2, 4, 6});
    CHECK(of({3, 2}, OF(slice(x, 0, -2)), {2, 2}) == Doubles{3, 4, 5, 6});
    CHECK(of({3}, OF(slice(x, 0, INT64_MIN, 2)), {2}) == Doubles{1, 2});
    CHECK(of({3}, OF(pad(slice(x, 0, 2, 1), 0, 1, 0)), {1}) == Doubles{0});
    CHECK(of({2, 1}, OF(pad(x + 1, 1, 1, 2)), {2, 4}) == Doubles{0, 2, 0, 0, 0, 3, 0, 0});
    CHECK(of({8}, OF(windows(x, 0, 2, 3, 2)), {2, 2}) == Doubles{1, 3, 4, 6});
    CHECK(of({2}, OF(sum(windows(x, 0, 3), 0)), {1, 3}) == Doubles{0, 0, 0});
    CHECK(of({2, 2}, OF(gather(x, 0, cast(x, Int8) - 2)), {2, 2, 2}) == Doubles{0, 0, 1, 2, 3, 4, 0, 0});
    CHECK(of({2, 3}, OF(gather(x, 1, 2)), {2}) == Doubles{3, 6});
    CHECK(of({2, 3}, OF(sum(broadcast(size(x, 0), x), 1)), {2, 1}) == Doubles{6, 6});
}

TEST_CASE("A loop carries values through the blocks within its bounds", "[views]") {
    // Row i covers positions 15 i - 3 up to 15 i + 2, so rows 0 to 3 touch 1, 2, 1 and 0 blocks.
    const auto run = [](int which) {
        HostJob job;
        const auto x = job.tensor(Float, {1, 40}, counting(40));
        const auto rows = job.tensor(Float, {4, 1}, counting(4));
        const BlockLoop loop(x, 1, 16, {index(rows, 0) * 15 - 3, index(rows, 0) * 15 + 2});
        const auto total = loop.carry(broadcast(0.0, rows)), steps = loop.carry(broadcast(0.0, rows));
        const auto earlier = loop.carry(broadcast(-1.0, rows)), dot = loop.carry(broadcast(0.0, rows));
        const auto last = loop.carry(cast(broadcast(-1, rows), Int64));
        const auto block = loop.block(x, 1) + rows * 0;
        const std::array results{loop.result(total, total + sum(block * x, 1)), loop.result(steps, steps + 1),
                                 loop.result(earlier, steps),
                                 loop.result(dot, dot + matmul(block, transpose(x))),
                                 loop.result(last, max(last, maxAlong(index(block, 1), 1)))};
        return job.run(results.at(which), {4, 1});
    };
    const Doubles squares{1 + 4, 169 + 196 + 225 + 256 + 289, 784 + 841 + 900 + 961 + 1024, 0};
    CHECK(run(0) == squares);
    CHECK(run(1) == Doubles{1, 2, 1, 0});
    CHECK(run(2) == Doubles{0, 1, 0, -1});
    CHECK(run(3) == squares);
    CHECK(run(4) == Doubles{1, 16, 31, -1});

    const auto twice = [](const Value& x) {
        Value total = broadcast(1.0, sum(x, 0));
        for (int pass = 0; pass < 2; ++pass) {
            const BlockLoop loop(x, 0, 16);
            const auto carried = loop.carry(total);
            total = loop.result(carried, carried + sum(loop.block(x, 0) * total, 0));
        }
        return total;
    };
    CHECK(of({20}, twice, {1}) == Doubles{211 * 211});
    CHECK(of({0}, twice, {1}) == Doubles{1});

    // Draws are those of the whole shape, however the loop cuts it.
    const auto drawn = [](const Value& x) {
        const auto bits = randomBits(philox(cast(size(x, 0), UInt64)));
        const auto whole = sum(x ^ bits, 1);
        const BlockLoop loop(x, 1, 16);
        const auto carried = loop.carry(whole);
        return loop.result(carried, carried - sum(loop.block(x, 1) ^ bits, 1));
    };
    CHECK(of({2, 37}, drawn, {2, 1}, UInt32) == Doubles{0, 0});
}

TEST_CASE("Random Commands draw on every reduction and view", "[views]") {
    std::set<NodeKind> kinds;
    for (int seed = 0; seed < 500; ++seed) {
        const test::RandomCommand job =
            test::randomCommand(seed, {.maxElements = 100, .reductionsAndViews = true});
        INFO(job.toString());
        REQUIRE_NOTHROW(job.expected());
        for (const Node& node : nodesOf(*job.command))
            kinds.insert(node.kind);
    }
    using Kind = NodeKind;
    CHECK(std::ranges::includes(
        kinds, std::set{Kind::Reduce, Kind::Reshape, Kind::Slice, Kind::Pad, Kind::Window, Kind::Gather}));
}

TEST_CASE("Malformed reductions and views are refused with their cause", "[views]") {
    CommandBuilder build;
    const auto x = build.input("x", Float, 2, {Tensor::anySize, 6});
    const auto half = cast(x, Half);
    const auto draw = uniform(philox(build.scalar("seed", UInt64)));
    CHECK_REFUSED(CommandError, sum(x, 2), "names axis 2 of a value of rank 2");
    CHECK_REFUSED(CommandError, sum(x, 0, 0), "blocks of 0");
    CHECK_REFUSED(CommandError, sum(draw, 0), "rank 0");
    CHECK_REFUSED(CommandError, build.command()->addOperation(Reduce(Reduce::Kind::Sum, half, 0)),
                  "the types are i32, u32, i64, u64, f64");
    CHECK_REFUSED(CommandError, unflatten(x, 1, {4, -1}), "4 must divide 6");
    CHECK_REFUSED(CommandError, unflatten(x, 1, {2, 2}), "the products 6 and 4 must be equal");
    CHECK_REFUSED(CommandError, reshape(x, {-1, -1}), "more than one size of -1");
    CHECK_REFUSED(CommandError, reshape(x, {size(x, 0) * 6}), "a number or a Size");
    CHECK_REFUSED(CommandError, reshape(x, {1.5}), "the size 1.5");
    CHECK_REFUSED(CommandError, unflatten(x, 1, {6, 1, 1, 1, 1, 1, 1, 1}), "would have rank 9");
    CHECK_REFUSED(CommandError, flatten(x, 1, 0), "may not come after");
    CHECK_REFUSED(CommandError, unsqueeze(draw, 0), "no shape yet");
    CHECK_REFUSED(CommandError, slice(x, 0, 3, 0, -1), "the step -1");
    CHECK_REFUSED(CommandError, pad(x, 0, -1, 0), "the padding -1");
    CHECK_REFUSED(CommandError, pad(x, 1, int64_t{1} << 44, 0), "no size may exceed 2^44");
    CHECK_REFUSED(CommandError, windows(x, 0, 0), "the size 0");
    CHECK_REFUSED(CommandError, gather(x, 0, x), "indices of type f32");
    CHECK_REFUSED(CommandError, broadcast(x, slice(x, 1, 1)), "size 6, from axis 1 of tensor 'x'");

    const auto y = build.output("y", Float, sum(unflatten(x, 0, {4, -1}), 0));
    CommandArguments arguments = build.command()->createArguments();
    arguments.setScalar(OperationTag(3), 1);
    arguments.setTensor(x, at(0x1000), {9, 6});
    arguments.setTensor(y, at(0x2000), {1, 2, 6});
    CHECK_REFUSED(ArgumentError, checkedSlots(*build.command(), arguments), "4 must divide 9");
}

TEST_CASE("A loop's rules are checked as it is built", "[views]") {
    CommandBuilder build;
    const auto x = build.input("x", Float, 2, {4, 40});
    const auto rows = sum(x, 1);
    CHECK_REFUSED(CommandError, BlockLoop(x, 1, 48), "the choices are 16, 32, 64, 128 and 256");
    CHECK_REFUSED(CommandError, BlockLoop(x, 1, 16, {.end = index(rows, 0) / 2}), "a bound is an i64 sum");
    CHECK_REFUSED(CommandError, BlockLoop(x, 1, 16, {.end = cast(rows, Int64)}), "a bound is an i64 sum");

    const BlockLoop loop(x, 1, 16, {.end = index(rows, 0)});
    const auto block = loop.block(x, 1);
    const auto first = loop.carry(rows), second = loop.carry(x);
    CHECK_REFUSED(CommandError, BlockLoop(x, 1, 16), "cannot nest");
    CHECK_REFUSED(CommandError, loop.block(x, 0), "the same size in every value");
    CHECK_REFUSED(CommandError, loop.carry(sum(rows, 0)), "bounds must broadcast");
    CHECK_REFUSED(CommandError, loop.carry(first), "from outside any Loop");
    CHECK_REFUSED(CommandError, sum(block, 1, 4), "reduced whole");
    CHECK_REFUSED(CommandError, slice(block, 1, 1), "which is a Loop's");
    CHECK_REFUSED(CommandError, matmul(transpose(block), block), "twice");
    CHECK_REFUSED(CommandError, loop.result(second, block), "still the Loop's");
    CHECK_REFUSED(CommandError, build.output("y", Float, first), "carry it");

    const auto result = loop.result(first, first + sum(block, 1));
    CHECK_REFUSED(CommandError, loop.result(first, first), "one next value");
    CHECK_REFUSED(CommandError, second + result * 2, "depends on one of that Loop's results");
    CHECK_REFUSED(CommandError, interpret(*build.command(), build.command()->createArguments()),
                  "has no next value");

    const auto nodeOf = [&](const Value& value) { return nodesOf(*build.command())[value.tag().index()]; };
    CHECK(nodeOf(unsqueeze(transpose(block * x), 0)).loopAxis == 1);
    CHECK(nodeOf(index(first, 0)).loop == -1);
    CHECK(nodeOf(size(block, 1)).loop == -1);
    CHECK(nodeOf(sum(block, 1)).loopAxis == -1);

    loop.result(second, second);
    const BlockLoop later(x, 1, 32);
    CHECK_REFUSED(CommandError, later.block(x, 1) + block, "outside Loop");
    CHECK_REFUSED(CommandError, loop.carry(rows), "cannot nest");
}

TEST_CASE("An input that is only reduced can be overwritten in place", "[views]") {
    const auto verdict = [](const Function& function) {
        CommandBuilder build;
        const auto x = build.input("x", Float, 2);
        const auto y = build.output("y", Float, function(x));
        CommandArguments arguments = build.command()->createArguments();
        arguments.setTensor(x, at(0x1000), {8, 8});
        arguments.setTensor(y, at(0x1000), {8, 8});
        return test::refusal<ArgumentError>([&] { checkedSlots(*build.command(), arguments); });
    };
    CHECK(verdict(OF(x / sum(x, 1))) == "nothing was thrown");
    CHECK(verdict(OF(x - spread(maxAlong(x, 1, 4), x, 1, 4))) == "nothing was thrown");
    CHECK_THAT(verdict(OF(x + transpose(sum(x, 1)))), ContainsSubstring("Permute"));
    CHECK_THAT(verdict(OF(pad(slice(x, 1, 1), 1, 0, 1))), ContainsSubstring("Slice"));
    CHECK_THAT(verdict(OF(x + gather(x, 0, 0))), ContainsSubstring("Gather"));
}

TEST_CASE("A Command knows which of its tensors' axes are reduced", "[views]") {
    CommandBuilder build;
    const auto x = build.input("x", Float, 3), weight = build.input("weight", Float, 1);
    const auto axesOf = [&](const Value& load) {
        std::string axes;
        for (int axis = 0; axis < load.rank(); ++axis)
            axes += feedsReducedAxis(*build.command(), load.tag().index() - 1, axis) ? 'r' : '-';
        return axes;
    };
    sum(BlockLoop(x, 0, 16).block(x, 0), 0);
    CHECK(axesOf(x) == "---");
    sum(transpose(x * weight), 1);
    CHECK(axesOf(x) + axesOf(weight) == "--rr");
    CHECK_FALSE(hasIndirectViews(*build.command()));
    sum(flatten(x, 0, 1), 0);
    CHECK(axesOf(x) == "rrr");
    CHECK(hasIndirectViews(*build.command()));
}
