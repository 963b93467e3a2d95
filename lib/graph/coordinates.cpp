#include "lib/graph/coordinates.hpp"

#include <algorithm>

namespace roller::ir {

int CoordinateGraph::addNode(size_t position, bool isDimension) {
    const int id = graph_.addNode();
    positions_.resize(id + 1);
    isDimension_.resize(id + 1);
    positions_[id] = static_cast<int>(position);
    isDimension_[id] = isDimension;
    return id;
}

int CoordinateGraph::addRoot(Label label, Index value) {
    dimensions_.push_back({label.role, std::move(label.name), label.extent, value});
    return addNode(dimensions_.size() - 1, true);
}

std::vector<Index> CoordinateGraph::compose(const Transform& transform) {
    const auto& [kind, inputs, parameters] = transform;
    std::vector<Index> values;
    switch (kind) {
    case TransformKind::Affine: {
        std::vector<Term> terms{{parameters.back()}};
        for (size_t at = 0; at < inputs.size(); ++at)
            terms.push_back({pool.mul(valueOf(inputs[at]), parameters[at])});
        return {pool.sum(std::move(terms))};
    }
    case TransformKind::Digits: {
        Index rest = valueOf(inputs[0]);
        for (Index radix : std::span(parameters).first(parameters.size() - 1)) {
            values.push_back(pool.mod(rest, radix));
            rest = pool.div(rest, radix);
        }
        const int64_t top = pool.rangeOf(parameters.back()).max;
        values.push_back(top == Range::infinity ? rest : pool.bounded(rest, {0, top - 1}));
        return values;
    }
    case TransformKind::Xor: return {pool.exclusiveOr(valueOf(inputs[0]), valueOf(inputs[1]))};
    case TransformKind::Guard: return {valueOf(inputs[0])};
    case TransformKind::Expression: {
        std::vector<Binding> bindings(inputs.size());
        for (int at = 0; at < std::ssize(inputs); ++at)
            bindings[at] = {placeholder(at), valueOf(inputs[at])};
        return {pool.substitute(parameters[0], bindings)};
    }
    }
    return values;
}

std::vector<int> CoordinateGraph::apply(const Transform& transform, const std::vector<Label>& outputs) {
    const auto [entry, isNew] = known_.try_emplace({transform, outputs[0].name}, graph_.idCount());
    const int id = entry->second;
    if (!isNew)
        return outputsOf(id);

    addNode(transforms_.size(), false);
    std::vector<int>& made = transforms_.emplace_back(transform, std::vector<int>{}).second;
    for (int input : transform.inputs)
        graph_.addEdge({input, id});
    for (Index value : compose(transform)) {
        made.push_back(addRoot(outputs[made.size()], value));
        dimensions_.back().producer = id;
        graph_.addEdge({id, made.back()});
    }
    return made;
}

int CoordinateGraph::affine(Label label, std::span<const Weighted> inputs, Index offset) {
    Transform transform{TransformKind::Affine};
    for (const auto& [dimension, weight] : inputs) {
        if (weight == Index{})
            continue;
        transform.inputs.push_back(dimension);
        transform.parameters.push_back(weight);
    }
    transform.parameters.push_back(offset);
    return apply(transform, {std::move(label)})[0];
}

std::vector<int> CoordinateGraph::digits(int input, const std::vector<Label>& outputs) {
    if (outputs.empty())
        return {};
    Transform transform{TransformKind::Digits, {input}};
    for (const Label& output : outputs)
        transform.parameters.push_back(output.extent.value_or(pool.constant(Range::infinity)));
    return apply(transform, outputs);
}

int CoordinateGraph::exclusiveOr(Label label, int a, int b) {
    return apply({TransformKind::Xor, {a, b}}, {std::move(label)})[0];
}

int CoordinateGraph::guard(int input, Index limit, std::optional<int> needed) {
    Transform transform{TransformKind::Guard, {input}, {limit}};
    if (needed)
        transform.inputs.push_back(*needed);
    return apply(transform, {{Role::TensorIndex, (*this)[input].name, limit}})[0];
}

int CoordinateGraph::expression(Label label, std::vector<int> inputs, Index formula) {
    return apply({TransformKind::Expression, std::move(inputs), {formula}}, {std::move(label)})[0];
}

int CoordinateGraph::rebind(int dimension, Rebinding& rebinding) {
    if (const auto found = rebinding.find(dimension); found != rebinding.end())
        return found->second;
    const int producer = (*this)[dimension].producer;
    if (producer < 0)
        return dimension;

    Transform changed = transform(producer);
    for (int& input : changed.inputs)
        input = rebind(input, rebinding);
    const std::vector<int>& old = outputsOf(producer);
    std::vector<Label> labels;
    labels.reserve(old.size());
    for (int output : old)
        labels.push_back({(*this)[output].role, (*this)[output].name, (*this)[output].extent});
    const std::vector<int> made = changed == transform(producer) ? old : apply(changed, labels);
    for (size_t at = 0; at < old.size(); ++at)
        rebinding.emplace(old[at], made[at]);
    return rebinding[dimension];
}

std::optional<Guard> CoordinateGraph::guardOf(int dimension) {
    const Transform& test = transform((*this)[dimension].producer);
    const Guard guard{valueOf(dimension), test.parameters[0]};
    const bool notNeeded = test.inputs.size() > 1 && valueOf(test.inputs[1]) == Index{};
    if (notNeeded || pool.rangeOf(pool.sub(guard.index, guard.limit)).max < 0)
        return std::nullopt;
    return guard;
}

} // namespace roller::ir
