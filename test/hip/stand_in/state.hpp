// What the stand-in HIP library knows. It is as strict as the strictest reading of each version's sources:
// a launch runs only when something waits for it, and whatever the real library would abort on, or get wrong
// without saying so, is recorded as a violation.
#pragma once

#include "control.hpp"

#include "isa/code_object.hpp"

#include <roller/simulator.hpp>

#include <hip/hip_runtime_api.h>

#include <functional>
#include <list>
#include <map>
#include <thread>

namespace roller::standIn {

struct Gpu {
    std::string architecture;
    std::shared_ptr<Simulator> simulator; ///< null if roller does not know the architecture
};

struct LoadedModule;

struct Function {
    LoadedModule* module;
    isa::KernelInfo info;
    std::shared_ptr<DeviceKernel> kernel;
};

struct LoadedModule {
    int gpu;
    const std::byte* usersBytes; ///< HIP does not copy them
    std::vector<std::byte> bytesAtLoad;
    std::list<Function> functions;
    bool loaded = true;
};

struct Launch {
    Function* function;
    LaunchShape shape;
    std::vector<std::byte> arguments;
    std::function<void()> action{}; ///< for a step of the stream that is no kernel, and has no function
};

using Graph = std::vector<Launch>;

struct Capture {
    hipStreamCaptureMode mode;
    std::thread::id thread;
    Graph graph{};
    bool ruined = false;
};

struct Queue {
    int gpu;
    bool blocking = true; ///< synchronises with the GPU's default stream
    std::vector<Launch> launches{};
    std::optional<Capture> capture{};
};

struct Allocation {
    int gpu;
    std::shared_ptr<void> memory;
};

struct ThreadState {
    int gpu = 0;
    hipStreamCaptureMode captureMode = hipStreamCaptureModeGlobal;
    hipError_t lastError = hipSuccess;
};

struct State {
    State(Version version, const std::vector<std::string>& architectures);

    Version version;
    std::vector<Gpu> gpus;
    std::list<Queue> queues; ///< each GPU's default stream comes first
    std::list<LoadedModule> modules;
    std::list<Graph> graphs;
    std::list<std::optional<uint64_t>>
        events; ///< the GPU's count of instructions, once the stream gets there
    std::map<void*, Allocation> allocations;
    std::map<std::thread::id, ThreadState> threads;
    std::map<std::string, std::pair<hipError_t, int>> failures;
    Census census;

    ThreadState& thread() { return threads[std::this_thread::get_id()]; }
    /// Null for a stream that was never made.
    Queue* queueOf(hipStream_t stream);

    hipError_t violation(const std::string& what);
    hipError_t checkBytesAreKept(const LoadedModule& module);

    /// Runs what the chosen queues hold.
    hipError_t finish(const std::function<bool(const Queue&)>& chosen);
    /// Ruins the chosen captures, and tells whether there were any.
    bool ruinCaptures(const std::function<bool(const Queue&)>& chosen);
    /// Ruins the captures that forbid this thread to allocate, free or wait.
    bool ruinsCaptureByUnsafeCall();
};

/// Runs the body of one API function under the library's lock, with the behaviour that all of them share.
hipError_t call(const std::string& name, const std::function<hipError_t(State&)>& body, bool needsGpu = true);

} // namespace roller::standIn
