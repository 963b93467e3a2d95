// Loading and launching code objects on a simulator.
#pragma once

#include <roller/simulator.hpp>

#include <algorithm>
#include <cstring>

namespace roller::test {

/// Simulated memory, which the host reads and writes in place.
template <class T>
class DeviceArray : public std::span<T> {
public:
    DeviceArray(Simulator& simulator, size_t count)
        : DeviceArray(simulator.allocate(count * sizeof(T)), count) {}

    DeviceArray(Simulator& simulator, size_t count, T value) : DeviceArray(simulator, count) {
        std::fill_n(this->data(), count, value);
    }

    std::vector<T> values() const { return {this->begin(), this->end()}; }

private:
    DeviceArray(std::shared_ptr<void> memory, size_t count)
        : std::span<T>(static_cast<T*>(memory.get()), count), memory_(std::move(memory)) {}

    std::shared_ptr<void> memory_;
};

inline std::shared_ptr<Module> load(Device& device, std::span<const uint8_t> codeObject) {
    const auto bytes = std::as_bytes(codeObject);
    return device.load({bytes.begin(), bytes.end()});
}

/// Each value at its natural alignment.
template <class... Values>
std::vector<std::byte> packArguments(const Values&... values) {
    std::vector<std::byte> bytes;
    const auto append = [&](const void* value, size_t size) {
        const size_t offset = (bytes.size() + size - 1) / size * size;
        bytes.resize(offset + size);
        std::memcpy(&bytes[offset], value, size);
    };
    (append(static_cast<const void*>(&values), sizeof(Values)), ...); // NOLINT(bugprone-sizeof-expression)
    return bytes;
}

template <class... Values>
void launch(Module& module, const std::string& kernel, const LaunchShape& shape, const Values&... values) {
    module.kernel(kernel)->launch(shape, packArguments(values...), nullptr);
}

} // namespace roller::test
