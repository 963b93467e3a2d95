// The number formats against the hardware tables, the processor and Random123; and the MX library.
#include "helpers.hpp"
#include "support/hardware.hpp"

#include "lib/formats/convert.hpp"
#include "lib/formats/random.hpp"
#include "lib/formats/type_names.hpp"

#include <roller/mx.hpp>

#include <Random123/philox.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>

using namespace roller;
using namespace roller::test;
using enum DataType;

namespace {

const std::map<std::string, DataType> tables{{"e2m1", FP4},   {"e2m3", FP6},         {"e3m2", BF6},
                                             {"e4m3fn", FP8}, {"e4m3fnuz", FP8Fnuz}, {"e5m2", BF8},
                                             {"e8m0", E8M0},  {"e5m2fnuz", BF8Fnuz}, {"e5m3-scale", E5M3}};

uint32_t hex(const std::string& text) {
    return std::stoul(text, nullptr, 16);
}

uint32_t floatBits(double value) {
    return std::bit_cast<uint32_t>(static_cast<float>(value));
}

} // namespace

TEST_CASE("Every code decodes as its table says", "[formats]") {
    if (!haveHardwareData())
        return;
    for (const auto& [name, type] : tables) {
        const auto rows = hardwareTable("formats/" + name + ".decode.csv");
        CHECK(rows.size() == 1U << bitsOf(type));
        for (const TableRow& row : rows) {
            INFO(name << ' ' << row.at("code"));
            const double value = decodeFloat(formatOf(type), hex(row.at("code")));
            CHECK(std::isnan(value) == (row.at("class") == "nan"));
            CHECK((std::isnan(value) || floatBits(value) == hex(row.at("f32_bits"))));
        }
    }
}

TEST_CASE("Every row of the encode tables gives its code", "[formats]") {
    if (!haveHardwareData())
        return;
    for (const auto& [name, type] : tables) {
        if (type == E5M3)
            continue;
        for (const TableRow& row : hardwareTable("formats/" + name + ".encode.csv")) {
            INFO(name << ' ' << row.at("f32_bits"));
            const uint32_t input = hex(row.at("f32_bits"));
            // The tables follow a library that gives NaN a signed zero where there is no NaN, and that rounds
            // everything just above 2^-127 up in E8M0. roller gives +0, and the nearest code.
            const bool isZero = (row.at("kind") == "nan" && formatOf(type).specials == Specials::None) ||
                                (type == E8M0 && input > 0x400000 && input < 0x600000);
            CHECK(convertBits(Float, type, input, Overflow::NonSaturate) ==
                  (isZero ? 0 : hex(row.at("code"))));
            if (type != E8M0)
                CHECK(convertBits(Float, type, input) == (isZero ? 0 : hex(row.at("code_saturating"))));
        }
    }
}

TEST_CASE("Every code of 16 bits or fewer round-trips, and ties go to even", "[formats]") {
    for (const FloatFormat& format : floatFormats) {
        if (format.bits() > 16)
            continue;
        INFO(toString(format.type));
        const auto encode = [&](double value) { return encodeFloat(format, value, Overflow::NonSaturate); };
        int wrong = 0;
        for (uint64_t code = 0; code < 1U << format.bits(); ++code) {
            const double value = decodeFloat(format, code);
            wrong += std::isnan(value) ? !isNanCode(format, encode(value)) : encode(value) != code;
            if (code >= format.largestCode)
                continue;
            const double tie = (value + decodeFloat(format, code + 1)) / 2;
            wrong += encode(tie) != code + (format.type == E8M0 ? 1 : code % 2);
            wrong += encode(std::nextafter(tie, 0)) != code;
            wrong += encode(std::nextafter(tie, HUGE_VAL)) != code + 1;
        }
        CHECK(wrong == 0);
    }
}

TEST_CASE("Conversions agree with the processor's", "[formats]") {
    std::mt19937_64 engine(1);
    int wrong = 0;
    for (int i = 0; i < 50000; ++i) {
        const uint64_t bits = engine() >> i % 64;
        const auto negative = static_cast<int64_t>(-bits);
        const double value = std::ldexp(static_cast<double>(negative), i % 401 - 230);
        wrong += convertBits(UInt64, Float, bits) != std::bit_cast<uint32_t>(static_cast<float>(bits));
        wrong +=
            convertBits(Int64, Double, negative) != std::bit_cast<uint64_t>(static_cast<double>(negative));
        wrong += fromDouble(Float, value) != floatBits(value);
        wrong += toDouble(Float, floatBits(value)) != static_cast<float>(value);
        wrong += fromDouble(Double, value * 0x1p-900) != std::bit_cast<uint64_t>(value * 0x1p-900);
        wrong += floatBits(toDouble(BFloat16, i % 0x7f81)) != static_cast<uint32_t>(i % 0x7f81) << 16;
    }
    CHECK(wrong == 0);
}

TEST_CASE("The corners of conversion", "[formats]") {
    const auto through = [](DataType type, double value) { return toDouble(type, fromDouble(type, value)); };
    CHECK(fromDouble(Half, 65519) == 0x7bff);
    CHECK(fromDouble(Half, 65520) == 0x7c00);
    CHECK(fromDouble(Half, 0x1p-24) == 1);
    CHECK(through(FP8, 1000) == 448);
    CHECK(through(Int4, -9.5) == -8);
    CHECK(through(Int8, -127.9) == -127);
    CHECK(through(UInt8, -3) == 0);
    CHECK(through(Int32, NAN) == 0);
    CHECK(through(Bool, NAN) == 1);
    CHECK(through(Bool, -0.0) == 0);
    CHECK(fromDouble(Int64, 0x1p63) == INT64_MAX);
    CHECK(fromDouble(Int64, -HUGE_VAL) == uint64_t{1} << 63);
    CHECK(fromDouble(UInt64, 0x1p64 - 2048) == UINT64_MAX - 2047);
    CHECK(convertBits(Int8, UInt32, 0xfe) == 0xfffffffe);
    CHECK(convertBits(Int32, Int4, 0x19) == 9);
    CHECK(convertBits(Int32, Bool, 0x100) == 1);
    // Rounding through f32 or f64 first would make each of these a tie.
    CHECK(fromDouble(BFloat16, 1 + 0x1p-8 + 0x1p-40) == 0x3f81);
    CHECK(convertBits(UInt64, BFloat16, 0x8080000000000001) == 0x5f01);

    for (DataType type : {E8M0, E5M3}) {
        CHECK(fromDouble(type, -1) == 0);
        CHECK(fromDouble(type, -0.0) == 0);
        CHECK(fromDouble(type, HUGE_VAL) == 0xfe);
        CHECK(fromDouble(type, -NAN) == 0xff);
        CHECK(encodeFloat(formatOf(type), -1e-30, Overflow::NonSaturate) == 0xff);
    }
}

TEST_CASE("Stochastic rounding adds the top random bits and truncates", "[formats]") {
    std::mt19937 engine(2);
    int wrong = 0;
    for (int i = 0; i < 20000; ++i) {
        const auto bits = static_cast<uint32_t>(engine() % 0x7f800000);
        const auto random = static_cast<uint32_t>(engine());
        const auto rounded = [&](DataType type, uint32_t input) {
            return encodeStochastic(formatOf(type), std::bit_cast<float>(input), random,
                                    defaultOverflow(formatOf(type)));
        };
        wrong += rounded(BFloat16, bits) != (bits + (random >> 16)) >> 16;
        const uint32_t nearOne = 0xbf800000 | (bits & 0x7fffff);
        wrong += toDouble(FP8, rounded(FP8, nearOne)) !=
                 std::bit_cast<float>((nearOne + (random >> 12)) >> 20 << 20);
    }
    CHECK(wrong == 0);

    const auto fp4 = [](double value, uint32_t random) {
        return encodeStochastic(formatOf(FP4), value, random, Overflow::Saturate);
    };
    CHECK(fp4(0.125, 0xbfffffff) == 0);
    CHECK(fp4(0.125, 0xc0000000) == 1);
    CHECK(fp4(0x1p-33, UINT32_MAX) == 1);
    CHECK(fp4(0x1p-34, UINT32_MAX) == 0);
    CHECK(fp4(-7, UINT32_MAX) == 0xf);
}

TEST_CASE("Philox agrees with Random123", "[formats]") {
    std::mt19937_64 engine(3);
    for (int i = 0; i < 200; ++i) {
        const uint64_t seed = i == 0 ? 0 : engine();
        const uint64_t offset = engine();
        const uint64_t index = engine() >> i % 64;
        const auto counter = std::bit_cast<philox4x32_ctr_t>(std::array{index / 4, offset});
        CHECK(philoxDraw(seed, offset, index) ==
              philox4x32(counter, std::bit_cast<philox4x32_key_t>(seed)).v[index % 4]);
    }
}

TEST_CASE("Types are read as people write them", "[formats]") {
    for (DataType type : allDataTypes)
        CHECK(parseDataType(toString(type)) == type);
    CHECK(parseDataType("BF16") == BFloat16);
    CHECK(parseDataType("float8_e4m3fn") == FP8);
    CHECK(parseDataType("FP8_E5M2_FNUZ") == BF8Fnuz);
    CHECK(parseDataType("uint8_t") == UInt8);
    CHECK_REFUSED(RequestError, parseDataType(""), "the types are bool, i4");
    CHECK(mx::parseFormat("MXBF6")->element == BF6);
    CHECK_FALSE(mx::parseFormat("f16"));
    CHECK_REFUSED(ArgumentError, mx::parseFormat("mxf16"), "mxfp4");
}

TEST_CASE("Narrow elements pack from bit 0 and leave their neighbours alone", "[formats]") {
    const std::vector<uint8_t> codes{0x01, 0x22, 0x3f, 0x10, 0x2a};
    std::vector<std::byte> packed = mx::pack(FP6, codes);
    CHECK(mx::unpack(UInt8, packed, packed.size()) == std::vector<uint8_t>{0x81, 0xf8, 0x43, 0x2a});
    writeBits(FP6, packed.data(), 2, 0xc0);
    CHECK(mx::unpack(FP6, packed, 5) == std::vector<uint8_t>{0x01, 0x22, 0x00, 0x10, 0x2a});
    CHECK_REFUSED(ArgumentError, mx::pack(FP4, codes), "code 1 is 0x22");
    CHECK_REFUSED(ArgumentError, mx::unpack(FP6, packed, 6), "take 5 bytes");
}

namespace {

/// Searches the scale's codes for the one that the rule describes.
uint64_t referenceScale(mx::Format format, mx::ScaleRule rule, double largest) {
    const FloatFormat& scale = formatOf(format.scale);
    const double top = toDouble(format.element, formatOf(format.element).largestCode);
    const uint64_t smallest = format.scale == E8M0 ? 0 : 1;
    if (!std::isfinite(largest))
        return scale.nanCode;
    if (rule == mx::ScaleRule::Nearest)
        return std::max(fromDouble(format.scale, largest / top), smallest);
    uint64_t best = smallest;
    for (uint64_t code = smallest; code <= scale.largestCode; ++code) {
        const double value = toDouble(format.scale, code);
        if (rule == mx::ScaleRule::RoundUp && (value * top >= largest || code == scale.largestCode))
            return code;
        if (value == std::exp2(std::logb(value)) && std::logb(value) <= std::logb(largest) - std::logb(top))
            best = code;
    }
    return best;
}

int wrongCodes(const mx::Matrix& matrix, const std::vector<float>& values,
               const mx::QuantizeOptions& options) {
    const mx::Format format = matrix.format;
    int wrong = 0;
    int64_t block = 0;
    for (int64_t first = 0; first < std::ssize(values); ++block) {
        const int64_t end = std::min(first + format.block, (first / matrix.columns + 1) * matrix.columns);
        double largest = 0;
        for (int64_t i = first; i < end; ++i)
            largest = std::isnan(values[i]) ? HUGE_VAL : std::max<double>(largest, std::abs(values[i]));
        const uint64_t scale = referenceScale(format, options.rule, largest);
        wrong += readBits(format.scale, matrix.scales.data(), block) != scale;
        for (; first < end; ++first) {
            const double exact = values[first] / toDouble(format.scale, scale);
            uint64_t code = fromDouble(format.element, exact);
            if (const auto random = options.stochastic)
                code = encodeStochastic(formatOf(format.element), static_cast<float>(exact),
                                        philoxDraw(random->seed, random->offset, first), Overflow::Saturate);
            wrong += readBits(format.element, matrix.data.data(), first) != (std::isnan(exact) ? 0 : code);
        }
    }
    return wrong;
}

/// Runs of one magnitude, from f32's subnormals to its largest, with ties, zeros and a few specials.
std::vector<float> awkwardValues(size_t count, std::mt19937& engine) {
    std::vector<float> values(count);
    int exponent = 0;
    for (size_t i = 0; i < count; ++i) {
        if (i % 70 == 0)
            exponent = static_cast<int>(i % 3 == 0 ? engine() % 270 : 140 + engine() % 24) - 165;
        const auto significand = static_cast<float>(static_cast<int32_t>(engine()) >> (i % 2 == 0 ? 8 : 26));
        values[i] = std::ldexp(significand, exponent + (i % 2 == 0 ? 0 : 18) -
                                                (i % 5 == 0 ? static_cast<int>(i % 30) : 0));
    }
    std::fill_n(values.begin() + 100, 70, -0.0F);
    values[200] = NAN;
    values[300] = -HUGE_VALF;
    values[400] = std::numeric_limits<float>::max();
    return values;
}

} // namespace

TEST_CASE("The quantiser agrees with the scalar conversions", "[mx]") {
    std::mt19937 engine(4);
    for (DataType element : {FP4, FP6, BF6, FP8, BF8})
        for (DataType scale : {E8M0, FP8, E5M3})
            for (mx::ScaleRule rule : {mx::ScaleRule::Ocp, mx::ScaleRule::RoundUp, mx::ScaleRule::Nearest})
                for (const auto stochastic :
                     {std::optional<mx::Stochastic>(), std::optional(mx::Stochastic{~0ULL / 3, 7})}) {
                    const mx::Format format{element, scale, engine() % 2 == 0 ? 16 : 32};
                    const int64_t columns = std::array{7, 33, 160, 931, 2100}[engine() % 5];
                    const int64_t rows = 2100 / columns + 1;
                    INFO(toString(element)
                         << ' ' << toString(scale) << ' ' << static_cast<int>(rule) << ' ' << columns);
                    const std::vector<float> values = awkwardValues(rows * columns, engine);
                    const mx::QuantizeOptions options{rule, stochastic};
                    CHECK(wrongCodes(mx::quantize(values, rows, columns, format, options), values, options) ==
                          0);
                }
}

TEST_CASE("MX blocks by hand", "[mx]") {
    const std::vector<float> values{7, -1.25F, 0.25F};
    const mx::Matrix ocp = mx::quantize(values, 1, 3, {FP4});
    CHECK(ocp.scales == std::vector{std::byte{127}});
    CHECK(mx::decode(ocp) == std::vector<float>{6, -1, 0});
    CHECK(mx::decode(mx::quantize(values, 1, 3, {FP4}, {mx::ScaleRule::RoundUp})) ==
          std::vector<float>{8, -1, 0});

    mx::Matrix smallest({FP8}, 1, 1);
    writeElement(FP8, smallest.data.data(), 0, 2);
    CHECK(mx::decode(smallest)[0] == 0x1p-126F);
    CHECK(mx::decode(mx::quantize({}, 5, 0, {FP6})).empty());

    CHECK_REFUSED(ArgumentError, mx::quantize(values, 2, 2, {FP4}), "3 values");
    CHECK_REFUSED(ArgumentError, mx::quantize(values, 1, 3, {FP4, E8M0, 0}), "16 or 32");
    CHECK_REFUSED(ArgumentError, mx::quantize(values, 1, 3, {Half}), "e4m3, e5m2, e2m3, e3m2, e2m1");
    smallest.columns = 9;
    CHECK_REFUSED(ArgumentError, mx::decode(smallest), "needs 9 bytes");
}

TEST_CASE("Quantising on several threads gives the same bytes", "[mx]") {
    std::mt19937 engine(5);
    const std::vector<float> values = awkwardValues(931 * 150, engine);
    const mx::QuantizeOptions options{.stochastic = mx::Stochastic{}, .threads = 3};
    CHECK(wrongCodes(mx::quantize(values, 150, 931, {FP6}, options), values, options) == 0);
}

TEST_CASE("Decoding a view agrees with dequantize", "[mx]") {
    for (mx::Pattern pattern : {mx::Pattern::Uniform, mx::Pattern::Normal, mx::Pattern::Codes}) {
        const mx::Matrix matrix = mx::generate({FP6, E5M3, 16}, 3, 37, 6, pattern);
        CHECK(matrix.data != mx::generate(matrix.format, 3, 37, 7, pattern).data);
        const mx::View transposed{
            {FP6, {37, 3}, {1, 37}}, matrix.data.data(), {E5M3, {3, 3}, {1, 3}}, matrix.scales.data(), 0, 16};
        const std::vector<float> decoded = mx::decode(transposed);

        HostJob job;
        const auto data = job.tensor(FP6, {3, 37}, readTensor(matrix.dataLayout(), matrix.data.data()));
        const auto scales = job.tensor(E5M3, {3, 3}, readTensor(matrix.scaleLayout(), matrix.scales.data()));
        CHECK(job.run(transpose(dequantize(data, scales, -1, 16)), {37, 3}) ==
              Doubles(decoded.begin(), decoded.end()));
    }
}

TEST_CASE("A dump has the bytes and the values", "[mx]") {
    const auto folder =
        std::filesystem::temp_directory_path() / ("roller-mx-" + std::to_string(std::random_device()()));
    const std::string prefix = folder / "a";
    const mx::Matrix matrix = mx::quantize(std::vector<float>{6, -1, 0, 12}, 2, 2, {FP4});
    CHECK_REFUSED(RequestError, mx::dump(matrix, prefix), "a_data_bytes.txt': No such file");

    std::filesystem::create_directory(folder);
    mx::dump(matrix, prefix);
    const auto text = [&](const std::string& suffix) {
        std::ifstream file(prefix + suffix);
        return std::string(std::istreambuf_iterator<char>(file), {});
    };
    CHECK(text("_data_bytes.txt") == "0x00000000 0xa7\n0x00000001 0x70\n");
    CHECK(text("_scale_bytes.txt") == "0x00000000 0x7f\n0x00000001 0x80\n");
    CHECK(text("_scale_float.txt") == "0 1.000000000e+00\n1 2.000000000e+00\n");
    CHECK(text("_data_float.txt") == "6.000000000e+00 -1.000000000e+00\n0.000000000e+00 1.200000000e+01\n");
    std::filesystem::remove_all(folder);
}
