// The ready-made GEMM.
#include "lib/kernels/epilogue.hpp"

namespace roller::kernels {

Gemm gemm(const GemmOptions& options) {
    CommandBuilder build;
    const int rank = options.batched ? 3 : 2;
    const auto a = build.input("A", options.typeA, rank);
    const auto b = build.input("B", options.typeB, rank);
    Gemm result{.command = build.command(), .a = a, .b = b};

    const auto scaled = [&](const CommandValue& data, const std::optional<BlockScales>& scales,
                            const char* name, int depthAxis, OperationTag& tag) {
        if (!scales)
            return data;
        const auto factors = build.input(name, scales->type, rank);
        tag = factors;
        return dequantize(data, factors, depthAxis, scales->block);
    };
    const auto left = scaled(a, options.scalesA, "A_scales", rank - 1, result.aScales);
    const auto right = scaled(b, options.scalesB, "B_scales", rank - 2, result.bScales);

    auto d = matmul(left, right);
    const DataType out = options.typeOut.value_or(defaultOutputType(a, d));
    d = startEpilogue(d, out);
    const DataType compute = d.type();

    if (options.alpha) {
        const auto alpha = build.scalar("alpha", compute);
        result.alpha = alpha;
        d = alpha * d;
    }
    if (options.beta) {
        const auto beta = build.scalar("beta", compute);
        const auto c = build.gatedInput("C", out, rank, beta);
        result.beta = beta;
        result.c = c;
        d = d + beta * cast(c, compute);
    }
    d = applyEpilogue(build, d, options.epilogue, out, -1, result.bias, result.residual);
    result.d = build.output("D", out, d);
    return result;
}

} // namespace roller::kernels
