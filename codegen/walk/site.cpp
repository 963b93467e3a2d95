#include "codegen/walk/site.hpp"

#include "codegen/program/operators.hpp"

namespace roller::codegen {

using namespace ir;

Site::Site(WalkState& state, const Operation& operation)
    : state_(state), pool_(state.kernel.pool()), operation_(operation),
      layout_(state.kernel.layouts[operation.layout]),
      vectors_(layout_, operation.vector, operation.repeated) {
    for (int position = 0; position < std::ssize(layout_.elements); ++position)
        digits_.push_back({state.kernel.elementDigit(layout_, position), {}});
    if (const auto guard = state.kernel.raggedGuardOf(operation))
        ragged_ = pool_.sub(guard->index, guard->limit);
    for (const auto& [index, limit] : state.kernel.guardsOf(operation)) {
        if ((pool_.usesOf(index) & (uses::thread | uses::element)) == 0)
            uniformTests_.push_back(pool_.less(index, limit));
        else
            margins_.push_back(pool_.sub(index, limit));
    }
}

Index Site::at(Index index, int vector) {
    if ((pool_.usesOf(index) & uses::element) == 0)
        return index;
    int element = vectors_.element(vector);
    for (size_t position = 0; position < digits_.size(); ++position) {
        digits_[position].value = pool_.constant(element % layout_.elements[position].extent);
        element /= layout_.elements[position].extent;
    }
    return pool_.substitute(index, digits_);
}

Value Site::uniformPredicate() {
    Value all = state_.builder.boolean(true);
    for (Index test : uniformTests_)
        all = all & state_.indices.predicate(test);
    return all;
}

Value Site::predicate(int vector, int lane) {
    Value all = state_.builder.boolean(true);
    for (Index margin : margins_) {
        const Index here = pool_.add(at(margin, vector), margin == ragged_ ? lane : 0);
        all = all & state_.indices.predicate(pool_.less(here, {}));
    }
    return all;
}

Index Site::remaining(int vector) {
    return pool_.mul(at(*ragged_, vector), -1);
}

} // namespace roller::codegen
