// What can be checked of sm_90 with no GPU: the choice of device, which variant serves which pointers, and
// what ptxas makes of the PTX. On the GPU, the [gpu] tests of the other folders check the results.
#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/random_command.hpp"
#include "support/seeds.hpp"

#include <roller/roller.hpp>

#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>

using namespace roller;
using namespace roller::test;
using enum DataType;

namespace {

bool havePtxas() {
    if (std::string_view(ROLLER_PTXAS).empty())
        std::cout << "Skipped, since ptxas is not installed.\n";
    return !std::string_view(ROLLER_PTXAS).empty();
}

/// What ptxas says of a file that it accepts.
std::string assemble(const std::string& file, const std::string& level) {
    const ProgramResult result =
        runProgram({ROLLER_PTXAS, "-v", level, "-arch=sm_90a", file, "-o", file + ".cubin"});
    INFO(result.err);
    CHECK(result.status == 0);
    return result.err;
}

/// The command, on a machine whose only GPU is the stand-in.
ProgramResult runCommand(const std::string& line, const std::string& wish = "",
                         const std::string& capability = "90") {
    std::vector<std::string> words{"env", std::string("LD_LIBRARY_PATH=") + ROLLER_STAND_IN_FOLDER,
                                   "ROLLER_DEVICE=" + wish, "CUDA_STAND_IN_CAPABILITY=" + capability,
                                   ROLLER_COMMAND};
    std::istringstream stream(line);
    words.insert(words.end(), std::istream_iterator<std::string>(stream), {});
    return runProgram(words);
}

} // namespace

TEST_CASE("An sm_90 GPU comes before the simulator, and no other NVIDIA GPU does", "[cuda]") {
    const std::string run = "run add --n 64";
    for (const char* wish : {"", "CUDA"})
        CHECK_THAT(runCommand(run, wish).out, ContainsSubstring("Stand-in (sm_90, CUDA device 0)"));
    CHECK_THAT(runCommand(run, "sim").out, ContainsSubstring("gfx942 simulator"));
    CHECK_THAT(runCommand(run, "", "86").out, ContainsSubstring("gfx942 simulator"));
    CHECK_THAT(runCommand(run + " --target gfx950").out, ContainsSubstring("gfx950 simulator"));

    CHECK_THAT(runCommand(run, "cuda", "86").err, ContainsSubstring("is an sm_86"));
    CHECK_THAT(runCommand(run + " --target SM90", "", "86").err, ContainsSubstring("is an sm_86"));
    CHECK_THAT(runCommand(run + " --target gfx950", "cuda").err, ContainsSubstring("is not a gfx950"));
    CHECK_THAT(runCommand(run + " --target sm_90a", "sim").err, ContainsSubstring("sm_90 has no simulator"));
}

TEST_CASE("A pointer's alignment changes the accesses, and never the plan", "[cuda]") {
    const kernels::Gemm gemm = kernels::gemm({.alpha = false, .beta = false});
    for (Target target : {Target::Sm90, Target::Gfx942}) {
        CommandKernel kernel(gemm.command, "a name // with \"anything\"\n in it");
        kernel.setContext(Context(target));
        const auto compiledAt = [&](uintptr_t offset) {
            CommandArguments arguments = gemm.command->createArguments();
            uintptr_t address = offset;
            for (Operations::OperationTag tag : {gemm.a, gemm.b, gemm.d})
                arguments.setTensor(tag, {Half, {1024, 1024}}, std::bit_cast<void*>(address += 1 << 24));
            return kernel.prepare(arguments);
        };
        if (target != Target::Sm90) {
            kernel = CommandKernel(gemm.command);
            kernel.setContext(Context(target));
            CHECK(compiledAt(2).codeObject().data() == compiledAt(0).codeObject().data());
            continue;
        }
        CHECK_THAT(compiledAt(0).assembly(),
                   ContainsSubstring("cp.async.cg") &&
                       ContainsSubstring(".entry roller_a_name____with__anything___in_it("));
        CHECK_THAT(compiledAt(2).assembly(),
                   !ContainsSubstring("cp.async.cg") && !ContainsSubstring("global.v4"));
        CHECK(compiledAt(32).codeObject().data() == compiledAt(0).codeObject().data());
        CHECK(compiledAt(2).plan() == compiledAt(0).plan());
    }
}

TEST_CASE("A reduction that overwrites short rows has read them all before it stores one", "[cuda]") {
    const RandomCommand job =
        randomCommand(5399, {.maxElements = 1000, .maxSteps = 6, .reductionsAndViews = true});
    REQUIRE_THAT(job.toString(), ContainsSubstring("Max axis 0") && ContainsSubstring("T_Store(%11, %0)"));
    const std::array addresses{std::bit_cast<void*>(uintptr_t{1} << 32)};
    CommandKernel kernel(job.command);
    kernel.setContext(Context(Target::Sm90));
    const std::string text(kernel.prepare(job.argumentsAt(addresses)).assembly());
    // The first label parts the code for whole tiles from that for the edge.
    const size_t edge = text.find("$L0:");
    for (const std::string& branch : {text.substr(0, edge), text.substr(edge)}) {
        REQUIRE_THAT(branch, ContainsSubstring("st.global"));
        CHECK(branch.rfind("ld.global") < branch.find("st.global"));
    }
}

TEST_CASE("ptxas accepts random Commands", "[cuda][property]") {
    if (!havePtxas())
        return;
    const TemporaryFolder folder;
    for (uint64_t seed : propertySeeds(30)) {
        const RandomCommand job = randomCommand(seed, {.maxSteps = 6});
        std::vector<void*> addresses;
        for (uintptr_t number = 1; number <= job.buffers.size(); ++number)
            addresses.push_back(std::bit_cast<void*>(number << 32));
        CommandKernel kernel(job.command);
        kernel.setContext(Context(Target::Sm90, {.validate = true}));
        INFO("seed " << seed);
        std::ofstream(folder / "k.ptx")
            << (seed % 4 == 0 ? kernel.generateKernel() : kernel.prepare(job.argumentsAt(addresses)))
                   .assembly();
        assemble(folder / "k.ptx", "-O0");
    }
}

TEST_CASE("ptxas neither spills the default plans nor waits after each multiply", "[cuda]") {
    const std::string large = "gemm --m 4096 --n 4096 --k 4096 --type ";
    const TemporaryFolder folder;
    for (const auto& [job, instruction] : std::vector<std::pair<std::string, std::string>>{
             {large + "bf16", "m64n256k16"},
             {large + "f16 --layout NT --epilogue bias,gelu", "wgmma"},
             {large + "i8", "wgmma"},
             {large + "e4m3", "wgmma"},
             {large + "f64", "mma.sync"},
             {large + "f32", "fma.rn.f32"},
             {"gemm --m 4097 --n 4095 --k 4099 --type bf16", "wgmma"},
             {"gemm --m 256 --n 256 --k 8192 --type bf16 --split splitk", "_final"},
             {"gemm --m 4096 --n 1 --k 4096 --type bf16", "mma.sync"},
             {"softmax --m 16384 --n 4096 --type bf16", "shfl.sync.bfly"},
             {"conv --batch 64 --c 256 --k 256 --pad 1", "cp.async.cg"},
             {"attention --heads 32 --seq 4096 --dim 64 --causal", "wgmma"}}) {
        INFO(job);
        const ProgramResult result = runCommand("compile " + job + " -o " + folder / "k.ptx");
        REQUIRE(result.err.empty());
        CHECK(readText(folder / "k.ptx").find(instruction) != std::string::npos);
        if (havePtxas())
            CHECK_THAT(assemble(folder / "k.ptx", "-O3"),
                       ContainsSubstring(" 0 bytes spill stores") && !ContainsSubstring("serialized"));
    }
}
