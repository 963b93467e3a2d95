// The generators and what is built on them, on the device. Seeds are fixed, and each statistical bound is
// five standard deviations.
#include "job.hpp"

#include "lib/formats/random.hpp"

#include <cmath>
#include <numeric>

using namespace roller;
using namespace roller::test;
using enum DataType;

namespace {

using Doubles = std::vector<double>;

Doubles valuesOf(DataType type, const Codes& codes) {
    Doubles values;
    for (uint64_t code : codes)
        values.push_back(toDouble(type, code));
    return values;
}

/// Of the products of the deviations from `centre` that lie `lag` apart.
double covariance(const Doubles& values, double centre, size_t lag) {
    double sum = 0;
    for (size_t at = lag; at < values.size(); ++at)
        sum += (values[at] - centre) * (values[at - lag] - centre);
    return sum / static_cast<double>(values.size() - lag);
}

void checkIndependent(const Doubles& values, double mean, double variance) {
    const auto count = static_cast<double>(values.size());
    CHECK(std::abs(std::reduce(values.begin(), values.end()) / count - mean) <
          5 * std::sqrt(variance / count));
    for (size_t lag : {1, 2, 4, 64}) {
        INFO("lag " << lag);
        CHECK(std::abs(covariance(values, mean, lag)) < 5 * variance / std::sqrt(count));
    }
}

Doubles roundedCopies(Harness& harness, double value, DataType type, uint64_t seed, size_t count) {
    Job job;
    const CommandValue x = job.tensor({Float, {count}, {0}}, {fromDouble(Float, value)});
    job.keep(stochasticRound(x, type, job.argument(UInt64, seed)));
    return valuesOf(type, job.run(harness)[0]);
}

} // namespace

TEST_CASE("Philox follows the logical index, whatever the layout, tiling and target", "[gpu][random]") {
    Harness harness(GENERATE(from_range(allTargets)));
    constexpr uint64_t seed = 0xFEDCBA9876543210, offset = 0xFFFFFFFF;
    for (int columns : {64, 67})
        for (bool isTransposed : {false, true}) {
            const TensorDescriptor layout(UInt32, {35, columns},
                                          isTransposed ? Dimensions{1, 35} : Dimensions{});
            Job job;
            const RandomSource source = philox(job.argument(UInt64, seed), job.argument(UInt64, offset));
            for (int draw = 0; draw < 2; ++draw)
                job.keep(randomBits(source), layout);
            std::vector<Codes> expected(2);
            for (uint64_t draw = 0; draw < 2; ++draw)
                for (size_t index = 0; index < layout.totalLogicalElements(); ++index)
                    expected[draw].push_back(philoxDraw(seed, offset + draw, index));
            CHECK(job.run(harness) == expected);
            CHECK(job.run(harness, {.waves = 1}) == expected);
            job.check(harness, false);
        }
}

TEST_CASE("The hash, uniform values and dropout have the interpreter's bits", "[gpu][random]") {
    Harness harness(GENERATE(from_range(allTargets)));
    Job job;
    const CommandValue x = job.tensor(Float, awkwardCodes(Float, 4096)),
                       seed = job.argument(UInt32, 0xC0FFEE);
    const RandomSource source = philox(job.argument(UInt64, 9));
    job.keep(roundingHash(x, seed));
    job.keep(stochasticRoundWithBits(x, FP8Fnuz, roundingHash(x, seed)));
    job.keep(stochasticRound(x, BF8, lfsr(seed, Operations::RandomNumberGenerator::SeedMode::PerThread)));
    job.keep(uniform(source));
    for (double probability : {0.0, 1e-30, 0.1, 1 - 0x1p-24, 1.0})
        job.keep(dropout(x, job.argument(Float, fromDouble(Float, probability)), source));
    job.check(harness);
}

TEST_CASE("Dropout keeps an element exactly where its uniform value reaches the probability",
          "[gpu][random]") {
    Harness harness(Target::Gfx942);
    // The first few draws as probabilities, with their neighbours.
    Codes chances;
    for (uint64_t index = 0; index < 192; ++index)
        chances.push_back(fromDouble(Float, (philoxDraw(3, 0, index) >> 8) * 0x1p-24) + index % 3 - 1);
    Job job;
    const CommandValue chance = job.tensor(Float, chances), seed = job.argument(UInt64, 3);
    job.keep(dropout(chance, chance, philox(seed)) != 0);
    const Codes isKept = job.run(harness)[0];
    for (size_t index = 0; index < isKept.size(); ++index)
        CHECK(isKept[index] == (index % 3 == 2 ? 0 : 1));
}

TEST_CASE("Uniform and normal values and dropout have their distributions", "[gpu][random]") {
    Harness harness(GENERATE(from_range(allTargets)));
    constexpr size_t count = 1 << 16;
    Job job;
    const CommandValue ones = job.tensor({Float, {count}, {0}}, {fromDouble(Float, 1)});
    const RandomSource source =
        philox(job.argument(UInt64, static_cast<uint64_t>(harness.device().target())));
    const CommandValue gaussian = normal(source);
    for (const CommandValue& value : {uniform(source), gaussian, gaussian * gaussian,
                                      cast(abs(gaussian) > 3, Float), dropout(ones, 0.25, source)})
        job.keep(value);
    const std::vector<Codes> results = job.run(harness);
    const double tail = std::erfc(3 / std::sqrt(2));
    checkIndependent(valuesOf(Float, results[0]), 0.5, 1.0 / 12);
    checkIndependent(valuesOf(Float, results[1]), 0, 1);
    checkIndependent(valuesOf(Float, results[2]), 1, 2);
    const Doubles isFar = valuesOf(Float, results[3]);
    CHECK(std::abs(std::reduce(isFar.begin(), isFar.end()) - tail * count) < 5 * std::sqrt(tail * count));
    checkIndependent(valuesOf(Float, results[4]), 1, 1.0 / 3);
}

TEST_CASE("Stochastic rounding is unbiased for every seed, and neighbours are independent", "[gpu][random]") {
    struct Case {
        DataType type;
        double low, step;
    };
    int number = 0;
    for (uint64_t seed : Codes{0, 1, 2, 0xFFFFFFFF, uint64_t{1} << 32, UINT64_MAX}) {
        Harness harness(allTargets.at(number++ % 3));
        for (const auto& [type, low, step] : {Case{BFloat16, 1, 0x1p-7},
                                              {Half, -3, 0x1p-9},
                                              {FP8, 20, 2},
                                              {FP8Fnuz, 0, 0x1p-10},
                                              {BF8, 1, 0.25},
                                              {FP6, 0.25, 0.125},
                                              {FP4, 4, 2}}) {
            const double fraction = number / 8.0;
            INFO(toString(type) << ", seed " << seed);
            checkIndependent(roundedCopies(harness, low + fraction * step, type, seed, 1 << 14),
                             low + fraction * step, fraction * (1 - fraction) * step * step);
        }
    }
}

TEST_CASE("With seed 0, a quarter of 2^20 copies of 1.125 become 1.5 in e2m1", "[gpu][random]") {
    Harness harness(GENERATE(from_range(allTargets)));
    constexpr int count = 1 << 20;
    const Doubles values = roundedCopies(harness, 1.125, FP4, 0, count);
    const auto up = std::count(values.begin(), values.end(), 1.5);
    CHECK(std::count(values.begin(), values.end(), 1.0) == count - up);
    CHECK(static_cast<double>(std::abs(up - count / 4)) < 5 * std::sqrt(count * 3.0 / 16));
}
