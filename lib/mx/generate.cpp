// Random MX test data. It comes from Philox, so a seed gives the same data with any standard library.
#include <roller/mx.hpp>

#include "lib/formats/format.hpp"
#include "lib/formats/random.hpp"

#include <roller/elements.hpp>

#include <cmath>
#include <numbers>

namespace roller::mx {
namespace {

/// In [0, 1).
double unitValue(uint32_t bits) {
    return static_cast<double>(bits >> 8) * 0x1p-24;
}

void fillWithCodes(Matrix& matrix, uint64_t seed) {
    const FloatFormat& element = formatOf(matrix.format.element);
    for (int64_t i = 0; i < matrix.rows * matrix.columns; ++i) {
        const uint32_t bits = philoxDraw(seed, 0, i);
        const uint64_t sign = (bits & 1) != 0 ? element.signMask() : 0;
        writeBits(element.type, matrix.data.data(), i, sign | (bits >> 1) % (element.largestCode + 1));
    }
    const FloatFormat& scale = formatOf(matrix.format.scale);
    const uint64_t lowest = encodeFloat(scale, 0.25, Overflow::Saturate);
    const uint64_t highest = encodeFloat(scale, 4, Overflow::Saturate);
    for (size_t i = 0; i < matrix.scales.size(); ++i)
        matrix.scales[i] = static_cast<std::byte>(lowest + philoxDraw(seed, 1, i) % (highest - lowest + 1));
}

} // namespace

Matrix generate(Format format, int64_t rows, int64_t columns, uint64_t seed, Pattern pattern) {
    Matrix matrix(format, rows, columns);
    if (pattern == Pattern::Codes) {
        fillWithCodes(matrix, seed);
        return matrix;
    }
    std::vector<float> values(rows * columns);
    for (size_t i = 0; i < values.size(); ++i) {
        const std::array<uint32_t, 4> words = philoxWords(seed, 0, i);
        const double first = unitValue(words[0]);
        const double angle = 2 * std::numbers::pi * unitValue(words[1]);
        values[i] = static_cast<float>(pattern == Pattern::Uniform
                                           ? 2 * first - 1
                                           : std::sqrt(-2 * std::log(1 - first)) * std::cos(angle));
    }
    quantizeInto(matrix, values);
    return matrix;
}

} // namespace roller::mx
