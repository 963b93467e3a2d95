// Branches, calls, waits, barriers, traps, and the MODE register.
#include "sim/exec/bind.hpp"
#include "sim/launch.hpp"
#include "sim/workgroup.hpp"

#include <fmt/core.h>

namespace roller::sim {
namespace {

using enum isa::Opcode;

constexpr uint32_t modeRegister = 1, xccIdRegister = 20, xccCount = 8;
constexpr uint32_t dx10ClampBit = 8, ieeeBit = 9, fp16OverflowBit = 23;

uint32_t packMode(const isa::FloatMode& mode) {
    return mode.denormals32 << 4 | mode.denormals16And64 << 6 | mode.dx10Clamp << dx10ClampBit |
           mode.ieee << ieeeBit | mode.fp16Overflow << fp16OverflowBit;
}

/// The immediate of `s_getreg` and `s_setreg`.
struct HardwareField {
    explicit HardwareField(uint32_t immediate)
        : id(immediate & 63), offset(immediate >> 6 & 31),
          mask(lowBits((immediate >> 11 & 31) + 1) << offset) {}

    uint32_t id, offset, mask;
};

Action setMode(HardwareField field, ScalarSource source) {
    return [=](Wave& wave) {
        const Scalar given = wave.read(source);
        const uint64_t value = wave.defined({given.value << field.offset & field.mask,
                                             given.undefined << field.offset & field.mask, given.origin},
                                            "MODE");
        const uint32_t bits = (packMode(wave.mode) & ~field.mask) | value;
        wave.mode = {.denormals32 = static_cast<uint8_t>(bits >> 4 & 3),
                     .denormals16And64 = static_cast<uint8_t>(bits >> 6 & 3),
                     .dx10Clamp = hasLane(bits, dx10ClampBit),
                     .ieee = hasLane(bits, ieeeBit),
                     .fp16Overflow = hasLane(bits, fp16OverflowBit)};
        if (packMode(wave.mode) != bits)
            wave.fault(
                FaultKind::Unsupported,
                fmt::format("it sets MODE to {:#x}, but only rounding to nearest even is modelled, and no "
                            "exceptions or skipping",
                            bits));
    };
}

Action getRegister(HardwareField field, unsigned destination) {
    if (field.id != modeRegister && field.id != xccIdRegister)
        return {};
    return [=](Wave& wave) {
        const uint32_t bits = field.id == modeRegister ? packMode(wave.mode) : wave.group.flatId % xccCount;
        wave.writeScalar(destination, 1, {(bits & field.mask) >> field.offset});
    };
}

void jumpToAddress(Wave& wave, uint64_t address) {
    const auto target = wave.program.stepAt(address);
    if (!target)
        wave.fault(FaultKind::OutOfBounds,
                   fmt::format("it jumps to {:#x}, where no instruction starts", address));
    wave.jump(*target);
}

Action branch(const isa::DecodedInstruction& decoded, const Program& program, ScalarSource condition,
              bool takenIf) {
    return
        [=, address = decoded.branchTarget(), target = program.stepAt(decoded.branchTarget())](Wave& wave) {
            if ((wave.defined(wave.read(condition), "the branch") != 0) != takenIf)
                return;
            if (target)
                wave.jump(*target);
            else
                jumpToAddress(wave, address);
        };
}

/// Saves the next instruction's address, jumps, or both.
Action callOrReturn(const isa::DecodedInstruction& decoded, uint64_t base) {
    const isa::Instruction& instruction = decoded.instruction;
    ScalarSource target(instruction.src[0], isa::OperandType::B64);
    if (instruction.opcode == s_call_b64 || instruction.opcode == s_getpc_b64)
        target.constant = base + decoded.branchTarget();
    return [=, link = instruction.dst[0], next = base + decoded.next()](Wave& wave) {
        jumpToAddress(wave, wave.defined(wave.read(target), "the jump") - base);
        wave.writeScalar(link.value, link.count, {next});
    };
}

void wait(Wave& wave, isa::WaitCounts counts) {
    wave.counters.wait(counts);
    if (wave.launch.options.checks.globalRaces)
        wave.publication.afterWait(wave);
}

Action startIndexing(ScalarSource offset, uint32_t operands) {
    return [=](Wave& wave) {
        const Scalar given = wave.read(offset);
        wave.vgprIndexing =
            wave.defined({given.value & 0xFF, given.undefined & 0xFF, given.origin}, "the register index") |
            (operands & 15) << 12;
        constexpr uint32_t kept = ~0xF0FFU;
        wave.s[isa::m0] = (wave.s[isa::m0] & kept) | *wave.vgprIndexing;
        wave.sUndefined[isa::m0] &= kept;
    };
}

} // namespace

Action bindControl(const isa::DecodedInstruction& decoded, const Program& program) {
    const isa::Instruction& instruction = decoded.instruction;
    const int32_t immediate = instruction.modifiers.offset;
    const auto branchIf = [&](uint32_t condition, bool value) {
        return branch(decoded, program, isa::special(condition), value);
    };
    switch (instruction.opcode) {
    case s_nop:
    case s_setprio:
    case s_icache_inv: return [](Wave&) {};
    case s_sleep: return [](Wave& wave) { wave.group.polled = true; };
    case s_branch: return branch(decoded, program, {}, false);
    case s_cbranch_scc0: return branchIf(isa::scc, false);
    case s_cbranch_scc1: return branchIf(isa::scc, true);
    case s_cbranch_vccz: return branchIf(isa::vccz, true);
    case s_cbranch_vccnz: return branchIf(isa::vccz, false);
    case s_cbranch_execz: return branchIf(isa::execz, true);
    case s_cbranch_execnz: return branchIf(isa::execz, false);
    case s_getpc_b64:
    case s_setpc_b64:
    case s_swappc_b64:
    case s_call_b64: return callOrReturn(decoded, program.loaded().base());
    case s_waitcnt: return [counts = isa::waitCounts(immediate)](Wave& wave) { wait(wave, counts); };
    case s_barrier: return [](Wave& wave) { wave.state = Wave::State::AtBarrier; };
    case s_endpgm:
        return [](Wave& wave) {
            wait(wave, {0, 0, 0}); // the hardware waits for everything before it ends a wave
            wave.state = Wave::State::Ended;
        };
    case s_trap:
        return [=](Wave& wave) {
            wave.fault(FaultKind::Trap, fmt::format("the kernel raised trap {}", immediate));
        };
    case s_getreg_b32: return getRegister(HardwareField(immediate), instruction.dst[0].value);
    case s_setreg_b32:
    case s_setreg_imm32_b32:
        return HardwareField(immediate).id == modeRegister
                   ? setMode(HardwareField(immediate), instruction.src[0])
                   : Action();
    case s_set_gpr_idx_on: return startIndexing(instruction.src[0], immediate);
    case s_set_gpr_idx_off: return [](Wave& wave) { wave.vgprIndexing.reset(); };
    default: return {};
    }
}

} // namespace roller::sim
