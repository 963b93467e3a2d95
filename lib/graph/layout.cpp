#include "lib/graph/layout.hpp"

#include <algorithm>
#include <bit>

namespace roller::ir {
namespace {

int offsetAlong(std::span<const Digit> digits, int number, int axis) {
    int offset = 0;
    for (const Digit& digit : digits) {
        if (digit.axis == axis)
            offset += number % digit.extent * digit.weight;
        number /= digit.extent;
    }
    return offset;
}

/// Appends copies of `numbers` for each further value of a digit that is worth `step`.
void addDigit(std::vector<int>& numbers, int extent, int step) {
    const size_t count = numbers.size();
    for (size_t at = 0; at < count * (extent - 1); ++at)
        numbers.push_back(numbers[at] + step);
}

/// Each element's coordinates on `axes`, as one number.
std::vector<uint64_t> positionsOf(const Layout& layout, AxisSet axes, std::span<const uint64_t> scales) {
    const auto along = [&](Digit digit) {
        return has(axes, digit.axis) ? digit.weight * scales[digit.axis] : 0;
    };
    std::vector<uint64_t> positions{along(layout.start)};
    for (const Digit& digit : layout.elements)
        for (size_t at = 0, more = positions.size() * (digit.extent - 1); at < more; ++at)
            positions.push_back(positions[at] + along(digit));
    return positions;
}

} // namespace

std::vector<int> axesIn(AxisSet axes) {
    std::vector<int> list;
    for (; axes != 0; axes &= axes - 1)
        list.push_back(std::countr_zero(axes));
    return list;
}

void Layout::addElements(Digit digit) {
    for (int prime = 2; digit.extent > 1; ++prime)
        for (; digit.extent % prime == 0; digit.extent /= prime, digit.weight *= prime)
            elements.push_back({digit.axis, prime, digit.weight});
}

void Layout::addThreads(Digit digit) {
    if (digit.extent == 1)
        return;
    if (digit.axis < 0)
        digit.weight = digit.axis == Digit::idle ? 1 : 0;
    Digit* last = threads.empty() ? nullptr : &threads.back();
    if (last != nullptr && last->axis == digit.axis &&
        (digit.axis < 0 || last->weight * last->extent == digit.weight))
        last->extent *= digit.extent;
    else
        threads.push_back(digit);
}

int Layout::elementCount() const {
    int count = 1;
    for (const Digit& digit : elements)
        count *= digit.extent;
    return count;
}

Layout Layout::projected(AxisSet axes) const {
    Layout result;
    for (const Digit& digit : elements)
        if (has(axes, digit.axis))
            result.elements.push_back(digit);
    // What is the same for all threads is held by idle ones too, so that it suits every layout.
    const bool varies =
        std::ranges::any_of(threads, [&](const Digit& digit) { return has(axes, digit.axis); });
    for (const Digit& digit : threads) {
        const bool isKept = has(axes, digit.axis) || (varies && digit.axis == Digit::idle);
        if (varies)
            result.addThreads(isKept ? digit : Digit{Digit::copies, digit.extent});
    }
    if (has(axes, start.axis))
        result.start = start;
    return result;
}

int Layout::offsetOf(int element, int axis) const {
    return offsetAlong(elements, element, axis) + (start.axis == axis ? start.weight : 0);
}

int Layout::threadOffsetOf(int thread, int axis) const {
    return offsetAlong(threads, thread, axis);
}

bool Layout::isIdle(int thread) const {
    return offsetAlong(threads, thread, Digit::idle) != 0;
}

std::vector<int> matchElements(const Layout& user, const Layout& source, AxisSet axes) {
    if (user.projected(axes).threads != source.projected(axes).threads)
        return {};
    std::vector<uint64_t> scales(maxAxes);
    uint64_t scale = 1;
    for (int axis : axesIn(axes)) {
        scales[axis] = scale;
        scale *= 1 + std::max(user.offsetOf(user.elementCount() - 1, axis),
                              source.offsetOf(source.elementCount() - 1, axis));
    }
    std::vector<std::pair<uint64_t, int>> held;
    for (uint64_t position : positionsOf(source, axes, scales))
        held.emplace_back(position, static_cast<int>(held.size()));
    std::ranges::sort(held);

    std::vector<int> matches;
    for (uint64_t position : positionsOf(user, axes, scales)) {
        const auto found = std::ranges::lower_bound(held, std::pair(position, 0));
        if (found == held.end() || found->first != position)
            return {};
        matches.push_back(found->second);
    }
    return matches;
}

Vectors::Vectors(const Layout& layout, std::span<const int> digits, std::span<const int> repeated) {
    std::vector<int> worth{1};
    for (const Digit& digit : layout.elements)
        worth.push_back(worth.back() * digit.extent);
    for (int position : digits)
        addDigit(steps_, layout.elements[position].extent, worth[position]);
    for (int position = 0; position < std::ssize(layout.elements); ++position)
        if (std::ranges::find(digits, position) == digits.end())
            addDigit(std::ranges::count(repeated, position) > 0 ? repeats_ : firsts_,
                     layout.elements[position].extent, worth[position]);
}

} // namespace roller::ir
