// The files that the command reads and writes. A failure throws RequestError, naming the file and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <span>
#include <vector>

namespace roller::tool {

/// A regular file of up to 1 GiB.
std::vector<std::byte> readFile(const std::filesystem::path& path);

/// The file holds either what it held before or all of the parts, whatever happens meanwhile.
void writeFile(const std::filesystem::path& path, std::initializer_list<std::span<const std::byte>> parts);

/// A NumPy array of f64, in row-major order.
void writeNpy(const std::filesystem::path& path, const std::vector<int64_t>& shape,
              std::span<const double> values);

} // namespace roller::tool
