// The kernel `gemm`, with BLAS's conventions: matrices are column-major, and T stores an operand transposed.
#include "job.hpp"

#include "lib/fail.hpp"

#include <algorithm>
#include <cmath>

namespace roller::tool {
namespace {

std::string parseLayout(const std::string& text) {
    std::string layout = text;
    std::ranges::transform(layout, layout.begin(), [](unsigned char c) { return std::toupper(c); });
    if (layout.size() != 2 || layout.find_first_not_of("NT") != std::string::npos)
        fail<RequestError>("--layout takes NN, NT, TN or TT, not '{}'", text);
    return layout;
}

/// A batch of matrices whose leading dimension is the option `leading`.
TensorDescriptor matrices(const Options& options, DataType type, int64_t rows, int64_t columns, char storage,
                          const std::string& leading) {
    const auto [length, lines] = storage == 'N' ? std::pair(rows, columns) : std::pair(columns, rows);
    const int64_t pitch = options.has(leading) ? options.size(leading) : std::max<int64_t>(length, 1);
    if (pitch < length)
        fail<RequestError>("--{} is {}, but each stored column of that matrix has {} elements", leading,
                           pitch, length);
    Dimensions sizes{rows, columns}, strides = storage == 'N' ? Dimensions{1, pitch} : Dimensions{pitch, 1};
    if (const int64_t batch = options.size("batch"); batch != 1) {
        int64_t each = 0;
        if (__builtin_mul_overflow(pitch, lines, &each))
            fail<LimitError>("{} columns, {} elements apart, are more than any memory holds", lines, pitch);
        sizes.insert(sizes.begin(), batch);
        strides.insert(strides.begin(), each);
    }
    return {type, sizes, strides};
}

/// Adds alpha or beta to the job if the user gave it, and returns the value that the kernel will see.
double addScalar(Job& job, const Options& options, const std::string& name, Operations::OperationTag tag,
                 double fallback) {
    if (!options.has(name))
        return fallback;
    const double value = options.real(name);
    job.scalars.emplace_back(tag, value);
    return job.command->typeOf(tag) == DataType::Float ? static_cast<float>(value) : value;
}

Job gemmJob(const Options& options) {
    const int64_t m = options.size("m"), n = options.size("n"), k = options.size("k");
    const std::string layout = parseLayout(options.text("layout"));
    kernels::GemmOptions choices{.typeA = options.optionalType("type-a").value_or(options.type("type")),
                                 .typeB = options.optionalType("type-b").value_or(options.type("type")),
                                 .typeOut = options.optionalType("out-type"),
                                 .batched = options.size("batch") != 1,
                                 .alpha = options.has("alpha"),
                                 .beta = options.has("beta")};
    if (options.has("epilogue"))
        choices.epilogue = kernels::parseEpilogue(options.text("epilogue"));
    const kernels::Gemm gemm = kernels::gemm(choices);
    const DataType typeOut = gemm.command->typeOf(gemm.d);

    const reference::ProductShape shape{size_t(m), size_t(n), size_t(k), size_t(options.size("batch"))};
    const auto factor = [shape](reference::Factor side, DataType type) {
        return [=](uint64_t seed) { return reference::randomFactor(side, type, shape, seed); };
    };
    const TensorDescriptor result = matrices(options, typeOut, m, n, 'N', "ldc");
    Job job{fmt::format("gemm {}, {}{}x{}x{}, {} by {} to {}", layout,
                        choices.batched ? fmt::format("{} of ", shape.batch) : "", m, n, k,
                        toString(choices.typeA), toString(choices.typeB), toString(typeOut)),
            gemm.command,
            {{"a", gemm.a, matrices(options, choices.typeA, m, k, layout[0], "lda"),
              factor(reference::Factor::Left, choices.typeA)},
             {"b", gemm.b, matrices(options, choices.typeB, k, n, layout[1], "ldb"),
              factor(reference::Factor::Right, choices.typeB)},
             {"c", gemm.c, result}},
            {"d", gemm.d, result}};
    if (gemm.bias.isSet())
        job.inputs.push_back({"bias", gemm.bias, {typeOut, {n}}});
    if (options.has("tile"))
        job.parameters.setTile(options.tile("tile"));
    if (options.has("waves"))
        job.parameters.setWaves(static_cast<int>(options.whole("waves", 1024)));

    const double alpha = addScalar(job, options, "alpha", gemm.alpha, 1);
    const double beta = addScalar(job, options, "beta", gemm.beta, 0);
    job.expect = [=](const Values& values) {
        reference::GemmTerms terms{alpha, beta, values.at("c"), {}, choices.epilogue};
        if (values.contains("bias"))
            terms.bias = values.at("bias");
        const DataType accumulator = choices.typeA == DataType::Double ? DataType::Double : DataType::Float;
        return reference::gemm(values.at("a"), values.at("b"), shape, terms, accumulator);
    };
    return job;
}

} // namespace

KernelRow gemmKernel() {
    return {
        "gemm",
        "D = epilogue(alpha * A * B + beta * C)",
        {{"m", "1024", "Rows of A, C and D"},
         {"n", "1024", "Columns of B, C and D"},
         {"k", "1024", "Columns of A and rows of B"},
         {"batch", "1", "Independent products"},
         {"layout", "TN", "As in BLAS: column-major, N or T for A and then B"},
         {"lda", "", "Leading dimension of A (default: no padding)"},
         {"ldb", "", "Leading dimension of B"},
         {"ldc", "", "Leading dimension of C and D"},
         {"alpha", "", "Factor of the product (default: none, which is 1)"},
         {"beta", "", "Factor of C (default: no C)"},
         {"type", "f16", "Type of A and B"},
         {"type-a", "", "Type of A (default: --type)"},
         {"type-b", "", "Type of B (default: --type)"},
         {"out-type", "", "Type of C, D and the bias (default: A's, or the accumulator's for narrow types)"},
         {"epilogue", "", "Steps after the product, in order, from bias, relu, gelu and silu: bias,gelu"},
         {"tile", "", "One workgroup's part of m, n and k: 256x256x64 (default: chosen for the shape)"},
         {"waves", "", "Waves in a workgroup (default: chosen for the tile)"}},
        gemmJob};
}

} // namespace roller::tool
