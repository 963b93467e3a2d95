// Memory in which an element that is never written, or padding that is used or overwritten, shows.
#include "reference.hpp"

#include <roller/elements.hpp>

#include <algorithm>
#include <cmath>

namespace roller::reference {

std::vector<std::byte> blankTensor(const TensorDescriptor& layout) {
    std::vector<std::byte> pattern = fromDoubles(layout.dataType(), std::vector<double>(64, NAN));
    if (!std::isnan(readElement(layout.dataType(), pattern.data(), 0)))
        pattern.assign(64, std::byte{0xA5});
    std::vector<std::byte> bytes(layout.totalAllocatedBytes());
    for (size_t at = 0; at < bytes.size(); at += pattern.size())
        std::copy_n(pattern.data(), std::min(pattern.size(), bytes.size() - at), &bytes[at]);
    return bytes;
}

std::vector<std::byte> filledTensor(const TensorDescriptor& layout, std::span<const double> values) {
    std::vector<std::byte> bytes = blankTensor(layout);
    writeTensor(layout, bytes.data(), values);
    return bytes;
}

bool paddingIsIntact(const TensorDescriptor& layout, std::vector<std::byte> bytes,
                     std::span<const double> values) {
    if (layout.totalLogicalElements() * bitsOf(layout.dataType()) == 8 * bytes.size())
        return true;
    // Writing the values on both sides leaves only the padding to differ, whatever payload a NaN had.
    writeTensor(layout, bytes.data(), values);
    return bytes == filledTensor(layout, values);
}

} // namespace roller::reference
