// CommandKernel on the HIP device: the user's streams, capture, and the life of its modules.
#include "fixture.hpp"

#include "support/device.hpp"

#include <roller/roller.hpp>

#include <future>

using namespace roller;
using namespace roller::test;
using standIn::census;

namespace {

/// Doubles a vector of ones in place, at each launch.
struct Doubler {
    explicit Doubler(const std::shared_ptr<Device>& device)
        : device(device), values(make_shared_device(std::vector(count, 1.0F), *device)) {
        kernel->setContext(Context(device));
    }

    CommandArguments arguments(size_t size = count, size_t stride = 1) const {
        CommandArguments result = add.command->createArguments();
        for (const auto tag : {add.a, add.b, add.sum})
            result.setTensor(tag, values.get(), {size}, {stride});
        return result;
    }
    std::vector<float> contents() const { return download(values, count, *device); }

    static constexpr size_t count = 2048;
    std::shared_ptr<Device> device;
    std::shared_ptr<float> values;
    kernels::Add add = kernels::add(DataType::Float);
    std::optional<CommandKernel> kernel{add.command};
};

bool loadsAModule(const std::vector<std::string>& calls) {
    return std::ranges::count(calls, "hipModuleLoadData") != 0;
}

} // namespace

TEST_CASE("A CommandKernel launches on the user's stream and device, and unloads when that is safe") {
    const Hip hip(eachSupportedVersion(), {"gfx942", "gfx950"});
    REQUIRE(hipSetDevice(1) == hipSuccess);
    hipStream_t stream = makeStream();
    REQUIRE(hipSetDevice(0) == hipSuccess);

    Doubler doubler(hip.device(1));
    CHECK(loadsAModule(callsOf([&] { doubler.kernel->launchKernel(doubler.arguments(), stream); })));
    CHECK_FALSE(loadsAModule(callsOf([&] { doubler.kernel->launchKernel(doubler.arguments(), stream); })));
    CHECK(doubler.contents() == std::vector(Doubler::count, 1.0F));
    doubler.kernel.reset();
    CHECK(census().modules == 0);
    CHECK(doubler.contents() == std::vector(Doubler::count, 4.0F));
}

TEST_CASE("Under capture a CommandKernel uses only variants that are loaded") {
    const Hip hip(eachSupportedVersion());
    Doubler doubler(hip.device());
    hipStream_t stream = makeStream(GENERATE(hipStreamDefault, hipStreamNonBlocking));
    const CommandArguments dense = doubler.arguments(), strided = doubler.arguments(7, 3);
    const auto captureLaunch = [&](const CommandArguments& arguments) {
        return capture(stream, [&] {
            CHECK_FALSE(loadsAModule(callsOf([&] { doubler.kernel->launchKernel(arguments, stream); })));
        });
    };
    const auto refuses = [&](const CommandArguments& arguments) {
        capture(stream,
                [&] { CHECK_THROWS_AS(doubler.kernel->launchKernel(arguments, stream), RequestError); });
    };

    refuses(dense);
    doubler.kernel->prepare(dense);
    hipGraphExec_t denseGraph = captureLaunch(dense);
    refuses(strided);
    doubler.kernel->generateKernel();
    hipGraphExec_t stridedGraph = captureLaunch(strided);
    CHECK(census().finishedLaunches + census().queuedLaunches == 0);

    replay(denseGraph, stream);
    replay(stridedGraph, stream);
    replay(denseGraph, stream);
    std::vector expected(Doubler::count, 4.0F);
    for (size_t i = 0; i < 7; ++i)
        expected[3 * i] = 8;
    CHECK(doubler.contents() == expected);
}

TEST_CASE("A SavedKernel is loaded from the start, so any launch of it can be captured") {
    const Hip hip(eachSupportedVersion());
    Doubler doubler(hip.device());
    std::optional<SavedKernel> saved(std::in_place, doubler.kernel->saveToBytes({doubler.arguments()}),
                                     doubler.device);
    hipStream_t stream = makeStream();
    replay(capture(stream, [&] { saved->launchKernel(doubler.arguments(), stream); }), stream);
    CHECK(doubler.contents() == std::vector(Doubler::count, 2.0F));
    CHECK(census().modules == 1);
    saved.reset();
    CHECK(census().modules == 0);
}

TEST_CASE("Threads that first launch at the same time load one module") {
    const Hip hip(standIn::Rocm70);
    Doubler doubler(hip.device());
    const CommandArguments arguments = doubler.arguments();
    std::vector<std::future<void>> threads(8);
    for (std::future<void>& thread : threads)
        thread = std::async(std::launch::async, [&] { doubler.kernel->launchKernel(arguments); });
    for (std::future<void>& thread : threads)
        thread.get();
    CHECK(census().modules == 1);
    CHECK(doubler.contents() == std::vector(Doubler::count, 256.0F));
}
