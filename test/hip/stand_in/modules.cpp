// The stand-in's functions for loading and launching.
#include "state.hpp"

#include <algorithm>
#include <cstring>

#include <elf.h>

using namespace roller;
using namespace roller::standIn;

namespace {

/// HIP is given no length. It takes the file to end with its table of sections.
std::vector<std::byte> bytesOf(const void* image) {
    Elf64_Ehdr header{};
    std::memcpy(&header, image, sizeof header);
    const auto* bytes = static_cast<const std::byte*>(image);
    return {bytes, bytes + header.e_shoff + size_t{header.e_shnum} * header.e_shentsize};
}

uint32_t newestCodeObject(Version version) {
    if (version < Rocm57)
        return 4;
    return version < Rocm62 ? 5 : 6;
}

hipError_t checkShape(const State& state, const Function& function, const LaunchShape& shape) {
    const auto &grid = shape.workgroups, &block = shape.workgroupSize;
    if (std::ranges::min(grid) == 0 || std::ranges::min(block) == 0)
        return state.version < Rocm62 ? hipErrorInvalidValue : hipErrorInvalidConfiguration;
    if (grid[0] > INT32_MAX || std::max(grid[1], grid[2]) > (state.version > Rocm62 ? UINT16_MAX : INT32_MAX))
        return hipErrorInvalidValue;
    for (size_t axis = 0; axis < grid.size(); ++axis)
        if (uint64_t{grid[axis]} * block[axis] > UINT32_MAX)
            return hipErrorInvalidConfiguration;
    const uint64_t lds =
        state.gpus[function.module->gpu].architecture.starts_with("gfx950") ? 160 << 10 : 64 << 10;
    if (uint64_t{shape.dynamicLdsBytes} + function.info.ldsBytes > lds)
        return hipErrorInvalidValue;
    return uint64_t{block[0]} * block[1] * block[2] > function.info.maxWorkgroupSize ? hipErrorLaunchFailure
                                                                                     : hipSuccess;
}

/// Copies the declared arguments one by one, so that undeclared bytes never arrive.
hipError_t copyArguments(State& state, void** pointers, void** extra, Launch& launch) {
    if (extra != nullptr && (pointers != nullptr || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER ||
                             extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != HIP_LAUNCH_PARAM_END))
        return hipErrorInvalidValue;
    for (const isa::KernelArgument& argument : launch.function->info.arguments) {
        if (argument.isHidden())
            continue;
        if (pointers == nullptr && extra == nullptr)
            return hipErrorInvalidValue;
        const size_t end = argument.offset + argument.size;
        if (extra != nullptr && end > *static_cast<size_t*>(extra[3]))
            return state.violation("the buffer of arguments ends before a declared argument does");
        const void* source = extra != nullptr ? static_cast<char*>(extra[1]) + argument.offset : *pointers++;
        launch.arguments.resize(std::max(launch.arguments.size(), end), std::byte{0xCD});
        std::memcpy(&launch.arguments[argument.offset], source, argument.size);
    }
    return hipSuccess;
}

hipError_t enqueue(State& state, Launch launch, hipStream_t stream, void** pointers, void** extra) {
    Queue* queue = state.queueOf(stream);
    if (queue == nullptr || launch.function == nullptr)
        return hipErrorInvalidHandle;
    if (state.version >= Rocm70 && queue->gpu != state.thread().gpu)
        return hipErrorInvalidHandle;
    if (queue->gpu != launch.function->module->gpu)
        return state.violation("a kernel was launched on another GPU than its module's");
    for (const hipError_t status :
         {state.checkBytesAreKept(*launch.function->module),
          checkShape(state, *launch.function, launch.shape), copyArguments(state, pointers, extra, launch)})
        if (status != hipSuccess)
            return status;

    if (stream == nullptr && state.ruinCaptures([](const Queue& other) { return other.blocking; }))
        return hipErrorStreamCaptureImplicit;
    if (queue->capture && queue->capture->ruined)
        return hipErrorStreamCaptureInvalidated;
    (queue->capture ? queue->capture->graph : queue->launches).push_back(std::move(launch));
    return hipSuccess;
}

} // namespace

extern "C" {

hipError_t hipModuleLoadData(hipModule_t* handle, const void* image) {
    return call(__func__, [&](State& state) {
        const hipError_t refusal =
            state.version < Rocm62 ? hipErrorSharedObjectInitFailed : hipErrorNoBinaryForGpu;
        const int gpu = state.thread().gpu;
        const std::vector<std::byte> bytes = bytesOf(image);
        try {
            const isa::CodeObject object =
                isa::readCodeObject({static_cast<const uint8_t*>(image), bytes.size()});
            if (object.version > newestCodeObject(state.version) || !state.gpus[gpu].simulator)
                return refusal;
            const std::shared_ptr<Module> simulated = state.gpus[gpu].simulator->load(bytes);
            LoadedModule& module = state.modules.emplace_back(
                LoadedModule{gpu, static_cast<const std::byte*>(image), bytes, {}});
            for (const isa::KernelInfo& info : object.kernels)
                module.functions.push_back({&module, info, simulated->kernel(info.name)});
            *handle = reinterpret_cast<hipModule_t>(&module);
            return hipSuccess;
        } catch (const RequestError&) {
            return refusal;
        }
    });
}

hipError_t hipModuleGetFunction(hipFunction_t* handle, hipModule_t moduleHandle, const char* name) {
    return call(__func__, [&](State& state) {
        LoadedModule& module = *reinterpret_cast<LoadedModule*>(moduleHandle);
        if (module.gpu != state.thread().gpu)
            return state.violation("hipModuleGetFunction was called under another GPU than the module's");
        for (Function& function : module.functions)
            if (function.info.name == name) {
                *handle = reinterpret_cast<hipFunction_t>(&function);
                return state.checkBytesAreKept(module);
            }
        return hipErrorNotFound;
    });
}

hipError_t hipModuleUnload(hipModule_t handle) {
    return call(__func__, [&](State& state) {
        if (state.version >= Rocm70 && state.ruinsCaptureByUnsafeCall())
            return hipErrorStreamCaptureUnsupported;
        LoadedModule& module = *reinterpret_cast<LoadedModule*>(handle);
        const hipError_t status = state.checkBytesAreKept(module);
        module.loaded = false;
        for (const Queue& queue : state.queues)
            for (const Launch& launch : queue.launches)
                if (launch.function->module == &module)
                    return state.violation("a module was unloaded while its kernel was in flight");
        return status;
    });
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gridX, unsigned gridY, unsigned gridZ,
                                 unsigned blockX, unsigned blockY, unsigned blockZ, unsigned ldsBytes,
                                 hipStream_t stream, void** pointers, void** extra) {
    return call(__func__, [&](State& state) {
        const LaunchShape shape{{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, ldsBytes};
        return enqueue(state, {reinterpret_cast<Function*>(function), shape, {}}, stream, pointers, extra);
    });
}

} // extern "C"
