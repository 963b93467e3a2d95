// The ready-made softmax and norms. Statistics that depend on each other are taken in blocks first and then
// combined, so a row too long for the chip is read twice rather than three times.
#include <roller/kernels.hpp>

#include "lib/fail.hpp"
#include "lib/formats/format.hpp"

#include <cfloat>
#include <cmath>
#include <numbers>

namespace roller::kernels {
namespace {

constexpr int block = 4096;

CommandValue widened(const CommandValue& x) {
    return x.type() == DataType::Double ? x : cast(x, DataType::Float);
}

void checkEpsilon(double epsilon) {
    if (!std::isfinite(epsilon) || epsilon < 0)
        fail<CommandError>("a norm got the epsilon {}; it must be finite, and 0 or more", epsilon);
}

/// 1 / sqrt(squares / columns + epsilon), for each row of `x`.
CommandValue inverseRoot(const CommandValue& squares, const CommandValue& x, double epsilon) {
    checkEpsilon(epsilon);
    const auto square = squares / cast(size(x, -1), squares.type()) + epsilon;
    return square.type() == DataType::Double ? 1 / sqrt(square) : rsqrt(square);
}

Norm finishNorm(CommandBuilder& build, const CommandValue& x, CommandValue y, const NormOptions& options,
                bool hasBias) {
    Norm result{.command = build.command(), .x = x};
    if (options.affine) {
        const auto weight = build.input("weight", options.type, 1);
        result.weight = weight;
        y = y * widened(weight);
    }
    if (options.affine && hasBias) {
        const auto bias = build.input("bias", options.type, 1);
        result.bias = bias;
        y = y + widened(bias);
    }
    result.y = build.output("y", options.typeOut.value_or(options.type), y);
    return result;
}

double largestOf(DataType type) {
    return isFloat(type) ? decodeFloat(formatOf(type), formatOf(type).largestCode)
                         : (1 << (bitsOf(type) - 1)) - 1;
}

/// `values * factor`, with one scale a row. The factor only joins the scale, so the two reductions are
/// independent.
Quantized quantizeRows(const CommandValue& values, const CommandValue& factor, DataType type) {
    // The floor keeps the quotient finite in a row of zeros.
    const auto largest = max(maxAlong(abs(values), -1), largestOf(type) * FLT_MIN);
    auto scaled = values * (largestOf(type) / largest);
    // A cast to an integer truncates. Floats of this size are 1 apart, so adding it rounds to nearest even.
    if (isInteger(type))
        scaled = scaled + 0x1.8p23 - 0x1.8p23;
    return {cast(scaled, type), largest * factor * (1 / largestOf(type))};
}

} // namespace

Softmax softmax(DataType type, std::optional<DataType> typeOut) {
    CommandBuilder build;
    const auto x = build.input("x", type, 2);
    const auto wide = widened(x);
    // Finite, so that a block that is all minus infinity gives zeros.
    const auto blockMax = max(maxAlong(wide, -1, block), -FLT_MAX);
    const auto below = wide - spread(blockMax, x, -1, block);
    // The product's rounding error is far too small for a result of 16 bits to show.
    const auto powers = bitsOf(typeOut.value_or(type)) <= 16 ? exp2(below * std::numbers::log2e) : exp(below);
    const auto blockSum = sum(powers, -1, block);

    const auto weight = exp(blockMax - maxAlong(blockMax, -1));
    const auto factor = weight / sum(blockSum * weight, -1);
    const auto y = powers * spread(factor, x, -1, block);
    return {build.command(), x, build.output("y", typeOut.value_or(type), y)};
}

Norm rmsNorm(const NormOptions& options) {
    CommandBuilder build;
    const auto x = build.input("x", options.type, 2);
    const auto wide = widened(x);
    return finishNorm(build, x, wide * inverseRoot(sum(wide * wide, -1), x, options.epsilon), options, false);
}

Norm layerNorm(const NormOptions& options) {
    CommandBuilder build;
    const auto x = build.input("x", options.type, 2);
    const auto wide = widened(x);
    const auto columns = size(x, -1);
    const auto blockSum = sum(wide, -1, block);
    const auto count = cast(min(columns - index(blockSum, -1) * block, block), wide.type());
    const auto blockMean = blockSum / count;
    const auto deviation = wide - spread(blockMean, x, -1, block);
    const auto blockSquares = sum(deviation * deviation, -1, block);

    // Chan's combination. Unlike mean(x^2) - mean(x)^2, it has no cancellation.
    const auto total = sum(blockSum, -1);
    const auto rowMean = total / cast(columns, wide.type());
    const auto shift = blockMean - rowMean;
    const auto factor = inverseRoot(sum(fma(count * shift, shift, blockSquares), -1), x, options.epsilon);
    return finishNorm(build, x, (wide - rowMean) * factor, options, true);
}

AddNormQuantize addRmsNormQuantize(const AddNormQuantizeOptions& options) {
    const DataType out = options.typeOut;
    if (!isSigned(out) || bitsOf(out) > 8)
        fail<CommandError>("addRmsNormQuantize got typeOut {}; it needs a signed type of 8 bits or fewer",
                           toString(out));
    CommandBuilder build;
    const auto x = build.input("x", options.type, 2);
    const auto residual = build.input("residual", options.type, 2);
    const auto weight = build.input("weight", options.type, 1);

    // The norm is that of the sum as it is stored.
    const auto total = x + residual;
    const auto wide = cast(total, DataType::Float);
    const auto factor = inverseRoot(sum(wide * wide, -1), total, options.epsilon);
    const auto weighted = wide * cast(weight, DataType::Float);
    const auto [data, scales] =
        options.scales ? quantizeBlocks(weighted * factor, {out, options.scales->type, options.scales->block})
                       : quantizeRows(weighted, factor, out);
    return {build.command(),
            x,
            residual,
            weight,
            build.output("sum", options.type, total),
            build.output("y", out, data),
            build.output("scales", scales.type(), scales)};
}

} // namespace roller::kernels
