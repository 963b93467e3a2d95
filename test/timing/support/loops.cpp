#include "support/loops.hpp"

#include "isa/code_object.hpp"
#include "isa/decode.hpp"
#include "isa/print.hpp"
#include "support/process.hpp"
#include "support/simulation.hpp"

#include <fmt/core.h>

#include <fstream>

namespace roller::test {

Bytes codeOf(const Loop& loop, Target target) {
    const std::string text = fmt::format(R"(
        s_load_dwordx4 s[4:7], s[0:1], 0
        v_lshlrev_b32 v1, 4, v0
        v_mov_b32 v2, 0
        s_waitcnt lgkmcnt(0)
        {}
    again:
        {}
        s_sub_u32 s6, s6, 1
        s_cmp_lg_u32 s6, 0
        s_cbranch_scc1 again
        {}
        s_endpgm)",
                                         loop.before, loop.body, loop.after);
    isa::Kernel kernel{.name = "loop",
                       .arguments = {{"address", 0, 8}, {"iterations", 8, 8}},
                       .vgprCount = loop.registers,
                       .sgprCount = 32,
                       .ldsBytes = loop.ldsBytes,
                       .workgroupSize = {64 * loop.waves, 1, 1}};
    for (const isa::DecodedInstruction& decoded : isa::decodeAll(assembleInstructions(text, target), target))
        kernel.code.push_back(decoded.instruction);
    return isa::writeCodeObject({&kernel, 1}, target);
}

LaunchTime model(const Loop& loop, Target target, const TimingOptions& options) {
    constexpr uint64_t address = 1 << 20;
    return modelLaunch(*load(*makeSimulator(target), codeOf(loop, target))->kernel("loop"),
                       {{loop.workgroups, 1, 1}, {64 * loop.waves, 1, 1}},
                       packArguments(address, uint64_t{loop.iterations}), options);
}

std::string repeat(const std::string& line, int count, int first, int stride) {
    std::string text;
    for (int index = 0; index < count; ++index)
        text += fmt::format(fmt::runtime(line), first + index * stride) + "\n";
    return text;
}

Bytes clangKernels(Target target) {
    return compile("#include \"timing/kernels.hip\"", Language::Hip, target, {"-I" ROLLER_TEST_FOLDER});
}

double mcaCycles(std::span<const uint8_t> codeObject, const LoopTime& loop) {
    const isa::CodeObject object = isa::readCodeObject(codeObject);
    const TemporaryFolder folder;
    std::ofstream file(folder / "loop.s");
    const auto body =
        std::span(object.image).subspan(loop.firstAddress, loop.branchAddress - loop.firstAddress);
    for (const isa::DecodedInstruction& decoded : isa::decodeAll(body, object.target))
        file << isa::toString(decoded.instruction, object.target) << '\n';
    file.close();

    constexpr int iterations = 50;
    const ProgramResult result = runProgram(
        {"llvm-mca-22", "-mtriple=amdgcn-amd-amdhsa", fmt::format("-mcpu={}", toString(object.target)),
         fmt::format("-iterations={}", iterations), "-all-views=false", "-summary-view", folder / "loop.s"});
    const std::string_view label = "Total Cycles:";
    const size_t at = result.out.find(label);
    if (at == std::string::npos)
        throw std::runtime_error("llvm-mca-22 failed: " + result.err);
    return 4 * std::stod(result.out.substr(at + label.size())) / iterations;
}

} // namespace roller::test
