#include "sim/timing/slice.hpp"

#include "isa/operands.hpp"
#include "sim/registers.hpp"
#include "sim/timing/costs.hpp"

#include <bitset>
#include <map>

namespace roller::sim::timing {
namespace {

using Kind = isa::Operand::Kind;
using enum isa::Opcode;

using RegisterBits = std::bitset<scalarRegisterCount + 1024>;

template <class Visitor>
void forEachNumber(const Program& program, const isa::Operand& operand, Visitor visit) {
    if (operand.kind == Kind::Special && operand.value == isa::scc)
        visit(sccRegister);
    if (operand.kind != Kind::Sgpr && operand.kind != Kind::Vgpr && operand.kind != Kind::Agpr)
        return;
    const unsigned first =
        operand.kind == Kind::Sgpr ? operand.value : scalarRegisterCount + program.vectorIndex(operand);
    for (unsigned number = first; number < first + operand.count; ++number)
        visit(number);
}

bool writesExec(const isa::Instruction& instruction) {
    const isa::Operand& first = instruction.dst[0];
    return isa::info(instruction.opcode).has(isa::WritesExec) ||
           (first.kind == Kind::Sgpr && first.value >= isa::exec);
}

bool mayTurnLanesOn(const isa::Instruction& instruction) {
    const isa::Opcode opcode = instruction.opcode;
    const bool masksExec =
        (opcode == s_and_b64 || opcode == s_andn2_b64) && instruction.src[0] == isa::sgpr(isa::exec, 2);
    return writesExec(instruction) && isa::info(opcode).unit == isa::Unit::Salu && !masksExec &&
           opcode != s_and_saveexec_b64;
}

template <class Visitor>
void forEachAddressOperand(const isa::Instruction& instruction, Visitor visit) {
    const isa::OpcodeInfo& row = isa::info(instruction.opcode);
    if (row.accessBytes == 0 || row.unit == isa::Unit::Smem)
        return;
    if (row.encoding == isa::Encoding::Mubuf) {
        for (unsigned fromEnd = 1; fromEnd <= 3; ++fromEnd)
            visit(instruction.src[row.srcCount - fromEnd]);
        return;
    }
    visit(instruction.src[0]);
    if (row.encoding == isa::Encoding::Global || row.encoding == isa::Encoding::Scratch)
        visit(instruction.src[row.srcCount - 1]);
}

bool mayReachLds(const isa::OpcodeInfo& row) {
    return row.accessBytes != 0 && (row.unit == isa::Unit::Lds || row.encoding == isa::Encoding::Flat);
}

bool mayReachScratch(const isa::OpcodeInfo& row, const Program& program) {
    const bool throughBuffer = row.encoding == isa::Encoding::Mubuf && program.target() == Target::Gfx90a;
    return program.kernel().scratchBytes != 0 &&
           (throughBuffer || row.encoding == isa::Encoding::Scratch || row.encoding == isa::Encoding::Flat);
}

} // namespace

struct Slice::Live {
    RegisterBits here;  ///< read in the lanes that are on
    RegisterBits later; ///< read after more lanes are turned on

    bool join(const Live& other) {
        const Live joined{here | other.here, later | other.later};
        const bool grew = joined.here != here || joined.later != later;
        *this = joined;
        return grew;
    }
};

Slice::Slice(const Program& program, Goal goal)
    : program_(program), goal_(goal), needed_(program.steps().size()), isPartial_(needed_.size()),
      assumesAllLanes_(needed_.size()) {
    for (const Step& step : program.steps()) {
        const isa::Opcode opcode = step.decoded.instruction.opcode;
        needsAll_ |= opcode == s_setpc_b64 || opcode == s_swappc_b64; // their targets are unknown
    }
    needed_.back() = true; // it reports running past the end
    solve();
}

bool Slice::isRoot(const isa::Instruction& instruction) const {
    const isa::OpcodeInfo& row = isa::info(instruction.opcode);
    if (row.unit == isa::Unit::Mfma)
        return false;
    const bool stores = row.has(isa::Store | isa::Atomic);
    return needsAll_ || jumps(instruction) || writesExec(instruction) || instruction.opcode == s_trap ||
           (needsLds_ && (isa::loadsToLds(instruction) || (stores && mayReachLds(row)))) ||
           (needsScratch_ && stores && mayReachScratch(row, program_));
}

void Slice::stepBack(uint32_t step, Live& live) {
    const isa::Instruction& instruction = program_.steps()[step].decoded.instruction;
    const isa::OpcodeInfo& row = isa::info(instruction.opcode);
    bool isRead = false;
    isa::forEachWrite(instruction, [&](const isa::Operand& operand) {
        forEachNumber(program_, operand, [&](unsigned number) {
            isRead = isRead || live.here[number] || live.later[number];
            live.here[number] = false;
            const bool isVector = number >= scalarRegisterCount;
            if (live.later[number] && !(isVector && isPartial_[step])) {
                assumesAllLanes_[step] |= isVector ? 1 : 0;
                live.later[number] = false;
            }
        });
    });
    if (mayTurnLanesOn(instruction))
        live.later |= live.here;

    const auto read = [&](const isa::Operand& operand) {
        forEachNumber(program_, operand, [&](unsigned number) { live.here[number] = true; });
    };
    if (!needed_[step] && ((isRead && row.unit != isa::Unit::Mfma) || isRoot(instruction))) {
        needed_[step] = true;
        needsLds_ |= mayReachLds(row);
        needsScratch_ |= mayReachScratch(row, program_);
        ++size_;
    }
    if (needed_[step])
        isa::forEachRead(instruction, read);
    else if (goal_ == Goal::Addresses)
        forEachAddressOperand(instruction, read);
}

void Slice::solve() {
    const std::vector<Step>& steps = program_.steps();
    const auto targetOf = [&](const isa::DecodedInstruction& decoded) {
        return isa::info(decoded.instruction.opcode).has(isa::Branch)
                   ? program_.stepAt(decoded.branchTarget())
                   : std::nullopt;
    };
    std::map<uint32_t, Live> atTarget;
    for (const Step& step : steps)
        if (const auto target = targetOf(step.decoded))
            atTarget[*target] = {};

    for (bool changed = true; changed;) {
        const std::pair before(needsLds_, needsScratch_);
        changed = false;
        Live live;
        auto entry = atTarget.rbegin();
        for (auto step = static_cast<uint32_t>(steps.size()); step-- != 0;) {
            const isa::DecodedInstruction& decoded = steps[step].decoded;
            if (decoded.instruction.opcode == s_branch || decoded.instruction.opcode == s_endpgm)
                live = {};
            if (const auto target = targetOf(decoded))
                live.join(atTarget[*target]);
            stepBack(step, live);
            if (entry != atTarget.rend() && entry->first == step)
                changed |= (entry++)->second.join(live);
        }
        changed |= before != std::pair(needsLds_, needsScratch_);
    }
}

/// The steps that follow, up to the next change of EXEC, are marked too, which saves solving for each.
bool Slice::grow(uint32_t step) {
    const std::vector<Step>& steps = program_.steps();
    for (; step < steps.size(); ++step) {
        isPartial_[step] = true;
        assumesAllLanes_[step] = false;
        if (writesExec(steps[step].decoded.instruction))
            break;
    }
    const size_t before = size_;
    solve();
    return size_ != before;
}

} // namespace roller::sim::timing
