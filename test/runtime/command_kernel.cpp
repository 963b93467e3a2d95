#include "support/catch.hpp"
#include "support/device.hpp"
#include "support/harness.hpp"

#include <roller/roller.hpp>

#include <atomic>
#include <thread>

using namespace roller;
using namespace roller::test;
using enum DataType;
using KernelGraph::CoordinateGraph::MacroTile;

namespace {

/// Arguments for compiling only: nothing is at these addresses.
CommandArguments argumentsOf(const kernels::Gemm& gemm, int64_t m, int64_t n, int64_t k) {
    static std::array<std::byte, 1> anchor alignas(16);
    const auto at = [](int64_t number) { return anchor.data() + (number << 36); };
    CommandArguments arguments = gemm.command->createArguments();
    arguments.setTensor(gemm.a, at(1), {m, k});
    arguments.setTensor(gemm.b, at(2), {k, n}, {1, k});
    arguments.setTensor(gemm.d, at(3), {m, n});
    return arguments;
}

const kernels::GemmOptions plainProduct{.alpha = false, .beta = false};

template <class ErrorType>
std::string refusalOf(auto&& request) {
    try {
        request();
    } catch (const ErrorType& error) {
        return error.what();
    }
    return "nothing was refused";
}

} // namespace

TEST_CASE("Impossible parameters are refused with their cause", "[errors]") {
    const kernels::Gemm gemm = kernels::gemm(plainProduct);
    const auto refusal = [&](const CommandParameters& parameters) {
        CommandKernel kernel(gemm.command);
        kernel.setContext(Context(Target::Gfx942));
        kernel.setCommandParameters(parameters);
        return refusalOf<ParameterError>([&] { kernel.prepare(argumentsOf(gemm, 4096, 4096, 4096)); });
    };
    CHECK_THAT(refusal({.tile = {{100, 64, 64}}}), ContainsSubstring("T_Mul") &&
                                                       ContainsSubstring("100x64x64") &&
                                                       ContainsSubstring("16x16x16, 32x32x8"));
    CHECK_THAT(refusal({.tile = {{0, 64, 64}}}), ContainsSubstring("tile size of 0"));
    CHECK_THAT(refusal({.tile = {{256, 256, 128}}}),
               ContainsSubstring("131072 bytes of LDS") && ContainsSubstring("65536 for A tile"));
    CHECK_THAT(refusal({.tile = {{256, 256, 32}}, .waves = 2}),
               ContainsSubstring("512 accumulator registers") && ContainsSubstring("Carry"));
    CHECK_THAT(refusal({.tile = {{4096, 4096, 64}}}), ContainsSubstring("65536 elements"));
    CHECK_THAT(refusal({.waves = 17}), ContainsSubstring("1088 threads") && ContainsSubstring("1024"));
    CHECK_THAT(refusal({.matrixInstruction = {{16, 16, 5}}}), ContainsSubstring("instruction 16x16x5"));
    CHECK_THAT(refusal({.pipelineDepth = 7}), ContainsSubstring("1, 2 or 3"));
    CHECK_THAT(refusal({.splitParts = 100, .split = Split::SplitK}), ContainsSubstring("from 2 to 64"));
    CHECK_THAT(
        refusal({.macroTiles = {{Operations::OperationTag(99), MacroTile({16, 16}, LayoutType::MATRIX_A)}}}),
        ContainsSubstring("tag 99"));
    CHECK_THAT(refusal({.macroTiles = {{gemm.a, MacroTile({16, 16, 16}, LayoutType::MATRIX_A)}}}),
               ContainsSubstring("rank 2"));
    CHECK_THAT(refusal({.macroTiles = {{gemm.a, MacroTile({64, 16}, LayoutType::MATRIX_A)},
                                       {gemm.b, MacroTile({32, 64}, LayoutType::MATRIX_B)}}}),
               ContainsSubstring("gives 32 along an axis whose tile is already 16"));
}

TEST_CASE("MacroTiles give a product its tile, instruction and paths", "[gemm]") {
    const kernels::Gemm gemm = kernels::gemm(plainProduct);
    CommandParameters parameters;
    parameters.setDimensionInfo(gemm.a,
                                MacroTile({64, 32}, LayoutType::MATRIX_A, {32, 32, 8, 1}, MemoryType::WAVE));
    parameters.setDimensionInfo(
        gemm.b, MacroTile({32, 128}, LayoutType::MATRIX_B, {32, 32, 8, 1}, MemoryType::WAVE_LDS));
    parameters.setManualWorkgroupSize({128, 2, 1});
    const CompiledKernel kernel =
        Harness(Target::Gfx942).compile(*gemm.command, argumentsOf(gemm, 4096, 4096, 512), parameters);
    CHECK(kernel.plan() == "tile m=64 n=128 k=32, 256 threads");
    CHECK_THAT(kernel.assembly(), ContainsSubstring("32x32x8") && ContainsSubstring("StoreLDS B") &&
                                      !ContainsSubstring("StoreLDS A"));
}

TEST_CASE("A bad request launches nothing", "[errors]") {
    const auto simulator = makeSimulator(Target::Gfx950);
    const kernels::Gemm gemm = kernels::gemm(plainProduct);
    CommandKernel kernel(gemm.command);
    kernel.setContext(Context(simulator));
    CommandArguments arguments = argumentsOf(gemm, 64, 64, 4096);

    CHECK_THAT(refusalOf<ArgumentError>([&] { kernel.launchKernel(gemm.command->createArguments()); }),
               ContainsSubstring("is not set"));
    kernel.setCommandParameters({.split = Split::SplitK});
    const size_t needed = kernel.workspaceBytes(arguments);
    const auto memory = simulator->allocate(needed);
    CHECK_THAT(refusalOf<ArgumentError>(
                   [&] { kernel.launchKernel(arguments, nullptr, Workspace{memory.get(), needed - 1}); }),
               ContainsSubstring("needs " + std::to_string(needed)));
    arguments.setTensor(gemm.d, memory.get(), {64, 64});
    CHECK_THAT(refusalOf<ArgumentError>(
                   [&] { kernel.launchKernel(arguments, nullptr, Workspace{memory.get(), needed}); }),
               ContainsSubstring("overlaps tensor 'D'"));
    arguments.setArgument(gemm.b, ArgumentType::Size, 0, 4095);
    CHECK_THAT(refusalOf<ArgumentError>([&] { kernel.launchKernel(arguments); }),
               ContainsSubstring("4095") && ContainsSubstring("4096"));
    CHECK(simulator->counters().launches == 0);

    kernel.setContext(Context(defaultDevice()->target() == Target::Gfx90a ? Target::Gfx942 : Target::Gfx90a));
    CHECK_THAT(refusalOf<TargetError>([&] { kernel.launchKernel(argumentsOf(gemm, 1, 1, 1)); }),
               ContainsSubstring("deviceFor"));
    CHECK_THAT(refusalOf<TargetError>([] { parseTarget("gfx1103"); }),
               ContainsSubstring("'gfx1103'") && ContainsSubstring("gfx90a, gfx942, gfx950"));
    CHECK_THAT(refusalOf<CommandError>([] { CommandKernel(Command()).generateKernel(); }),
               ContainsSubstring("stores nothing"));
}

TEST_CASE("Arguments of one class share a variant, whatever came before", "[variants]") {
    const kernels::Gemm gemm = kernels::gemm(plainProduct);
    const auto fresh = [&] {
        CommandKernel kernel(gemm.command);
        kernel.setContext(Context(Target::Gfx942));
        kernel.setCommandParameters({.tile = {{64, 64, 64}}, .split = Split::None});
        return kernel;
    };
    CommandKernel kernel = fresh();
    const CompiledKernel odd = kernel.prepare(argumentsOf(gemm, 1001, 333, 777));
    const CompiledKernel whole = kernel.prepare(argumentsOf(gemm, 1024, 512, 512));
    CHECK(kernel.prepare(argumentsOf(gemm, 77, 5003, 901)).codeObject().data() == odd.codeObject().data());
    CHECK(kernel.prepare(argumentsOf(gemm, 4096, 768, 1024)).codeObject().data() ==
          whole.codeObject().data());
    CHECK(whole.codeObject().size() < odd.codeObject().size());
    CHECK(std::ranges::equal(fresh().prepare(argumentsOf(gemm, 2048, 768, 768)).codeObject(),
                             whole.codeObject()));

    // More classes than are kept.
    for (int64_t m : {1, 5, 8, 33, 40, 96})
        for (int64_t n : {1, 5, 8, 33})
            for (int64_t k : {1, 5, 33})
                kernel.prepare(argumentsOf(gemm, m, n, k));
    const CompiledKernel again = kernel.prepare(argumentsOf(gemm, 1001, 333, 777));
    CHECK(again.codeObject().data() != odd.codeObject().data());
    CHECK(std::ranges::equal(again.codeObject(), odd.codeObject()));
}

TEST_CASE("Sixteen threads compile and launch one CommandKernel at once", "[gpu][threads]") {
    const kernels::Add add = kernels::add(Int32);
    CommandKernel kernel(add.command);
    std::atomic<int> right = 0;
    {
        std::vector<std::jthread> threads;
        threads.reserve(16);
        for (int number = 0; number < 16; ++number)
            threads.emplace_back([&, number] {
                for (size_t size : {1000 + number, 8 * number + 1, 4096}) {
                    const auto a = make_shared_device<int32_t>(size, number),
                               sum = make_shared_device<int32_t>(size);
                    CommandArguments arguments = add.command->createArguments();
                    arguments.setTensor(add.a, a.get(), {size});
                    arguments.setTensor(add.b, a.get(), {size});
                    arguments.setTensor(add.sum, sum.get(), {size});
                    kernel.launchKernel(arguments);
                    right += download(sum, size) == std::vector<int32_t>(size, 2 * number) ? 1 : 0;
                }
            });
    }
    CHECK(right == 16 * 3);
}
