// Device memory: host mappings, backed only once touched, whose bounds are known to the byte.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>

namespace roller::sim {

/// A range that a kernel may access. Device addresses are host addresses.
struct Region {
    uint64_t begin = 0, size = 0;
    bool writable = true;
    const uint8_t* undefined = nullptr; ///< if set, the undefined bits of each byte
    std::shared_ptr<void> owner{};      ///< keeps an allocation mapped while a launch uses it

    bool holds(uint64_t address, uint64_t bytes) const {
        return address - begin <= size && bytes <= size - (address - begin);
    }
};

inline uint8_t* hostPointer(uint64_t address) {
    return reinterpret_cast<uint8_t*>(address); // NOLINT(performance-no-int-to-ptr)
}

inline uint64_t deviceAddress(const void* pointer) {
    return reinterpret_cast<uint64_t>(pointer);
}

class Memory : public std::enable_shared_from_this<Memory> {
public:
    /// With no seed it holds zeros. Throws DeviceError if the host has no room in its address space.
    std::shared_ptr<void> allocate(size_t bytes, std::optional<uint64_t> garbageSeed);

    std::optional<Region> find(uint64_t address, uint64_t bytes) const;

    /// For a range that `find` refused: where it lies relative to the nearest allocation.
    std::string describeMiss(uint64_t address, uint64_t bytes) const;

private:
    struct Allocation {
        uint64_t size;
        std::weak_ptr<void> owner;
    };

    mutable std::shared_mutex mutex_;
    std::map<uint64_t, Allocation> allocations_;
};

} // namespace roller::sim
