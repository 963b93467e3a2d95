// The ready-made elementwise Commands.
#include <roller/kernels.hpp>
#include <roller/short_form.hpp>

namespace roller::kernels {

Add add(DataType type, int rank, std::optional<DataType> typeOut) {
    const DataType out = typeOut.value_or(type);
    DataType sumType = type;
    if (isFloat(type) && bitsOf(type) <= 8)
        sumType = DataType::Float;
    else if (type == DataType::Bool || bitsOf(type) < 8)
        sumType = DataType::Int32;
    if (isFloat(out) == isFloat(sumType) && bitsOf(out) > bitsOf(sumType))
        sumType = out;

    CommandBuilder build;
    const auto a = build.input("a", type, rank);
    const auto b = build.input("b", type, rank);
    const auto wideA = cast(a, sumType);
    return {build.command(), a, b, build.output("sum", out, wideA + cast(b, sumType))};
}

Cast cast(DataType from, DataType to, int rank) {
    CommandBuilder build;
    const auto x = build.input("x", from, rank);
    return {build.command(), x, build.output("y", to, x)};
}

DropoutBlock dropoutBlock(DataType type) {
    CommandBuilder build;
    const auto x = build.input("x", type, 2);
    const auto bias = build.input("bias", type, 1);
    const auto residual = build.input("residual", type, 2);
    const auto probability = build.scalar("probability", DataType::Float);
    const auto seed = build.scalar("seed", DataType::UInt64);
    const auto offset = build.scalar("offset", DataType::UInt64);

    const auto activated = gelu(cast(x, DataType::Float) + bias);
    const auto y = build.output("y", type, dropout(activated, probability, philox(seed, offset)) + residual);
    return {build.command(), x, bias, residual, y, probability, seed, offset};
}

} // namespace roller::kernels
