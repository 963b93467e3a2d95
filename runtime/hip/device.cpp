// Every call makes its device current for as long as it lasts, and puts the user's back.
// A launch records nothing: a module waits for the whole device when it is unloaded instead.
#include "runtime/hip/device.hpp"

#include "isa/code_object.hpp"
#include "isa/launch.hpp"
#include "lib/fail.hpp"

#include <cstring>

namespace roller::hip {
namespace {

struct Gpu {
    std::shared_ptr<const Library> hip;
    int ordinal;
};

/// HIP ties a module to the device that was current when it was loaded, and aborts if it is used under
/// another.
class CurrentDevice {
public:
    explicit CurrentDevice(const Gpu& gpu) : gpu_(gpu) {
        gpu.hip->check(gpu.hip->getDevice(&previous_), "tell the current device");
        if (previous_ != gpu.ordinal)
            gpu.hip->check(gpu.hip->setDevice(gpu.ordinal), "change the current device");
    }
    CurrentDevice(const CurrentDevice&) = delete;
    ~CurrentDevice() {
        if (previous_ != gpu_.ordinal)
            gpu_.hip->succeeded(gpu_.hip->setDevice(previous_));
    }

private:
    const Gpu& gpu_;
    int previous_ = 0;
};

/// Allocating, freeing and unloading ruin any thread's stream capture, unless this thread is in relaxed mode.
class BesideCaptures {
public:
    explicit BesideCaptures(const Gpu& gpu) : current_(gpu), hip_(*gpu.hip) {
        hip_.check(hip_.exchangeCaptureMode(&mode_), "relax the capture mode");
    }
    BesideCaptures(const BesideCaptures&) = delete;
    ~BesideCaptures() { hip_.succeeded(hip_.exchangeCaptureMode(&mode_)); }

private:
    CurrentDevice current_;
    const Library& hip_;
    hipStreamCaptureMode mode_ = hipStreamCaptureModeRelaxed;
};

/// For destructors, which have nobody to tell. When this returns false, the resource is left alive.
template <class Steps>
bool release(const Gpu& gpu, const Steps& steps) noexcept {
    try {
        if (gpu.hip->closed)
            return false;
        const BesideCaptures scope(gpu);
        steps(*gpu.hip);
        return true;
    } catch (const std::exception&) {
        return false;
    }
}

class HipModule final : public Module, public std::enable_shared_from_this<HipModule> {
public:
    HipModule(Gpu gpu, Target target, std::vector<std::byte> bytes)
        : gpu_(std::move(gpu)), bytes_(std::make_unique<std::vector<std::byte>>(std::move(bytes))) {
        // HIP takes no length and trusts the file's offsets, so it sees only what our reader has accepted.
        isa::CodeObject object =
            isa::readCodeObject({reinterpret_cast<uint8_t*>(bytes_->data()), bytes_->size()});
        if (object.target != target)
            fail<TargetError>("the code object is for {}, but HIP device {} is a {}", toString(object.target),
                              gpu_.ordinal, toString(target));
        kernels_ = std::move(object.kernels);
        const BesideCaptures scope(gpu_);
        gpu_.hip->check(gpu_.hip->moduleLoadData(&module_, bytes_->data()),
                        fmt::format("load a version {} code object", object.version));
    }

    ~HipModule() override {
        // hipFree waits for all of the device's streams. So does hipDeviceSynchronize, but after ROCm 6.2
        // that ruins every capture in the process, in relaxed mode too.
        const bool unloaded = release(gpu_, [&](const Library& hip) {
            void* byte = nullptr;
            hip.check(hip.malloc(&byte, 1), "allocate");
            hip.check(hip.free(byte), "wait for the device");
            hip.check(hip.moduleUnload(module_), "unload a code object");
        });
        if (!unloaded)
            std::ignore = bytes_.release();
    }

    std::shared_ptr<DeviceKernel> kernel(const std::string& name) override;
    const Gpu& gpu() const { return gpu_; }

private:
    Gpu gpu_;
    std::unique_ptr<std::vector<std::byte>> bytes_; // HIP reads them for as long as the module is loaded
    std::vector<isa::KernelInfo> kernels_;
    hipModule_t module_{};
};

class HipKernel final : public DeviceKernel {
public:
    HipKernel(std::shared_ptr<const HipModule> module, const isa::KernelInfo& info, hipFunction_t function)
        : module_(std::move(module)), limits_(info), function_(function), action_("launch " + info.name) {}

    void launch(const LaunchShape& shape, std::span<const std::byte> arguments, Stream stream) override {
        if (!limits_.admit(shape, arguments.size()))
            return;
        size_t size = arguments.size();
        std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, const_cast<std::byte*>(arguments.data()),
                                   HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
        const auto &grid = shape.workgroups, &block = shape.workgroupSize;
        const Library& hip = *module_->gpu().hip;
        const CurrentDevice current(module_->gpu());
        hip.check(hip.moduleLaunchKernel(function_, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                         shape.dynamicLdsBytes, static_cast<hipStream_t>(stream), nullptr,
                                         arguments.empty() ? nullptr : extra.data()),
                  action_);
    }

private:
    std::shared_ptr<const HipModule> module_;
    isa::LaunchLimits limits_;
    hipFunction_t function_;
    std::string action_;
};

std::shared_ptr<DeviceKernel> HipModule::kernel(const std::string& name) {
    const isa::KernelInfo& info = isa::kernelNamed(kernels_, name);
    hipFunction_t function{};
    const BesideCaptures scope(gpu_);
    gpu_.hip->check(gpu_.hip->moduleGetFunction(&function, module_, name.c_str()), "find the kernel " + name);
    return std::make_shared<HipKernel>(shared_from_this(), info, function);
}

class HipDevice final : public Device {
public:
    explicit HipDevice(Gpu gpu) : gpu_(std::move(gpu)), hip_(*gpu_.hip) {
        // The ROCm 5 layout has 792 bytes, with the name first. The rest is room for a library that writes
        // more.
        constexpr size_t architectureOffset = 396;
#if HIP_VERSION_MAJOR == 5
        static_assert(offsetof(hipDeviceProp_t, gcnArchName) == architectureOffset);
#endif
        alignas(std::max_align_t) std::array<char, 4096> properties{};
        hip_.check(hip_.getDeviceProperties(properties.data(), gpu_.ordinal), "describe the device");
        const char* name = properties[0] != 0 ? properties.data() : "AMD GPU";
        try {
            target_ = parseTarget(&properties[architectureOffset]);
        } catch (const TargetError& error) {
            fail<TargetError>(
                "HIP device {} ({}) is not supported: {}; set ROLLER_DEVICE=sim to use the simulator",
                gpu_.ordinal, name, error.what());
        }
        description_ = fmt::format("{} ({}, HIP device {})", name, toString(target_), gpu_.ordinal);
        hip_.check(
            hip_.deviceGetAttribute(&computeUnits_, hipDeviceAttributeMultiprocessorCount, gpu_.ordinal),
            "count the compute units");
        hip_.check(hip_.deviceGetAttribute(&hasPools_, hipDeviceAttributeMemoryPoolsSupported, gpu_.ordinal),
                   "tell whether the device has memory pools");
    }

    std::string description() const override { return description_; }
    Target target() const override { return target_; }
    int computeUnits() const override { return computeUnits_; }

    std::shared_ptr<void> allocate(size_t bytes) override {
        void* memory = nullptr;
        const BesideCaptures scope(gpu_);
        hip_.check(hip_.malloc(&memory, std::max<size_t>(bytes, 1)), fmt::format("allocate {} bytes", bytes));
        return {memory, [gpu = gpu_](void* pointer) {
                    release(gpu, [&](const Library& hip) { hip.check(hip.free(pointer), "free memory"); });
                }};
    }

    std::shared_ptr<void> allocateOnStream(size_t bytes, Stream stream) override {
        // Pools are off by default before ROCm 6.2. hipFree waits for the launches, but not for a graph's
        // replays.
        if (hasPools_ == 0) {
            if (isCapturing(stream))
                fail<RequestError>(
                    "HIP {} has no memory pools here, so a captured launch cannot allocate its {} bytes; "
                    "pass the launch a Workspace",
                    hip_.version(), bytes);
            return allocate(bytes);
        }
        void* memory = nullptr;
        auto* const queue = static_cast<hipStream_t>(stream);
        const BesideCaptures scope(gpu_);
        hip_.check(hip_.mallocAsync(&memory, std::max<size_t>(bytes, 1), queue), "allocate a workspace");
        return {memory, [gpu = gpu_, queue](void* pointer) {
                    release(gpu, [&](const Library& hip) {
                        hip.check(hip.freeAsync(pointer, queue), "free a workspace");
                    });
                }};
    }

    void copyToDevice(void* destination, const void* source, size_t bytes) override {
        copy(destination, source, bytes, hipMemcpyHostToDevice);
    }
    void copyToHost(void* destination, const void* source, size_t bytes) override {
        copy(destination, source, bytes, hipMemcpyDeviceToHost);
    }

    std::shared_ptr<Module> load(std::vector<std::byte> codeObject) override {
        return std::make_shared<HipModule>(gpu_, target_, std::move(codeObject));
    }

    bool isCapturing(Stream stream) override {
        hipStreamCaptureStatus capture = hipStreamCaptureStatusNone;
        const CurrentDevice current(gpu_);
        const hipError_t status = hip_.streamIsCapturing(static_cast<hipStream_t>(stream), &capture);
        // The default stream gives this answer while a stream that synchronises with it is being captured.
        if (status == hipErrorStreamCaptureImplicit)
            return !hip_.succeeded(status);
        hip_.check(status, "tell whether the stream is being captured");
        return capture != hipStreamCaptureStatusNone;
    }

    void synchronize(Stream stream) override {
        refuseToWaitInCapture(stream);
        const BesideCaptures scope(gpu_);
        hip_.check(hip_.streamSynchronize(static_cast<hipStream_t>(stream)), "finish the stream's work");
    }

    std::optional<double> time(const std::function<void()>& launches, Stream stream) override {
        refuseToWaitInCapture(stream);
        const CurrentDevice current(gpu_);
        const auto start = makeEvent(), stop = makeEvent();
        hip_.check(hip_.eventRecord(start.get(), static_cast<hipStream_t>(stream)), "record an event");
        launches();
        hip_.check(hip_.eventRecord(stop.get(), static_cast<hipStream_t>(stream)), "record an event");
        synchronize(stream);
        float milliseconds = 0;
        hip_.check(hip_.eventElapsedTime(&milliseconds, start.get(), stop.get()), "time two events");
        return milliseconds / 1e3;
    }

private:
    std::shared_ptr<std::remove_pointer_t<hipEvent_t>> makeEvent() const {
        hipEvent_t event{};
        hip_.check(hip_.eventCreate(&event), "create an event");
        return {event, [this](hipEvent_t made) { hip_.succeeded(hip_.eventDestroy(made)); }};
    }

    void refuseToWaitInCapture(Stream stream) {
        if (isCapturing(stream))
            fail<RequestError>("cannot wait for a stream that is being captured; end the capture first");
    }

    void copy(void* destination, const void* source, size_t bytes, hipMemcpyKind direction) {
        if (bytes == 0)
            return synchronize(nullptr);
        refuseToWaitInCapture(nullptr);
        const CurrentDevice current(gpu_);
        hip_.check(hip_.memcpy(destination, source, bytes, direction),
                   fmt::format("copy {} bytes to the {}", bytes,
                               direction == hipMemcpyHostToDevice ? "device" : "host"));
    }

    Gpu gpu_;
    const Library& hip_;
    Target target_{};
    int computeUnits_ = 0, hasPools_ = 0;
    std::string description_;
};

} // namespace

std::shared_ptr<Device> openDevice(std::shared_ptr<const Library> library, int ordinal) {
    return std::make_shared<HipDevice>(Gpu{std::move(library), ordinal});
}

} // namespace roller::hip
