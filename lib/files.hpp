// Whole files. A failure throws RequestError, naming the file and the cause.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <span>
#include <vector>

namespace roller {

/// A regular file of up to 1 GiB.
std::vector<std::byte> readFile(const std::filesystem::path& path);

/// The file holds either what it held before or all of the parts, whatever happens meanwhile.
void writeFile(const std::filesystem::path& path, std::initializer_list<std::span<const std::byte>> parts);

} // namespace roller
