#include "runtime/hip/library.hpp"

#include "lib/fail.hpp"

#include <array>

#include <dlfcn.h>

namespace roller::hip {
namespace {

/// Versions are major·10⁷ + minor·10⁵ + patch. 5.7 is the first whose loader knows gfx942.
constexpr int majorUnit = 10'000'000, minorUnit = 100'000, oldestVersion = 5 * majorUnit + 7 * minorUnit;

/// Newest first. ROCm's own packages do not always put their folder on the loader's path.
constexpr std::array libraryNames{"libamdhip64.so.7",
                                  "/opt/rocm/lib/libamdhip64.so.7",
                                  "libamdhip64.so.6",
                                  "/opt/rocm/lib/libamdhip64.so.6",
                                  "/opt/rocm/lib/libamdhip64.so.5",
                                  "libamdhip64.so.5",
                                  "libamdhip64.so"};

/// The user's streams and pointers belong to the copy that their program has loaded, so that one comes first.
/// It is never closed: HIP keeps threads running.
void* openLibrary() {
    for (const int onlyIfLoaded : {RTLD_NOLOAD, 0})
        for (const char* name : libraryNames)
            if (void* handle = dlopen(name, RTLD_LAZY | onlyIfLoaded))
                return handle;
    return nullptr;
}

template <class Function>
void bind(Function*& function, void* handle, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(handle, name));
    if (function == nullptr)
        fail<DeviceError>("the HIP library has no {}; roller needs ROCm 5.7 or newer", name);
}

} // namespace

Library::Library() {
    void* handle = openLibrary();
    if (handle == nullptr) {
        absence_ = "no HIP library (libamdhip64.so.5, .6 or .7) could be loaded";
        return;
    }
    decltype(&hipRuntimeGetVersion) getVersion{};
    decltype(&hipGetDeviceCount) getDeviceCount{};
    bind(getVersion, handle, "hipRuntimeGetVersion");
    bind(getDeviceCount, handle, "hipGetDeviceCount");
    bind(getLastError_, handle, "hipGetLastError");
    bind(getErrorName_, handle, "hipGetErrorName");

    // With no GPU only these two calls behave alike in every version.
    check(getVersion(&version_), "tell its version");
    if (const hipError_t status = getDeviceCount(&deviceCount_); !succeeded(status) || deviceCount_ == 0) {
        deviceCount_ = 0;
        absence_ = fmt::format("HIP {} finds no AMD GPU ({})", version(), getErrorName_(status));
        return;
    }
    if (version_ < oldestVersion)
        fail<DeviceError>(
            "there is an AMD GPU, but its HIP library is from ROCm {} and roller needs 5.7 or newer; "
            "set ROLLER_DEVICE=sim to use the simulator",
            version());

    bind(getDevice, handle, "hipGetDevice");
    bind(setDevice, handle, "hipSetDevice");
    bind(deviceGetAttribute, handle, "hipDeviceGetAttribute");
    bind(getDeviceProperties, handle, "hipGetDeviceProperties");
    bind(malloc, handle, "hipMalloc");
    bind(free, handle, "hipFree");
    bind(mallocAsync, handle, "hipMallocAsync");
    bind(freeAsync, handle, "hipFreeAsync");
    bind(memcpy, handle, "hipMemcpy");
    bind(moduleLoadData, handle, "hipModuleLoadData");
    bind(moduleUnload, handle, "hipModuleUnload");
    bind(moduleGetFunction, handle, "hipModuleGetFunction");
    bind(moduleLaunchKernel, handle, "hipModuleLaunchKernel");
    bind(streamIsCapturing, handle, "hipStreamIsCapturing");
    bind(streamSynchronize, handle, "hipStreamSynchronize");
    bind(exchangeCaptureMode, handle, "hipThreadExchangeStreamCaptureMode");
    bind(eventCreate, handle, "hipEventCreate");
    bind(eventDestroy, handle, "hipEventDestroy");
    bind(eventRecord, handle, "hipEventRecord");
    bind(eventElapsedTime, handle, "hipEventElapsedTime");
}

std::string Library::version() const {
    return fmt::format("{}.{}", version_ / majorUnit, version_ % majorUnit / minorUnit);
}

bool Library::succeeded(hipError_t status) const {
    if (status != hipSuccess)
        static_cast<void>(getLastError_());
    return status == hipSuccess;
}

void Library::raise(hipError_t status, std::string_view action) const {
    succeeded(status);
    fail<DeviceError>("HIP {} could not {}: {} ({})", version(), action, getErrorName_(status),
                      static_cast<int>(status));
}

} // namespace roller::hip
