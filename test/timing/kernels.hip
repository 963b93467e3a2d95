// Microkernels for the timing model, and the simulator's whole programs.
#include "sim/kernels/programs.hip"

// Each load waits for the one before. `zero` is 0, so the chain goes round `bytes` whatever they hold.
KERNEL chase(const char* lines, u32* out, u32 bytes, u32 loads, u32 zero) {
    u32 at = thread();
#pragma nounroll
    for (u32 load = 0; load < loads; ++load)
        at = (at + 128 + (*reinterpret_cast<const u32*>(lines + at) & zero)) & (bytes - 1);
    *out = at;
}

// Sums 64 KiB. With `stores` 0, the sum is out of range and nothing is written.
KERNEL WORKGROUP(256) read(const Float4* __restrict x, f32* out, u32 stores) {
    Float4 sum = {};
#pragma unroll
    for (u64 part = 0; part < 16; ++part)
        sum += x[(workgroup() * 16UL + part) * 256 + thread()];
    AMD(raw_buffer_store_b32)(as<u32>(sum.x + sum.y + sum.z + sum.w), bufferOf(out, stores), 0, 0, 0);
}

KERNEL WORKGROUP(256) triad(f64* __restrict a, const f64* __restrict b, const f64* __restrict c) {
    const u64 at = workgroup() * 256UL + thread();
    a[at] = b[at] + 3 * c[at];
}

KERNEL WORKGROUP(256)
    gather(const u32* __restrict indices, const f32* __restrict table, f32* __restrict out) {
    const u32 at = workgroup() * 256 + thread();
    out[at] = table[indices[at]];
}
