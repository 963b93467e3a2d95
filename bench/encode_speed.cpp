// Times the encoder, the code-object writer and the static checker on a GEMM-like instruction mix, in CPU
// time.
#include "isa/code_object.hpp"
#include "isa/decode.hpp"
#include "isa/encode.hpp"
#include "isa/operands.hpp"

#include <roller/check.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

using namespace roller;
using namespace roller::isa;
using enum Opcode;

namespace {

Kernel kernelOf(uint32_t groups) {
    Kernel kernel{.name = "mix", .vgprCount = 256, .agprCount = 256, .sgprCount = 32};
    for (uint32_t offset = 0; offset < 80; offset += 8)
        kernel.arguments.push_back({fmt::format("argument{}", offset), offset, 8});
    for (uint32_t group = 0; group < groups; ++group) {
        const Operand sum = agpr(group % 64 * 4, 4), other = agpr((group + 32) % 64 * 4, 4);
        kernel.code.insert(
            kernel.code.end(),
            {{v_mfma_f32_16x16x16_f16, {}, {sum}, {vgpr(0, 2), vgpr(2, 2), sum}},
             {ds_read_b128, {}, {vgpr(16, 4)}, {vgpr(8)}, {.offset = 512}},
             {buffer_load_dwordx4, {}, {vgpr(20, 4)}, {vgpr(9), sgpr(8, 4), sgpr(12)}, {.offen = true}},
             {v_mfma_f32_16x16x16_f16, {}, {other}, {vgpr(4, 2), vgpr(6, 2), other}},
             {s_add_u32, {}, {sgpr(12)}, {sgpr(12), constant(128)}},
             {v_add_u32, {}, {vgpr(10)}, {constant(group), vgpr(11)}},
             {v_fma_f32, {}, {vgpr(12)}, {sgpr(13), vgpr(13), vgpr(14)}},
             {v_cvt_f16_f32, {}, {vgpr(15)}, {vgpr(12)}},
             {v_cndmask_b32, {}, {vgpr(24)}, {constant(0), vgpr(15), sgpr(14, 2)}},
             {s_waitcnt, {}, {}, {}, {.offset = waitImmediate({.vm = 0, .lgkm = 0})}}});
    }
    kernel.code.push_back({s_endpgm});
    return kernel;
}

/// The least of 50 runs.
double microseconds(auto&& work) {
    std::clock_t least = CLOCKS_PER_SEC * 1000;
    for (int run = 0; run < 50; ++run) {
        const std::clock_t start = std::clock();
        work();
        least = std::min(least, std::clock() - start);
    }
    return 1e6 * static_cast<double>(least) / CLOCKS_PER_SEC;
}

} // namespace

int main() try {
    constexpr Target target = Target::Gfx942;
    const std::vector large{kernelOf(1000)}, small{kernelOf(1)};
    const std::vector<uint8_t> bytes = writeCodeObject(large, target);
    const CodeObject object = readCodeObject(bytes);
    const auto show = [](const char* what, double time) { fmt::print("{:<40}{:>8.0f} us\n", what, time); };
    show("encode 10,000 instructions", microseconds([&] { encode(large[0].code, target); }));
    show("write their code object, encoding too", microseconds([&] { writeCodeObject(large, target); }));
    show("write a code object of 10", microseconds([&] { writeCodeObject(small, target); }));
    show("decode 10,000", microseconds([&] { decodeAll(object.code(object.kernels[0]), target); }));
    show("check 10,000", microseconds([&] { checkCodeObject(std::as_bytes(std::span(bytes))); }));
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
}
