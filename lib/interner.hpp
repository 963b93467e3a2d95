// A hash table of ids, for pools that keep each distinct value once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace roller {

constexpr uint64_t mixHash(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15;
    return hash ^ (hash >> 32);
}

class Interner {
public:
    /// The id with this hash that `matches` accepts. If there is none, remembers and returns `fresh`.
    template <class Matches>
    int intern(uint64_t hash, int fresh, Matches matches) {
        if (2 * (size_ + 1) > entries_.size())
            grow();
        const auto key = static_cast<uint32_t>(hash);
        size_t at = key & (entries_.size() - 1);
        for (; entries_[at].id >= 0; at = (at + 1) & (entries_.size() - 1))
            if (entries_[at].key == key && matches(entries_[at].id))
                return entries_[at].id;
        entries_[at] = {key, fresh};
        ++size_;
        return fresh;
    }

private:
    struct Entry {
        uint32_t key = 0;
        int id = -1;
    };

    void grow() {
        std::vector<Entry> old(entries_.empty() ? 512 : 4 * entries_.size());
        old.swap(entries_);
        for (const Entry& entry : old) {
            if (entry.id < 0)
                continue;
            size_t at = entry.key & (entries_.size() - 1);
            while (entries_[at].id >= 0)
                at = (at + 1) & (entries_.size() - 1);
            entries_[at] = entry;
        }
    }

    std::vector<Entry> entries_;
    size_t size_ = 0;
};

} // namespace roller
