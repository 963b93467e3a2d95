// The benchmark's jobs: Y[m, n] = X[m, k] · W[n, k]ᵀ with a row-major Y, and the work that is fused with it.
#pragma once

#include "runtime/tuning/workload.hpp"

#include <roller/command_kernel.hpp>
#include <roller/timing.hpp>

namespace roller::bench {

struct Factor {
    DataType type = DataType::Half;
    bool isMx = false; ///< with an E8M0 scale for each 32
};

enum class Fusion : uint8_t {
    None,
    Gate,     ///< silu(X·Wᵀ) · X·W2ᵀ
    Residual, ///< added to the product
    Scales,   ///< one for each row and one for each column
    Expert,   ///< gpt-oss: two products, each with a bias, clamped and gated
};

std::string_view toString(Fusion fusion);

struct Job {
    std::string group; ///< `square`, `decode`, `odd`, `fused` and so on
    Factor x, w;
    int64_t m = 0, n = 0, k = 0;
    Fusion fusion = Fusion::None;
    std::string layout = "TN"; ///< T for X and N for W make k contiguous
    int64_t batch = 1;
    bool hasShuffledScales = true;

    bool isPair() const { return fusion == Fusion::Gate || fusion == Fusion::Expert; }
    DataType outputType() const;
    /// `bf16 TN 8192x14336x4096 gate`
    std::string name() const;
};

/// A job as a Command with sizes and strides.
struct BuiltJob {
    std::map<std::string, int> tags; ///< by the names of the peers' arguments
    tuning::Problem problem;
};

BuiltJob build(const Job& job);

/// Real models' layers, and square, decode and odd shapes.
std::vector<Job> comparedJobs(Target target);
/// Seeded, from every group and of every type.
std::vector<Job> randomJobs(size_t count, uint64_t seed);

/// The longer of the job's arithmetic at the peak of its types, and its tensors' bytes at `memoryBandwidth`.
double rooflineSeconds(const Job& job, Target target, double megahertz);

CommandKernel kernelFor(const BuiltJob& job, const Context& context, const CommandParameters& parameters);
std::vector<LaunchTime> modelRoller(const BuiltJob& job, Target target, const CommandParameters& parameters,
                                    const TimingOptions& options = {});

} // namespace roller::bench
