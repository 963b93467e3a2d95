// Shortcuts for Convert(Mul(Convert(data), Convert(scale))), which a product's main loop may do for every
// operand. Each gives the bits of the operations as written.
//
// Two narrow floats have at most four significant bits each, so their product is exact in Float, and fits
// the significand of a BFloat16.
#include "codegen/expand/expand.hpp"

#include "codegen/program/operators.hpp"

namespace roller::codegen {
namespace {

using enum DataType;
using Widened = Builder::Widened;

/// The exponent of the lowest bit that a value of the format can have.
int lowestBitOf(DataType type) {
    return formatOf(type).minExponent() - formatOf(type).mantissaBits;
}

/// If both are narrow floats, with no scale yet.
std::optional<Widened> productOf(Value a, Value b) {
    auto data = a.builder->widenedFrom(a), scale = a.builder->widenedFrom(b);
    if (!data || !scale || data->scale || scale->scale)
        return std::nullopt;
    if (data->codes.type().element == E8M0)
        std::swap(data, scale);
    data->scale = elementOf(scale->codes, scale->lane);
    return data;
}

std::optional<Value> byScaledConversion(const Widened& product, DataType to) {
    if (product.scale->type() != E8M0)
        return std::nullopt;
    return scaledElement(product.codes, product.lane, bitcast(zeroExtended(*product.scale) << 23, Float), to);
}

/// Each element that `compute` gives, if it gives them all.
std::optional<Value> allOf(Type type, auto&& compute) {
    std::vector<Value> elements;
    for (int lane = 0; lane < type.width; ++lane) {
        const std::optional<Value> element = compute(lane);
        if (!element)
            return std::nullopt;
        elements.push_back(*element);
    }
    return elements[0].builder->concat(elements, type);
}

std::optional<Value> multiply(Value a, Value b) {
    return allOf(a.type(), [&](int lane) -> std::optional<Value> {
        const Value x = elementOf(a, lane), y = elementOf(b, lane);
        if (const auto product = productOf(x, y))
            if (const auto scaled = byScaledConversion(*product, Float))
                return scaled;
        // Alone, an element that came by way of Half can be converted and multiplied in one instruction.
        const bool isFromHalf =
            x.node().op == Op::Arith && x.node().arith == Arith::Convert && x.operand(0).type() == Half;
        return isFromHalf && a.type().width > 1 ? std::optional(x * y) : std::nullopt;
    });
}

std::optional<Value> toBFloat16(Value x) {
    Builder& builder = *x.builder;
    const Type type = lanesOf(x, BFloat16);
    const bool hasInstruction = builder.isNative(Arith::Convert, type, x.type());
    const auto truncated = [&](Value element) { return builder.extract(element, 16, BFloat16); };
    const auto exact = allOf(type, [&](int lane) -> std::optional<Value> {
        const auto source = builder.widenedFrom(elementOf(x, lane));
        if (!source)
            return std::nullopt;
        const DataType data = source->codes.type().element;
        if (source->scale &&
            lowestBitOf(data) + lowestBitOf(source->scale->type().element) < lowestBitOf(BFloat16))
            return std::nullopt;
        const auto direct =
            source->scale ? byScaledConversion(*source, BFloat16)
                          : scaledElement(source->codes, source->lane, builder.number(Float, 1), BFloat16);
        return direct ? *direct : truncated(elementOf(x, lane));
    });
    if (exact || hasInstruction)
        return exact;

    // Only a subnormal result needs rounding, and 16 places down, Float's own underflow does that.
    const auto factors = [&](bool isScale) {
        return allOf(x.type(), [&](int lane) -> std::optional<Value> {
            const auto source = builder.widenedFrom(elementOf(x, lane));
            if (!source || !source->scale)
                return std::nullopt;
            return isScale ? convert(*source->scale, Float) * 0x1p-16
                           : elementOf(convert(source->codes, Float), source->lane);
        });
    };
    const auto data = factors(false), scales = factors(true);
    if (!data || !scales)
        return std::nullopt;
    return elementwise(*data * *scales * 0x1p16, BFloat16, truncated);
}

} // namespace

std::optional<Value> fuseDequantization(Arith op, Type type, std::span<const Value> operands) {
    if (operands[0].type().element != Float)
        return std::nullopt;
    if (op == Arith::Mul)
        return multiply(operands[0], operands[1]);
    return op == Arith::Convert && type.element == BFloat16 ? toBFloat16(operands[0]) : std::nullopt;
}

void noteDequantization(Arith op, Value result, std::span<const Value> operands) {
    Builder& builder = *result.builder;
    const bool widens = op == Arith::Convert && isNarrowFloat(operands[0].type().element);
    const bool mayScale = op == Arith::Mul && builder.hasWidened();
    if (result.type().element != Float || (!widens && !mayScale))
        return;
    for (int lane = 0; lane < result.type().width; ++lane)
        if (const auto source = widens
                                    ? Widened{operands[0], lane}
                                    : productOf(elementOf(operands[0], lane), elementOf(operands[1], lane)))
            builder.setWidenedFrom(elementOf(result, lane), *source);
}

} // namespace roller::codegen
