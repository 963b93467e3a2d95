#include "codegen/walk/tile.hpp"

namespace roller::codegen {

template <class ElementAt>
Value Tile::gather(int count, ElementAt elementAt) const {
    Builder& builder = *places_[0].vector.builder;
    const DataType element = places_[0].vector.type().element;
    std::vector<Value> runs;
    for (int start = 0, end = 1; start < count; start = end++) {
        const auto [vector, lane] = places_[elementAt(start)];
        while (end < count && places_[elementAt(end)].vector == vector &&
               places_[elementAt(end)].lane == lane + end - start)
            ++end;
        const Value run = builder.extract(vector, lane * bitsOf(element), {element, end - start});
        if (end - start == count)
            return run;
        runs.push_back(run);
    }
    return builder.concat(runs, {element, count});
}

Value Tile::get(const ir::Vectors& vectors, int number) const {
    return gather(vectors.width(), [&](int lane) { return vectors.element(number, lane); });
}

Value Tile::get(int first, int count) const {
    return gather(count, [&](int lane) { return first + lane; });
}

Tile Tile::renamed(std::span<const int> elements) const {
    Tile result;
    result.places_.reserve(elements.size());
    for (int element : elements)
        result.places_.push_back(places_[element]);
    return result;
}

} // namespace roller::codegen
