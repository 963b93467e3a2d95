// The tolerance of one element, and random inputs.
#include "reference.hpp"

#include "lib/fail.hpp"
#include "lib/formats/format.hpp"

#include <roller/elements.hpp>

#include <algorithm>
#include <cmath>
#include <random>

namespace roller::reference {
namespace {

double ulp(DataType type, double value) {
    if (!isFloat(type))
        return 1;
    const FloatFormat& format = formatOf(type);
    return std::ldexp(1.0, std::max(std::ilogb(value), format.minExponent()) - format.mantissaBits);
}

bool same(double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b));
}

/// Turns 64 random bits into a value of `type` whose exponent lies in a range, narrowed to what the type
/// holds.
class Magnitudes {
public:
    Magnitudes(DataType type, int lowest, int highest) : type_(type), signed_(isSigned(type)) {
        lowest_ = std::max(lowest, isFloat(type) ? formatOf(type).minExponent() - 1 : 0);
        highest = std::min(highest, isFloat(type) ? formatOf(type).maxExponent() : bitsOf(type) - 2);
        binades_ = std::max(highest - lowest_ + 1, 1);
    }

    double draw(uint64_t bits) const {
        if (type_ == DataType::Bool)
            return static_cast<double>(bits & 1);
        const int exponent = lowest_ + static_cast<int>((bits >> 1 & 0x7FF) % binades_);
        return rounded(type_,
                       unit(bits) * std::ldexp(1 + static_cast<double>(bits >> 12) * 0x1p-52, exponent));
    }
    double unit(uint64_t bits) const { return signed_ && (bits & 1) != 0 ? -1 : 1; }

private:
    DataType type_;
    bool signed_;
    int lowest_, binades_;
};

} // namespace

double rounded(DataType type, double value) {
    uint64_t element = 0;
    writeElement(type, &element, 0, value);
    return readElement(type, &element, 0);
}

Comparison compare(DataType type, std::span<const double> actual, const Expected& expected) {
    if (actual.size() != expected.values.size())
        bug("comparing {} results with {} expected values", actual.size(), expected.values.size());
    Comparison result{.elements = actual.size()};
    for (size_t i = 0; i < actual.size(); ++i) {
        const double value = expected.values[i], slack = expected.slack.empty() ? 0 : expected.slack[i];
        if (same(actual[i], value))
            continue;
        const double error = std::abs(actual[i] - value);
        const double tolerance = slack > 0 && std::isfinite(value) ? slack + ulp(type, value) : 0;
        if (error <= tolerance) {
            result.worstError = std::max(result.worstError, error / tolerance);
            continue;
        }
        // Rounding can also saturate or overflow, which moves a value by more than an ulp.
        if (same(actual[i], rounded(type, value - slack)) || same(actual[i], rounded(type, value + slack)))
            continue;
        if (result.wrong++ == 0)
            result.firstWrong =
                fmt::format("element {} is {}, not {} within {:.3g}", i, actual[i], value, tolerance);
    }
    return result;
}

std::vector<double> randomValues(DataType type, size_t count, uint64_t seed, int top) {
    const Magnitudes magnitudes(type, -4, top - 1);
    std::mt19937_64 random(seed);
    std::vector<double> values(count);
    std::ranges::generate(values, [&] { return magnitudes.draw(random()); });
    return values;
}

std::vector<double> randomFactor(Factor factor, DataType type, ProductShape shape, uint64_t seed) {
    const bool left = factor == Factor::Left;
    const size_t rows = left ? shape.m : shape.k, columns = left ? shape.k : shape.n;
    std::vector<double> values(shape.batch * rows * columns);
    if (values.empty())
        return values;

    std::mt19937_64 random(seed);
    std::vector<bool> onlyUnits(left ? rows : columns);
    for (size_t line = 0; line < onlyUnits.size(); ++line)
        onlyUnits[line] = line == 0 || (random() & 1) != 0;

    const Magnitudes magnitudes(type, -3, isFloat(type) ? 0 : 6);
    double* next = values.data();
    for (size_t row = 0; row < shape.batch * rows; ++row)
        for (size_t column = 0, line = row % rows; column < columns; ++column)
            *next++ = onlyUnits[left ? line : column] ? magnitudes.unit(random()) : magnitudes.draw(random());
    return values;
}

} // namespace roller::reference
