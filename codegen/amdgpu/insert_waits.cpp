// Vector memory operations, loads and stores alike, finish in order, and so do LDS operations. So a load has
// finished once no more than those issued after it are outstanding, and that number is the count to wait for.
// Scalar loads finish in any order, and share the LDS counter.
#include "codegen/amdgpu/dataflow.hpp"
#include "codegen/amdgpu/stages.hpp"

#include <algorithm>

namespace roller::codegen::amdgpu {
namespace {

using isa::Unit;
using isa::WaitCounts;

/// A slot that every operation on LDS fills and every barrier reads, since a barrier by itself drains
/// nothing.
constexpr int ldsSlot = registerSlots;
constexpr int settled = INT32_MIN / 2;
constexpr size_t lookAhead = 8;

/// Operations are numbered so that the last one before the block is 0.
struct Queue {
    std::vector<int> fillers = std::vector(registerSlots + 1, settled); ///< by slot: the last that writes it
    int issued = 0, finished = settled;

    /// How many later operations may be outstanding, if the slot must be waited for at all.
    std::optional<uint32_t> allowance(int slot) const {
        return fillers[slot] > finished ? std::optional<uint32_t>(issued - fillers[slot]) : std::nullopt;
    }
    void waitFor(uint32_t count) { finished = std::max(finished, issued - static_cast<int>(count)); }
    void renumber() {
        for (int& filler : fillers)
            filler = filler > finished ? filler - issued : settled;
        issued = 0;
        finished = settled;
    }
    bool merge(const Queue& other) {
        bool changed = false;
        for (size_t slot = 0; slot < fillers.size(); ++slot) {
            changed = changed || other.fillers[slot] > fillers[slot];
            fillers[slot] = std::max(fillers[slot], other.fillers[slot]);
        }
        return changed;
    }
};

struct Outstanding {
    Queue memory, lds, scalar;

    bool merge(const Outstanding& other) {
        const std::array changes{memory.merge(other.memory), lds.merge(other.lds),
                                 scalar.merge(other.scalar)};
        return std::ranges::count(changes, true) > 0;
    }

    /// A counter's largest value waits for nothing, so a larger allowance is clamped to one less.
    WaitCounts neededBy(const MachineInstruction& instruction) const {
        WaitCounts counts;
        const auto need = [&](int slot, Unit inOrderWith = Unit::Control) {
            if (const auto allowed = memory.allowance(slot); allowed && inOrderWith != Unit::Vmem)
                counts.vm = std::min({counts.vm, *allowed, WaitCounts::maxVm - 1});
            if (const auto allowed = lds.allowance(slot); allowed && inOrderWith != Unit::Lds)
                counts.lgkm = std::min({counts.lgkm, *allowed, WaitCounts::maxLgkm - 1});
            if (scalar.allowance(slot))
                counts.lgkm = 0;
        };
        for (const isa::Operand& source : instruction.src)
            forEachSlot(source, need);
        // A load may overwrite an earlier one of its own kind, since it also finishes later.
        for (const isa::Operand& result : instruction.dst)
            forEachSlot(result, [&](int slot) { need(slot, instruction.unit()); });
        if (instruction.opcode == isa::Opcode::s_barrier)
            need(ldsSlot);
        return counts;
    }

    void waitFor(const WaitCounts& counts) {
        if (counts.vm < WaitCounts::maxVm)
            memory.waitFor(counts.vm);
        if (counts.lgkm < WaitCounts::maxLgkm)
            lds.waitFor(counts.lgkm);
        if (counts.lgkm == 0)
            scalar.waitFor(0);
    }

    void issue(const MachineInstruction& instruction) {
        const Unit unit = instruction.unit();
        if (unit != Unit::Vmem && unit != Unit::Lds && unit != Unit::Smem)
            return;
        Queue& queue = unit == Unit::Vmem ? memory : unit == Unit::Lds ? lds : scalar;
        ++queue.issued;
        forEachSlot(instruction.dst[0], [&](int slot) { queue.fillers[slot] = queue.issued; });
        if (unit == Unit::Lds || instruction.modifiers.lds)
            queue.fillers[ldsSlot] = queue.issued;
    }
};

} // namespace

void insertWaits(Function& function) {
    std::vector<std::vector<Insertion>> waits(function.blocks.size());
    flowForward(function, Outstanding{}, [&](int block, Outstanding& state) {
        const std::vector<MachineInstruction>& code = function.blocks[block].code;
        waits[block].clear();
        const bool multiplies = std::ranges::count(code, Unit::Mfma, &MachineInstruction::unit) > 0;
        for (size_t at = 0; at < code.size(); ++at) {
            WaitCounts counts = state.neededBy(code[at]);
            // An LDS store fills the gap after a matrix instruction, so its wait takes the gap before.
            if (code[at].unit() == Unit::Mfma && at + 1 < code.size() && code[at + 1].unit() == Unit::Lds &&
                !code[at + 1].isLoad())
                counts.vm = std::min(counts.vm, state.neededBy(code[at + 1]).vm);
            // Arithmetic on a block of loads would wait for each in turn, and every wait takes an issue slot.
            if (multiplies && counts.vm < WaitCounts::maxVm)
                for (size_t next = at;
                     next < std::min(at + lookAhead, code.size()) && code[next].unit() == Unit::Valu; ++next)
                    counts.vm = std::min(counts.vm, state.neededBy(code[next]).vm);
            if (counts != WaitCounts{}) {
                waits[block].push_back({at, isa::Opcode::s_waitcnt, isa::waitImmediate(counts)});
                state.waitFor(counts);
            }
            state.issue(code[at]);
        }
        for (Queue* queue : {&state.memory, &state.lds, &state.scalar})
            queue->renumber();
    });
    for (size_t block = 0; block < waits.size(); ++block)
        insert(function.blocks[block], waits[block]);
}

} // namespace roller::codegen::amdgpu
