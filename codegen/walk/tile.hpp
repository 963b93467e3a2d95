// The elements that a thread holds of one value of the control graph.
#pragma once

#include "codegen/program/builder.hpp"
#include "lib/graph/layout.hpp"

namespace roller::codegen {

/// Elements stay in the vectors that they arrived in, and are taken apart only where a user wants others.
class Tile {
public:
    Tile() = default;
    explicit Tile(int elements) : places_(elements) {}

    /// `value` holds vector `number` of `vectors`.
    void set(const ir::Vectors& vectors, int number, Value value) {
        for (int lane = 0; lane < vectors.width(); ++lane)
            for (int repeat : vectors.repeats())
                places_[vectors.element(number, lane) + repeat] = {value, lane};
    }
    /// `value` holds consecutive elements.
    void set(int first, Value value) {
        for (int lane = 0; lane < value.type().width; ++lane)
            places_[first + lane] = {value, lane};
    }

    Value get(const ir::Vectors& vectors, int number) const;
    Value get(int first, int count = 1) const;

    /// The tile whose element i is this one's `elements[i]`.
    Tile renamed(std::span<const int> elements) const;

private:
    struct Place {
        Value vector;
        int lane = 0;
    };
    template <class ElementAt>
    Value gather(int count, ElementAt elementAt) const;

    std::vector<Place> places_;
};

} // namespace roller::codegen
