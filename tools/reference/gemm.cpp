// The f64 matrix product and its error bound. Threads take strips of B's columns in turn; a strip is copied
// so that it is contiguous, and then multiplied by a few rows of A at a time in vector registers.
#include "reference.hpp"

#include "lib/fail.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <future>
#include <numbers>
#include <thread>

namespace roller::reference {
namespace {

using Vector = double __attribute__((vector_size(32), aligned(8), may_alias));
constexpr size_t tileRows = 6, tileColumns = 8; // 12 accumulators of x86-64's 16 vector registers
using Tile = std::array<std::array<double, tileColumns>, tileRows>;

#ifdef __x86_64__
__attribute__((target_clones("fma", "default")))
#endif
Tile multiplyTile(const std::array<const double*, tileRows>& rows, const double* strip, size_t depth) {
    Vector sums[tileRows][2]{};
    for (size_t k = 0; k < depth; ++k) {
        const auto* columns = reinterpret_cast<const Vector*>(strip + k * tileColumns);
#pragma GCC unroll 6
        for (size_t row = 0; row < tileRows; ++row) {
            sums[row][0] += rows[row][k] * columns[0];
            sums[row][1] += rows[row][k] * columns[1];
        }
    }
    return std::bit_cast<Tile>(sums);
}

/// `a` and `out` are one matrix of the batch; `out` points at the strip's first column.
void multiplyStrip(const double* a, const double* strip, ProductShape shape, size_t width, double* out) {
    for (size_t first = 0; first < shape.m; first += tileRows) {
        std::array<const double*, tileRows> rows{};
        for (size_t row = 0; row < tileRows; ++row)
            rows[row] = a + std::min(first + row, shape.m - 1) * shape.k;
        const Tile tile = multiplyTile(rows, strip, shape.k);
        for (size_t row = 0; row < std::min(tileRows, shape.m - first); ++row)
            std::copy_n(tile[row].begin(), width, out + (first + row) * shape.n);
    }
}

bool isWhole(double value) {
    return value == std::trunc(value);
}

double epsilonOf(DataType accumulator) {
    if (!isFloat(accumulator))
        return 0;
    return accumulator == DataType::Double ? 0x1p-52 : 0x1p-23;
}

class Product {
public:
    Product(std::span<const double> a, std::span<const double> b, ProductShape shape, double epsilon)
        : a_(a), b_(b), shape_(shape), epsilon_(epsilon), absoluteA_(a.size()),
          wholeRows_(shape.batch * shape.m) {
        std::ranges::transform(a, absoluteA_.begin(), [](double value) { return std::abs(value); });
        for (size_t row = 0; row < wholeRows_.size(); ++row)
            wholeRows_[row] = std::ranges::all_of(a.subspan(row * shape.k, shape.k), isWhole);
    }

    void computeStrip(size_t matrix, size_t firstColumn, Expected& result) const {
        const auto [m, n, k, batch] = shape_;
        const size_t width = std::min(tileColumns, n - firstColumn), start = matrix * m * n + firstColumn;
        std::vector<double> strip(k * tileColumns);
        for (size_t row = 0; row < k; ++row)
            std::copy_n(&b_[(matrix * k + row) * n + firstColumn], width, &strip[row * tileColumns]);
        multiplyStrip(a_.data() + matrix * m * k, strip.data(), shape_, width, &result.values[start]);

        std::array<bool, tileColumns> fractional{};
        for (size_t i = 0; i < strip.size(); ++i) {
            fractional[i % tileColumns] |= !isWhole(strip[i]);
            strip[i] = std::abs(strip[i]);
        }
        multiplyStrip(absoluteA_.data() + matrix * m * k, strip.data(), shape_, width, &result.slack[start]);
        for (size_t row = 0; row < m; ++row)
            for (size_t column = 0; column < width; ++column) {
                double& slack = result.slack[start + row * n + column];
                const bool exact =
                    wholeRows_[matrix * m + row] && !fractional[column] && slack * epsilon_ < 1;
                slack *= exact ? 0 : static_cast<double>(k) * epsilon_;
            }
    }

private:
    std::span<const double> a_, b_;
    ProductShape shape_;
    double epsilon_;
    std::vector<double> absoluteA_;
    std::vector<bool> wholeRows_;
};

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
    Expected result{std::vector<double>(batch * m * n), std::vector<double>(batch * m * n)};
    if (result.values.empty())
        return result;

    const Product product(a, b, shape, epsilonOf(accumulator));
    const size_t strips = (n + tileColumns - 1) / tileColumns, jobs = batch * strips;
    std::atomic<size_t> next = 0;
    const auto work = [&] {
        for (size_t job = next++; job < jobs; job = next++)
            product.computeStrip(job / strips, job % strips * tileColumns, result);
    };
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 < std::min<size_t>(jobs, std::thread::hardware_concurrency()))
        helpers.push_back(std::async(std::launch::async, work));
    work();
    for (std::future<void>& helper : helpers)
        helper.get();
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
