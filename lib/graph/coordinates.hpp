// The coordinate graph: dimensions, and the transforms that lead from hardware coordinates to addresses.
//
// A dimension's `value` is composed when the dimension is made, in terms of the roots above it. `translate`
// roots the graph at the axes of the whole computation; tiling rebinds each access to workgroups, threads and
// register elements. Asking twice for one transform gives the same dimensions.
#pragma once

#include "lib/graph/digraph.hpp"
#include "lib/index/index.hpp"

#include <deque>
#include <map>

namespace roller::ir {

enum class Role : uint8_t {
    Axis,
    Workgroup,
    Thread,
    Element,
    LoopCounter,
    Digit,
    TileIndex,
    TensorIndex,
    Address, ///< in elements, from the start of a tensor
    LdsOffset,
    Condition,
};

struct Dimension {
    Role role = Role::Digit;
    std::string name;
    std::optional<Index> extent;
    Index value;
    int producer = -1; ///< a transform, or -1 for a root
};

enum class TransformKind : uint8_t {
    Affine,     ///< parameters: a weight for each input, then an offset
    Digits,     ///< parameters: the radices, least significant first; the last digit takes what is left
    Xor,        ///< of its two inputs
    Guard,      ///< passes its first input on, and holds where that is below the parameter
    Expression, ///< the parameter, with the inputs in place of its placeholders
};

struct Transform {
    TransformKind kind = TransformKind::Affine;
    std::vector<int> inputs;
    std::vector<Index> parameters;
    auto operator<=>(const Transform&) const = default;
};

struct Guard {
    Index index, limit;
};

class CoordinateGraph {
public:
    /// A new dimension's role, name and extent.
    struct Label {
        Role role = Role::Digit;
        std::string name;
        std::optional<Index> extent;
    };
    struct Weighted {
        int dimension;
        Index weight;
    };
    /// From a dimension to the one that takes its place.
    using Rebinding = std::map<int, int>;

    IndexPool pool;

    int addRoot(Label label, Index value);
    int affine(Label label, std::span<const Weighted> inputs, Index offset = {});
    std::vector<int> digits(int input, const std::vector<Label>& outputs);
    int exclusiveOr(Label label, int a, int b);
    /// `needed` is a dimension that is 0 only where the guard is known to hold.
    int guard(int input, Index limit, std::optional<int> needed = {});
    int expression(Label label, std::vector<int> inputs, Index formula);
    Index placeholder(int input) { return pool.variable(uses::placeholder, input, {0, Range::infinity}); }

    /// The dimension that results when those in `rebinding` are replaced. Adds what it makes to `rebinding`.
    int rebind(int dimension, Rebinding& rebinding);

    const Dimension& operator[](int dimension) const { return dimensions_[positions_[dimension]]; }
    Index valueOf(int dimension) const { return (*this)[dimension].value; }
    /// What the Guard that made `dimension` tests; nothing if that always holds.
    std::optional<Guard> guardOf(int dimension);

    bool isDimension(int id) const { return id < std::ssize(isDimension_) && isDimension_[id]; }
    const Transform& transform(int id) const { return transforms_[positions_[id]].first; }
    const std::vector<int>& outputsOf(int id) const { return transforms_[positions_[id]].second; }
    const Digraph& graph() const { return graph_; }

private:
    int addNode(size_t position, bool isDimension);
    std::vector<int> apply(const Transform& transform, const std::vector<Label>& outputs);
    std::vector<Index> compose(const Transform& transform);

    Digraph graph_;
    std::vector<int> positions_;
    std::vector<bool> isDimension_;
    std::deque<Dimension> dimensions_;
    std::deque<std::pair<Transform, std::vector<int>>> transforms_;
    std::map<std::pair<Transform, std::string>, int> known_;
};

} // namespace roller::ir
