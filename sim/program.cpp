// Decodes a kernel and binds its steps. What is wrong with an instruction in itself, such as a register
// beyond the descriptor's count, becomes an action that faults, so only code that runs is judged.
#include "sim/program.hpp"

#include "isa/operands.hpp"
#include "isa/print.hpp"
#include "lib/fail.hpp"
#include "sim/check/flow_graph.hpp"
#include "sim/exec/bind.hpp"
#include "sim/wave.hpp"

#include <algorithm>
#include <cstring>

namespace roller::sim {
namespace {

using Kind = isa::Operand::Kind;

constexpr uint64_t loadAlignment = 4096;

Action faultAction(FaultKind kind, std::string cause) {
    return [kind, cause = std::move(cause)](Wave& wave) { wave.fault(kind, cause); };
}

Queue queueOf(const isa::OpcodeInfo& row) {
    switch (row.unit) {
    case isa::Unit::Smem: return Queue::Scalar;
    case isa::Unit::Lds: return Queue::Lds;
    case isa::Unit::Vmem: return row.encoding == isa::Encoding::Flat ? Queue::Flat : Queue::Vector;
    default: return Queue::None;
    }
}

Action actionOf(const isa::DecodedInstruction& decoded, const Program& program) {
    const isa::Instruction& instruction = decoded.instruction;
    Action action;
    switch (isa::info(instruction.opcode).unit) {
    case isa::Unit::Salu:
        action = bindScalarAlu(instruction);
        return action ? action : bindControl(decoded, program);
    case isa::Unit::Control: return bindControl(decoded, program);
    case isa::Unit::Valu:
        action = bindVectorAlu(instruction, program);
        if (!action)
            action = bindLaneExchange(instruction, program);
        return action ? std::move(action) : bindNarrowConversion(instruction, program);
    case isa::Unit::Mfma: return bindMatrix(instruction, program);
    case isa::Unit::Smem: return bindScalarMemory(instruction);
    case isa::Unit::Lds:
        action = bindLaneExchange(instruction, program);
        return action ? std::move(action) : bindLds(instruction, program);
    case isa::Unit::Vmem: return bindVectorMemory(instruction, program);
    }
    return action;
}

/// The kernel's own code, or if it calls functions, the whole segment that holds them.
std::vector<isa::DecodedInstruction> decodeReachable(const isa::CodeObject& object,
                                                     const isa::KernelInfo& kernel) {
    auto code = isa::decodeAll(object.code(kernel), object.target, kernel.entry);
    const bool calls = std::ranges::any_of(code, [](const isa::DecodedInstruction& decoded) {
        const isa::Opcode opcode = decoded.instruction.opcode;
        return opcode == isa::Opcode::s_swappc_b64 || opcode == isa::Opcode::s_call_b64;
    });
    if (!calls)
        return code;
    const isa::Segment& segment = *object.segmentAt(kernel.entry);
    return isa::decodeAll(std::span(object.image).subspan(segment.address, segment.size), object.target,
                          segment.address);
}

} // namespace

LoadedObject::LoadedObject(isa::CodeObject object)
    : object_(std::move(object)), storage_(object_.image.size() + loadAlignment),
      base_((deviceAddress(storage_.data()) + loadAlignment - 1) & ~(loadAlignment - 1)) {
    std::ranges::copy(object_.image, hostPointer(base_));
    for (const auto& relocation : object_.relocations) {
        const uint64_t value = base_ + relocation.value;
        std::memcpy(hostPointer(base_ + relocation.address), &value, sizeof value);
    }
    for (const isa::Segment& segment : object_.segments)
        regions_.push_back(
            {.begin = base_ + segment.address, .size = segment.size, .writable = segment.writable});
}

Program::Program(std::shared_ptr<const LoadedObject> loaded, const isa::KernelInfo& kernel)
    : loaded_(std::move(loaded)), kernel_(kernel) {
    const auto code = decodeReachable(loaded_->object(), kernel);
    steps_.resize(code.size() + 1);
    for (size_t index = 0; index < code.size(); ++index)
        steps_[index].decoded = code[index];
    steps_.back().decoded = {.instruction = {.opcode = isa::Opcode::s_nop},
                             .address = code.empty() ? kernel.entry : code.back().next()};
    steps_.back().action =
        faultAction(FaultKind::OutOfBounds, "the wave ran past the end of the kernel's code");
    for (size_t index = 0; index < code.size(); ++index)
        steps_[index] = bind(code[index]);

    const uint64_t start = kernel.entryAfterPreload();
    const auto entry = stepAt(start);
    if (!entry)
        fail<CodeObjectError>("kernel {} starts at {:#x}, where no instruction does", kernel.name, start);
    entry_ = *entry;

    allHazards_ = findHazards(FlowGraph(loaded_->object(), kernel));
    hazards_ = allHazards_;
    std::erase_if(hazards_, [](const Hazard& hazard) { return hazard.severity == Severity::Warning; });
}

std::optional<uint32_t> Program::stepAt(uint64_t address) const {
    const auto step =
        std::ranges::lower_bound(steps_, address, {}, [](const Step& step) { return step.decoded.address; });
    if (step == steps_.end() || step->decoded.address != address)
        return std::nullopt;
    return static_cast<uint32_t>(step - steps_.begin());
}

/// Silicon does not fault here: such reads give register 0, and such writes vanish.
std::string Program::excessRegisters(const isa::Operand& operand) const {
    constexpr uint32_t numberedSgprs = 102;
    const isa::Descriptor& descriptor = kernel_.descriptor;
    const uint32_t vgprs = std::min(descriptor.firstAgpr, descriptor.vectorRegisters);
    const auto [declared, file] = operand.kind == Kind::Sgpr ? std::pair(descriptor.scalarRegisters, "SGPRs")
                                  : operand.kind == Kind::Vgpr
                                      ? std::pair(vgprs, "VGPRs")
                                      : std::pair(descriptor.vectorRegisters - vgprs, "AGPRs");
    if (operand.value + operand.count <= declared ||
        (operand.kind == Kind::Sgpr && operand.value >= numberedSgprs))
        return {};
    return fmt::format("it names {}, but the descriptor declares {} {}", isa::toString(operand), declared,
                       file);
}

Step Program::bind(const isa::DecodedInstruction& decoded) const {
    const isa::OpcodeInfo& row = isa::info(decoded.instruction.opcode);
    Step step{.queue = queueOf(row), .decoded = decoded};
    std::string excess;
    const auto note = [&](const isa::Operand& operand, bool written) {
        if (operand.kind == Kind::Special || (operand.kind == Kind::Sgpr && operand.value >= isa::exec))
            return;
        if (excess.empty())
            excess = excessRegisters(operand);
        const unsigned first =
            operand.kind == Kind::Sgpr ? operand.value : scalarRegisterCount + vectorIndex(operand);
        step.runs.at(step.runCount++) = {static_cast<uint16_t>(first), operand.count, written};
    };
    isa::forEachRead(decoded.instruction, [&](const isa::Operand& operand) { note(operand, false); });
    isa::forEachWrite(decoded.instruction, [&](const isa::Operand& operand) { note(operand, true); });

    if (!excess.empty())
        return {.action = faultAction(FaultKind::OutOfBounds, excess), .decoded = decoded};
    step.action = actionOf(decoded, *this);
    if (!step.action)
        step.action = faultAction(FaultKind::Unsupported,
                                  fmt::format("the simulator does not model {} in this form", row.name));
    return step;
}

std::string Program::registerName(unsigned number) const {
    if (number < scalarRegisterCount)
        return isa::toString(isa::sgpr(number));
    const unsigned index = number - scalarRegisterCount, firstAgpr = kernel_.descriptor.firstAgpr;
    return isa::toString(index < firstAgpr ? isa::vgpr(index) : isa::agpr(index - firstAgpr));
}

std::string Program::describe(uint32_t step) const {
    const isa::DecodedInstruction& decoded = steps_[step].decoded;
    return fmt::format("`{}` at {:#x}", isa::toString(decoded.instruction, target()), decoded.address);
}

} // namespace roller::sim
