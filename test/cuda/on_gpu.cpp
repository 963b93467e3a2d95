// roller inside a CUDA program, and on real memory. These need the GPU, and do nothing elsewhere.
#include "support/catch.hpp"
#include "support/device.hpp"

#include <roller/roller.hpp>

#include <dlfcn.h>

using namespace roller;
using namespace roller::test;

namespace {

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
    INFO(name);
    void* function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
    REQUIRE(function != nullptr);
    REQUIRE(reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0);
}

} // namespace

TEST_CASE("Launches keep their order on the user's stream, and in a captured graph", "[gpu][cuda]") {
    if (defaultDevice()->target() != Target::Sm90)
        return;
    void *context = nullptr, *stream = nullptr, *sums = nullptr;
    constexpr size_t side = 128, depth = 4096, bytes = side * side * sizeof(float);
    call("cuDevicePrimaryCtxRetain", &context, 0);
    call("cuCtxPushCurrent_v2", context);
    call("cuStreamCreate", &stream, 1U);
    call("cuMemAlloc_v2", &sums, bytes);
    call("cuMemsetD8Async", sums, uint8_t{0}, bytes, stream);

    // Each launch adds `depth` to every sum in place, in two kernels that share a workspace.
    const kernels::Gemm gemm = kernels::gemm({.typeOut = DataType::Float, .alpha = false});
    const auto ones = make_shared_device<uint16_t>(side * depth, 0x3C00);
    CommandArguments arguments = gemm.command->createArguments();
    arguments.setTensor(gemm.a, {DataType::Half, {side, depth}}, ones.get());
    arguments.setTensor(gemm.b, {DataType::Half, {depth, side}}, ones.get());
    for (Operations::OperationTag tag : {gemm.c, gemm.d})
        arguments.setTensor(tag, {DataType::Float, {side, side}}, sums);
    arguments.setScalar(gemm.beta, 1);
    CommandKernel kernel(gemm.command);
    kernel.setCommandParameters(CommandParameters{.split = Split::SplitK});
    const auto launch = [&](std::optional<Workspace> workspace) {
        for (int count = 0; count < 100; ++count)
            kernel.launchKernel(arguments, stream, workspace);
    };
    launch({});

    const size_t needed = kernel.workspaceBytes(arguments);
    const std::shared_ptr<void> workspace = defaultDevice()->allocate(needed);
    void *graph = nullptr, *replay = nullptr, *current = nullptr;
    call("cuStreamBeginCapture_v2", stream, 0);
    launch(Workspace{workspace.get(), needed});
    defaultDevice()->allocate(1);
    CHECK_THROWS_WITH(defaultDevice()->synchronize(stream), ContainsSubstring("being captured"));
    call("cuStreamEndCapture", stream, &graph);
    call("cuGraphInstantiateWithFlags", &replay, graph, 0ULL);
    for (int count = 0; count < 2; ++count)
        call("cuGraphLaunch", replay, stream);
    defaultDevice()->synchronize(stream);

    std::vector<float> values(side * side);
    defaultDevice()->copyToHost(values.data(), sums, bytes);
    CHECK((values == std::vector<float>(side * side, 300 * depth)));
    call("cuCtxPopCurrent_v2", &current);
    CHECK(current == context);
}

TEST_CASE("Misaligned rows past 4 GiB are read and written", "[gpu][cuda]") {
    Device& device = *defaultDevice();
    if (device.target() != Target::Sm90)
        return;
    constexpr size_t rows = 70001, columns = 65539;
    const TensorDescriptor layout(DataType::UInt8, {rows, columns});
    const std::shared_ptr<void> memory = device.allocate(rows * columns);
    // In place: first x = row + 3 * column, and then x = 5 * x + column.
    for (bool isFirst : {true, false}) {
        CommandBuilder build;
        const CommandValue x = build.input("x", DataType::UInt8, 2), column = index(x, 1);
        const auto y = build.output(
            "y", DataType::UInt8, isFirst ? index(x, 0) + 3 * column : 5 * cast(x, DataType::Int64) + column);
        CommandArguments arguments = build.command()->createArguments();
        arguments.setTensor(x, layout, memory.get());
        arguments.setTensor(y, layout, memory.get());
        CommandKernel(build.command()).launchKernel(arguments);
    }
    for (size_t row : {size_t{0}, (size_t{1} << 31) / columns, (size_t{1} << 32) / columns, rows - 1}) {
        std::vector<uint8_t> values(columns), expected(columns);
        device.copyToHost(values.data(), static_cast<uint8_t*>(memory.get()) + row * columns, columns);
        for (size_t column = 0; column < columns; ++column)
            expected[column] = static_cast<uint8_t>(5 * row + 16 * column);
        CHECK((values == expected));
    }
}
