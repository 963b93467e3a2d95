// The scalar ALU. An operation is a function of up to three inputs. They are, as far as it has them: its
// sources, SOPK's immediate, its old destination, EXEC and SCC.
#include "sim/exec/bind.hpp"
#include "sim/exec/bits.hpp"
#include "sim/exec/flow.hpp"
#include "sim/wave.hpp"

namespace roller::sim {
namespace {

using enum isa::Opcode;
using u32 = uint32_t;
using i32 = int32_t;
using u64 = uint64_t;
using i64 = int64_t;

struct Result {
    u64 value;
    bool scc;
};

using Inputs = std::array<u64, 3>;

struct Operation {
    Result (*compute)(const Inputs&) = nullptr;
    Flow flow = Flow::Any;
    bool sccIsNonZero = false;
    uint8_t controls = 0; ///< inputs that choose bits, and so must be wholly defined for `flow` to apply
};

/// `Function` returns a Result, a bool for SCC alone, or a value, in which case SCC tells if it is not zero.
template <class Function, class Value, class... Parameters>
Operation operationOf(Value (Function::* /*signature*/)(Parameters...) const, Flow flow, uint8_t controls) {
    const auto compute = [](const Inputs& inputs) -> Result {
        const Value value = [&]<size_t... i>(std::index_sequence<i...>) {
            return Function{}(static_cast<Parameters>(inputs[i])...);
        }(std::index_sequence_for<Parameters...>{});
        if constexpr (std::is_same_v<Value, Result>)
            return value;
        else
            return {static_cast<u64>(value), value != 0};
    };
    return {compute, flow, !std::is_same_v<Value, Result>, controls};
}

template <class Function>
Operation any(Function /*function*/) {
    return operationOf(&Function::operator(), Flow::Any, 0);
}
template <class Function>
Operation bits(Function /*function*/, uint8_t controls = 0) {
    return operationOf(&Function::operator(), Flow::Bits, controls);
}
template <class Function>
Operation carries(Function /*function*/) {
    return operationOf(&Function::operator(), Flow::Carries, 0);
}

constexpr uint8_t firstInput = 1, secondInput = 2;

Result withCarryOut(u64 sum) {
    return {sum, sum >> 32 != 0};
}
Result withOverflow(i64 sum) {
    return {static_cast<u64>(sum), sum != static_cast<i32>(sum)};
}

template <unsigned shift>
Operation shiftAdd() {
    return carries([](u32 a, u32 b) { return withCarryOut((u64{a} << shift) + b); });
}
template <class T>
Operation minimum() {
    return any([](T a, T b) { return Result{static_cast<u64>(std::min(a, b)), a < b}; });
}
template <class T>
Operation maximum() {
    return any([](T a, T b) { return Result{static_cast<u64>(std::max(a, b)), a >= b}; });
}

Operation arithmetic(isa::Opcode opcode) {
    switch (opcode) {
    case s_add_u32: return shiftAdd<0>();
    case s_lshl1_add_u32: return shiftAdd<1>();
    case s_lshl2_add_u32: return shiftAdd<2>();
    case s_lshl3_add_u32: return shiftAdd<3>();
    case s_lshl4_add_u32: return shiftAdd<4>();
    case s_sub_u32: return carries([](u32 a, u32 b) { return withCarryOut(u64{a} - b); });
    case s_addc_u32: return carries([](u32 a, u32 b, u32 carry) { return withCarryOut(u64{a} + b + carry); });
    case s_subb_u32:
        return carries([](u32 a, u32 b, u32 borrow) { return withCarryOut(u64{a} - b - borrow); });
    case s_add_i32:
    case s_addk_i32: return carries([](i32 a, i32 b) { return withOverflow(i64{a} + b); });
    case s_sub_i32: return carries([](i32 a, i32 b) { return withOverflow(i64{a} - b); });
    case s_mul_i32:
    case s_mulk_i32: return carries([](u32 a, u32 b) { return a * b; });
    case s_mul_hi_u32: return any([](u32 a, u32 b) { return u64{a} * b >> 32; });
    case s_mul_hi_i32: return any([](i32 a, i32 b) { return i64{a} * b >> 32; });
    case s_min_i32: return minimum<i32>();
    case s_min_u32: return minimum<u32>();
    case s_max_i32: return maximum<i32>();
    case s_max_u32: return maximum<u32>();
    case s_abs_i32: return any([](u32 a) { return a >> 31 != 0 ? -a : a; });
    case s_absdiff_i32: return any([](u32 a, u32 b) { return (a - b) >> 31 != 0 ? b - a : a - b; });
    case s_sext_i32_i8: return bits([](int8_t a) { return a; });
    case s_sext_i32_i16: return bits([](int16_t a) { return a; });
    case s_pack_ll_b32_b16: return bits([](u32 a, u32 b) { return (a & 0xFFFF) | b << 16; });
    case s_pack_lh_b32_b16: return bits([](u32 a, u32 b) { return (a & 0xFFFF) | (b & 0xFFFF0000); });
    case s_pack_hh_b32_b16: return bits([](u32 a, u32 b) { return a >> 16 | (b & 0xFFFF0000); });
    default: return {};
    }
}

/// The operations that come in 32 and 64 bits, by their name without `s_` and the type.
template <class U>
Operation logic(std::string_view name, bool isSigned) {
    using S = std::make_signed_t<U>;
    constexpr u32 last = widthOf<U> - 1;
    static const std::pair<std::string_view, Operation> operations[] = {
        {"mov", bits([](U a) { return a; })},
        {"not", bits([](U a) { return ~a; })},
        {"and", bits([](U a, U b) { return a & b; })},
        {"or", bits([](U a, U b) { return a | b; })},
        {"xor", bits([](U a, U b) { return a ^ b; })},
        {"andn1", bits([](U a, U b) { return ~a & b; })},
        {"andn2", bits([](U a, U b) { return a & ~b; })},
        {"orn1", bits([](U a, U b) { return ~a | b; })},
        {"orn2", bits([](U a, U b) { return a | ~b; })},
        {"nand", bits([](U a, U b) { return ~(a & b); })},
        {"nor", bits([](U a, U b) { return ~(a | b); })},
        {"xnor", bits([](U a, U b) { return ~(a ^ b); })},
        {"cselect", bits([](U a, U b, bool scc) { return scc ? a : b; })},
        {"lshl", bits([](U a, u32 count) { return a << (count & last); }, secondInput)},
        {"lshr", bits([](U a, u32 count) { return a >> (count & last); }, secondInput)},
        {"ashr", bits([](S a, u32 count) { return a >> (count & last); }, secondInput)},
        {"bfe",
         bits([](U a, u32 field) { return bitField(a, field & last, field >> 16 & 127); }, secondInput)},
        {"bfm", any([](u32 width, u32 offset) { return lowBits(width & last) << (offset & last); })},
        {"brev", bits([](U a) { return reversedBits(a); })},
        {"bcnt0", any([](U a) { return std::popcount<U>(~a); })},
        {"bcnt1", any([](U a) { return std::popcount(a); })},
        {"ff0", any([](U a) { return lowestOne<U>(~a); })},
        {"ff1", any([](U a) { return lowestOne(a); })},
        {"flbit", any([](U a) { return highestSignificant(a); })},
        {"bitset0", bits([](u32 bit, U old) { return old & ~(U{1} << (bit & last)); }, firstInput)},
        {"bitset1", bits([](u32 bit, U old) { return old | U{1} << (bit & last); }, firstInput)},
        {"bitcmp0", bits([](U a, u32 bit) { return (a >> (bit & last) & 1) == 0; }, secondInput)},
        {"bitcmp1", bits([](U a, u32 bit) { return (a >> (bit & last) & 1) != 0; }, secondInput)},
    };
    if (isSigned && name == "bfe")
        return bits([](S a, u32 field) { return bitField(a, field & last, field >> 16 & 127); }, secondInput);
    if (isSigned && name == "flbit")
        return any([](S a) { return highestSignificant(a); });
    const auto* found = std::ranges::find(operations,
                                          name == "movk"             ? "mov"
                                          : name.starts_with("cmov") ? "cselect"
                                                                     : name,
                                          &std::pair<std::string_view, Operation>::first);
    return found != std::end(operations) ? found->second : Operation{};
}

template <class T>
Operation comparison(std::string_view relation) {
    if (relation == "eq" || relation == "lg")
        return relation == "eq" ? any([](T a, T b) { return a == b; }) : any([](T a, T b) { return a != b; });
    if (relation == "gt" || relation == "ge")
        return relation == "gt" ? any([](T a, T b) { return a > b; }) : any([](T a, T b) { return a >= b; });
    return relation == "lt" ? any([](T a, T b) { return a < b; }) : any([](T a, T b) { return a <= b; });
}

Operation operationFor(isa::Opcode opcode) {
    if (const Operation operation = arithmetic(opcode); operation.compute != nullptr)
        return operation;
    const std::string_view name = isa::info(opcode).name.substr(2), stem = name.substr(0, name.find('_'));
    const bool wide = name.ends_with("64"), isSigned = name[name.size() - 3] == 'i';
    if (stem == "cmp" || stem == "cmpk") {
        const std::string_view relation = name.substr(stem.size() + 1, 2);
        return wide       ? comparison<u64>(relation)
               : isSigned ? comparison<i32>(relation)
                          : comparison<u32>(relation);
    }
    return wide ? logic<u64>(stem, isSigned) : logic<u32>(stem, isSigned);
}

class ScalarStep {
public:
    ScalarStep(const isa::Instruction& instruction, Operation operation) : operation_(operation) {
        const isa::OpcodeInfo& row = isa::info(instruction.opcode);
        size_t count = 0;
        for (size_t i = 0; i < row.srcCount; ++i)
            sources_[count++] = {instruction.src[i], row.src[i].type};
        if (row.encoding == isa::Encoding::Sopk) {
            const auto immediate = static_cast<uint16_t>(instruction.modifiers.offset);
            sources_[count++].constant =
                row.name.ends_with("u32") ? immediate : static_cast<int16_t>(immediate);
        }
        if (row.has(isa::ReadsDst))
            sources_[count++] = instruction.dst[0];
        if (row.has(isa::ReadsExec))
            sources_[count++] = isa::sgpr(isa::exec, 2);
        if (row.has(isa::ReadsScc))
            sources_[count++] = isa::special(isa::scc);
        destination_ = instruction.dst[0].value;
        registers_ = row.dstCount != 0 ? instruction.dst[0].count : 0;
        writesScc_ = row.has(isa::WritesScc);
        writesExec_ = row.has(isa::WritesExec);
        savesExec_ = row.name.ends_with("saveexec_b64");
    }

    void operator()(Wave& wave) const {
        const std::array inputs{wave.read(sources_[0]), wave.read(sources_[1]), wave.read(sources_[2])};
        const Result result = operation_.compute({inputs[0].value, inputs[1].value, inputs[2].value});
        Scalar value{result.value}, scc{result.scc};
        if ((inputs[0].undefined | inputs[1].undefined | inputs[2].undefined) != 0) [[unlikely]]
            propagate(inputs, value, scc);
        wave.writeScalar(destination_, registers_, savesExec_ ? inputs[1] : value);
        if (writesExec_)
            wave.writeScalar(isa::exec, 2, value);
        if (writesScc_)
            wave.setScalar(sccRegister, 1, scc);
    }

private:
    void propagate(const std::array<Scalar, 3>& inputs, Scalar& value, Scalar& scc) const {
        bool opaque = operation_.flow == Flow::Any;
        for (unsigned i = 0; i < inputs.size(); ++i) {
            if (inputs[i].undefined != 0)
                value.origin = scc.origin = inputs[i].origin;
            opaque |= inputs[i].undefined != 0 && hasLane(operation_.controls, i);
        }
        for (unsigned set = 0; set < 8; ++set) {
            Inputs trial;
            for (unsigned i = 0; i < inputs.size(); ++i)
                trial[i] = hasLane(set, i) ? inputs[i].value | inputs[i].undefined
                                           : inputs[i].value & ~inputs[i].undefined;
            value.undefined |= operation_.compute(trial).value ^ value.value;
        }
        if (operation_.flow == Flow::Carries)
            value.undefined = withCarries(value.undefined);
        const u64 width = lowBits(registers_ == 2 ? 64 : 32);
        value.undefined = opaque ? width : value.undefined & width;
        scc.undefined =
            operation_.sccIsNonZero ? Registers::isZero({value.value & width, value.undefined}).undefined : 1;
    }

    Operation operation_;
    std::array<ScalarSource, 3> sources_;
    uint8_t destination_, registers_;
    bool writesScc_, writesExec_, savesExec_;
};

} // namespace

Action bindScalarAlu(const isa::Instruction& instruction) {
    const Operation operation = operationFor(instruction.opcode);
    return operation.compute != nullptr ? Action(ScalarStep(instruction, operation)) : Action();
}

} // namespace roller::sim
