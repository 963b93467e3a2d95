// A request of the search becomes the nearest configuration that a peer has: tiles round up to powers of two,
// the pipeline's depth is `num_stages`, and direct-to-LDS is Triton's asynchronous copy.
#include "gemm/rivals.hpp"

#include "lib/integers.hpp"
#include "lib/targets/description.hpp"
#include "runtime/tuning/search.hpp"

#include <roller/error.hpp>
#include <roller/interpreter.hpp>
#include <roller/simulator.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace roller::bench {
namespace {

/// The sizes and strides that the peers' kernels take.
PeerArguments sizesOf(const BuiltJob& job) {
    const auto tensor = [&](const char* name) { return job.problem.tensors.at(job.tags.at(name)); };
    const auto pitch = [&](const char* name) { return std::ranges::max(tensor(name).strides()); };
    return {{"m", tensor("x").sizes()[0]},
            {"n", tensor("w").sizes()[0]},
            {"k", tensor("x").sizes()[1]},
            {"ldx", pitch("x") / (bitsOf(tensor("x").dataType()) == 4 ? 2 : 1)},
            {"ldout", pitch("out")},
            {"ldw", pitch("w") / (bitsOf(tensor("w").dataType()) == 4 ? 2 : 1)},
            {"ldscales", job.tags.contains("w_scales") ? pitch("w_scales") : 1}};
}

/// What Triton's launcher would find out about the arguments.
std::string argumentWords(const Job& job) {
    std::vector<std::string> multiples;
    for (const auto& [name, value] : sizesOf(build(job)))
        if (value % 16 == 0)
            multiples.push_back(name);
    return fmt::format("x={} w={} out={} multiples_of_16={}", toString(job.x.type), toString(job.w.type),
                       toString(job.outputType()), fmt::join(multiples, ","));
}

CommandParameters nearest(Compiler compiler, const Job& job, const CommandParameters& request,
                          Target target) {
    const TargetDescription& hardware = describeTarget(target);
    std::array<int, 3> tile = request.tile.value_or(std::array{128, 128, 64});
    for (int& size : tile)
        size = static_cast<int>(std::bit_ceil<unsigned>(size));
    if (job.w.isMx && tile[2] < 128) // Triton fails to compile a step with only a few scales in each row
        tile[2] = 256;
    const int products = job.isPair() ? 2 : 1;
    while ((tile[0] * bitsOf(job.x.type) + products * tile[1] * bitsOf(job.w.type)) / 8 * tile[2] >
           hardware.ldsBytes)
        tile[2] /= 2;

    CommandParameters chosen;
    chosen.setTile(tile);
    // With more than 128 sums in a lane, both compilers spill.
    chosen.setWaves(
        std::max(request.waves.value_or(4), products * tile[0] * tile[1] / (128 * hardware.waveSize)));
    chosen.setSplit(Split::None);
    if (compiler == Compiler::Clang)
        return chosen;

    const int size = request.matrixInstruction && (*request.matrixInstruction)[0] == 32 ? 32 : 16;
    chosen.setMatrixInstruction({size, size, 0});
    chosen.setPipelineDepth(request.pipelineDepth.value_or(2));
    const OperandPath wish = request.operandPaths[0];
    const bool isAsync = target == Target::Gfx950 && wish.memory == MemoryType::DirectToLDS;
    const OperandPath path{.memory = isAsync ? wish.memory : MemoryType::LDS,
                           .skew = target == Target::Gfx942 ? wish.skew : LdsSkew::Automatic};
    chosen.setOperandPaths(path, path);
    const int64_t tiles = ceilDiv<int64_t>(job.m, tile[0]) * ceilDiv<int64_t>(job.n, tile[1]);
    const auto parts =
        std::min<int64_t>({request.splitParts.value_or(hardware.computeUnits / tiles), 64, job.k / tile[2]});
    if (request.split != Split::None && parts > 1)
        chosen.setSplit(Split::SplitK, static_cast<int>(parts));
    return chosen;
}

std::string tritonWords(const Job& job, const CommandParameters& chosen, Target target) {
    const auto [m, n, k] = chosen.tile.value();
    const auto format = [&](Factor factor) { return job.w.isMx ? toString(factor.type) : ""; };
    const OperandPath path = chosen.operandPaths[0];
    return fmt::format(
        "compiler=triton SPLIT={:d} WHOLE_M={:d} WHOLE_N={:d} WHOLE_K={:d} LAYOUT={} X_FORMAT={} W_FORMAT={} "
        "FUSION={} num_stages={} matrix_instr_nonkdim={} kpack={} async={:d} waves_per_eu={}",
        chosen.splitParts.has_value(), job.m % m == 0, job.n % n == 0, job.k % k == 0, job.layout,
        format(job.x), format(job.w), toString(job.fusion), chosen.pipelineDepth.value(),
        chosen.matrixInstruction.value()[0],
        target == Target::Gfx942 && path.skew != LdsSkew::Padding ? 2 : 1,
        path.memory == MemoryType::DirectToLDS, std::max(m, n) == 128 ? 2 : 0);
}

bool suitsClang(const Job& job, const std::array<int, 3>& tile, Target target) {
    return target != Target::Gfx90a && bitsOf(job.w.type) == 16 && job.fusion == Fusion::None &&
           job.layout == "TN" && job.m % tile[0] == 0 && job.n % tile[1] == 0 && job.k % tile[2] == 0;
}

} // namespace

void RivalPlan::launch(Device& device, const BuiltJob& job,
                       const std::function<const void*(int)>& place) const {
    PeerArguments values = sizesOf(job);
    const auto m = static_cast<uint32_t>(values["m"]), n = static_cast<uint32_t>(values["n"]);
    const uint32_t parts = chosen.splitParts.value_or(1);
    const std::shared_ptr<void> partial =
        device.allocate(finish ? size_t{2} * parts * m * n * sizeof(float) : 1);
    values["partial"] = std::bit_cast<uint64_t>(partial.get());
    for (const auto& [name, tag] : job.tags)
        values[name] = std::bit_cast<uint64_t>(place(tag));

    const auto launch = [&](const Peer& peer, std::array<uint32_t, 3> grid) {
        PeerArguments taken = values;
        std::erase_if(taken, [&](const auto& value) { return !peer.offsetAndSize.contains(value.first); });
        peer.launch(device, grid, taken);
    };
    launch(product, {ceilDiv(m, product.tile[0]) * ceilDiv(n, product.tile[1]), parts, 1});
    if (finish)
        launch(*finish, {ceilDiv(n, finish->tile[1]), ceilDiv(m, finish->tile[0]), 1});
}

std::vector<LaunchTime> RivalPlan::model(const BuiltJob& job, Target target,
                                         const TimingOptions& options) const {
    const std::shared_ptr<TimingModel> model = makeTimingModel(target, options);
    launch(*model, job, [&](int tag) { return job.problem.placelessPointer(tag); });
    return model->takeLaunches();
}

std::string RivalPlan::verify(BuiltJob job, Target target) const {
    job.problem = job.problem.reduced(Context(target));
    const std::shared_ptr<Simulator> simulator = makeSimulator(target, {.checks = SimulatorChecks::none()});
    tuning::Workload workload(job.problem, *simulator);
    const auto expected = workload.resultOf([&] { interpret(job.problem.command, workload.arguments()); });
    try {
        const auto run = [&] { launch(*simulator, job, [&](int tag) { return workload.pointerOf(tag); }); };
        return workload.difference(workload.resultOf(run), expected);
    } catch (const SimulatorFault& fault) {
        return fault.what();
    }
}

Rivals::Rivals(const std::string& python, Target target, const std::filesystem::path& folder)
    : compiler_(python, target, folder), target_(target) {}

std::optional<RivalPlan> Rivals::compile(Compiler compiler, const Job& job, const CommandParameters& request,
                                         int repeats) {
    const CommandParameters chosen = nearest(compiler, job, request, target_);
    const std::array<int, 3> tile = chosen.tile.value();
    if (compiler == Compiler::Clang && !suitsClang(job, tile, target_))
        return std::nullopt;
    const std::string own =
        compiler == Compiler::Triton
            ? tritonWords(job, chosen, target_)
            : fmt::format("compiler=clang ELEMENT={}", job.x.type == DataType::Half ? "_Float16" : "__bf16");
    const std::optional<Peer> product = compiler_.ask(
        fmt::format("{} kernel=product {} TILE_M={} TILE_N={} TILE_K={} waves={} CACHES={}{}", own,
                    argumentWords(job), tile[0], tile[1], tile[2], chosen.waves.value(),
                    describeTarget(target_).caches, repeats > 0 ? fmt::format(" repeats={}", repeats) : ""));
    if (!product)
        return std::nullopt;
    if (!chosen.splitParts)
        return RivalPlan{chosen, *product};
    const int rows = job.m * job.n > 1 << 18 ? 4 : 1;
    const std::optional<Peer> finish = compiler_.ask(
        fmt::format("compiler=triton kernel=finish {} TILE_M={} TILE_N=256 waves={} PARTS={} FUSION={}",
                    argumentWords(job), rows, rows, *chosen.splitParts, toString(job.fusion)));
    return finish ? std::optional(RivalPlan{chosen, *product, finish}) : std::nullopt;
}

std::optional<RivalPlan> Rivals::best(Compiler compiler, const Job& job, int trials) {
    const BuiltJob built = build(job);
    // Tiles that suit fragments loaded straight from memory would waste a peer's first trials.
    const CommandParameters usual{.waves = 4, .operandPaths = {{{MemoryType::LDS}, {MemoryType::LDS}}}};
    tuning::SearchSpace space = tuning::searchSpace(built.problem.command, built.problem.placelessArguments(),
                                                    Context(target_), usual);
    space.fixed = {};
    std::erase_if(space.tileSizes, [](unsigned size) { return !std::has_single_bit(size); });
    std::optional<RivalPlan> last;
    double seconds = 0;
    const auto attempt = [&](const CommandParameters& request) -> std::optional<CommandParameters> {
        try {
            last = compile(compiler, job, request);
            seconds = last ? totalSeconds(last->model(built, target_)) : 0;
            return last ? std::optional(last->chosen) : std::nullopt;
        } catch (const RequestError&) { // such as a kernel that spills to scratch memory
            return std::nullopt;
        } catch (const DeviceError&) {
            return std::nullopt;
        }
    };
    const TuningResult result =
        tuning::search(space, {attempt, [&](Trial& trial) { trial.seconds = seconds; }},
                       {.maxTrials = trials, .maxSeconds = INFINITY});
    return result.trials.empty() ? std::nullopt : compile(compiler, job, result.best().parameters);
}

} // namespace roller::bench
