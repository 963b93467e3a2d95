// Whole kernels, as people write them.
#include "prelude.hip"

using Float4 = Vector<f32, 4>;
using Half4 = Vector<f16, 4>;
using Half8 = Vector<f16, 8>;

KERNEL WORKGROUP(256)
    add(const Float4* __restrict x, const Float4* __restrict y, Float4* __restrict sum, u32 count) {
    if (const u32 at = workgroup() * 256 + thread(); at < count / 4)
        sum[at] = x[at] + y[at];
}

// c[m, n] = a[m, k] * b[n, k], in tiles of 128x128x64 that must divide the sizes.
KERNEL WORKGROUP(256)
    gemm(const f16* __restrict a, const f16* __restrict b, f32* __restrict c, u32 n, u32 k) {
    constexpr u32 tile = 128, depth = 64, pitch = depth + 8;
    SHARED alignas(16) f16 tiles[2][tile * pitch];
    const u32 lane = thread() % 64, wave = thread() / 64, row = thread() / 8, column = thread() % 8 * 8;
    const u32 top = AMD(workgroup_id_y)() * tile, left = workgroup() * tile;
    const f16* const sources[] = {a + u64{top + row} * k + column, b + u64{left + row} * k + column};
    Float4 sums[4][4] = {};
    for (u32 step = 0; step < k; step += depth) {
        Half8 loaded[8];
#pragma unroll
        for (u32 part = 0; part < 8; ++part)
            loaded[part] = *reinterpret_cast<const Half8*>(sources[part / 4] + part % 4 * 32 * k + step);
        synchronize();
#pragma unroll
        for (u32 part = 0; part < 8; ++part)
            *reinterpret_cast<Half8*>(&tiles[part / 4][(row + part % 4 * 32) * pitch + column]) =
                loaded[part];
        synchronize();
#pragma unroll
        for (u32 at = 0; at < depth / 32 * 16; ++at) {
            const u32 i = at / 4 % 4, j = at % 4, offset = lane % 16 * pitch + at / 16 * 32 + lane / 16 * 8;
            const Half8 x = *reinterpret_cast<Half8*>(&tiles[0][(wave / 2 * 64 + i * 16) * pitch + offset]);
            const Half8 y = *reinterpret_cast<Half8*>(&tiles[1][(wave % 2 * 64 + j * 16) * pitch + offset]);
            sums[i][j] = AMD(mfma_f32_16x16x16f16)(y.lo, x.lo, sums[i][j], 0, 0, 0);
            sums[i][j] = AMD(mfma_f32_16x16x16f16)(y.hi, x.hi, sums[i][j], 0, 0, 0);
        }
    }
#pragma unroll
    for (u32 at = 0; at < 16; ++at) {
        const u64 i = top + wave / 2 * 64 + at / 4 * 16 + lane % 16,
                  j = left + wave % 2 * 64 + at % 4 * 16 + lane / 16 * 4;
        *reinterpret_cast<Float4*>(c + i * n + j) = sums[at / 4][at % 4];
    }
}

// Sums through dynamic LDS. The last workgroup to finish adds up the partial sums and clears the counter.
KERNEL WORKGROUP(256) reduce(const u32* values, u32* partials, u32* arrivals, u32* total) {
    extern SHARED u32 sums[];
    const u32 workgroups = AMD(grid_size_x)() / AMD(workgroup_size_x)();
    sums[thread()] = values[workgroup() * 256 + thread()];
    for (u32 half = 128; half >= 4; half /= 2) {
        synchronize();
        if (thread() < half)
            sums[thread()] += sums[thread() + half];
    }
    if (thread() < 4)
        partials[workgroup() * 4 + thread()] = sums[thread()];
    if (thread() != 0 ||
        __hip_atomic_fetch_add(arrivals, 1, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_AGENT) != workgroups - 1)
        return;
    u32 sum = 0;
    for (u32 at = 0; at < workgroups * 4; ++at)
        sum += partials[at];
    *total = sum;
    *arrivals = 0;
}

// Each workgroup waits for the one before it, and adds its own row to that one's.
KERNEL WORKGROUP(128) chain(u32* rows, u32* ready) {
    if (workgroup() != 0) {
        while (thread() == 0 &&
               __hip_atomic_load(&ready[workgroup() - 1], __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) == 0)
            AMD(s_sleep)(1);
        AMD(s_setprio)(1);
        synchronize();
        rows[workgroup() * 128 + thread()] += rows[workgroup() * 128 - 1 - thread()];
    }
    AMD(s_waitcnt)(0x0F70); // vmcnt(0)
    synchronize();
    if (thread() != 0)
        return;
    // With no access in flight, LLVM 22 drops the wait that the release's buffer_wbl2 needs.
    AMD(fence)(__ATOMIC_RELEASE, "agent");
    AMD(s_waitcnt)(0x0F70);
    __hip_atomic_store(&ready[workgroup()], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// Counts under a lock that is built from atomics.
KERNEL WORKGROUP(64) locked(u32* lock, u32* count) {
    if (thread() != 0)
        return;
    while (__hip_atomic_exchange(lock, 1, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) != 0)
        AMD(s_sleep)(1);
    *count += workgroup();
    __hip_atomic_store(lock, 0, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}

KERNEL WORKGROUP(256) histogram(const u8* values, u32* counts) {
    SHARED u32 local[256];
    local[thread()] = 0;
    synchronize();
    __hip_atomic_fetch_add(&local[values[workgroup() * 256 + thread()]], 1, __ATOMIC_RELAXED,
                           __HIP_MEMORY_SCOPE_WORKGROUP);
    synchronize();
    __hip_atomic_fetch_add(&counts[thread()], local[thread()], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// Copies through a load to LDS, reversing each 128 dwords.
KERNEL WORKGROUP(128) reverse(u32* from, u32* to) {
    SHARED u32 staged[128];
    const u32 first = AMD(readfirstlane)(thread());
    if (workgroup() % 2 == 0)
        AMD(raw_ptr_buffer_load_lds)(bufferOf(from, 1 << 30),
                                     (__attribute__((address_space(3))) void*)&staged[first], 4, thread() * 4,
                                     workgroup() * 512, 0, 0);
    else
        AMD(load_to_lds)(from + workgroup() * 128 + thread(),
                         (__attribute__((address_space(3))) void*)&staged[first], 4, 0, 0);
    AMD(s_waitcnt)(0x0F70);
    synchronize();
    to[workgroup() * 128 + thread()] = staged[127 - thread()];
}

static __attribute__((device, noinline)) u32 fibonacci(u32 n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

// A recursive call with a stack, a constant table, and all three dimensions of the ids.
KERNEL coordinates(u32* out) {
    static constexpr u32 primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
    const u32 x = workgroup() * AMD(workgroup_size_x)() + thread();
    const u32 y = AMD(workgroup_id_y)() * AMD(workgroup_size_y)() + AMD(workitem_id_y)();
    const u32 z = AMD(workgroup_id_z)() * AMD(workgroup_size_z)() + AMD(workitem_id_z)();
    out[(z * AMD(grid_size_y)() + y) * AMD(grid_size_x)() + x] =
        fibonacci(x) + 100 * primes[y % 8] + 10000 * z;
}
