// Resolves operand types, op_sel, SDWA, DPP and the other modifiers of a vector ALU instruction.
#include "sim/exec/vector_plan.hpp"

#include "isa/operands.hpp"

namespace roller::sim {
namespace {

using Type = isa::OperandType;
using Kind = isa::Operand::Kind;
using Rest = VectorResult::Rest;

constexpr bool isSixteenBit(Type type) {
    return type == Type::B16 || type == Type::F16 || type == Type::Bf16;
}
constexpr bool isWide(Type type) {
    return type == Type::B64 || type == Type::I64 || type == Type::F64;
}
constexpr bool isPair(Type type) {
    return type == Type::PkB32 || type == Type::PkF32;
}

constexpr Type elementOf(Type type) {
    switch (type) {
    case Type::Pk16: return Type::B16;
    case Type::PkF16: return Type::F16;
    case Type::PkBf16: return Type::Bf16;
    case Type::PkB32: return Type::B32;
    case Type::PkF32: return Type::F32;
    default: return type;
    }
}

constexpr FloatKind floatKindOf(Type type) {
    return type == Type::F16   ? FloatKind::Half
           : type == Type::F32 ? FloatKind::Single
           : type == Type::F64 ? FloatKind::Double
                               : FloatKind::None;
}

constexpr Field fieldOf(isa::SdwaSelect select, bool isSigned) {
    const auto number = static_cast<uint8_t>(select);
    if (select == isa::SdwaSelect::Dword)
        return {};
    return number < 4 ? Field{static_cast<uint8_t>(8 * number), 8, isSigned}
                      : Field{static_cast<uint8_t>(16 * (number - 4)), 16, isSigned};
}

/// -1 where there is no such lane, and nothing for a control that does not exist.
std::optional<int> dppSourceLane(int control, int lane) {
    const int row = lane & ~15, column = lane & 15, count = control & 15;
    if (control < 0x100)
        return (lane & ~3) | (control >> 2 * (lane & 3) & 3);
    switch (control >> 4) {
    case 0x10: return column + count < 16 ? lane + count : -1;
    case 0x11: return column >= count ? lane - count : -1;
    case 0x12: return row | ((column - count) & 15);
    case 0x15: return row | count;
    }
    switch (control) {
    case 0x130: return lane < 63 ? lane + 1 : -1;
    case 0x134: return (lane + 1) & 63;
    case 0x138: return lane - 1;
    case 0x13C: return (lane - 1) & 63;
    case 0x140: return lane ^ 15;
    case 0x141: return lane ^ 7;
    case 0x142: return row - 1;
    case 0x143: return lane >= 32 ? 31 : -1;
    default: return std::nullopt;
    }
}

std::optional<DppPlan> planDpp(const isa::Modifiers& modifiers) {
    DppPlan plan{.writtenLanes = 0, .zeroIfMissing = modifiers.boundControl};
    for (unsigned lane = 0; lane < laneCount; ++lane) {
        const auto source = dppSourceLane(modifiers.dppControl, static_cast<int>(lane));
        if (!source)
            return std::nullopt;
        plan.sourceLane[lane] = static_cast<int8_t>(*source);
        if (hasLane(modifiers.rowMask, lane / 16) && hasLane(modifiers.bankMask, lane / 4 % 4))
            plan.writtenLanes |= uint64_t{1} << lane;
    }
    return plan;
}

class Planner {
public:
    Planner(const isa::Instruction& instruction, const Program& program, const LaneOperation& operation)
        : instruction_(instruction), modifiers_(instruction.modifiers), row_(isa::info(instruction.opcode)),
          program_(program), operation_(operation), isMix_(row_.name.starts_with("v_fma_mix")),
          isPacked_(row_.name.starts_with("v_pk_") && !operation.halfFromEachSource) {}

    std::optional<VectorPlan> plan() {
        const bool isCompare = row_.encoding == isa::Encoding::Vopc;
        const bool floatResult = floatKindOf(elementOf(row_.dst[0].type)) != FloatKind::None;
        // A conversion to an integer saturates anyway, and a comparison's clamp bit only concerns exceptions.
        plan_.saturates = modifiers_.clamp && !floatResult && !isCompare && !row_.name.starts_with("v_cvt_");
        plan_.clampsFloat = modifiers_.clamp && floatResult;
        plan_.function = plan_.saturates ? operation_.unbounded : operation_.function;
        plan_.flow = plan_.saturates ? Flow::Any : operation_.flow;
        plan_.immediate = operation_.immediate | modifiers_.truthTable;
        plan_.alwaysFlushes = operation_.alwaysFlushes;
        plan_.outputScale = floatResult ? std::array{1.0F, 2.0F, 4.0F, 0.5F}[modifiers_.omod & 3] : 1;
        plan_.writesVector = !isCompare;
        plan_.writesMask = isCompare || row_.dstCount == 2;
        plan_.writesExec = row_.has(isa::WritesExec);
        plan_.maskRegister = plan_.writesMask ? instruction_.dst[isCompare ? 0 : 1].value : 0;
        plan_.passCount = isPacked_ || operation_.halfFromEachSource ? 2 : 1;
        if (instruction_.form == isa::Form::Dpp)
            plan_.dpp = planDpp(modifiers_);

        const bool dotWithSelects = row_.has(isa::Dot) && row_.encoding == isa::Encoding::Vop3p &&
                                    (modifiers_.opSel != 0 || (modifiers_.opSelHi & 3) != 3);
        if (plan_.function.run == nullptr || dotWithSelects ||
            (instruction_.form == isa::Form::Dpp && !plan_.dpp))
            return std::nullopt;
        for (unsigned pass = 0; pass < plan_.passCount; ++pass) {
            planSources(pass);
            if (plan_.writesVector)
                plan_.passes[pass].result = result(pass);
        }
        return plan_;
    }

private:
    void planSources(unsigned pass) {
        auto& sources = plan_.passes[pass].sources;
        uint8_t count = 0;
        if (operation_.halfFromEachSource)
            sources[count++] = source(pass, 0, 0);
        for (; count < row_.srcCount && !operation_.halfFromEachSource; ++count)
            sources[count] = source(count, count, pass);
        if (row_.has(isa::ReadsDst) && !isMix_) {
            const Type type = row_.dst[0].type;
            sources[count] = located(instruction_.dst[0], type, elementOf(type), pass == 1, count);
            finish(sources[count++]);
        }
        if (row_.has(isa::ReadsVcc))
            sources[count++] = {.place = VectorSource::Place::Mask, .scalar = isa::sgpr(isa::vcc, 2)};
        plan_.sourceCount = count;
    }

    /// `high` picks the upper half of a register or pair.
    VectorSource located(const isa::Operand& operand, Type type, Type element, bool high,
                         unsigned parameterIndex) const {
        const LaneFunction::Parameter parameter = plan_.function.parameters[parameterIndex];
        VectorSource source{
            .wide = isWide(type), .isControl = parameter.isControl, .floatKind = floatKindOf(element)};
        if (operand.kind == Kind::Vgpr || operand.kind == Kind::Agpr) {
            source.index = program_.vectorIndex(operand) + (isPair(type) && high ? 1 : 0);
        } else {
            source.place = VectorSource::Place::Scalar;
            source.scalar = {operand, type};
            source.scalarShift = isPair(type) && high ? 32 : 0;
        }
        const bool sixteen = isSixteenBit(element);
        source.kept = {static_cast<uint8_t>(sixteen && high ? 16 : 0),
                       std::min<uint8_t>(parameter.bits, sixteen ? 16 : 32), parameter.isSigned};
        source.widens = element == Type::F16 && !operation_.rawHalves;
        return source;
    }

    VectorSource source(unsigned index, unsigned parameterIndex, unsigned pass) const {
        isa::Operand operand = instruction_.src[index];
        Type type = row_.src[index].type;
        if (row_.src[index].accepts == isa::OperandInfo::Sgpr)
            return {.place = VectorSource::Place::Mask, .scalar = operand};

        bool high = hasLane(modifiers_.opSel, index), negates = hasLane(modifiers_.neg, index);
        bool absolute = hasLane(modifiers_.abs, index);
        if (isMix_) { // op_sel_hi says that the source is f16, and neg_hi stands for abs
            absolute |= hasLane(modifiers_.negHi, index);
            if (!hasLane(modifiers_.opSelHi, index)) {
                if (operand.kind == Kind::Constant)
                    operand =
                        isa::decodeConstant(isa::constantEncoding(operand, type), operand.value, Type::F32);
                type = Type::F32;
            }
        } else if (pass == 1) {
            high = row_.encoding != isa::Encoding::Vop3p || hasLane(modifiers_.opSelHi, index);
            negates = hasLane(modifiers_.negHi, index);
        }

        const Type element = row_.has(isa::Dot) ? type : elementOf(type);
        VectorSource source = located(operand, type, element, high, parameterIndex);
        if (instruction_.form == isa::Form::Sdwa && index < 2)
            source.select = fieldOf(index == 0 ? modifiers_.src0Sel : modifiers_.src1Sel,
                                    hasLane(modifiers_.sext, index));
        const uint32_t sign = isSixteenBit(element) ? 0x8000 : 0x80000000;
        source.clearedBits = absolute ? sign : 0;
        source.flippedBits = negates ? sign : 0;
        if (element == Type::PkF16 || element == Type::PkBf16) { // a dot product negates each half on its own
            source.flippedBits =
                (negates ? 0x8000 : 0) | (absolute || hasLane(modifiers_.negHi, index) ? sign : 0);
            source.clearedBits = 0;
        }
        if (operation_.rawHalves && plan_.writesMask) // classes are those of the unflushed value
            source.floatKind = FloatKind::None;
        finish(source);
        source.unmodified &= !plan_.dpp || index != 0;
        return source;
    }

    static void finish(VectorSource& source) {
        source.unmodified = source.place == VectorSource::Place::Vector && source.select.bits == 32 &&
                            source.kept.bits == 32 && (source.clearedBits | source.flippedBits) == 0;
    }

    VectorResult result(unsigned pass) const {
        const Type type = row_.dst[0].type, element = elementOf(type);
        VectorResult result{.index = static_cast<uint16_t>(program_.vectorIndex(instruction_.dst[0]) +
                                                           (isPair(type) ? pass : 0)),
                            .wide = isWide(type),
                            .narrows = element == Type::F16 && !operation_.rawHalves,
                            .floatKind = floatKindOf(element)};
        if (isSixteenBit(element)) {
            // The 16-bit opcodes that have op_sel keep the other half. The older ones zero the upper half.
            const bool mixHigh = instruction_.opcode == isa::Opcode::v_fma_mixhi_f16;
            const bool selects = plan_.passCount == 1 && row_.encoding == isa::Encoding::Vop3;
            const bool high = pass == 1 || mixHigh || (selects && hasLane(modifiers_.opSel, 3));
            const bool legacy = row_.name.find("_legacy_") != std::string_view::npos;
            result.bits = 16;
            result.field = {static_cast<uint8_t>(high ? 16 : 0), 16};
            result.rest = high || isMix_ || (selects && !legacy) ? Rest::Preserve : Rest::Zero;
        }
        if (instruction_.form == isa::Form::Sdwa && modifiers_.dstSel != isa::SdwaSelect::Dword) {
            result.field = fieldOf(modifiers_.dstSel, false);
            result.rest = static_cast<Rest>(modifiers_.dstUnused);
        }
        return result;
    }

    const isa::Instruction& instruction_;
    const isa::Modifiers& modifiers_;
    const isa::OpcodeInfo& row_;
    const Program& program_;
    const LaneOperation& operation_;
    const bool isMix_, isPacked_;
    VectorPlan plan_;
};

} // namespace

std::optional<VectorPlan> planVectorAlu(const isa::Instruction& instruction, const Program& program) {
    const isa::Opcode opcode = instruction.opcode;
    LaneOperation operation = isa::info(opcode).encoding == isa::Encoding::Vopc ? comparisonOperation(opcode)
                                                                                : integerOperation(opcode);
    if (operation.function.run == nullptr)
        operation = floatOperation(opcode);
    if (operation.function.run == nullptr)
        return std::nullopt;
    return Planner(instruction, program, operation).plan();
}

} // namespace roller::sim
