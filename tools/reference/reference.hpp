// Judging a kernel's results against values computed on the host in f64. Matrices are dense and row-major.
#pragma once

#include <roller/kernels.hpp>
#include <roller/tensor_descriptor.hpp>

#include <span>
#include <string>
#include <vector>

namespace roller::reference {

struct Expected {
    std::vector<double> values;
    /// How far each value may be off before it is rounded to the output type. Empty means not at all.
    std::vector<double> slack;
};

struct Comparison {
    size_t elements = 0, wrong = 0;
    double worstError = 0;  ///< among the right elements, as a share of their tolerance
    std::string firstWrong; ///< `element 7 is 2.5, not 3 within 0.01`

    bool agrees() const { return wrong == 0; }
};

/// An element with slack may be off by that and one ulp of `type`. One with none must be rounded exactly.
Comparison compare(DataType type, std::span<const double> actual, const Expected& expected);

struct ProductShape {
    size_t m, n, k, batch = 1;
};

/// A·B, with a slack of K·2⁻²³·Σ|a·b| (2⁻⁵² for a Double accumulator). Where a row and a column hold only
/// integers, and the accumulator holds each sum of their products exactly, there is none.
Expected product(std::span<const double> a, std::span<const double> b, ProductShape shape,
                 DataType accumulator = DataType::Float);

struct GemmTerms {
    double alpha = 1, beta = 0;
    std::span<const double> c{};    ///< not read when beta is 0
    std::span<const double> bias{}; ///< one for each column
    std::vector<kernels::Epilogue> epilogue{};
    std::span<const double> residual{};
};

/// epilogue(alpha·A·B + beta·C): the product's slack is carried through, and each step adds its rounding.
Expected gemm(std::span<const double> a, std::span<const double> b, ProductShape shape,
              const GemmTerms& terms, DataType accumulator = DataType::Float);

/// Along rows of `columns`. The slack allows each sum and function together 64 roundings in f32.
Expected softmax(std::span<const double> x, size_t columns);

struct NormTerms {
    bool subtractsMean;
    double epsilon;
    std::span<const double> weight{}, bias{}; ///< empty, or one for each column
};

Expected norm(std::span<const double> x, size_t columns, const NormTerms& terms);

struct ConvShape {
    int64_t batch, c, h, w, k, r, s;
};

/// The height and width of the result.
kernels::HeightWidth convolvedSize(ConvShape shape, const kernels::ConvOptions& options);

/// Of dense NCHW and KCRS tensors, as a `gemm` of each image's patches. `terms.residual` is NKHW.
Expected conv(std::span<const double> x, std::span<const double> w, ConvShape shape,
              const kernels::ConvOptions& options, const GemmTerms& terms);

struct AttentionShape {
    int64_t batch, heads, kvHeads, seq, kvSeq;
};

/// The slack is that of both products, and of rounding the weights to the type of v. Ignores `changeScore`.
Expected attention(std::span<const double> q, std::span<const double> k, std::span<const double> v,
                   AttentionShape shape, const kernels::AttentionOptions& options);

/// A tensor's memory full of NaN, or of an unlikely pattern if its type has no NaN.
std::vector<std::byte> blankTensor(const TensorDescriptor& layout);
/// The same, with the values in their places.
std::vector<std::byte> filledTensor(const TensorDescriptor& layout, std::span<const double> values);
/// Whether memory that started blank, and whose elements are now `values`, is still blank between them.
bool paddingIsIntact(const TensorDescriptor& layout, std::vector<std::byte> bytes,
                     std::span<const double> values);

/// Values that `type` holds exactly, of both signs where it has them, and of magnitudes from 1/16 to
/// 2^`top`.
std::vector<double> randomValues(DataType type, size_t count, uint64_t seed, int top = 7);

/// The nearest value of `type`.
double rounded(DataType type, double value);

enum class Factor : uint8_t { Left, Right };

/// Random values for A or B, none subnormal in f16. The slack grows as K², and from K of a few thousand it
/// would hide a missing term. So the first row of A and column of B, and half of the others, hold only ±1:
/// their products are judged exactly.
std::vector<double> randomFactor(Factor factor, DataType type, ProductShape shape, uint64_t seed);

} // namespace roller::reference
