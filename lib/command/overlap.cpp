#include "lib/command/overlap.hpp"

#include <algorithm>

namespace roller {
namespace {

/// In bits, the length of the interval that the tensor occupies modulo `period`.
int64_t widthModulo(const Footprint& tensor, int64_t period) {
    int64_t width = tensor.elementBits;
    for (size_t axis = 0; axis < tensor.view.sizes.size(); ++axis)
        if (tensor.view.sizes[axis] > 1)
            width +=
                (tensor.view.sizes[axis] - 1) * (tensor.view.strides[axis] * tensor.elementBits % period);
    return width;
}

/// `low` starts no later than `high`, which starts before `low` ends.
bool apartModuloStridesOf(const Footprint& source, const Footprint& low, const Footprint& high) {
    const auto distance = static_cast<int64_t>(high.view.address - low.view.address) * 8;
    for (size_t axis = 0; axis < source.view.sizes.size(); ++axis) {
        if (source.view.sizes[axis] == 1 || source.view.strides[axis] == 0)
            continue;
        const int64_t period = source.view.strides[axis] * source.elementBits;
        const int64_t start = distance % period;
        if (widthModulo(low, period) <= start && start + widthModulo(high, period) <= period)
            return true;
    }
    return false;
}

} // namespace

bool mayOverlapItself(const TensorView& view) {
    for (size_t axis = 0; axis < view.sizes.size(); ++axis) {
        if (view.sizes[axis] == 1)
            continue;
        int64_t reach = 0;
        for (size_t inner = 0; inner < view.sizes.size(); ++inner)
            if (inner != axis && view.strides[inner] <= view.strides[axis])
                reach += (view.sizes[inner] - 1) * view.strides[inner];
        if (view.strides[axis] <= reach)
            return true;
    }
    return false;
}

bool mayOverlap(const Footprint& a, const Footprint& b) {
    const Footprint& low = a.view.address <= b.view.address ? a : b;
    const Footprint& high = a.view.address <= b.view.address ? b : a;
    return high.view.address < low.end && !apartModuloStridesOf(a, low, high) &&
           !apartModuloStridesOf(b, low, high);
}

bool isSameView(const Footprint& a, const Footprint& b) {
    if (a.view.address != b.view.address || a.elementBits != b.elementBits ||
        !std::ranges::equal(a.view.sizes, b.view.sizes))
        return false;
    for (size_t axis = 0; axis < a.view.sizes.size(); ++axis)
        if (a.view.sizes[axis] > 1 && a.view.strides[axis] != b.view.strides[axis])
            return false;
    return true;
}

} // namespace roller
