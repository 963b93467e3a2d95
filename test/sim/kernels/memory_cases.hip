// Cases that store to a lane's own 64 bytes and load again. cases.hip explains the form.
// clang-format off
#define IN(memory, ...)                                                                                     \
    CASE(u32, BLOCK([[maybe_unused]] alignas(16) u8 privateSlot[slotBytes]; const auto m = memory;          \
                    m.put(0, Vector<u32, 4>{a, b, c, a ^ b}); __VA_ARGS__))
#define LOADS_AND_STORES(memory)                                                                            \
    IN(memory, return u32{m.template get<u8>(1)} * 3 + m.template get<i8>(2) * 5 + m.template get<u16>(6) * 7 + m.template get<i16>(10);) \
    IN(memory, const u64 pair = m.template get<u64>(8); const auto three = m.template get<Vector<u32, 3>>(0); \
               return pair + three.x + three.y * 3 + three.z * 5 + m.template get<u32>(4);)                 \
    IN(memory, m.put(1, u8(c)); m.put(2, u8(hidden(b) >> 16)); m.put(4, u16(c)); m.put(6, u16(hidden(a) >> 16)); \
               m.put(8, a + 1); return digest(m.template get<Vector<u32, 4>>(0));)                          \
    IN(memory, m.put(8, u64{c} << 7); m.put(16, Vector<u32, 3>{c, a, b});                                   \
               return digest(m.template get<Vector<u32, 4>>(0)) + m.template get<u64>(16) + m.template get<u32>(24);)
LOADS_AND_STORES(GLOBAL) LOADS_AND_STORES(BUFFER) LOADS_AND_STORES(LDS) LOADS_AND_STORES(FLAT) LOADS_AND_STORES(PRIVATE)

// Two offsets in one LDS instruction. The far ones lie in the second half of the array.
#define PAIRS(T, far)                                                                                       \
    IN(LDS, *m.template at<T>(16) = a; *m.template at<T>(16 + far) = b; const auto n = decltype(m){hidden(m.base)}; \
            return *n.template at<T>(16) * 3 + *n.template at<T>(16 + far);)
PAIRS(u32, 24) PAIRS(u64, 24)
IN(LDS, *m.template at<u32>(0) = b; *m.template at<u32>(4096) = c; const auto n = decltype(m){hidden(m.base)};
        return *n.template at<u32>(0) * 3 + *n.template at<u32>(4096);)
IN(LDS, *m.template at<u64>(0) = b; *m.template at<u64>(4096) = c; const auto n = decltype(m){hidden(m.base)};
        return *n.template at<u64>(0) * 3 + *n.template at<u64>(4096);)

// Each atomic runs once for its result and once without.
#define ATOMIC(T, memory, operation)                                                                        \
    CASE(T, BLOCK(const auto m = memory; m.put(0, a);                                                       \
                  const T old = __scoped_atomic_##operation(m.template at<T>(0), b, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); \
                  __scoped_atomic_##operation(m.template at<T>(0), c, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); \
                  return as<T>(T(old * T(3) + m.template get<T>(0)));))
#define ATOMICS(U, S, memory)                                                                               \
    ATOMIC(U, memory, fetch_add) ATOMIC(U, memory, fetch_sub) ATOMIC(U, memory, fetch_and) ATOMIC(U, memory, fetch_or) \
    ATOMIC(U, memory, fetch_xor) ATOMIC(U, memory, fetch_min) ATOMIC(U, memory, fetch_max) ATOMIC(S, memory, fetch_min) \
    ATOMIC(S, memory, fetch_max) ATOMIC(U, memory, exchange_n)                                              \
    CASE(U, BLOCK(const auto m = memory; m.put(0, a); U seen = b;                                           \
                  __scoped_atomic_compare_exchange_n(m.template at<U>(0), &seen, c, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); \
                  return seen * 3 + m.template get<U>(0);))
ATOMICS(u32, i32, GLOBAL) ATOMICS(u64, i64, GLOBAL) ATOMICS(u32, i32, LDS) ATOMICS(u64, i64, LDS)
ATOMIC(u32, FLAT, fetch_add) ATOMIC(u32, FLAT, fetch_or) ATOMIC(f32, LDS, fetch_add) ATOMIC(f64, LDS, fetch_add) ATOMIC(f64, GLOBAL, fetch_add)
STATED(u32, 0, BLOCK(const auto m = GLOBAL; m.put(0, normal(a)); AMD(global_atomic_fadd_f32)(m.template at<f32>(0), normal(b)); return m.template get<f32>(0);),
       normal(a) + normal(b))
STATED(Half2, 0, BLOCK(const auto m = GLOBAL; m.put(0, a); AMD(global_atomic_fadd_v2f16)(m.template at<Half2>(0), b); return m.template get<Half2>(0);), a + b)

#define BUFFER_CASE(name, ...)                                                                              \
    STATED(u32, 0, BLOCK(GLOBAL.put(4, a); const u32 old = buffer_##name(b, firstSlot(slot, lane), lane * slotBytes + 4, 0, 0); \
                         return u64{old} << 32 | GLOBAL.template get<u32>(4);), u64{a} << 32 | u32(__VA_ARGS__))
BUFFER_CASE(swap, b) BUFFER_CASE(add, a + b) BUFFER_CASE(and, a & b) BUFFER_CASE(or, a | b) BUFFER_CASE(xor, a ^ b)
BUFFER_CASE(smin, minOf<i32>(a, b)) BUFFER_CASE(umax, maxOf(a, b)) BUFFER_CASE(inc, a >= b ? 0 : a + 1)
// Loads to LDS. The lanes' places there follow each other, 4 or 16 bytes apart.
#define TO_LDS(targets, size, offset, ...)                                                                  \
    STATED(u32, targets, BLOCK(GLOBAL.put(0, Vector<u32, 4>{a, b, c, a ^ b}); auto* const first = pointerTo<3>(lds - lane * slotBytes).base; \
                               AMD(load_to_lds)(slot, first, size, 0, 0); AMD(s_waitcnt)(0);                \
                               return Pointer<3>{first}.get<u32>(lane * (size > 4 ? 16 : 4) + offset);), u32(__VA_ARGS__))
TO_LDS(0, 4, 0, a) TO_LDS(950, 12, 8, c) TO_LDS(950, 16, 12, a ^ b)
STATED(u32, 0, (*reinterpret_cast<const __attribute__((address_space(4))) Vector<u32, 16>*>(hiddenScalar(reinterpret_cast<u64>(pools))))[lane % 16],
       reinterpret_cast<const u32*>(pools)[lane % 16])

// Past the end of a buffer, a store vanishes and a load gives zero.
STATED(u32, 0, BLOCK(AMD(raw_buffer_store_b32)(a, firstSlot(slot, lane), lane * slotBytes | (b & 1) << 31, 0, 0);
                     return AMD(raw_buffer_load_b32)(firstSlot(slot, lane), lane * slotBytes | (hidden(b) & 1) << 31, 0, 0);), b % 2 == 0 ? a : 0)
    // clang-format on
