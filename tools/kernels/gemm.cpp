// The kernel `gemm`, with BLAS's conventions: matrices are column-major, and T stores an operand transposed.
#include "job.hpp"

#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <roller/mx.hpp>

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

/// The type of A or B, and its scales if it is an MX type.
struct FactorType {
    FactorType(const Options& options, const std::string& own) {
        const std::string option = options.has(own) ? own : "type";
        const std::optional<mx::Format> format = readMxFormat(options, option);
        element = format ? format->element : options.type(option);
        name = toString(element);
        if (!format)
            return;
        scales = {format->scale, format->block};
        name += fmt::format(" with {} scales for each {}", toString(format->scale), format->block);
    }

    DataType element{};
    std::optional<kernels::BlockScales> scales;
    std::string name;
};

/// The scales of `data`. Plain ones lie together along k, whatever the layout of the data.
Operand scalesOf(const Operand& data, Operations::OperationTag tag, kernels::BlockScales scales,
                 reference::Factor side, reference::ProductShape shape, bool isShuffled) {
    const bool isLeft = side == reference::Factor::Left;
    const int axis = data.layout.rank() - (isLeft ? 1 : 2);
    shape.k = ceilDiv<size_t>(shape.k, scales.block);
    Dimensions sizes = data.layout.sizes();
    sizes[axis] = static_cast<int64_t>(shape.k);
    Dimensions strides = TensorDescriptor(scales.type, sizes).strides();
    strides.end()[-2] = isLeft ? sizes[axis] : 1;
    strides.back() = isLeft ? 1 : sizes[axis];
    const TensorDescriptor plain(scales.type, sizes, strides);
    return {data.name + "_scales", tag, isShuffled ? mx::shuffledLayout(plain, axis) : plain,
            [=](uint64_t seed) {
                std::vector<double> values = reference::randomFactor(side, scales.type, shape, seed);
                std::ranges::transform(values, values.begin(), [](double value) { return std::abs(value); });
                return values;
            }};
}

void addScales(Job& job, const Options& options, const kernels::GemmOptions& choices,
               const kernels::Gemm& gemm, reference::ProductShape shape) {
    const auto left = choices.scalesA, right = choices.scalesB;
    for (const char* option : {"scales", "scale-type", "block"})
        if (options.has(option) && !left && !right)
            fail<RequestError>("--{} is for the MX types: mxfp8, mxbf8, mxfp6, mxbf6 and mxfp4", option);
    const bool isShuffled = options.has("scales") && options.choice("scales", {"plain", "shuffled"}) == 1;
    if (left)
        job.inputs.push_back(
            scalesOf(job.inputs[0], gemm.aScales, *left, reference::Factor::Left, shape, isShuffled));
    if (right)
        job.inputs.push_back(
            scalesOf(job.inputs[1], gemm.bScales, *right, reference::Factor::Right, shape, isShuffled));
    job.decode = [=](Values& values) {
        if (left)
            applyScales(values.at("a"), values.at("a_scales"), shape.k, 1, left->block);
        if (right)
            applyScales(values.at("b"), values.at("b_scales"), shape.k, shape.n, right->block);
    };
}

Job gemmJob(const Options& options) {
    const int64_t m = options.size("m"), n = options.size("n"), k = options.size("k");
    const std::string layout = parseLayout(options.text("layout"));
    const FactorType left(options, "type-a"), right(options, "type-b");
    kernels::GemmOptions choices{.typeA = left.element,
                                 .typeB = right.element,
                                 .typeOut = options.optionalType("out-type"),
                                 .batched = options.size("batch") != 1,
                                 .alpha = options.has("alpha"),
                                 .beta = options.has("beta"),
                                 .scalesA = left.scales,
                                 .scalesB = right.scales};
    if (options.has("epilogue"))
        choices.epilogue = kernels::parseEpilogue(options.text("epilogue"));
    const kernels::Gemm gemm = kernels::gemm(choices);
    const DataType typeOut = gemm.command->typeOf(gemm.d);

    const reference::ProductShape shape{size_t(m), size_t(n), size_t(k), size_t(options.size("batch"))};
    const auto factor = [&](reference::Factor side, DataType type) {
        // xf32 holds every f16 exactly, so on such values it is held to the same tolerance as f32.
        const DataType drawn = type == DataType::Float && options.has("xf32") ? DataType::Half : type;
        return [=](uint64_t seed) { return reference::randomFactor(side, drawn, shape, seed); };
    };
    const TensorDescriptor result = matrices(options, typeOut, m, n, 'N', "ldc");
    Job job{fmt::format("gemm {}, {}{}x{}x{}, {} by {} to {}", layout,
                        choices.batched ? fmt::format("{} of ", shape.batch) : "", m, n, k, left.name,
                        right.name, toString(typeOut)),
            gemm.command,
            {{"a", gemm.a, matrices(options, choices.typeA, m, k, layout[0], "lda"),
              factor(reference::Factor::Left, choices.typeA)},
             {"b", gemm.b, matrices(options, choices.typeB, k, n, layout[1], "ldb"),
              factor(reference::Factor::Right, choices.typeB)},
             {"c", gemm.c, result}},
            {"d", gemm.d, result}};
    if (gemm.bias.isSet())
        job.inputs.push_back({"bias", gemm.bias, {typeOut, {n}}});
    if (gemm.residual.isSet())
        job.inputs.push_back({"residual", gemm.residual, result});
    addScales(job, options, choices, gemm, shape);
    job.parameters = readPlanOptions(options);

    const double alpha = addScalar(job, options, "alpha", gemm.alpha, 1);
    const double beta = addScalar(job, options, "beta", gemm.beta, 0);
    job.expect = [=](const Values& values) {
        const reference::GemmTerms terms{alpha,
                                         beta,
                                         values.at("c"),
                                         valuesIfAny(values, "bias"),
                                         choices.epilogue,
                                         valuesIfAny(values, "residual")};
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
        withPlanOptions(withMxOptions(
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
             {"type", "f16", "Type of A and B; also mxfp8, mxbf8, mxfp6, mxbf6 or mxfp4"},
             {"type-a", "", "Type of A (default: --type)"},
             {"type-b", "", "Type of B (default: --type)"},
             {"out-type", "",
              "Type of C, D and the bias (default: A's, or the accumulator's for narrow types)"},
             {"epilogue", "", "Steps after the product, in order, from bias, residual, relu, gelu and silu"},
             {"scales", "", "Layout of MX scales: plain or shuffled (default: plain)"}})),
        gemmJob,
        {"m=1023,n=1025,k=1027,type=bf16,layout=NT,beta=0.5,epilogue=gelu", "m=16,n=2048,k=4096,split=splitk",
         "m=546,n=1100,split=streamk", "m=512,n=512,type=f32", "m=512,n=512,type=f64", "m=512,n=512,type=i8",
         "m=512,n=512,type=e4m3", "m=512,n=512,type=mxfp4"}};
}

} // namespace roller::tool
