// Triton's and clang's GEMM kernels, chosen by the tuner's own search.
#pragma once

#include "gemm/job.hpp"
#include "peers/compiler.hpp"

#include <roller/tuning.hpp>

namespace roller::bench {

enum class Compiler : uint8_t { Triton, Clang };

/// A peer's kernels for one job.
struct RivalPlan {
    CommandParameters chosen; ///< in roller's terms; for Triton, padding stands for `kpack=1`
    Peer product;
    std::optional<Peer> finish; ///< adds up the parts of a split

    void launch(Device& device, const BuiltJob& job, const std::function<const void*(int)>& place) const;
    std::vector<LaunchTime> model(const BuiltJob& job, Target target,
                                  const TimingOptions& options = {}) const;
    /// Runs a reduced problem in the simulator, and tells how it differs from the interpreter; empty if it
    /// does not.
    std::string verify(BuiltJob job, Target target) const;
};

class Rivals {
public:
    /// `python` has Triton. Kernels are kept in `folder`.
    Rivals(const std::string& python, Target target, const std::filesystem::path& folder);

    /// The nearest to the request that the compiler has, if it compiles and fits. With `repeats`, compiles
    /// are timed.
    std::optional<RivalPlan> compile(Compiler compiler, const Job& job, const CommandParameters& request,
                                     int repeats = 0);
    /// The fastest in the model. The job's scales are plain.
    std::optional<RivalPlan> best(Compiler compiler, const Job& job, int trials);

private:
    PeerCompiler compiler_;
    Target target_;
};

} // namespace roller::bench
