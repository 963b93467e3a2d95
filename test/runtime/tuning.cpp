// The tuner: its search, its verification, its options as text, and the default plans that it is measured
// against.
#include "runtime/tuning/search.hpp"
#include "runtime/tuning/workload.hpp"
#include "support/catch.hpp"

#include <roller/roller.hpp>
#include <roller/simulator.hpp>

#include <algorithm>
#include <cmath>
#include <set>

using namespace roller;
using enum DataType;

namespace {

/// A TN product whose pointers lead nowhere. FP4 has scales.
struct Product {
    Product(DataType type, int64_t m, int64_t n, int64_t k)
        : scales(type == FP4 ? std::optional(kernels::BlockScales{}) : std::nullopt),
          gemm(kernels::gemm(
              {.typeA = type, .alpha = false, .beta = false, .scalesA = scales, .scalesB = scales})) {
        const auto place = [](uintptr_t tensor) { return std::bit_cast<const void*>(tensor << 40); };
        arguments.setTensor(gemm.a, place(1), {m, k});
        arguments.setTensor(gemm.b, place(2), {k, n}, {1, k});
        arguments.setTensor(gemm.d, place(3), {m, n});
        if (scales) {
            arguments.setTensor(gemm.aScales, mx::shuffledLayout({E8M0, {m, k / 32}}, 1), place(4));
            arguments.setTensor(gemm.bScales, place(5), {k / 32, n}, {1, k / 32});
        }
    }

    CompiledKernel compile(Target target, const CommandParameters& parameters = {}) const {
        CommandKernel kernel(gemm.command);
        kernel.setContext(Context(target));
        kernel.setCommandParameters(parameters);
        return kernel.prepare(arguments);
    }
    TuningResult tuned(const TuningOptions& options) const {
        return tune(*gemm.command, arguments, Context(Target::Gfx950), options);
    }

    std::optional<kernels::BlockScales> scales;
    kernels::Gemm gemm;
    CommandArguments arguments = gemm.command->createArguments();
};

} // namespace

TEST_CASE("Tuning verifies distinct plans, and its winner is reproduced", "[tuning]") {
    const Product product(GENERATE(Half, FP4), 33, 100'000, 4128);
    size_t reports = 0;
    const TuningResult result = product.tuned({.maxTrials = 6, .progress = [&](const TuningResult& soFar) {
                                                   return soFar.trials.size() == ++reports;
                                               }});
    CHECK(result.isModelled);
    CHECK(reports == 6);
    std::set<std::string> plans;
    for (const Trial& trial : result.trials) {
        CHECK(trial.fault.empty());
        CHECK(trial.seconds >= result.best().seconds);
        plans.insert(toOptions(trial.parameters));
    }
    CHECK(plans.size() == 6);
    CHECK(std::ranges::equal(product.compile(Target::Gfx950).codeObject(),
                             product.compile(Target::Gfx950, result.trials[0].parameters).codeObject()));

    const std::shared_ptr<TimingModel> model = makeTimingModel(Target::Gfx950);
    CommandKernel kernel(product.gemm.command);
    kernel.setContext(Context(model));
    kernel.setCommandParameters(result.best().parameters);
    kernel.launchKernel(product.arguments);
    CHECK(toOptions(kernel.prepare(product.arguments).parameters()) == toOptions(result.best().parameters));
    // The model samples cache lines by their address, and the tuner's tensors lie elsewhere.
    CHECK(std::abs(totalSeconds(model->takeLaunches()) / result.best().seconds - 1) < 0.05);
}

TEST_CASE("Tuning keeps to its bounds and to what is fixed", "[tuning]") {
    const Product product(Half, 64, 64, 256);
    CHECK(product.tuned({.maxSeconds = 0}).trials.size() == 1);
    CHECK(product.tuned({.progress = [](const TuningResult& soFar) { return soFar.trials.size() < 2; }})
              .trials.size() == 2);
    const CommandParameters fixed{.tile = {{32, 32, 64}}, .waves = 2, .split = Split::None};
    const TuningResult result = product.tuned({.fixed = fixed, .maxTrials = 8});
    CHECK(result.trials.size() == 8);
    for (const Trial& trial : result.trials)
        CHECK(std::tie(trial.parameters.tile, trial.parameters.waves, trial.parameters.split) ==
              std::tie(fixed.tile, fixed.waves, fixed.split));
    CHECK_THROWS_AS(product.tuned({.maxTrials = 0}), RequestError);
    CHECK_THROWS_AS(product.tuned({.maxSeconds = NAN}), RequestError);
    CHECK_THROWS_AS(product.tuned({.fixed = {.tile = {{17, 16, 32}}}}), ParameterError);
}

TEST_CASE("The search descends in every kind of choice, past refusals", "[tuning]") {
    const CommandParameters goal{.tile = {{96, 224, 128}},
                                 .matrixInstruction = {{32, 32, 8}},
                                 .waves = 8,
                                 .operandPaths = {{{MemoryType::VGPR}, {}}},
                                 .pipelineDepth = 2,
                                 .splitParts = 8,
                                 .split = Split::SplitK};
    const auto compile = [](CommandParameters request) -> std::optional<CommandParameters> {
        request.waves = request.waves.value_or(4);
        return request.waves == 2 ? std::nullopt : std::optional(request);
    };
    const auto measure = [&](Trial& trial) {
        const CommandParameters& tried = trial.parameters;
        trial.seconds = 1 + std::abs(std::log2(tried.splitParts.value_or(1) / 8.0)) +
                        (tried.waves != goal.waves) + (tried.operandPaths != goal.operandPaths) +
                        (tried.pipelineDepth != goal.pipelineDepth) +
                        (tried.matrixInstruction != goal.matrixInstruction);
        for (size_t axis = 0; axis < 3; ++axis)
            trial.seconds += std::abs(std::log2(1.0 * tried.tile.value()[axis] / goal.tile.value()[axis]));
    };
    const tuning::SearchSpace space{
        {{4096, 4096, 4096}, 16, {{16, 16, 16}, {32, 32, 8}}, {{.tile = {{128, 128, 64}}}}}};
    const TuningResult result = tuning::search(space, {compile, measure}, {.maxTrials = 200});
    CHECK(toOptions(result.best().parameters) == toOptions(goal));
    CHECK(result.refused > 0);
}

TEST_CASE("A reduced problem keeps its remainders, and shows one missing term", "[tuning]") {
    const Product product(FP4, 100'003, 70, 65'568);
    const tuning::Problem problem =
        tuning::Problem(*product.gemm.command, product.arguments).reduced(Context(Target::Gfx950));
    CHECK(problem.tensors.at(product.gemm.d.index()).sizes() == std::vector<int64_t>{256 + 163, 70});
    size_t bytes = 0;
    for (const auto& [tag, tensor] : problem.tensors)
        bytes += tensor.totalAllocatedBytes();
    CHECK(bytes < 1'000'000);

    const std::shared_ptr<Simulator> simulator = makeSimulator(Target::Gfx950);
    tuning::Workload workload(problem, *simulator);
    const auto result = [&] {
        return workload.resultOf([&] { interpret(problem.command, workload.arguments()); });
    };
    const tuning::Outputs expected = result();
    CHECK(workload.difference(result(), expected).empty());
    CHECK_THAT(workload.difference(workload.resultOf([] {}), expected), ContainsSubstring("nan"));
    writeElement(FP4, const_cast<void*>(workload.pointerOf(problem.tensors.begin()->first)), 1000, 0);
    CHECK_FALSE(workload.difference(result(), expected).empty());
}

TEST_CASE("Paths and splits are read as people write them", "[tuning]") {
    CHECK(parseOperandPath("Direct_To_LDS, TILEMAJOR+swizzle") ==
          OperandPath{MemoryType::DirectToLDS, LdsOrder::TileMajor, LdsSkew::Swizzle});
    CHECK(parseOperandPath("auto,padding") == OperandPath{.skew = LdsSkew::Padding});
    CHECK(parseSplit("Stream-K") == Split::StreamK);
    CHECK_THROWS_WITH(parseOperandPath("lds,registers"), ContainsSubstring("both lds and registers"));
    CHECK_THROWS_WITH(parseOperandPath("cache"), ContainsSubstring("direct-to-lds"));
    CHECK_THROWS_WITH(parseSplit("half"), ContainsSubstring("streamk"));
}

TEST_CASE("Default plans fill the card", "[tuning]") {
    const Target target = GENERATE(Target::Gfx90a, Target::Gfx942, Target::Gfx950);
    const auto planOf = [&](int64_t m, int64_t n, int64_t k) {
        return Product(Half, m, n, k).compile(target).parameters();
    };
    const CommandParameters large = planOf(16384, 16384, 8192), deep = planOf(128, 128, 1 << 17),
                            decode = planOf(1, 8192, 8192);
    CHECK(large.tile.value()[0] * large.tile.value()[1] >= 128 * 128);
    CHECK(large.split == Split::None);
    CHECK(deep.splitParts.value_or(1) >= 4);
    CHECK(decode.tile.value()[0] == 16);
}

TEST_CASE("Shuffled scales hold the same values, with rows contiguous and padded", "[mx]") {
    const mx::Matrix matrix = mx::generate({}, 37, 100, 1, mx::Pattern::Codes);
    const bool isTransposed = GENERATE(false, true);
    mx::View view = isTransposed ? mx::transposed(matrix) : matrix;
    const std::vector<float> values = mx::decode(view);
    CHECK(values[1] == mx::decode(matrix)[isTransposed ? 100 : 1]);

    const mx::Scales scales = mx::shuffleScales(view);
    CHECK(scales.layout.strides() ==
          (isTransposed ? std::vector<int64_t>{64, 1} : std::vector<int64_t>{1, 64}));
    view.scaleLayout = scales.layout;
    view.scales = scales.bytes.data();
    CHECK(mx::decode(view) == values);
    CHECK(mx::shuffledLayout({E8M0, {3, 37, 4}}, 2).strides() == std::vector<int64_t>{256, 1, 64});
    CHECK_THROWS_AS(mx::shuffledLayout({E8M0, {3, 37, 4}}, 0), ArgumentError);
}
