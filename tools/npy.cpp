#include "npy.hpp"

#include <fmt/core.h>

namespace roller::tool {

void writeNpy(const std::filesystem::path& path, const std::vector<int64_t>& shape,
              std::span<const double> values) {
    std::string sizes;
    for (const int64_t size : shape)
        sizes += fmt::format("{},", size);
    // Format 1.0: a magic string, the version, and the length of a header that ends at a multiple of 64.
    std::string header = fmt::format("{{'descr': '<f8', 'fortran_order': False, 'shape': ({})}}", sizes);
    header.append(63 - (10 + header.size()) % 64, ' ') += '\n';
    const std::string start{
        '\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, char(header.size()), char(header.size() >> 8)};
    writeFile(path,
              {std::as_bytes(std::span(start)), std::as_bytes(std::span(header)), std::as_bytes(values)});
}

} // namespace roller::tool
