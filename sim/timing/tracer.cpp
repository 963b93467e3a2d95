#include "sim/timing/tracer.hpp"

#include "isa/operands.hpp"
#include "lib/fail.hpp"
#include "sim/exec/vector_addresses.hpp"
#include "sim/lds_banks.hpp"

#include <algorithm>

namespace roller::sim::timing {
namespace {

using Kind = Cost::Kind;

constexpr size_t maxTouches = 8192;
constexpr uint64_t maxStops = uint64_t{1} << 26;
constexpr uint32_t loadsAtStart = 16;

template <class Range>
uint64_t hashOfBytes(const Range& range) {
    return std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(range.data()), range.size() * sizeof range[0]});
}

/// Moving every lane by a multiple of 16 bytes moves banks and changes no conflict.
uint64_t hashOfPattern(const Lanes& addresses) {
    static constexpr auto multipliers = [] {
        std::array<uint32_t, laneCount> odd{};
        for (unsigned lane = 0; lane < laneCount; ++lane)
            odd[lane] = static_cast<uint32_t>(mixBits(lane + 1)) | 1;
        return odd;
    }();
    const uint32_t origin = addresses[0] & ~15U;
    uint64_t hash = 0;
    for (unsigned lane = 0; lane < laneCount; ++lane)
        hash += uint64_t{addresses[lane] - origin} * multipliers[lane];
    return hash;
}

/// Also gives the distinct units of `1 << shift` bytes that the lanes touch.
Extent coalesce(const LaneAddresses& lanes, unsigned size, unsigned shift, std::vector<uint64_t>& units) {
    units.clear();
    uint64_t last = UINT64_MAX;
    Extent extent;
    forEachLane(lanes.globalLanes, [&](unsigned lane) {
        const unsigned bytes = hasLane(lanes.cutLanes, lane) ? lanes.inRange[lane] : size;
        const uint64_t begin = lanes.address[lane], end = begin + bytes;
        if (bytes == 0 || (begin >> shift == last && (end - 1) >> shift == last))
            return;
        for (const uint64_t unit : {begin >> shift, (end - 1) >> shift}) {
            const Extent whole{unit << shift, (unit + 1) << shift};
            if (unit != last &&
                (whole.begin >= extent.end || std::ranges::find(units, unit) == units.end())) {
                units.push_back(unit);
                extent.include(whole);
            }
            last = unit;
        }
    });
    return extent;
}

void zeroResult(Wave& wave, const isa::Operand& result) {
    for (unsigned index = 0; index < result.count; ++index) {
        if (result.kind == isa::Operand::Kind::Sgpr)
            wave.setScalar(result.value + index, 1, {});
        else
            wave.setVector(wave.program.vectorIndex(result) + index, {}, wave.exec());
    }
}

} // namespace

void TouchSample::add(const Touch& touch) {
    if ((mixBits(touch.line) & zeroBits) != 0 || touches.size() == maxTouches)
        return;
    touches.push_back(touch);
    if (touches.size() < maxTouches)
        return;
    const uint64_t moreBits = 2 * zeroBits + 1;
    const auto isLeftOut = [&](const Touch& other) { return (mixBits(other.line) & moreBits) != 0; };
    const size_t leftOut = std::ranges::count_if(touches, isLeftOut);
    if (leftOut > maxTouches / 4 && leftOut < maxTouches - maxTouches / 4) {
        zeroBits = moreBits;
        std::erase_if(touches, isLeftOut);
    }
}

struct Tracer::Walker {
    Wave& wave;
    uint64_t startLanes = 0;
    PathRecorder path{};
    uint64_t position = 0;
    uint32_t burst = 0, loads = 0;

    bool polled = false;        ///< since the last backward branch
    uint64_t pollingState = 0;  ///< a hash of the registers, at that branch
    uint32_t lastChoice = 0;    ///< the last conditional branch
    bool invertsChoice = false; ///< the next time that it is reached
};

/// One attempt at one workgroup.
class Tracer::Run {
public:
    Run(Tracer& tracer, Scope scope, uint64_t zeroBits)
        : tracer_(tracer), steps_(tracer.launch_.program.steps()), scope_(scope),
          plan_(scope == Scope::Branches ? tracer.branches_ : tracer.addresses_) {
        trace_.sample.zeroBits = zeroBits;
        trace_.lines.resize(scope == Scope::Everything ? steps_.size() : 0);
    }

    /// Nothing if the slice has grown.
    std::optional<Trace> operator()(uint64_t workgroup) {
        std::vector<Walker> walkers = start(workgroup);
        for (bool anyLeft = true; anyLeft;) {
            anyLeft = false;
            for (Walker& walker : walkers) {
                if (walker.wave.state != Wave::State::Ended && !runToBarrier(walker)) {
                    tracer_.findStops(plan_, scope_ != Scope::Branches);
                    return std::nullopt;
                }
                anyLeft |= walker.wave.state != Wave::State::Ended;
            }
        }
        for (Walker& walker : walkers)
            trace_.waves.push_back(walker.path.finish());
        return std::move(trace_);
    }

private:
    std::vector<Walker> start(uint64_t workgroup) {
        Workgroup& group = tracer_.group_;
        const bool allWaves =
            scope_ == Scope::Everything || scope_ == Scope::Extents || plan_.slice.needsLds();
        if (allWaves) {
            group.start(workgroup);
        } else {
            group.flatId = workgroup;
            group.id = tracer_.launch_.idOf(workgroup);
            group.waves[0].start();
        }
        std::vector<Walker> walkers;
        for (Wave& wave : std::span(group.waves).first(allWaves ? group.waves.size() : 1))
            walkers.push_back({.wave = wave, .startLanes = wave.exec(), .burst = ++bursts_});
        return walkers;
    }

    bool runToBarrier(Walker& walker) {
        Wave& wave = walker.wave;
        for (uint64_t& stops = wave.executed; wave.state != Wave::State::Ended; ++stops) {
            if (stops > maxStops)
                fail<LimitError>(
                    "a wave of kernel {} has not ended after the {} instructions that the timing "
                    "model follows",
                    wave.program.kernel().name, maxStops);
            const uint32_t from = wave.next, step = plan_.nextStop[from];
            wave.current = step;
            wave.next = step + 1;
            trace_.matrixCycles += tracer_.matrixCyclesBefore_[step] - tracer_.matrixCyclesBefore_[from];
            trace_.work += wave.index == 0 ? tracer_.workBefore_[step + 1] - tracer_.workBefore_[from] : 0;
            if (wave.exec() != walker.startLanes && plan_.slice.growForPartialWrite(step))
                return false;
            if (tracer_.costs_[step].kind == Kind::Barrier)
                break;
            execute(walker, steps_[step], tracer_.costs_[step]);
        }
        return true;
    }

    void execute(Walker& walker, const Step& step, const Cost& cost) {
        Wave& wave = walker.wave;
        switch (cost.kind) {
        case Kind::Jump: return jump(walker, step);
        case Kind::End: wave.state = Wave::State::Ended; return;
        case Kind::Wait: walker.burst = ++bursts_; return;
        case Kind::ScalarMemory: return accessGlobal(walker, step);
        case Kind::Load:
        case Kind::Store: return accessVector(walker, step, cost);
        case Kind::Lds:
            if (scope_ == Scope::Everything)
                walker.path.add(ldsEvent(wave, step.decoded.instruction));
            walker.polled |= plan_.slice.needs(wave.current);
            break;
        default: break;
        }
        if (plan_.slice.needs(wave.current))
            step.action(wave);
    }

    void jump(Walker& walker, const Step& step) {
        Wave& wave = walker.wave;
        step.action(wave);
        const isa::Opcode opcode = step.decoded.instruction.opcode;
        if (opcode != isa::Opcode::s_branch && isa::info(opcode).encoding == isa::Encoding::Sopp) {
            if (walker.invertsChoice && wave.current == walker.lastChoice) {
                const auto target = wave.program.stepAt(step.decoded.branchTarget());
                wave.next = wave.next == wave.current + 1 ? target.value_or(wave.next) : wave.current + 1;
                walker.invertsChoice = false;
            } else if (!walker.invertsChoice) {
                walker.lastChoice = wave.current;
            }
        }
        if (scope_ == Scope::Everything)
            walker.path.add({.step = wave.current, .next = wave.next});
        if (wave.next > wave.current)
            return;
        if (std::exchange(walker.polled, false)) {
            const uint64_t state = hashOfBytes(wave.s) + hashOfBytes(wave.v);
            walker.invertsChoice = std::exchange(walker.pollingState, state) == state;
        }
        if (scope_ == Scope::FirstWaveStart && walker.loads >= loadsAtStart)
            wave.state = Wave::State::Ended;
    }

    Event ldsEvent(const Wave& wave, const isa::Instruction& instruction) {
        const isa::OpcodeInfo& row = isa::info(instruction.opcode);
        const Lanes& base = wave.v.at(instruction.src[0].value);
        const auto offset = static_cast<uint64_t>(instruction.modifiers.offset % 16);
        const uint64_t form = static_cast<uint64_t>(instruction.opcode) << 4 | offset;
        const auto [entry, isNew] = tracer_.ldsPatterns_.try_emplace(forHost<hashOfPattern>()(base) +
                                                                     mixBits(mixBits(wave.exec()) + form));
        Event& pattern = entry->second;
        if (isNew) {
            // A permute moves a dword for each lane through the crossbar, and touches no bank.
            const unsigned size = std::max<unsigned>(row.accessBytes, 1);
            const LaneGroups groups = laneGroupsOf(wave.program.target(), !row.has(isa::Load), size);
            Lanes addresses = base;
            for (uint32_t& address : addresses)
                address = row.accessBytes == 0 ? 0 : address + (row.has(isa::TwoOffsets) ? 0 : offset);
            const LdsCycles cycles = ldsCycles(groups, addresses, wave.exec(), size);
            const unsigned parts = row.has(isa::TwoOffsets) ? 2 : 1;
            pattern.ldsCycles = parts * cycles.total;
            pattern.conflictCycles = parts * cycles.conflicts;
        }
        return {wave.current, wave.next, 0, pattern.ldsCycles, pattern.conflictCycles};
    }

    void accessVector(Walker& walker, const Step& step, const Cost& cost) {
        Wave& wave = walker.wave;
        const isa::Instruction& instruction = step.decoded.instruction;
        const unsigned size = isa::info(instruction.opcode).accessBytes;
        LaneAddresses lanes;
        if (size != 0)
            Addressing(instruction).resolve(wave, lanes);
        if (scope_ != Scope::Branches)
            record(walker, lanes, size, cost.kind == Kind::Load ? lineBytes : storeBytes);
        walker.loads += cost.kind == Kind::Load ? 1 : 0;
        if (!plan_.slice.needs(wave.current))
            return;
        if (lanes.globalLanes == 0)
            step.action(wave);
        else
            accessGlobal(walker, step);
    }

    void record(Walker& walker, const LaneAddresses& lanes, unsigned size, unsigned unitBytes) {
        const uint32_t step = walker.wave.current;
        tracer_.extents_[step].include(coalesce(lanes, size, std::countr_zero(unitBytes), units_));
        if (scope_ == Scope::Extents)
            return;
        for (const uint64_t unit : units_)
            trace_.sample.add(
                {2 * unit + (unitBytes == storeBytes ? 1 : 0), walker.position, step, walker.burst});
        walker.position += units_.size();
        if (scope_ != Scope::Everything)
            return;
        trace_.lines[step] += units_.size();
        // The hardware interleaves the lanes' scratch memory, so that it is always coalesced.
        const size_t scratch = (std::popcount(lanes.scratchLanes) * size + unitBytes - 1) / unitBytes;
        walker.path.add({step, step + 1, static_cast<uint16_t>(units_.size() + scratch)});
    }

    static void accessGlobal(Walker& walker, const Step& step) {
        const isa::Instruction& instruction = step.decoded.instruction;
        walker.polled = true;
        if (isa::info(instruction.opcode).has(isa::Store | isa::Atomic))
            return zeroResult(walker.wave, instruction.dst[0]);
        try {
            step.action(walker.wave);
        } catch (const SimulatorFault& fault) {
            if (fault.fault().kind != FaultKind::OutOfBounds)
                throw;
            zeroResult(walker.wave, instruction.dst[0]);
        }
    }

    Tracer& tracer_;
    const std::vector<Step>& steps_;
    const Scope scope_;
    Plan& plan_;
    Trace trace_;
    uint32_t bursts_ = 0;
    std::vector<uint64_t> units_;
};

Tracer::Tracer(Launch& launch, const std::vector<Cost>& costs)
    : launch_(launch), costs_(costs), group_(launch), branches_{Slice(launch.program, Slice::Goal::Branches)},
      addresses_{Slice(launch.program, Slice::Goal::Addresses)}, workBefore_{0}, matrixCyclesBefore_{0},
      extents_(costs.size()) {
    findStops(branches_, false);
    findStops(addresses_, true);
    for (const Cost& cost : costs) {
        const unsigned matrixCycles = cost.kind == Kind::Matrix ? cost.unit : 0;
        workBefore_.push_back(workBefore_.back() + std::max<unsigned>(cost.hold, matrixCycles));
        matrixCyclesBefore_.push_back(matrixCyclesBefore_.back() + matrixCycles);
    }
}

void Tracer::findStops(Plan& plan, bool withAddresses) const {
    plan.nextStop.resize(costs_.size());
    for (uint32_t step = costs_.size(), stop = 0; step-- != 0;) {
        const Cost& cost = costs_[step];
        const bool waitsForMemory = cost.kind == Kind::Wait && cost.vm != isa::WaitCounts::maxVm;
        if (plan.slice.needs(step) || cost.kind == Kind::End ||
            (cost.kind == Kind::Barrier && plan.slice.needsLds()) ||
            (withAddresses && (cost.isAccess() || waitsForMemory)))
            stop = step;
        plan.nextStop[step] = stop;
    }
}

Trace Tracer::trace(uint64_t workgroup, Scope scope, uint64_t zeroBits) {
    for (;;)
        if (std::optional<Trace> trace = Run(*this, scope, zeroBits)(workgroup))
            return std::move(*trace);
}

} // namespace roller::sim::timing
