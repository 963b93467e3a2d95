// Runs a workgroup in rounds. In a round, each wave runs to its next barrier or for some loop iterations.
// A workgroup that changes no memory and returns to an earlier state is stuck. Scalar state is compared
// first, since it is small and nearly always differs.
#include "sim/workgroup.hpp"

#include "sim/launch.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace roller::sim {
namespace {

constexpr uint64_t busyInstructions = 10'000;
constexpr uint32_t longestCycle = 64, pollingRounds = 16;
constexpr size_t maxCachedRegions = 64;

template <class Range>
uint64_t hashOf(const Range& range, uint64_t seed) {
    const std::string_view bytes(reinterpret_cast<const char*>(range.data()), range.size() * sizeof range[0]);
    return mixBits(seed + std::hash<std::string_view>{}(bytes));
}

} // namespace

Workgroup::Workgroup(Launch& launch)
    : lds(launch), executions(launch.program.steps().size()), launch_(launch),
      regions_{launch.arguments.region()} {
    waves.reserve(launch.workitemIds.size());
    for (uint32_t index = 0; index < launch.workitemIds.size(); ++index)
        waves.emplace_back(*this, launch, index);
}

void Workgroup::start(uint64_t startPosition) {
    position = startPosition;
    flatId = launch_.flatIdAt(position);
    id = launch_.idOf(flatId);
    barriers = 0;
    lds.start(launch_.options.seed + flatId);
    for (Wave& wave : waves)
        wave.start();
    ++counters.workgroups;
    counters.waves += waves.size();
}

/// False once every wave has ended.
bool Workgroup::runRound() {
    using enum Wave::State;
    bool anyYielded = false, anyAtBarrier = false;
    for (Wave& wave : waves) {
        if (wave.state == Running || wave.state == Yielded) {
            const uint64_t before = wave.executed;
            wave.run();
            counters.instructions += wave.executed - before;
        }
        anyYielded |= wave.state == Yielded;
        anyAtBarrier |= wave.state == AtBarrier;
    }
    // Waves that have ended count as having arrived.
    if (anyAtBarrier && !anyYielded) {
        ++barriers;
        lds.passBarrier(waves);
        if (launch_.options.checks.globalRaces)
            Publication::passBarrier(waves, arena);
        for (Wave& wave : waves)
            wave.state = wave.state == Ended ? Ended : Running;
    }
    return anyYielded || anyAtBarrier;
}

Workgroup::Turn Workgroup::run(const std::function<void()>& onBusy) {
    bool changedInTurn = false;
    std::optional<uint64_t> savedScalars, savedVectors;
    for (uint32_t age = 0, horizon = 1, polls = 0;; ++age) {
        if (counters.instructions > busyInstructions)
            onBusy();
        const bool alive = runRound() && !launch_.stopped;
        const bool changed = std::exchange(changedMemory, false);
        changedInTurn |= changed;
        if (!alive)
            return {Outcome::Ended, changedInTurn};

        const uint64_t scalars = scalarHash();
        if (changed || age >= horizon) {
            savedScalars = scalars;
            savedVectors.reset();
            horizon = changed ? 1 : std::min(2 * horizon, longestCycle);
            age = 0;
        } else if (scalars == savedScalars) {
            const uint64_t vectors = vectorHash();
            if (vectors == savedVectors)
                return {Outcome::Stuck, changedInTurn};
            savedVectors = savedVectors.value_or(vectors);
        }
        if (std::exchange(polled, false) && ++polls == pollingRounds)
            return {Outcome::Polling, changedInTurn};
    }
}

uint64_t Workgroup::scalarHash() const {
    uint64_t hash = 0;
    for (const Wave& wave : waves)
        hash = hashOf(wave.s, hash + wave.next * 4 + static_cast<uint64_t>(wave.state));
    return hash;
}

uint64_t Workgroup::vectorHash() const {
    uint64_t hash = hashOf(lds.contents(), 0);
    for (const Wave& wave : waves)
        hash = hashOf(wave.scratch, hashOf(wave.v, hash));
    return hash;
}

void Workgroup::reportDeadlock(std::string_view reason) const {
    const auto atBarrier = std::ranges::count(waves, Wave::State::AtBarrier, &Wave::state);
    const Wave& looping = *std::ranges::find_if(waves, [](const Wave& wave) {
        return wave.state == Wave::State::Running || wave.state == Wave::State::Yielded;
    });
    looping.fault(
        FaultKind::Deadlock,
        fmt::format("the wave loops without changing anything{}, and {}",
                    atBarrier != 0 ? fmt::format(" while {} others wait at a barrier", atBarrier) : "",
                    reason));
}

const Region* Workgroup::searchRegions(uint64_t address, uint64_t bytes) {
    const auto holds = [&](const Region& region) { return region.holds(address, bytes); };
    if (const auto known = std::ranges::find_if(regions_, holds); known != regions_.end()) {
        lastRegion_ = known - regions_.begin();
        return &*known;
    }
    std::optional<Region> found = launch_.memory.find(address, bytes);
    for (const Region& region : launch_.program.loaded().regions())
        if (holds(region))
            found = region;
    if (holds(launch_.arguments.packet()))
        found = launch_.arguments.packet();
    if (!found)
        return nullptr;
    if (regions_.size() == maxCachedRegions)
        regions_.resize(1);
    lastRegion_ = regions_.size();
    return &regions_.emplace_back(std::move(*found));
}

void Workgroup::addTo(Totals& totals) const {
    totals.counters += counters;
    const std::vector<Step>& steps = launch_.program.steps();
    for (size_t step = 0; step < steps.size(); ++step)
        totals.opcodes[static_cast<size_t>(steps[step].decoded.instruction.opcode)] += executions[step];
}

} // namespace roller::sim
