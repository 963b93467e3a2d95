#include <roller/tensor_descriptor.hpp>

#include "lib/command/shapes.hpp"
#include "lib/fail.hpp"

#include <roller/elements.hpp>

#include <algorithm>

namespace roller {

TensorDescriptor::TensorDescriptor(DataType type, Dimensions sizes, Dimensions strides)
    : type_(type), sizes_(std::move(sizes)), strides_(std::move(strides)) {
    if (rank() > maxRank)
        fail<LimitError>("a TensorDescriptor has {} sizes; the ranks are 0 to {}", sizes_.size(), maxRank);
    if (strides_.empty())
        for (int axis = 1; axis <= rank(); ++axis)
            strides_.push_back(std::max<int64_t>(elementCount(std::span(sizes_).subspan(axis)), 1));
    if (strides_.size() != sizes_.size())
        fail<ArgumentError>("a TensorDescriptor has {} sizes but {} strides; give one for each size, or none",
                            sizes_.size(), strides_.size());
    checkLayout(sizes_, strides_, "a TensorDescriptor");
}

size_t TensorDescriptor::totalLogicalElements() const {
    return elementCount(sizes_);
}

size_t TensorDescriptor::totalAllocatedElements() const {
    return elementSpan(sizes_, strides_);
}

size_t TensorDescriptor::totalAllocatedBytes() const {
    return bytesFor(type_, totalAllocatedElements());
}

int64_t TensorDescriptor::offsetOf(int64_t logicalIndex) const {
    int64_t offset = 0;
    for (int axis = rank() - 1; axis > 0 && logicalIndex != 0; --axis) {
        const int64_t size = std::max<int64_t>(sizes_[axis], 1);
        offset += logicalIndex % size * strides_[axis];
        logicalIndex /= size;
    }
    return rank() == 0 ? 0 : offset + logicalIndex * strides_[0];
}

} // namespace roller
