// Predicates, narrow integers by way of 32 bits, and 64-bit integers by halves.
#include "codegen/expand/expand.hpp"

#include "codegen/program/operators.hpp"

namespace roller::codegen {
namespace {

using enum DataType;

Value widened(Arith op, Type type, std::span<const Value> operands) {
    const DataType narrow = operands[0].type().element, wide = isSigned(narrow) ? Int32 : UInt32;
    std::vector<Value> values;
    for (const Value& operand : operands)
        values.push_back(convert(operand, wide));
    if (op == Arith::ShiftLeft || op == Arith::ShiftRight)
        values[1] = values[1] & (bitsOf(narrow) - 1);
    return convert(values[0].builder->arith(op, type.element == Bool ? Bool : wide, values), type.element);
}

Value byHalves(Arith op, Type type, std::span<const Value> operands) {
    Builder& builder = *operands[0].builder;
    std::array<Value, 2> halves;
    for (int half = 0; half < 2; ++half) {
        std::vector<Value> words;
        for (const Value& operand : operands)
            words.push_back(word(operand, half));
        halves[half] = builder.arith(op, UInt32, words);
    }
    return builder.concat(halves, type);
}

Value multiply64(Value a, Value b) {
    const Value aLow = word(a, 0), aHigh = word(a, 1), bLow = word(b, 0), bHigh = word(b, 1);
    const Value low = a.builder->arith(Arith::MulWide, UInt64, {aLow, bLow});
    const Value first = aLow * bHigh, second = aHigh * bLow;
    const Value high = word(low, 1) + first + second;
    return joinWords(word(low, 0), high, a.type().element);
}

} // namespace

Value expandInteger(Arith op, Type type, std::span<const Value> operands) {
    const Value a = operands[0], b = operands.back();
    const DataType element = a.type().element;
    if (element == Bool && (op == Arith::Equal || op == Arith::NotEqual))
        return op == Arith::Equal ? ~(a ^ b) : a ^ b;
    if (op == Arith::Div || op == Arith::Rem)
        return expandDivision(op, a, b);
    if (bitsOf(element) < 32)
        return widened(op, type, operands);

    switch (op) {
    case Arith::Neg: return like(a, 0) - a;
    case Arith::Abs: return isSigned(element) ? max(a, -a) : a;
    case Arith::Min: return select(a < b, a, b);
    case Arith::Max: return select(a < b, b, a);
    case Arith::And:
    case Arith::Or:
    case Arith::Xor:
    case Arith::Not: return byHalves(op, type, operands);
    case Arith::Mul: return multiply64(a, b);
    case Arith::Fma: return a * operands[1] + b;
    default: noExpansion(op, type, operands);
    }
}

} // namespace roller::codegen
