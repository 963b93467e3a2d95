// The kernel `conv`. Its images and filters all have the one layout.
#include "job.hpp"

#include "lib/fail.hpp"

#include <cmath>

namespace roller::tool {
namespace {

/// The upper half of each image, and half of the filters, hold only ±1, so those sums are judged exactly.
Operand imageInput(Operations::OperationTag tag, const TensorDescriptor& layout) {
    return {"x", tag, layout, [=](uint64_t seed) {
                std::vector<double> values =
                    reference::randomValues(layout.dataType(), layout.totalLogicalElements(), seed,
                                            isFloat(layout.dataType()) ? 1 : 7);
                const size_t pixels = layout.sizes()[2] * layout.sizes()[3];
                for (size_t i = 0; i < values.size(); ++i)
                    if (i % pixels < pixels / 2)
                        values[i] = std::copysign(1, values[i]);
                return values;
            }};
}

Job convJob(const Options& options) {
    const auto size = [&](const char* name) { return static_cast<int64_t>(options.whole(name, INT32_MAX)); };
    const reference::ConvShape shape{size("batch"), size("c"), size("h"), size("w"),
                                     size("k"),     size("r"), size("s")};
    const int64_t groups = size("groups");
    if (groups == 0 || shape.c % groups != 0 || shape.k % groups != 0)
        fail<RequestError>("--groups is {}, and must divide both --c {} and --k {}", groups, shape.c,
                           shape.k);
    const auto pair = [&](const char* name) {
        return std::make_from_tuple<kernels::HeightWidth>(options.pair(name));
    };
    kernels::ConvOptions choices{.type = options.type("type"),
                                 .typeOut = options.optionalType("out-type"),
                                 .layout = options.read("layout", kernels::parseImageLayout),
                                 .stride = pair("stride"),
                                 .padding = pair("pad"),
                                 .dilation = pair("dilation"),
                                 .groups = groups,
                                 .filter = {shape.r, shape.s},
                                 .channelsPerGroup = shape.c / groups};
    if (options.has("epilogue"))
        choices.epilogue = kernels::parseEpilogue(options.text("epilogue"));
    const kernels::Conv conv = kernels::conv(choices);

    const auto image = [&](DataType type, const Dimensions& sizes) {
        return TensorDescriptor(type, sizes, kernels::stridesOf(choices.layout, sizes));
    };
    const DataType out = conv.command->typeOf(conv.y);
    const kernels::HeightWidth convolved = reference::convolvedSize(shape, choices);
    const TensorDescriptor result = image(out, {shape.batch, shape.k, convolved.h, convolved.w});
    const TensorDescriptor filters = image(choices.type, {shape.k, shape.c / groups, shape.r, shape.s});
    const reference::ProductShape rows{size_t(shape.k), 0, size_t(shape.c / groups * shape.r * shape.s)};
    Job job{fmt::format("conv {}, {} of {}x{}, {}x{} from {} to {} channels, {} to {}",
                        toString(choices.layout), shape.batch, shape.h, shape.w, shape.r, shape.s, shape.c,
                        shape.k, toString(choices.type), toString(out)),
            conv.command,
            {imageInput(conv.x, image(choices.type, {shape.batch, shape.c, shape.h, shape.w})),
             {"w", conv.w, filters,
              [=](uint64_t seed) {
                  return reference::randomFactor(reference::Factor::Left, choices.type, rows, seed);
              }}},
            {"y", conv.y, result},
            {},
            readPlanOptions(options)};
    if (conv.bias.isSet())
        job.inputs.push_back({"bias", conv.bias, {out, {shape.k}}});
    if (conv.residual.isSet())
        job.inputs.push_back({"residual", conv.residual, result});
    job.expect = [=](const Values& values) {
        return reference::conv(values.at("x"), values.at("w"), shape, choices,
                               {.bias = valuesIfAny(values, "bias"),
                                .epilogue = choices.epilogue,
                                .residual = valuesIfAny(values, "residual")});
    };
    return job;
}

} // namespace

KernelRow convKernel() {
    return {
        "conv",
        "y = epilogue(x convolved with w)",
        withPlanOptions({{"batch", "1", "Images"},
                         {"c", "64", "Channels of x"},
                         {"h", "28", "Height of x"},
                         {"w", "28", "Width of x"},
                         {"k", "64", "Filters, and so channels of y"},
                         {"r", "3", "Height of a filter"},
                         {"s", "3", "Width of a filter"},
                         {"stride", "1", "For both directions, or as 2x1"},
                         {"pad", "0", "Zeros on each side, likewise"},
                         {"dilation", "1", "Distance between a filter's taps, likewise"},
                         {"groups", "1", "Independent parts of the channels"},
                         {"layout", "NHWC", "NCHW, CNHW, NHWC or CHWN; for filters, K stands for N"},
                         {"type", "f16", "Type of x and w"},
                         {"out-type", "", "Type of y, the bias and the residual (default: as for gemm)"},
                         {"epilogue", "",
                          "Steps after the product, in order, from bias, residual, relu, gelu and silu"}}),
        convJob,
        {"pad=1,stride=2,layout=NCHW,type=bf16,epilogue=bias+residual+relu", "pad=1,groups=2,type=i8"}};
}

} // namespace roller::tool
