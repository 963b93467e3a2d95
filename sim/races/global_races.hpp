// Finds two accesses to a byte of global memory, one of them a write, that nothing orders.
//
// Each 64-byte line has a list of earlier accesses with byte masks. A write replaces those that it follows.
// Accesses of one kind that do not race with each other are kept for two workgroups at most, which bounds the
// list and still catches any writer that synchronises with neither. Stores of the value that is already there
// do not race with other stores.
#pragma once

#include "sim/races/publication.hpp"

#include <mutex>
#include <unordered_map>

namespace roller::sim {

enum class AccessKind : uint8_t {
    Read,
    FlagRead, ///< bypasses the caches, and is narrow enough to be a flag
    Write,
    FlagWrite, ///< reaches the point where all workgroups see it, and is one narrow value
    Atomic,
    BitUpdate, ///< a bitwise atomic that leaves some bits of each byte
};

/// What all the lanes of one instruction have in common.
struct GlobalAccess {
    AccessKind kind = AccessKind::Read;
    Publication::Path path = Publication::Coherent;
    bool staysDirty = false;          ///< a store that may rest in one of several L2s
    bool acquires = false;            ///< it returns the value of a flag
    bool isByteLoad = false;          ///< one byte a lane
    Ticket ticket{};                  ///< on its own queue
    uint32_t vmTicket = 0;            ///< other workgroups see it finished once this vmcnt ticket is
    const Release* release = nullptr; ///< of a flag write or an atomic
};

class GlobalRaces {
public:
    static constexpr uint64_t pageBytes = 4096;

    /// Faults, or notes an access within one page. The caller performs it before dropping the lock.
    /// `stored` is the new data of a store, and otherwise null.
    [[nodiscard]] std::unique_lock<std::mutex> record(Wave& wave, const GlobalAccess& access,
                                                      uint64_t address, uint32_t size, const uint8_t* stored);

private:
    static constexpr uint64_t lineBytes = 64, linesPerPage = pageBytes / lineBytes;

    static constexpr uint64_t pagesPerEntry = 16; ///< keeps the maps small enough to stay in the host's cache

    struct Record {
        uint64_t bytes;
        uint32_t next; ///< 1 + the index of the next record of its list, or 0
        uint32_t workgroup, barriers, ticket, step;
        uint8_t wave;
        AccessKind kind;
        bool staysDirty : 1;
        bool isByteLoad : 1;
        bool shared : 1;     ///< another workgroup has a record of this kind for the same bytes
        bool spansLines : 1; ///< it is the whole list of several lines, so each must copy it before a change
    };
    struct Page {
        std::array<uint32_t, linesPerPage> heads{};
        uint64_t settled = 0; ///< lines that are only read, and that a further plain read would not change
        uint32_t unused = 0;  ///< a list of records to reuse
        std::vector<Record> records;
        std::vector<const Signal*> signals; ///< by line, once there is one
    };
    struct alignas(64) Shard {
        std::mutex mutex;
        std::unordered_map<uint64_t, std::array<std::unique_ptr<Page>, pagesPerEntry>> pages;
    };
    class LineVisit;

    std::array<Shard, 64> shards_;
};

} // namespace roller::sim
