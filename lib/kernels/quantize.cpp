// The ready-made MX quantiser. It gives the bits of lib/mx/quantize.cpp.
#include <roller/kernels.hpp>

#include "lib/formats/format.hpp"
#include "lib/mx/checks.hpp"

#include <cmath>

namespace roller::kernels {
namespace {

using enum DataType;

constexpr int exponentMask = 0x7f800000;
constexpr int mantissaBits = 23;

CommandValue scaleOf(const CommandValue& code, DataType type) {
    return bitcast(cast(code, UInt8), type);
}

/// The scale's code as Int32, from the bits of the block's largest magnitude, if that is finite.
CommandValue codeFor(const CommandValue& largestBits, mx::Format format, mx::ScaleRule rule) {
    const FloatFormat &element = formatOf(format.element), &scale = formatOf(format.scale);
    if (rule == mx::ScaleRule::Ocp && format.scale == E8M0)
        return max((largestBits >> mantissaBits) - element.maxExponent(), 0);

    const double top = decodeFloat(element, element.largestCode);
    const auto largest = bitcast(largestBits, Float);
    const auto wanted =
        rule == mx::ScaleRule::Ocp
            ? min(bitcast(largestBits & exponentMask, Float) * std::ldexp(1, -element.maxExponent()),
                  std::ldexp(1, scale.maxExponent()))
            : largest / top;
    auto code = max(cast(bitcast(cast(wanted, format.scale), UInt8), Int32), scale.hasSubnormals ? 1 : 0);
    if (rule != mx::ScaleRule::RoundUp)
        return code;
    const auto saturates = cast(scaleOf(code, format.scale), Float) * top < largest;
    return min(code + cast(saturates, Int32), scale.largestCode);
}

} // namespace

Quantized quantizeBlocks(const CommandValue& x, mx::Format format, mx::ScaleRule rule,
                         const std::optional<RandomSource>& random) {
    mx::checkFormat(format);
    const auto wide = cast(x, Float);
    const auto overBlock = [&](const CommandValue& value) { return spread(value, wide, -1, format.block); };
    // As bits, which order like magnitudes and put infinity and NaN last.
    const auto largest = maxAlong(bitcast(wide, Int32) & INT32_MAX, -1, format.block);
    const auto isFinite = largest < exponentMask;
    const auto code = codeFor(largest, format, rule);
    const auto scales = scaleOf(select(isFinite, code, formatOf(format.scale).nanCode), format.scale);

    // The reciprocal of a power of two is exact.
    auto quotient =
        format.scale == E8M0
            ? wide * overBlock(select(isFinite, bitcast((254 - code) << mantissaBits, Float), NAN))
            : wide / overBlock(cast(scales, Float));
    // Under a NaN scale every code is 0, which is what a NaN becomes in a format that has none.
    if (formatOf(format.element).specials != Specials::None)
        quotient = select(overBlock(isFinite), quotient, 0);
    return {random ? stochasticRound(quotient, format.element, *random) : cast(quotient, format.element),
            scales};
}

Quantize quantize(const QuantizeOptions& options) {
    CommandBuilder build;
    const auto x = build.input("x", options.type, 2);
    Quantize result{.command = build.command(), .x = x};
    std::optional<RandomSource> random;
    if (options.stochastic) {
        const auto seed = build.scalar("seed", UInt64);
        const auto offset = build.scalar("offset", UInt64);
        result.seed = seed;
        result.offset = offset;
        random = philox(seed, offset);
    }
    const auto [data, scales] = quantizeBlocks(x, options.format, options.rule, random);
    result.y = build.output("y", data.type(), data);
    result.scales = build.output("scales", scales.type(), scales);
    return result;
}

} // namespace roller::kernels
