// Kernels for the simulator's tests: clang's from kernels/, and short ones in assembly.
#pragma once

#include "support/llvm.hpp"
#include "support/simulation.hpp"

namespace roller::test {

Bytes compileKernels(const std::string& file, Target target, std::vector<std::string> options = {});

/// kernels/programs.hip, compiled once for each target.
const Bytes& programs(Target target);

/// The body of a kernel whose one argument is a pointer. It has 128 VGPRs, 32 AGPRs, 32 SGPRs and 1024 bytes
/// of LDS. It starts with the pointer in s[4:5], a descriptor of its first 1024 bytes in s[8:11], the
/// workgroup in s2, the thread in v0 and four times that in v1. A semicolon separates lines.
struct Snippet {
    std::string body;
    std::string directives{};
};

/// The kernels are named k0, k1 and so on.
Bytes assembleSnippets(const std::vector<Snippet>& snippets, Target target);

} // namespace roller::test
