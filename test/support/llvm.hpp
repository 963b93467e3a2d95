// LLVM 22 as the tests' referee. Link roller_test_llvm. A tool that fails throws, with what it printed.
#pragma once

#include <roller/target.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace roller::test {

using Bytes = std::vector<uint8_t>;

/// The machine code of bare instructions, which may have labels.
Bytes assembleInstructions(const std::string& text, Target target);

/// A code object from a whole `.s` file.
Bytes assemble(const std::string& text, Target target);

enum class Language : uint8_t { Hip, OpenCl };

/// A code object from clang at -O3, with no headers or device libraries: use the builtins.
Bytes compile(const std::string& source, Language language, Target target,
              const std::vector<std::string>& options = {});

/// What `printAssembly` and `writeCodeObject` gave for the same kernels.
struct Compiled {
    std::string assembly;
    Bytes codeObject;
    Target target{};
};

/// Empty if each assembly gives its code object's instruction bytes, descriptors and metadata, and
/// llvm-readelf reads that object's metadata; otherwise the first difference. However many there are, it
/// starts two processes for each target and one more.
[[nodiscard]] std::string checkAgainstLlvm(std::span<const Compiled> batch);

[[nodiscard]] std::string checkAgainstLlvm(const std::string& assembly, std::span<const uint8_t> codeObject,
                                           Target target);

} // namespace roller::test
