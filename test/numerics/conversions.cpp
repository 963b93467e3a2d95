// Conversions between all types, and MX dequantisation, to the host's bits on every target.
#include "job.hpp"

#include "support/hardware.hpp"

#include <roller/mx.hpp>

#include <cmath>

using namespace roller;
using namespace roller::test;
using enum DataType;

namespace {

std::vector<DataType> allTypes() {
    std::vector<DataType> types;
    for (int number = 0; number <= static_cast<int>(E5M3); ++number)
        types.push_back(static_cast<DataType>(number));
    return types;
}

const std::vector<std::pair<std::string, DataType>> tables{
    {"e4m3fn", FP8}, {"e5m2", BF8}, {"e4m3fnuz", FP8Fnuz}, {"e5m2fnuz", BF8Fnuz},
    {"e2m3", FP6},   {"e3m2", BF6}, {"e2m1", FP4},         {"e8m0", E8M0}};

Codes column(const std::vector<TableRow>& rows, const std::string& name) {
    Codes codes;
    for (const TableRow& row : rows)
        codes.push_back(std::stoull(row.at(name), nullptr, 16));
    return codes;
}

Codes withOneNan(DataType type, Codes codes) {
    for (uint64_t& code : codes)
        code = isNanCode(formatOf(type), code) ? formatOf(type).nanCode : code;
    return codes;
}

Codes floats(std::initializer_list<double> values) {
    Codes codes;
    for (double value : values)
        codes.push_back(fromDouble(Float, value));
    return codes;
}

void keepEveryConversion(Job& job, const CommandValue& x) {
    for (DataType to : allTypes()) {
        job.keep(cast(x, to));
        if (isFloat(to) && bitsOf(to) == 8)
            job.keep(castNonSaturating(x, to));
    }
}

} // namespace

TEST_CASE("Every type converts to every other", "[gpu][conversions]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (DataType from : allTypes()) {
        Job job;
        keepEveryConversion(
            job, job.tensor(from, bitsOf(from) <= 16 ? everyCode(from) : awkwardCodes(from, 2048)));
        job.check(harness);
    }
}

TEST_CASE("Single elements convert as groups do", "[gpu][conversions]") {
    // The first has no instruction for a narrow float, and the second has them all.
    Harness harness(GENERATE(Target::Gfx90a, Target::Gfx950));
    for (DataType from : allTypes()) {
        Codes codes = shuffled(bitsOf(from) <= 8 ? everyCode(from) : awkwardCodes(from, 0), 1);
        codes.resize(256);
        Job job;
        keepEveryConversion(job, job.tensor(from, codes));
        job.check(harness, false);
    }
}

TEST_CASE("Kernels give every row of the format tables", "[gpu][conversions]") {
    if (!haveHardwareData())
        return;
    Harness harness(GENERATE(from_range(allTargets)));
    for (const auto& [name, type] : tables) {
        INFO(name << " on " << toString(harness.device().target()));
        const auto decoded = hardwareTable("formats/" + name + ".decode.csv");
        Job decode;
        decode.keep(cast(decode.tensor(type, column(decoded, "code")), Float));
        CHECK(withOneNan(Float, decode.run(harness)[0]) == withOneNan(Float, column(decoded, "f32_bits")));

        // In two corners the tables follow their library's choices, and docs/numerics.md makes others.
        auto encoded = hardwareTable("formats/" + name + ".encode.csv");
        for (TableRow& row : encoded)
            if (const uint64_t input = column({row}, "f32_bits")[0];
                (row.at("kind") == "nan" && formatOf(type).specials == Specials::None) ||
                (type == E8M0 && input > 0x400000 && input < 0x600000))
                row["code"] = row["code_saturating"] = "0";
        Job encode;
        const CommandValue x = encode.tensor(Float, column(encoded, "f32_bits"));
        encode.keep(castNonSaturating(x, type));
        encode.keep(cast(x, type));
        const std::vector<Codes> results = encode.run(harness);
        CHECK(withOneNan(type, results[0]) == withOneNan(type, column(encoded, "code")));
        if (type != E8M0)
            CHECK(withOneNan(type, results[1]) == withOneNan(type, column(encoded, "code_saturating")));
    }
}

TEST_CASE("FP8 values that broke other generators", "[gpu][conversions]") {
    Harness harness(GENERATE(from_range(allTargets)));
    const auto converted = [&](DataType from, const Codes& codes, DataType to, auto convert) {
        Job job;
        job.keep(convert(job.tensor(from, codes), to));
        return withOneNan(to, job.run(harness)[0]);
    };
    const double nan = std::nan("");
    CHECK(converted(FP8Fnuz, {0x80, 0x7F}, Float, cast) == floats({nan, 240}));
    CHECK(converted(BF8Fnuz, {0x80, 0x7F}, Float, cast) == floats({nan, 57344}));
    CHECK(converted(FP8, {0x80, 0x7E, 0x7F, 0x38}, Float, cast) == floats({-0.0, 448, nan, 1}));
    CHECK(converted(E8M0, {0, 127, 255}, Float, cast) == floats({0x1p-127, 1, nan}));
    const Codes large = floats({448, 464, 465, 1000, HUGE_VAL, -HUGE_VAL, nan});
    CHECK(converted(Float, large, FP8, cast) == Codes{0x7E, 0x7E, 0x7E, 0x7E, 0x7E, 0xFE, 0x7F});
    CHECK(converted(Float, large, FP8, castNonSaturating) == Codes{0x7E, 0x7E, 0x7F, 0x7F, 0x7F, 0x7F, 0x7F});

    // Every tie from 1 to 2, and every eighth of a step: rounding ties up would leave a sixteenth of a step.
    Codes inputs;
    for (uint64_t code = 0x3F800000; code < 0x40000000; code += 0x2000)
        inputs.push_back(code);
    const Codes rounded = converted(Float, inputs, BFloat16, cast);
    double total = 0;
    for (size_t at = 0; at < inputs.size(); ++at)
        total += toDouble(BFloat16, rounded[at]) - toDouble(Float, inputs[at]);
    CHECK(total == 0);
}

TEST_CASE("Stochastic rounding gives the host's bits", "[gpu][conversions]") {
    Harness harness(GENERATE(from_range(allTargets)));
    const Codes values = awkwardCodes(Float, 4096);
    Codes bits = shuffled(awkwardCodes(UInt32, values.size()), 1);
    bits.resize(values.size());
    Job job;
    const CommandValue x = job.tensor(Float, values), edges = job.tensor(UInt32, bits);
    for (const CommandValue& random : {edges, ~edges, randomBits(philox(job.argument(UInt64, 5)))})
        for (DataType to : {BFloat16, Half, FP8, BF8, FP8Fnuz, BF8Fnuz, FP6, BF6, FP4})
            job.keep(stochasticRoundWithBits(x, to, random));
    job.check(harness);
}

TEST_CASE("Every element dequantises under every scale", "[gpu][mx]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (DataType element : {FP4, FP6, BF6, FP8, BF8})
        for (DataType scale : {E8M0, FP8, E5M3})
            for (int block : {16, 32}) {
                const int columns = std::max(32, 1 << bitsOf(element));
                Codes data, scales;
                for (int at = 0; at < 256 * columns; ++at) {
                    data.push_back(at & valueMask(element));
                    if (at % block == 0) // Neighbouring blocks differ.
                        scales.push_back((at / columns + at % columns / block * 37) % 256);
                }
                // One output a kernel: a second would keep the steps that the first fuses.
                for (DataType to : {Float, BFloat16, Half}) {
                    Job job;
                    const CommandValue x = job.tensor({element, {256, columns}}, data);
                    job.keep(cast(
                        dequantize(x, job.tensor({scale, {256, columns / block}}, scales), 1, block), to));
                    job.check(harness);
                }
            }
}

TEST_CASE("Kernels dequantise what the host library quantises", "[gpu][mx]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (DataType element : {FP4, FP6, BF8}) {
        const mx::Matrix matrix = mx::generate({element}, 5, 77, 3);
        const auto codesOf = [](const TensorDescriptor& layout, const std::vector<std::byte>& bytes) {
            const auto codes = mx::unpack(layout.dataType(), bytes, layout.totalLogicalElements());
            return Codes(codes.begin(), codes.end());
        };
        Job job;
        const CommandValue x = job.tensor(matrix.dataLayout(), codesOf(matrix.dataLayout(), matrix.data));
        job.keep(dequantize(x, job.tensor(matrix.scaleLayout(), codesOf(matrix.scaleLayout(), matrix.scales)),
                            1, 32));
        Codes expected;
        for (float value : mx::decode(matrix))
            expected.push_back(fromDouble(Float, value));
        CHECK(job.run(harness)[0] == expected);
    }
}
