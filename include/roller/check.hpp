// Checks the waits and wait states of any gfx90a, gfx942 or gfx950 code object, over all paths and without
// running it. docs/checks.md lists the rules.
#pragma once

#include <roller/target.hpp>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace roller {

/// Gravest first.
enum class Severity : uint8_t {
    Error,    ///< the hardware can give a wrong result
    Disputed, ///< sources disagree on whether it can, so this fails too
    Warning,  ///< one source asks for a wait that LLVM routinely leaves out
    Unknown,  ///< the check could not decide; neither a pass nor a failure
};

std::string_view toString(Severity severity);

struct Finding {
    Severity severity{};
    std::string kernel;
    std::string instruction; ///< as assembly text
    uint64_t address = 0;    ///< of the instruction, as a disassembler of the code object shows it
    std::string cause;
};

/// One line: severity, kernel, instruction, address and cause.
std::string toString(const Finding& finding);

struct CheckReport {
    Target target{};
    std::vector<std::string> kernels;
    size_t instructions = 0;       ///< that some path reaches
    std::vector<Finding> findings; ///< by kernel, then by address

    size_t count(Severity severity) const;
    bool passed() const { return count(Severity::Error) + count(Severity::Disputed) == 0; }
};

/// Throws CodeObjectError for a corrupt object or an unknown instruction, TargetError for another GPU's
/// object, and LimitError past the limits in docs/checks.md.
CheckReport checkCodeObject(std::span<const std::byte> codeObject);

} // namespace roller
