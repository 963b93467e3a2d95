// Every symbolic answer against brute force.
#include "lib/index/evaluator.hpp"
#include "lib/integers.hpp"
#include "support/catch.hpp"
#include "support/seeds.hpp"

using namespace roller;
using namespace roller::ir;
using namespace roller::test;

namespace {

constexpr std::array<int64_t, 4> extents{8, 6, 4, 3};

/// An expression, with its value at every point, worked out with no simplification.
struct Sample {
    Index index;
    std::vector<int64_t> values;
};

class Space {
public:
    Space() {
        int64_t step = 1;
        for (int64_t extent : extents)
            points *= extent;
        for (int number = 0; number < std::ssize(extents); step *= extents[number++]) {
            variables.push_back(pool.variable(1U << number, number, {0, extents[number] - 1}));
            Sample& sample = samples.emplace_back(Sample{variables.back()});
            for (int64_t point = 0; point < points; ++point)
                sample.values.push_back(point / step % extents[number]);
        }
    }

    Sample grow(Dice& dice) {
        const auto any = [&] { return samples[dice.between(0, static_cast<int>(samples.size()) - 1)]; };
        const Sample a = any(), b = any();
        const int64_t c = dice.pick({2, 3, 4, 6, 8, 16, 24, 64}), offset = dice.pick({0, 0, 1, 4, 16, -5});
        const auto combine = [&](Index index, auto operation) {
            Sample result{index};
            std::ranges::transform(a.values, b.values, std::back_inserter(result.values), operation);
            return result;
        };
        const bool areNatural = pool.rangeOf(a.index).min >= 0 && pool.rangeOf(b.index).min >= 0;
        switch (dice.between(0, 10)) {
        case 0: return combine(pool.sub(a.index, b.index), std::minus());
        case 1: return combine(pool.mul(a.index, b.index), std::multiplies());
        case 2: return combine(pool.div(a.index, c), [&](int64_t x, int64_t) { return floorDiv(x, c); });
        case 3: return combine(pool.mod(a.index, c), [&](int64_t x, int64_t) { return floorMod(x, c); });
        case 4: return combine(pool.less(a.index, b.index), std::less());
        case 5: return combine(pool.min(a.index, b.index), std::ranges::min);
        case 6:
            return combine(
                pool.select(pool.less(a.index, pool.constant(c)), a.index, pool.max(a.index, b.index)),
                [&](int64_t x, int64_t y) { return x < c ? x : std::max(x, y); });
        case 7:
        case 8:
            if (areNatural)
                return combine(pool.exclusiveOr(a.index, b.index), std::bit_xor());
            [[fallthrough]];
        default:
            return combine(pool.sum({{a.index, c}, {b.index}}, offset),
                           [&](int64_t x, int64_t y) { return c * x + y + offset; });
        }
    }

    std::vector<int64_t> valuesOf(Index index) const {
        const Evaluator evaluator(pool, {&index, 1}, variables);
        std::vector<int64_t> values(points);
        for (int64_t point = 0; point < points; ++point) {
            std::array<int64_t, extents.size()> inputs{};
            for (size_t number = 0; number < inputs.size(); ++number)
                inputs[number] = samples[number].values[point];
            evaluator.run(inputs, {&values[point], 1});
        }
        return values;
    }

    IndexPool pool;
    int64_t points = 1;
    std::vector<Index> variables;
    std::vector<Sample> samples;
};

} // namespace

TEST_CASE("Simplified indices keep their values, ranges, multiples and slopes", "[index][property]") {
    for (uint64_t seed : propertySeeds(120)) {
        Dice dice(seed);
        Space space;
        IndexPool& pool = space.pool;
        for (int step = 0; step < 14; ++step) {
            const Sample sample = space.grow(dice);
            INFO("seed " << seed << ": " << pool.toString(sample.index, [&](Index leaf) {
                return "x" + std::to_string(pool[leaf].number);
            }));
            REQUIRE((space.valuesOf(sample.index) == sample.values));
            const auto [low, high] = std::ranges::minmax(sample.values);
            REQUIRE(Range{low, high}.within(pool.rangeOf(sample.index).min, pool.rangeOf(sample.index).max));
            if (pool.isMultipleOf(sample.index, 2))
                REQUIRE(std::ranges::all_of(sample.values, [](int64_t value) { return value % 2 == 0; }));

            // Variable 0 is the fastest, so its neighbours are neighbouring points.
            const Index first = space.variables[0];
            const auto slope = pool.slope(sample.index, first);
            const std::vector<int64_t> fixed =
                space.valuesOf(pool.substitute(sample.index, first, pool.constant(5)));
            const std::vector<int64_t> slopes = space.valuesOf(slope.value_or(Index{}));
            int wrong = 0;
            for (int64_t point = 0; point < space.points; ++point) {
                const int64_t along = point % extents[0];
                wrong += fixed[point] != sample.values[point - along + 5] ? 1 : 0;
                wrong += slope && sample.values[point] != fixed[point] + (along - 5) * slopes[point] ? 1 : 0;
            }
            REQUIRE(wrong == 0);
            if (high - low < 100'000)
                space.samples.push_back(sample);
        }
    }
}

TEST_CASE("Mixed-radix sums come apart into their digits", "[index]") {
    Space space;
    IndexPool& pool = space.pool;
    const std::vector<Index>& x = space.variables;
    const Index number = pool.sum({{x[0], 1}, {x[1], 8}, {x[2], 48}});
    CHECK(pool.mod(number, 8) == x[0]);
    CHECK(pool.mod(pool.div(number, 8), 6) == x[1]);
    CHECK(pool.div(number, 96) == pool.div(x[2], 2));
    CHECK(pool.exclusiveOr(pool.add(x[2], 4), pool.constant(12)) == pool.add(x[2], 8));
    CHECK(pool.ceilDiv(pool.argument(0, {0, 1000}, 32), 16) ==
          pool.mul(pool.div(pool.argument(0, {0, 1000}), 32), 2));
}
