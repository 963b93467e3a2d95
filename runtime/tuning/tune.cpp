// How the tuner builds, verifies and times a plan.
//
// On a GPU each plan runs the whole problem, and must give the default plan's result. Elsewhere it runs a
// reduced problem in the simulator, with every check on, and must give the interpreter's; the model times the
// whole problem.
#include <roller/tuning.hpp>

#include "lib/fail.hpp"
#include "passes/pipeline.hpp"
#include "runtime/tuning/search.hpp"
#include "runtime/tuning/workload.hpp"

#include <roller/command_kernel.hpp>
#include <roller/interpreter.hpp>
#include <roller/simulator.hpp>
#include <roller/timing.hpp>

#include <algorithm>
#include <cmath>

namespace roller {
namespace tuning {
namespace {

CommandKernel kernelFor(const Command& command, const Context& context, const CommandParameters& parameters) {
    CommandKernel kernel(command);
    kernel.setContext(context);
    kernel.setCommandParameters(parameters);
    return kernel;
}

class Tuner {
public:
    Tuner(const Problem& problem, const Context& context)
        : problem_(problem), options_(context.options()), placeless_(problem.placelessArguments()),
          model_(context.device() && context.device()->time([] {}) ? nullptr
                                                                   : makeTimingModel(context.target())),
          device_(model_ ? makeSimulator(context.target()) : context.device()),
          workload_(model_ ? problem.reduced(context) : problem, *device_) {}

    bool isModelled() const { return model_ != nullptr; }

    std::optional<CommandParameters> compile(const CommandParameters& request) {
        try {
            kernel_ = kernelFor(problem_.command, Context(model_ ? model_ : device_, options_), request);
            chosen_ = kernel_->prepare(placeless_).parameters();
            return chosen_;
        } catch (const ParameterError&) {
            if (!expected_)
                throw;
            return std::nullopt;
        }
    }

    void measure(Trial& trial) {
        const bool isDefault = !expected_;
        trial.fault = model_ ? verifyInSimulator() : verifyOnGpu();
        if (trial.fault.empty())
            trial.seconds = model_ ? modelledSeconds() : measuredSeconds(*device_, [&] { launchOnGpu(); });
        else if (isDefault)
            bug("the plan {} fails verification: {}", toOptions(trial.parameters), trial.fault);
    }

private:
    void launchOnGpu() { kernel_->launchKernel(workload_.arguments()); }

    std::string verifyOnGpu() {
        const Outputs actual = workload_.resultOf([&] { launchOnGpu(); });
        if (!expected_)
            expected_ = actual;
        return workload_.difference(actual, *expected_);
    }

    std::string verifyInSimulator() {
        if (!expected_)
            expected_ = workload_.resultOf([&] { interpret(problem_.command, workload_.arguments()); });
        try {
            CommandKernel reduced = kernelFor(problem_.command, Context(device_, options_), chosen_);
            return workload_.difference(
                workload_.resultOf([&] { reduced.launchKernel(workload_.arguments()); }), *expected_);
        } catch (const SimulatorFault& fault) {
            return fault.what();
        }
    }

    double modelledSeconds() {
        kernel_->launchKernel(placeless_);
        return totalSeconds(model_->takeLaunches());
    }

    const Problem& problem_;
    CompileOptions options_;
    CommandArguments placeless_;
    std::shared_ptr<TimingModel> model_; ///< null on a GPU
    std::shared_ptr<Device> device_;
    Workload workload_;
    std::optional<Outputs> expected_;

    std::optional<CommandKernel> kernel_;
    CommandParameters chosen_;
};

} // namespace

SearchSpace searchSpace(const Command& command, const RuntimeArguments& arguments, const Context& context,
                        const CommandParameters& fixed) {
    const std::span<const int64_t> slots = checkedSlots(command, arguments);
    ir::Kernel graphs =
        passes::prepare(command, classOf(command, slots, context.target()), context.target(), fixed, {});
    SearchSpace space{passes::surveyProduct(graphs, fixed, slots, context.computeUnits()), fixed};
    space.seeds.insert(space.seeds.begin(), fixed);
    return space;
}

} // namespace tuning

double measuredSeconds(Device& gpu, const std::function<void()>& launch) {
    constexpr double runSeconds = 2e-3, mostLaunches = 100;
    const auto each = [&](int count) {
        const auto launches = [&] {
            for (int i = 0; i < count; ++i)
                launch();
        };
        return gpu.time(launches).value_or(0) / count;
    };
    const int count = static_cast<int>(std::min(std::ceil(runSeconds / each(1)), mostLaunches));
    std::array<double, 3> runs{};
    std::ranges::generate(runs, [&] { return each(count); });
    std::ranges::sort(runs);
    return runs[1];
}

TuningResult tune(const Command& command, const RuntimeArguments& arguments, const Context& context,
                  const TuningOptions& options) {
    if (options.maxTrials < 1 || std::isnan(options.maxSeconds) || options.maxSeconds < 0)
        fail<RequestError>("tuning needs at least 1 trial and 0 seconds, not {} and {}", options.maxTrials,
                           options.maxSeconds);
    const tuning::Problem problem(command, arguments);
    const tuning::SearchSpace space = tuning::searchSpace(command, arguments, context, options.fixed);
    tuning::Tuner tuner(problem, context);
    return tuning::search(
        space,
        {.compile = [&](const CommandParameters& request) { return tuner.compile(request); },
         .measure = [&](Trial& trial) { tuner.measure(trial); },
         .isModelled = tuner.isModelled()},
        options);
}

} // namespace roller
