// The CUDA driver, opened at run time. Its few functions are declared here, so that building needs no
// toolkit.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

namespace roller::cuda {

/// A context, module, function, stream or event.
using Handle = void*;
/// 0 for success.
using Status = int;

struct LaunchAttribute {
    int key = 0;
    alignas(8) std::array<int, 16> value{};
};

struct LaunchConfiguration {
    std::array<uint32_t, 3> grid{}, block{};
    uint32_t sharedBytes = 0;
    Handle stream{};
    const LaunchAttribute* attributes = nullptr;
    uint32_t attributeCount = 0;
};

class Driver {
public:
    /// Finding no driver or no GPU is no error.
    Driver();

    int deviceCount() const { return deviceCount_; }
    /// If there is no device, the reason.
    const std::string& absence() const { return absence_; }
    /// The device of the calling thread's context, or 0 if it has none.
    int currentOrdinal() const;
    int attribute(int ordinal, int which) const;
    /// 90 for sm_90.
    int capability(int ordinal) const;

    /// Throws DeviceError: "CUDA could not `action`: ...".
    void check(Status status, std::string_view action) const;

    /// Set while the process exits: the driver may be gone before a static object frees what it holds.
    std::atomic<bool> closed = false;
    int version = 0; ///< 12040 for 12.4

    Status (*deviceGetName)(char* name, int length, int device){};
    Status (*primaryContextRetain)(Handle* context, int device){};
    Status (*contextPush)(Handle context){};
    Status (*contextPop)(Handle* context){};
    Status (*allocate)(void** pointer, size_t bytes){};
    Status (*free)(void* pointer){};
    Status (*allocateAsync)(void** pointer, size_t bytes, Handle stream){};
    Status (*freeAsync)(void* pointer, Handle stream){};
    Status (*copy)(void* destination, const void* source, size_t bytes){};
    Status (*moduleLoad)(Handle* module, const void* image, unsigned count, int* options, void** values){};
    Status (*moduleUnload)(Handle module){};
    Status (*moduleGetFunction)(Handle* function, Handle module, const char* name){};
    Status (*launch)(const LaunchConfiguration* configuration, Handle function, void** parameters,
                     void** extra){};
    Status (*streamIsCapturing)(Handle stream, int* capture){};
    Status (*streamSynchronize)(Handle stream){};
    Status (*exchangeCaptureMode)(int* mode){};
    Status (*eventCreate)(Handle* event, unsigned flags){};
    Status (*eventDestroy)(Handle event){};
    Status (*eventRecord)(Handle event, Handle stream){};
    Status (*eventElapsedTime)(float* milliseconds, Handle start, Handle end){};

private:
    Status (*getErrorName_)(Status status, const char** name){};
    Status (*contextGetCurrent_)(Handle* context){};
    Status (*contextGetDevice_)(int* device){};
    Status (*deviceGetAttribute_)(int* value, int which, int device){};
    int deviceCount_ = 0;
    std::string absence_;
};

} // namespace roller::cuda
