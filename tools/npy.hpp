#pragma once

#include "lib/files.hpp"

#include <cstdint>

namespace roller::tool {

/// A NumPy array of f64, in row-major order.
void writeNpy(const std::filesystem::path& path, const std::vector<int64_t>& shape,
              std::span<const double> values);

} // namespace roller::tool
