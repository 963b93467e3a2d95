// The wait-state rules, by the first instruction's unit. Where LLVM 22 and the ISA guides agree, or LLVM asks
// for more, a rule is an Error. What only other sources ask for is Disputed, or a Warning if LLVM's ordinary
// output does without it.
#include "sim/check/hazard_rules.hpp"

#include "isa/fields.hpp"

#include <algorithm>

namespace roller::sim {
namespace {

using enum isa::Opcode;
using isa::Operand;
using isa::Unit;

constexpr Operand execMask = isa::sgpr(isa::exec, 2), vccMask = isa::sgpr(isa::vcc, 2);

bool isMemory(const FlowNode& node) {
    return node.row->unit == Unit::Vmem || node.row->unit == Unit::Lds;
}

bool isMatrix(const FlowNode& node) {
    return node.row->unit == Unit::Mfma;
}

bool isF64Matrix(const FlowNode& node) {
    return isMatrix(node) && node.row->matrix.a == isa::MatrixType::F64;
}

bool isOneOf(const FlowNode& node, auto... opcodes) {
    return ((node.instruction.opcode == opcodes) || ...);
}

bool setsHardwareRegister(const FlowNode& node) {
    return isOneOf(node, s_setreg_b32, s_setreg_imm32_b32);
}

/// It fills one byte or half of its destination with FP8 or FP4 values.
bool narrowsIntoPart(const FlowNode& node) {
    return node.row->has(isa::ReadsDst) && node.row->name.starts_with("v_cvt_") &&
           node.row->dst[0].type == isa::OperandType::B32;
}

/// The result is shifted into place after the forwarding path has seen it. LLVM counts every packed
/// instruction whose first source has op_sel_hi, and every narrowing to FP4.
bool shiftsResult(const FlowNode& node) {
    const isa::Modifiers& modifiers = node.instruction.modifiers;
    if (node.instruction.form == isa::Form::Sdwa)
        return modifiers.dstSel != isa::SdwaSelect::Dword;
    if (node.row->encoding == isa::Encoding::Vop3p)
        return (modifiers.opSelHi & 1) != 0;
    if (narrowsIntoPart(node))
        return (modifiers.opSel & 12) != 0 || node.row->name.find("fp4") != std::string_view::npos;
    return (modifiers.opSel & 8) != 0;
}

const Operand& storedData(const FlowNode& node) {
    return node.instruction.src[isa::memoryOperands(*node.row).data];
}

/// The wait states that the results and the C operand of one MFMA ask for.
struct MatrixTiming {
    unsigned sameC = 0, overlappingC = 0, read = 0, store = 0, overwrite = 0, overwriteC = 0;
};

MatrixTiming timingOf(const FlowNode& node, Target target) {
    const unsigned passes = isa::passesOf(node.instruction, target);
    if (isF64Matrix(node)) {
        if (node.row->matrix.m == 4)
            return {4, 4, 6, 9, 6, 0};
        return target == Target::Gfx950 ? MatrixTiming{0, 17, 19, 18, 11, 0}
                                        : MatrixTiming{0, 9, 11, 18, 11, 0};
    }
    const auto uniform = [](unsigned sameC, unsigned overlappingC, unsigned use, unsigned overwriteC) {
        return MatrixTiming{sameC, overlappingC, use, use, use, overwriteC};
    };
    if (target == Target::Gfx90a)
        return uniform(0, passes, passes + 3, passes - 1);
    const unsigned sameC = passes == 2 ? 2 : 0;
    if (node.row->matrix.a == isa::MatrixType::F32)
        return uniform(sameC, passes, passes + 2, 0);
    if (target == Target::Gfx942)
        return uniform(sameC, passes + 1, passes + 3, passes - 1);
    return uniform(sameC, passes + 2, passes == 2 ? 5 : passes + 4, passes - 1);
}

class Rules {
public:
    Rules(const FlowNode& first, const FlowNode& second, Target target,
          std::vector<Requirement>& requirements)
        : first_(first), second_(second), target_(target), isGfx90a_(target == Target::Gfx90a),
          secondIsVector_(second.row->unit == Unit::Valu || isMatrix(second)), requirements_(requirements) {}

    void afterScalar() {
        const auto hardwareRegister = [](const FlowNode& node) {
            return node.instruction.modifiers.offset & 63;
        };
        need(setsHardwareRegister(first_) &&
                 (setsHardwareRegister(second_) || isOneOf(second_, s_getreg_b32)) &&
                 hardwareRegister(first_) == hardwareRegister(second_),
             2, "a hardware register is set and then used");
        need(first_.writes.overlaps(isa::sgpr(isa::m0)) && second_.reads.overlaps(isa::sgpr(isa::m0)) &&
                 (isa::loadsToLds(second_.instruction) ||
                  (second_.row->has(isa::ReadsM0) && !second_.row->has(isa::WritesM0))),
             1, "M0 is written and then used by a load to LDS, a message or a relative move");
    }

    void afterVectorWritesScalar() {
        const bool writesExec = first_.writes.overlaps(execMask);
        const bool selectsLane = isOneOf(second_, v_readlane_b32, v_writelane_b32);
        need(second_.row->unit == Unit::Vmem && first_.writes.sharesScalars(second_.reads), 5,
             "a VALU writes an SGPR or EXEC that a vector memory instruction uses");
        need(selectsLane && first_.writes.overlaps(second_.instruction.src[1]) &&
                 second_.instruction.src[1].kind == Operand::Kind::Sgpr,
             4, "a VALU writes an SGPR that selects a lane");
        need(second_.row->has(isa::ReadsVcc) && secondIsVector_ && first_.writes.overlaps(vccMask), 4,
             "a VALU writes VCC before v_div_fmas");
        need(writesExec && second_.instruction.form == isa::Form::Dpp, 5, "a VALU writes EXEC before DPP");
        need(writesExec && (isMatrix(second_) || swapsLanes()), 4,
             "a VALU writes EXEC before an MFMA or a lane swap");
        need(!isGfx90a_ && writesExec && (selectsLane || isOneOf(second_, v_readfirstlane_b32)), 4,
             "a VALU writes EXEC before an access to one lane");

        for (size_t index = 0; index < second_.row->srcCount && secondIsVector_; ++index) {
            const Operand& source = second_.instruction.src[index];
            if (source.kind != Operand::Kind::Sgpr || !first_.writes.overlaps(source))
                continue;
            need(!isGfx90a_, 2, "a VALU writes an SGPR that another reads");
            need(isGfx90a_ && overlap(source, vccMask) && !isa::isLaneMask(second_.row->src[index]), 1,
                 "a VALU writes VCC that another reads by number, which the guide forbids",
                 Severity::Warning);
        }
    }

    void afterVectorWritesVector(const FlowNode& previous) {
        const bool reads = first_.writes.sharesVectors(second_.reads);
        const bool touches = reads || first_.writes.sharesVectors(second_.writes);
        if (!touches)
            return;
        need(reads && second_.instruction.form == isa::Form::Dpp, 2, "a VALU writes a VGPR that DPP reads");
        need(reads && (isMatrix(second_) || swapsLanes()) && !first_.row->has(isa::Dot), 2,
             "a VALU writes a register that an MFMA or a lane swap reads");
        if (first_.row->has(isa::Dot))
            afterDot();
        // An f64 MFMA in between makes gfx90a skip the two cycles that it would wait by itself.
        need(isGfx90a_ && reads && isMemory(second_) && isF64Matrix(previous), 2,
             "a VALU writes a register that a memory instruction reads just after an f64 MFMA");
        if (isGfx90a_ || !secondIsVector_)
            return;

        const auto isResult = [&](const Operand& source) {
            return overlap(source, first_.instruction.dst[0]);
        };
        need(isOneOf(second_, v_readlane_b32, v_readfirstlane_b32) && reads, 1,
             "a VALU writes a VGPR of which one lane is read");
        need(first_.row->has(isa::Transcendental) && !second_.row->has(isa::Transcendental) &&
                 (std::ranges::any_of(second_.instruction.src, isResult) ||
                  (reads && second_.row->has(isa::ReadsDst))),
             1, "a transcendental's result is read by another kind of VALU");
        need(shiftsResult(first_), 1, "a packed or partial result is used by a VALU");
        need(narrowsIntoPart(first_) && narrowsIntoPart(second_) && isResult(second_.instruction.dst[0]), 1,
             "two conversions fill parts of one register, which the guide wants apart", Severity::Warning);
        need(isOneOf(first_, v_fma_mixhi_f16), 1, "a result in the high half is used by a VALU",
             Severity::Warning);
    }

    void afterStore() {
        const Operand& data = storedData(first_);
        if (data.count <= 2 || !second_.writes.overlaps(data))
            return;
        const bool hasScalarOffset =
            first_.row->encoding == isa::Encoding::Mubuf &&
            first_.instruction.src[isa::memoryOperands(*first_.row).offset].kind == Operand::Kind::Sgpr;
        const unsigned waitStates = isGfx90a_ ? 1 : 2;
        need(secondIsVector_ && !hasScalarOffset, waitStates,
             "a VALU overwrites the data of a store wider than 64 bits");
        need(secondIsVector_ && hasScalarOffset, waitStates,
             "a VALU overwrites the data of a wide store, and not every source waives the wait for an SGPR "
             "offset",
             Severity::Disputed);
        need(!secondIsVector_ && !hasScalarOffset, 1,
             "a load overwrites the data of a store wider than 64 bits, which the guide forbids",
             Severity::Warning);
    }

    void afterMatrix() {
        const Operand &result = first_.instruction.dst[0], &addend = first_.instruction.src[2];
        need(isF64Matrix(first_) && isOneOf(second_, v_fma_f64, v_fmac_f64), 2,
             "an f64 FMA follows an f64 MFMA");
        const bool reads = second_.reads.overlaps(result), overwrites = second_.writes.overlaps(result);
        const bool overwritesC = second_.writes.overlaps(addend);
        if (!reads && !overwrites && !overwritesC)
            return;
        const MatrixTiming timing = timingOf(first_, target_);
        if (isMatrix(second_))
            return betweenMatrices(timing);

        need(reads, isMemory(second_) ? timing.store : timing.read, "an MFMA's result is read");
        need(overwrites, timing.overwrite, "an MFMA's result is overwritten");
        need(overwrites && secondIsVector_ && timing.read > timing.overwrite, timing.read,
             "an f64 MFMA's result is overwritten, which the guide treats like reading it",
             Severity::Disputed);
        need(overwritesC, timing.overwriteC, "an MFMA's C operand is overwritten");
        need(overwritesC && isGfx90a_ && !isF64Matrix(first_), timing.overwriteC + 4,
             "an MFMA's C operand is overwritten sooner than one source allows", Severity::Warning);
    }

private:
    void need(bool applies, unsigned waitStates, const char* reason, Severity severity = Severity::Error) {
        if (applies)
            requirements_.push_back({waitStates, severity, reason});
    }

    bool swapsLanes() const { return isOneOf(second_, v_permlane16_swap_b32, v_permlane32_swap_b32); }

    /// A dot product forwards its result only to the accumulator of the same opcode.
    void afterDot() {
        const Operand& result = first_.instruction.dst[0];
        const auto& sources = second_.instruction.src;
        if (isMatrix(second_))
            need(second_.reads.overlaps(result), 3,
                 "an MFMA reads a dot product's result, which the guide forbids", Severity::Disputed);
        else
            need(second_.instruction.opcode != first_.instruction.opcode || overlap(sources[0], result) ||
                     overlap(sources[1], result),
                 3, "a dot product's result is used, other than as the same opcode's accumulator");
    }

    void betweenMatrices(const MatrixTiming& timing) {
        const Operand& result = first_.instruction.dst[0];
        const auto& sources = second_.instruction.src;
        need(overlap(sources[0], result) || overlap(sources[1], result) || overlap(sources[3], result) ||
                 overlap(sources[4], result),
             timing.read, "an MFMA's result is another's A, B or scale");
        // The f64 unit has always written back by the time that the others read their C.
        const bool isSecondF32 = second_.row->matrix.a == isa::MatrixType::F32;
        const bool secondIsXdl = !isF64Matrix(second_) && (isGfx90a_ || !isSecondF32);
        if (!overlap(sources[2], result) || (isF64Matrix(first_) && secondIsXdl))
            return;

        const unsigned waitStates =
            timing.overlappingC + (isGfx90a_ && isF64Matrix(second_) && !isF64Matrix(first_) ? 1 : 0);
        if (sources[2] == result) {
            need(true, timing.sameC, "a short MFMA's result is the next one's C");
            need(isa::passesOf(first_.instruction, target_) != isa::passesOf(second_.instruction, target_),
                 waitStates,
                 "an MFMA's result is the C of one with another number of passes, which the guide forbids",
                 Severity::Disputed);
        } else {
            const bool onlyGuideAsks =
                !isGfx90a_ && first_.row->matrix.a == isa::MatrixType::F32 && secondIsXdl;
            need(true, waitStates, "an MFMA's result partly overlaps another's C",
                 onlyGuideAsks ? Severity::Disputed : Severity::Error);
        }
    }

    const FlowNode &first_, &second_;
    Target target_;
    bool isGfx90a_, secondIsVector_;
    std::vector<Requirement>& requirements_;
};

} // namespace

unsigned reachOf(const FlowNode& first, Target target) {
    switch (first.row->unit) {
    case Unit::Salu: return setsHardwareRegister(first) || first.writes.overlaps(isa::sgpr(isa::m0)) ? 2 : 0;
    case Unit::Valu: return first.writes.hasScalars() ? 5 : first.row->has(isa::Dot) ? 3 : 2;
    case Unit::Vmem: return storedData(first).count > 2 ? 2 : 0;
    case Unit::Mfma: {
        const MatrixTiming timing = timingOf(first, target);
        return std::max(timing.read, timing.store);
    }
    default: return 0;
    }
}

void addRequirements(const FlowNode& first, const FlowNode& previous, const FlowNode& second, Target target,
                     std::vector<Requirement>& requirements) {
    Rules rules(first, second, target, requirements);
    switch (first.row->unit) {
    case Unit::Salu: return rules.afterScalar();
    case Unit::Vmem: return rules.afterStore();
    case Unit::Mfma: return rules.afterMatrix();
    case Unit::Valu:
        if (first.writes.hasScalars())
            rules.afterVectorWritesScalar();
        return rules.afterVectorWritesVector(previous);
    default: return;
    }
}

} // namespace roller::sim
