// Moving test data to and from a device.
#pragma once

#include <roller/device.hpp>

#include <memory>
#include <vector>

namespace roller::test {

/// A copy of `values` in device memory.
template <class T>
std::shared_ptr<T> make_shared_device(const std::vector<T>& values, Device& device) {
    auto memory = std::static_pointer_cast<T>(device.allocate(values.size() * sizeof(T)));
    device.copyToDevice(memory.get(), values.data(), values.size() * sizeof(T));
    return memory;
}

template <class T>
std::shared_ptr<T> make_shared_device(const std::vector<T>& values) {
    return make_shared_device(values, *defaultDevice());
}

template <class T>
std::shared_ptr<T> make_shared_device(size_t count, T value = {}) {
    return make_shared_device(std::vector<T>(count, value));
}

/// The first `count` elements at `memory`, once the default stream has finished.
template <class T>
std::vector<T> download(const std::shared_ptr<T>& memory, size_t count, Device& device = *defaultDevice()) {
    std::vector<T> values(count);
    device.copyToHost(values.data(), memory.get(), count * sizeof(T));
    return values;
}

} // namespace roller::test
