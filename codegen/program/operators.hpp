// Arithmetic on Values, written as arithmetic. A number beside a Value takes that Value's type.
#pragma once

#include "codegen/program/builder.hpp"

#include <concepts>

namespace roller::codegen {

/// A Value, or a number that is to take a Value's type.
class Operand {
public:
    Operand(Value value) : value_(value) {}
    Operand(std::integral auto bits) : bits_(static_cast<uint64_t>(bits)) {}
    Operand(std::floating_point auto number) : number_(number) {}

    /// An integer gives the bits, whatever the type; a floating-point number gives the value.
    Value as(Builder& builder, Type type) const {
        return value_.builder != nullptr ? value_
               : number_                 ? builder.number(type, *number_)
                                         : builder.constant(type, bits_);
    }

private:
    Value value_;
    uint64_t bits_ = 0;
    std::optional<double> number_;
};

inline Value like(Value model, const Operand& operand) {
    return operand.as(*model.builder, model.type());
}
/// The type with as many elements as `model`.
inline Type lanesOf(Value model, DataType element) {
    return {element, model.type().width};
}

inline Value apply(Arith op, Value a) {
    return a.builder->arith(op, a.type(), {a});
}
inline Value apply(Arith op, Value a, const Operand& b) {
    return a.builder->arith(op, a.type(), {a, like(a, b)});
}
inline Value compare(Arith op, Value a, const Operand& b) {
    return a.builder->arith(op, lanesOf(a, DataType::Bool), {a, like(a, b)});
}

// clang-format off
inline Value operator+(Value a, const Operand& b) { return apply(Arith::Add, a, b); }
inline Value operator-(Value a, const Operand& b) { return apply(Arith::Sub, a, b); }
inline Value operator*(Value a, const Operand& b) { return apply(Arith::Mul, a, b); }
inline Value operator/(Value a, const Operand& b) { return apply(Arith::Div, a, b); }
inline Value operator%(Value a, const Operand& b) { return apply(Arith::Rem, a, b); }
inline Value operator&(Value a, const Operand& b) { return apply(Arith::And, a, b); }
inline Value operator|(Value a, const Operand& b) { return apply(Arith::Or, a, b); }
inline Value operator^(Value a, const Operand& b) { return apply(Arith::Xor, a, b); }
inline Value operator<<(Value a, const Operand& b) { return apply(Arith::ShiftLeft, a, b); }
inline Value operator>>(Value a, const Operand& b) { return apply(Arith::ShiftRight, a, b); }
inline Value operator-(Value a) { return apply(Arith::Neg, a); }
inline Value operator~(Value a) { return apply(Arith::Not, a); }
inline Value abs(Value a) { return apply(Arith::Abs, a); }
inline Value operator<(Value a, const Operand& b) { return compare(Arith::Less, a, b); }
inline Value operator<=(Value a, const Operand& b) { return compare(Arith::LessEqual, a, b); }
inline Value operator>(Value a, const Operand& b) { return compare(Arith::Greater, a, b); }
inline Value operator>=(Value a, const Operand& b) { return compare(Arith::GreaterEqual, a, b); }
inline Value equal(Value a, const Operand& b) { return compare(Arith::Equal, a, b); }
inline Value notEqual(Value a, const Operand& b) { return compare(Arith::NotEqual, a, b); }
inline Value min(Value a, const Operand& b) { return apply(Arith::Min, a, b); }
inline Value max(Value a, const Operand& b) { return apply(Arith::Max, a, b); }
// clang-format on

inline Value fma(Value a, const Operand& b, const Operand& addend) {
    return a.builder->arith(Arith::Fma, a.type(), {a, like(a, b), like(a, addend)});
}
inline Value select(Value condition, Value ifTrue, const Operand& ifFalse) {
    return condition.builder->arith(Arith::Select, ifTrue.type(), {condition, ifTrue, like(ifTrue, ifFalse)});
}
inline Value convert(Value a, DataType type) {
    return a.builder->arith(Arith::Convert, lanesOf(a, type), {a});
}
/// To a type with elements of the same size.
inline Value bitcast(Value a, DataType type) {
    return a.builder->extract(a, 0, lanesOf(a, type));
}
inline Value elementsOf(Value a, int first, int count) {
    const DataType element = a.type().element;
    return a.builder->extract(a, first * bitsOf(element), {element, count});
}
inline Value elementOf(Value a, int lane) {
    return elementsOf(a, lane, 1);
}
/// Whether the vector is plainly one value, many times over.
inline bool isRepeated(Value a) {
    bool isSame = a.node().op == Op::Concat || a.node().op == Op::Constant;
    for (int lane = 1; isSame && lane < a.type().width; ++lane)
        isSame = elementOf(a, lane) == elementOf(a, 0);
    return isSame;
}
/// The bits of part(0), part(1) and so on.
inline Value joined(Type type, int count, auto&& part) {
    std::vector<Value> parts;
    parts.reserve(count);
    for (int number = 0; number < count; ++number)
        parts.push_back(part(number));
    return parts[0].builder->concat(parts, type);
}
inline Value elementwise(Value a, DataType result, auto&& function) {
    return joined(lanesOf(a, result), a.type().width, [&](int lane) { return function(elementOf(a, lane)); });
}
inline Value word(Value a, int number) {
    return a.builder->extract(a, 32 * number, DataType::UInt32);
}
inline Value joinWords(Value low, Value high, DataType type = DataType::UInt64) {
    return low.builder->concat({low, high}, type);
}
/// The bits of a value of at most 32, with zeros above them.
inline Value zeroExtended(Value a) {
    const int spare = 32 - a.type().bits();
    Builder& builder = *a.builder;
    if (spare == 0)
        return word(a, 0);
    const Type zeros = spare % 4 == 0 ? Type(DataType::UInt4, spare / 4) : Type(DataType::FP6);
    if (zeros.bits() == spare)
        return builder.concat({a, builder.constant(zeros, 0)}, DataType::UInt32);
    return builder.concat(
        {a, builder.constant(zeros, 0), builder.constant({DataType::UInt4, (spare - 6) / 4}, 0)},
        DataType::UInt32);
}

} // namespace roller::codegen
