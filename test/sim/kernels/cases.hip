// Stated computations, compiled twice by clang: for a GPU, where LLVM chooses the instructions, and for the
// host, where they give the right answers. A case is an expression of a, b and c.
//
//   CASE(type of a, b and c, expression)
//   STATED(type, targets, expression for the GPU, the same in plain C++)
//
// The `uniform` kernel runs the integer cases on values that all lanes share, which takes the scalar ALU.
#include "prelude.hip"

constexpr u32 inputCount = 256, slotBytes = 64;

using Half2 = Vector<f16, 2>;
using Float2 = Vector<f32, 2>;
using Short2 = Vector<i16, 2>;
using UShort2 = Vector<u16, 2>;

/// The host may be this many units in the last place off.
template <class T>
struct Near {
    T value;
    u32 ulps;
};

template <class T>
struct Element {
    using Type = T;
};
template <class T, int count>
struct Element<Vector<T, count>> {
    using Type = T;
};

/// Inputs come in four pools: integers, and floats of 2, 4 and 8 bytes. Each has an a, a b and a c.
template <class T>
DEVICE T input(const u64* pools, u32 operand, u32 at) {
    using E = typename Element<T>::Type;
    constexpr u32 pool = __is_floating_point(E) ? __builtin_ctz(sizeof(E)) : 0;
    return *reinterpret_cast<const T*>(&pools[(pool * 3 + operand) * inputCount + at]);
}

template <class T>
DEVICE u64 bitsOf(T value) {
    u64 bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return bits;
}

#include "case_helpers.hip"

constexpr bool isIn(int targets, int target) {
    return targets == 0 || (targets > 0 ? target >= targets : target == -targets);
}
// Targets: 0 is all, 942 is that and later ones, and -910 is that one alone.
#define CASE(T, ...) STATED(T, 0, (__VA_ARGS__), __VA_ARGS__)
#define OPERANDS(T)                                                                                          \
    [[maybe_unused]] const T a = input<T>(pools, 0, at), b = input<T>(pools, 1, at),                         \
                             c = input<T>(pools, 2, at)
#define BLOCK(...) [&] { __VA_ARGS__ }()

#ifdef __HIP_DEVICE_COMPILE__

#define STATED(T, targets, device, ...)                                                                      \
    case __COUNTER__:                                                                                        \
        if constexpr (isIn(targets, target)) {                                                               \
            OPERANDS(T);                                                                                     \
            return bitsOf(device);                                                                           \
        }                                                                                                    \
        break;

template <int target, bool isUniform>
DEVICE u64 evaluate(u32 which, const u64* pools, u32 at, u8* slot, u8* lds) {
    [[maybe_unused]] const u32 lane = at % 64;
    switch (which) {
#include "integer_cases.hip"
    case __COUNTER__: break; // the host takes this number as the count of uniform cases
    }
    if constexpr (!isUniform) {
        switch (which) {
#include "memory_cases.hip"
#include "vector_cases.hip"
        }
    }
    return 0;
}

KERNEL WORKGROUP(64) perLane(const u64* pools, u64* results, u8* slots) {
    SHARED alignas(16) u8 lds[64 * slotBytes * 2];
    const u32 at = workgroup() * 64 + thread(), result = AMD(workgroup_id_y)() * inputCount + at;
    results[result] = evaluate<gfx, false>(AMD(workgroup_id_y)(), pools, at, slots + result * slotBytes,
                                           lds + thread() * slotBytes);
}

KERNEL WORKGROUP(64) uniform(const u64* __restrict pools, u64* __restrict results) {
    for (u32 at = 0; at < inputCount; ++at)
        results[AMD(workgroup_id_y)() * inputCount + at] =
            evaluate<gfx, true>(AMD(workgroup_id_y)(), pools, at, nullptr, nullptr);
}

#else

template <class T>
bool agrees(u64 got, T wanted, u32 ulps = 0) {
    using E = typename Element<T>::Type;
    if constexpr (__is_floating_point(E)) {
        for (u32 at = 0; at < sizeof(T); at += sizeof(E)) {
            E x, y;
            __builtin_memcpy(&x, reinterpret_cast<char*>(&got) + at, sizeof x);
            __builtin_memcpy(&y, reinterpret_cast<char*>(&wanted) + at, sizeof y);
            if (x != x || y != y ? x == x || y == y : bitsOf(x) - bitsOf(y) + ulps > 2 * u64{ulps})
                return false;
        }
        return true;
    }
    return got == bitsOf(wanted);
}

template <class T>
bool agrees(u64 got, Near<T> wanted) {
    return agrees(got, wanted.value, wanted.ulps);
}

template <class T>
u64 bitsOf(Near<T> wanted) {
    return bitsOf(wanted.value);
}

#define STATED(T, targets, device, ...)                                                                      \
    case __COUNTER__: {                                                                                      \
        if (!isIn(targets, target))                                                                          \
            return nullptr;                                                                                  \
        OPERANDS(T);                                                                                         \
        const auto wanted = (__VA_ARGS__);                                                                   \
        const u64 shown[] = {bitsOf(a), bitsOf(b), bitsOf(c), bitsOf(wanted)};                               \
        __builtin_memcpy(operands, shown, sizeof shown);                                                     \
        return agrees(got, wanted) ? nullptr : #T ": " #device;                                              \
    }

/// Null if `got` is right; otherwise the case, with a, b, c and the right answer in `operands`.
extern "C" const char* check(int target, u32 which, const u64* pools, u32 at, u64 got, u64* operands) {
    [[maybe_unused]] const u32 lane = at % 64;
    alignas(16) u8 slot[slotBytes], lds[slotBytes * 128];
    switch (which) {
#include "integer_cases.hip"
    }
    constexpr u32 uniformCount = __COUNTER__;
    switch (which) {
    case uniformCount: return nullptr;
#include "memory_cases.hip"
#include "vector_cases.hip"
    }
    operands[0] = uniformCount;
    operands[1] = __COUNTER__;
    return "the counts of cases";
}

#endif
