// Ready-made Commands. Each is a few lines of the short form in lib/kernels/, to copy and change.
#pragma once

#include <roller/command.hpp>
#include <roller/mx.hpp>
#include <roller/short_form.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace roller::kernels {

using Operations::OperationTag;

struct Add {
    std::shared_ptr<Command> command;
    OperationTag a, b, sum;
};

/// sum = a + b. Types with no arithmetic of their own add in f32 or i32; a wider `typeOut` of the same kind
/// widens the addition too.
Add add(DataType type, int rank = 1, std::optional<DataType> typeOut = {});

struct Cast {
    std::shared_ptr<Command> command;
    OperationTag x, y;
};

/// y = x, converted. With different strides it is also a transposing copy.
Cast cast(DataType from, DataType to, int rank = 1);

struct DropoutBlock {
    std::shared_ptr<Command> command;
    OperationTag x, bias, residual, y; ///< rows x columns, except that bias has one entry for each column
    OperationTag probability;          ///< Float
    OperationTag seed, offset;         ///< UInt64
};

/// y = dropout(gelu(x + bias)) + residual, computed in f32.
DropoutBlock dropoutBlock(DataType type);

enum class Epilogue : uint8_t { Bias, Relu, Gelu, Silu, Residual };

std::string_view toString(Epilogue step);
/// Reads a list such as `bias,gelu`, in any case. Throws RequestError.
std::vector<Epilogue> parseEpilogue(std::string_view list);

/// One scale for each `block` elements along k, as in MX data.
struct BlockScales {
    DataType type = DataType::E8M0;
    int block = 32;
};

struct GemmOptions {
    DataType typeA = DataType::Half;
    DataType typeB = typeA;
    /// Of C, D and the bias. By default A's if it is a float of 16 bits or more, and otherwise the product's.
    std::optional<DataType> typeOut;
    bool batched = false; ///< A, B, C and D have a leading batch axis
    bool alpha = true;    ///< false leaves out alpha
    bool beta = true;     ///< false leaves out beta and C
    std::vector<Epilogue> epilogue;
    std::optional<BlockScales> scalesA, scalesB; ///< either, both or neither
};

/// Tags of what the options leave out are unset.
struct Gemm {
    std::shared_ptr<Command> command;
    OperationTag a, b, c, d;       ///< M x K, K x N, M x N, M x N; a layout is only a choice of strides
    OperationTag bias;             ///< N
    OperationTag alpha, beta;      ///< Double for f64, Int32 from i8 to an integer, and otherwise Float
    OperationTag aScales, bScales; ///< M x ceil(K / block) and ceil(K / block) x N
    OperationTag residual;         ///< like D
};

/// D = epilogue(alpha * A * B + beta * C). When beta is zero, C is not read and need not be set.
Gemm gemm(const GemmOptions& options);

/// The row kernels take matrices, and work along the last axis, in f32 (f64 for f64 norms).
struct Softmax {
    std::shared_ptr<Command> command;
    OperationTag x, y;
};

Softmax softmax(DataType type, std::optional<DataType> typeOut = {});

struct NormOptions {
    DataType type = DataType::Half; ///< of x, the weight and the bias
    std::optional<DataType> typeOut;
    double epsilon = 1e-5;
    bool affine = true; ///< false leaves out the weight and the bias
};

struct Norm {
    std::shared_ptr<Command> command;
    OperationTag x, y;
    OperationTag weight, bias; ///< one entry for each column
};

/// y = x / sqrt(mean(x^2) + epsilon) * weight. It has no bias.
Norm rmsNorm(const NormOptions& options);
/// y = (x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias
Norm layerNorm(const NormOptions& options);

struct Quantized {
    CommandValue data, scales;
};

/// MX data in blocks along the last axis, with the bits that `mx::quantize` gives. With `random`, elements
/// round stochastically, with one draw.
Quantized quantizeBlocks(const CommandValue& x, mx::Format format, mx::ScaleRule rule = mx::ScaleRule::Ocp,
                         const std::optional<RandomSource>& random = {});

struct QuantizeOptions {
    DataType type = DataType::BFloat16; ///< of x
    mx::Format format;
    mx::ScaleRule rule = mx::ScaleRule::Ocp;
    bool stochastic = false;
};

struct Quantize {
    std::shared_ptr<Command> command;
    OperationTag x, y, scales; ///< M x N, M x N, M x ceil(N / block)
    OperationTag seed, offset; ///< UInt64; set only if stochastic
};

Quantize quantize(const QuantizeOptions& options);

struct AddNormQuantizeOptions {
    DataType type = DataType::BFloat16; ///< of x, the residual, the weight and the sum
    DataType typeOut = DataType::FP8;   ///< a signed type of 8 bits or fewer
    /// MX scales, by the OCP rule. Without them, each row has one Float scale.
    std::optional<BlockScales> scales;
    double epsilon = 1e-5;
};

struct AddNormQuantize {
    std::shared_ptr<Command> command;
    OperationTag x, residual, weight;
    OperationTag sum, y;
    OperationTag scales; ///< M x 1, or M x ceil(N / block)
};

/// sum = x + residual, and y * scales = rmsNorm(sum). The sum may overwrite x or the residual.
AddNormQuantize addRmsNormQuantize(const AddNormQuantizeOptions& options);

/// The order of an image's axes in memory, slowest first.
enum class ImageLayout : uint8_t { NCHW, CNHW, NHWC, CHWN };

std::string_view toString(ImageLayout layout);
/// In any case. Throws RequestError.
ImageLayout parseImageLayout(std::string_view name);
/// Dense strides for sizes in the order N, C, H, W. For filters, K stands for N.
std::vector<int64_t> stridesOf(ImageLayout layout, const std::vector<int64_t>& sizes);

struct HeightWidth {
    HeightWidth(int64_t both) : h(both), w(both) {}
    HeightWidth(int64_t h, int64_t w) : h(h), w(w) {}
    int64_t h, w;
};

struct ConvOptions {
    DataType type = DataType::Half;
    /// Of y, the bias and the residual, with the same default as in GemmOptions.
    std::optional<DataType> typeOut;
    /// The layout that the kernel is fast for. Any strides give the right result.
    ImageLayout layout = ImageLayout::NHWC;
    HeightWidth stride = 1, padding = 0, dilation = 1;
    int64_t groups = 1;
    /// R and S, and C / groups. Fixing them makes the addresses cheaper.
    HeightWidth filter = Operations::Tensor::anySize;
    int64_t channelsPerGroup = Operations::Tensor::anySize;
    std::vector<Epilogue> epilogue;
};

struct Conv {
    std::shared_ptr<Command> command;
    OperationTag x, w, y; ///< N x C x H x W, K x C/groups x R x S, N x K x Ho x Wo, whatever the layout
    OperationTag bias, residual; ///< K, and like y
};

/// y = epilogue(x * w): the cross-correlation that neural networks call convolution.
Conv conv(const ConvOptions& options);

/// A block of attention's scores, before the softmax. Its axes are batch, KV head, head within the group,
/// query and key.
struct Score {
    CommandBuilder& build;
    CommandValue value; ///< scale * q . k, as Float
    /// Int64, shaped like `value`. The last query has the position of the last key.
    CommandValue head, query, key;
};

struct AttentionOptions {
    DataType type = DataType::Half;
    std::optional<DataType> typeOut;
    int64_t dim = 128;
    std::optional<double> scale; ///< by default 1 / sqrt(dim)
    bool causal = false;         ///< a query sees no key after its own position
    /// A query sees only its own position, the `window - 1` before it and, unless causal, those after it.
    std::optional<int64_t> window;
    /// Returns a new score. Minus infinity masks a key.
    std::function<CommandValue(const Score&)> changeScore;
};

struct Attention {
    std::shared_ptr<Command> command;
    OperationTag q, k, v, o; ///< batch x head x position x dim; the KV heads divide the query heads
};

/// o = softmax(scale * q k^T) v. A query that sees no key gives zeros.
Attention attention(const AttentionOptions& options);

} // namespace roller::kernels
