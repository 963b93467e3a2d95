#include "runtime/saved/conditions.hpp"

#include "lib/command/shapes.hpp"
#include "lib/command/state.hpp"

#include <boost/container/small_vector.hpp>
#include <fmt/core.h>

#include <algorithm>

namespace roller::saved {
namespace {

using ir::Index;

class Assumptions {
public:
    explicit Assumptions(const Variant& variant)
        : variant_(variant), command_(CommandState::of(variant.recipe->command)),
          graphs_(prepareGraphs(variant)), pool_(graphs_.pool()), list_(pool_) {}

    Conditions gather() && {
        const auto sizes = sizesOf(variant_.recipe->command, pool_);
        auto derived = variant_.arguments.begin() + command_.slotCount;
        for (int tag = 0; const Node& node : command_.nodes) {
            for (auto [axis, count] = derivedAxesOf(node); count > 0; ++axis, --count)
                addRange(sizes[tag][axis], *derived++, pool_.constant(1), maxTensorElements,
                         "the size of " + nameOf(tag, axis));
            if (node.kind == NodeKind::Tensor)
                addSpan(tag);
            for (int axis = 0; node.kind == NodeKind::Tensor && axis < node.rank(); ++axis)
                addAxis(tag, axis);
            if (node.kind == NodeKind::Load && node.operands.size() > 1)
                addGate(node.operands[1]);
            ++tag;
        }
        if (variant_.plan.split != Split::None)
            addSplitLimit();
        return std::move(list_).finish();
    }

private:
    /// Without the range that the class gives it, which is yet to be tested.
    Index valueOf(int slot) { return pool_.argument(slot, {0, ir::Range::infinity}); }

    std::string nameOf(int tag, int axis) const {
        return fmt::format("axis {} of {}", axis, describe(command_.nodes, tag));
    }

    void addRange(Index value, const SlotClass& known, Index matters, int64_t widest,
                  const std::string& subject) {
        const auto add = [&](Index failure, const std::string& rule) {
            list_.add(list_.both(matters, failure), subject + " must be " + rule);
        };
        if (known.min == known.max)
            return add(list_.differ(value, known.min), std::to_string(known.min));
        add(pool_.less(value, pool_.constant(known.min)), fmt::format("at least {}", known.min));
        if (known.max < widest)
            add(list_.exceeds(value, known.max), fmt::format("at most {}", known.max));
        add(list_.differ(pool_.mod(value, known.multiple), 0),
            fmt::format("a multiple of {}", known.multiple));
    }

    void addAxis(int tag, int axis) {
        const int sizes = command_.usage[tag].firstSlot + 1, strides = sizes + command_.nodes[tag].rank();
        const std::string name = nameOf(tag, axis);
        addRange(valueOf(sizes + axis), variant_.arguments[sizes + axis], pool_.constant(1),
                 maxTensorElements, "the size of " + name);
        // No step is taken along an axis of one element, so its stride may be anything.
        addRange(valueOf(strides + axis), variant_.arguments[strides + axis],
                 list_.exceeds(valueOf(sizes + axis), 1), maxTensorSpan, "the stride of " + name);
        if (const int inner = variant_.arguments[strides + axis].denseOver; inner >= 0)
            list_.add(
                list_.differ(valueOf(strides + axis),
                             pool_.mul(valueOf(strides + inner), valueOf(sizes + inner))),
                fmt::format("the stride of {} must be the size of axis {} times its stride", name, inner));
    }

    void addSpan(int tag) {
        const Node& tensor = command_.nodes[tag];
        const int pointer = command_.usage[tag].firstSlot;
        if (variant_.arguments[pointer].max != compactBytes)
            return;
        Index span = pool_.constant(1), hasElements = span;
        for (int size = pointer + 1; size <= pointer + tensor.rank(); ++size) {
            span = pool_.add(span, pool_.mul(pool_.add(valueOf(size), -1), valueOf(size + tensor.rank())));
            hasElements = list_.both(hasElements, list_.differ(valueOf(size), 0));
        }
        list_.add(
            list_.both(hasElements, list_.exceeds(span, compactBytes * 8 / bitsOf(tensor.type) - 1)),
            fmt::format("{} must span fewer than {} bytes", describe(command_.nodes, tag), compactBytes));
    }

    void addGate(int scalar) {
        const int slot = command_.usage[scalar].firstSlot;
        const SlotClass& known = variant_.arguments[slot];
        const Index isOpen = pool_.anyBits(pool_.argument(slot), gateBits(command_.nodes[scalar].type));
        if (known.min == known.max)
            list_.add(list_.differ(isOpen, known.min),
                      fmt::format("{} must {}be zero", describe(command_.nodes, scalar),
                                  known.min == 0 ? "" : "not "));
    }

    void addSplitLimit() {
        std::vector<Index> counts;
        for (size_t axis = 0; axis < graphs_.axes.size(); ++axis)
            if (graphs_.axes[axis].leader == ir::none)
                counts.push_back(pool_.max(pool_.ceilDiv(graphs_.axes[axis].extent, variant_.plan.tile[axis]),
                                           pool_.constant(1)));
        list_.add(list_.exceeds(list_.productUpTo(counts, ir::mostSplitSteps), ir::mostSplitSteps),
                  fmt::format("all tiles together must take at most {} steps", ir::mostSplitSteps));
    }

    const Variant& variant_;
    const CommandState& command_;
    ir::Kernel graphs_;
    ir::IndexPool& pool_;
    ConditionList list_;
};

} // namespace

const std::string* Conditions::brokenBy(std::span<const int64_t> slots) const {
    boost::container::small_vector<int64_t, 64> results(rules.size(), boost::container::default_init);
    failures.run(slots, {results.data(), results.size()});
    const auto broken = std::ranges::find_if(results, [](int64_t result) { return result != 0; });
    return broken == results.end() ? nullptr : &rules[broken - results.begin()];
}

Conditions assumptionsOf(const Variant& variant) {
    return Assumptions(variant).gather();
}

void ConditionList::add(Index failure, std::string rule) {
    if (pool_.is(failure, 0) || !known_.insert(failure).second)
        return;
    failures_.push_back(failure);
    rules_.push_back(std::move(rule));
}

Conditions ConditionList::finish() && {
    return {ir::Evaluator(pool_, failures_), std::move(rules_)};
}

Index ConditionList::productUpTo(std::span<const Index> factors, int64_t limit) {
    const Index one = pool_.constant(1);
    Index product = one;
    for (Index factor : factors) {
        // The factor is cut to the least that passes the limit, so nothing overflows.
        const Index enough = pool_.add(pool_.div(pool_.constant(limit), pool_.max(product, one)), 1);
        product = pool_.min(pool_.mul(product, pool_.min(factor, enough)), pool_.constant(limit + 1));
    }
    return product;
}

} // namespace roller::saved
