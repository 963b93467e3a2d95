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
    if (!ragged_ && operation_.isGlobalAccess() && (operation_.axes & state_.kernel.stepAxes()) != 0)
        return mask(vector);
    Value all = state_.builder.boolean(true);
    for (Index margin : margins_) {
        const Index here = pool_.add(at(margin, vector), margin == ragged_ ? lane : 0);
        all = all & state_.indices.predicate(pool_.less(here, {}));
    }
    return all;
}

Value Site::mask(int element) {
    constexpr int64_t largestOffset = 1 << 27;
    Value all = state_.builder.boolean(true);
    // Of the margins that rise from element to element, and of those that fall, only the largest matters.
    struct Largest {
        Value value;
        int64_t offset = 0;
    };
    std::array<std::optional<Largest>, 2> largest;
    for (Index margin : margins_) {
        const Index test = pool_.less(at(margin, element), {});
        // Alone, a margin is rounded so that aligned neighbours share a test.
        const Index difference =
            pool_.valueOf(test) || margins_.size() > 1 ? at(margin, element) : pool_.operand(test, 0);
        const int64_t offset = pool_.offsetOf(difference);
        const auto value = pool_.valueOf(test) || std::abs(offset) > largestOffset
                               ? std::nullopt
                               : state_.indices.saturated(pool_.add(difference, -offset));
        if (!value) {
            all = all & state_.indices.predicate(test);
            continue;
        }
        auto& known =
            largest[pool_.offsetOf(at(margin, vectors_.count() - 1)) < pool_.offsetOf(at(margin, 0)) ? 1 : 0];
        known = known ? Largest{max(known->value, *value + (offset - known->offset)), known->offset}
                      : Largest{*value, offset};
    }
    // Small constants that are not negative need no register.
    for (const auto& known : largest)
        if (known)
            all = all & (known->offset > 0 ? like(known->value, 0) - known->value > known->offset
                                           : known->value < -known->offset);
    return all;
}

Index Site::remaining(int vector) {
    return pool_.mul(at(*ragged_, vector), -1);
}

} // namespace roller::codegen
