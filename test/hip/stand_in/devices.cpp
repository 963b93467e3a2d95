// The stand-in's functions for devices, errors, memory and streams.
#include "state.hpp"

#include <cstring>
#include <utility>

#include <dlfcn.h>

using namespace roller::standIn;

namespace {

bool isOrdinal(const State& state, int ordinal) {
    return ordinal >= 0 && ordinal < std::ssize(state.gpus);
}

/// The queues that the current GPU's default stream waits for.
auto tiedToDefaultStream(State& state) {
    return [gpu = state.thread().gpu](const Queue& queue) { return queue.gpu == gpu && queue.blocking; };
}

auto onGpu(int gpu) {
    return [gpu](const Queue& queue) { return queue.gpu == gpu; };
}

bool anyQueue(const Queue&) {
    return true;
}

/// The name of this copy of the library, so that a test can tell which one was opened.
std::string ownName() {
    Dl_info info{};
    dladdr(reinterpret_cast<void*>(&ownName), &info);
    const std::string path = info.dli_fname;
    return path.substr(path.rfind('/') + 1);
}

} // namespace

extern "C" {

hipError_t hipRuntimeGetVersion(int* version) {
    const auto body = [&](State& state) {
        *version = state.version / 100 * 10'000'000 + state.version % 100 * 100'000 + 21153;
        return hipSuccess;
    };
    return call(__func__, body, false);
}

hipError_t hipGetDeviceCount(int* count) {
    const auto body = [&](State& state) {
        *count = static_cast<int>(state.gpus.size());
        return state.gpus.empty() ? hipErrorNoDevice : hipSuccess;
    };
    return call(__func__, body, false);
}

hipError_t hipGetLastError() {
    return call(
        __func__, [](State& state) { return std::exchange(state.thread().lastError, hipSuccess); }, false);
}

const char* hipGetErrorName(hipError_t status) {
    switch (status) {
    case hipSuccess: return "hipSuccess";
    case hipErrorInvalidValue: return "hipErrorInvalidValue";
    case hipErrorOutOfMemory: return "hipErrorOutOfMemory";
    case hipErrorNoDevice: return "hipErrorNoDevice";
    case hipErrorLaunchFailure: return "hipErrorLaunchFailure";
    default: return "hipErrorUnknown";
    }
}

hipError_t hipGetDevice(int* ordinal) {
    return call(__func__, [&](State& state) {
        *ordinal = state.thread().gpu;
        return hipSuccess;
    });
}

hipError_t hipSetDevice(int ordinal) {
    return call(__func__, [&](State& state) {
        if (!isOrdinal(state, ordinal))
            return hipErrorInvalidDevice;
        state.thread().gpu = ordinal;
        return hipSuccess;
    });
}

/// Newer headers give this symbol's name to a function with another layout.
hipError_t getOldProperties(char* properties, int ordinal) asm("hipGetDeviceProperties");
hipError_t getOldProperties(char* properties, int ordinal) {
    return call("hipGetDeviceProperties", [&](State& state) {
        if (!isOrdinal(state, ordinal))
            return hipErrorInvalidDevice;
        const std::string name = "Stand-in " + ownName(), &architecture = state.gpus[ordinal].architecture;
        std::memset(properties, 0x5A, 792);
        std::memcpy(properties, name.c_str(), name.size() + 1);
        std::memcpy(properties + 396, architecture.c_str(), architecture.size() + 1);
        return hipSuccess;
    });
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int ordinal) {
    return call(__func__, [&](State& state) {
        if (!isOrdinal(state, ordinal))
            return hipErrorInvalidDevice;
        if (static_cast<int>(attribute) == 88) {
            *value = state.version >= Rocm62 ? 1 : 0;
            return hipSuccess;
        }
        if (static_cast<int>(attribute) != 63)
            return state.violation("the stand-in knows two attributes: compute units and memory pools");
        *value = state.gpus[ordinal].simulator ? state.gpus[ordinal].simulator->computeUnits() : 6;
        return hipSuccess;
    });
}

hipError_t hipMalloc(void** pointer, size_t bytes) {
    return call(__func__, [&](State& state) {
        *pointer = nullptr;
        if (state.ruinsCaptureByUnsafeCall())
            return hipErrorStreamCaptureUnsupported;
        if (bytes > size_t{192} << 30)
            return hipErrorOutOfMemory;
        if (const int gpu = state.thread().gpu; bytes != 0) {
            const std::shared_ptr<void> memory = state.gpus[gpu].simulator->allocate(bytes);
            *pointer = memory.get();
            state.allocations[*pointer] = {gpu, memory};
        }
        return hipSuccess;
    });
}

hipError_t hipFree(void* pointer) {
    return call(__func__, [&](State& state) {
        if (state.ruinsCaptureByUnsafeCall())
            return hipErrorStreamCaptureUnsupported;
        if (pointer == nullptr)
            return hipSuccess;
        const auto allocation = state.allocations.extract(pointer);
        return allocation ? state.finish(onGpu(allocation.mapped().gpu)) : hipErrorInvalidValue;
    });
}

hipError_t hipMemcpy(void* destination, const void* source, size_t bytes, hipMemcpyKind direction) {
    return call(__func__, [&](State& state) {
        if (state.ruinCaptures(anyQueue))
            return hipErrorStreamCaptureImplicit;
        const void* onDevice = direction == hipMemcpyHostToDevice ? destination : source;
        if (!state.gpus[state.thread().gpu].simulator->isAllocated(onDevice, bytes))
            return hipErrorInvalidValue;
        const hipError_t status = state.finish(tiedToDefaultStream(state));
        std::memcpy(destination, source, bytes);
        return status;
    });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
    return call(__func__, [&](State& state) {
        state.queues.push_back({state.thread().gpu, (flags & hipStreamNonBlocking) == 0});
        *stream = reinterpret_cast<hipStream_t>(&state.queues.back());
        return hipSuccess;
    });
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    return call(__func__, [&](State& state) {
        const Queue* own = state.queueOf(stream);
        if (own == nullptr)
            return hipErrorContextIsDestroyed;
        if (stream == nullptr)
            return state.ruinCaptures(tiedToDefaultStream(state)) ? hipErrorStreamCaptureImplicit
                                                                  : state.finish(tiedToDefaultStream(state));
        const auto isOwn = [&](const Queue& queue) { return &queue == own; };
        if (state.ruinCaptures(isOwn) || state.ruinsCaptureByUnsafeCall())
            return hipErrorStreamCaptureUnsupported;
        return state.finish(isOwn);
    });
}

hipError_t hipDeviceSynchronize() {
    return call(__func__, [&](State& state) {
        if (state.version > Rocm62 && state.ruinCaptures(anyQueue))
            return hipErrorStreamCaptureUnsupported;
        return state.finish(onGpu(state.thread().gpu));
    });
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
    return call(__func__, [&](State& state) {
        std::swap(*mode, state.thread().captureMode);
        return hipSuccess;
    });
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
    return call(__func__, [&](State& state) {
        const Queue* own = state.queueOf(stream);
        if (own == nullptr)
            return hipErrorContextIsDestroyed;
        for (const Queue& queue : state.queues)
            if (stream == nullptr && queue.capture && queue.blocking)
                return hipErrorStreamCaptureImplicit;
        *status = hipStreamCaptureStatusNone;
        if (own->capture)
            *status = own->capture->ruined ? hipStreamCaptureStatusInvalidated : hipStreamCaptureStatusActive;
        return hipSuccess;
    });
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
    return call(__func__, [&](State& state) {
        Queue* queue = state.queueOf(stream);
        if (stream == nullptr || queue == nullptr || queue->capture)
            return hipErrorStreamCaptureUnsupported;
        queue->capture = {mode, std::this_thread::get_id()};
        return hipSuccess;
    });
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
    return call(__func__, [&](State& state) {
        Queue* queue = state.queueOf(stream);
        if (queue == nullptr || !queue->capture)
            return hipErrorStreamCaptureUnmatched;
        const Capture capture = *std::exchange(queue->capture, std::nullopt);
        *graph = capture.ruined ? nullptr
                                : reinterpret_cast<hipGraph_t>(&state.graphs.emplace_back(capture.graph));
        return capture.ruined ? hipErrorStreamCaptureInvalidated : hipSuccess;
    });
}

hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph, hipGraphNode_t*, char*, size_t) {
    return call(__func__, [&](State&) {
        *executable = reinterpret_cast<hipGraphExec_t>(graph);
        return graph == nullptr ? hipErrorInvalidValue : hipSuccess;
    });
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
    return call(__func__, [&](State& state) {
        Queue* queue = state.queueOf(stream);
        if (queue == nullptr || executable == nullptr)
            return hipErrorInvalidValue;
        const auto& graph = *reinterpret_cast<std::vector<Launch>*>(executable);
        queue->launches.insert(queue->launches.end(), graph.begin(), graph.end());
        return hipSuccess;
    });
}

} // extern "C"
