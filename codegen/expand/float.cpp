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

} // namespace

Value expandFloat(Arith op, Type type, std::span<const Value> operands) {
    const Value a = operands[0];
    if (bitsOf(a.type().element) == 16)
        return throughFloat(op, type, operands);
    noExpansion(op, type, operands);
}

} // namespace roller::codegen
