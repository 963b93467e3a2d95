// HIP kernels for the elementwise jobs that roller is compared on, with the arguments of Triton's.
// They need no ROCm. Sizes must be multiples of 16, as Triton is told they are. PEER picks one kernel.
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256))) void
#define DEVICE static __attribute__((device, always_inline))

template <class T, int Count>
using Vector = T __attribute__((ext_vector_type(Count)));
using Float4 = Vector<float, 4>;
using Float8 = Vector<float, 8>;
using Half8 = Vector<_Float16, 8>;
using BFloat8 = Vector<__bf16, 8>;

DEVICE unsigned thread() {
    return __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
}

#if defined(PEER_add)
KERNEL add(const Float4* __restrict x, const Float4* __restrict y, Float4* __restrict out, unsigned n) {
    if (const unsigned at = thread(); at < n / 4)
        out[at] = x[at] + y[at];
}

#elif defined(PEER_cast)
KERNEL cast(const Float8* __restrict x, Half8* __restrict out, unsigned n) {
    if (const unsigned at = thread(); at < n / 8)
        out[at] = __builtin_convertvector(x[at], Half8);
}

#elif defined(PEER_dropout)
DEVICE Vector<unsigned, 4> philox(unsigned long seed, unsigned counter) {
    Vector<unsigned, 4> c{counter, 0, 0, 0};
    unsigned low = seed, high = seed >> 32;
#pragma unroll
    for (int round = 0; round < 10; ++round, low += 0x9E3779B9, high += 0xBB67AE85) {
        const unsigned long p = 0xD2511F53UL * c.x, q = 0xCD9E8D57UL * c.z;
        c = {unsigned(q >> 32) ^ c.y ^ low, unsigned(q), unsigned(p >> 32) ^ c.w ^ high, unsigned(p)};
    }
    return c;
}

// With no device library there is no erf. This is Abramowitz and Stegun's 7.1.26, whose error is 1.5e-7
// absolute, so it is cheaper and less exact in the tail than a library's.
DEVICE float gelu(float x) {
    const float t = __builtin_amdgcn_rcpf(1 + 0.3275911f * 0.70710678f * __builtin_fabsf(x));
    const float series =
        t *
        (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
    const float tail = 0.5f * series * __builtin_amdgcn_exp2f(-0.72134752f * x * x);
    return x * (x < 0 ? tail : 1 - tail);
}

KERNEL dropout(const BFloat8* __restrict x, const BFloat8* __restrict bias,
               const BFloat8* __restrict residual, BFloat8* __restrict out, unsigned n, unsigned long seed,
               unsigned threshold, float scale) {
    const unsigned column = thread(), at = __builtin_amdgcn_workgroup_id_y() * (n / 8) + column;
    if (column >= n / 8)
        return;
    Float8 value = __builtin_convertvector(x[at], Float8) + __builtin_convertvector(bias[column], Float8);
    const Vector<unsigned, 4> bits[]{philox(seed, 2 * at), philox(seed, 2 * at + 1)};
#pragma unroll
    for (int i = 0; i < 8; ++i)
        value[i] = gelu(value[i]) * (bits[i / 4][i % 4] >= threshold ? scale : 0);
    out[at] = __builtin_convertvector(value + __builtin_convertvector(residual[at], Float8), BFloat8);
}
#endif
