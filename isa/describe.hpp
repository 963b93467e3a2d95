// What the code-object writer and the assembly printer both derive from a Kernel.
#pragma once

#include "isa/code_object.hpp"

namespace roller::isa {

inline constexpr uint32_t entryAlignment = 256;

/// The instruction prefetcher reads past the last instruction, so this many `s_nop 0` follow it.
inline constexpr uint32_t paddingWords = 256, paddingWord = 0xBF800000;

/// vcc, the XNACK mask and flat scratch.
inline constexpr uint32_t reservedSgprs = 6;

/// Each kernel's metadata and descriptor, without addresses. Throws as writeCodeObject does.
std::vector<KernelInfo> describe(std::span<const Kernel> kernels, Target target);

struct KernelCode {
    std::vector<uint32_t> words;
    std::vector<uint32_t> starts; ///< each instruction's first word

    /// The index of the instruction that the branch at `index` goes to. Throws InternalError if there is
    /// none.
    size_t branchTarget(const Kernel& kernel, size_t index) const;
};

/// Encodes, and checks the branches and the declared register counts, which hardware would not.
KernelCode encodeKernel(const Kernel& kernel, Target target);

} // namespace roller::isa
