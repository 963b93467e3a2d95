// Many threads, many launches and many compiles. scripts/sanitize runs these under the sanitizers too.
#include "support/catch.hpp"
#include "support/device.hpp"
#include "support/recorder.hpp"

#include <roller/kernels.hpp>
#include <roller/saved_kernel.hpp>
#include <roller/simulator.hpp>

#include <malloc.h>

#include <algorithm>
#include <future>

using namespace roller;
using namespace roller::test;

namespace {

/// By how many bytes the heap has grown after the last `count` - `warmUp` steps. Under a sanitizer, which has
/// a heap and a leak check of its own, it is 0.
int64_t growthOver(int count, int warmUp, const std::function<void(int)>& step) {
    const auto used = [] { return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd); };
    int64_t before = 0;
    for (int number = 0; number < count; ++number) {
        if (number == warmUp)
            before = used();
        step(number);
    }
    return used() - before;
}

CommandArguments vectorsOf(const kernels::Add& add, const void* input, const void* output, int64_t size) {
    CommandArguments arguments = add.command->createArguments();
    arguments.setTensor(add.a, input, {size});
    arguments.setTensor(add.b, input, {size});
    arguments.setTensor(add.sum, output, {size});
    return arguments;
}

} // namespace

TEST_CASE("Sixteen threads compile, save and launch at once, and get the same bytes", "[threads]") {
    const std::shared_ptr<Device> device = makeSimulator(Target::Gfx942);
    const kernels::Gemm gemm = kernels::gemm({.typeA = DataType::Float, .alpha = false, .beta = false});
    const auto fresh = [&] {
        CommandKernel kernel(gemm.command);
        kernel.setContext(Context(device));
        return kernel;
    };
    CommandKernel shared = fresh();
    const std::vector<std::byte> file = fresh().saveToBytes();
    const SavedKernel saved(file, device);

    const auto work = [&](size_t number) {
        bool isRight = fresh().saveToBytes() == file;
        // Together these are more classes than a CommandKernel keeps, and some split their sums.
        for (const size_t k : {1, 5, 8, 33, 40, 96, 2048}) {
            const size_t m = std::array{1, 5, 8, 33}[number % 4], n = std::array{1, 5, 8, 33}[number / 4];
            const auto ones = make_shared_device(std::vector(33 * k, 1.0F), *device);
            const auto d = make_shared_device(std::vector(m * n, 0.0F), *device);
            CommandArguments arguments = gemm.command->createArguments();
            arguments.setTensor(gemm.a, ones.get(), {m, k});
            arguments.setTensor(gemm.b, ones.get(), {k, n});
            arguments.setTensor(gemm.d, d.get(), {m, n});
            k == 40 ? saved.launchKernel(arguments) : shared.launchKernel(arguments);
            isRight = isRight && download(d, m * n, *device) == std::vector(m * n, static_cast<float>(k));
        }
        return isRight;
    };
    std::vector<std::future<bool>> threads(16);
    for (size_t number = 0; number < threads.size(); ++number)
        threads[number] = std::async(std::launch::async, work, number);
    for (std::future<bool>& thread : threads)
        CHECK(thread.get());
}

TEST_CASE("100,000 launches keep no memory", "[leaks]") {
    const std::shared_ptr<Device> device = makeSimulator(Target::Gfx942);
    const kernels::Add add = kernels::add(DataType::Int32);
    const auto input = make_shared_device(std::vector(8, 21), *device),
               sum = make_shared_device(std::vector(8, 0), *device);
    CommandKernel kernel(add.command);
    kernel.setContext(Context(device));
    kernel.setCommandParameters({.waves = 1});
    const SavedKernel saved(kernel.saveToBytes(), device);
    CHECK(growthOver(100'000, 100, [&](int number) {
              const CommandArguments arguments = vectorsOf(add, input.get(), sum.get(), 1 + number / 2 % 8);
              number % 2 == 0 ? kernel.launchKernel(arguments) : saved.launchKernel(arguments);
          }) < 50'000);
    CHECK(download(sum, 8, *device) == std::vector(8, 42));
}

TEST_CASE("10,000 compiles keep no memory, and give the same bytes", "[leaks]") {
    const kernels::Add add = kernels::add(DataType::Int32);
    const Context context(makeSimulator(Target::Gfx942));
    const CommandArguments arguments = vectorsOf(add, Recorder::addressOf(0), Recorder::addressOf(1), 1);
    std::vector<std::byte> first;
    int same = 0;
    CHECK(growthOver(10'000, 10, [&](int number) {
              CommandKernel kernel(add.command);
              kernel.setContext(context);
              const CompiledKernel compiled = kernel.prepare(arguments);
              if (number == 0)
                  first.assign(compiled.codeObject().begin(), compiled.codeObject().end());
              same += std::ranges::equal(compiled.codeObject(), first) ? 1 : 0;
          }) < 50'000);
    CHECK(same == 10'000);
}

TEST_CASE("A CommandKernel that sees ever new classes and sizes stops growing", "[leaks]") {
    const kernels::Add add = kernels::add(DataType::Int32);
    const auto device = std::make_shared<Recorder>();
    CommandKernel kernel(add.command);
    kernel.setContext(Context(device));
    const auto launch = [&](int64_t size, int64_t firstStride, int64_t secondStride) {
        CommandArguments arguments = vectorsOf(add, Recorder::addressOf(0), Recorder::addressOf(1), size);
        arguments.setTensor(add.a, Recorder::addressOf(0), {size}, {firstStride});
        arguments.setTensor(add.b, Recorder::addressOf(0), {size}, {secondStride});
        kernel.launchKernel(arguments);
        device->take();
    };
    // Without a bound, each would keep over 1 MB.
    CHECK(growthOver(500, 100, [&](int number) {
              launch(std::array{5, 8, 33, 40, 64}[number / 100], 1 << (21 + number % 10),
                     1 << (21 + number / 10 % 10));
          }) < 300'000);
    CHECK(growthOver(3 * 4096, 4096, [&](int number) { launch(33 + number, 1, 1); }) < 300'000);
}
