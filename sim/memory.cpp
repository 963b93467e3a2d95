// Each allocation is its own mapping, followed by an unused gap so that an overrun misses its neighbour.
#include "sim/memory.hpp"

#include "lib/fail.hpp"
#include "sim/lanes.hpp"

#include <sys/mman.h>

#include <mutex>

namespace roller::sim {
namespace {

constexpr size_t gapBytes = size_t{16} << 20;

/// Larger allocations get garbage at their two ends only, so that the rest stays unbacked.
constexpr size_t largestFilled = size_t{64} << 20, filledEnd = size_t{1} << 20;

} // namespace

std::shared_ptr<void> Memory::allocate(size_t bytes, std::optional<uint64_t> garbageSeed) {
    const size_t mapped = bytes + gapBytes;
    void* base = mapped < bytes ? MAP_FAILED
                                : mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED)
        fail<DeviceError>("the simulator cannot allocate {} bytes: the host refused to map them", bytes);
    // A huge page would back 2 MiB for every byte that a small or sparsely used allocation touches.
    if (bytes < 2 * filledEnd || bytes > largestFilled)
        madvise(base, mapped, MADV_NOHUGEPAGE);

    std::shared_ptr<void> owner(base, [self = shared_from_this(), mapped](void* address) {
        {
            const std::unique_lock lock(self->mutex_);
            self->allocations_.erase(deviceAddress(address));
        }
        munmap(address, mapped);
    });
    if (garbageSeed && bytes <= largestFilled) {
        fillGarbage(base, bytes, *garbageSeed + bytes);
    } else if (garbageSeed) {
        fillGarbage(base, filledEnd, *garbageSeed);
        fillGarbage(static_cast<char*>(base) + bytes - filledEnd, filledEnd, *garbageSeed + 1);
    }
    const std::unique_lock lock(mutex_);
    allocations_[deviceAddress(base)] = {bytes, owner};
    return owner;
}

std::optional<Region> Memory::find(uint64_t address, uint64_t bytes) const {
    const std::shared_lock lock(mutex_);
    auto next = allocations_.upper_bound(address);
    if (next == allocations_.begin())
        return std::nullopt;
    const auto& [begin, allocation] = *--next;
    Region region{.begin = begin, .size = allocation.size};
    if (!region.holds(address, bytes))
        return std::nullopt;
    region.owner = allocation.owner.lock();
    return region.owner ? std::optional(std::move(region)) : std::nullopt;
}

std::string Memory::describeMiss(uint64_t address, uint64_t bytes) const {
    const std::shared_lock lock(mutex_);
    const std::string range = fmt::format("{} bytes at {:#x}", bytes, address);
    const auto next = allocations_.upper_bound(address);
    if (next != allocations_.end() && next->first - address <= gapBytes / 2)
        return fmt::format("{}, which start {} bytes before an allocation of {} bytes", range,
                           next->first - address, next->second.size);
    if (next != allocations_.begin()) {
        const auto& [begin, allocation] = *std::prev(next);
        if (address - begin <= allocation.size + gapBytes)
            return fmt::format("{}, at offset {} of an allocation of {} bytes", range, address - begin,
                               allocation.size);
    }
    return range + ", outside every allocation";
}

} // namespace roller::sim
