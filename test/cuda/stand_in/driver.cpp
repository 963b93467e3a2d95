// A stand-in for the CUDA driver, with host memory and kernels that do nothing. It holds roller to the
// driver's rules for contexts. CUDA_STAND_IN_CAPABILITY is its GPU's, 90 unless set, and CUDA_STAND_IN_FOLDER
// gets the PTX that it is given.
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

namespace {

constexpr int invalidContext = 201, notFound = 500;
thread_local int contexts = 0;

int inContext() {
    return contexts > 0 ? 0 : invalidContext;
}

template <class T>
int give(T* place, T value) {
    *place = value;
    return 0;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming, cppcoreguidelines-no-malloc): the driver's interface
// clang-format off
extern "C" {
int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) { return give(version, 13000); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuGetErrorName(int, const char** name) { return give(name, "CUDA_ERROR_OF_THE_STAND_IN"); }
int cuDeviceGetName(char* name, int length, int) { std::strncpy(name, "Stand-in", length); return 0; }
int cuDevicePrimaryCtxRetain(void** context, int) { return give<void*>(context, &contexts); }
int cuCtxGetCurrent(void** context) { return give<void*>(context, contexts > 0 ? &contexts : nullptr); }
int cuCtxGetDevice(int* device) { return give(device, 0) + inContext(); }
int cuCtxPushCurrent_v2(void*) { ++contexts; return 0; }
int cuCtxPopCurrent_v2(void**) { --contexts; return 0; }
int cuMemAlloc_v2(void** pointer, size_t bytes) { return give(pointer, std::calloc(bytes, 1)) + inContext(); }
int cuMemFree_v2(void* pointer) { std::free(pointer); return inContext(); }
int cuMemAllocAsync(void** pointer, size_t bytes, void*) { return cuMemAlloc_v2(pointer, bytes); }
int cuMemFreeAsync(void* pointer, void*) { return cuMemFree_v2(pointer); }
int cuMemcpy(void* to, const void* from, size_t bytes) { std::memcpy(to, from, bytes); return inContext(); }
int cuModuleUnload(void* module) { delete static_cast<std::string*>(module); return inContext(); }
int cuLaunchKernelEx() { return inContext(); }
int cuStreamIsCapturing(void*, int* capture) { return give(capture, 0) + inContext(); }
int cuStreamSynchronize(void*) { return inContext(); }
int cuThreadExchangeStreamCaptureMode(int*) { return 0; }
int cuEventCreate(void** event, unsigned) { return give<void*>(event, &contexts) + inContext(); }
int cuEventDestroy_v2(void*) { return inContext(); }
int cuEventRecord(void*, void*) { return inContext(); }
int cuEventElapsedTime(float* milliseconds, void*, void*) { return give(milliseconds, 1.0F); }
// clang-format on

int cuDeviceGetAttribute(int* value, int which, int) {
    constexpr int major = 75, minor = 76, multiprocessors = 132;
    const char* text = std::getenv("CUDA_STAND_IN_CAPABILITY");
    const int capability = text != nullptr ? std::stoi(text) : 90;
    return give(value, which == major ? capability / 10 : which == minor ? capability % 10 : multiprocessors);
}

int cuModuleLoadDataEx(void** module, const char* image, unsigned, int*, void**) {
    auto* text = new std::string(image);
    if (const char* folder = std::getenv("CUDA_STAND_IN_FOLDER"))
        std::ofstream(folder + ("/" + std::to_string(std::hash<std::string>()(*text))) + ".ptx") << *text;
    return give<void*>(module, text) + inContext();
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
    *function = module;
    const bool isThere =
        static_cast<std::string*>(module)->find(name + std::string("(")) != std::string::npos;
    return isThere ? inContext() : notFound;
}
}
// NOLINTEND(readability-identifier-naming, cppcoreguidelines-no-malloc)
