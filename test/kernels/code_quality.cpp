// What the code looks like: its main loops, its bank conflicts, and that none of its waits is needless.
#include "kernels/gemm_case.hpp"

#include "support/catch.hpp"
#include "support/mutation.hpp"

#include <roller/check.hpp>
#include <roller/roller.hpp>

#include <iostream>

using namespace roller;
using namespace roller::test;
using enum DataType;

namespace {

/// The opcodes of the first loop.
std::vector<std::string> mainLoopOf(const CompiledKernel& kernel) {
    std::istringstream text(kernel.assembly());
    std::vector<std::string> opcodes;
    for (std::string line; std::getline(text, line);) {
        if (line.starts_with(".L"))
            opcodes.clear();
        std::string opcode;
        std::istringstream{line} >> opcode;
        if (line.starts_with("    ") && opcode != ";")
            opcodes.push_back(opcode);
        if (opcode == "s_cbranch_scc1")
            break;
    }
    return opcodes;
}

int countOf(const std::vector<std::string>& opcodes, std::string_view prefix) {
    return static_cast<int>(std::ranges::count_if(
        opcodes, [&](const std::string& opcode) { return opcode.starts_with(prefix); }));
}

/// A simulator whose kernels come from a given module, whatever it is asked to load.
class Substitute : public Device {
public:
    Substitute(Device& real, Module& module) : real_(real), module_(module) {}

    std::string description() const override { return real_.description(); }
    Target target() const override { return real_.target(); }
    int computeUnits() const override { return real_.computeUnits(); }
    std::shared_ptr<void> allocate(size_t bytes) override { return real_.allocate(bytes); }
    void copyToDevice(void* to, const void* from, size_t bytes) override {
        real_.copyToDevice(to, from, bytes);
    }
    void copyToHost(void* to, const void* from, size_t bytes) override { real_.copyToHost(to, from, bytes); }
    std::shared_ptr<Module> load(std::vector<std::byte>) override {
        return {std::shared_ptr<void>(), &module_};
    }
    bool isCapturing(Stream) override { return false; }
    void synchronize(Stream) override {}

private:
    Device& real_;
    Module& module_;
};

} // namespace

TEST_CASE("The largest tiles' main loops have only matrix, memory and a little scalar work", "[gemm]") {
    const Target target = GENERATE(from_range(allTargets));
    const auto simulator = makeSimulator(target);
    Harness harness(simulator);
    std::vector<GemmCase> jobs{
        {.m = 256, .n = 256, .k = 256, .parameters = {.tile = {{256, 256, 64}}, .waves = 4}},
        {.m = 300,
         .n = 257,
         .k = 251,
         .typeA = BFloat16,
         .parameters = {.tile = {{256, 256, 64}}, .waves = 4}}};
    if (target == Target::Gfx950) {
        jobs.push_back({.m = 256, .n = 256, .k = 256, .layout = "NT", .parameters = jobs[0].parameters});
        jobs.push_back({.m = 256,
                        .n = 256,
                        .k = 1024,
                        .typeA = FP4,
                        .scalesA = kernels::BlockScales{},
                        .scalesB = kernels::BlockScales{},
                        .areScalesShuffled = true,
                        .parameters = {.tile = {{256, 256, 256}}, .waves = 4}});
    }
    for (GemmCase& job : jobs) {
        INFO(toString(target) << " " << job.toString());
        job.parameters.split = Split::None;
        simulator->resetCounters();
        const std::vector<std::string> loop = mainLoopOf(check(harness, job).kernel);
        CHECK(countOf(loop, "v_mfma") >= 64);
        CHECK(countOf(loop, "v_") == countOf(loop, "v_mfma"));
        CHECK(countOf(loop, "s_nop") == 0);
        CHECK(countOf(loop, "buffer_load_dwordx4") == 16);
        CHECK(countOf(loop, "ds_write_b128") == 16);
        CHECK(simulator->counters().ldsConflictCycles == 0);
    }
}

TEST_CASE("Waves that a small tile has no room for share its depth", "[gemm]") {
    const Target target = GENERATE(from_range(allTargets));
    Harness harness(target);
    for (const MemoryType memory : {MemoryType::VGPR, MemoryType::LDS}) {
        GemmCase job{.m = 37, .n = 5, .k = 1000, .beta = 1};
        job.parameters = {
            .tile = {{16, 16, 256}}, .matrixInstruction = {{16, 16, 16}}, .waves = 4, .split = Split::None};
        job.parameters.setOperandPaths({memory}, {memory});
        const std::vector<std::string> loop = mainLoopOf(check(harness, job).kernel);
        CHECK(countOf(loop, "v_mfma") == 256 / 16 / 4);
        CHECK(countOf(loop, "s_barrier") == (memory == MemoryType::VGPR ? 0 : 2));
    }
}

TEST_CASE("Direct loads need one barrier a step at any depth", "[gemm]") {
    Harness harness(Target::Gfx950);
    GemmCase job{.m = 64, .n = 64, .k = 256, .parameters = {.tile = {{64, 64, 64}}, .split = Split::None}};
    job.parameters.setOperandPaths({MemoryType::DirectToLDS}, {MemoryType::DirectToLDS});
    job.parameters.setPipelineDepth(GENERATE(2, 3));
    CHECK(countOf(mainLoopOf(check(harness, job).kernel), "s_barrier") == 1);
}

TEST_CASE("Transposing bytes takes two permutes a register", "[gemm]") {
    Harness harness(Target::Gfx942);
    const GemmCase job{.m = 128,
                       .n = 128,
                       .k = 512,
                       .layout = "NT",
                       .typeA = Int8,
                       .parameters = {.tile = {{128, 128, 128}}, .split = Split::None}};
    constexpr int registers = 2 * 128 * 128 / 256 / 4;
    CHECK(countOf(mainLoopOf(check(harness, job).kernel), "v_perm_b32") == 2 * registers);
}

TEST_CASE("No default operand path has a bank conflict", "[gemm]") {
    const Target target = GENERATE(from_range(allTargets));
    const auto simulator = makeSimulator(target);
    Harness harness(simulator);
    for (DataType type : {Half, Float, Int8})
        for (const char* layout : {"TN", "NT"})
            for (const auto& [m, n] : {std::pair(128, 128), {64, 128}, {32, 32}, {256, 96}}) {
                GemmCase job{.m = m,
                             .n = n,
                             .k = 256,
                             .layout = layout,
                             .typeA = type,
                             .parameters = {.tile = {{m, n, 1024 / bitsOf(type)}}, .split = Split::None}};
                INFO(toString(target) << " " << job.toString());
                simulator->resetCounters();
                check(harness, job);
                CHECK(simulator->counters().ldsConflictCycles == 0);
            }
}

TEST_CASE("Weakening any wait, wait state or barrier is caught", "[gemm][mutation]") {
    const Target target = GENERATE(from_range(allTargets));
    const auto simulator = makeSimulator(target, {.checks = {.waitStateWarnings = true}, .threads = 1});
    const CommandParameters small{.tile = {{64, 64, 64}}, .split = Split::None};
    CommandParameters direct = small;
    direct.setOperandPaths({MemoryType::DirectToLDS}, {MemoryType::DirectToLDS});
    CommandParameters shallow = direct;
    direct.setPipelineDepth(3);
    shallow.setPipelineDepth(2);
    CommandParameters sharedDepth{.tile = {{16, 32, 128}}, .waves = 4, .split = Split::None};
    sharedDepth.setOperandPaths({MemoryType::VGPR}, {MemoryType::VGPR});

    int caught = 0, caughtStatically = 0;
    for (const auto& [type, isTransposed, parameters] :
         {std::tuple(Half, true, small),
          {BFloat16, false, small},
          {Half, true, direct},
          {Half, true, shallow},
          {Half, true, sharedDepth},
          {Double, true, {.tile = {{32, 32, 16}}, .split = Split::None}}}) {
        // Whole and ragged tiles, and several steps, reach every instruction.
        constexpr int m = 71, n = 71, k = 203;
        const kernels::Gemm gemm = kernels::gemm({.typeA = type});
        const std::vector<double> ones(m * k, 1), zeros(m * n, 0);
        const DeviceTensor a(*simulator, matrixLayout(type, m, k, isTransposed), ones),
            b(*simulator, matrixLayout(type, k, n, false), ones);
        const DeviceTensor c(*simulator, matrixLayout(type, m, n, false), zeros),
            d(*simulator, matrixLayout(type, m, n, false));
        CommandArguments arguments = gemm.command->createArguments();
        for (const auto& [tensor, tag] : {std::pair(&a, gemm.a), {&b, gemm.b}, {&c, gemm.c}, {&d, gemm.d}})
            tensor->bind(arguments, tag);
        arguments.setScalar(gemm.alpha, 1);
        arguments.setScalar(gemm.beta, 1);

        const CompiledKernel original = Harness(simulator).compile(*gemm.command, arguments, parameters);
        const std::span code(reinterpret_cast<const uint8_t*>(original.codeObject().data()),
                             original.codeObject().size());
        const MutationReport report = mutationTest(*simulator, code, "kernel", [&](Module& module) {
            CommandKernel kernel(gemm.command);
            kernel.setContext(Context(std::make_shared<Substitute>(*simulator, module)));
            kernel.setCommandParameters(parameters);
            kernel.launchKernel(arguments);
            return d.values() == std::vector<double>(m * n, k);
        });
        caught += report.caught();
        CAPTURE(target, type);
        // A wait that these sizes do not need must be needed on another path, which the static check follows.
        for (const Mutant& mutant : mutantsOf(code, "kernel")) {
            const auto isThis = [&](const std::string& text) {
                return std::stoull(text, nullptr, 16) == mutant.address && text.ends_with(mutant.after);
            };
            if (std::ranges::none_of(report.survivors, isThis))
                continue;
            CAPTURE(mutant.address, mutant.before);
            CHECK_FALSE(checkCodeObject(std::as_bytes(std::span(mutant.codeObject))).passed());
            ++caughtStatically;
        }
    }
    CHECK(caught > 100);
    std::cout << toString(target) << ": " << caught
              << " mutants of roller's kernels caught by running them, and " << caughtStatically
              << " by the static check\n";
}
