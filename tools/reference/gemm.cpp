// The f64 matrix product, and the bound on a kernel's error that goes with each of its elements.
#include "reference.hpp"

#include "lib/fail.hpp"
#include "lib/interpreter/matrix_product.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace roller::reference {
namespace {

std::vector<double> multiply(std::span<const double> a, std::span<const double> b, ProductShape shape) {
    const auto [m, n, k, batch] = shape;
    std::vector<double> sums(batch * m * n);
    std::vector<MatrixProduct> products(batch);
    for (size_t i = 0; i < batch; ++i)
        products[i] = {a.data() + i * m * k, b.data() + i * k * n, sums.data() + i * m * n};
    multiplyMatrices(products, m, n, k);
    return sums;
}

std::vector<double> magnitudes(std::span<const double> values) {
    std::vector<double> result(values.size());
    std::ranges::transform(values, result.begin(), [](double value) { return std::abs(value); });
    return result;
}

/// For `values` shaped outer x k x inner, whether each line along k holds only integers.
std::vector<char> wholeLines(std::span<const double> values, size_t outer, size_t k, size_t inner) {
    std::vector<char> whole(outer * inner, 1);
    const double* value = values.data();
    for (size_t first = 0; first < whole.size(); first += inner)
        for (size_t step = 0; step < k; ++step)
            for (size_t line = first; line < first + inner; ++line, ++value)
                whole[line] &= *value == std::trunc(*value);
    return whole;
}

double epsilonOf(DataType accumulator) {
    if (!isFloat(accumulator))
        return 0;
    return accumulator == DataType::Double ? 0x1p-52 : 0x1p-23;
}

/// A value and how far the kernel's may be from it.
struct Bounded {
    double value, slack;

    void add(double term, double epsilon) {
        slack += epsilon * (std::abs(value) + slack + std::abs(term));
        value += term;
    }
    void scale(double factor, double epsilon) {
        slack = std::abs(factor) * (slack + epsilon * (std::abs(value) + slack));
        value *= factor;
    }
    /// For x·gate(x). No slope of GELU or SiLU reaches 1.13, and the gate may be off by 8 epsilon.
    void gate(double share, double epsilon) {
        slack = 1.13 * slack + 8 * epsilon * std::abs(value);
        value *= share;
    }
};

} // namespace

Expected product(std::span<const double> a, std::span<const double> b, ProductShape shape,
                 DataType accumulator) {
    const auto [m, n, k, batch] = shape;
    if (a.size() != batch * m * k || b.size() != batch * k * n)
        bug("{} and {} elements are no {} products of {}x{}x{}", a.size(), b.size(), batch, m, n, k);
    if (m == 0 || n == 0)
        return {};

    Expected result{multiply(a, b, shape), multiply(magnitudes(a), magnitudes(b), shape)};
    const std::vector<char> wholeRows = wholeLines(a, batch * m, k, 1),
                            wholeColumns = wholeLines(b, batch, k, n);
    const double epsilon = epsilonOf(accumulator);
    for (size_t row = 0; row < batch * m; ++row)
        for (size_t column = 0; column < n; ++column) {
            double& slack = result.slack[row * n + column];
            const bool exact = wholeRows[row] && wholeColumns[row / m * n + column] && slack * epsilon < 1;
            slack *= exact ? 0 : static_cast<double>(k) * epsilon;
        }
    return result;
}

Expected gemm(std::span<const double> a, std::span<const double> b, ProductShape shape,
              const GemmTerms& terms, DataType accumulator) {
    Expected result = product(a, b, shape, accumulator);
    const double epsilon = epsilonOf(accumulator);
    for (size_t i = 0; i < result.values.size(); ++i) {
        Bounded x{result.values[i], result.slack[i]};
        if (terms.alpha != 1)
            x.scale(terms.alpha, epsilon);
        if (terms.beta != 0)
            x.add(terms.beta * terms.c[i], epsilon);
        for (const kernels::Epilogue step : terms.epilogue)
            switch (step) {
            case kernels::Epilogue::Bias: x.add(terms.bias[i % shape.n], epsilon); break;
            case kernels::Epilogue::Residual: x.add(terms.residual[i], epsilon); break;
            case kernels::Epilogue::Relu: x.value = std::max(x.value, 0.0); break;
            case kernels::Epilogue::Gelu:
                x.gate(std::erfc(-x.value / std::numbers::sqrt2) / 2, epsilon);
                break;
            case kernels::Epilogue::Silu: x.gate(1 / (1 + std::exp(-x.value)), epsilon); break;
            }
        result.values[i] = x.value;
        result.slack[i] = x.slack;
    }
    return result;
}

} // namespace roller::reference
