// Kernels whose time is known by construction, and llvm-mca's opinion of a loop.
#pragma once

#include "support/llvm.hpp"

#include <roller/timing.hpp>

namespace roller::test {

/// Assembly that is run `iterations` times. On entry v0 is the thread, v1 16 times that, v2 zero, s2 the
/// workgroup, and s[4:5] an address. It may use s8 and up.
struct Loop {
    std::string body;
    std::string before{}, after{};
    uint32_t iterations = 1000, waves = 4, workgroups = 1;
    uint32_t registers = 64, ldsBytes = 32 << 10;
};

Bytes codeOf(const Loop& loop, Target target);
LaunchTime model(const Loop& loop, Target target, const TimingOptions& options = {});

/// `{}` becomes `first`, `first + stride` and so on.
std::string repeat(const std::string& line, int count, int first = 0, int stride = 1);

/// kernels.hip, from clang.
Bytes clangKernels(Target target);

/// Cycles for one iteration by one wave, with llvm-mca's cycle taken as one MFMA pass.
double mcaCycles(std::span<const uint8_t> codeObject, const LoopTime& loop);

} // namespace roller::test
