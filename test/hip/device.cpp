// The HIP device against the stand-in library, with a kernel that clang compiled.
#include "fixture.hpp"

#include "support/device.hpp"
#include "support/process.hpp"

#include <roller/error.hpp>

#include <future>
#include <map>
#include <optional>

using namespace roller;
using namespace roller::test;
using standIn::census;

namespace {

std::vector<std::byte> codeObject(const std::string& target = "gfx942", const std::string& version = "5") {
    static std::map<std::string, std::string> compiled;
    std::string& text = compiled[target + version];
    if (text.empty()) {
        const TemporaryFolder folder;
        const ProgramResult clang =
            runProgram({"clang-22", "-xhip", "--offload-arch=" + target, "-mcode-object-version=" + version,
                        "--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib", "-O2",
                        ROLLER_TEST_KERNEL, "-o", folder / "scale.hsaco"});
        INFO(clang.err);
        REQUIRE(clang.status == 0);
        text = readText(folder / "scale.hsaco");
    }
    const auto bytes = std::as_bytes(std::span(text));
    return {bytes.begin(), bytes.end()};
}

constexpr size_t count = 128;
constexpr LaunchShape shape{{2, 1, 1}, {64, 1, 1}};

struct Arguments {
    int factor;
    int* values;
    std::span<const std::byte> bytes() const { return std::as_bytes(std::span(this, 1)); }
};

/// Ones in device memory, and the kernel that multiplies them.
struct Scaler {
    explicit Scaler(const std::shared_ptr<Device>& device)
        : device(device), values(make_shared_device(std::vector(count, 1), *device)),
          kernel(device->load(codeObject(std::string(toString(device->target()))))->kernel("scale")) {}

    void launch(int factor, Stream stream = nullptr) const {
        kernel->launch(shape, Arguments{factor, values.get()}.bytes(), stream);
    }
    bool holds(int value) const { return download(values, count, *device) == std::vector(count, value); }

    std::shared_ptr<Device> device;
    std::shared_ptr<int> values;
    std::shared_ptr<DeviceKernel> kernel;
};

int currentDevice() {
    int ordinal = -1;
    REQUIRE(hipGetDevice(&ordinal) == hipSuccess);
    return ordinal;
}

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): LeakSanitizer's, if it is there
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace {

/// The bytes of a module that HIP cannot unload are kept for good, which is no leak.
struct MayKeepModules {
    MayKeepModules() {
        if (__lsan_disable != nullptr)
            __lsan_disable();
    }
    ~MayKeepModules() {
        if (__lsan_enable != nullptr)
            __lsan_enable();
    }
};

} // namespace

TEST_CASE("With no GPU, any version of HIP gives no device and leaves no error behind") {
    const Hip hip(GENERATE(standIn::Rocm52, standIn::Rocm57, standIn::Rocm62, standIn::Rocm70), {});
    CHECK(hip.library->deviceCount() == 0);
    CHECK_THAT(hip.library->absence(), ContainsSubstring("finds no AMD GPU"));
    CHECK(hipGetLastError() == hipSuccess);
}

TEST_CASE("A GPU with too old a ROCm is an error that gives both versions") {
    CHECK_THROWS_AS(Hip(standIn::Rocm52), DeviceError);
    CHECK_THROWS_WITH(Hip(standIn::Rocm56),
                      ContainsSubstring("ROCm 5.6") && ContainsSubstring("5.7 or newer"));
}

TEST_CASE("Each GPU describes itself, and one that is no target is named") {
    const Hip hip(eachSupportedVersion(), {"gfx1103", "gfx90a:sramecc+:xnack-", "gfx950"});
    CHECK(hip.device(1)->description() == "Stand-in libamdhip64.so.7 (gfx90a, HIP device 1)");
    CHECK(hip.device(2)->target() == Target::Gfx950);
    CHECK(hip.device(2)->computeUnits() == 256);
    CHECK_THROWS_AS(hip.device(0), TargetError);
    CHECK_THROWS_WITH(hip.device(0),
                      ContainsSubstring("gfx1103") && ContainsSubstring("gfx90a, gfx942, gfx950"));
}

// The process keeps the devices that it finds, so no other test here may ask for one by these functions.
TEST_CASE("The default device follows the user's current one") {
    const Hip hip(standIn::Rocm70, {"gfx90a", "gfx950"});
    unsetenv("ROLLER_DEVICE");
    CHECK(hipDeviceCount() == 2);
    CHECK(defaultDevice() == hipDevice(0));
    REQUIRE(hipSetDevice(1) == hipSuccess);
    CHECK(defaultDevice() == hipDevice(1));
    CHECK(deviceFor(Target::Gfx950) == hipDevice(1));
    CHECK(deviceFor(Target::Gfx90a) == deviceFor(Target::Gfx90a));
    CHECK_THAT(deviceFor(Target::Gfx90a)->description(), ContainsSubstring("gfx90a simulator"));
    CHECK_THROWS_WITH(hipDevice(2), ContainsSubstring("from 0 to 1"));
    CHECK_THROWS_AS(hipDevice(-1), RequestError);
}

TEST_CASE("A launch returns before the kernel has run, and makes two HIP calls") {
    const Hip hip(eachSupportedVersion());
    const Scaler scaler(hip.device());
    hipStream_t stream = makeStream();
    CHECK(callsOf([&] { scaler.launch(3, stream); }) ==
          std::vector<std::string>{"hipGetDevice", "hipModuleLaunchKernel"});
    CHECK(scaler.holds(1));
    scaler.device->synchronize(stream);
    CHECK(scaler.holds(3));
    scaler.launch(5);
    CHECK(census().queuedLaunches == 1);
    CHECK(scaler.holds(15));
}

TEST_CASE("A kernel takes memory that the user allocated") {
    const Hip hip(eachSupportedVersion());
    const Scaler scaler(hip.device());
    std::vector<int> values(count, 6);
    void* memory = nullptr;
    REQUIRE(hipMalloc(&memory, sizeof(int) * count) == hipSuccess);
    REQUIRE(hipMemcpy(memory, values.data(), sizeof(int) * count, hipMemcpyHostToDevice) == hipSuccess);
    scaler.kernel->launch(shape, Arguments{7, static_cast<int*>(memory)}.bytes(), nullptr);
    REQUIRE(hipMemcpy(values.data(), memory, sizeof(int) * count, hipMemcpyDeviceToHost) == hipSuccess);
    CHECK(values == std::vector(count, 42));
}

TEST_CASE("A device works while another is current, and leaves that one current") {
    const Hip hip(eachSupportedVersion(), {"gfx942", "gfx90a"});
    REQUIRE(hipSetDevice(1) == hipSuccess);
    hipStream_t stream = makeStream(hipStreamDefault);
    REQUIRE(hipSetDevice(0) == hipSuccess);
    {
        const Scaler first(hip.device(0)), second(hip.device(1));
        first.launch(2);
        second.launch(3);
        second.launch(5, stream);
        CHECK(currentDevice() == 0);
        CHECK(first.holds(2));
        CHECK(second.holds(15));
        second.launch(7, stream);
    }
    CHECK(currentDevice() == 0);
    CHECK(census().modules == 0);
    CHECK(census().allocations == 0);
}

TEST_CASE("A module is unloaded only after its launches have finished") {
    const Hip hip(eachSupportedVersion());
    Scaler scaler(hip.device());
    scaler.launch(2, makeStream());
    scaler.launch(3, makeStream());
    scaler.kernel.reset();
    CHECK(census().modules == 0);
    CHECK(scaler.holds(6));
}

TEST_CASE("A captured launch keeps its arguments, and runs at each replay") {
    const Hip hip(eachSupportedVersion());
    const Scaler scaler(hip.device());
    const unsigned flags = GENERATE(hipStreamDefault, hipStreamNonBlocking);
    hipStream_t stream = makeStream(flags);
    CHECK_FALSE(scaler.device->isCapturing(stream));
    hipGraphExec_t graph = capture(stream, [&] {
        CHECK(scaler.device->isCapturing(stream));
        CHECK(scaler.device->isCapturing(nullptr) == (flags == hipStreamDefault));
        CHECK_THROWS_AS(scaler.device->synchronize(stream), RequestError);
        if (flags == hipStreamDefault)
            CHECK_THROWS_AS(scaler.holds(1), RequestError);
        scaler.launch(3, stream);
    });
    CHECK(hipGetLastError() == hipSuccess);
    CHECK(scaler.holds(1));
    replay(graph, stream);
    replay(graph, stream);
    CHECK(scaler.holds(9));
}

TEST_CASE("Loading, allocating and releasing ruin no capture, on this thread or another") {
    const Hip hip(eachSupportedVersion());
    const auto device = hip.device();
    std::optional<Scaler> scaler(device);
    hipStream_t other = makeStream();
    const auto policy = GENERATE(std::launch::deferred, std::launch::async);
    scaler->launch(2, other);
    capture(makeStream(), [&] {
        std::async(policy, [&] {
            scaler.reset();
            device->allocate(100);
            device->load(codeObject())->kernel("scale");
            device->synchronize(other);
        }).get();
    });
    CHECK(census().finishedLaunches == 1);
    CHECK(census().modules == 0);
    CHECK(census().allocations == 0);

    hipStreamCaptureMode mode = hipStreamCaptureModeGlobal;
    REQUIRE(hipThreadExchangeStreamCaptureMode(&mode) == hipSuccess);
    CHECK(mode == hipStreamCaptureModeGlobal);
}

TEST_CASE("An empty grid does nothing, and an impossible launch never reaches HIP") {
    const Hip hip(eachSupportedVersion());
    const Scaler scaler(hip.device());
    const Arguments arguments{2, scaler.values.get()};
    const auto launch = [&](const LaunchShape& wrong, size_t bytes = sizeof(Arguments)) {
        scaler.kernel->launch(wrong, arguments.bytes().first(bytes), nullptr);
    };
    const auto calls = callsOf([&] {
        launch({{4, 0, 1}, {64, 1, 1}});
        CHECK_THROWS_AS(launch(shape, 15), ArgumentError);
        CHECK_THROWS_AS(launch({{1, 1, 1}, {33, 2, 1}}), ParameterError);
        CHECK_THROWS_AS(launch({{1, 1, 1}, {65536, 65536, 1}}), ParameterError);
        CHECK_THROWS_AS(launch({{1, 65536, 1}, {64, 1, 1}}), LimitError);
        CHECK_THROWS_AS(launch({{1 << 26, 1, 1}, {64, 1, 1}}), LimitError);
    });
    CHECK(calls.empty());
}

TEST_CASE("A code object that HIP cannot take is a typed error") {
    const standIn::Version version = eachSupportedVersion();
    const Hip hip(version);
    const auto device = hip.device();
    std::vector<std::byte> truncated = codeObject();
    truncated.resize(truncated.size() / 2);
    CHECK_THROWS_AS(device->load(truncated), CodeObjectError);
    CHECK_THROWS_AS(device->load({}), CodeObjectError);
    CHECK_THROWS_AS(device->load(codeObject("gfx90a")), TargetError);
    CHECK_THROWS_WITH(device->load(codeObject())->kernel("scale2"), ContainsSubstring("it has 'scale'"));
    if (version < standIn::Rocm62)
        CHECK_THROWS_WITH(device->load(codeObject("gfx942", "6")), ContainsSubstring("version 6"));
    else
        CHECK(device->load(codeObject("gfx942", "6"))->kernel("scale") != nullptr);
}

TEST_CASE("A fault in a kernel is reported by the next wait, and a failed allocation names its size") {
    const Hip hip(eachSupportedVersion());
    const Scaler scaler(hip.device());
    scaler.kernel->launch(shape, Arguments{2, scaler.values.get() + 1}.bytes(), nullptr);
    CHECK_THROWS_WITH(scaler.device->synchronize(), ContainsSubstring("hipErrorLaunchFailure"));
    CHECK_THROWS_WITH(scaler.device->allocate(size_t{1} << 40),
                      ContainsSubstring("1099511627776 bytes: hipErrorOutOfMemory"));
    CHECK(scaler.device->allocate(0) != nullptr);
}

TEST_CASE("Whichever HIP call fails, the result is right or a DeviceError, and HIP keeps no error") {
    const MayKeepModules excuse;
    const standIn::Version version = eachSupportedVersion();
    const auto work = [](const Hip& hip) {
        const Scaler scaler(hip.device(1));
        scaler.launch(2);
        scaler.device->synchronize();
        if (!scaler.holds(2))
            FAIL("a failure went unreported, and the result is wrong");
        scaler.launch(2);
    };
    const std::vector<std::string> gpus{"gfx942", "gfx942"};
    const std::vector<std::string> calls = [&] {
        const Hip hip(version, gpus);
        return callsOf([&] { work(hip); });
    }();
    // Restoring the user's device or capture mode, and releasing, happen in destructors, which cannot throw.
    const size_t afterLastLaunch =
        std::find(calls.rbegin(), calls.rend(), "hipModuleLaunchKernel").base() - calls.begin();
    std::map<std::string, int> seen;
    for (size_t i = 0; i < calls.size(); ++i) {
        CAPTURE(i, calls[i]);
        const Hip hip(version, gpus);
        standIn::failLater(calls[i], hipErrorInvalidValue, seen[calls[i]]++);
        const bool restores =
            (calls[i] == "hipSetDevice" || calls[i] == "hipThreadExchangeStreamCaptureMode") &&
            seen[calls[i]] % 2 == 0;
        if (restores || i >= afterLastLaunch)
            CHECK_NOTHROW(work(hip));
        else
            CHECK_THROWS_AS(work(hip), DeviceError);
        CHECK(hipGetLastError() == hipSuccess);
    }
}

TEST_CASE("Once the process is exiting, nothing is handed back to HIP") {
    const MayKeepModules excuse;
    const Hip hip(standIn::Rocm70);
    std::optional<Scaler> scaler(hip.device());
    hip.library->closed = true;
    CHECK(callsOf([&] { scaler.reset(); }).empty());
}

TEST_CASE("The stand-in catches what real HIP would not survive") {
    standIn::reset(eachSupportedVersion(), {"gfx942", "gfx942"});
    std::vector<std::byte> bytes = codeObject();
    hipModule_t module{};
    hipFunction_t function{};
    REQUIRE(hipModuleLoadData(&module, bytes.data()) == hipSuccess);
    REQUIRE(hipModuleGetFunction(&function, module, "scale") == hipSuccess);
    const auto launch = [&](size_t size) {
        Arguments arguments{};
        void* extra[]{HIP_LAUNCH_PARAM_BUFFER_POINTER, &arguments, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                      HIP_LAUNCH_PARAM_END};
        return hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, nullptr, extra);
    };
    const auto violates = [](hipError_t status, const std::string& words) {
        CHECK(status != hipSuccess);
        REQUIRE(census().violations.size() == 1);
        CHECK_THAT(census().violations[0], ContainsSubstring(words));
    };
    SECTION("another device") {
        REQUIRE(hipSetDevice(1) == hipSuccess);
        violates(hipModuleGetFunction(&function, module, "scale"), "another GPU");
    }
    SECTION("bytes not kept") {
        bytes.front() = {};
        violates(launch(16), "bytes changed");
    }
    SECTION("too few arguments") {
        violates(launch(8), "ends before");
    }
    SECTION("unloading in flight") {
        REQUIRE(launch(16) == hipSuccess);
        violates(hipModuleUnload(module), "in flight");
    }
    SECTION("freeing during a capture") {
        hipStream_t stream = makeStream();
        hipGraph_t graph{};
        REQUIRE(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal) == hipSuccess);
        CHECK(std::async(std::launch::async, hipFree, nullptr).get() == hipErrorStreamCaptureUnsupported);
        CHECK(hipStreamEndCapture(stream, &graph) == hipErrorStreamCaptureInvalidated);
    }
}
