// What the vector ALU's integer and bitwise opcodes compute in one lane.
#include "sim/exec/bits.hpp"
#include "sim/exec/lane_operation.hpp"

namespace roller::sim {
namespace {

using enum isa::Opcode;
using enum Flow;
using u32 = uint32_t;
using i32 = int32_t;
using u64 = uint64_t;
using i64 = int64_t;
using U24 = Low<24>;
using I24 = Low<24, i32>;

template <class Function>
LaneOperation clampedBy(LaneOperation operation, Function unbounded) {
    operation.unbounded = plain(unbounded).function;
    return operation;
}

LaneOperation addition() {
    return fast([](u32 a, u32 b) { return a + b; }, Carries);
}
LaneOperation subtraction() {
    return fast([](u32 a, u32 b) { return a - b; }, Carries);
}

template <class T>
LaneOperation multiplyAdd() {
    using Addend = decltype(+T{});
    return clampedBy(
        fast([](T a, T b, u32 c) { return static_cast<u32>(a) * static_cast<u32>(b) + c; }, Carries),
        [](T a, T b, Addend c) { return i64{a} * i64{b} + c; });
}

/// A mask source arrives as all ones or zero.
Flagged<u32> addWithCarry(u32 a, u32 b, u32 carry) {
    const u32 sum = a + b + (carry & 1);
    return {sum, ((a & b) | ((a | b) & ~sum)) >> 31 != 0};
}
Flagged<u32> subtractWithBorrow(u32 a, u32 b, u32 borrow) {
    const Flagged<u32> sum = addWithCarry(a, ~b, ~borrow);
    return {sum.value, !sum.flag};
}

LaneOperation sums(isa::Opcode opcode) {
    switch (opcode) {
    case v_add_u32:
    case v_add_u16:
    case v_pk_add_u16: return clampedBy(addition(), [](u32 a, u32 b) { return i64{a} + b; });
    case v_add_i32:
    case v_add_i16:
    case v_pk_add_i16: return clampedBy(addition(), [](i32 a, i32 b) { return i64{a} + b; });
    case v_sub_u32:
    case v_sub_u16:
    case v_pk_sub_u16: return clampedBy(subtraction(), [](u32 a, u32 b) { return i64{a} - b; });
    case v_sub_i32:
    case v_sub_i16:
    case v_pk_sub_i16: return clampedBy(subtraction(), [](i32 a, i32 b) { return i64{a} - b; });
    case v_subrev_u32:
    case v_subrev_u16:
        return clampedBy(fast([](u32 a, u32 b) { return b - a; }, Carries),
                         [](u32 a, u32 b) { return i64{b} - a; });
    case v_add_co_u32: return fast([](u32 a, u32 b) { return addWithCarry(a, b, 0); }, Carries);
    case v_addc_co_u32: return fast([](u32 a, u32 b, u32 c) { return addWithCarry(a, b, c); }, Carries);
    case v_sub_co_u32: return plain([](u32 a, u32 b) { return subtractWithBorrow(a, b, 0); }, Carries);
    case v_subrev_co_u32: return plain([](u32 a, u32 b) { return subtractWithBorrow(b, a, 0); }, Carries);
    case v_subb_co_u32:
        return plain([](u32 a, u32 b, u32 c) { return subtractWithBorrow(a, b, c); }, Carries);
    case v_subbrev_co_u32:
        return plain([](u32 a, u32 b, u32 c) { return subtractWithBorrow(b, a, c); }, Carries);
    case v_add3_u32: return fast([](u32 a, u32 b, u32 c) { return a + b + c; }, Carries);
    case v_xad_u32: return plain([](u32 a, u32 b, u32 c) { return (a ^ b) + c; }, Carries);
    case v_lshl_add_u32: return fast([](u32 a, Control<5> n, u32 c) { return (a << n) + c; }, Carries);
    case v_add_lshl_u32: return fast([](u32 a, u32 b, Control<5> n) { return (a + b) << n; }, Carries);
    case v_lshl_add_u64: // counts above 4 shift by nothing
        return fast([](u64 a, Control<3> n, u64 c) { return (a << u64{n & -u32{n <= 4}}) + c; }, Carries);
    case v_sad_u32: return plain([](u32 a, u32 b, u32 c) { return std::max(a, b) - std::min(a, b) + c; });
    default: return {};
    }
}

template <class T, unsigned bits>
LaneOperation dotProduct() {
    static constexpr auto sum = [](T a, T b, T c) {
        i64 total = c;
        for (unsigned offset = 0; offset < 32; offset += bits)
            total += i64{bitField(a, offset, bits)} * bitField(b, offset, bits);
        return total;
    };
    return clampedBy(plain(sum), sum);
}

LaneOperation products(isa::Opcode opcode) {
    switch (opcode) {
    case v_mul_lo_u32:
    case v_mul_lo_u16:
    case v_pk_mul_lo_u16: return fast([](u32 a, u32 b) { return a * b; }, Carries);
    case v_mul_u32_u24: return fast([](U24 a, U24 b) { return a * b; }, Carries);
    case v_mul_i32_i24:
        return fast([](I24 a, I24 b) { return static_cast<u32>(a) * static_cast<u32>(b); }, Carries);
    case v_mul_hi_u32: return fast([](u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); });
    case v_mul_hi_i32: return plain([](i32 a, i32 b) { return static_cast<i32>(i64{a} * b >> 32); });
    case v_mul_hi_u32_u24: return plain([](U24 a, U24 b) { return static_cast<u32>(u64{a} * b >> 32); });
    case v_mul_hi_i32_i24: return plain([](I24 a, I24 b) { return static_cast<i32>(i64{a} * b >> 32); });
    case v_mad_u32_u24:
    case v_mad_u32_u16:
    case v_mad_u16:
    case v_mad_legacy_u16:
    case v_pk_mad_u16: return multiplyAdd<U24>();
    case v_mad_i32_i24:
    case v_mad_i32_i16:
    case v_mad_i16:
    case v_mad_legacy_i16:
    case v_pk_mad_i16: return multiplyAdd<I24>();
    case v_mad_u64_u32:
        return fast([](u32 a, u32 b, u64 c) { return Flagged<u64>{u64{a} * b + c, u64{a} * b + c < c}; },
                    Carries);
    case v_mad_i64_i32:
        return plain(
            [](i32 a, i32 b, i64 c) {
                const __int128_t sum = __int128_t{i64{a} * b} + c;
                return Flagged<i64>{static_cast<i64>(sum), sum < 0};
            },
            Carries);
    case v_dot2_i32_i16:
    case v_dot2c_i32_i16: return dotProduct<i32, 16>();
    case v_dot4_i32_i8:
    case v_dot4c_i32_i8: return dotProduct<i32, 8>();
    case v_dot8_i32_i4:
    case v_dot8c_i32_i4: return dotProduct<i32, 4>();
    case v_dot2_u32_u16: return dotProduct<u32, 16>();
    case v_dot4_u32_u8: return dotProduct<u32, 8>();
    case v_dot8_u32_u4: return dotProduct<u32, 4>();
    default: return {};
    }
}

/// `name` is a mnemonic from its operation on: `min3_i16`.
template <class T>
LaneOperation ordering(std::string_view name) {
    if (name.starts_with("min_"))
        return fast([](T a, T b) { return a < b ? a : b; });
    if (name.starts_with("max_"))
        return fast([](T a, T b) { return a < b ? b : a; });
    if (name.starts_with("min3_"))
        return plain([](T a, T b, T c) { return std::min({a, b, c}); });
    if (name.starts_with("max3_"))
        return plain([](T a, T b, T c) { return std::max({a, b, c}); });
    if (name.starts_with("med3_"))
        return plain([](T a, T b, T c) { return std::max(std::min(a, b), std::min(std::max(a, b), c)); });
    return {};
}

u32 permutedBytes(u32 high, u32 low, u32 selectors) {
    u32 result = 0;
#pragma GCC unroll 4
    for (u32 at = 0; at < 32; at += 8) {
        const u32 selector = selectors >> at & 0xFF;
        const u32 byte = ((selector & 4) != 0 ? high : low) >> 8 * (selector & 3);
        const u32 sign = -(((selector & 2) != 0 ? high : low) >> (15 + 16 * (selector & 1)) & 1);
        const u32 fill = selector == 12 ? 0 : 0xFF;
        result |= ((selector < 8 ? byte : selector < 12 ? sign : fill) & 0xFF) << at;
    }
    return result;
}

u32 lookedUp(u32 a, u32 b, u32 c, u32 table) {
    u32 result = 0;
#pragma GCC unroll 8
    for (u32 row = 0; row < 8; ++row)
        result |= -(table >> row & 1) & ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) &
                  ((row & 1) != 0 ? c : ~c);
    return result;
}

LaneOperation bitwise(isa::Opcode opcode) {
    switch (opcode) {
    case v_mov_b32:
    case v_accvgpr_mov_b32:
    case v_accvgpr_read_b32:
    case v_accvgpr_write_b32: return moveOperation();
    case v_mov_b64: return fast([](u64 a) { return a; }, Bits);
    case v_pk_mov_b32: return with(&LaneOperation::halfFromEachSource, moveOperation());
    case v_cndmask_b32: return fast([](u32 a, u32 b, u32 mask) { return (a & ~mask) | (b & mask); }, Bits);
    case v_bfi_b32: return fast([](u32 mask, u32 a, u32 b) { return (a & mask) | (b & ~mask); }, Bits);
    case v_not_b32: return plain([](u32 a) { return ~a; }, Bits);
    case v_and_b32: return fast([](u32 a, u32 b) { return a & b; }, Bits);
    case v_or_b32: return fast([](u32 a, u32 b) { return a | b; }, Bits);
    case v_xor_b32: return fast([](u32 a, u32 b) { return a ^ b; }, Bits);
    case v_xnor_b32: return plain([](u32 a, u32 b) { return ~(a ^ b); }, Bits);
    case v_and_or_b32: return fast([](u32 a, u32 b, u32 c) { return (a & b) | c; }, Bits);
    case v_or3_b32: return fast([](u32 a, u32 b, u32 c) { return a | b | c; }, Bits);
    case v_bitop3_b16:
    case v_bitop3_b32:
        return fast([](u32 a, u32 b, u32 c, Context x) { return lookedUp(a, b, c, x.immediate); }, Bits);
    case v_perm_b32: return fast([](u32 a, u32 b, Control<32> c) { return permutedBytes(a, b, c); }, Bits);
    case v_bfrev_b32: return plain([](u32 a) { return reversedBits(a); }, Bits);
    case v_prng_b32: return plain([](u32 a) { return nextRandom(a); });
    case v_ffbl_b32: return plain([](u32 a) { return lowestOne(a); });
    case v_ffbh_u32: return plain([](u32 a) { return highestSignificant(a); });
    case v_ffbh_i32: return plain([](i32 a) { return highestSignificant(a); });
    case v_bcnt_u32_b32: return fast([](u32 a, u32 b) { return std::popcount(a) + b; });
    case v_mbcnt_lo_u32_b32:
        return fast([](u32 a, u32 b, Context x) { return std::popcount(a & lowBits(x.lane)) + b; });
    case v_mbcnt_hi_u32_b32:
        return fast([](u32 a, u32 b, Context x) { return std::popcount(a & lowBits(x.lane) >> 32) + b; });
    default: return {};
    }
}

template <i32 lowest, i32 highest>
LaneOperation shiftAndPack() {
    return plain([](i32 a, i32 b, Control<5> n) {
        return (std::clamp(a >> n, lowest, highest) & 0xFF) | (std::clamp(b >> n, lowest, highest) & 0xFF)
                                                                  << 8;
    });
}

LaneOperation shifts(isa::Opcode opcode) {
    switch (opcode) {
    case v_lshlrev_b32: return fast([](Control<5> n, u32 a) { return a << n; }, Bits);
    case v_lshrrev_b32: return fast([](Control<5> n, u32 a) { return a >> n; }, Bits);
    case v_ashrrev_i32: return fast([](Control<5> n, i32 a) { return a >> n; }, Bits);
    case v_lshlrev_b16:
    case v_pk_lshlrev_b16: return fast([](Control<4> n, u32 a) { return a << n; }, Bits);
    case v_lshrrev_b16:
    case v_pk_lshrrev_b16: return fast([](Control<4> n, u32 a) { return a >> n; }, Bits);
    case v_ashrrev_i16:
    case v_pk_ashrrev_i16: return plain([](Control<4> n, i32 a) { return a >> n; }, Bits);
    case v_lshlrev_b64: return fast([](Control<6> n, u64 a) { return a << u64{n}; }, Bits);
    case v_lshrrev_b64: return fast([](Control<6> n, u64 a) { return a >> u64{n}; }, Bits);
    case v_ashrrev_i64: return plain([](Control<6> n, i64 a) { return a >> n; }, Bits);
    case v_lshl_or_b32: return fast([](u32 a, Control<5> n, u32 c) { return a << n | c; }, Bits);
    case v_bfe_u32:
        return fast([](u32 a, Control<5> at, Control<5> n) { return a >> at & ~(~0U << n); }, Bits);
    case v_bfe_i32: return fast([](i32 a, Control<5> at, Control<5> n) { return bitField(a, at, n); }, Bits);
    case v_bfm_b32: return plain([](Control<5> n, Control<5> at) { return ~(~0U << n) << at; });
    case v_alignbit_b32:
        return fast([](u32 a, u32 b, Control<5> n) { return a << 1 << (31 - n) | b >> n; }, Bits);
    case v_alignbyte_b32:
        return plain([](u32 a, u32 b, Control<2> n) { return a << 1 << (31 - 8 * n) | b >> 8 * n; }, Bits);
    case v_ashr_pk_i8_i32: return shiftAndPack<-128, 127>();
    case v_ashr_pk_u8_i32: return shiftAndPack<0, 255>();
    case v_cvt_pk_u16_u32:
        return with(&LaneOperation::halfFromEachSource, plain([](u32 a) { return std::min(a, 0xFFFFU); }));
    case v_cvt_pk_i16_i32:
        return with(&LaneOperation::halfFromEachSource,
                    plain([](i32 a) { return std::clamp(a, -32768, 32767); }));
    case v_sat_pk_u8_i16:
        return plain(
            [](i32 a) { return std::clamp(bitField(a, 0, 16), 0, 255) | std::clamp(a >> 16, 0, 255) << 8; });
    default: return {};
    }
}

} // namespace

LaneOperation integerOperation(isa::Opcode opcode) {
    for (const auto family : {bitwise, sums, shifts, products})
        if (const LaneOperation operation = family(opcode); operation.function.run != nullptr)
            return operation;
    std::string_view name = isa::info(opcode).name;
    name.remove_prefix(name.starts_with("v_pk_") ? 5 : 2);
    const char type = name[name.size() - 3];
    return type == 'i' ? ordering<i32>(name) : type == 'u' ? ordering<u32>(name) : LaneOperation{};
}

} // namespace roller::sim
