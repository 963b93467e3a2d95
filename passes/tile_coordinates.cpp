#include "passes/tile_coordinates.hpp"

namespace roller::passes {

using namespace ir;

const std::vector<TileCoordinates::Placed>& TileCoordinates::digitsOf(int id) {
    const auto [entry, isNew] = digits_.try_emplace(id);
    if (!isNew)
        return entry->second;

    const Layout& layout = kernel_.layouts[id];
    IndexPool& pool = kernel_.pool();
    const auto split = [&](int number, const std::vector<Digit>& digits, const std::string& source) {
        std::vector<CoordinateGraph::Label> labels;
        labels.reserve(digits.size());
        for (const Digit& digit : digits)
            labels.push_back({Role::Digit,
                              source + " " + (digit.axis < 0 ? "spare" : kernel_.axes[digit.axis].name),
                              pool.constant(digit.extent)});
        const std::vector<int> dimensions = kernel_.coordinates.digits(number, labels);
        for (size_t at = 0; at < digits.size(); ++at)
            entry->second.push_back({digits[at], dimensions[at]});
    };
    split(kernel_.thread, layout.threads, "thread");

    // Each prime digit is a variable of its own, so that any of them can join a vector. The graph shows them
    // merged, the way that a layout's thread digits are.
    Layout merged;
    std::vector<Term> number;
    int count = 1;
    for (int position = 0; position < std::ssize(layout.elements); ++position) {
        number.push_back({kernel_.elementDigit(layout, position), count});
        count *= layout.elements[position].extent;
        merged.addThreads(layout.elements[position]);
    }
    const Index element = pool.sum(std::move(number));
    const auto [root, isNewRoot] = kernel_.elements.try_emplace(element);
    if (isNewRoot)
        root->second = kernel_.coordinates.addRoot({Role::Element, "element", pool.constant(count)}, element);
    split(root->second, merged.threads, "element");
    return entry->second;
}

int TileCoordinates::indexOf(int layout, int axis) {
    IndexPool& pool = kernel_.pool();
    std::vector<CoordinateGraph::Weighted> inputs;
    for (const auto& [digit, dimension] : digitsOf(layout))
        if (digit.axis == axis)
            inputs.push_back({dimension, pool.constant(digit.weight)});
    const Index tile = pool.constant(kernel_.plan.tile[axis]);
    return kernel_.coordinates.affine({Role::TileIndex, kernel_.axes[axis].name + " in tile", tile}, inputs,
                                      pool.constant(kernel_.layouts[layout].offsetOf(0, axis)));
}

std::vector<int> TileCoordinates::idleGuardsOf(int layout) {
    std::vector<int> guards;
    for (const auto& [digit, dimension] : digitsOf(layout))
        if (digit.axis == Digit::idle)
            guards.push_back(kernel_.coordinates.guard(dimension, kernel_.pool().constant(1)));
    return guards;
}

std::vector<int> TileCoordinates::soleWriterGuardsOf(int layout) {
    const Index one = kernel_.pool().constant(1);
    if (kernel_.layouts[layout].threads.empty())
        return {kernel_.coordinates.guard(kernel_.thread, one)};
    std::vector<int> guards;
    for (const auto& [digit, dimension] : digitsOf(layout))
        if (digit.axis < 0)
            guards.push_back(kernel_.coordinates.guard(dimension, one));
    return guards;
}

} // namespace roller::passes
