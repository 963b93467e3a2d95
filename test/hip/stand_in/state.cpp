#include "state.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <iterator>
#include <mutex>
#include <sstream>
#include <utility>

namespace roller::standIn {
namespace {

State fromEnvironment() {
    const char* setting = std::getenv("ROLLER_STAND_IN");
    std::istringstream words(setting != nullptr ? setting : "7.0 gfx942:sramecc+:xnack-");
    int major = 0, minor = 0;
    (words >> major).ignore() >> minor;
    const std::vector<std::string> gpus(std::istream_iterator<std::string>{words}, {});
    State state(static_cast<Version>(100 * major + minor), gpus);
    if (const char* failure = std::getenv("ROLLER_STAND_IN_FAIL")) {
        std::string function;
        int status = 0;
        std::istringstream(failure) >> function >> status;
        state.failures[function] = {static_cast<hipError_t>(status), 0};
    }
    return state;
}

struct Shared {
    std::mutex mutex;
    State state = fromEnvironment();
};

Shared& shared() {
    static Shared instance;
    return instance;
}

hipError_t respond(State& state, const std::string& name, const std::function<hipError_t(State&)>& body,
                   bool needsGpu) {
    if (const auto failure = state.failures.find(name); failure != state.failures.end())
        if (auto& [status, skip] = failure->second; skip-- == 0)
            return status;
    if (needsGpu && state.gpus.empty())
        return state.version == Rocm52 ? hipErrorInvalidDevice : hipErrorNoDevice;
    return body(state);
}

} // namespace

State::State(Version version, const std::vector<std::string>& architectures) : version(version) {
    for (const std::string& architecture : architectures) {
        queues.push_back({static_cast<int>(gpus.size())});
        Gpu& gpu = gpus.emplace_back(Gpu{architecture, nullptr});
        for (const Target target : allTargets)
            if (architecture.starts_with(toString(target)))
                gpu.simulator = makeSimulator(target);
    }
}

Queue* State::queueOf(hipStream_t stream) {
    if (stream == nullptr)
        return &*std::next(queues.begin(), thread().gpu);
    const auto found =
        std::ranges::find(queues, reinterpret_cast<Queue*>(stream), [](Queue& q) { return &q; });
    return found == queues.end() ? nullptr : &*found;
}

hipError_t State::violation(const std::string& what) {
    std::cerr << "stand-in HIP: " << what << '\n';
    census.violations.push_back(what);
    return hipErrorUnknown;
}

hipError_t State::checkBytesAreKept(const LoadedModule& module) {
    if (!module.loaded)
        return violation("a module was used after it was unloaded");
    if (std::memcmp(module.usersBytes, module.bytesAtLoad.data(), module.bytesAtLoad.size()) != 0)
        return violation("a code object's bytes changed while it was loaded");
    return hipSuccess;
}

hipError_t State::finish(const std::function<bool(const Queue&)>& chosen) {
    for (Queue& queue : queues) {
        if (!chosen(queue))
            continue;
        for (const Launch& launch : std::exchange(queue.launches, {})) {
            if (launch.action) {
                launch.action();
                continue;
            }
            if (const hipError_t status = checkBytesAreKept(*launch.function->module); status != hipSuccess)
                return status;
            try {
                launch.function->kernel->launch(launch.shape, launch.arguments, nullptr);
                ++census.finishedLaunches;
            } catch (const Error& error) {
                std::cerr << "stand-in HIP: " << error.what() << '\n';
                return hipErrorLaunchFailure;
            }
        }
    }
    return hipSuccess;
}

bool State::ruinCaptures(const std::function<bool(const Queue&)>& chosen) {
    bool any = false;
    for (Queue& queue : queues)
        if (queue.capture && chosen(queue))
            any = queue.capture->ruined = true;
    return any;
}

bool State::ruinsCaptureByUnsafeCall() {
    const hipStreamCaptureMode mode = thread().captureMode;
    const auto forbids = [&](const Queue& queue) {
        if (queue.capture->thread == std::this_thread::get_id())
            return queue.capture->mode != hipStreamCaptureModeRelaxed;
        return mode == hipStreamCaptureModeGlobal && queue.capture->mode == hipStreamCaptureModeGlobal;
    };
    return mode != hipStreamCaptureModeRelaxed && ruinCaptures(forbids);
}

hipError_t call(const std::string& name, const std::function<hipError_t(State&)>& body, bool needsGpu) {
    auto& [mutex, state] = shared();
    const std::scoped_lock lock(mutex);
    state.census.calls.push_back(name);
    const hipError_t status = respond(state, name, body, needsGpu);
    // From 7.0 a success no longer replaces an earlier failure.
    if (name != "hipGetLastError" && (status != hipSuccess || state.version < Rocm70))
        state.thread().lastError = status;
    return status;
}

void reset(Version version, const std::vector<std::string>& gpus) {
    const std::scoped_lock lock(shared().mutex);
    shared().state = State(version, gpus);
}

void failLater(const std::string& function, int status, int skip) {
    const std::scoped_lock lock(shared().mutex);
    shared().state.failures[function] = {static_cast<hipError_t>(status), skip};
}

Census census() {
    auto& [mutex, state] = shared();
    const std::scoped_lock lock(mutex);
    Census result = state.census;
    result.modules = std::ranges::count_if(state.modules, &LoadedModule::loaded);
    result.allocations = state.allocations.size();
    for (const Queue& queue : state.queues)
        result.queuedLaunches += std::ranges::count_if(queue.launches, &Launch::function);
    result.events = state.events.size();
    return result;
}

} // namespace roller::standIn
