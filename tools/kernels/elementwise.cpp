// The kernels `add` and `cast`, on dense vectors.
#include "job.hpp"

#include <fmt/core.h>

namespace roller::tool {
namespace {

struct Vectors {
    Vectors(const Options& options, const char* kernel)
        : input(options.type("type"), {options.size("n")}),
          output(options.optionalType("out-type").value_or(input.dataType()), input.sizes()),
          title(fmt::format("{}, {} elements, {} to {}", kernel, input.sizes()[0], toString(input.dataType()),
                            toString(output.dataType()))) {}

    TensorDescriptor input, output;
    std::string title;
};

Job addJob(const Options& options) {
    const auto [input, output, title] = Vectors(options, "add");
    const kernels::Add add = kernels::add(input.dataType(), 1, output.dataType());
    return {title,
            add.command,
            {{"x", add.a, input}, {"x2", add.b, input}},
            {"y", add.sum, output},
            {},
            readPlanOptions(options)};
}

Job castJob(const Options& options) {
    const auto [input, output, title] = Vectors(options, "cast");
    const kernels::Cast cast = kernels::cast(input.dataType(), output.dataType());
    return {title, cast.command, {{"x", cast.x, input}}, {"y", cast.y, output}, {}, readPlanOptions(options)};
}

} // namespace

KernelRow addKernel() {
    return {"add",
            "y = x + x2",
            {{"n", "1048576", "Elements"},
             {"type", "f32", "Type of x and x2"},
             {"out-type", "", "Type of y (default: --type)"},
             wavesOption()},
            addJob};
}

KernelRow castKernel() {
    return {"cast",
            "y = x, in another type",
            {{"n", "1048576", "Elements"},
             {"type", "f32", "Type of x"},
             {"out-type", "f16", "Type of y"},
             wavesOption()},
            castJob};
}

} // namespace roller::tool
