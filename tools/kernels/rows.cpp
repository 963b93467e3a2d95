// The kernels that work along the rows of a dense matrix: softmax, the norms and the quantisers.
#include "job.hpp"

#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <roller/elements.hpp>

#include <cmath>

namespace roller::tool {
namespace {

struct Rows {
    Rows(const Options& options, DataType type) : m(options.size("m")), n(options.size("n")), type(type) {}

    TensorDescriptor matrix(DataType element, int64_t block = 1) const {
        return {element, {m, ceilDiv(n, block)}};
    }
    std::string title(std::string_view kernel, std::string_view out) const {
        return fmt::format("{}, {} rows of {}, {} to {}", kernel, m, n, toString(type), out);
    }

    int64_t m, n;
    DataType type;
};

std::vector<OptionRow> rowOptions(const std::vector<OptionRow>& own) {
    std::vector<OptionRow> rows{{"m", "64", "Rows"}, {"n", "4096", "Columns"}};
    rows.insert(rows.end(), own.begin(), own.end());
    rows.push_back(wavesOption());
    return rows;
}

std::string nameOf(mx::Format format) {
    return fmt::format("{} with {} scales for each {}", toString(format.element), toString(format.scale),
                       format.block);
}

Job softmaxJob(const Options& options) {
    const Rows rows(options, options.type("type"));
    const DataType out = options.optionalType("out-type").value_or(rows.type);
    const kernels::Softmax softmax = kernels::softmax(rows.type, out);
    return {rows.title("softmax", toString(out)),
            softmax.command,
            {boundedInput("x", softmax.x, rows.matrix(rows.type), 2)},
            {"y", softmax.y, rows.matrix(out)},
            {},
            readPlanOptions(options),
            [=](const Values& values) { return reference::softmax(values.at("x"), rows.n); }};
}

Job normJob(const Options& options, bool subtractsMean) {
    const Rows rows(options, options.type("type"));
    const DataType out = options.optionalType("out-type").value_or(rows.type);
    const kernels::NormOptions choices{rows.type, out, options.real("epsilon"), options.has("affine")};
    const kernels::Norm norm = subtractsMean ? kernels::layerNorm(choices) : kernels::rmsNorm(choices);
    Job job{rows.title(subtractsMean ? "layernorm" : "rmsnorm", toString(out)),
            norm.command,
            {{"x", norm.x, rows.matrix(rows.type)}},
            {"y", norm.y, rows.matrix(out)},
            {},
            readPlanOptions(options)};
    for (const auto& [name, tag] : {std::pair("weight", norm.weight), std::pair("bias", norm.bias)})
        if (tag.isSet())
            job.inputs.push_back(boundedInput(name, tag, {rows.type, {rows.n}}, 1));
    job.expect = [=](const Values& values) {
        return reference::norm(
            values.at("x"), rows.n,
            {subtractsMean, choices.epsilon, valuesIfAny(values, "weight"), valuesIfAny(values, "bias")});
    };
    return job;
}

KernelRow normKernel(const char* name, const char* help, Job (*makeJob)(const Options&)) {
    return {name,
            help,
            rowOptions({{"type", "f16", "Type of x, the weight and the bias"},
                        {"out-type", "", "Type of y (default: --type)"},
                        {"epsilon", "1e-5", "Added under the root"},
                        {"affine", "", "Apply a weight, and for layernorm a bias, to each column", true}}),
            makeJob,
            {"m=3,n=100001,type=bf16"}};
}

Job quantizeJob(const Options& options) {
    // As for gemm, --type may name the MX type.
    const bool typeIsMx = !options.has("out-type") && readMxFormat(options, "type");
    Options filled = options;
    filled.fillIn({{"out-type", typeIsMx ? options.text("type") : "mxfp4"}});
    const std::optional<mx::Format> format = readMxFormat(filled, "out-type");
    if (!format)
        fail<RequestError>("--out-type takes mxfp8, mxbf8, mxfp6, mxbf6 or mxfp4, not '{}'",
                           filled.text("out-type"));
    const Rows rows(options, typeIsMx ? DataType::Float : options.type("type"));
    const auto rule =
        static_cast<mx::ScaleRule>(options.choice("scale-rule", {"ocp", "round-up", "nearest"}));
    const bool isStochastic = options.choice("round", {"nearest", "stochastic"}) == 1;
    const kernels::Quantize quantize = kernels::quantize({rows.type, *format, rule, isStochastic});

    Job job{rows.title("quantize", nameOf(*format)),
            quantize.command,
            {{"x", quantize.x, rows.matrix(rows.type)}},
            {"y", quantize.y, rows.matrix(format->element)},
            {},
            readPlanOptions(options)};
    mx::QuantizeOptions onHost{.rule = rule};
    if (isStochastic) {
        const uint64_t seed = options.has("seed") ? options.whole("seed", UINT64_MAX) : 0;
        onHost.stochastic = {seed, 0};
        job.scalars = {{quantize.seed, seed}, {quantize.offset, 0}};
    }
    const auto expected = [=](const Values& values) {
        return mx::quantize(std::vector<float>(values.at("x").begin(), values.at("x").end()), rows.m, rows.n,
                            *format, onHost);
    };
    job.expect = [=](const Values& values) {
        const mx::Matrix matrix = expected(values);
        return reference::Expected{readTensor(matrix.dataLayout(), matrix.data.data())};
    };
    job.otherOutputs = {
        {{"y_scales", quantize.scales, rows.matrix(format->scale, format->block)}, [=](const Values& values) {
             const mx::Matrix matrix = expected(values);
             return reference::Expected{readTensor(matrix.scaleLayout(), matrix.scales.data())};
         }}};
    job.decode = [=](Values& values) {
        applyScales(values.at("y"), values.at("y_scales"), rows.n, 1, format->block);
    };
    return job;
}

/// The scale of each block, or of each row if there is no MX format. An MX scale steps at a power of two, so
/// there the kernel's may be either neighbour.
reference::Expected scalesOf(const reference::Expected& norm, const std::vector<double>& actual,
                             const Rows& rows, DataType out, const std::optional<mx::Format>& format) {
    const int64_t block = format ? format->block : rows.n;
    const double top = reference::rounded(out, HUGE_VAL);
    reference::Expected result;
    for (int64_t row = 0; row < rows.m; ++row)
        for (int64_t first = 0; first < rows.n; first += block) {
            double largest = 0, slack = 0;
            for (int64_t i = row * rows.n + first; i < row * rows.n + std::min(first + block, rows.n); ++i) {
                largest = std::max(largest, std::abs(norm.values[i]));
                slack = std::max(slack, norm.slack[i]);
            }
            const auto mxScale = [&](double magnitude) {
                const mx::Matrix one = mx::quantize(std::array{static_cast<float>(magnitude)}, 1, 1, *format);
                return readElement(format->scale, one.scales.data(), 0);
            };
            const bool isAbove = format && actual[result.values.size()] == mxScale(largest + slack);
            result.values.push_back(format ? mxScale(largest + (isAbove ? slack : -slack)) : largest / top);
            result.slack.push_back(format ? 0 : slack / top);
        }
    return result;
}

Job addNormQuantizeJob(const Options& options) {
    const Rows rows(options, options.type("type"));
    if (rows.n == 0)
        fail<RequestError>("--n is 0, and a row needs an element to have a scale");
    const std::optional<mx::Format> format = readMxFormat(options, "out-type");
    const DataType out = format ? format->element : options.type("out-type");
    kernels::AddNormQuantizeOptions choices{
        .type = rows.type, .typeOut = out, .epsilon = options.real("epsilon")};
    if (format)
        choices.scales = {format->scale, format->block};
    const kernels::AddNormQuantize fused = kernels::addRmsNormQuantize(choices);
    const int64_t block = format ? format->block : rows.n;

    const auto sumOf = [=](const Values& values) {
        reference::Expected sum{values.at("x")};
        for (size_t i = 0; i < sum.values.size(); ++i)
            sum.values[i] = reference::rounded(rows.type, sum.values[i] + values.at("residual")[i]);
        return sum;
    };
    const auto normOf = [=](const Values& values) {
        return reference::norm(sumOf(values).values, rows.n, {false, choices.epsilon, values.at("weight")});
    };
    Job job{rows.title("add-rmsnorm-quantize", format ? nameOf(*format) : toString(out)),
            fused.command,
            {{"x", fused.x, rows.matrix(rows.type)},
             {"residual", fused.residual, rows.matrix(rows.type)},
             boundedInput("weight", fused.weight, {rows.type, {rows.n}}, 1)},
            {"y", fused.y, rows.matrix(out)},
            {},
            readPlanOptions(options)};
    job.otherOutputs = {{{"sum", fused.sum, rows.matrix(rows.type)}, sumOf},
                        {{"y_scales", fused.scales, rows.matrix(fused.command->typeOf(fused.scales), block)},
                         [=](const Values& values) {
                             return scalesOf(normOf(values), values.at("y_scales"), rows, out, format);
                         }}};
    job.expect = [=](const Values& values) {
        reference::Expected y = normOf(values);
        std::vector<double> inverses = values.at("y_scales");
        std::ranges::transform(inverses, inverses.begin(), [](double scale) { return 1 / scale; });
        applyScales(y.values, inverses, rows.n, 1, block);
        applyScales(y.slack, inverses, rows.n, 1, block);
        return y;
    };
    job.decode = [=](Values& values) {
        applyScales(values.at("y"), values.at("y_scales"), rows.n, 1, block);
    };
    return job;
}

} // namespace

KernelRow softmaxKernel() {
    return {"softmax",
            "y = exp(x) / sum(exp(x)), along each row",
            rowOptions({{"type", "f16", "Type of x"}, {"out-type", "", "Type of y (default: --type)"}}),
            softmaxJob,
            {"m=3,n=100001,type=f32", "m=1000,n=7"}};
}

KernelRow rmsNormKernel() {
    return normKernel("rmsnorm", "y = x / sqrt(mean(x^2) + epsilon), along each row",
                      [](const Options& options) { return normJob(options, false); });
}

KernelRow layerNormKernel() {
    return normKernel("layernorm", "y = (x - mean(x)) / sqrt(variance(x) + epsilon), along each row",
                      [](const Options& options) { return normJob(options, true); });
}

KernelRow quantizeKernel() {
    return {
        "quantize",
        "y = x as MX data, in blocks along each row",
        withMxOptions(rowOptions({{"type", "bf16", "Type of x; or, for an x of f32, the MX type of y"},
                                  {"out-type", "", "mxfp8, mxbf8, mxfp6, mxbf6 or mxfp4 (default: mxfp4)"},
                                  {"round", "nearest", "nearest, or stochastic with the seed of the run"},
                                  {"scale-rule", "ocp", "ocp, round-up or nearest"}})),
        quantizeJob,
        {"n=2880,out-type=mxfp8,round=stochastic"}};
}

KernelRow addNormQuantizeKernel() {
    return {"add-rmsnorm-quantize",
            "sum = x + residual, and y = rmsnorm(sum) * weight with scales",
            withMxOptions(rowOptions(
                {{"type", "bf16", "Type of x, the residual, the weight and the sum"},
                 {"out-type", "e4m3", "Type of y: a narrow one with a scale for each row, or an MX type"},
                 {"epsilon", "1e-5", "Added under the root"}})),
            addNormQuantizeJob,
            {"n=2880,out-type=mxfp4"}};
}

} // namespace roller::tool
