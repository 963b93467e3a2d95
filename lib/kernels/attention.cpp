// The ready-made attention, with an online softmax: one loop over the keys, which carries each query's
// largest score, the sum of its weights and its weighted sum of values.
#include <roller/kernels.hpp>

#include "lib/fail.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

namespace roller::kernels {
namespace {

void check(const AttentionOptions& options) {
    if (!isFloat(options.type) || !isSigned(options.type) || options.type == DataType::Double ||
        bitsOf(options.type) < 16)
        fail<CommandError>("attention got the type {}; the types are f16, bf16 and f32",
                           toString(options.type));
    if (options.dim < 1)
        fail<CommandError>("attention got the dim {}; it must be 1 or more", options.dim);
    if (options.window && (*options.window < 1 || *options.window > INT32_MAX))
        fail<CommandError>("attention got the window {}; it must be from 1 to 2^31 - 1", *options.window);
}

/// The keys that each query sees. `rows` has one element for each query.
LoopBounds boundsOf(const AttentionOptions& options, const CommandValue& rows, const CommandValue& shift) {
    const auto next = index(rows, -2) + (shift + 1);
    LoopBounds bounds;
    if (options.causal)
        bounds.end = next;
    if (options.window)
        bounds.begin = next - *options.window;
    return bounds;
}

} // namespace

Attention attention(const AttentionOptions& options) {
    check(options);
    CommandBuilder build;
    constexpr int64_t any = Operations::Tensor::anySize;
    const auto q = build.input("q", options.type, 4, {any, any, any, options.dim});
    const auto k = build.input("k", options.type, 4, {any, any, any, options.dim});
    const auto v = build.input("v", options.type, 4, {any, any, any, options.dim});
    const auto queries = unflatten(q, 1, {size(k, 1), -1}); // batch, KV head, head in the group, query, dim
    const auto keys = unsqueeze(k, 2), values = unsqueeze(v, 2);
    const auto rows = maxAlong(queries, -1); // only for its shape
    const auto keyCount = size(k, 2), shift = keyCount - size(q, 2);

    const BlockLoop loop(keys, -2, 64, boundsOf(options, rows, shift));
    const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(options.dim)));
    const double factor = std::numbers::log2e * (options.changeScore ? 1 : std::abs(scale));
    const double exactFactor = factor == 0 ? 0 : std::ldexp(1, std::ilogb(factor));
    // Finite, so that scores of minus infinity get a weight of 0.
    const auto largest = loop.carry(broadcast(-FLT_MAX / std::max(exactFactor, 1.0), rows));
    const auto total = loop.carry(broadcast(0.0, rows));
    const auto weighted = loop.carry(broadcast(0.0, queries));

    auto score = matmul(queries, transpose(loop.block(keys, -2)));
    if (options.changeScore) {
        const auto first = index(score, 1) * size(queries, 2), head = first + index(score, 2);
        score = cast(
            options.changeScore({build, score * scale, head, index(score, -2) + shift, index(score, -1)}),
            DataType::Float);
    } else if (scale < 0) {
        score = -score;
    }
    const auto newLargest = max(largest, maxAlong(score, -1));
    // The fused product leaves the largest score its rounding error, whose power could overflow. Scores that
    // large differ by whole powers anyway, and take a factor that has no such error.
    const auto rate =
        select(abs(newLargest) * factor < 0x1p24, factor, build.constant(DataType::Float, exactFactor));
    // Weights of f16 reach 2^7, so that few are subnormal, which gfx90a flushes. More could round up to 2^16.
    const auto base = [&](const CommandValue& top) {
        return options.type == DataType::Half ? top * rate - 7 : top * rate;
    };
    const auto correction = approxExp2(base(largest) - base(newLargest));
    const auto weights = approxExp2(fma(score, rate, -base(newLargest)));
    const auto product = matmul(cast(weights, options.type), loop.block(values, -2));

    loop.result(largest, newLargest);
    const auto divisor = loop.result(total, fma(total, correction, sum(weights, -1)));
    const auto sums = loop.result(weighted, weighted * correction + product);
    const auto o = sums * (1 / select(divisor == 0, 1, divisor));
    return {build.command(), q, k, v,
            build.output("o", options.typeOut.value_or(options.type), flatten(o, 1, 2))};
}

} // namespace roller::kernels
