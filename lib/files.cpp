#include "lib/files.hpp"

#include "lib/fail.hpp"

#include <cstdio>
#include <fstream>
#include <random>

#include <unistd.h>

namespace roller {

std::vector<std::byte> readFile(const std::filesystem::path& path) {
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(path, error);
    if (error)
        fail<RequestError>("cannot read '{}': {}", path.string(), error.message());
    if (size > 1 << 30)
        fail<LimitError>("'{}' has {} bytes; the limit is 1 GiB", path.string(), size);
    std::vector<std::byte> bytes(size);
    if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
        fail<RequestError>("cannot read '{}': {}", path.string(), std::generic_category().message(errno));
    return bytes;
}

void writeFile(const std::filesystem::path& path, std::initializer_list<std::span<const std::byte>> parts) {
    // Renaming over a symbolic link would replace the link, and not the file that it names.
    std::error_code unresolved;
    const std::filesystem::path resolved = std::filesystem::canonical(path, unresolved);
    const std::filesystem::path destination = unresolved ? path : resolved;
    const auto temporary = destination.parent_path() / fmt::format(".roller-{:08x}", std::random_device()());

    std::FILE* file = std::fopen(temporary.c_str(), "wbx");
    bool written = file != nullptr;
    if (file != nullptr) {
        for (const std::span<const std::byte> part : parts)
            written = written && (part.empty() || std::fwrite(part.data(), part.size(), 1, file) == 1);
        written = written && std::fflush(file) == 0 && fsync(fileno(file)) == 0;
        written = std::fclose(file) == 0 && written;
    }
    if (written && std::rename(temporary.c_str(), destination.c_str()) == 0)
        return;
    const std::string cause = std::generic_category().message(errno);
    if (file != nullptr)
        std::remove(temporary.c_str());
    fail<RequestError>("cannot write '{}': {}", path.string(), cause);
}

} // namespace roller
