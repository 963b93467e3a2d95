#include "codegen/amdgpu/arith_rules.hpp"

#include "codegen/amdgpu/stages.hpp"

namespace roller::codegen::amdgpu {
namespace {

using enum isa::Opcode;
using enum DataType;
using A = Arith;
constexpr isa::Opcode absent = ArithRule::absent;

class Rules {
public:
    explicit Rules(Target target) : target_(target) {
        addIntegers();
        addFloats();
        addComparisons();
        addConversions();
        addNarrowFloats();
    }

    std::span<const ArithRule> of(Arith op) const { return rules_[static_cast<size_t>(op)]; }

private:
    void add(const ArithRule& rule) {
        if (rule.vector == absent || isa::exists(rule.vector, target_))
            rules_[static_cast<size_t>(rule.op)].push_back(rule);
    }
    void add(Arith op, Type type, isa::Opcode vector, isa::Opcode scalar = absent,
             ArithRule::Custom custom = nullptr) {
        add({op, type, type, vector, scalar, custom});
    }

    void addIntegers() {
        for (DataType type : {UInt32, Int32}) {
            const bool isUnsigned = type == UInt32;
            add(A::Add, type, v_add_u32, s_add_u32);
            add(A::Sub, type, v_sub_u32, s_sub_u32);
            add(A::Mul, type, v_mul_lo_u32, s_mul_i32);
            add(A::MulHigh, type, isUnsigned ? v_mul_hi_u32 : v_mul_hi_i32,
                isUnsigned ? s_mul_hi_u32 : s_mul_hi_i32);
            add(A::Min, type, isUnsigned ? v_min_u32 : v_min_i32, isUnsigned ? s_min_u32 : s_min_i32);
            add(A::Max, type, isUnsigned ? v_max_u32 : v_max_i32, isUnsigned ? s_max_u32 : s_max_i32);
            add(A::And, type, v_and_b32, s_and_b32);
            add(A::Or, type, v_or_b32, s_or_b32);
            add(A::Xor, type, v_xor_b32, s_xor_b32);
            add(A::Not, type, v_not_b32, s_not_b32);
            add(A::ShiftLeft, type, v_lshlrev_b32, s_lshl_b32, selectReversed);
            add(A::ShiftRight, type, isUnsigned ? v_lshrrev_b32 : v_ashrrev_i32,
                isUnsigned ? s_lshr_b32 : s_ashr_i32, selectReversed);
        }
        for (DataType type : {UInt64, Int64}) {
            const bool isUnsigned = type == UInt64;
            add(A::Add, type, v_add_co_u32, s_add_u32, selectCarryChain);
            add(A::Sub, type, v_sub_co_u32, s_sub_u32, selectCarryChain);
            add(A::ShiftLeft, type, v_lshlrev_b64, s_lshl_b64, selectReversed);
            add(A::ShiftRight, type, isUnsigned ? v_lshrrev_b64 : v_ashrrev_i64,
                isUnsigned ? s_lshr_b64 : s_ashr_i64, selectReversed);
        }
        for (DataType element : {UInt16, Int16}) {
            const Type pair(element, 2);
            add(A::ShiftLeft, pair, v_pk_lshlrev_b16, absent, selectReversed);
            add(A::ShiftRight, pair, element == UInt16 ? v_pk_lshrrev_b16 : v_pk_ashrrev_i16, absent,
                selectReversed);
        }
        add(A::BytePermute, UInt32, v_perm_b32);
        add({A::MulWide, UInt64, UInt32, v_mad_u64_u32, s_mul_i32, selectWideProduct});
        add(A::FunnelShift, UInt32, v_alignbit_b32);
        add(A::CountLeadingZeros, UInt32, v_ffbh_u32, s_flbit_i32_b32); // All ones for zero.
        add(A::LfsrStep, UInt32, v_prng_b32);

        add(A::And, Bool, absent, s_and_b64);
        add(A::Or, Bool, absent, s_or_b64);
        add(A::Xor, Bool, absent, s_xor_b64);
        add(A::Not, Bool, absent, s_not_b64);
        for (int type = static_cast<int>(Int4); type <= static_cast<int>(E5M3); ++type)
            if (bitsOf(static_cast<DataType>(type)) <= 32)
                add(A::Select, static_cast<DataType>(type), v_cndmask_b32, s_cselect_b32, selectChoice);
    }

    void addFloats() {
        struct Row {
            Arith op;
            isa::Opcode f16, f16Pair, f32, f32Pair, f64;
        };
        // A subtraction with no opcode of its own is an addition with a negated operand.
        for (const Row& row : {Row{A::Add, v_add_f16, v_pk_add_f16, v_add_f32, v_pk_add_f32, v_add_f64},
                               Row{A::Sub, v_sub_f16, v_pk_add_f16, v_sub_f32, v_pk_add_f32, v_add_f64},
                               Row{A::Mul, v_mul_f16, v_pk_mul_f16, v_mul_f32, v_pk_mul_f32, v_mul_f64},
                               Row{A::Fma, v_pk_fma_f16, v_pk_fma_f16, v_fma_f32, v_pk_fma_f32, v_fma_f64},
                               Row{A::Min, v_min_f16, v_pk_min_f16, v_min_f32, absent, v_min_f64},
                               Row{A::Max, v_max_f16, v_pk_max_f16, v_max_f32, absent, v_max_f64},
                               Row{A::RoundEven, absent, absent, v_rndne_f32, absent, v_rndne_f64},
                               Row{A::Ldexp, absent, absent, v_ldexp_f32, absent, v_ldexp_f64},
                               Row{A::ApproxRcp, absent, absent, v_rcp_f32, absent, v_rcp_f64},
                               Row{A::ApproxRsqrt, absent, absent, v_rsq_f32, absent, v_rsq_f64},
                               Row{A::ApproxExp2, absent, absent, v_exp_f32, absent, absent},
                               Row{A::ApproxLog2, absent, absent, v_log_f32, absent, absent}})
            for (const auto& [type, opcode] : {std::pair(Type(Half), row.f16),
                                               {{Half, 2}, row.f16Pair},
                                               {Float, row.f32},
                                               {{Float, 2}, row.f32Pair},
                                               {Double, row.f64}})
                if (opcode != absent)
                    add(row.op, type, opcode);
        for (Type type : {Type(Half), {Half, 2}, {BFloat16}, {BFloat16, 2}, {Float}, {Float, 2}, {Double}}) {
            add(A::Neg, type, v_xor_b32, s_xor_b32, selectSignChange);
            if (type != Type(Float, 2)) // Apart, the two can become modifiers.
                add(A::Abs, type, v_and_b32, s_and_b32, selectSignChange);
        }
        add(A::Saturate, Float, v_add_f32, absent, selectSaturation);
        add(A::Saturate, {Float, 2}, v_pk_add_f32, absent, selectSaturation);
        add(A::Div, Float, v_div_scale_f32, absent, selectDivision);
        add(A::Div, Double, v_div_scale_f64, absent, selectDivision);
    }

    void addComparisons() {
        using Row = std::array<isa::Opcode, 6>;
        const auto addRow = [&](DataType type, const Row& vector, std::optional<Row> scalar = {}) {
            for (size_t at = 0; at < vector.size(); ++at)
                add({static_cast<Arith>(static_cast<size_t>(A::Equal) + at), Bool, type, vector[at],
                     scalar ? (*scalar)[at] : absent, selectComparison});
        };
        addRow(UInt32, {v_cmp_eq_u32, v_cmp_ne_u32, v_cmp_lt_u32, v_cmp_le_u32, v_cmp_gt_u32, v_cmp_ge_u32},
               Row{s_cmp_eq_u32, s_cmp_lg_u32, s_cmp_lt_u32, s_cmp_le_u32, s_cmp_gt_u32, s_cmp_ge_u32});
        addRow(Int32, {v_cmp_eq_u32, v_cmp_ne_u32, v_cmp_lt_i32, v_cmp_le_i32, v_cmp_gt_i32, v_cmp_ge_i32},
               Row{s_cmp_eq_u32, s_cmp_lg_u32, s_cmp_lt_i32, s_cmp_le_i32, s_cmp_gt_i32, s_cmp_ge_i32});
        addRow(UInt64, {v_cmp_eq_u64, v_cmp_ne_u64, v_cmp_lt_u64, v_cmp_le_u64, v_cmp_gt_u64, v_cmp_ge_u64});
        addRow(Int64, {v_cmp_eq_u64, v_cmp_ne_u64, v_cmp_lt_i64, v_cmp_le_i64, v_cmp_gt_i64, v_cmp_ge_i64});
        addRow(Half, {v_cmp_eq_f16, v_cmp_neq_f16, v_cmp_lt_f16, v_cmp_le_f16, v_cmp_gt_f16, v_cmp_ge_f16});
        addRow(Float, {v_cmp_eq_f32, v_cmp_neq_f32, v_cmp_lt_f32, v_cmp_le_f32, v_cmp_gt_f32, v_cmp_ge_f32});
        addRow(Double, {v_cmp_eq_f64, v_cmp_neq_f64, v_cmp_lt_f64, v_cmp_le_f64, v_cmp_gt_f64, v_cmp_ge_f64});
    }

    void addConversions() {
        const auto convert = [&](Type from, Type to, isa::Opcode opcode, ArithRule::Custom custom = nullptr) {
            add({A::Convert, to, from, opcode, absent, custom});
        };
        for (DataType narrow : {Int4, Int8, Int16})
            convert(narrow, Int32, v_bfe_i32, selectSignExtension);
        convert(Half, Float, v_cvt_f32_f16, selectFromPart);
        convert(UInt8, Float, v_cvt_f32_u32, selectFromPart);
        convert(Float, Half, v_cvt_f16_f32);
        convert({Float, 2}, {Half, 2}, v_cvt_pk_f16_f32, selectPairConversion);
        convert({Float, 2}, {Half, 2}, v_cvt_f16_f32, selectPairConversion);
        convert({Float, 2}, {BFloat16, 2}, v_cvt_pk_bf16_f32, selectPairConversion);
        convert(Float, BFloat16, v_cvt_pk_bf16_f32, selectPairConversion);
        convert(Float, Double, v_cvt_f64_f32);
        convert(Double, Float, v_cvt_f32_f64);
        convert(Int32, Float, v_cvt_f32_i32);
        convert(UInt32, Float, v_cvt_f32_u32);
        convert(Int32, Double, v_cvt_f64_i32);
        convert(UInt32, Double, v_cvt_f64_u32);
        convert(Float, Int32, v_cvt_i32_f32);
        convert(Float, UInt32, v_cvt_u32_f32);
        convert(Double, Int32, v_cvt_i32_f64);
        convert(Double, UInt32, v_cvt_u32_f64);
    }

    void addNarrowFloats() {
        // The same opcodes mean the FNUZ formats on gfx942, and the OCP ones on gfx950.
        const bool isFnuz = target_ == Target::Gfx942;
        for (const auto& [type, single, pair, narrowing] :
             {std::tuple(isFnuz ? FP8Fnuz : FP8, v_cvt_f32_fp8, v_cvt_pk_f32_fp8, v_cvt_pk_fp8_f32),
              {isFnuz ? BF8Fnuz : BF8, v_cvt_f32_bf8, v_cvt_pk_f32_bf8, v_cvt_pk_bf8_f32}}) {
            add({A::Convert, Float, type, single, absent, selectFromPart});
            add({A::Convert, {Float, 2}, {type, 2}, pair, absent, selectFromPart});
            for (int pairs : {1, 2})
                add({A::ConvertInRange,
                     {type, 2 * pairs},
                     {Float, pairs},
                     narrowing,
                     absent,
                     selectNarrowing});
        }
        for (const auto& [type, opcode] : {std::pair(Type(FP4, 2), v_cvt_scalef32_pk_fp4_f32),
                                           {{FP4, 8}, v_cvt_scalef32_pk_fp4_f32},
                                           {{FP6, 32}, v_cvt_scalef32_2xpk16_fp6_f32},
                                           {{BF6, 32}, v_cvt_scalef32_2xpk16_bf6_f32}})
            add({A::ConvertInRange, type, {Float, type.width / 2}, opcode, absent, selectNarrowing});

        const auto scaled = [&](Type from, isa::Opcode toFloat, isa::Opcode toHalf, isa::Opcode toBFloat16) {
            for (const auto& [to, opcode] :
                 {std::pair(Float, toFloat), {Half, toHalf}, {BFloat16, toBFloat16}})
                add({A::ConvertScaled, {to, from.width}, from, opcode, absent, selectScaledConversion});
        };
        scaled({FP8, 2}, v_cvt_scalef32_pk_f32_fp8, v_cvt_scalef32_pk_f16_fp8, v_cvt_scalef32_pk_bf16_fp8);
        scaled({BF8, 2}, v_cvt_scalef32_pk_f32_bf8, v_cvt_scalef32_pk_f16_bf8, v_cvt_scalef32_pk_bf16_bf8);
        scaled({FP4, 2}, v_cvt_scalef32_pk_f32_fp4, v_cvt_scalef32_pk_f16_fp4, v_cvt_scalef32_pk_bf16_fp4);
        scaled({FP6, 32}, v_cvt_scalef32_pk32_f32_fp6, v_cvt_scalef32_pk32_f16_fp6,
               v_cvt_scalef32_pk32_bf16_fp6);
        scaled({BF6, 32}, v_cvt_scalef32_pk32_f32_bf6, v_cvt_scalef32_pk32_f16_bf6,
               v_cvt_scalef32_pk32_bf16_bf6);
    }

    Target target_;
    std::array<std::vector<ArithRule>, UINT8_MAX> rules_;
};

} // namespace

const ArithRule* findRule(Target target, Arith op, Type result, Type operand) {
    static const std::array rules{Rules(Target::Gfx90a), Rules(Target::Gfx942), Rules(Target::Gfx950)};
    for (const ArithRule& rule : rules[static_cast<size_t>(target)].of(op))
        if (rule.result == result && rule.operand == operand)
            return &rule;
    return nullptr;
}

Abilities abilitiesOf(Target target) {
    return {.target = target,
            .isNative = [](Target own, Arith op, Type result,
                           Type operand) { return findRule(own, op, result, operand) != nullptr; },
            // Whether the range check counts the scalar offset is disputed. With half the address space as
            // the size, valid offsets pass and an offset of that size fails, either way.
            .bufferReach = 0x80000000,
            .bufferFlags = 0x00020000, // Any data format but 0, which would disable the buffer.
            .bufferImmediateLimit = 1 << 12,
            .ldsImmediateLimit = 1 << 16};
}

} // namespace roller::codegen::amdgpu
