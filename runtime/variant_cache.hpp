// The variants of one CommandKernel, and the quick way from a launch's arguments to theirs.
#pragma once

#include "runtime/variant.hpp"

#include <roller/device.hpp>

#include <mutex>
#include <unordered_map>

namespace roller {

/// Safe to use from any number of threads. Which variant a set of arguments gets never depends on what ran
/// before.
class VariantCache {
public:
    static constexpr size_t maxVariants = 64, maxShapes = 4096;

    struct Entry {
        std::shared_ptr<const Variant> variant;
        /// One for each of its launches; null without a device.
        std::shared_ptr<const std::vector<std::shared_ptr<DeviceKernel>>> loaded;
    };

    explicit VariantCache(std::shared_ptr<const Recipe> recipe);

    /// Compiles and loads what is missing. `slots` are checked; if empty, it is the general variant.
    Entry obtain(std::span<const int64_t> slots, Device* device);
    /// A loaded variant that can run these arguments, which from now on is kept for good; or none.
    std::optional<Entry> obtainForCapture(std::span<const int64_t> slots, bool specialize, bool hasWorkspace);

private:
    using Key = std::pair<ArgumentClass, ir::Plan>;
    struct Held : Entry {
        uint64_t lastUse = 0;
        bool isPinned = false;
    };
    struct Shape {
        std::vector<int64_t> slots;
        Held* held = nullptr;
    };

    uint64_t hashOf(std::span<const int64_t> slots) const;
    Held* findByShape(std::span<const int64_t> slots);
    Key keyOf(std::span<const int64_t> slots) const;
    void evict(std::vector<Entry>& evicted);

    std::shared_ptr<const Recipe> recipe_;
    /// The slots that choose a variant, each with the bits to test if it is a gate, and otherwise 0.
    std::vector<std::pair<int, uint64_t>> shapeSlots_;

    std::mutex mutex_;
    std::map<Key, Held> variants_;
    std::unordered_map<uint64_t, Shape> shapes_;
    Held* general_ = nullptr;
    uint64_t clock_ = 0;
};

} // namespace roller
