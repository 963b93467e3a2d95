// Bounds first, then races, then the access itself while the race checker still holds the page.
#include "sim/exec/global_memory.hpp"

#include "sim/launch.hpp"
#include "sim/workgroup.hpp"

#include <fmt/core.h>

#include <cstring>

namespace roller::sim {

GlobalPort::GlobalPort(Wave& wave, const GlobalAccess& access)
    : wave_(wave), access_(access), checksRaces_(wave.launch.options.checks.globalRaces) {
    if (checksRaces_ && (access.kind == AccessKind::FlagWrite || access.kind == AccessKind::Atomic))
        access_.release = wave.publication.release(wave, access.vmTicket);
    wave.group.polled |= access.acquires;
}

const Region& GlobalPort::admit(uint64_t address, uint32_t size, bool writes) {
    const Region* region = wave_.group.regionOf(address, size);
    if (region == nullptr)
        wave_.fault(FaultKind::OutOfBounds, fmt::format("it {} {}", writes ? "writes" : "reads",
                                                        wave_.launch.memory.describeMiss(address, size)));
    if (writes && !region->writable)
        wave_.fault(FaultKind::OutOfBounds, "it writes to the kernel's arguments, code or constants");

    SimulatorCounters& counters = wave_.group.counters;
    (writes                                  ? counters.globalBytesWritten
     : access_.ticket.queue == Queue::Scalar ? counters.scalarBytesRead
                                             : counters.globalBytesRead) += size;
    return *region;
}

void GlobalPort::copy(uint64_t address, uint32_t size, bool tracked, uint8_t* to, const uint8_t* from) {
    if (!tracked) {
        std::memcpy(to, from, size);
        return;
    }
    const bool stores = to == hostPointer(address);
    for (uint32_t done = 0; done < size;) {
        const uint32_t part = std::min<uint64_t>(size - done, GlobalRaces::pageBytes -
                                                                  (address + done) % GlobalRaces::pageBytes);
        const auto lock =
            wave_.launch.races.record(wave_, access_, address + done, part, stores ? from + done : nullptr);
        std::memcpy(to + done, from + done, part);
        done += part;
    }
}

void GlobalPort::load(uint64_t address, uint32_t size, uint8_t* to) {
    copy(address, size, admit(address, size, false).writable && checksRaces_, to, hostPointer(address));
}

void GlobalPort::store(uint64_t address, uint32_t size, const uint8_t* from) {
    admit(address, size, true);
    // A loop may store the same flag again and again while it waits.
    wave_.group.changedMemory =
        wave_.group.changedMemory || std::memcmp(hostPointer(address), from, size) != 0;
    copy(address, size, checksRaces_, hostPointer(address), from);
}

uint64_t GlobalPort::update(uint64_t address, uint32_t size, const AtomicOperation& operation, uint64_t data,
                            uint64_t other) {
    if (address % size != 0)
        wave_.fault(FaultKind::Misaligned, fmt::format("it has a {}-byte atomic at {:#x}", size, address));
    // Bytes that an atomic neither returns nor can change are not accessed, as far as anyone can tell.
    const auto changed = operation.changedBytes(data);
    const auto [first, last] =
        access_.acquires ? std::pair(0U, size - 1) : changed.value_or(std::pair(0U, 0U));
    admit(address + first, last - first + 1, true);
    wave_.group.counters.globalBytesRead += last - first + 1;
    if (!changed && !access_.acquires)
        return 0;
    access_.kind =
        access_.acquires || operation.changesWholeByte(data) ? AccessKind::Atomic : AccessKind::BitUpdate;
    std::unique_lock<std::mutex> lock;
    if (checksRaces_)
        lock = wave_.launch.races.record(wave_, access_, address + first, last - first + 1, nullptr);

    const auto exchange = [&]<class T>(T* value) -> uint64_t {
        const std::atomic_ref<T> memory(*value);
        T old = memory.load(), result = 0;
        do // memory flushes subnormals in f32 sums only
            result = operation.apply(old, data, other, operation.isSingle());
        while (!memory.compare_exchange_weak(old, result));
        wave_.group.changedMemory |= result != old;
        return old;
    };
    return size == 8 ? exchange(reinterpret_cast<uint64_t*>(hostPointer(address)))
                     : exchange(reinterpret_cast<uint32_t*>(hostPointer(address)));
}

BufferDescriptor::BufferDescriptor(const Wave& wave, unsigned firstRegister) {
    const uint64_t low = wave.defined(wave.pair(firstRegister), "the buffer descriptor");
    const uint64_t high = wave.defined(wave.pair(firstRegister + 2), "the buffer descriptor");
    base = low & lowBits(48);
    stride = low >> 48 & lowBits(14);
    cacheSwizzled = hasLane(low, 62);
    swizzled = hasLane(low, 63);
    size = static_cast<uint32_t>(high);
    addsLane = hasLane(high, 32 + 23);
    disabled = (high >> (32 + 15) & 15) == 0; // a zero data format, even for untyped accesses
}

} // namespace roller::sim
