// The comparison behind `roller run` passes what a right kernel gives, and fails what a wrong one does.
#include "reference/reference.hpp"

#include "support/catch.hpp"

#include <roller/elements.hpp>

#include <cmath>

using namespace roller;
using namespace roller::reference;

namespace {

std::vector<double> rounded(DataType type, const std::vector<double>& values) {
    return toDoubles(type, fromDoubles(type, values).data(), values.size());
}

struct Problem {
    Problem(DataType type, ProductShape shape)
        : shape(shape), a(randomFactor(Factor::Left, type, shape, 1)),
          b(randomFactor(Factor::Right, type, shape, 2)) {}

    /// As a kernel would: summed in f32, backwards, leaving out the term `dropped`.
    std::vector<double> multiply(size_t dropped = SIZE_MAX) const {
        const auto [m, n, k, batch] = shape;
        std::vector<double> d;
        for (size_t row = 0; row < batch * m; ++row)
            for (size_t column = 0; column < n; ++column) {
                float sum = 0;
                for (size_t i = k; i-- > 0;)
                    if (i != dropped)
                        sum += static_cast<float>(a[row * k + i] * b[(row / m * k + i) * n + column]);
                d.push_back(sum);
            }
        return d;
    }

    ProductShape shape;
    std::vector<double> a, b;
};

bool accepts(DataType type, double actual, double value, double slack) {
    return compare(type, std::vector{actual}, {{value}, {slack}}).agrees();
}

} // namespace

TEST_CASE("A product agrees in any order of summing, and not with one term of K missing") {
    const ProductShape shape = GENERATE(ProductShape{1, 1, 1}, ProductShape{1, 1, 4096},
                                        ProductShape{13, 19, 70, 3}, ProductShape{7, 9, 14336});
    const DataType type = GENERATE(DataType::Half, DataType::BFloat16, DataType::Float);
    CAPTURE(shape.m, shape.n, shape.k, toString(type));
    const Problem problem(type, shape);
    const Expected expected = product(problem.a, problem.b, shape);
    CHECK(compare(type, rounded(type, problem.multiply()), expected).agrees());
    for (const size_t dropped : {size_t{0}, shape.k / 2, shape.k - 1})
        CHECK_FALSE(compare(type, rounded(type, problem.multiply(dropped)), expected).agrees());
}

TEST_CASE("The slack of a product is K·2⁻²³·Σ|a·b|, and nothing for small integers") {
    const std::vector<double> a{0.5, -1.5, 2, 3, 4096, 4096}, b{4096, -1};
    const Expected expected = product(a, b, {3, 1, 2});
    CHECK(expected.values == std::vector<double>{2049.5, 8189, 4096 * 4095});
    CHECK(expected.slack == std::vector<double>{2 * 0x1p-23 * 2049.5, 0, 2 * 0x1p-23 * 4096 * 4097});
    CHECK(product(a, b, {3, 1, 2}, DataType::Double).slack[0] == 2 * 0x1p-52 * 2049.5);
    CHECK(product({}, {}, {2, 2, 0}).values == std::vector<double>(4, 0));
}

TEST_CASE("A GEMM's terms apply in order, and C is not read when beta is 0") {
    using enum kernels::Epilogue;
    const std::vector<double> a{2}, b{3, -3}, c{10, 2}, nans{NAN, NAN}, bias{1, 0.5};
    const auto values = [&](const GemmTerms& terms) { return gemm(a, b, {1, 2, 1}, terms).values; };
    CHECK(values({2, 0, nans}) == std::vector<double>{12, -12});
    CHECK(values({1, 0.5, c, bias, {Bias, Relu}}) == std::vector<double>{12, 0});
    CHECK(values({1, 0.5, c, bias, {Relu, Bias}}) == std::vector<double>{12, 0.5});
    CHECK(std::abs(values({1.0 / 6, 0, {}, {}, {Gelu}})[1] + 0.15865525393145707) < 1e-15);
    CHECK(std::abs(values({1.0 / 6, 0, {}, {}, {Silu}})[0] - 0.7310585786300049) < 1e-15);
}

TEST_CASE("An element may be off by its slack and one ulp, and no further") {
    CHECK(accepts(DataType::Half, 1 + 0x1p-10, 1, 1e-9));
    CHECK_FALSE(accepts(DataType::Half, 1 + 0x1p-9, 1, 1e-9));
    CHECK(accepts(DataType::Half, 1 + 0x1p-9, 1, 0x1p-10));
    CHECK_FALSE(accepts(DataType::Half, 1 + 0x1p-10, 1, 0));
    CHECK(accepts(DataType::Half, 2048, 2049, 0));
    CHECK_FALSE(accepts(DataType::Half, NAN, 1, 1e9));
    CHECK_FALSE(accepts(DataType::Half, 1, NAN, 1));
    CHECK(accepts(DataType::Half, INFINITY, 70000, 1));
    CHECK_FALSE(accepts(DataType::Half, INFINITY, 60000, 1));
    CHECK(accepts(DataType::FP8, 448, 1000, 1));
    CHECK_FALSE(accepts(DataType::Int32, 6, 5, 0));
}

TEST_CASE("An unwritten element and overwritten padding both show") {
    const DataType type = GENERATE(DataType::BFloat16, DataType::FP8Fnuz, DataType::Int32, DataType::FP4);
    const TensorDescriptor layout(type, {3, 2}, {1, 5});
    const std::vector<double> values = randomValues(type, 6, 3);
    CHECK(values == rounded(type, values));
    CHECK_FALSE(compare(type, readTensor(layout, blankTensor(layout).data()), {values, {}}).agrees());

    std::vector<std::byte> bytes = filledTensor(layout, values);
    CHECK(paddingIsIntact(layout, bytes, values));
    writeElement(type, bytes.data(), 3, 0);
    CHECK_FALSE(paddingIsIntact(layout, bytes, values));
}
