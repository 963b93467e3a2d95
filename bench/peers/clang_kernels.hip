// HIP kernels for the jobs that roller is compared on, with the arguments of Triton's.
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

#elif defined(PEER_product)
// out[m, n] = x[m, k] · w[n, k]ᵀ for 16-bit types and whole tiles. The next step's loads are in registers
// while this step's are multiplied out of swizzled LDS.
using Element = ELEMENT;
using Chunk = Vector<Element, 8>;
constexpr int threads = 64 * WAVES, chunks = TILE_K / 8;
constexpr int waveRows = WAVES >= 4 ? 2 : 1, waveColumns = WAVES / waveRows;
constexpr int rowSteps = TILE_M / waveRows / 16, columnSteps = TILE_N / waveColumns / 16;
static_assert(rowSteps > 0 && columnSteps > 0 && TILE_K % 32 == 0 && threads % chunks == 0);

DEVICE Float4 multiply(Half8 a, Half8 b, Float4 sum) {
#ifdef __gfx950__
    return __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, sum, 0, 0, 0);
#else
    sum = __builtin_amdgcn_mfma_f32_16x16x16f16(a.lo, b.lo, sum, 0, 0, 0);
    return __builtin_amdgcn_mfma_f32_16x16x16f16(a.hi, b.hi, sum, 0, 0, 0);
#endif
}

DEVICE Float4 multiply(BFloat8 a, BFloat8 b, Float4 sum) {
#ifdef __gfx950__
    return __builtin_amdgcn_mfma_f32_16x16x32_bf16(a, b, sum, 0, 0, 0);
#else
    const auto left = __builtin_bit_cast(Vector<short, 8>, a),
               right = __builtin_bit_cast(Vector<short, 8>, b);
    sum = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(left.lo, right.lo, sum, 0, 0, 0);
    return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(left.hi, right.hi, sum, 0, 0, 0);
#endif
}

DEVICE void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

DEVICE unsigned slot(unsigned row, unsigned chunk) {
    return row * chunks + (chunk ^ row % chunks);
}

template <int Rows>
struct Operand {
    static constexpr int count = Rows * chunks / threads;
    static_assert(count > 0);
    const Chunk* source;
    unsigned pitch;
    Chunk held[count];

    __attribute__((device, always_inline)) void load(unsigned thread) {
#pragma unroll
        for (int i = 0; i < count; ++i)
            held[i] = source[(thread / chunks + i * threads / chunks) * pitch + thread % chunks];
        source += chunks;
    }
    __attribute__((device, always_inline)) void store(Chunk* shared, unsigned thread) const {
#pragma unroll
        for (int i = 0; i < count; ++i)
            shared[slot(thread / chunks + i * threads / chunks, thread % chunks)] = held[i];
    }
};

extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads))) void
product(const Chunk* __restrict x, const Chunk* __restrict w, Element* __restrict out, unsigned m, unsigned n,
        unsigned k, unsigned ldx, unsigned ldw, unsigned ldout) {
    __attribute__((shared)) Chunk sharedX[TILE_M * chunks], sharedW[TILE_N * chunks];
    const unsigned thread = __builtin_amdgcn_workitem_id_x(), lane = thread % 64, wave = thread / 64;
    // Each L2 takes a run of tiles, which goes down bands of four.
    const unsigned tiles = m / TILE_M * (n / TILE_N), id = __builtin_amdgcn_workgroup_id_x();
    const unsigned tile =
        id % CACHES * (tiles / CACHES) + __builtin_elementwise_min(id % CACHES, tiles % CACHES) + id / CACHES;
    const unsigned band = tile / (4 * (n / TILE_N)), within = tile % (4 * (n / TILE_N));
    const unsigned height = __builtin_elementwise_min(m / TILE_M - 4 * band, 4U);
    const unsigned firstRow = (4 * band + within % height) * TILE_M, firstColumn = within / height * TILE_N;
    const unsigned row = wave / waveColumns * 16 * rowSteps, column = wave % waveColumns * 16 * columnSteps;

    Operand<TILE_M> left{x + firstRow * (ldx / 8), ldx / 8};
    Operand<TILE_N> right{w + firstColumn * (ldw / 8), ldw / 8};
    Float4 sums[rowSteps][columnSteps]{};
    const auto step = [&](bool loadsNext) __attribute__((always_inline)) {
        left.store(sharedX, thread);
        right.store(sharedW, thread);
        barrier();
        if (loadsNext) {
            left.load(thread);
            right.load(thread);
        }
#pragma unroll
        for (int slice = 0; slice < chunks; slice += 4)
#pragma unroll
            for (int i = 0; i < rowSteps; ++i)
#pragma unroll
                for (int j = 0; j < columnSteps; ++j)
                    sums[i][j] =
                        multiply(sharedW[slot(column + 16 * j + lane % 16, slice + lane / 16)],
                                 sharedX[slot(row + 16 * i + lane % 16, slice + lane / 16)], sums[i][j]);
        barrier();
    };
    left.load(thread);
    right.load(thread);
    for (unsigned depth = TILE_K; depth < k; depth += TILE_K)
        step(true);
    step(false);

    using Run = Vector<Element, 4>;
    out += (firstRow + row + lane % 16) * ldout + firstColumn + column + lane / 16 * 4;
#pragma unroll
    for (int i = 0; i < rowSteps; ++i)
#pragma unroll
        for (int j = 0; j < columnSteps; ++j)
            *reinterpret_cast<Run*>(out + 16 * i * ldout + 16 * j) = __builtin_convertvector(sums[i][j], Run);
}
#endif
