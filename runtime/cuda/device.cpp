// Everything happens in the device's primary context, which is the one that the CUDA runtime and PyTorch use,
// so their pointers and streams are valid here. Every call makes it current, and puts the user's back.
#include "runtime/cuda/device.hpp"

#include "codegen/ptx/compile.hpp"
#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <algorithm>

namespace roller::cuda {
namespace {

struct Gpu {
    std::shared_ptr<const Driver> driver;
    Handle context;
};

class Current {
public:
    explicit Current(const Gpu& gpu) : driver_(*gpu.driver) {
        driver_.check(driver_.contextPush(gpu.context), "make the device current");
    }
    Current(const Current&) = delete;
    ~Current() {
        Handle own{};
        driver_.contextPop(&own);
    }

private:
    const Driver& driver_;
};

/// Allocating, freeing and loading ruin any thread's stream capture, unless this thread is in relaxed mode.
class BesideCaptures {
public:
    explicit BesideCaptures(const Gpu& gpu) : current_(gpu), driver_(*gpu.driver) {
        driver_.check(driver_.exchangeCaptureMode(&mode_), "relax the capture mode");
    }
    BesideCaptures(const BesideCaptures&) = delete;
    ~BesideCaptures() { driver_.exchangeCaptureMode(&mode_); }

private:
    static constexpr int relaxed = 2;
    Current current_;
    const Driver& driver_;
    int mode_ = relaxed;
};

/// Owns a handle. A destructor has nobody to tell of a failure, and then leaves the resource alive.
std::shared_ptr<void> owning(const Gpu& gpu, Handle handle, std::function<Status(Handle)> release) {
    return {handle, [gpu, release = std::move(release)](Handle owned) {
                try {
                    if (gpu.driver->closed)
                        return;
                    const BesideCaptures scope(gpu);
                    release(owned);
                } catch (const DeviceError&) {
                    return;
                }
            }};
}

class CudaKernel final : public DeviceKernel {
public:
    CudaKernel(Gpu gpu, std::shared_ptr<void> module, const std::string& name, bool waitsByItself)
        : gpu_(std::move(gpu)), module_(std::move(module)), action_("launch " + name),
          waitsByItself_(waitsByItself) {
        const BesideCaptures scope(gpu_);
        gpu_.driver->check(gpu_.driver->moduleGetFunction(&function_, module_.get(), name.c_str()),
                           "find the kernel " + name);
    }

    void launch(const LaunchShape& shape, std::span<const std::byte> arguments, Stream stream) override {
        if (std::ranges::count(shape.workgroups, 0) > 0)
            return;
        constexpr LaunchAttribute mayStartEarly{6, {1}};
        const LaunchConfiguration configuration{shape.workgroups,      shape.workgroupSize,
                                                shape.dynamicLdsBytes, stream,
                                                &mayStartEarly,        waitsByItself_ ? 1U : 0U};
        // The keys of a buffer and of its size, each before its value, and then the end.
        size_t size = arguments.size();
        std::array<void*, 5> extra{reinterpret_cast<void*>(1), const_cast<std::byte*>(arguments.data()),
                                   reinterpret_cast<void*>(2), &size, nullptr};
        const Current current(gpu_);
        gpu_.driver->check(gpu_.driver->launch(&configuration, function_, nullptr,
                                               arguments.empty() ? nullptr : extra.data()),
                           action_);
    }

private:
    Gpu gpu_;
    std::shared_ptr<void> module_;
    Handle function_{};
    std::string action_;
    bool waitsByItself_; ///< for the stream's earlier work, so its start can overlap the end of that
};

class CudaModule final : public Module {
public:
    CudaModule(Gpu gpu, std::vector<std::byte> image) : gpu_(std::move(gpu)) {
        const Driver& driver = *gpu_.driver;
        // The driver takes no length, and would trust a binary's offsets.
        if (std::ranges::count(image, std::byte{0}) > 0)
            fail<CodeObjectError>("an sm_90 device loads PTX, and these {} bytes are not text", image.size());
        image.emplace_back();
        isOurs_ = std::string_view(reinterpret_cast<const char*>(image.data()))
                      .starts_with(codegen::ptx::moduleHeader);
        constexpr int errorLog = 5, errorLogSize = 6;
        std::array<char, 2048> log{};
        std::array options{errorLog, errorLogSize};
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's way to pass a number
        std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
        Handle module{};
        const BesideCaptures scope(gpu_);
        const Status status =
            driver.moduleLoad(&module, image.data(), options.size(), options.data(), values.data());
        driver.check(status, log[0] == 0 ? "load PTX" : fmt::format("load PTX ({})", log.data()));
        // Freeing memory waits for all of the device's streams, where the code may still be running.
        module_ = owning(gpu_, module, [&driver](Handle loaded) {
            void* byte = nullptr;
            const Status failure = driver.allocate(&byte, 1);
            return failure != 0 || driver.free(byte) != 0 ? failure : driver.moduleUnload(loaded);
        });
    }

    std::shared_ptr<DeviceKernel> kernel(const std::string& name) override {
        return std::make_shared<CudaKernel>(gpu_, module_, name, isOurs_);
    }

private:
    Gpu gpu_;
    std::shared_ptr<void> module_;
    bool isOurs_ = false;
};

std::string nameOf(const Driver& driver, int ordinal) {
    std::array<char, 256> name{};
    driver.check(driver.deviceGetName(name.data(), name.size() - 1, ordinal), "name the device");
    return name.data();
}

class CudaDevice final : public Device {
public:
    CudaDevice(Gpu gpu, int ordinal)
        : gpu_(std::move(gpu)), driver_(*gpu_.driver),
          computeUnits_(driver_.attribute(ordinal, multiprocessors)),
          description_(fmt::format("{} (sm_90, CUDA device {})", nameOf(driver_, ordinal), ordinal)) {}

    std::string description() const override { return description_; }
    Target target() const override { return Target::Sm90; }
    int computeUnits() const override { return computeUnits_; }

    std::shared_ptr<void> allocate(size_t bytes) override {
        void* memory = nullptr;
        const BesideCaptures scope(gpu_);
        driver_.check(driver_.allocate(&memory, padded(bytes)), fmt::format("allocate {} bytes", bytes));
        return owning(gpu_, memory, driver_.free);
    }

    std::shared_ptr<void> allocateOnStream(size_t bytes, Stream stream) override {
        void* memory = nullptr;
        const BesideCaptures scope(gpu_);
        driver_.check(driver_.allocateAsync(&memory, padded(bytes), stream), "allocate a workspace");
        return owning(gpu_, memory,
                      [free = driver_.freeAsync, stream](void* owned) { return free(owned, stream); });
    }

    void copyToDevice(void* destination, const void* source, size_t bytes) override {
        copy(destination, source, bytes, "device");
    }
    void copyToHost(void* destination, const void* source, size_t bytes) override {
        copy(destination, source, bytes, "host");
    }

    std::shared_ptr<Module> load(std::vector<std::byte> codeObject) override {
        return std::make_shared<CudaModule>(gpu_, std::move(codeObject));
    }

    bool isCapturing(Stream stream) override {
        // The default stream gives this answer while a stream that synchronises with it is being captured.
        constexpr Status implicitCapture = 906;
        int capture = 0;
        const Current current(gpu_);
        const Status status = driver_.streamIsCapturing(stream, &capture);
        if (status != implicitCapture)
            driver_.check(status, "tell whether the stream is being captured");
        return status != 0 || capture != 0;
    }

    void synchronize(Stream stream) override {
        refuseToWaitInCapture(stream);
        const BesideCaptures scope(gpu_);
        driver_.check(driver_.streamSynchronize(stream), "finish the stream's work");
    }

    std::optional<double> time(const std::function<void()>& launches, Stream stream) override {
        refuseToWaitInCapture(stream);
        const Current current(gpu_);
        const std::shared_ptr<void> start = makeEvent(), stop = makeEvent();
        driver_.check(driver_.eventRecord(start.get(), stream), "record an event");
        launches();
        driver_.check(driver_.eventRecord(stop.get(), stream), "record an event");
        synchronize(stream);
        float milliseconds = 0;
        driver_.check(driver_.eventElapsedTime(&milliseconds, start.get(), stop.get()), "time two events");
        return milliseconds / 1e3;
    }

private:
    static constexpr int multiprocessors = 16;

    /// A load may read all of the aligned 16 bytes that hold a tensor's last one. That cannot fault,
    /// but a memory checker counts bytes.
    static size_t padded(size_t bytes) { return std::max({bytes, roundUp<size_t>(bytes, 16), size_t{16}}); }

    std::shared_ptr<void> makeEvent() const {
        Handle event{};
        driver_.check(driver_.eventCreate(&event, 0), "create an event");
        return owning(gpu_, event, driver_.eventDestroy);
    }

    void refuseToWaitInCapture(Stream stream) {
        if (isCapturing(stream))
            fail<RequestError>("cannot wait for a stream that is being captured; end the capture first");
    }

    void copy(void* destination, const void* source, size_t bytes, std::string_view side) {
        refuseToWaitInCapture(nullptr);
        const Current current(gpu_);
        if (bytes != 0)
            driver_.check(driver_.copy(destination, source, bytes),
                          fmt::format("copy {} bytes to the {}", bytes, side));
        synchronize(nullptr); // A copy to the device returns as soon as its source has been read.
    }

    Gpu gpu_;
    const Driver& driver_;
    int computeUnits_;
    std::string description_;
};

} // namespace

std::string obstacleTo(const Driver& driver, int ordinal) {
    constexpr int oldestVersion = 12040; // the first that reads our version of PTX
    if (const int capability = driver.capability(ordinal); capability != 90)
        return fmt::format("CUDA device {} ({}) is an sm_{}, and the one NVIDIA target is sm_90", ordinal,
                           nameOf(driver, ordinal), capability);
    if (driver.version < oldestVersion)
        return fmt::format("the driver is from CUDA {}.{}, and roller needs 12.4 or newer",
                           driver.version / 1000, driver.version % 1000 / 10);
    return "";
}

std::shared_ptr<Device> openDevice(std::shared_ptr<const Driver> driver, int ordinal) {
    if (const std::string obstacle = obstacleTo(*driver, ordinal); !obstacle.empty())
        fail<TargetError>("{}; set ROLLER_DEVICE=sim to use the simulator", obstacle);
    Handle context{};
    driver->check(driver->primaryContextRetain(&context, ordinal), "open the device");
    return std::make_shared<CudaDevice>(Gpu{std::move(driver), context}, ordinal);
}

} // namespace roller::cuda
