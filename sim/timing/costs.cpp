// Sources are abbreviated as in card.cpp.
#include "sim/timing/costs.hpp"

#include "isa/operands.hpp"
#include "sim/lanes.hpp"

#include <algorithm>

namespace roller::sim::timing {
namespace {

using Kind = Cost::Kind;
using enum isa::Opcode;

Cost vectorCost(const isa::Instruction& instruction, const Card& card) {
    const isa::OpcodeInfo& row = isa::info(instruction.opcode);
    // Assumed: a conversion that fills many registers writes two in each turn, as f64 arithmetic does.
    unsigned cycles = issueCycles * std::max(1, instruction.dst[0].count / 2);
    if (row.has(isa::Transcendental))
        cycles = card.transcendentalCycles;
    else if (instruction.opcode == v_mad_u64_u32 || instruction.opcode == v_mad_i64_i32)
        cycles = 2 * issueCycles; // LLVM
    const bool isPacked = row.encoding == isa::Encoding::Vop3p && row.dst[0].type == isa::OperandType::PkF32;
    return {.kind = isPacked && card.packedSingleWaitsForMatrix ? Kind::PackedSingle : Kind::Vector,
            .hold = static_cast<uint16_t>(cycles),
            .valu = static_cast<uint16_t>(cycles)};
}

Cost matrixCost(const isa::DecodedInstruction& decoded, Target target) {
    const Card& card = cardOf(target);
    const isa::MatrixType type = isa::info(decoded.instruction.opcode).matrix.a;
    const unsigned cycles = issueCycles * isa::passesOf(decoded.instruction, target);
    const bool usesValu =
        type == isa::MatrixType::F64 || (type == isa::MatrixType::F32 && card.singleMatrixUsesValu); // MC
    // A scaled MFMA is encoded as two instructions, and is assumed to take two turns.
    return {.kind = Kind::Matrix,
            .hold = static_cast<uint16_t>(issueCycles * decoded.size / 8),
            .unit = static_cast<uint16_t>(cycles),
            .valu = static_cast<uint16_t>(usesValu ? cycles : card.matrixReadCycles)};
}

/// The wave sends the address and then each data register, one in a turn: 20 cycles for `ds_write_b128` [GL].
Cost ldsCost(const isa::Instruction& instruction, const Card& card) {
    unsigned sent = 0;
    for (const isa::Operand& source : instruction.src)
        sent += source.count;
    const unsigned registerCycles = 4 * laneCount / card.ldsBusBytes;
    return {.kind = Kind::Lds,
            .hold = static_cast<uint16_t>(issueCycles * std::max(sent, 1U)),
            .unit = static_cast<uint16_t>(sent > 1 ? sent * registerCycles : 0),
            .lds = static_cast<uint16_t>(instruction.dst[0].count * registerCycles)};
}

/// A dword for each lane takes 4 cycles, and anything wider 16 [GL].
Cost vectorMemoryCost(const isa::Instruction& instruction) {
    constexpr unsigned ldsWriteBytesPerCycle = 128;
    const isa::OpcodeInfo& row = isa::info(instruction.opcode);
    const unsigned toLds = isa::loadsToLds(instruction) ? std::max<unsigned>(row.accessBytes, 4) : 0;
    return {.kind = row.has(isa::Load) ? Kind::Load : Kind::Store,
            .isFlat = row.encoding == isa::Encoding::Flat,
            .unit = static_cast<uint16_t>(row.accessBytes <= 4 ? 4 : 16),
            .lds = static_cast<uint16_t>(toLds * laneCount / ldsWriteBytesPerCycle)};
}

Cost controlCost(const isa::Instruction& instruction) {
    constexpr unsigned sleepCycles = 64;
    const auto immediate = static_cast<uint32_t>(instruction.modifiers.offset);
    switch (instruction.opcode) {
    case s_waitcnt: {
        const isa::WaitCounts counts = isa::waitCounts(instruction.modifiers.offset);
        return {.kind = Kind::Wait,
                .vm = static_cast<uint8_t>(counts.vm),
                .lgkm = static_cast<uint8_t>(counts.lgkm)};
    }
    case s_barrier: return {.kind = Kind::Barrier};
    case s_endpgm: return {.kind = Kind::End};
    case s_setprio: return {.kind = Kind::Priority, .priority = static_cast<uint8_t>(immediate & 3)};
    case s_nop: return {.kind = Kind::Nop, .hold = static_cast<uint16_t>(issueCycles * (immediate % 16 + 1))};
    case s_sleep:
        return {.kind = Kind::Nop,
                .hold = static_cast<uint16_t>(issueCycles + sleepCycles * (immediate % 128))};
    default: return {};
    }
}

Cost costOf(const isa::DecodedInstruction& decoded, Target target) {
    const isa::Instruction& instruction = decoded.instruction;
    if (jumps(instruction))
        return {.kind = Kind::Jump};
    switch (isa::info(instruction.opcode).unit) {
    case isa::Unit::Salu: return {};
    case isa::Unit::Smem: return {.kind = Kind::ScalarMemory};
    case isa::Unit::Valu: return vectorCost(instruction, cardOf(target));
    case isa::Unit::Mfma: return matrixCost(decoded, target);
    case isa::Unit::Lds: return ldsCost(instruction, cardOf(target));
    case isa::Unit::Vmem: return vectorMemoryCost(instruction);
    case isa::Unit::Control: return controlCost(instruction);
    }
    return {};
}

} // namespace

bool jumps(const isa::Instruction& instruction) {
    return isa::info(instruction.opcode).has(isa::Branch) || instruction.opcode == s_setpc_b64 ||
           instruction.opcode == s_swappc_b64;
}

std::vector<Cost> costsOf(const Program& program) {
    std::vector<Cost> costs;
    costs.reserve(program.steps().size());
    for (const Step& step : program.steps())
        costs.push_back(costOf(step.decoded, program.target()));
    return costs;
}

} // namespace roller::sim::timing
