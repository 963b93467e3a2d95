// The time of a launch. The busiest compute unit plays a typical workgroup for the full rounds, and then for
// the last, partial one. That is scaled for workgroups that differ, and is never less than memory needs.
#include <roller/timing.hpp>

#include "isa/launch.hpp"
#include "sim/timing/compute_unit.hpp"
#include "sim/timing/grid.hpp"
#include "sim/timing/model.hpp"
#include "sim/timing/report.hpp"

#include <algorithm>

namespace roller::sim::timing {
namespace {

/// Rounds with their dropped iterations put back.
struct Phase : Rounds {
    struct MainLoop {
        Usage usage;
        uint32_t firstStep = 0, branchStep = 0;
        uint64_t iterations = 0;
    };
    std::optional<MainLoop> mainLoop;
};

class Model {
public:
    Model(Launch& launch, const TimingOptions& options)
        : launch_(launch), options_(options), card_(cardOf(launch.program.target())),
          units_(computeUnitsOf(launch.program.target(), launch.options)), costs_(costsOf(launch.program)),
          tracer_(launch, costs_), grid_(tracer_, launch.workgroupCount),
          typical_(tracer_.trace(grid_.typical().workgroup, Tracer::Scope::Everything)),
          copies_(grid_.totalWork() / static_cast<double>(typical_.work)) {
        // The first and the last tile reach the ends of most tensors, and a few others help with the rest.
        // Where each L2 has a run of tiles, the last one may be in any of the last workgroups.
        std::vector<uint64_t> ends{0};
        for (uint64_t back = 1; back <= card_.l2Count && back < launch.workgroupCount; ++back)
            ends.push_back(launch.workgroupCount - back);
        for (const uint64_t workgroup : ends)
            if (workgroup != grid_.typical().workgroup)
                tracer_.trace(workgroup, Tracer::Scope::Extents);
        for (size_t index = 0; index < grid_.members().size(); index += 1 + grid_.members().size() / 32)
            tracer_.trace(grid_.members()[index].workgroup, Tracer::Scope::FirstWaveStart);
        caches_ = estimateCaches(tracer_, launch, costs_, typical_, copies_);
    }

    LaunchTime operator()() {
        const uint64_t slots = units_ * launch_.workgroupsPerComputeUnit;
        const uint64_t rounds = launch_.workgroupCount / slots, rest = launch_.workgroupCount % slots;
        const uint64_t running = std::min(slots, launch_.workgroupCount);
        const Phase main = play(typical_, running, std::max<uint64_t>(rounds, 1));
        double cycles = main.cycles + (rounds != 0 && rest != 0 ? play(typical_, rest, 1).cycles : 0);
        cycles *= imbalance(running, main);

        const double hertz = 1e6 * megahertzOf(card_, options_);
        const MemoryTraffic& traffic = caches_.traffic;
        const double matrixCycles =
            copies_ * static_cast<double>(typical_.matrixCycles) / static_cast<double>(units_ * simdsPerUnit);
        const double memorySeconds =
            traffic.memoryRead / card_.readBytesPerSecond + traffic.memoryWritten / card_.writeBytesPerSecond;
        const double memoryLatency = memorySeconds != 0 ? latenciesOf(card_, options_)[Hbm] : 0;
        cycles = std::max({cycles, matrixCycles, memorySeconds * hertz + memoryLatency});

        LaunchTime time{.kernel = launch_.program.kernel().name,
                        .seconds = cycles / hertz + options_.launchSeconds,
                        .cycles = cycles,
                        .megahertz = hertz / 1e6,
                        .rooflineSeconds = std::max(matrixCycles / hertz,
                                                    traffic.distinctRead / card_.readBytesPerSecond +
                                                        traffic.memoryWritten / card_.writeBytesPerSecond),
                        .workgroups = launch_.workgroupCount,
                        .residentWorkgroups = launch_.workgroupsPerComputeUnit,
                        .traffic = traffic,
                        .profile = profileOf(main.usage, launch_.program)};
        time.matrixBusy = matrixCycles / hertz / time.seconds;
        if (const auto& loop = main.mainLoop) {
            const std::vector<Step>& steps = launch_.program.steps();
            time.mainLoop = {profileOf(loop->usage, launch_.program), steps[loop->firstStep].decoded.address,
                             steps[loop->branchStep].decoded.address, loop->iterations, loop->usage.cycles};
        }
        return time;
    }

private:
    /// On the busiest unit, while the card runs `running` workgroups.
    Phase play(const Trace& trace, uint64_t running, uint64_t rounds) const {
        const auto resident = static_cast<uint32_t>((running + units_ - 1) / units_);
        const UnitSetup setup{.costs = costs_,
                              .reach = caches_.reach,
                              .trace = trace,
                              .entry = launch_.program.entry(),
                              .share = MemoryShare(card_, options_, resident / static_cast<double>(running),
                                                   std::min<uint64_t>(card_.l2Count, running)),
                              .resident = resident};
        Phase phase{playRounds(setup, rounds)};
        size_t loopCount = 0;
        for (const WavePath& wave : trace.waves)
            loopCount = std::max(loopCount, wave.loops.size());
        for (size_t rank = 0; rank < loopCount; ++rank)
            addLoop(setup, rank, rounds, phase);
        return phase;
    }

    static void addLoop(const UnitSetup& setup, size_t rank, uint64_t rounds, Phase& phase) {
        const WavePath& longest = *std::ranges::max_element(setup.trace.waves, {}, [&](const WavePath& wave) {
            return rank < wave.loops.size() ? wave.loops[rank].dropped + 1 : 0;
        });
        const Loop& loop = longest.loops[rank];
        if (loop.dropped == 0 && rank != 0)
            return;
        Usage usage = playLoop(setup, rank);
        const auto dropped = static_cast<double>(loop.dropped);
        phase.usage.add(usage, dropped);
        phase.cyclesPerRound += dropped * usage.cycles;
        phase.cycles += static_cast<double>(rounds) * dropped * usage.cycles;

        const auto timeOf = [](const Phase::MainLoop& entry) {
            return entry.usage.cycles * static_cast<double>(entry.iterations);
        };
        const Event& branch = longest.events[loop.end - 1];
        // The first pass comes before any backward branch, and the last ends with none.
        Phase::MainLoop candidate{std::move(usage), branch.next, branch.step, loop.iterations + 2};
        if (!phase.mainLoop || timeOf(candidate) > timeOf(*phase.mainLoop))
            phase.mainLoop = std::move(candidate);
    }

    /// How much longer the launch takes than if every workgroup were the typical one. The lightest and the
    /// heaviest are played too, and the others lie on straight lines between.
    double imbalance(uint64_t running, const Phase& main) {
        const uint64_t typicalWork = typical_.work;
        if (grid_.lightest().work == grid_.heaviest().work)
            return 1;
        const uint64_t rounds = launch_.workgroupCount / running;
        const auto slopeTo = [&](const GridSample::Member& member) {
            const double difference = static_cast<double>(member.work) - static_cast<double>(typicalWork);
            if (std::abs(difference) < 0.03 * static_cast<double>(typicalWork))
                return main.cyclesPerRound / static_cast<double>(typicalWork);
            const Trace trace = tracer_.trace(member.workgroup, Tracer::Scope::Everything);
            return (play(trace, running, rounds).cyclesPerRound - main.cyclesPerRound) / difference;
        };
        const double below = slopeTo(grid_.lightest()), above = slopeTo(grid_.heaviest());
        const double finish = grid_.finishTime(running, [&](uint64_t work) {
            return main.cyclesPerRound + (work < typicalWork ? below : above) *
                                             (static_cast<double>(work) - static_cast<double>(typicalWork));
        });
        return finish / grid_.finishTime(running, [&](uint64_t) { return main.cyclesPerRound; });
    }

    Launch& launch_;
    const TimingOptions& options_;
    const Card& card_;
    const uint64_t units_;
    const std::vector<Cost> costs_;
    Tracer tracer_;
    const GridSample grid_;
    const Trace typical_;
    const double copies_; ///< of the typical workgroup, that have as much work as the launch
    CacheEstimate caches_;
};

} // namespace

LaunchTime modelLaunch(const LoadedKernel& kernel, const LaunchShape& shape,
                       std::span<const std::byte> arguments, const TimingOptions& options) {
    checkOptions(options);
    if (!kernel.limits.admit(shape, arguments.size()))
        return {.kernel = kernel.program.kernel().name};
    const SimulatorOptions unchecked{.checks = SimulatorChecks::none(), .computeUnits = kernel.computeUnits};
    Launch launch(kernel.program, kernel.memory, unchecked, shape, arguments);
    return Model(launch, options)();
}

} // namespace roller::sim::timing
