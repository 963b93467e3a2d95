// What several kernels' jobs share.
#include "job.hpp"

#include "lib/integers.hpp"

namespace roller::tool {

Operand boundedInput(std::string name, Operations::OperationTag tag, const TensorDescriptor& layout,
                     int top) {
    return {std::move(name), tag, layout, [=](uint64_t seed) {
                return reference::randomValues(layout.dataType(), layout.totalLogicalElements(), seed, top);
            }};
}

std::optional<mx::Format> readMxFormat(const Options& options, const std::string& name) {
    std::optional<mx::Format> format = options.read(name, mx::parseFormat);
    if (!format)
        return {};
    format->scale = options.optionalType("scale-type").value_or(format->scale);
    if (options.has("block"))
        format->block = static_cast<int>(options.whole("block", INT32_MAX));
    std::ignore = mx::Matrix(*format, 0, 0); // refuses what is no MX format
    return format;
}

std::vector<OptionRow> withMxOptions(std::vector<OptionRow> rows) {
    rows.insert(rows.end(), {{"scale-type", "", "Type of MX scales: e8m0, e4m3 or e5m3 (default: e8m0)"},
                             {"block", "", "Elements that share an MX scale: 32 or 16 (default: 32)"}});
    return rows;
}

void applyScales(std::vector<double>& values, const std::vector<double>& scales, size_t k, size_t inner,
                 size_t block) {
    for (size_t i = 0; i < values.size(); ++i)
        values[i] *= scales[(i / inner / k * ceilDiv(k, block) + i / inner % k / block) * inner + i % inner];
}

Job jobFor(const std::string& kernel, const std::string& list) {
    const KernelRow row = kernelNamed(kernel);
    Options options;
    options.change(list, row.options);
    options.fillIn(row.options);
    return row.makeJob(options);
}

} // namespace roller::tool
