// Correctly rounded arithmetic that a back end lacks, and the simple steps that the functions are made of.
#include "codegen/expand/expand.hpp"

#include "codegen/program/operators.hpp"

namespace roller::codegen {
namespace {

using enum DataType;

/// Float has more than twice the precision of the 16-bit types, so rounding twice gives what rounding once
/// would.
Value throughFloat(Arith op, Type type, std::span<const Value> operands) {
    std::vector<Value> values;
    for (const Value& operand : operands)
        values.push_back(convert(operand, Float));
    return convert(values[0].builder->arith(op, {type.element == Bool ? Bool : Float, type.width}, values),
                   type.element);
}

/// The product is exact in Double. The sum is rounded to odd, so that it cannot pass for a tie.
Value narrowFma(Value a, Value b, Value addend) {
    const Value product = convert(a, Double) * convert(b, Double), c = convert(addend, Double);
    const Value sum = product + c, partOfC = sum - product;
    const Value error = (product - (sum - partOfC)) + (c - partOfC);
    const Value bits = bitcast(sum, UInt64);
    const Value towardZero = select(error * sum < 0.0, bits - 1, bits);
    return convert(bitcast(select(abs(error) > 0.0, towardZero | 1, bits), Double), a.type().element);
}

/// Goldschmidt's iteration on the root and half its reciprocal, then Markstein's correction, which rounds
/// correctly. Small arguments are scaled up, so that the remainders do not underflow.
Value squareRoot(Value x) {
    const bool isDouble = x.type().element == Double;
    const Value isSmall = x < (isDouble ? 0x1p-760 : 0x1p-90);
    const Value scaled = x * select(isSmall, like(x, isDouble ? 0x1p256 : 0x1p64), 1.0);
    const Value estimate = apply(Arith::ApproxRsqrt, scaled);
    Value root = scaled * estimate, half = estimate * 0.5;
    for (int step = 0; step < (isDouble ? 2 : 1); ++step) {
        const Value error = fma(-half, root, 0.5);
        root = fma(root, error, root);
        half = fma(half, error, half);
    }
    root = fma(fma(-root, root, scaled), half, root);
    root = root * select(isSmall, like(x, isDouble ? 0x1p-128 : 0x1p-32), 1.0);
    return select(equal(x + abs(x), x), x, root); // the zeros and +infinity
}

} // namespace

Value expandFloat(Arith op, Type type, std::span<const Value> operands) {
    const Value a = operands[0];
    const DataType element = a.type().element;
    if (op == Arith::Fma)
        return narrowFma(a, operands[1], operands[2]);
    if (bitsOf(element) == 16)
        return throughFloat(op, type, operands);
    if (op == Arith::Sqrt)
        return squareRoot(a);
    if (op == Arith::ApproxRcp)
        return like(a, 1.0) / a;
    if (element == Float && op >= Arith::Rsqrt && op <= Arith::Cos2Pi)
        return expandFunction(op, a);
    noExpansion(op, type, operands);
}

} // namespace roller::codegen
