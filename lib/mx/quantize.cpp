// The quantiser. It cuts the matrix into windows of consecutive elements, whatever the rows, so that every
// loop but the choice of scales has a fixed length and no branch, and vectorises. A window packs to whole
// bytes, so threads share none. A block that straddles two windows has its scale worked out by both.
#include <roller/mx.hpp>

#include "lib/fail.hpp"
#include "lib/formats/format.hpp"
#include "lib/formats/random.hpp"
#include "lib/host_loops.hpp"
#include "lib/mx/checks.hpp"

#include <roller/elements.hpp>

#include <bit>
#include <cmath>
#include <cstring>

namespace roller::mx {
namespace {

constexpr int64_t windowSize = 1024;
constexpr int64_t windowsPerTask = 64;
constexpr int64_t maxBlock = 32;

constexpr int32_t magnitudeMask = 0x7fffffff;
constexpr int32_t exponentMask = 0x7f800000;
constexpr int floatMantissaBits = 23;
constexpr int floatBias = 127;

template <class T>
using PerElement = std::array<T, windowSize>;

int32_t toBits(float value) {
    return std::bit_cast<int32_t>(value);
}

float toFloat(int32_t bits) {
    return std::bit_cast<float>(bits);
}

/// As bits, which order like magnitudes and put infinity and NaN last.
int32_t largestMagnitude(std::span<const float> values) {
    const auto largestOf = [](auto range) {
        int32_t largest = 0;
        for (float value : range)
            largest = std::max(largest, toBits(value) & magnitudeMask);
        return largest;
    };
    // A fixed length lets the compiler vectorise.
    if (values.size() == 32)
        return largestOf(values.first<32>());
    return values.size() == 16 ? largestOf(values.first<16>()) : largestOf(values);
}

class ScaleChooser {
public:
    ScaleChooser(Format format, ScaleRule rule)
        : scale_(formatOf(format.scale)), rule_(rule), smallestCode_(scale_.hasSubnormals ? 1 : 0),
          largestElement_(decodeFloat(formatOf(format.element), formatOf(format.element).largestCode)),
          inverseTopBinade_(std::ldexp(1.0, -formatOf(format.element).maxExponent())),
          largestPowerOfTwo_(std::ldexp(1.0, scale_.maxExponent())) {
        for (size_t code = 0; code < values_.size(); ++code)
            values_[code] = static_cast<float>(decodeFloat(scale_, code));
    }

    uint64_t codeFor(int32_t largestBits) const {
        if (largestBits >= exponentMask)
            return scale_.nanCode;
        const double largest = toFloat(largestBits);
        // A subnormal `largest` has no exponent bits, but it needs the smallest scale anyway.
        const double wanted =
            rule_ == ScaleRule::Ocp
                ? std::min(toFloat(largestBits & exponentMask) * inverseTopBinade_, largestPowerOfTwo_)
                : largest / largestElement_;
        const uint64_t code = std::max(encodeFloat(scale_, wanted, Overflow::Saturate), smallestCode_);
        const bool saturates = values_[code] * largestElement_ < largest;
        return std::min(code + (rule_ == ScaleRule::RoundUp && saturates ? 1 : 0), scale_.largestCode);
    }

    float valueOf(uint64_t code) const { return values_[code]; }

private:
    const FloatFormat& scale_;
    ScaleRule rule_;
    uint64_t smallestCode_;
    double largestElement_;
    double inverseTopBinade_;
    double largestPowerOfTwo_;
    std::array<float, 256> values_{};
};

struct Window {
    PerElement<float> values;
    std::array<float, windowSize + maxBlock> scales; ///< with room to fill a whole block past the end
    PerElement<uint32_t> random;
    PerElement<uint8_t> codes;
};

/// `encodeFloat` and `encodeStochastic`, saturating, without branches. A NaN gives 0.
template <bool IsStochastic>
void encodeElements(Window& window, const FloatFormat& format) {
    const int dropped = floatMantissaBits - format.mantissaBits;
    const int signShift = format.magnitudeBits();
    const int32_t largest = toBits(static_cast<float>(decodeFloat(format, format.largestCode)));
    const int32_t lowestBinade = (format.minExponent() + floatBias) << floatMantissaBits;
    // Less a binade's bits, these are the bits of 1 / (the spacing of the format's values in that binade).
    const uint32_t inverseSpacing = static_cast<uint32_t>(2 * floatBias + format.mantissaBits)
                                    << floatMantissaBits;

    for (int64_t i = 0; i < windowSize; ++i) {
        const int32_t quotient = toBits(window.values[i] / window.scales[i]);
        const int32_t magnitude = std::min(quotient & magnitudeMask, largest);
        const int32_t binade = std::max(magnitude & exponentMask, lowestBinade);
        const float steps = toFloat(magnitude) * std::bit_cast<float>(inverseSpacing - binade);
        int32_t rounded = 0;
        if constexpr (IsStochastic) {
            // 32 bits of the fraction, in halves, since vectors convert only to signed integers.
            const auto high = static_cast<int32_t>(steps * 0x1p16F);
            const auto low = static_cast<int32_t>((steps * 0x1p16F - static_cast<float>(high)) * 0x1p16F);
            const uint32_t fraction = static_cast<uint32_t>(high) << 16 | low;
            rounded = (high >> 16) + (fraction > ~window.random[i] ? 1 : 0);
        } else {
            // Floats of this size are 1 apart, so the addition rounds to the nearest even integer.
            rounded = toBits(steps + 0x1p23F) - toBits(0x1p23F);
        }
        const int32_t sign = (quotient >> 31 & 1) << signShift;
        const int32_t code = sign | (((binade - lowestBinade) >> dropped) + rounded);
        window.codes[i] = static_cast<uint8_t>(code & ((quotient & magnitudeMask) > exponentMask ? 0 : -1));
    }
}

/// Runs each round on every counter before the next, with one array for each word, so that rounds vectorise.
void drawRandom(Window& window, Stochastic stochastic, int64_t firstIndex) {
    constexpr int64_t groups = windowSize / 4;
    std::array<std::array<uint32_t, groups>, 4> words;
    const PhiloxWords first = philoxCounter(stochastic.offset, firstIndex / 4);
    for (size_t i = 0; i < words.size(); ++i)
        words[i].fill(first[i]);
    // Windows are aligned, so this never carries into the next word.
    for (uint32_t group = 0; group < groups; ++group)
        words[0][group] += group;
    for (uint32_t round = 0; round < philoxRounds; ++round)
        for (int64_t group = 0; group < groups; ++group)
            philoxRound(stochastic.seed, round, words[0][group], words[1][group], words[2][group],
                        words[3][group]);
    for (int64_t group = 0; group < groups; ++group)
#pragma GCC unroll 4
        for (int64_t i = 0; i < 4; ++i)
            window.random[4 * group + i] = words[i][group];
}

/// Squeezes each run of 8 codes by joining neighbours: bytes into pairs, pairs into fours, fours into eights.
void packCodes(const PerElement<uint8_t>& codes, int bits, PerElement<uint8_t>& packed) {
    const int gap = 8 - bits;
    for (int64_t run = 0; run < windowSize / 8; ++run) {
        uint64_t word = 0;
        std::memcpy(&word, &codes[8 * run], sizeof word);
        word = (word & 0x00ff00ff00ff00ff) | (word & 0xff00ff00ff00ff00) >> gap;
        word = (word & 0x0000ffff0000ffff) | (word & 0xffff0000ffff0000) >> 2 * gap;
        word = (word & 0x00000000ffffffff) | (word & 0xffffffff00000000) >> 4 * gap;
        std::memcpy(&packed[bits * run], &word, sizeof word);
    }
}

class Quantizer {
public:
    Quantizer(Matrix& result, std::span<const float> values, const QuantizeOptions& options)
        : result_(result), values_(values), options_(options), chooser_(result.format, options.rule) {}

    void quantizeWindow(int64_t first) const {
        const int64_t count = std::min(windowSize, std::ssize(values_) - first);
        Window window;
        std::fill(std::copy_n(&values_[first], count, window.values.begin()), window.values.end(), 0.0F);
        chooseScales(window, first, first + count);
        std::fill(window.scales.begin() + count, window.scales.end(), 1.0F);

        const FloatFormat& element = formatOf(result_.format.element);
        if (options_.stochastic) {
            drawRandom(window, *options_.stochastic, first);
            encodeElements<true>(window, element);
        } else {
            encodeElements<false>(window, element);
        }

        PerElement<uint8_t> packed;
        packCodes(window.codes, element.bits(), packed);
        std::memcpy(&result_.data[bytesFor(element.type, first)], packed.data(),
                    bytesFor(element.type, count));
    }

private:
    void chooseScales(Window& window, int64_t first, int64_t end) const {
        const int64_t columns = result_.columns;
        const int64_t block = result_.format.block;
        int64_t column = first % columns / block * block;
        int64_t start = first - first % columns + column;
        int64_t scaleIndex = first / columns * ((columns + block - 1) / block) + column / block;
        for (; start < end; ++scaleIndex) {
            const int64_t length = std::min(block, columns - column);
            const uint64_t code = chooser_.codeFor(largestMagnitude(values_.subspan(start, length)));
            if (start >= first)
                result_.scales[scaleIndex] = static_cast<std::byte>(code);
            std::fill_n(&window.scales[std::max<int64_t>(start - first, 0)], maxBlock,
                        chooser_.valueOf(code));
            start += length;
            column = column + length == columns ? 0 : column + length;
        }
    }

    Matrix& result_;
    std::span<const float> values_;
    const QuantizeOptions& options_;
    ScaleChooser chooser_;
};

void checkCount(std::span<const float> values, int64_t rows, int64_t columns) {
    if (values.size() != TensorDescriptor(DataType::Float, {rows, columns}).totalLogicalElements())
        fail<ArgumentError>("quantize got {} values for a matrix of {} rows and {} columns", values.size(),
                            rows, columns);
}

} // namespace

void quantizeInto(Matrix& result, std::span<const float> values, const QuantizeOptions& options) {
    checkMatrix(result);
    checkCount(values, result.rows, result.columns);
    if (options.threads < 1)
        fail<ArgumentError>("quantize got {} threads; it needs 1 or more", options.threads);

    const Quantizer quantizer(result, values, options);
    constexpr int64_t taskSize = windowSize * windowsPerTask;
    parallelFor((std::ssize(values) + taskSize - 1) / taskSize, options.threads, [&](int64_t task) {
        withWideVectors([&] {
            const int64_t end = std::min((task + 1) * taskSize, std::ssize(values));
            for (int64_t first = task * taskSize; first < end; first += windowSize)
                quantizer.quantizeWindow(first);
        });
    });
}

Matrix quantize(std::span<const float> values, int64_t rows, int64_t columns, Format format,
                const QuantizeOptions& options) {
    checkCount(values, rows, columns);
    Matrix result(format, rows, columns);
    quantizeInto(result, values, options);
    return result;
}

} // namespace roller::mx
