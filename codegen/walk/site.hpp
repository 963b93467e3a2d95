// An operation's coordinates, one vector of its elements at a time.
#pragma once

#include "codegen/walk/indices.hpp"
#include "lib/graph/kernel.hpp"

namespace roller::codegen {

/// What every part of the walk works with.
struct WalkState {
    ir::Kernel& kernel;
    Builder& builder;
    IndexEmitter indices;
};

class Site {
public:
    Site(WalkState& state, const ir::Operation& operation);

    const ir::Vectors& vectors() const { return vectors_; }
    Type vectorType() const { return {operation_.type, vectors_.width()}; }

    /// The expression at the first element of a vector.
    ir::Index at(ir::Index index, int vector);

    /// Of the guards that are the same for every thread and element: 1 if all hold.
    std::span<const ir::Index> uniformTests() const { return uniformTests_; }
    Value uniformPredicate();
    /// Whether the other guards hold for an element of a vector.
    Value predicate(int vector, int lane = 0);

    /// The same, for many elements at little cost each: a comparison or two with a constant.
    Value mask(int element);

    bool isRagged() const { return ragged_.has_value(); }
    /// How many elements lie between the start of a vector and the end of its ragged axis.
    ir::Index remaining(int vector);

private:
    WalkState& state_;
    ir::IndexPool& pool_;
    const ir::Operation& operation_;
    const ir::Layout& layout_;
    ir::Vectors vectors_;
    std::vector<ir::Binding> digits_;
    std::vector<ir::Index> uniformTests_, margins_; ///< a guard holds where its margin is negative
    std::optional<ir::Index> ragged_;               ///< the margin of the ragged guard
};

} // namespace roller::codegen
