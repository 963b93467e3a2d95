// Runs a lane-wise instruction on whole registers: fetch the sources, compute all 64 lanes, adjust the
// results, and store those that EXEC allows. Shadows are touched only if an active lane has undefined bits.
#include "sim/exec/bind.hpp"
#include "sim/exec/vector_plan.hpp"
#include "sim/wave.hpp"

#include <cmath>

namespace roller::sim {
namespace {

using Place = VectorSource::Place;
using Rest = VectorResult::Rest;

struct WideLanes {
    Lanes low, high;
};

template <class Function>
void transform(Lanes& lanes, Function function) {
    for (uint32_t& value : lanes)
        value = function(value);
}

void extract(Lanes& lanes, Field field) {
    const unsigned unused = 32 - field.bits, above = unused - field.shift;
    if (unused != 0 && field.isSigned)
        transform(lanes, [=](uint32_t bits) { return static_cast<int32_t>(bits << above) >> unused; });
    else if (unused != 0)
        transform(lanes, [=](uint32_t bits) { return bits << above >> unused; });
}

void flush(Lanes& low, Lanes& high, FloatKind kind) {
    if (kind == FloatKind::Single)
        transform(low, [](uint32_t bits) { return flushed(bits); });
    else if (kind == FloatKind::Half)
        transform(low, [](uint32_t bits) { return (bits & 0x7C00) == 0 ? bits & 0x8000 : bits; });
    for (unsigned lane = 0; kind == FloatKind::Double && lane < laneCount; ++lane) {
        if ((high[lane] & 0x7FF00000) == 0) {
            low[lane] = 0;
            high[lane] &= 0x80000000;
        }
    }
}

/// Puts a result into its part of a register. A shadow goes the same way.
void insert(Lanes& result, const Lanes& old, const VectorResult& place) {
    const unsigned shift = place.field.shift;
    if (place.rest == Rest::SignExtend) {
        extract(result, {0, place.field.bits, true});
        transform(result, [=](uint32_t bits) { return bits << shift; });
        return;
    }
    const uint32_t field = lowBits(place.field.bits) << shift,
                   kept = place.rest == Rest::Preserve ? ~field : 0;
    const uint32_t value = lowBits(place.bits);
    Lanes before;
    copyLanes(old, before);
    for (unsigned lane = 0; lane < laneCount; ++lane)
        result[lane] = ((result[lane] & value) << shift & field) | (before[lane] & kept);
}

class Execution {
public:
    Execution(const VectorPlan& plan, Wave& wave)
        : plan_(plan), wave_(wave), exec_(wave.exec()), lanes_(exec_) {}

    void run() {
        if (plan_.dpp) [[unlikely]]
            restrictToDppLanes();
        for (unsigned pass = 0; pass < plan_.passCount; ++pass) {
            LaneSources sources{};
            bool undefined = false;
            for (unsigned index = 0; index < plan_.sourceCount; ++index)
                sources[index] = fetch(plan_.passes[pass].sources[index], index, undefined);
            plan_.function.run(sources, results_[pass], context());
            hasUndefined_[pass] = undefined;
            if (undefined) [[unlikely]]
                propagate(pass, sources);
        }
        for (unsigned pass = 0; plan_.writesVector && pass < plan_.passCount; ++pass)
            store(pass);
        if (plan_.writesMask) {
            const Scalar mask{nonZeroLanes(results_[0].flags) & lanes_, undefinedLanes_, origin_};
            wave_.writeScalar(plan_.maskRegister, 2, mask);
            if (plan_.writesExec)
                wave_.writeScalar(isa::exec, 2, mask);
        }
    }

private:
    Context context() const { return {0, plan_.immediate, wave_.mode.ieee}; }

    /// `direction` is 1 for inputs and 2 for results.
    bool flushes(FloatKind kind, uint8_t direction) const {
        const uint8_t kept = kind == FloatKind::Single ? wave_.mode.denormals32 : wave_.mode.denormals16And64;
        return kind != FloatKind::None && (plan_.alwaysFlushes || (kept & direction) == 0);
    }

    bool hasDppSource(unsigned lane) const {
        return plan_.dpp->sourceLane[lane] >= 0 && hasLane(exec_, plan_.dpp->sourceLane[lane]);
    }

    [[gnu::noinline]] void restrictToDppLanes() {
        lanes_ &= plan_.dpp->writtenLanes;
        forEachLane(plan_.dpp->zeroIfMissing ? 0 : lanes_,
                    [&](unsigned lane) { lanes_ &= ~(uint64_t{!hasDppSource(lane)} << lane); });
    }

    [[gnu::noinline]] void permute(Lanes& values) const {
        const Lanes before = values;
        for (unsigned lane = 0; lane < laneCount; ++lane)
            values[lane] = hasDppSource(lane) ? before[plan_.dpp->sourceLane[lane]] : 0;
    }

    /// The steps that a value and its shadow share. A vector source is in `out` already.
    void select(const VectorSource& source, unsigned index, uint64_t scalar, WideLanes& out) const {
        if (source.place == Place::Mask) {
            spreadMask(scalar, out.low);
        } else if (source.place == Place::Scalar) {
            out.low.fill(static_cast<uint32_t>(scalar >> source.scalarShift));
            if (source.wide)
                out.high.fill(scalar >> 32);
        } else if (plan_.dpp && index == 0) {
            permute(out.low);
            if (source.wide)
                permute(out.high);
        }
        extract(out.low, source.select);
        extract(out.low, source.kept);
    }

    Planes fetch(const VectorSource& source, unsigned index, bool& undefined) {
        WideLanes& out = fetched_[index];
        Scalar scalar;
        if (source.place == Place::Vector) {
            const unsigned top = source.index + (source.wide ? 1 : 0);
            undefined |=
                ((wave_.vState[source.index].undefinedLanes | wave_.vState[top].undefinedLanes) & exec_) != 0;
            if (source.unmodified && !flushes(source.floatKind, 1))
                return {&wave_.v[source.index], &wave_.v[top]};
            copyLanes(wave_.v[source.index], out.low);
            if (source.wide)
                copyLanes(wave_.v[top], out.high);
        } else {
            scalar = wave_.read(source.scalar);
            undefined |= scalar.undefined != 0;
        }
        select(source, index, scalar.value, out);
        if (const uint32_t cleared = source.clearedBits, flipped = source.flippedBits;
            (cleared | flipped) != 0)
            transform(source.wide ? out.high : out.low,
                      [=](uint32_t bits) { return (bits & ~cleared) ^ flipped; });
        if (flushes(source.floatKind, 1))
            flush(out.low, out.high, source.floatKind);
        if (source.widens)
            widenHalves(out.low, out.low);
        return {&out.low, &out.high};
    }

    /// Returns the lanes that have undefined bits.
    uint64_t fetchShadow(const VectorSource& source, unsigned index, WideLanes& out) {
        const Scalar scalar = wave_.read(source.scalar);
        Origin origin = scalar.origin;
        out.high.fill(0);
        for (unsigned plane = 0; source.place == Place::Vector && plane <= (source.wide ? 1 : 0); ++plane) {
            wave_.readShadow(source.index + plane, plane == 0 ? out.low : out.high);
            if (plane == 0 || (wave_.vState[source.index].undefinedLanes & exec_) == 0)
                origin = wave_.vState[source.index + plane].origin;
        }
        select(source, index, scalar.undefined, out);
        const uint64_t lanes = (nonZeroLanes(out.low) | nonZeroLanes(out.high)) & lanes_;
        if (lanes != 0)
            origin_ = origin;
        return lanes;
    }

    [[gnu::noinline]] void propagate(unsigned pass, const LaneSources& sources) {
        std::array<WideLanes, 4> shadows;
        unsigned tried = 0;
        uint64_t opaque = 0;
        for (unsigned index = 0; index < plan_.sourceCount; ++index) {
            const VectorSource& source = plan_.passes[pass].sources[index];
            const uint64_t lanes = fetchShadow(source, index, shadows[index]);
            undefinedLanes_ |= lanes;
            if (plan_.flow == Flow::Any || source.isControl)
                opaque |= lanes;
            else if (lanes != 0)
                tried |= 1U << index;
        }
        WideLanes& out = shadows_[pass];
        spreadMask(opaque, out.low);
        out.high = out.low;
        for (unsigned set = tried; tried != 0; set = (set - 1) & tried) {
            addTrial(pass, sources, shadows, tried, set);
            if (set == 0)
                break;
        }
        for (unsigned lane = 0; tried != 0 && plan_.flow != Flow::Bits && lane < laneCount; ++lane) {
            uint64_t undefined = out.low[lane] | uint64_t{out.high[lane]} << 32;
            undefined = plan_.flow == Flow::Carries ? withCarries(undefined) : -uint64_t{undefined != 0};
            out.low[lane] = static_cast<uint32_t>(undefined);
            out.high[lane] = undefined >> 32;
        }
    }

    /// Runs again with the undefined bits of the sources in `set` all ones, and of the others all zeros.
    void addTrial(unsigned pass, LaneSources sources, const std::array<WideLanes, 4>& shadows, unsigned tried,
                  unsigned set) {
        std::array<WideLanes, 4> changed;
        forEachLane(tried, [&](unsigned index) {
            const uint32_t fill = hasLane(set, index) ? ~0U : 0;
            const auto change = [=](const Lanes& values, const Lanes& undefined, Lanes& __restrict out) {
                for (unsigned lane = 0; lane < laneCount; ++lane)
                    out[lane] = (values[lane] & ~undefined[lane]) | (fill & undefined[lane]);
            };
            change(*sources[index].low, shadows[index].low, changed[index].low);
            if (plan_.passes[pass].sources[index].wide)
                change(*sources[index].high, shadows[index].high, changed[index].high);
            sources[index] = {&changed[index].low, &changed[index].high};
        });
        LaneResults trial;
        plan_.function.run(sources, trial, context());
        for (unsigned lane = 0; lane < laneCount; ++lane)
            shadows_[pass].low[lane] |= trial.low[lane] ^ results_[pass].low[lane];
        for (unsigned lane = 0; plan_.passes[pass].result.wide && lane < laneCount; ++lane)
            shadows_[pass].high[lane] |= trial.high[lane] ^ results_[pass].high[lane];
    }

    [[gnu::noinline]] void saturate(LaneResults& result, unsigned bits) const {
        const bool isSigned = plan_.function.parameters[0].isSigned;
        const auto highest = static_cast<int64_t>(lowBits(isSigned ? bits - 1 : bits));
        for (unsigned lane = 0; lane < laneCount; ++lane) {
            const auto exact = static_cast<int64_t>(result.low[lane] | uint64_t{result.high[lane]} << 32);
            result.low[lane] = static_cast<uint32_t>(std::clamp(exact, isSigned ? -highest - 1 : 0, highest));
        }
    }

    /// omod, which the hardware ignores in IEEE mode or where results may be subnormal, and then the clamp.
    [[gnu::noinline]] void scaleAndClamp(LaneResults& result, const VectorResult& place) const {
        const float scale = !wave_.mode.ieee && flushes(place.floatKind, 2) ? plan_.outputScale : 1;
        const auto adjust = [&]<class T>(T value) -> T {
            value *= scale;
            if (!plan_.clampsFloat || (std::isnan(value) && !wave_.mode.dx10Clamp))
                return value;
            return value > 0 ? std::min<T>(value, 1) : 0;
        };
        for (unsigned lane = 0; lane < laneCount; ++lane) {
            const Planes planes{&result.low, &result.high};
            if (place.wide)
                detail::store(result, lane, adjust(detail::load<double>(planes, lane, {})));
            else
                detail::store(result, lane, adjust(detail::load<float>(planes, lane, {})));
        }
    }

    void narrow(Lanes& values) const {
        constexpr uint32_t largestHalf = 0x477FE000, infinity = 0x7F800000;
        if (wave_.mode.fp16Overflow)
            transform(values, [](uint32_t bits) {
                const uint32_t magnitude = bits & 0x7FFFFFFF;
                return magnitude > largestHalf && magnitude < infinity ? bits - magnitude + largestHalf
                                                                       : bits;
            });
        narrowToHalves(values, values);
    }

    void store(unsigned pass) {
        const VectorResult& place = plan_.passes[pass].result;
        LaneResults& result = results_[pass];
        if (plan_.saturates)
            saturate(result, place.bits);
        if (plan_.clampsFloat || plan_.outputScale != 1)
            scaleAndClamp(result, place);
        if (place.narrows)
            narrow(result.low);
        if (flushes(place.floatKind, 2))
            flush(result.low, result.high, place.floatKind);
        if (place.field.bits != 32)
            insert(result.low, wave_.v[place.index], place);

        if (hasUndefined_[pass] || (place.rest == Rest::Preserve &&
                                    (wave_.vState[place.index].undefinedLanes & lanes_) != 0)) [[unlikely]]
            return storeWithShadow(pass);
        wave_.setVector(place.index, result.low, lanes_);
        if (place.wide)
            wave_.setVector(place.index + 1, result.high, lanes_);
    }

    [[gnu::noinline]] void storeWithShadow(unsigned pass) {
        const VectorResult& place = plan_.passes[pass].result;
        WideLanes& shadow = shadows_[pass];
        if (!hasUndefined_[pass])
            shadow.low.fill(0);
        const Origin origin = (nonZeroLanes(shadow.low) & lanes_) != 0 || place.wide
                                  ? origin_
                                  : wave_.vState[place.index].origin;
        if (place.field.bits != 32) {
            Lanes old;
            wave_.readShadow(place.index, old);
            insert(shadow.low, old, place);
        }
        for (unsigned plane = 0; plane <= (place.wide ? 1 : 0); ++plane) {
            wave_.setVector(place.index + plane, plane == 0 ? results_[pass].low : results_[pass].high,
                            lanes_);
            wave_.setShadow(place.index + plane, plane == 0 ? shadow.low : shadow.high, lanes_, origin);
        }
    }

    const VectorPlan& plan_;
    Wave& wave_;
    const uint64_t exec_;
    uint64_t lanes_; ///< that are written
    uint64_t undefinedLanes_ = 0;
    Origin origin_{};
    std::array<bool, 2> hasUndefined_{};
    std::array<WideLanes, 4> fetched_;
    std::array<LaneResults, 2> results_;
    std::array<WideLanes, 2> shadows_;
};

void execute(const VectorPlan& plan, Wave& wave) {
    Execution(plan, wave).run();
}

} // namespace

Action bindVectorAlu(const isa::Instruction& instruction, const Program& program) {
    if (instruction.opcode == isa::Opcode::v_nop)
        return [](Wave&) {};
    const std::optional<VectorPlan> plan = planVectorAlu(instruction, program);
    if (!plan)
        return {};
    return [plan = *plan, run = forHost<execute>()](Wave& wave) { run(plan, wave); };
}

} // namespace roller::sim
