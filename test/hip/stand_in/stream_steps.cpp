// The stand-in's steps of a stream that are not kernels: pooled memory and events.
#include "state.hpp"

using namespace roller::standIn;

namespace {

std::optional<uint64_t>& timeOf(hipEvent_t event) {
    return *reinterpret_cast<std::optional<uint64_t>*>(event);
}

} // namespace

extern "C" {

hipError_t hipMallocAsync(void** pointer, size_t bytes, hipStream_t stream) {
    return call(__func__, [&](State& state) {
        const Queue* queue = state.queueOf(stream);
        if (queue == nullptr)
            return hipErrorInvalidHandle;
        if (state.version < Rocm62)
            return state.violation("hipMallocAsync was called on a device without memory pools");
        const std::shared_ptr<void> memory = state.gpus[queue->gpu].simulator->allocate(bytes);
        *pointer = memory.get();
        state.allocations[*pointer] = {queue->gpu, memory};
        return hipSuccess;
    });
}

/// The memory lives until the stream gets here, or for as long as the graph that captures this.
hipError_t hipFreeAsync(void* pointer, hipStream_t stream) {
    return call(__func__, [&](State& state) {
        Queue* queue = state.queueOf(stream);
        const auto allocation = state.allocations.extract(pointer);
        if (queue == nullptr || !allocation)
            return hipErrorInvalidValue;
        (queue->capture ? queue->capture->graph : queue->launches)
            .push_back({.action = [memory = allocation.mapped().memory] {}});
        return hipSuccess;
    });
}

hipError_t hipEventCreate(hipEvent_t* event) {
    return call(__func__, [&](State& state) {
        *event = reinterpret_cast<hipEvent_t>(&state.events.emplace_back());
        return hipSuccess;
    });
}

hipError_t hipEventDestroy(hipEvent_t event) {
    return call(__func__, [&](State& state) {
        const auto isIt = [&](const std::optional<uint64_t>& time) { return &time == &timeOf(event); };
        return state.events.remove_if(isIt) == 1 ? hipSuccess : hipErrorInvalidHandle;
    });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    return call(__func__, [&](State& state) {
        Queue* queue = state.queueOf(stream);
        if (queue == nullptr)
            return hipErrorInvalidHandle;
        queue->launches.push_back({.action = [&state, event, gpu = queue->gpu] {
            for (std::optional<uint64_t>& time : state.events) // it may have been destroyed meanwhile
                if (&time == &timeOf(event))
                    time = state.gpus[gpu].simulator->counters().instructions;
        }});
        return hipSuccess;
    });
}

/// Each instruction that a wave executes takes a nanosecond.
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
    return call(__func__, [&](State&) {
        const std::optional<uint64_t> first = timeOf(start), last = timeOf(stop);
        if (!first || !last)
            return hipErrorNotReady;
        *milliseconds = static_cast<float>(*last - *first) / 1e6F;
        return hipSuccess;
    });
}

} // extern "C"
