// What the test kernels share. They need no ROCm.
#pragma once

#ifdef __HIP_DEVICE_COMPILE__
#define DEVICE __attribute__((device, always_inline)) inline
#else
#define DEVICE inline
#endif
#define KERNEL extern "C" __attribute__((global)) void
#define WORKGROUP(size) __attribute__((amdgpu_flat_work_group_size(size, size)))
#define SHARED __attribute__((shared))
#define AMD(name) __builtin_amdgcn_##name

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long;
using i64 = long;
using f16 = _Float16;
using f32 = float;
using f64 = double;

template <class T, int count>
using Vector = T __attribute__((ext_vector_type(count)));

template <class To, class From>
DEVICE To as(From value) {
    return __builtin_bit_cast(To, value);
}

#if defined(__gfx950__)
constexpr int gfx = 950;
#elif defined(__gfx942__)
constexpr int gfx = 942;
#elif defined(__gfx90a__)
constexpr int gfx = 910;
#endif

#ifdef __HIP_DEVICE_COMPILE__
DEVICE u32 thread() {
    return AMD(workitem_id_x)();
}
DEVICE u32 workgroup() {
    return AMD(workgroup_id_x)();
}
DEVICE void synchronize() {
    AMD(fence)(__ATOMIC_RELEASE, "workgroup");
    AMD(s_barrier)();
    AMD(fence)(__ATOMIC_ACQUIRE, "workgroup");
}
DEVICE __amdgpu_buffer_rsrc_t bufferOf(const void* base, u32 bytes) {
    return AMD(make_buffer_rsrc)(const_cast<void*>(base), 0, bytes, 0x00020000);
}
#endif
