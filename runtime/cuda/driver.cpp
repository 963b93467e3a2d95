#include "runtime/cuda/driver.hpp"

#include "lib/fail.hpp"

#include <dlfcn.h>

namespace roller::cuda {

Driver::Driver() {
    // It is never closed: the driver keeps threads running.
    void* handle = dlopen("libcuda.so.1", RTLD_LAZY);
    if (handle == nullptr) {
        absence_ = "no CUDA driver (libcuda.so.1) could be loaded";
        return;
    }
    const auto bind = [&]<class Function>(Function*& function, const char* name) {
        function = reinterpret_cast<Function*>(dlsym(handle, name));
        if (function == nullptr)
            absence_ = fmt::format("the CUDA driver has no {}; roller needs CUDA 12.4 or newer", name);
    };
    Status (*init)(unsigned){}, (*getVersion)(int*){}, (*getCount)(int*){};
    bind(init, "cuInit");
    bind(getVersion, "cuDriverGetVersion");
    bind(getCount, "cuDeviceGetCount");
    bind(getErrorName_, "cuGetErrorName");
    bind(contextGetCurrent_, "cuCtxGetCurrent");
    bind(contextGetDevice_, "cuCtxGetDevice");
    bind(deviceGetAttribute_, "cuDeviceGetAttribute");
    bind(deviceGetName, "cuDeviceGetName");
    bind(primaryContextRetain, "cuDevicePrimaryCtxRetain");
    bind(contextPush, "cuCtxPushCurrent_v2");
    bind(contextPop, "cuCtxPopCurrent_v2");
    bind(allocate, "cuMemAlloc_v2");
    bind(free, "cuMemFree_v2");
    bind(allocateAsync, "cuMemAllocAsync");
    bind(freeAsync, "cuMemFreeAsync");
    bind(copy, "cuMemcpy");
    bind(moduleLoad, "cuModuleLoadDataEx");
    bind(moduleUnload, "cuModuleUnload");
    bind(moduleGetFunction, "cuModuleGetFunction");
    bind(launch, "cuLaunchKernelEx");
    bind(streamIsCapturing, "cuStreamIsCapturing");
    bind(streamSynchronize, "cuStreamSynchronize");
    bind(exchangeCaptureMode, "cuThreadExchangeStreamCaptureMode");
    bind(eventCreate, "cuEventCreate");
    bind(eventDestroy, "cuEventDestroy_v2");
    bind(eventRecord, "cuEventRecord");
    bind(eventElapsedTime, "cuEventElapsedTime");
    if (!absence_.empty())
        return;

    check(getVersion(&version), "tell its version");
    if (const Status status = init(0); status != 0 || getCount(&deviceCount_) != 0 || deviceCount_ == 0) {
        deviceCount_ = 0;
        absence_ = fmt::format("CUDA finds no NVIDIA GPU (status {})", status);
    }
}

int Driver::currentOrdinal() const {
    int ordinal = 0;
    Handle context{};
    check(contextGetCurrent_(&context), "tell the current context");
    if (context != nullptr)
        check(contextGetDevice_(&ordinal), "tell the current device");
    return ordinal;
}

int Driver::attribute(int ordinal, int which) const {
    int value = 0;
    check(deviceGetAttribute_(&value, which, ordinal), "describe the device");
    return value;
}

int Driver::capability(int ordinal) const {
    constexpr int major = 75, minor = 76;
    return 10 * attribute(ordinal, major) + attribute(ordinal, minor);
}

void Driver::check(Status status, std::string_view action) const {
    if (status == 0)
        return;
    const char* name = nullptr;
    getErrorName_(status, &name);
    fail<DeviceError>("CUDA could not {}: {} ({})", action, name != nullptr ? name : "unknown error", status);
}

} // namespace roller::cuda
