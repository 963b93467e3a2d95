// Starts a wave as the hardware does, steps it, and words its faults.
#include "sim/wave.hpp"

#include "isa/print.hpp"
#include "sim/launch.hpp"
#include "sim/workgroup.hpp"

#include <fmt/core.h>

#include <cstring>

namespace roller::sim {
namespace {

/// Backward branches after which a wave lets the others run, since it may be waiting for one of them.
constexpr uint32_t loopsPerTurn = 64;

/// Word 3 of the scratch descriptor: a 32-bit data format, and each lane's index added to the address.
constexpr uint32_t scratchDescriptorFlags = 0x00E27000;

std::string describe(Origin origin, const Program& program) {
    const uint32_t detail = origin.detail;
    switch (origin.kind) {
    case Origin::Register:
        return fmt::format("{} before it was written",
                           detail == sccRegister ? "scc" : program.registerName(detail));
    case Origin::Lds: return "LDS that was never written";
    case Origin::Scratch: return "scratch memory that was never written";
    case Origin::Padding:
        return fmt::format("bytes outside every argument or allocation, which {} loaded",
                           program.describe(detail));
    case Origin::DisputedRange:
        return fmt::format(
            "{}, which is out of range only if soffset or a dword's last byte counts in the range "
            "check, and sources disagree on that",
            program.describe(detail));
    case Origin::DisputedLdsFill:
        return fmt::format(
            "out-of-range lanes of {}, and sources disagree on whether those write zeros to LDS",
            program.describe(detail));
    }
    return {};
}

} // namespace

Wave::Wave(Workgroup& group, Launch& launch, uint32_t index)
    : group(group), launch(launch), program(launch.program), index(index) {}

void Wave::start() {
    const isa::Descriptor& descriptor = program.kernel().descriptor;
    const bool tracksUndefined = launch.options.checks.undefinedValues;
    const uint64_t seed = mixBits(launch.options.seed + group.flatId) + index;
    fillWithGarbage(descriptor.vectorRegisters, seed, tracksUndefined);
    pending_.assign(scalarRegisterCount + descriptor.vectorRegisters, {});
    scratch.resize(size_t{launch.scratchBytes} * laneCount);
    fillGarbage(scratch.data(), scratch.size(), seed);
    scratchUndefined.assign(scratch.size(), tracksUndefined ? 0xFF : 0);

    state = State::Running;
    current = next = program.entry();
    mode = descriptor.floatMode;
    vgprIndexing.reset();
    counters = {};
    hazardWatch_.reset();
    publication.start();
    executed = 0;
    if (mode.round32 != 0 || mode.round16And64 != 0)
        fault(FaultKind::Unsupported, "the descriptor asks for a rounding mode other than nearest even");

    const uint64_t lanes = lowBits(launch.workitems - index * laneCount);
    setScalar(isa::exec, 2, {lanes});
    setVector(0, launch.workitemIds[index], lanes);
    startScalarRegisters();
}

void Wave::startScalarRegisters() {
    const isa::Descriptor& descriptor = program.kernel().descriptor;
    unsigned number = 0;
    const auto give = [&](bool enabled, unsigned count, const Scalar& bits) {
        if (enabled) {
            setScalar(number, count, bits);
            number += count;
        }
    };
    give(descriptor.privateSegmentBuffer, 2, {0});
    give(descriptor.privateSegmentBuffer, 2, {uint64_t{scratchDescriptorFlags} << 32 | lowBits(32)});
    give(descriptor.dispatchPointer, 2, {launch.arguments.packet().begin});
    give(descriptor.queuePointer, 2, {0});
    give(descriptor.kernargPointer, 2, {launch.arguments.region().begin});
    give(descriptor.dispatchId, 2, {0});
    give(descriptor.flatScratchInit, 2, {0});
    give(descriptor.privateSegmentSize, 1, {launch.scratchBytes});
    for (uint32_t i = 0; i < descriptor.preloadDwords && number < descriptor.userSgprCount; ++i) {
        Scalar dword = launch.arguments.dword(descriptor.preloadOffsetDwords + i);
        dword.origin = {Origin::Register, number};
        give(true, 1, dword);
    }

    number = descriptor.userSgprCount;
    for (size_t axis = 0; axis < 3; ++axis)
        give(descriptor.workgroupIds[axis], 1, {group.id[axis]});
    give(descriptor.workgroupInfo, 1, {(index == 0 ? 1U << 31 : 0) | launch.workitemIds.size()});
    give(descriptor.scratchEnabled && program.target() == Target::Gfx90a, 1, {0});
}

void Wave::run() {
    const Step* const steps = program.steps().data();
    uint64_t* const executions = group.executions.data();
    const bool checksWaits = launch.options.checks.waits;
    const SimulatorChecks& checks = launch.options.checks;
    const auto hazards =
        checks.waitStates ? program.hazards(checks.waitStateWarnings) : std::span<const Hazard>{};
    loopBudget_ = loopsPerTurn;
    for (state = State::Running; state == State::Running; ++executed) {
        current = next++;
        ++executions[current];
        const Step& step = steps[current];
        if (!hazards.empty()) [[unlikely]]
            checkWaitStates(hazards, step);
        if (vgprIndexing) [[unlikely]] {
            executeIndexed(step);
            continue;
        }
        if (checksWaits && counters.anyInFlight())
            checkWaits(step);
        step.action(*this);
    }
    if (executed > launch.options.instructionLimit)
        fault(FaultKind::Deadlock, fmt::format("the wave has run for more than the limit of {} instructions",
                                               launch.options.instructionLimit));
}

/// Bits 12 to 15 of M0 say which of the three sources and the destination have bits 0 to 7 added to them.
void Wave::executeIndexed(const Step& step) {
    isa::DecodedInstruction shifted = step.decoded;
    isa::Instruction& instruction = shifted.instruction;
    for (unsigned i = 0; i < 4 && isa::info(instruction.opcode).unit == isa::Unit::Valu; ++i) {
        isa::Operand& operand = i < 3 ? instruction.src[i] : instruction.dst[0];
        if (operand.kind == isa::Operand::Kind::Vgpr && hasLane(*vgprIndexing, 12 + i))
            operand.value += *vgprIndexing & 0xFF;
    }
    const Step bound = program.bind(shifted);
    if (launch.options.checks.waits)
        checkWaits(bound);
    bound.action(*this);
}

void Wave::jump(uint32_t target) {
    if (target <= current && --loopBudget_ == 0)
        state = State::Yielded;
    next = target;
}

Ticket Wave::issue() {
    const Step& step = program.steps()[current];
    const Ticket ticket = counters.issue(step.queue);
    for (const RegisterRun& run : std::span(step.runs).first(step.runCount))
        if (run.written)
            std::fill_n(&pending_[run.first], run.count, PendingWrite{ticket, current});
    return ticket;
}

void Wave::checkWaits(const Step& step) const {
    for (const RegisterRun& run : std::span(step.runs).first(step.runCount)) {
        for (unsigned number = run.first; number < run.first + run.count; ++number) {
            const PendingWrite& write = pending_[number];
            if (!counters.inFlight(write.ticket)) [[likely]]
                continue;
            // Of two loads in a queue that keeps order, the later one lands last.
            const bool ordered = step.queue == Queue::Vector || step.queue == Queue::Lds;
            if (!run.written || !ordered || step.queue != write.ticket.queue)
                faultInFlight(
                    fmt::format("{} {}", run.written ? "overwrites" : "reads", program.registerName(number)),
                    write.step, write.ticket);
        }
    }
}

void Wave::checkWaitStates(std::span<const Hazard> hazards, const Step& step) {
    if (const Hazard* hazard = hazardWatch_.step(hazards, step.decoded))
        fault(hazard->severity == Severity::Error ? FaultKind::MissingWaitState : FaultKind::Disputed,
              hazard->cause);
}

void Wave::fault(FaultKind kind, std::string cause) const {
    const isa::DecodedInstruction& decoded = program.steps()[current].decoded;
    throw SimulatorFault(
        {.kind = kind,
         .kernel = program.kernel().name,
         .instruction = decoded.size != 0 ? isa::toString(decoded.instruction, program.target()) : "",
         .address = decoded.address,
         .workgroup = group.id,
         .wave = index,
         .cause = std::move(cause)});
}

void Wave::faultUndefined(std::string_view use, Origin origin, uint64_t lanes) const {
    const bool disputed = origin.kind == Origin::DisputedRange || origin.kind == Origin::DisputedLdsFill;
    fault(disputed ? FaultKind::Disputed : FaultKind::UndefinedValue,
          fmt::format("{}{} depends on {}", use,
                      lanes != 0 ? fmt::format(" of lane {}", std::countr_zero(lanes)) : "",
                      describe(origin, program)));
}

void Wave::faultInFlight(std::string_view what, uint32_t earlierStep, Ticket ticket) const {
    const uint32_t behind = counters.behind(ticket);
    const bool flatInFlight = counters.inFlight(counters.last(Queue::Flat));
    std::string wait = "vmcnt(0) lgkmcnt(0)";
    if (ticket.queue == Queue::Scalar)
        wait = "lgkmcnt(0)";
    else if (ticket.queue == Queue::Vector && !flatInFlight)
        wait = fmt::format("vmcnt({})", std::min(behind, isa::WaitCounts::maxVm - 1));
    else if (ticket.queue == Queue::Lds && !flatInFlight)
        wait = fmt::format("lgkmcnt({})", std::min(behind, isa::WaitCounts::maxLgkm - 1));
    fault(FaultKind::MissingWait, fmt::format("it {} while {} may be in flight; s_waitcnt {} must come first",
                                              what, program.describe(earlierStep), wait));
}

} // namespace roller::sim
