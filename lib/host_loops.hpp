// Running the host's heavy loops on several threads and with wide vectors.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <vector>

namespace roller {

/// Calls `task(i)` for each i below `count`, in any order, on up to `threads` threads.
template <class Task>
void parallelFor(int64_t count, int64_t threads, const Task& task) {
    std::atomic<int64_t> next = 0;
    const auto work = [&] {
        for (int64_t i = next++; i < count; i = next++)
            task(i);
    };
    std::vector<std::future<void>> others;
    for (int64_t i = 1; i < std::min(threads, count); ++i)
        others.push_back(std::async(std::launch::async, work));
    work();
    for (std::future<void>& other : others)
        other.get();
}

#ifdef __x86_64__
template <class Body>
[[gnu::target("avx2"), gnu::flatten]] void withAvx2(const Body& body) {
    body();
}
#endif

/// Calls `body`, through a copy compiled for AVX2 if the processor has it.
/// `target_clones` would do the same, but its resolvers run before ThreadSanitizer has started, and crash.
template <class Body>
void withWideVectors(const Body& body) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        withAvx2(body);
        return;
    }
#endif
    body();
}

} // namespace roller
