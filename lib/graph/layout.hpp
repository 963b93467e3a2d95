// Which thread holds which element of a tile, and in which place of its registers.
//
// The number of a thread and the number of an element are each split into digits, least significant first,
// and every digit moves along one axis. A 64 x 64 tile that 256 threads read in runs of 8 along k is
//     elements: 8 along k by 1, 2 along m by 32        threads: 8 along k by 8, 32 along m by 1.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

namespace roller::ir {

/// Bit n stands for axis n.
using AxisSet = uint32_t;
inline constexpr int maxAxes = 32;

constexpr AxisSet only(int axis) {
    return AxisSet{1} << axis;
}
constexpr bool has(AxisSet axes, int axis) {
    return axis >= 0 && (axes & only(axis)) != 0;
}
std::vector<int> axesIn(AxisSet axes);

struct Digit {
    /// In place of an axis: threads that differ in this digit hold the same elements,
    static constexpr int copies = -1;
    /// or only those where it is 0 hold any.
    static constexpr int idle = -2;

    int axis = copies;
    int extent = 1;
    int weight = 0;
    auto operator<=>(const Digit&) const = default;
};

struct Layout {
    std::vector<Digit> elements; ///< each with a prime extent, so that any run of elements is some of them
    std::vector<Digit> threads;  ///< empty if all threads hold the same
    Digit start{};               ///< a slice of the tile begins at `weight` along `axis`
    auto operator<=>(const Layout&) const = default;

    void addElements(Digit digit);
    void addThreads(Digit digit);

    int elementCount() const;
    /// The layout of an operand that has only these axes, and is the same along the others.
    Layout projected(AxisSet axes) const;
    /// How far along `axis` the element is from the thread's first, the slice's start included.
    int offsetOf(int element, int axis) const;
    int threadOffsetOf(int thread, int axis) const;
    bool isIdle(int thread) const;
};

/// For each element of `user`, the element of `source` with the same coordinates on `axes`.
/// Empty if a thread does not hold all that it needs.
std::vector<int> matchElements(const Layout& user, const Layout& source, AxisSet axes);

/// The elements of a layout, grouped into vectors.
class Vectors {
public:
    /// `digits` are positions in `layout.elements`, in their order within a vector. Elements that differ
    /// only in the `repeated` digits are one and the same.
    Vectors(const Layout& layout, std::span<const int> digits, std::span<const int> repeated = {});

    int count() const { return static_cast<int>(firsts_.size()); }
    int width() const { return static_cast<int>(steps_.size()); }
    int element(int vector, int lane = 0) const { return firsts_[vector] + steps_[lane]; }

    /// The distances from an element to itself and its repeats.
    std::span<const int> repeats() const { return repeats_; }

private:
    std::vector<int> firsts_{0}, steps_{0}, repeats_{0};
};

} // namespace roller::ir
