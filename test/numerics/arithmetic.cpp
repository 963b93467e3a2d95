// Division and the other exact operations against the interpreter, and the functions against their bounds.
#include "job.hpp"

#include "lib/integers.hpp"

#include <bit>
#include <cmath>
#include <iostream>
#include <numbers>
#include <random>

using namespace roller;
using namespace roller::test;
using enum DataType;

namespace {

struct Function {
    const char* name;
    CommandValue (*build)(const CommandValue&);
    double (*exact)(double);
    double bound; ///< in ulps, as in docs/numerics.md
};

const std::array functions{
    Function{"rsqrt", rsqrt, [](double x) { return 1 / std::sqrt(x); }, 1},
    Function{"exp2", exp2, [](double x) { return std::exp2(x); }, 1},
    Function{"exp", exp, [](double x) { return std::exp(x); }, 2},
    Function{"log", log, [](double x) { return std::log(x); }, 2.5},
    Function{"tanh", tanh, [](double x) { return std::tanh(x); }, 2.5},
    Function{"erf", erf, [](double x) { return std::erf(x); }, 1.5},
    Function{"sigmoid", sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 5},
    Function{"silu", silu, [](double x) { return x / (1 + std::exp(-x)); }, 6},
    Function{"gelu", gelu, [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }, 9.5},
    Function{
        "cos2Pi", cos2Pi,
        [](double x) { return std::sin(2 * std::numbers::pi * (0.25 - std::abs(std::remainder(x, 1)))); }, 3},
};

/// Infinite for a wrong NaN or sign. An infinity counts as the first number past the largest.
double ulpsOff(DataType type, uint64_t code, double exact) {
    const FloatFormat& format = formatOf(type);
    const double limit = std::ldexp(1, format.maxExponent() + 1), value = toDouble(type, code);
    if (std::isnan(value) || std::isnan(exact))
        return std::isnan(value) == std::isnan(exact) ? 0 : HUGE_VAL;
    if (std::signbit(value) != std::signbit(exact) || (std::isinf(exact) && value != exact))
        return HUGE_VAL;
    const int exponent = std::clamp(std::ilogb(exact), format.minExponent(), format.maxExponent());
    return std::ldexp(std::abs(std::clamp(value, -limit, limit) - std::clamp(exact, -limit, limit)),
                      format.mantissaBits - exponent);
}

/// The worst error of each function, and where it is.
std::vector<std::pair<double, double>> measure(Harness& harness, DataType type, const Codes& inputs) {
    Job job;
    const CommandValue x = job.tensor(type, inputs);
    for (const Function& function : functions)
        job.keep(function.build(x));
    const std::vector<Codes> results = job.run(harness);
    std::vector<std::pair<double, double>> worst(functions.size());
    for (size_t at = 0; at < inputs.size(); ++at) {
        const double input = toDouble(type, inputs[at]);
        for (size_t number = 0; number < functions.size(); ++number)
            if (const double error = ulpsOff(type, results[number][at], functions[number].exact(input));
                error > worst[number].first)
                worst[number] = {error, input};
    }
    return worst;
}

} // namespace

TEST_CASE("The functions of f32 keep their bounds over the whole range", "[gpu][functions]") {
    std::vector<double> largest(functions.size());
    const std::vector<uint64_t> rounds = propertySeeds(3);
    for (uint64_t round : rounds) {
        Harness harness(allTargets.at(round % 3));
        Codes inputs = awkwardCodes(Float, 1 << 14, round);
        std::mt19937_64 random(round);
        for (double reach : {1.0, 4.0, 16.0, 160.0})
            for (int at = 0; at < 1 << 14; ++at)
                inputs.push_back(fromDouble(Float, std::uniform_real_distribution(-reach, reach)(random)));
        const auto worst = measure(harness, Float, inputs);
        for (size_t number = 0; number < functions.size(); ++number) {
            INFO(functions[number].name << " at " << worst[number].second);
            CHECK(worst[number].first <= functions[number].bound);
            largest[number] = std::max(largest[number], worst[number].first);
        }
    }
    for (size_t number = 0; number < functions.size() && rounds.size() > 3; ++number)
        std::cout << functions[number].name << ": " << largest[number] << " ulp\n";
}

TEST_CASE("approxExp2 is within 2 ulp, and has no subnormal results", "[gpu][functions]") {
    Harness harness(GENERATE(from_range(allTargets)));
    Codes inputs{fromDouble(Float, -HUGE_VAL), fromDouble(Float, 0)};
    for (int step = 0; step < 4000; ++step)
        inputs.push_back(fromDouble(Float, -150 + step * 0.069));
    Job job;
    job.keep(approxExp2(job.tensor(Float, inputs)));
    const Codes results = job.run(harness)[0];
    size_t wrong = 0;
    for (size_t at = 0; at < inputs.size(); ++at) {
        const double x = toDouble(Float, inputs[at]), expected = x < -126 ? 0 : std::exp2(x);
        wrong += std::abs(toDouble(Float, results[at]) - expected) <= expected * 0x1p-22 ? 0 : 1;
    }
    CHECK(wrong == 0);
}

TEST_CASE("The functions of 16-bit floats add only their one rounding", "[gpu][functions]") {
    for (const auto& [type, target] : {std::pair(Half, Target::Gfx90a), {BFloat16, Target::Gfx950}}) {
        Harness harness(target);
        const auto worst = measure(harness, type, everyCode(type));
        for (size_t number = 0; number < functions.size(); ++number) {
            INFO(toString(type) << ' ' << functions[number].name << " at " << worst[number].second);
            CHECK(worst[number].first <= 0.502);
        }
    }
}

TEST_CASE("Bounded functions stay in their ranges, and meet their exact values", "[gpu][functions]") {
    Harness harness(Target::Gfx942);
    Codes inputs;
    for (int at = 0; at < 1 << 14; ++at)
        inputs.insert(inputs.end(), {fromDouble(Float, at * 0x1p-26), fromDouble(Float, at * 0x1p-9)});
    Job job;
    const CommandValue x = job.tensor(Float, inputs);
    for (const CommandValue& value : {cos2Pi(x), sigmoid(x), tanh(x), erf(x), exp(-x)})
        job.keep(value);
    for (const Codes& result : job.run(harness))
        CHECK(toDouble(Float, *std::ranges::max_element(
                                  result, {}, [](uint64_t code) { return code & 0x7FFFFFFF; })) == 1);
}

TEST_CASE("Float arithmetic is correctly rounded", "[gpu][arithmetic]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (DataType type : {Double, Float, Half, BFloat16})
        for (uint64_t round : propertySeeds(1)) {
            const Codes codes = awkwardCodes(type, 1 << 14, round);
            Job job;
            const CommandValue a = job.tensor(type, codes), b = job.tensor(type, shuffled(codes, 1)),
                               c = job.tensor(type, shuffled(codes, 2));
            const CommandValue scalar = job.argument(type, fromDouble(type, 3));
            for (const CommandValue& value :
                 {a + b, a - b, a * b, a / b, a / scalar, 1 / a, sqrt(a), sqrt(a * a), fma(a, b, c),
                  fma(a, scalar, c), fma(a, b, -(a * b)), abs(a) - 2})
                job.keep(value);
            job.check(harness);
        }
}

TEST_CASE("Integer division is exact, however the divisor is known", "[gpu][division]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (DataType type : {UInt8, Int8, UInt16, Int16, UInt32, Int32, UInt64, Int64}) {
        const Codes codes = awkwardCodes(type, 2048 * propertySeeds(1).size());
        const uint64_t top = uint64_t{1} << (bitsOf(type) - 1), mask = valueMask(type);
        Job job;
        const CommandValue a = job.tensor(type, codes), b = job.tensor(type, shuffled(codes, 1));
        // Multiples of the divisor and their neighbours are where an estimate goes wrong.
        for (const CommandValue& dividend : {a, a - a % b, a - a % b - 1})
            job.keep(dividend / b);
        job.keep(a % b);
        job.check(harness);

        for (bool isConstant : {true, false}) {
            Job known;
            const CommandValue n = known.tensor(type, codes);
            for (uint64_t bits :
                 Codes{0, 1, 2, 3, 7, 10, 641, top - 1, top, top + 1, mask - 6, mask, codes.back()}) {
                const CommandValue d =
                    isConstant ? known.constant(type, {type, bits & mask}) : known.argument(type, bits);
                known.keep(n / d);
                known.keep((n - n % d - 1) % d);
            }
            known.check(harness);
        }
    }
}

TEST_CASE("A divisor that is known by the launch needs no reciprocal", "[division]") {
    const auto simulator = makeSimulator(Target::Gfx942);
    Harness harness(simulator);
    for (DataType type : {Int16, UInt32, Int32, UInt64, Int64}) {
        Job job;
        const CommandValue n = job.tensor(type, awkwardCodes(type, 0));
        job.keep(n / job.argument(type, 7) + n % 1000);
        job.check(harness);
    }
    CHECK(simulator->counters().opcodes.contains("v_mad_u64_u32"));
    CHECK_FALSE(simulator->counters().opcodes.contains("v_rcp_f64"));
}
