// The order in which the tuner tries plans. It knows nothing of how they are built or timed, so the benchmark
// gives other compilers the same search.
#pragma once

#include "passes/plan/survey.hpp"

#include <roller/tuning.hpp>

namespace roller::tuning {

/// Its first seed is `fixed` itself, which gives the default plan.
struct SearchSpace : passes::ProductSurvey {
    CommandParameters fixed; ///< what this sets is never changed
    std::vector<int> tileSizes{passes::productTileSizes.begin(), passes::productTileSizes.end()};
};

SearchSpace searchSpace(const Command& command, const RuntimeArguments& arguments, const Context& context,
                        const CommandParameters& fixed);

struct Contestant {
    /// Compiles a request, and tells what was chosen for all that it left open. None if it is refused.
    std::function<std::optional<CommandParameters>(const CommandParameters&)> compile;
    /// Verifies and times what was compiled last, and fills in the rest of the trial.
    std::function<void(Trial&)> measure;
    bool isModelled = true;
};

/// `trials` is empty if every seed is refused.
TuningResult search(const SearchSpace& space, const Contestant& contestant, const TuningOptions& options);

} // namespace roller::tuning
