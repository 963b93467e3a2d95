#include "codegen/walk/reduction.hpp"

#include "codegen/program/operators.hpp"

namespace roller::codegen {
namespace {

using namespace ir;

Value exchanged(Value value, uint64_t mask) {
    return joined(value.type(), value.type().words(), [&](int number) {
        return value.builder->pure(Op::LaneXor, DataType::UInt32, {word(value, number)}, mask);
    });
}

Value combined(Arith op, std::span<const Value> values) {
    // The order of extremes does not matter, and a chain of three can be one instruction.
    const size_t half = values.size() == 1 ? 0 : op == Arith::Add ? values.size() / 2 : values.size() - 1;
    if (half == 0)
        return values[0];
    const Value first = combined(op, values.first(half));
    return apply(op, first, combined(op, values.subspan(half)));
}

} // namespace

bool packsFloats(const Kernel& kernel, const Operation& operation) {
    return kernel.products.empty() || (operation.axes & kernel.stepAxes()) == 0;
}

Tile reduceInWave(const Kernel& kernel, const Operation& operation, const Tile& operand) {
    const Vectors groups(kernel.layoutOf(operation.operands[0]), operation.vector);
    const Layout& layout = kernel.layouts[operation.layout];
    const Vectors results(layout, {}, operation.repeated);

    const int width = operation.arith == Arith::Add && isFloat(operation.type) && groups.width() % 2 == 0 &&
                              packsFloats(kernel, operation)
                          ? 2
                          : 1;
    Tile tile(layout.elementCount());
    for (int group = 0; group < groups.count(); ++group) {
        std::vector<Value> values;
        for (int at = 0; at < groups.width(); at += width) {
            const Value first = operand.get(groups.element(group, at));
            values.push_back(width == 1
                                 ? first
                                 : first.builder->concat({first, operand.get(groups.element(group, at + 1))},
                                                         {operation.type, 2}));
        }
        Value value = combined(operation.arith, values);
        if (width == 2)
            value = elementOf(value, 0) + elementOf(value, 1);
        // Lanes that are already alike may be mirrored, and some targets can only do that cheaply.
        for (uint64_t bit = 1; bit <= operation.bits; bit *= 2)
            if ((operation.bits & bit) != 0)
                value = apply(operation.arith, value,
                              exchanged(value, bit == 4 && (operation.bits & 3) == 3 ? 7 : bit));
        tile.set(results, group, value);
    }
    return tile;
}

} // namespace roller::codegen
