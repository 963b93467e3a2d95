// The fuzzer's starting point: a loop, a call, a relocation, LDS, a load to LDS and an MFMA.
typedef float Float4 __attribute__((ext_vector_type(4)));

constant float table[] = {3, 1, 4, 1};
constant float* global entry = &table[2];

__attribute__((noinline)) static float root(float x) {
    return __builtin_sqrtf(x);
}

kernel void seed(global Float4* out, global float* in, int n) {
    local float tile[64];
    const int lane = __builtin_amdgcn_workitem_id_x();
    Float4 sum = root(*entry);
    for (int i = 0; i < n; ++i) {
        __builtin_amdgcn_global_load_lds(in + i * 64 + lane, tile, 4, 0, 0);
        __builtin_amdgcn_s_barrier();
        sum = __builtin_amdgcn_mfma_f32_16x16x4f32(tile[lane ^ 1], in[lane], sum, 0, 0, 0);
    }
    out[lane] = sum;
}
