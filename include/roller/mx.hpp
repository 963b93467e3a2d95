// Microscaling (MX) data on the host: narrow floats in blocks that each share a scale. See docs/mx.md.
// Bad formats and sizes throw ArgumentError.
#pragma once

#include <roller/data_type.hpp>
#include <roller/tensor_descriptor.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace roller::mx {

struct Format {
    DataType element = DataType::FP4; ///< FP4, FP6, BF6, FP8 or BF8
    DataType scale = DataType::E8M0;  ///< E8M0, FP8 (e4m3) or E5M3
    int block = 32;                   ///< 16 or 32
};

/// For `mxfp4`, `mxfp6`, `mxbf6`, `mxfp8`, `mxbf8` or `mx` before an element's other names, in any case.
/// None if the name does not start with `mx`.
std::optional<Format> parseFormat(std::string_view name);

/// How a block's scale follows from its largest magnitude, `amax`, and the largest element, `emax`.
enum class ScaleRule : uint8_t {
    Ocp,     ///< 2^(floor(log2 amax) - floor(log2 emax)); the largest values may saturate
    RoundUp, ///< the smallest scale at which nothing saturates
    Nearest, ///< the scale nearest to amax / emax
};

/// An element rounds with the first Philox draw at its row-major index, as `stochasticRound` does.
struct Stochastic {
    uint64_t seed = 0;
    uint64_t offset = 0;
};

struct QuantizeOptions {
    ScaleRule rule = ScaleRule::Ocp;
    std::optional<Stochastic> stochastic; ///< without it, elements round to nearest even
    int threads = 1;                      ///< the result does not depend on it
};

/// MX data in any layout. The scales have the data's sizes, but one for each block along `axis`.
struct View {
    TensorDescriptor dataLayout;
    const void* data;
    TensorDescriptor scaleLayout;
    const void* scales;
    int axis;
    int block;
};

/// Dense and row-major, with blocks along each row. A row's last block may be short, and nothing is padded.
struct Matrix {
    /// All codes are 0.
    Matrix(Format format, int64_t rows, int64_t columns);

    TensorDescriptor dataLayout() const;
    TensorDescriptor scaleLayout() const;
    operator View() const;

    Format format;
    int64_t rows;
    int64_t columns;
    std::vector<std::byte> data;
    std::vector<std::byte> scales;
};

/// `values` is row-major. A block that holds a NaN or an infinity gets a NaN scale.
Matrix quantize(std::span<const float> values, int64_t rows, int64_t columns, Format format,
                const QuantizeOptions& options = {});
/// The same, reusing a matrix's memory.
void quantizeInto(Matrix& result, std::span<const float> values, const QuantizeOptions& options = {});

enum class Pattern : uint8_t {
    Uniform, ///< quantised from [-1, 1)
    Normal,  ///< quantised from mean 0 and variance 1
    Codes,   ///< every finite element and every scale from 1/4 to 4, equally often
};

Matrix generate(Format format, int64_t rows, int64_t columns, uint64_t seed,
                Pattern pattern = Pattern::Normal);

/// Each element times its scale, in row-major order, with the bits that `dequantize` gives.
std::vector<float> decode(const View& view);

/// The same memory with its last two axes swapped: an N x K matrix of weights as the K x N operand of a
/// product.
View transposed(View view);

/// The layout in which products read scales fastest. `axis`, along which the blocks lie, is one of the last
/// two; the other of the two is contiguous, and padded to a multiple of 32, so one dword holds the scales of
/// four rows.
TensorDescriptor shuffledLayout(const TensorDescriptor& scales, int axis);

struct Scales {
    TensorDescriptor layout;
    std::vector<std::byte> bytes;
};

/// The view's scales, with the same sizes and values, in `shuffledLayout`.
Scales shuffleScales(const View& view);

/// Between one code a byte and packed memory, for any type of 8 bits or fewer.
std::vector<std::byte> pack(DataType type, std::span<const uint8_t> codes);
std::vector<uint8_t> unpack(DataType type, std::span<const std::byte> packed, size_t count);

/// Writes `prefix` + `_data_bytes.txt`, `_scale_bytes.txt`, `_scale_float.txt` and `_data_float.txt`.
/// Throws RequestError if it cannot.
void dump(const View& view, const std::string& prefix);

} // namespace roller::mx
