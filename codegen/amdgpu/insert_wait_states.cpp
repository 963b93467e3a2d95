// For each register and each way to touch it, the first time at which that is safe. An instruction is one
// tick. The numbers are the larger of LLVM's and the ISA guides'.
#include "codegen/amdgpu/dataflow.hpp"
#include "codegen/amdgpu/stages.hpp"

#include <algorithm>
#include <bitset>
#include <utility>

namespace roller::codegen::amdgpu {
namespace {

using isa::Operand;
using isa::Unit;

enum Touch : uint8_t {
    vectorRead,
    transcendentalRead,
    laneRead,      ///< v_readlane and v_readfirstlane
    crossLaneRead, ///< DPP and the permlane swaps
    specialRead,   ///< a scalar as a lane number, or VCC in v_div_fmas
    vectorWrite,
    memoryRead,
    loadWrite,
    matrixRead,
    matrixSum, ///< as a matrix instruction's C or D
    touchCount
};

struct SlotState {
    std::array<int, touchCount> safeAt{};
    /// The matrix instruction that last wrote it, as its passes and first register. One that agrees in both
    /// may take the sum at once.
    int sumShape = 0;
};

constexpr int longAgo = -8;

struct Hazards {
    std::vector<SlotState> slots = std::vector<SlotState>(registerSlots);
    int now = 0;
    int doubleMatrixAt = longAgo; ///< just after the last f64 matrix instruction
    /// With XNACK, a run of memory instructions of one kind may be replayed, so none may overwrite what it
    /// reads.
    std::bitset<registerSlots> runReads, runWrites;
    uint8_t runUnits = 0; ///< a bit for each Unit that the last instruction may have had

    void renumber() {
        for (SlotState& slot : slots)
            for (int& time : slot.safeAt)
                time = std::max(0, time - now);
        doubleMatrixAt = std::max(longAgo, doubleMatrixAt - now);
        now = 0;
    }

    bool merge(const Hazards& other) {
        bool changed = (other.runUnits & ~runUnits) != 0 || (other.runReads & ~runReads).any() ||
                       (other.runWrites & ~runWrites).any();
        changed = changed || other.doubleMatrixAt > doubleMatrixAt;
        doubleMatrixAt = std::max(doubleMatrixAt, other.doubleMatrixAt);
        runUnits |= other.runUnits;
        runReads |= other.runReads;
        runWrites |= other.runWrites;
        for (size_t at = 0; at < slots.size(); ++at) {
            SlotState& slot = slots[at];
            const SlotState& theirs = other.slots[at];
            if (theirs.safeAt[matrixSum] > 0 && theirs.sumShape != slot.sumShape) {
                const int shape = slot.safeAt[matrixSum] > 0 ? 0 : theirs.sumShape;
                changed = std::exchange(slot.sumShape, shape) != shape || changed;
            }
            for (size_t touch = 0; touch < touchCount; ++touch) {
                changed = changed || theirs.safeAt[touch] > slot.safeAt[touch];
                slot.safeAt[touch] = std::max(slot.safeAt[touch], theirs.safeAt[touch]);
            }
        }
        return changed;
    }
};

class HazardTracker {
public:
    HazardTracker(Hazards& state, Target target) : state_(state), target_(target) {}

    int waitStatesBefore(const MachineInstruction& instruction) const {
        const isa::OpcodeInfo& row = isa::info(instruction.opcode);
        int safeAt = state_.now;
        const auto touch = [&](const Operand& operand, Touch how) {
            forEachSlot(operand,
                        [&](int slot) { safeAt = std::max(safeAt, state_.slots[slot].safeAt[how]); });
        };
        if (row.unit == Unit::Mfma) {
            for (size_t at : {0, 1, 3, 4})
                touch(instruction.src[at], matrixRead);
            for (const Operand* sum : {&instruction.src[2], &instruction.dst[0]})
                forEachSlot(*sum, [&](int slot) {
                    if (state_.slots[slot].sumShape != shapeOf(instruction, *sum))
                        safeAt = std::max(safeAt, state_.slots[slot].safeAt[matrixSum]);
                });
        } else if (row.unit == Unit::Valu) {
            isa::forEachRead(instruction,
                             [&](const Operand& source) { touch(source, readKind(instruction, source)); });
            for (const Operand& result : instruction.dst)
                touch(result, vectorWrite);
            if (instruction.opcode ==
                isa::Opcode::v_fma_f64) // It shares its unit with the f64 matrix instructions.
                safeAt = std::max(safeAt, state_.doubleMatrixAt + 2);
        } else if (row.unit == Unit::Vmem || row.unit == Unit::Lds) {
            isa::forEachRead(instruction, [&](const Operand& source) { touch(source, memoryRead); });
            touch(instruction.dst[0], loadWrite);
            // On gfx90a an f64 matrix instruction hides a vector write just before it from the interlock.
            if (isCdna2() && state_.doubleMatrixAt == state_.now)
                isa::forEachRead(instruction, [&](const Operand& source) { touch(source, crossLaneRead); });
        }
        return safeAt == state_.now && breaksReplay(instruction) ? 1 : safeAt - state_.now;
    }

    void wait(int states) {
        state_.now += states;
        if (states > 0)
            state_.runUnits = 0;
    }

    void issue(const MachineInstruction& instruction) {
        ++state_.now;
        const isa::OpcodeInfo& row = isa::info(instruction.opcode);
        if (row.unit == Unit::Mfma)
            afterMatrix(instruction);
        else if (row.unit == Unit::Valu)
            afterVector(instruction);
        else if (instruction.writesM0())
            delay(instruction.dst[0], {memoryRead}, 1);
        else if (row.unit == Unit::Vmem && row.has(isa::Store) && row.accessBytes > 8) {
            // A wide store reads its data late. That a scalar offset waives this is disputed.
            const Operand& data = instruction.src[row.encoding == isa::Encoding::Mubuf ? 0 : 1];
            delay(data, {vectorWrite, matrixSum}, isCdna2() ? 1 : 2);
            delay(data, {loadWrite}, 1);
            // Nor is the next matrix instruction on the same sum exempt.
            forEachSlot(data, [&](int slot) { state_.slots[slot].sumShape = 0; });
        }
        extendRun(instruction);
    }

private:
    bool isCdna2() const { return target_ == Target::Gfx90a; }

    static bool crossesLanes(const MachineInstruction& instruction) {
        return instruction.form == isa::Form::Dpp ||
               instruction.opcode == isa::Opcode::v_permlane16_swap_b32 ||
               instruction.opcode == isa::Opcode::v_permlane32_swap_b32;
    }

    static Touch readKind(const MachineInstruction& instruction, const Operand& source) {
        const isa::OpcodeInfo& row = isa::info(instruction.opcode);
        const bool readsLane = instruction.opcode == isa::Opcode::v_readlane_b32 ||
                               instruction.opcode == isa::Opcode::v_readfirstlane_b32;
        if (source.kind == Operand::Kind::Sgpr)
            return readsLane || (row.has(isa::ReadsVcc) && source.value == isa::vcc) ? specialRead
                                                                                     : vectorRead;
        return readsLane                      ? laneRead
               : crossesLanes(instruction)    ? crossLaneRead
               : row.has(isa::Transcendental) ? transcendentalRead
                                              : vectorRead;
    }

    int shapeOf(const MachineInstruction& instruction, const Operand& sum) const {
        return static_cast<int>(isa::passesOf(instruction, target_) << 16 | sum.count << 8 | sum.value);
    }

    void delay(const Operand& operand, std::initializer_list<Touch> touches, int states) {
        forEachSlot(operand, [&](int slot) {
            for (Touch touch : touches) {
                int& safeAt = state_.slots[slot].safeAt[touch];
                safeAt = std::max(safeAt, state_.now + states);
            }
        });
    }

    /// Whether the instruction writes its result in parts, so that the whole is not forwarded.
    static bool writesInParts(const MachineInstruction& instruction) {
        const isa::Modifiers& modifiers = instruction.modifiers;
        if (isa::info(instruction.opcode).encoding == isa::Encoding::Vop3p)
            return (modifiers.opSelHi & 1) != 0;
        return modifiers.dstSel != isa::SdwaSelect::Dword || (modifiers.opSel & 8) != 0 ||
               (isa::info(instruction.opcode).has(isa::HasOpSel) && isa::readsDst(instruction));
    }

    void afterVector(const MachineInstruction& instruction) {
        for (const Operand& result : instruction.dst) {
            if (result.kind == Operand::Kind::Sgpr) {
                delay(result, {memoryRead}, 5);
                delay(result, {specialRead}, 4);
                delay(result, {vectorRead}, !isCdna2() ? 2 : result.value == isa::vcc ? 1 : 0);
                continue;
            }
            forEachSlot(result, [&](int slot) { state_.slots[slot].sumShape = 0; });
            delay(result, {matrixRead, matrixSum, crossLaneRead}, 2);
            if (isCdna2())
                continue;
            delay(result, {laneRead}, 1);
            if (isa::info(instruction.opcode).has(isa::Transcendental))
                delay(result, {vectorRead}, 1);
            if (writesInParts(instruction))
                delay(result, {vectorRead, transcendentalRead, vectorWrite}, 1);
        }
    }

    void afterMatrix(const MachineInstruction& instruction) {
        const int passes = static_cast<int>(isa::passesOf(instruction, target_));
        const isa::MatrixType type = isa::info(instruction.opcode).matrix.a;
        const bool isCdna4 = target_ == Target::Gfx950;
        int overlap = passes + (isCdna2() ? 0
                                : isCdna4 ? 2
                                          : 1),
            use = passes + (isCdna4 ? 4 : 3), store = use;
        int overwrite = isCdna2() ? passes + 3 : passes - 1;
        if (type == isa::MatrixType::F64)
            state_.doubleMatrixAt = state_.now;
        if (type == isa::MatrixType::F64)
            std::tie(overlap, use, store, overwrite) = std::tuple(isCdna4 ? 17 : 9, isCdna4 ? 19 : 11, 18, 0);
        else if (type == isa::MatrixType::F32 && !isCdna2())
            std::tie(overlap, use, store, overwrite) = std::tuple(passes, passes + 2, passes + 2, 0);

        const Operand& result = instruction.dst[0];
        const int shape = shapeOf(instruction, result), now = state_.now;
        forEachSlot(result, [&](int slot) {
            SlotState& own = state_.slots[slot];
            own.safeAt.fill(now + use);
            own.safeAt[matrixSum] = now + overlap;
            own.safeAt[memoryRead] = now + store;
            own.sumShape = shape;
        });
        if (instruction.src[2] != result)
            delay(instruction.src[2], {vectorWrite, loadWrite}, overwrite);
    }

    static uint8_t runBitOf(const MachineInstruction& instruction) {
        return instruction.unit() == Unit::Vmem ? 1 : instruction.unit() == Unit::Smem ? 2 : 0;
    }

    bool breaksReplay(const MachineInstruction& instruction) const {
        if ((state_.runUnits & runBitOf(instruction)) == 0)
            return false;
        // A store may overwrite the memory that a replayed load reads.
        bool clashes = isa::info(instruction.opcode).has(isa::Store | isa::Atomic) && state_.runWrites.any();
        forEachSlot(instruction.dst[0], [&](int slot) { clashes = clashes || state_.runReads[slot]; });
        return clashes;
    }

    void extendRun(const MachineInstruction& instruction) {
        const uint8_t bit = runBitOf(instruction);
        if (bit != 0 && (state_.runUnits & bit) == 0)
            state_.runReads = state_.runWrites = {};
        state_.runUnits = bit;
        if (bit == 0)
            return;
        for (const Operand& source : instruction.src)
            forEachSlot(source, [&](int slot) { state_.runReads.set(slot); });
        forEachSlot(instruction.dst[0], [&](int slot) { state_.runWrites.set(slot); });
    }

    Hazards& state_;
    Target target_;
};

} // namespace

void insertWaitStates(Function& function, Target target) {
    constexpr int longestNop = 16;
    std::vector<std::vector<Insertion>> nops(function.blocks.size());
    flowForward(function, Hazards{}, [&](int block, Hazards& state) {
        const std::vector<MachineInstruction>& code = function.blocks[block].code;
        HazardTracker tracker(state, target);
        nops[block].clear();
        for (size_t at = 0; at < code.size(); ++at) {
            const int states = tracker.waitStatesBefore(code[at]);
            for (int left = states; left > 0; left -= longestNop)
                nops[block].push_back({at, isa::Opcode::s_nop, std::min(left, longestNop) - 1});
            tracker.wait(states);
            tracker.issue(code[at]);
        }
        state.renumber();
    });
    for (size_t block = 0; block < nops.size(); ++block)
        insert(function.blocks[block], nops[block]);
}

} // namespace roller::codegen::amdgpu
