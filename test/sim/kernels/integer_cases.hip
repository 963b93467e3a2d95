// Cases that run on both the vector and the scalar ALU. cases.hip explains the form.
// clang-format off
#define INTEGER_CASES(U, S, bits)                                                                           \
    CASE(U, a + b) CASE(U, a - b) CASE(U, a * b) CASE(U, a * b + c) CASE(U, 1234 - a) CASE(U, a + b + c)    \
    CASE(U, a & b) CASE(U, a | b) CASE(U, a ^ b) CASE(U, ~a) CASE(U, ~(a ^ b)) CASE(U, ~(a & b))            \
    CASE(U, ~(a | b)) CASE(U, a & ~b) CASE(U, a | ~b) CASE(U, (a & b) | c) CASE(U, a | b | c)               \
    CASE(U, (a & b) | (~a & c)) CASE(U, a << b % bits) CASE(U, a >> b % bits) CASE(S, a >> (b & (bits - 1))) \
    CASE(U, minOf(a, b)) CASE(U, maxOf(a, b)) CASE(S, minOf(a, b)) CASE(S, maxOf(a, b))                     \
    CASE(S, a < 0 ? S(-U(a)) : a) CASE(U, a / (b | 1)) CASE(U, a % (b | 1)) CASE(S, a / ((b & ~2) | 1))     \
    CASE(U, a / 7) CASE(S, a / 7) CASE(U, a == b ? c : a + 1) CASE(U, a != b ? c : 5)                       \
    CASE(U, a < b ? c : 5) CASE(U, a <= b ? 5 : c) CASE(S, a > b ? c : 5) CASE(S, a >= b ? 5 : c)           \
    CASE(U, U(__builtin_popcountg(a))) CASE(U, U(__builtin_popcountg(U(~a))))                               \
    CASE(U, U(__builtin_clzg(a, -1))) CASE(U, U(__builtin_ctzg(a, -1))) CASE(U, __builtin_bitreverse##bits(a)) \
    CASE(U, __builtin_bswap##bits(a)) CASE(U, __builtin_rotateright##bits(a, b))                            \
    CASE(U, (field<U, 9>(a, 5))) CASE(S, (field<S, 9>(a, 5))) CASE(S, S(i8(a))) CASE(S, S(i16(a)))          \
    CASE(U, (a >> b % bits & 1) != 0 ? c : b) CASE(U, (a & 64) == 0 ? c : b)                                \
    CASE(U, __builtin_elementwise_add_sat(a, b)) CASE(U, __builtin_elementwise_sub_sat(a, b))               \
    CASE(S, __builtin_elementwise_add_sat(a, b)) CASE(S, __builtin_elementwise_sub_sat(a, b))
INTEGER_CASES(u32, i32, 32)
INTEGER_CASES(u64, i64, 64)

CASE(u32, u64{a} * b) CASE(i32, i64{a} * b) CASE(u32, u64{a} * b + (u64{c} << 20)) CASE(i32, i64{a} * b + i64{c} * 4096)
CASE(u32, (a << 1) + b) CASE(u32, (a << 2) + b) CASE(u32, (a << 3) + b) CASE(u32, (a << 4) + b) CASE(u64, (a << 3) + b)
CASE(u32, (a + b) << c % 32) CASE(u32, a << b % 32 | c) CASE(u32, (a ^ b) + c) CASE(u32, a + 0x1234) CASE(u32, a * 0x1234)
CASE(u32, ((1U << a % 32) - 1) << b % 32) CASE(u32, a | 1U << 20) CASE(u32, a & ~(1U << 20))
CASE(u32, as<u32>(UShort2{u16(a), u16(b)})) CASE(u32, as<u32>(UShort2{u16(a), u16(b >> 16)}))
CASE(u32, as<u32>(UShort2{u16(a >> 16), u16(b >> 16)})) CASE(u32, maxOf(a, b) - minOf(a, b) + c)
CASE(u32, (a & 0xFFFFFF) * (b & 0xFFFFFF)) CASE(u32, (a & 0xFFFFFF) * (b & 0xFFFFFF) + c)
CASE(u32, u64{a & 0xFFFFFF} * (b & 0xFFFFFF)) CASE(i32, (i64{field<i32, 24>(a)} * field<i32, 24>(b)))
CASE(i32, (u32(field<i32, 24>(a)) * field<i32, 24>(b) + c)) CASE(u32, a % 4096 / (b % 4096 | 1))
CASE(u32, minOf(minOf(a, b), c)) CASE(u32, maxOf(maxOf(a, b), c)) CASE(u32, clamped(a, 10U, 60U))
CASE(i32, minOf(minOf(a, b), c)) CASE(i32, maxOf(maxOf(a, b), c)) CASE(i32, clamped(a, -10, 60))
CASE(u32, a + (b < c)) CASE(u32, a - (b < c)) CASE(u32, __builtin_popcount(a) + b)

// Branches, so that each relation sets SCC, and EXEC is saved and restored.
#define BRANCH(T, condition) CASE(T, BLOCK(u32 x = c; for (u32 i = 0; i < u32(c) % 4 && (condition); ++i) x = x * x + i; return x;))
#define RELATIONS(T, right)                                                                                 \
    CASE(T, u32(a == right) + 2 * (b != right)) CASE(T, u32(a < right) + 2 * (b > right))                   \
    CASE(T, u32(a <= right) + 2 * (b >= right))
RELATIONS(u32, c) RELATIONS(i32, c) RELATIONS(u32, 40000) RELATIONS(i32, -300)
BRANCH(u32, a < x) BRANCH(i32, a >= i32(x)) BRANCH(u32, x % 3 != 0 || a > b)
CASE(u32, BLOCK(if (a % 2 == 0) return b / (c | 1); return c % (b | 1);))
CASE(i32, BLOCK(u32 x = b; for (i32 i = a % 8; i >= i32(c % 4); --i) x = x * x + 1; return x;))
#undef BRANCH
#undef RELATIONS
#undef INTEGER_CASES
    // clang-format on
