#include "codegen/expand/expand.hpp"

#include "codegen/program/operators.hpp"
#include "lib/fail.hpp"

namespace roller::codegen {
namespace {

Value expandSelect(Type type, std::span<const Value> operands) {
    const Value condition = operands[0], a = operands[1], b = operands[2];
    Builder& builder = *a.builder;
    if (type.element == DataType::Bool) {
        const Value ifTrue = condition & a;
        return ifTrue | (~condition & b);
    }
    // A narrow value brings along whatever shares its register.
    std::vector<Value> words;
    words.reserve(type.words());
    for (int number = 0; number < type.words(); ++number) {
        const Value ifTrue = word(a, number);
        words.push_back(select(condition, ifTrue, word(b, number)));
    }
    return builder.concat(words, type);
}

} // namespace

Value expand(Arith op, Type type, std::span<const Value> operands) {
    Builder& builder = *operands[0].builder;
    const Type source = operands[0].type();
    const bool isConversion =
        op == Arith::Convert || op == Arith::ConvertNonSaturating || op == Arith::ConvertStochastic;
    const bool isRandom = op == Arith::LfsrStep || op == Arith::Philox || op == Arith::RoundingHash;
    const bool isFloatArithmetic = isFloat(source.element) && !isConversion && !isRandom;

    if (isFloatArithmetic && !builder.isNative(op, type.element, source.element))
        return expandFloat(op, type, operands);
    if (type.width > 1)
        return builder.scalarize(op, type, operands);
    if (op == Arith::Select)
        return expandSelect(type, operands);
    if (isConversion)
        return expandConversion(op, type, operands);
    return isRandom ? expandRandom(op, operands) : expandInteger(op, type, operands);
}

void noExpansion(Arith op, Type type, std::span<const Value> operands) {
    bug("no code for {} from {} to {}", toString(op), toString(operands[0].type().element),
        toString(type.element));
}

} // namespace roller::codegen
