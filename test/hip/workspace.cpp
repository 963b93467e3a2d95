// Split sums and tuning on the HIP device: workspaces, capture, several streams and events.
#include "fixture.hpp"

#include "support/device.hpp"

#include <roller/roller.hpp>

#include <cmath>

using namespace roller;
using namespace roller::test;
using standIn::census;

namespace {

/// D = A·B, where B is all ones and each element of A is `factor`.
struct Product {
    Product(Device& device, float factor)
        : device(device), factor(factor), a(make_shared_device(std::vector(m * k, factor), device)),
          b(make_shared_device(std::vector(k * n, 1.0F), device)),
          d(make_shared_device(std::vector(m * n, NAN), device)) {
        arguments.setTensor(gemm.a, a.get(), {m, k});
        arguments.setTensor(gemm.b, b.get(), {k, n});
        arguments.setTensor(gemm.d, d.get(), {m, n});
    }

    /// It then spoils the result, so that the next one has to be written anew.
    bool isRight() {
        const bool right = download(d, m * n, device) == std::vector(m * n, factor * k);
        device.copyToDevice(d.get(), std::vector(m * n, NAN).data(), m * n * sizeof(float));
        return right;
    }

    static constexpr size_t m = 40, n = 24, k = 200;
    Device& device;
    float factor;
    std::shared_ptr<float> a, b, d;
    kernels::Gemm gemm = kernels::gemm({.typeA = DataType::Float, .alpha = false, .beta = false});
    CommandArguments arguments = gemm.command->createArguments();
};

CommandKernel splitKernel(const Product& product, const std::shared_ptr<Device>& device) {
    CommandKernel kernel(product.gemm.command);
    kernel.setContext(Context(device));
    kernel.setCommandParameters(
        {.tile = {{32, 32, 16}}, .splitParts = 4, .split = GENERATE(Split::SplitK, Split::StreamK)});
    return kernel;
}

} // namespace

TEST_CASE("A split launch with the caller's workspace is captured, and replays on whatever that holds") {
    const Hip hip(eachSupportedVersion());
    const std::shared_ptr<Device> device = hip.device();
    Product product(*device, 3);
    CommandKernel kernel = splitKernel(product, device);
    const size_t bytes = kernel.workspaceBytes(product.arguments);
    REQUIRE(bytes > 0);
    const std::shared_ptr<void> workspace = device->allocate(bytes);

    hipStream_t stream = makeStream();
    hipGraphExec_t graph = capture(stream, [&] {
        const auto calls = callsOf(
            [&] { kernel.launchKernel(product.arguments, stream, Workspace{workspace.get(), bytes}); });
        CHECK(std::ranges::count(calls, "hipModuleLaunchKernel") == 2);
        CHECK(std::ranges::count(calls, "hipMalloc") + std::ranges::count(calls, "hipMallocAsync") == 0);
    });
    CHECK_FALSE(product.isRight());
    for (const uint8_t dirt : {0xFF, 0x40}) {
        device->copyToDevice(workspace.get(), std::vector(bytes, dirt).data(), bytes);
        replay(graph, stream);
        CHECK(product.isRight());
    }
}

TEST_CASE("Split launches on two streams have a workspace each, which lives until they have run") {
    const standIn::Version version = eachSupportedVersion();
    const Hip hip(version);
    const std::shared_ptr<Device> device = hip.device();
    Product first(*device, 3), second(*device, 5);
    CommandKernel kernel = splitKernel(first, device);
    hipStream_t one = makeStream(), other = makeStream();
    const size_t allocations = census().allocations;

    kernel.launchKernel(first.arguments, one);
    kernel.launchKernel(second.arguments, other);
    // Only without memory pools does a launch wait for the device.
    CHECK(census().queuedLaunches == (version < standIn::Rocm62 ? 0 : 4));
    device->synchronize(other);
    CHECK(second.isRight());
    device->synchronize(one);
    CHECK(first.isRight());
    CHECK(census().allocations == allocations);
}

TEST_CASE("Without memory pools, allocating on a captured stream is refused and leaves the capture whole") {
    const Hip hip(standIn::Rocm57);
    const std::shared_ptr<Device> device = hip.device();
    hipStream_t stream = makeStream();
    capture(stream, [&] { CHECK_THROWS_AS(device->allocateOnStream(64, stream), RequestError); });
}

TEST_CASE("On a GPU the tuner times with events, and never picks a plan that gives another result") {
    const Hip hip(standIn::Rocm70);
    const std::shared_ptr<Device> device = hip.device();
    Product product(*device, 3);
    const size_t allocations = census().allocations;

    // The second plan's verifying launch does nothing.
    const auto sabotage = [](const TuningResult& result) {
        if (result.trials.size() == 1)
            standIn::failLater("hipModuleLaunchKernel", hipSuccess);
        return true;
    };
    const TuningResult result = tune(*product.gemm.command, product.arguments, Context(device),
                                     {.fixed = {.split = Split::None}, .maxTrials = 3, .progress = sabotage});
    CHECK_FALSE(result.isModelled);
    REQUIRE(result.trials.size() == 3);
    CHECK_THAT(result.trials[1].fault, ContainsSubstring("'D'"));
    CHECK(result.best().fault.empty());
    CHECK(result.best().seconds > 0);
    CHECK(result.best().seconds == std::min(result.trials[0].seconds, result.trials[2].seconds));
    CHECK(census().events == 0);
    CHECK(census().allocations == allocations);
    CHECK(std::isnan(download(product.d, 1, *device)[0]));
}
