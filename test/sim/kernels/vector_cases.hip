// Cases for the vector ALU. cases.hip explains the form.
// clang-format off

// 16-bit and packed integers, and parts of registers.
#define SHORT_CASES(U, S)                                                                                   \
    CASE(U, U(a + b)) CASE(U, U(a - b)) CASE(U, U(u16(99) - a)) CASE(U, U(a * b)) CASE(U, U(a * b + c))     \
    CASE(U, U(a << (b & 15))) CASE(U, U(a >> (b & 15))) CASE(S, S(a >> (b & 15)))                           \
    CASE(U, __builtin_elementwise_min(a, b)) CASE(U, __builtin_elementwise_max(a, b))                       \
    CASE(S, __builtin_elementwise_min(a, b)) CASE(S, __builtin_elementwise_max(a, b))                       \
    CASE(U, U(__builtin_elementwise_add_sat(a, b))) CASE(U, U(__builtin_elementwise_sub_sat(a, b)))         \
    CASE(S, S(__builtin_elementwise_add_sat(a, b))) CASE(S, S(__builtin_elementwise_sub_sat(a, b)))
SHORT_CASES(u16, i16)
SHORT_CASES(UShort2, Short2)
CASE(u16, minOf(minOf(a, b), c)) CASE(u16, maxOf(maxOf(a, b), c)) CASE(u16, clamped<u16>(a, 10, 60))
CASE(i16, minOf(minOf(a, b), c)) CASE(i16, maxOf(maxOf(a, b), c)) CASE(i16, clamped<i16>(a, -10, 60))
CASE(u16, u16((a & b) ^ c)) CASE(UShort2, a.yx + b.xx) CASE(Short2, a - i16(3)) CASE(u32, (a >> 16) + (b >> 8 & 255))
CASE(i32, (hidden(a) >> 24) * i16(hidden(b))) CASE(u32, as<u32>(as<Vector<u8, 4>>(a) + as<Vector<u8, 4>>(b)))
CASE(u32, as<u32>(as<Vector<i8, 4>>(a) >> (as<Vector<i8, 4>>(b) & 7))) CASE(u32, (a >> 16 == (b & 255) ? c : 7))
CASE(i32, u16(u8(clamped(a >> 20, -128, 127)) | u8(clamped(b >> 20, -128, 127)) << 8))
STATED(u32, 0, AMD(perm)(a, b, c & 0x0F0F0F0F), permuted(a, b, c & 0x0F0F0F0F))
STATED(u32, 0, AMD(alignbyte)(a, b, c % 4), u32((u64{a} << 32 | b) >> c % 4 * 8))
STATED(u32, 0, AMD(ubfe)(a, b, c), a >> b % 32 & ((1U << c % 32) - 1))
STATED(i32, 0, AMD(sbfe)(a, b & 15, (c & 15) + 1), i32(u32(a) << (31 - (b & 15) - (c & 15))) >> (31 - (c & 15)))
STATED(i32, 0, highestSignificant(a), __builtin_clzg(u32(a < 0 ? ~a : a), -1))
STATED(u32, 0, AMD(cvt_pk_u16)(a, b), minOf(a, 65535U) | minOf(b, 65535U) << 16)
STATED(i32, 0, AMD(cvt_pk_i16)(a, b), Short2{i16(clamped(a, -32768, 32767)), i16(clamped(b, -32768, 32767))})
STATED(i32, 0, AMD(sdot2)(as<Short2>(a), as<Short2>(b), c, false), i32(dot<16>(a, b, c)))
STATED(i32, 0, AMD(sdot2)(as<Short2>(a), as<Short2>(b), c, true), saturated<i32>(dot<16>(a, b, c), -0x1p31, 0x1p31 - 1))
STATED(u32, 0, AMD(udot2)(as<UShort2>(a), as<UShort2>(b), c, false), u32(dot<16>(a, b, c)))
STATED(i32, 0, AMD(sdot4)(a, b, c, false), i32(dot<8>(a, b, c)))
STATED(i32, 0, AMD(sdot4)(a, b, c, true), saturated<i32>(dot<8>(a, b, c), -0x1p31, 0x1p31 - 1))
STATED(u32, 0, AMD(udot4)(a, b, c, false), u32(dot<8>(a, b, c)))
STATED(i32, 0, AMD(sdot8)(a, b, c, false), i32(dot<4>(a, b, c)))
STATED(u32, 0, AMD(udot8)(a, b, c, false), u32(dot<4>(a, b, c)))
STATED(u32, 950, AMD(prng_b32)(a), a << 1 ^ (a >> 31) * 0xC5)
CASE(u32, BLOCK(Vector<u32, 16> v; for (u32 i = 0; i < 16; ++i) v[i] = a * i; v[b % 16] = c; return v[c % 16] + v[3];))

// Every comparison, by LLVM's number for its predicate.
#define COMPARE(T, compare, number, ...) STATED(T, 0, compare(a, b, number) >> lane & 1, u64{__VA_ARGS__})
#define INTEGER_COMPARISONS(U, S, compare)                                                                  \
    COMPARE(U, compare, 32, a == b) COMPARE(U, compare, 33, a != b) COMPARE(U, compare, 34, a > b)          \
    COMPARE(U, compare, 35, a >= b) COMPARE(U, compare, 36, a < b) COMPARE(U, compare, 37, a <= b)          \
    COMPARE(S, compare, 38, a > b) COMPARE(S, compare, 39, a >= b) COMPARE(S, compare, 40, a < b)           \
    COMPARE(S, compare, 41, a <= b)
#define FLOAT_COMPARISONS(T, compare)                                                                       \
    COMPARE(T, compare, 1, a == b) COMPARE(T, compare, 2, a > b) COMPARE(T, compare, 3, a >= b)             \
    COMPARE(T, compare, 4, a < b) COMPARE(T, compare, 5, a <= b) CASE(T, a < b || a > b)                    \
    COMPARE(T, compare, 7, a == a && b == b) COMPARE(T, compare, 8, a != a || b != b)                       \
    COMPARE(T, compare, 9, !(a < b || a > b)) COMPARE(T, compare, 10, !(a <= b))                            \
    COMPARE(T, compare, 11, !(a < b)) COMPARE(T, compare, 12, !(a >= b)) COMPARE(T, compare, 13, !(a > b))  \
    COMPARE(T, compare, 14, a != b)
INTEGER_COMPARISONS(u16, i16, compareU16) INTEGER_COMPARISONS(u32, i32, compareU32) INTEGER_COMPARISONS(u64, i64, compareU64)
FLOAT_COMPARISONS(f16, compareF16) FLOAT_COMPARISONS(f32, compareF32) FLOAT_COMPARISONS(f64, compareF64)

// Floating point.
#define E(name) __builtin_elementwise_##name
#define FLOAT_CASES(T)                                                                                      \
    CASE(T, T(a + b)) CASE(T, T(a - b)) CASE(T, T(a * b)) CASE(T, T(-E(abs)(a) * b)) CASE(T, T(a - T(2.5))) \
    CASE(T, T(a / b)) CASE(T, E(trunc)(a)) CASE(T, E(floor)(a)) CASE(T, E(ceil)(a)) CASE(T, E(roundeven)(a)) \
    CASE(T, E(copysign)(a, b)) CASE(T, a < b ? -c : E(abs)(a)) CASE(T, __builtin_isfpclass(a, 0x294))       \
    CASE(T, __builtin_isfpclass(a, 0x149)) CASE(T, E(sqrt)(a))                                              \
    STATED(T, 0, E(fma)(a, b, c), T(sizeof(T) == 4 ? __builtin_fmaf(a, b, c) : __builtin_fma(a, b, c))) \
    STATED(T, 0, E(min)(a, b), lesser(a, b)) STATED(T, 0, E(max)(a, b), greater(a, b))                      \
    STATED(T, 0, E(min)(E(min)(a, b), c), lesser(lesser(a, b), c))                                          \
    STATED(T, 0, E(max)(E(max)(a, b), c), greater(greater(a, b), c))                                        \
    STATED(T, 0, E(maximum)(a, b), a != a || b != b ? T(a + b) : greater(a, b))                             \
    STATED(T, 0, E(minimum)(a, b), a != a || b != b ? T(a + b) : lesser(a, b))                              \
    STATED(T, 0, E(min)(E(max)(T(a * b), T(0)), T(1)), lesser(greater(T(a * b), T(0)), T(1)))
FLOAT_CASES(f16) FLOAT_CASES(f32) FLOAT_CASES(f64)
STATED(u32, 0, a - AMD(readfirstlane)(b), a - LANE_B(0)) STATED(u32, 0, normal(a) - as<f32>(AMD(readfirstlane)(as<u32>(normal(b)))), normal(a) - normal(LANE_B(0)))
CASE(f32, E(fma)(a, 3.25F, b)) CASE(f32, E(fma)(a, b, 3.25F)) CASE(f32, E(fma)(-a, b, E(abs)(c))) CASE(f64, E(fma)(-a, b, 0.5))
CASE(f32, __builtin_ldexpf(a, field<i32, 9>(as<u32>(b)))) CASE(f64, __builtin_ldexp(a, field<i32, 12>(as<u64>(b))))
STATED(f16, 0, __builtin_ldexpf16(a, as<i16>(b) >> 10), f16(__builtin_ldexp(a, as<i16>(b) >> 10)))
STATED(f32, 0, AMD(fmed3f)(a, b, c), a != a || b != b || c != c ? lesser(lesser(a, b), c) : greater(lesser(a, b), lesser(greater(a, b), c)))
#define PARTS(T, suffix, Exponent, belowOne)                                                                \
    STATED(T, 0, AMD(frexp_mant##suffix)(a), BLOCK(int e; return T(__builtin_frexp(a, &e));))               \
    STATED(T, 0, AMD(frexp_exp##suffix)(a), BLOCK(int e; __builtin_frexp(a, &e); return Exponent(a - a == 0 ? e : 0);)) \
    STATED(T, 0, AMD(fract##suffix)(a), minOf(T(a - E(floor)(a)), T(belowOne)))
PARTS(f16, h, i16, 1 - 0x1p-11) PARTS(f32, f, i32, 1 - 0x1p-24) PARTS(f64, , i32, 1 - 0x1p-53)

CASE(Half2, a + b) CASE(Half2, a.yx * -b) CASE(Half2, a - b.xx) CASE(Half2, a * f16(2)) CASE(Half2, Half2{f16(a.x + b.y), f16(a.y * c.x)})
CASE(Float2, a + b) CASE(Float2, a.yx * -b) CASE(Float2, E(fma)(a, b.xx, c)) CASE(Float2, a * 2 + 1) CASE(Float2, hidden(hidden(a).yx))
STATED(Half2, 0, E(fma)(a, b, c), Half2{f16(__builtin_fma(a.x, b.x, c.x)), f16(__builtin_fma(a.y, b.y, c.y))})
STATED(Half2, 0, E(min)(a, b), Half2{lesser(a.x, b.x), lesser(a.y, b.y)})
STATED(Half2, 0, E(max)(a, b), Half2{greater(a.x, b.x), greater(a.y, b.y)})
STATED(Half2, 0, E(maximum)(a, b).y, a.y != a.y || b.y != b.y ? f16(a.y + b.y) : greater(a.y, b.y))
CASE(Half2, E(fma)(f32(hidden(a).y), f32(-b.x), f32(c.x) * 3)) CASE(Half2, E(fma)(f32(a.x), f32(b.x), 1.0F))
CASE(Half2, Half2{f16(E(fma)(f32(a.x), f32(b.y), f32(c.x) * 3)), f16(E(fma)(f32(a.y), f32(b.x), f32(c.y) * 3))})
STATED(u32, 0, AMD(fdot2)(Half2{f16(i8(a)), f16(i8(a >> 8))}, Half2{f16(i8(b)), f16(i8(b >> 8))}, i16(c) + 0.5F, false),
       i8(a) * i8(b) + i8(a >> 8) * i8(b >> 8) + i16(c) + 0.5F)

// Transcendental instructions, within the error that the ISA guides state.
#define ROUGH(builtin, ...) STATED(f32, 0, AMD(builtin)(a), BLOCK(const f64 x = flushed(a); return Near{flushed(__VA_ARGS__), 1};))
ROUGH(exp2f, __builtin_exp2(x)) ROUGH(logf, __builtin_log2(x)) ROUGH(rcpf, 1 / x) ROUGH(rsqf, 1 / __builtin_sqrt(x)) ROUGH(sqrtf, __builtin_sqrt(x))
STATED(u32, 0, AMD(sinf)(normal(a) / 512), Near{f32(__builtin_sin(normal(a) / 512 * 6.283185307179586)), 1})
STATED(u32, 0, AMD(cosf)(normal(a) / 512), Near{f32(__builtin_cos(normal(a) / 512 * 6.283185307179586)), 1})
STATED(f16, 0, AMD(rcph)(a), Near{f16(1 / f64(a)), 1}) STATED(f16, 0, reciprocalRoot(a), Near{f16(1 / __builtin_sqrt(a)), 1})
STATED(f16, 0, exp2Half(a), Near{f16(__builtin_exp2(a)), 1}) STATED(f16, 0, log2Half(a), Near{f16(__builtin_log2(a)), 1})
STATED(f64, 0, AMD(sqrt)(a), Near{__builtin_sqrt(a), 1U << 29})

// Conversions.
CASE(f32, f16(a)) CASE(f16, f32(a)) CASE(f32, f64(a)) CASE(f64, f32(a)) CASE(Half2, f32(hidden(a).y)) CASE(Float2, __builtin_convertvector(a, Half2))
CASE(u32, f32(a)) CASE(i32, f32(a)) CASE(u32, f64(a)) CASE(i32, f64(a)) CASE(u64, f32(a)) CASE(i64, f64(a)) CASE(u16, f16(a)) CASE(i16, f16(a))
CASE(u32, BLOCK(const u32 x = hidden(a); return f32(u8(x)) + f32(u8(x >> 8)) * 3 + f32(u8(x >> 16)) * 5 + f32(x >> 24) * 7;))
STATED(f32, 0, i32(a), saturated<i32>(a, -0x1p31, 0x1p31 - 1)) STATED(f32, 0, u32(a), saturated<u32>(a, 0, 0x1p32 - 1))
STATED(f64, 0, i32(a), saturated<i32>(a, -0x1p31, 0x1p31 - 1)) STATED(f64, 0, u32(a), saturated<u32>(a, 0, 0x1p32 - 1))
STATED(f16, 0, i16(a), saturated<i16>(a, -32768, 32767)) STATED(f16, 0, u16(a), saturated<u16>(a, 0, 65535))
CASE(u32, f32(hidden(a) >> 24) + f32(hidden(b))) STATED(u32, 0, f32(as<__bf16>(u16(hidden(a)))) * 2, as<f32>(a << 16) * 2)
CASE(u32, i64(modest(a) * 0x1p40F))
STATED(u32, 0, AMD(cvt_pkrtz)(normal(a), -normal(b)), F16.code(normal(a), 0) | F16.code(-normal(b), 0) << 16)
STATED(u32, 0, (__builtin_convertvector(Float2{normal(a), -normal(b)}, Vector<__bf16, 2>)), BF16.code(normal(a)) | BF16.code(-normal(b)) << 16)
STATED(u32, 950, (AMD(cvt_sr_bf16_f32)(as<Vector<__bf16, 2>>(c), normal(a), b, true)), withPart(c, BF16.code(normal(a), b * 0x1p-32), 16, 16))
STATED(u32, 950, AMD(cvt_sr_f16_f32)(as<Half2>(c), normal(a), b, false), withPart(c, F16.code(normal(a), b * 0x1p-32), 16, 0))

#define BFLOATS(a, b) as<Vector<__bf16, 2>>(as<u32>(coarse(a)) >> 16 | as<u32>(coarse(b)))
STATED(u32, 950, AMD(fdot2_f32_bf16)(BFLOATS(a, b), BFLOATS(c, a), 1, false), 1 + coarse(a) * coarse(c) + coarse(b) * coarse(a))
#define EIGHT_BIT_CASES(name, Format)                                                                       \
    STATED(u32, 942, AMD(cvt_f32_##name)(a, 0), f32(Format.value(a)))                                       \
    STATED(u32, 942, AMD(cvt_f32_##name)(a, 2), f32(Format.value(a >> 16)))                                 \
    STATED(u32, 942, AMD(cvt_pk_f32_##name)(a, true), Float2{f32(Format.value(a >> 16)), f32(Format.value(a >> 24))}) \
    STATED(u32, 942, AMD(cvt_pk_##name##_f32)(modest(a), modest(b), c, true),                               \
           withPart(c, Format.code(modest(a)) | Format.code(modest(b)) << 8, 16, 16))                       \
    STATED(u32, 942, AMD(cvt_sr_##name##_f32)(normal(a), b, c, 1), withPart(c, Format.code(normal(a), b * 0x1p-32), 8, 8)) \
    STATED(u32, 942, AMD(cvt_sr_##name##_f32)(normal(a), b, c, 2), withPart(c, Format.code(normal(a), b * 0x1p-32), 8, 16)) \
    STATED(u32, 950, AMD(cvt_scalef32_f32_##name)(a, scaleOf(b), 1), f32(Format.value(a >> 8) * powerOf(b))) \
    STATED(u32, 950, AMD(cvt_scalef32_f32_##name)(a, scaleOf(b), 2), f32(Format.value(a >> 16) * powerOf(b))) \
    STATED(u32, 950, AMD(cvt_scalef32_f16_##name)(Half2{1, 2}, a, scaleOf(b), 3, true), Half2{1, f16(Format.value(a >> 24) * powerOf(b))}) \
    STATED(u32, 950, AMD(cvt_scalef32_pk_f32_##name)(a, scaleOf(b), true),                                  \
           Float2{f32(Format.value(a >> 16)), f32(Format.value(a >> 24))} * powerOf(b))                     \
    STATED(u32, 950, AMD(cvt_scalef32_pk_f16_##name)(a, scaleOf(b), false),                                 \
           Half2{f16(Format.value(a) * powerOf(b)), f16(Format.value(a >> 8) * powerOf(b))})                \
    STATED(u32, 950, f32(AMD(cvt_scalef32_pk_bf16_##name)(a, scaleOf(b), true)[1]), f32(Format.value(a >> 24) * powerOf(b))) \
    STATED(u32, 950, AMD(cvt_scalef32_pk_##name##_f32)(as<Short2>(c), modest(a), modest(b), scaleOf(c), false), \
           withPart(c, Format.code(modest(a) / powerOf(c)) | Format.code(modest(b) / powerOf(c)) << 8, 16, 0)) \
    STATED(u32, 950, AMD(cvt_scalef32_pk_##name##_f16)(as<Short2>(c), Half2{f16(modest(a)), f16(modest(b))}, scaleOf(c), true), \
           withPart(c, Format.code(modest(a) / powerOf(c)) | Format.code(modest(b) / powerOf(c)) << 8, 16, 16)) \
    STATED(u32, 950, AMD(cvt_scalef32_pk_##name##_bf16)(as<Short2>(c), BFLOATS(a, b), scaleOf(c), true),    \
           withPart(c, Format.code(coarse(a) / powerOf(c)) | Format.code(coarse(b) / powerOf(c)) << 8, 16, 16)) \
    STATED(u32, 950, AMD(cvt_scalef32_sr_##name##_f16)(c, f16(coarse(a)), b, scaleOf(c), 1),                \
           withPart(c, Format.code(coarse(a) / powerOf(c), b * 0x1p-32), 8, 8))                             \
    STATED(u32, 950, AMD(cvt_scalef32_sr_##name##_bf16)(c, BFLOATS(a, b)[0], b, scaleOf(c), 2),             \
           withPart(c, Format.code(coarse(a) / powerOf(c), b * 0x1p-32), 8, 16))                            \
    STATED(u32, 950, AMD(cvt_scalef32_sr_##name##_f32)(c, normal(a), b, scaleOf(c), 3),                     \
           withPart(c, Format.code(normal(a) / powerOf(c), b * 0x1p-32), 8, 24))
EIGHT_BIT_CASES(fp8, E4M3) EIGHT_BIT_CASES(bf8, E5M2)

STATED(u32, 950, AMD(cvt_scalef32_pk_f32_fp4)(a, scaleOf(b), 2), Float2{f32(E2M1.value(a >> 16)), f32(E2M1.value(a >> 20))} * powerOf(b))
STATED(u32, 950, AMD(cvt_scalef32_pk_f16_fp4)(a, scaleOf(b), 1), Half2{f16(E2M1.value(a >> 8)), f16(E2M1.value(a >> 12))} * f16(powerOf(b)))
STATED(u32, 950, f32(AMD(cvt_scalef32_pk_bf16_fp4)(a, scaleOf(b), 3)[0]), f32(E2M1.value(a >> 24) * powerOf(b)))
STATED(u32, 950, AMD(cvt_scalef32_pk_fp4_f32)(c, modest(a), modest(b), scaleOf(c), 1),
       withPart(c, E2M1.code(modest(a) / powerOf(c)) | E2M1.code(modest(b) / powerOf(c)) << 4, 8, 8))
STATED(u32, 950, AMD(cvt_scalef32_pk_fp4_f16)(c, Half2{f16(modest(a)), f16(modest(b))}, scaleOf(c), 2),
       withPart(c, E2M1.code(modest(a) / powerOf(c)) | E2M1.code(modest(b) / powerOf(c)) << 4, 8, 16))
STATED(u32, 950, AMD(cvt_scalef32_pk_fp4_bf16)(c, BFLOATS(a, b), scaleOf(c), 0),
       withPart(c, E2M1.code(coarse(a) / powerOf(c)) | E2M1.code(coarse(b) / powerOf(c)) << 4, 8, 0))
// LLVM 22 does not put this one's old value into its destination, so only the new byte counts.
STATED(u32, 950, AMD(cvt_scalef32_sr_pk_fp4_f32)(c, Float2{normal(a), normal(c)}, b, scaleOf(c), 3) >> 24,
       E2M1.code(normal(a) / powerOf(c), b * 0x1p-32) | E2M1.code(normal(c) / powerOf(c), (b << 1 ^ (b >> 31) * 0xC5) * 0x1p-32) << 4)

// Of 32 values, the 6th straddles two registers.
#define SIX_BIT_CASES(name, Format)                                                                         \
    STATED(u32, 950, (Vector<f32, 32>(AMD(cvt_scalef32_pk32_f32_##name)(Vector<u32, 6>{a, b, c, c, c, a}, scaleOf(c))).lo.s5f),  \
           Float2{f32(Format.value(a >> 30 | b << 2)), f32(Format.value(c >> 26))} * powerOf(c))            \
    STATED(u32, 950, (AMD(cvt_scalef32_pk32_f16_##name)(Vector<u32, 6>{a, b, c, c, c, a}, scaleOf(c))[31]),  \
           f16(Format.value(a >> 26) * powerOf(c)))                                                         \
    STATED(u32, 950, f32(AMD(cvt_scalef32_pk32_bf16_##name)(Vector<u32, 6>{a, b, c, c, c, a}, scaleOf(c))[31]),  \
           f32(Format.value(a >> 26) * powerOf(c)))                                                         \
    STATED(u32, 950, (AMD(cvt_scalef32_2xpk16_##name##_f32)(Vector<f32, 16>(modest(a)), Vector<f32, 16>(modest(b)), scaleOf(c))[3] % 4096), \
           Format.code(modest(a) / powerOf(c)) | Format.code(modest(b) / powerOf(c)) << 6)                  \
    STATED(u32, 950, (AMD(cvt_scalef32_sr_pk32_##name##_f32)(Vector<f32, 32>(normal(a) / 4), b, scaleOf(c))[0] >> 6 & 63), \
           Format.code(normal(a) / 4 / powerOf(c), (b << 1 ^ (b >> 31) * 0xC5) * 0x1p-32))                  \
    STATED(u32, 950, (AMD(cvt_scalef32_pk32_##name##_f16)(Vector<f16, 32>(f16(modest(a))), scaleOf(c))[5] >> 26), Format.code(modest(a) / powerOf(c)))
SIX_BIT_CASES(fp6, E2M3) SIX_BIT_CASES(bf6, E3M2)

// Between lanes.
#define DPP(control, rows, banks, zero, ...) STATED(u32, 0, AMD(update_dpp)(b, a, control, rows, banks, zero), u32(__VA_ARGS__))
DPP(0x1B, 15, 15, false, LANE(lane ^ 3))
DPP(0x103, 15, 15, false, lane % 16 < 13 ? LANE(lane + 3) : b)
DPP(0x112, 15, 15, true, lane % 16 >= 2 ? LANE(lane - 2) : 0)
DPP(0x125, 5, 6, false, lane / 16 % 2 == 0 && (lane / 4 + 3) % 4 < 2 ? LANE(lane / 16 * 16 + (lane + 11) % 16) : b)
DPP(0x130, 15, 15, false, lane < 63 ? LANE(lane + 1) : b) DPP(0x134, 15, 15, false, LANE(lane + 1))
DPP(0x138, 15, 15, false, lane > 0 ? LANE(lane - 1) : b) DPP(0x13C, 15, 15, false, LANE(lane + 63))
DPP(0x140, 15, 15, false, LANE(lane ^ 15)) DPP(0x141, 15, 15, false, LANE(lane ^ 7)) DPP(0x153, 15, 15, false, LANE(lane / 16 * 16 + 3))
DPP(0x142, 10, 15, false, lane / 16 % 2 == 1 ? LANE(lane / 16 * 16 - 1) : b) DPP(0x143, 12, 15, false, lane >= 32 ? LANE(31) : b)
STATED(u32, 0, AMD(update_dpp)(0U, a, 0x111, 15, 15, true) + b, (lane % 16 != 0 ? LANE(lane - 1) : 0) + b)
STATED(u32, 0, AMD(wave_reduce_max_u32)(a, 0), BLOCK(u32 most = 0; for (u32 i = 0; i < 64; ++i) most = maxOf(most, LANE(i)); return most;))
STATED(u32, 0, AMD(readfirstlane)(a), LANE(0)) STATED(u32, 0, AMD(readlane)(a, AMD(readfirstlane)(b) & 63), LANE(LANE_B(0)))
STATED(u32, 0, writeLane(AMD(readfirstlane)(a), 17, b), lane == 17 ? LANE(0) : b)
STATED(u32, 0, AMD(mbcnt_hi)(b, AMD(mbcnt_lo)(a, c)), __builtin_popcountl((u64{b} << 32 | a) & ((1UL << lane) - 1)) + c)
STATED(u32, 0, AMD(ds_bpermute)(b % 64 * 4, a), LANE(b)) STATED(u32, 0, AMD(ds_permute)((lane * 5 + 3) % 64 * 4, a), LANE((lane + 61) * 13))
STATED(u32, 0, AMD(ds_swizzle)(a, 0x801B), LANE(lane ^ 3)) STATED(u32, 0, AMD(ds_swizzle)(a, 16 << 10 | 2 << 5 | 30), LANE(((lane & 62) | 2) ^ 16))
STATED(u32, 950, AMD(permlane32_swap)(a, b, false, false), lane < 32 ? a | u64{LANE(lane + 32)} << 32 : LANE_B(lane - 32) | u64{b} << 32)
STATED(u32, 950, AMD(permlane16_swap)(a, b, false, false), lane % 32 < 16 ? a | u64{LANE(lane + 16)} << 32 : LANE_B(lane - 16) | u64{b} << 32)
STATED(u32, 0, BLOCK(u32 x = a + 1, y; asm("" : "+a"(x)); y = x; asm("" : "+a"(y) : "a"(x)); asm("" : "+a"(x) : "a"(y)); return x + y;), 2 * a + 2)

// Matrix instructions with several blocks, which the layout tables leave out.
#define SMALL(bits) static_cast<f32>(i8(bits))
STATED(u32, 0, (AMD(mfma_f32_4x4x1f32)(SMALL(a), SMALL(b), Vector<f32, 4>(1), 0, 0, 0)[2]), SMALL(LANE(lane / 4 * 4 + 2)) * SMALL(b) + 1)
STATED(u32, 0, (AMD(mfma_f32_16x16x1f32)(SMALL(a), SMALL(b), Vector<f32, 16>(0), 0, 0, 3)[9]),
       SMALL(LANE(32 + lane / 16 * 4 + 1)) * SMALL(LANE_B(48 + lane % 16)) + 0)
STATED(u32, 0, (AMD(mfma_f32_32x32x1f32)(SMALL(a), SMALL(b), Vector<f32, 32>(0), 1, 1, 0)[6]),
       SMALL(LANE(32 + 8 + lane / 32 * 4 + 2)) * SMALL(LANE_B(lane % 32)) + 0)
STATED(u32, 0, (AMD(mfma_i32_4x4x4i8)(a, b, Vector<i32, 4>(c), 0, 0, 0)[3]), i32(dot<8, i32>(LANE(lane / 4 * 4 + 3), b, c)))
    // clang-format on
