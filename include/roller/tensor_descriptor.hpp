// The type, sizes and strides of a tensor in memory.
#pragma once

#include <roller/data_type.hpp>
#include <roller/number.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <vector>

namespace roller {

/// Sizes or strides, from a braced list or a vector of any integer types.
struct Dimensions : std::vector<int64_t> {
    struct Entry {
        Entry(std::integral auto entry) : value(static_cast<int64_t>(entry)) {}
        int64_t value;
    };

    Dimensions() = default;
    Dimensions(std::initializer_list<Entry> entries) {
        for (Entry entry : entries)
            push_back(entry.value);
    }
    template <std::integral T>
    Dimensions(const std::vector<T>& entries) : vector(entries.begin(), entries.end()) {}
};

class TensorDescriptor {
public:
    /// Strides count elements. Without them the tensor is dense and row-major.
    /// Throws ArgumentError or LimitError.
    TensorDescriptor(DataType type, Dimensions sizes, Dimensions strides = {});

    DataType dataType() const { return type_; }
    int rank() const { return static_cast<int>(sizes_.size()); }
    const std::vector<int64_t>& sizes() const { return sizes_; }
    const std::vector<int64_t>& strides() const { return strides_; }

    size_t totalLogicalElements() const;
    /// From the first element to the last, gaps included.
    size_t totalAllocatedElements() const;
    size_t totalAllocatedBytes() const;

    /// The offset in elements of the element that comes `logicalIndex`-th in row-major order.
    int64_t offsetOf(int64_t logicalIndex) const;

private:
    DataType type_;
    std::vector<int64_t> sizes_;
    std::vector<int64_t> strides_;
};

} // namespace roller
