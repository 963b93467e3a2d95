// clang's kernels raise no false alarm, and do raise one when a wait is weakened.
#include "isa/decode.hpp"
#include "isa/encode.hpp"
#include "isa/operands.hpp"
#include "isa/print.hpp"
#include "sim/check/flow_graph.hpp"
#include "sim/check/wait_counts.hpp"
#include "sim/check/wait_states.hpp"
#include "snippets.hpp"
#include "support/catch.hpp"
#include "support/llvm.hpp"

#include <algorithm>
#include <cstring>

using namespace roller;

namespace {

const std::string source = R"(
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256))) void
#define DEVICE static __attribute__((device))
#define SHARED static __attribute__((shared))
#define LANE __builtin_amdgcn_workitem_id_x()
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
using Half4 = Vector<_Float16, 4>;
using Half2 = Vector<_Float16, 2>;
using Float4 = Vector<float, 4>;

DEVICE void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL attention(const Half4* q, const Half4* k, Vector<float, 16>* out, int n) {
    SHARED Half4 tile[256];
    Vector<float, 16> sum = 0;
    for (int i = 0; i < n; ++i) {
        tile[LANE] = k[i * 256 + LANE];
        barrier();
        Float4 score = __builtin_amdgcn_mfma_f32_16x16x16f16(q[LANE], tile[LANE ^ 1], Float4{}, 0, 0, 0);
        score = __builtin_amdgcn_mfma_f32_16x16x16f16(q[LANE + 256], tile[LANE ^ 2], score, 0, 0, 0);
        const Half4 weight = __builtin_convertvector(__builtin_elementwise_exp2(score), Half4);
        sum = __builtin_amdgcn_mfma_f32_32x32x8f16(weight, tile[LANE ^ 3], sum * score.x, 0, 0, 0);
        barrier();
    }
    out[LANE] = sum;
}

KERNEL wide(const double* a, Vector<double, 4>* c, Float4* d) {
    c[LANE] = __builtin_amdgcn_mfma_f64_16x16x4f64(a[LANE], 1 / a[LANE + 64], c[LANE], 0, 0, 0);
    d[LANE] = __builtin_amdgcn_mfma_f32_16x16x4f32(d[LANE].x, d[LANE].y, d[LANE + 64], 0, 0, 0) + 1;
}

KERNEL lanes(float* x, const Half2* h, const long* index, int* count) {
    float value = __builtin_amdgcn_fdot2(h[LANE], h[LANE + 1] * h[LANE + 2], x[LANE], false) / x[0];
    value += __builtin_amdgcn_update_dpp(0.0f, value, 0x111, 15, 15, false);
    value += __builtin_amdgcn_update_dpp(0.0f, value, 0x142, 10, 15, false);
    const int chosen = __builtin_amdgcn_readlane(__builtin_bit_cast(int, value), __builtin_amdgcn_readfirstlane(index[LANE]));
    for (long i = index[LANE] / index[1]; i > 0; i = index[i])
        if (x[chosen + i] > __builtin_sqrtf(value))
            x[__scoped_atomic_fetch_add(count, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)] = value;
}

DEVICE __attribute__((noinline)) float look(const float* table, int i) { return table[i] + table[i / 3]; }

KERNEL calls(float* x, const int* index) {
    float table[300];
    for (int i = 0; i < index[0]; ++i)
        table[i] = x[i + LANE];
    x[LANE] = look(table, index[LANE]) * look(x, index[1]);
}

KERNEL direct(float* x, int n) {
    SHARED float tile[256];
    __builtin_amdgcn_global_load_lds(x + LANE, tile + __builtin_amdgcn_readfirstlane(LANE), 4, 0, 0);
    __builtin_amdgcn_s_waitcnt(0x0F70); // vmcnt(0), which clang leaves to the programmer
    x[LANE] = tile[LANE ^ n];
}

#ifndef __gfx90a__
KERNEL narrow(const Float4* x, int* out) {
    const Float4 value = x[LANE];
    const int low = __builtin_amdgcn_cvt_pk_fp8_f32(value.x, value.y, 0, false);
    out[LANE] = __builtin_amdgcn_cvt_pk_fp8_f32(value.z, value.w, low, true) ^ 1;
}
#endif

#ifdef __gfx950__
KERNEL scaled(const Vector<int, 8>* a, Float4* c, unsigned* out) {
    const Float4 d = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(a[LANE], a[LANE + 64], c[LANE], 0, 4, 1, LANE, 2, LANE + 1);
    const auto swapped = __builtin_amdgcn_permlane32_swap(unsigned(d.x), unsigned(d.y), false, false);
    out[LANE] = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(swapped[0], d.z, d.w, swapped[1], 1) + 1;
}
#endif
)";

/// The instruction with one wait state fewer, or with each count one higher.
std::vector<isa::Instruction> weakened(const isa::Instruction& instruction) {
    std::vector<isa::Instruction> mutants;
    const int32_t immediate = instruction.modifiers.offset;
    const auto add = [&](int32_t weaker) {
        mutants.push_back({.opcode = instruction.opcode, .modifiers = {.offset = weaker}});
    };
    if (instruction.opcode == isa::Opcode::s_nop && immediate > 0)
        add(immediate - 1);
    for (uint32_t isa::WaitCounts::* counter : {&isa::WaitCounts::vm, &isa::WaitCounts::lgkm}) {
        isa::WaitCounts counts = isa::waitCounts(immediate);
        if (instruction.opcode == isa::Opcode::s_waitcnt && (counts.*counter)++ != isa::WaitCounts{}.*counter)
            add(isa::waitImmediate(counts));
    }
    return mutants;
}

size_t alarmsIn(const isa::CodeObject& object, const isa::KernelInfo& kernel) {
    const sim::FlowGraph graph(object, kernel);
    const auto hazards = sim::findHazards(graph);
    return sim::findMissingWaits(graph, kernel).size() +
           std::ranges::count(hazards, Severity::Error, &sim::Hazard::severity);
}

} // namespace

TEST_CASE("clang's kernels pass, and their weakened waits do not") {
    const Target target = GENERATE(from_range(allTargets));
    const test::Bytes bytes = test::compile(source, test::Language::Hip, target);
    const CheckReport report = test::check(bytes);
    INFO(toString(target) << '\n' << test::describe(report.findings));
    CHECK(report.passed());
    CHECK(report.count(Severity::Unknown) == 0);

    isa::CodeObject object = isa::readCodeObject(bytes);
    std::string missed;
    size_t mutants = 0;
    for (const isa::KernelInfo& kernel : object.kernels) {
        for (const isa::DecodedInstruction& decoded :
             isa::decodeAll(object.code(kernel), target, kernel.entry)) {
            const auto put = [&](const isa::Instruction& instruction) {
                std::memcpy(&object.image[decoded.address],
                            isa::encode(std::span(&instruction, 1), target).data(), 4);
            };
            for (const isa::Instruction& mutant : weakened(decoded.instruction)) {
                ++mutants;
                put(mutant);
                if (alarmsIn(object, kernel) == 0)
                    missed += kernel.name + ": " + toString(mutant, target) + " at " +
                              std::to_string(decoded.address - kernel.entry) + '\n';
                put(decoded.instruction);
            }
        }
    }
    INFO(missed);
    CHECK(missed.empty());
    CHECK(mutants > 30);
}
