// Plain C++ for what the cases state, and the memories that they use.

template <class T>
DEVICE T minOf(T a, T b) {
    return b < a ? b : a;
}
template <class T>
DEVICE T maxOf(T a, T b) {
    return a < b ? b : a;
}
template <class T>
DEVICE T clamped(T value, T low, T high) {
    return minOf(maxOf(value, low), high);
}
template <class T, int bits>
DEVICE T field(T value, u32 offset = 0) {
    return static_cast<T>(value << (sizeof(T) * 8 - bits - offset)) >> (sizeof(T) * 8 - bits);
}

#ifdef __HIP_DEVICE_COMPILE__

/// Hides where a value came from, so that LLVM cannot fold what follows into it.
template <class T>
DEVICE T hidden(T value) {
    asm volatile("s_nop 0" : "+v"(value) : : "memory");
    return value;
}
DEVICE u64 hiddenScalar(u64 value) {
    asm volatile("" : "+s"(value));
    return value;
}
DEVICE void forget() {
    asm volatile("s_nop 0"
                 :
                 :
                 : "memory"); // LLVM takes even an empty one to end a run of memory instructions
}

#define INTRINSIC(Result, name, spelling, ...)                                                               \
    extern "C" __attribute__((device)) Result name(__VA_ARGS__) asm("llvm.amdgcn." spelling)
INTRINSIC(u64, compareU16, "icmp.i64.i16", u16, u16, int);
INTRINSIC(u64, compareU32, "icmp.i64.i32", u32, u32, int);
INTRINSIC(u64, compareU64, "icmp.i64.i64", u64, u64, int);
INTRINSIC(u64, compareF16, "fcmp.i64.f16", f16, f16, int);
INTRINSIC(u64, compareF32, "fcmp.i64.f32", f32, f32, int);
INTRINSIC(u64, compareF64, "fcmp.i64.f64", f64, f64, int);
INTRINSIC(u32, writeLane, "writelane.i32", u32, u32, u32);
INTRINSIC(i32, highestSignificant, "sffbh.i32", i32);
INTRINSIC(f16, reciprocalRoot, "rsq.f16", f16);
INTRINSIC(f16, exp2Half, "exp2.f16", f16);
INTRINSIC(f16, log2Half, "log.f16", f16);
#define BUFFER_ATOMIC(name, T, suffix)                                                                       \
    INTRINSIC(T, buffer_##name, "raw.ptr.buffer.atomic." #name "." suffix, T, __amdgpu_buffer_rsrc_t, u32,   \
              u32, u32)
BUFFER_ATOMIC(swap, u32, "i32");
BUFFER_ATOMIC(add, u32, "i32");
BUFFER_ATOMIC(and, u32, "i32");
BUFFER_ATOMIC(or, u32, "i32");
BUFFER_ATOMIC(xor, u32, "i32");
BUFFER_ATOMIC(smin, u32, "i32");
BUFFER_ATOMIC(umax, u32, "i32");
BUFFER_ATOMIC(inc, u32, "i32");

template <int space>
struct Pointer {
    template <class T>
    DEVICE __attribute__((address_space(space))) T* at(u32 offset) const {
        return (__attribute__((address_space(space))) T*)(base + offset);
    }
    template <class T>
    DEVICE T get(u32 offset) const {
        forget();
        return *at<T>(offset);
    }
    template <class T>
    DEVICE void put(u32 offset, T value) const {
        *at<T>(offset) = value;
        forget();
    }
    __attribute__((address_space(space))) u8* base;
};

template <int space>
DEVICE Pointer<space> pointerTo(u8* memory) {
    return {hidden((__attribute__((address_space(space))) u8*)memory)};
}

#define GLOBAL pointerTo<1>(slot)
#define LDS pointerTo<3>(lds)
#define FLAT pointerTo<0>(lane % 2 == 0 ? slot : lds)
#define PRIVATE pointerTo<5>(privateSlot)
#define BUFFER (Buffer{firstSlot(slot, lane), lane * slotBytes})

DEVICE __amdgpu_buffer_rsrc_t firstSlot(u8* slot, u32 lane) {
    const u64 first = reinterpret_cast<u64>(slot - lane * slotBytes);
    return bufferOf(
        reinterpret_cast<u8*>(u32(AMD(readfirstlane)(first)) | u64(AMD(readfirstlane)(first >> 32)) << 32),
        64 * slotBytes);
}

struct Buffer {
    template <class T>
    DEVICE T get(u32 offset) const {
        forget();
        if constexpr (__is_same(T, Vector<u32, 3>))
            return AMD(raw_buffer_load_b96)(descriptor, base + offset, 0, 0);
        else if constexpr (sizeof(T) == 16)
            return AMD(raw_buffer_load_b128)(descriptor, base + offset, 0, 0);
        else if constexpr (sizeof(T) == 8)
            return as<T>(AMD(raw_buffer_load_b64)(descriptor, base, offset, 0));
        else if constexpr (sizeof(T) == 4)
            return AMD(raw_buffer_load_b32)(descriptor, base + offset, 0, 0);
        else if constexpr (sizeof(T) == 2)
            return AMD(raw_buffer_load_b16)(descriptor, base + offset, 0, 0);
        else
            return AMD(raw_buffer_load_b8)(descriptor, base + offset, 0, 0);
    }
    template <class T>
    DEVICE void put(u32 offset, T value) const {
        if constexpr (__is_same(T, Vector<u32, 3>))
            AMD(raw_buffer_store_b96)(value, descriptor, base + offset, 0, 0);
        else if constexpr (sizeof(T) == 16)
            AMD(raw_buffer_store_b128)(value, descriptor, base + offset, 0, 0);
        else if constexpr (sizeof(T) == 8)
            AMD(raw_buffer_store_b64)(as<Vector<u32, 2>>(value), descriptor, base, offset, 0);
        else if constexpr (sizeof(T) == 4)
            AMD(raw_buffer_store_b32)(value, descriptor, base + offset, 0, 0);
        else if constexpr (sizeof(T) == 2)
            AMD(raw_buffer_store_b16)(value, descriptor, base + offset, 0, 0);
        else
            AMD(raw_buffer_store_b8)(value, descriptor, base + offset, 0, 0);
        forget();
    }
    __amdgpu_buffer_rsrc_t descriptor;
    u32 base;
};

#else

struct Pointer {
    template <class T>
    T* at(u32 offset) const {
        return reinterpret_cast<T*>(base + offset);
    }
    template <class T>
    T get(u32 offset) const {
        return *at<T>(offset);
    }
    template <class T>
    void put(u32 offset, T value) const {
        *at<T>(offset) = value;
    }
    u8* base;
};

#define GLOBAL                                                                                               \
    Pointer {                                                                                                \
        slot                                                                                                 \
    }
#define LDS                                                                                                  \
    Pointer {                                                                                                \
        lds                                                                                                  \
    }
#define FLAT GLOBAL
#define PRIVATE                                                                                              \
    Pointer {                                                                                                \
        privateSlot                                                                                          \
    }
#define BUFFER GLOBAL

template <class T>
T hidden(T value) {
    return value;
}

/// The a of another lane of the wave.
#define LANE(other) input<u32>(pools, 0, at - lane + (other) % 64)
#define LANE_B(other) input<u32>(pools, 1, at - lane + (other) % 64)

f32 flushed(f32 value) {
    return __builtin_fabsf(value) < 0x1p-126F ? __builtin_copysignf(0, value) : value;
}

template <class T>
T saturated(f64 value, f64 low, f64 high) {
    return value != value ? 0 : static_cast<T>(clamped(value, low, high));
}

/// Unlike C's, these put -0 below +0.
template <class T>
T lesser(T a, T b) {
    return a != a ? b : b != b ? a : a == b ? (__builtin_signbit(f64(a)) ? a : b) : minOf(a, b);
}
template <class T>
T greater(T a, T b) {
    return -lesser<T>(-a, -b);
}

template <int bits, class T>
i64 dot(T a, T b, T c) {
    i64 sum = c;
    for (u32 offset = 0; offset < 32; offset += bits)
        sum += i64{field<T, bits>(a, offset)} * field<T, bits>(b, offset);
    return sum;
}

u32 permuted(u32 high, u32 low, u32 selectors) {
    const u64 bytes = u64{high} << 32 | low;
    u32 result = 0;
    for (u32 at = 0; at < 32; at += 8) {
        const u32 s = selectors >> at & 0xFF;
        result |= u8(s < 8     ? bytes >> 8 * s
                     : s < 12  ? -(bytes >> (16 * (s - 8) + 15) & 1)
                     : s == 12 ? 0
                               : 0xFF)
                  << at;
    }
    return result;
}

/// A float format of few bits, searched rather than computed.
struct Mini {
    int exponentBits, mantissaBits, bias;
    u32 largest; ///< code
    bool unsignedZero = false;

    u32 sign() const { return 1U << (exponentBits + mantissaBits); }

    f64 value(u32 code) const {
        code &= 2 * sign() - 1;
        const u32 magnitude = code % sign(), exponent = magnitude >> mantissaBits,
                  mantissa = magnitude % (1 << mantissaBits);
        if (magnitude > largest || (unsignedZero && code == sign()))
            return magnitude == largest + 1 && mantissa == 0 ? (code < sign() ? 1 : -1) * __builtin_inf()
                                                             : __builtin_nan("");
        return (code < sign() ? 1 : -1) * __builtin_ldexp(mantissa + (exponent != 0 ? 1 << mantissaBits : 0),
                                                          maxOf<int>(exponent, 1) - bias - mantissaBits);
    }

    /// Saturates. With `fraction`, rounds up if that much of a step more gets there.
    u32 code(f64 wanted, f64 fraction = -1) const {
        const f64 size = __builtin_fabs(wanted);
        u32 below = 0;
        for (u32 step = sign(); step != 0; step /= 2)
            below += below + step <= largest && value(below + step) <= size ? step : 0;
        const f64 part = below == largest ? 0 : (size - value(below)) / (value(below + 1) - value(below));
        below += fraction >= 0 ? part + fraction >= 1 : part > 0.5 || (part == 0.5 && below % 2 == 1);
        return below | (__builtin_signbit(wanted) && !(unsignedZero && below == 0) ? sign() : 0);
    }
};

#define E4M3 (target == 942 ? Mini{4, 3, 8, 0x7F, true} : Mini{4, 3, 7, 0x7E})
#define E5M2 (target == 942 ? Mini{5, 2, 16, 0x7F, true} : Mini{5, 2, 15, 0x7B})
constexpr Mini E2M3{2, 3, 1, 0x1F}, E3M2{3, 2, 3, 0x1F}, E2M1{2, 1, 1, 7}, BF16{8, 7, 127, 0x7F7F},
    F16{5, 10, 15, 0x7BFF};

#endif

/// A finite value within +-100, with few enough bits for f16.
DEVICE f32 modest(u32 bits) {
    return static_cast<f32>(field<i32, 11>(bits)) * as<f32>((123 - (bits >> 11 & 7)) << 23);
}
/// From 1 to 100: normal in every FP8 format.
DEVICE f32 normal(u32 bits) {
    return as<f32>(0x3F800000 + bits % 0x03400000);
}
/// The same with few enough bits for bf16.
DEVICE f32 coarse(u32 bits) {
    return as<f32>(as<u32>(normal(bits)) & 0xFFFF0000);
}
/// 1, 2, 4 or 8, and with mantissa bits that a scale must ignore.
DEVICE f32 scaleOf(u32 bits) {
    return as<f32>(0x3F800000 + bits % 0x02000000);
}
DEVICE f32 powerOf(u32 bits) {
    return as<f32>(as<u32>(scaleOf(bits)) & 0x7F800000);
}
DEVICE u32 withPart(u32 old, u32 part, u32 bits, u32 offset) {
    return (old & ~(((1U << bits) - 1) << offset)) | part << offset;
}
DEVICE u64 digest(Vector<u32, 4> words) {
    return words.x + words.y * 31UL + words.z * 961UL + words.w * 29791UL;
}
