// Proves that the simulator's checks bite: weakens each wait, wait state and barrier of a kernel in turn.
// Link roller_test_mutation.
#pragma once

#include <roller/simulator.hpp>

namespace roller::test {

struct Mutant {
    uint64_t address = 0;      ///< in the original
    std::string before, after; ///< assembly text; `after` is empty where the instruction was removed
    std::vector<uint8_t> codeObject;
};

/// Each count of each `s_waitcnt` raised by one, each `s_nop` shortened by one or removed, and each
/// `s_barrier` made an `s_nop`. These are the smallest changes, so whatever catches them catches larger ones.
std::vector<Mutant> mutantsOf(std::span<const uint8_t> codeObject, const std::string& kernel);

struct MutationReport {
    std::map<FaultKind, int> faults;
    int wrongResults = 0;               ///< no fault, but `run` returned false
    std::vector<std::string> survivors; ///< `0x1628 s_waitcnt vmcnt(1) -> s_waitcnt vmcnt(2)`

    int caught() const;
};

/// `run` launches the kernel of the module that it is given, and says whether the result is right. It must
/// reset what the kernel changes, and should reach every instruction. Throws if the original does not pass.
MutationReport mutationTest(Simulator& simulator, std::span<const uint8_t> codeObject,
                            const std::string& kernel, const std::function<bool(Module&)>& run);

} // namespace roller::test
