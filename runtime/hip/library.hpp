// The HIP runtime, opened at run time so that roller also works where there is none. Only functions whose
// signatures and enumerators are the same from ROCm 5.2 to 7 are used, so any of those headers will do.
#pragma once

#include <hip/hip_runtime_api.h>

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

namespace roller::hip {

class Library {
public:
    /// Uses the copy that the process has loaded, and otherwise loads the newest. Finding no library or no
    /// GPU is no error; a GPU with a library older than ROCm 5.7 throws DeviceError.
    Library();

    int deviceCount() const { return deviceCount_; }
    /// If there is no device, the reason.
    const std::string& absence() const { return absence_; }
    /// `6.2`
    std::string version() const;

    /// After a failure, also takes the error back from hipGetLastError, where the host program would find it.
    bool succeeded(hipError_t status) const;
    /// Throws DeviceError: "HIP could not `action`: ...".
    void check(hipError_t status, std::string_view action) const {
        if (status != hipSuccess)
            raise(status, action);
    }

    /// Set while the process exits: HIP may be gone before a static object of the user's frees what it holds.
    std::atomic<bool> closed = false;

    decltype(&hipGetDevice) getDevice{};
    decltype(&hipSetDevice) setDevice{};
    decltype(&hipDeviceGetAttribute) deviceGetAttribute{};
    /// The symbol with the ROCm 5 layout. Newer headers give its name to another.
    hipError_t (*getDeviceProperties)(void* properties, int ordinal){};
    hipError_t (*malloc)(void** pointer, size_t bytes){};
    decltype(&hipFree) free{};
    hipError_t (*mallocAsync)(void** pointer, size_t bytes, hipStream_t stream){};
    decltype(&hipFreeAsync) freeAsync{};
    decltype(&hipMemcpy) memcpy{};
    decltype(&hipModuleLoadData) moduleLoadData{};
    decltype(&hipModuleUnload) moduleUnload{};
    decltype(&hipModuleGetFunction) moduleGetFunction{};
    decltype(&hipModuleLaunchKernel) moduleLaunchKernel{};
    decltype(&hipStreamIsCapturing) streamIsCapturing{};
    decltype(&hipStreamSynchronize) streamSynchronize{};
    decltype(&hipThreadExchangeStreamCaptureMode) exchangeCaptureMode{};
    decltype(&hipEventCreate) eventCreate{};
    decltype(&hipEventDestroy) eventDestroy{};
    decltype(&hipEventRecord) eventRecord{};
    decltype(&hipEventElapsedTime) eventElapsedTime{};

private:
    [[noreturn]] void raise(hipError_t status, std::string_view action) const;

    decltype(&hipGetLastError) getLastError_{};
    decltype(&hipGetErrorName) getErrorName_{};
    int version_ = 0, deviceCount_ = 0;
    std::string absence_;
};

} // namespace roller::hip
