// Checks many short pieces of assembly with one run of llvm-mc.
#pragma once

#include <roller/check.hpp>

namespace roller::test {

/// Each snippet becomes a kernel of 64 work-items with `s_endpgm` added; lines may be parted by `;`. Labels
/// are numbers, as in `1:` and `s_branch 1b`.
std::vector<uint8_t> assembleSnippets(const std::vector<std::string>& snippets, Target target);

/// The findings of each.
std::vector<std::vector<Finding>> checkSnippets(const std::vector<std::string>& snippets, Target target);

CheckReport check(std::span<const uint8_t> codeObject);

/// One line for each.
std::string describe(const std::vector<Finding>& findings);

} // namespace roller::test
