#include "codegen/expand/expand.hpp"

#include "codegen/program/operators.hpp"
#include "lib/fail.hpp"

#include <algorithm>

namespace roller::codegen {
namespace {

Value expandSelect(Type type, std::span<const Value> operands) {
    const Value condition = operands[0], a = operands[1], b = operands[2];
    if (type.element == DataType::Bool)
        return (condition & a) | (~condition & b);
    return joined(type, type.words(),
                  [&](int number) { return select(condition, word(a, number), word(b, number)); });
}

} // namespace

Value expand(Arith op, Type type, std::span<const Value> operands) {
    Builder& builder = *operands[0].builder;
    const DataType source = operands[0].type().element;
    const bool isRandom = op == Arith::LfsrStep || op == Arith::Philox || op == Arith::RoundingHash;

    if (isConversion(op))
        return expandConversion(op, type, operands);
    if (type.width > 2)
        return builder.inPieces(op, type, operands, 2 - type.width % 2);
    if (isFloat(source) && !isRandom && !builder.isNative(op, type.element, source))
        return expandFloat(op, type, operands);
    if (type.width > 1)
        return builder.scalarize(op, type, operands);
    if (op == Arith::Select)
        return expandSelect(type, operands);
    return isRandom ? expandRandom(op, operands) : expandInteger(op, type, operands);
}

int bestWidth(Arith op, DataType result, DataType operand) {
    // A narrow format converts a register at a time. Six bits fill a whole number of register pairs at 32.
    const auto groupOf = [](DataType type) {
        return !isNarrowFloat(type) ? 1 : bitsOf(type) == 6 ? 32 : 32 / bitsOf(type);
    };
    const int pair = isFloat(result) && op != Arith::Select && op != Arith::Bitcast ? 2 : 1;
    return isConversion(op) ? std::max({pair, groupOf(result), groupOf(operand)}) : pair;
}

void noExpansion(Arith op, Type type, std::span<const Value> operands) {
    bug("no code for {} from {} to {}", toString(op), toString(operands[0].type().element),
        toString(type.element));
}

} // namespace roller::codegen
