// Searching for better CommandParameters than roller's own. Nothing needs it; docs/tuning.md gives the
// method.
#pragma once

#include <roller/command.hpp>
#include <roller/context.hpp>
#include <roller/parameters.hpp>

#include <functional>
#include <string>
#include <string_view>

namespace roller {

/// One plan that was compiled, verified and timed.
struct Trial {
    CommandParameters parameters; ///< with nothing left open, so they reproduce it
    double seconds = 0;           ///< of one launch
    std::string fault;            ///< if not empty, why it failed verification; then it has no time
};

struct TuningResult {
    std::vector<Trial> trials; ///< in the order tried; the first is the default plan
    size_t bestIndex = 0;
    size_t refused = 0;      ///< candidates that do not fit the hardware or the Command
    bool isModelled = false; ///< the times are the timing model's, since the device is no GPU

    const Trial& best() const { return trials.at(bestIndex); }
};

struct TuningOptions {
    /// What these set is not searched.
    CommandParameters fixed{};
    int maxTrials = 64;
    /// Of wall time. It is checked between trials, and the default plan is always tried.
    double maxSeconds = 60;
    /// Called after each trial with the result so far. Returning false ends the search.
    std::function<bool(const TuningResult&)> progress{};
};

/// Finds the fastest plan for the sizes, strides and scalars of `arguments`. It works on tensors of its own,
/// and follows none of their pointers. A context made from a target is timed by the model. Throws what a
/// launch with `options.fixed` would, and InternalError if the default plan fails verification.
TuningResult tune(const Command& command, const RuntimeArguments& arguments, const Context& context,
                  const TuningOptions& options = {});

/// The time of one `launch` onto the default stream of a device with a clock (see Device::time): the median
/// of several runs, each long enough for the clock's own cost not to matter.
double measuredSeconds(Device& gpu, const std::function<void()>& launch);

/// The options of the `roller` command that set these: `--tile 256x256x64 --waves 4 --split none`.
std::string toOptions(const CommandParameters& parameters);

/// Reads a list such as `lds,k-major,swizzle`, in any case. Throws RequestError.
OperandPath parseOperandPath(std::string_view list);
/// Reads `auto`, `none`, `splitk` or `streamk`, in any case. Throws RequestError.
Split parseSplit(std::string_view name);

} // namespace roller
