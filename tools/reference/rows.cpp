// Softmax and the norms in f64, straight from their definitions.
#include "reference.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace roller::reference {
namespace {

constexpr double roundings = 64 * 0x1p-24;

} // namespace

Expected softmax(std::span<const double> x, size_t columns) {
    Expected result;
    for (size_t first = 0; first < x.size(); first += columns) {
        const auto row = x.subspan(first, columns);
        const double largest = std::ranges::max(row);
        double total = 0;
        for (double value : row)
            total += std::exp(value - largest);
        for (double value : row) {
            const double y = result.values.emplace_back(std::exp(value - largest) / total);
            // The rounding of an exponent is a relative error of its power.
            result.slack.push_back(y == 0 ? 0 : y * (roundings + (largest - value) * 0x1p-23) + FLT_TRUE_MIN);
        }
    }
    return result;
}

Expected norm(std::span<const double> x, size_t columns, const NormTerms& terms) {
    Expected result;
    const auto count = static_cast<double>(columns);
    for (size_t first = 0; first < x.size(); first += columns) {
        const auto row = x.subspan(first, columns);
        double mean = 0, meanMagnitude = 0, variance = 0;
        for (double value : terms.subtractsMean ? row : row.first(0)) {
            mean += value / count;
            meanMagnitude += std::abs(value) / count;
        }
        for (double value : row)
            variance += (value - mean) * (value - mean) / count;
        for (size_t i = 0; i < columns; ++i) {
            const double factor =
                (terms.weight.empty() ? 1 : terms.weight[i]) / std::sqrt(variance + terms.epsilon);
            const double y = result.values.emplace_back((row[i] - mean) * factor +
                                                        (terms.bias.empty() ? 0 : terms.bias[i]));
            result.slack.push_back(
                roundings * ((std::abs(row[i] - mean) + meanMagnitude) * std::abs(factor) + std::abs(y)));
        }
    }
    return result;
}

} // namespace roller::reference
