// MX data as four text files, for finding a wrong byte by eye or with diff.
#include <roller/mx.hpp>

#include "lib/fail.hpp"

#include <roller/elements.hpp>

#include <fmt/ostream.h>

#include <cerrno>
#include <fstream>
#include <functional>
#include <system_error>

namespace roller::mx {
namespace {

void writeFile(const std::string& path, size_t count,
               const std::function<void(std::ostream&, int64_t)>& writeItem) {
    std::ofstream file(path);
    for (size_t i = 0; file && i < count; ++i)
        writeItem(file, static_cast<int64_t>(i));
    file.close();
    if (!file)
        fail<RequestError>("cannot write '{}': {}", path, std::generic_category().message(errno));
}

void writeBytes(const std::string& path, const TensorDescriptor& layout, const void* data) {
    writeFile(path, layout.totalAllocatedBytes(), [&](std::ostream& file, int64_t i) {
        fmt::print(file, "{:#010x} {:#04x}\n", i, readBits(DataType::UInt8, data, i));
    });
}

} // namespace

void dump(const View& view, const std::string& prefix) {
    const std::vector<float> values = decode(view);
    writeBytes(prefix + "_data_bytes.txt", view.dataLayout, view.data);
    writeBytes(prefix + "_scale_bytes.txt", view.scaleLayout, view.scales);
    writeFile(prefix + "_scale_float.txt", view.scaleLayout.totalAllocatedElements(),
              [&](std::ostream& file, int64_t i) {
                  fmt::print(file, "{} {:.9e}\n", i,
                             readElement(view.scaleLayout.dataType(), view.scales, i));
              });
    writeFile(prefix + "_data_float.txt", values.size(), [&](std::ostream& file, int64_t i) {
        fmt::print(file, "{:.9e}{}", values[i], (i + 1) % view.dataLayout.sizes().back() == 0 ? '\n' : ' ');
    });
}

} // namespace roller::mx
