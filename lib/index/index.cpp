// Sums, products, comparisons and substitution. The rules for digits are in digits.cpp.
#include "lib/index/index.hpp"

#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace roller::ir {
namespace {

__extension__ using Wide = __int128;

int64_t saturate(Wide value) {
    return static_cast<int64_t>(std::clamp<Wide>(value, -Range::infinity, Range::infinity));
}

Range operator+(Range a, Range b) {
    const bool noFloor = std::min(a.min, b.min) == -Range::infinity;
    const bool noCeiling = std::max(a.max, b.max) == Range::infinity;
    return {noFloor ? -Range::infinity : saturate(Wide{a.min} + b.min),
            noCeiling ? Range::infinity : saturate(Wide{a.max} + b.max)};
}

Range operator*(Range a, Range b) {
    const auto [low, high] =
        std::minmax({Wide{a.min} * b.min, Wide{a.min} * b.max, Wide{a.max} * b.min, Wide{a.max} * b.max});
    return {saturate(low), saturate(high)};
}

} // namespace

IndexPool::IndexPool() {
    constant(0);
}

Index IndexPool::intern(IndexNode node, std::span<const Term> terms) {
    const bool isConstant = node.kind == IndexKind::Sum && terms.empty();
    if (!isConstant && node.range.min == node.range.max && std::abs(node.range.min) < Range::infinity)
        return constant(node.range.min);

    uint64_t hash = mixHash(static_cast<uint64_t>(node.kind) + (node.range.max << 8), node.number);
    for (const Term& term : terms) {
        hash = mixHash(hash, term.atom.id + (static_cast<uint64_t>(term.weight) << 24));
        node.uses |= usesOf(term.atom);
    }
    const int fresh = static_cast<int>(nodes_.size());
    const int id = interner_.intern(mixHash(hash, node.uses), fresh, [&](int other) {
        const IndexNode& old = nodes_[other];
        return old.kind == node.kind && old.number == node.number && old.uses == node.uses &&
               old.range == node.range &&
               std::ranges::equal(terms, std::span(terms_).subspan(old.firstTerm, old.termCount));
    });
    if (id == fresh) {
        node.firstTerm = static_cast<int>(terms_.size());
        node.termCount = static_cast<int>(terms.size());
        terms_.insert(terms_.end(), terms.begin(), terms.end());
        nodes_.push_back(node);
    }
    return {id};
}

Index IndexPool::atom(IndexKind kind, std::initializer_list<Index> operands, Range range, int64_t number) {
    std::array<Term, 3> terms;
    std::ranges::transform(operands, terms.begin(), [](Index operand) { return Term{operand}; });
    return intern({.kind = kind, .number = number, .range = range}, std::span(terms).first(operands.size()));
}

Index IndexPool::constant(int64_t value) {
    return intern({.number = value, .range = {saturate(value), saturate(value)}}, {});
}

Index IndexPool::variable(uint32_t kind, int number, Range range) {
    return intern({.kind = IndexKind::Variable, .uses = kind, .number = number, .range = range}, {});
}

Index IndexPool::argument(int slot, Range range, int64_t multiple) {
    const Index whole =
        intern({.kind = IndexKind::Argument, .uses = uses::argument, .number = slot, .range = range}, {});
    return mul(div(whole, multiple), multiple);
}

Index IndexPool::sum(std::vector<Term> terms, int64_t offset) {
    for (size_t at = 0, given = terms.size(); at < given; ++at) {
        const auto [inner, weight] = terms[at];
        if (nodes_[inner.id].kind != IndexKind::Sum)
            continue;
        offset += weight * nodes_[inner.id].number;
        terms[at].weight = 0;
        for (int position = 0; position < nodes_[inner.id].termCount; ++position)
            terms.push_back({operand(inner, position), weight * term(inner, position).weight});
    }
    std::ranges::sort(terms, {}, &Term::atom);
    for (size_t at = 1; at < terms.size(); ++at)
        if (terms[at].atom == terms[at - 1].atom)
            terms[at].weight += std::exchange(terms[at - 1].weight, 0);
    std::erase_if(terms, [](const Term& term) { return term.weight == 0; });
    if (terms.size() == 1 && terms[0].weight == 1 && offset == 0)
        return terms[0].atom;

    Range range{saturate(offset), saturate(offset)};
    for (const Term& term : terms)
        range = range + rangeOf(term.atom) * Range{term.weight, term.weight};
    return intern({.number = offset, .range = range}, terms);
}

Index IndexPool::product(Index a, Index b) {
    std::vector<Term> factors;
    for (Index side : {a, b}) {
        if (nodes_[side.id].kind != IndexKind::Product)
            factors.push_back({side});
        else
            for (int position = 0; position < nodes_[side.id].termCount; ++position)
                factors.push_back(term(side, position));
    }
    std::ranges::sort(factors, {}, &Term::atom);
    Range range{1, 1};
    for (const Term& factor : factors)
        range = range * rangeOf(factor.atom);
    return intern({.kind = IndexKind::Product, .range = range}, factors);
}

Index IndexPool::mul(Index a, Index b) {
    if (const auto value = valueOf(b))
        return mul(a, *value);
    if (const auto value = valueOf(a))
        return mul(b, *value);
    std::vector<Term> terms{{a, offsetOf(b)}};
    const std::vector<Term> left = termsOf(a);
    for (const Term& right : termsOf(b)) {
        terms.push_back({right.atom, right.weight * offsetOf(a)});
        for (const Term& term : left)
            terms.push_back({product(term.atom, right.atom), term.weight * right.weight});
    }
    return sum(std::move(terms));
}

Index IndexPool::min(Index a, Index b) {
    const Range difference = rangeOf(sub(a, b)), x = rangeOf(a), y = rangeOf(b);
    if (difference.max <= 0 || difference.min >= 0)
        return difference.max <= 0 ? a : b;
    return atom(IndexKind::Min, {std::min(a, b), std::max(a, b)},
                {std::min(x.min, y.min), std::min(x.max, y.max)});
}

Index IndexPool::max(Index a, Index b) {
    const Range difference = rangeOf(sub(a, b)), x = rangeOf(a), y = rangeOf(b);
    if (difference.max <= 0 || difference.min >= 0)
        return difference.max <= 0 ? b : a;
    return atom(IndexKind::Max, {std::min(a, b), std::max(a, b)},
                {std::max(x.min, y.min), std::max(x.max, y.max)});
}

Index IndexPool::less(Index a, Index b) {
    // 8x + 5 is negative exactly when 8x is, so the elements of an aligned vector share one test.
    Index difference = sub(a, b);
    int64_t step = 0;
    for (const Term& term : termsOf(difference))
        step = std::gcd(step, term.weight);
    if (step > 1)
        difference = add(difference, -floorMod(offsetOf(difference), step));
    const Range range = rangeOf(difference);
    return atom(IndexKind::Negative, {difference}, {range.max < 0 ? 1 : 0, range.min < 0 ? 1 : 0});
}

Index IndexPool::select(Index condition, Index ifOne, Index ifZero) {
    if (const auto value = valueOf(condition); value || ifOne == ifZero)
        return value == 1 ? ifOne : ifZero;
    const Range x = rangeOf(ifOne), y = rangeOf(ifZero);
    return atom(IndexKind::Select, {condition, ifOne, ifZero},
                {std::min(x.min, y.min), std::max(x.max, y.max)});
}

Index IndexPool::bounded(Index a, Range range) {
    const Range known = rangeOf(a);
    // Ranges that do not meet belong to code that never runs, so either will do.
    if (known.within(range.min, range.max) || known.max < range.min || range.max < known.min)
        return a;
    return atom(IndexKind::Bounded, {a}, {std::max(known.min, range.min), std::min(known.max, range.max)});
}

Index IndexPool::anyBits(Index a, uint64_t mask) {
    if (const auto value = valueOf(a))
        return constant((*value & mask) != 0 ? 1 : 0);
    return atom(IndexKind::AnyBits, {a}, {0, 1}, static_cast<int64_t>(mask));
}

Index IndexPool::ceilLog2(Index a) {
    return atom(IndexKind::CeilLog2, {a}, {0, 64});
}

Index IndexPool::reciprocal(Index a, int bits) {
    return atom(IndexKind::Reciprocal, {a}, bits < 62 ? Range{0, (int64_t{1} << bits) - 1} : Range{}, bits);
}

Index IndexPool::inverse(Index a, InverseRequest request) {
    return atom(IndexKind::Inverse, {a}, {}, std::bit_cast<int64_t>(request));
}

Index IndexPool::fetch(Index address, Index condition, Index limit, int signedBits) {
    // Only a thread can read memory.
    return intern({.kind = IndexKind::Fetch,
                   .uses = uses::thread,
                   .number = signedBits,
                   .range = {0, rangeOf(limit).max}},
                  {{{address}, {condition}, {limit}}});
}

std::vector<Term> IndexPool::termsOf(Index a) const {
    const IndexNode& node = nodes_[a.id];
    if (node.kind != IndexKind::Sum)
        return {{a}};
    return {terms_.begin() + node.firstTerm, terms_.begin() + node.firstTerm + node.termCount};
}

std::optional<int64_t> IndexPool::valueOf(Index a) const {
    const IndexNode& node = nodes_[a.id];
    return node.kind == IndexKind::Sum && node.termCount == 0 ? std::optional(node.number) : std::nullopt;
}

bool IndexPool::isMultipleOf(Index a, int64_t factor) const {
    return offsetOf(a) % factor == 0 &&
           std::ranges::all_of(termsOf(a), [&](const Term& term) { return term.weight % factor == 0; });
}

bool IndexPool::dependsOn(Index a, Index atom) const {
    if (a == atom || (usesOf(a) & usesOf(atom)) == 0)
        return a == atom;
    for (int position = 0; position < nodes_[a.id].termCount; ++position)
        if (dependsOn(operand(a, position), atom))
            return true;
    return false;
}

std::pair<Index, Index> IndexPool::split(Index a, uint32_t kinds) {
    if ((usesOf(a) & kinds) == 0)
        return {Index{}, a};
    std::vector<Term> with, without;
    for (const Term& term : termsOf(a))
        ((usesOf(term.atom) & kinds) != 0 ? with : without).push_back(term);
    return {sum(std::move(with)), sum(std::move(without), offsetOf(a))};
}

std::optional<Index> IndexPool::slope(Index a, Index variable) {
    std::vector<Term> result;
    for (const Term& term : termsOf(a)) {
        if (!dependsOn(term.atom, variable))
            continue;
        if (term.atom != variable && nodes_[term.atom.id].kind != IndexKind::Product)
            return std::nullopt;
        Index rest = constant(1);
        int occurrences = 0;
        for (int position = 0; position < nodes_[term.atom.id].termCount; ++position) {
            const Index factor = operand(term.atom, position);
            if (factor == variable ? ++occurrences > 1 : dependsOn(factor, variable))
                return std::nullopt;
            if (factor != variable)
                rest = mul(rest, factor);
        }
        result.push_back({rest, term.weight});
    }
    return sum(std::move(result));
}

Index IndexPool::substitute(Index a, std::span<const Binding> bindings) {
    uint32_t kinds = 0;
    for (const Binding& binding : bindings)
        kinds |= usesOf(binding.atom);
    return rebuild(a, bindings, kinds);
}

Index IndexPool::rebuild(Index a, std::span<const Binding> bindings, uint32_t kinds) {
    const IndexNode node = nodes_[a.id];
    if ((node.uses & kinds) == 0)
        return a;
    const auto part = [&](int position) { return rebuild(operand(a, position), bindings, kinds); };
    switch (node.kind) {
    case IndexKind::Variable:
    case IndexKind::Argument: {
        const auto found = std::ranges::find(bindings, a, &Binding::atom);
        return found == bindings.end() ? a : found->value;
    }
    case IndexKind::Sum: {
        std::vector<Term> terms;
        terms.reserve(node.termCount + 4);
        for (int position = 0; position < node.termCount; ++position)
            terms.push_back({part(position), term(a, position).weight});
        return sum(std::move(terms), node.number);
    }
    case IndexKind::Product: {
        Index result = part(0);
        for (int position = 1; position < node.termCount; ++position)
            result = mul(result, part(position));
        return result;
    }
    default: break;
    }

    // In a fixed order, since the order of ids decides the order of terms, and so of instructions.
    const Index first = part(0);
    const Index second = node.termCount > 1 ? part(1) : Index{};
    switch (node.kind) {
    case IndexKind::Div: return div(first, second);
    case IndexKind::Mod: return mod(first, second);
    case IndexKind::Xor: return exclusiveOr(first, second);
    case IndexKind::Min: return min(first, second);
    case IndexKind::Max: return max(first, second);
    case IndexKind::Negative: return less(first, {});
    case IndexKind::Select: return select(first, second, part(2));
    case IndexKind::Fetch: return fetch(first, second, part(2), static_cast<int>(node.number));
    case IndexKind::Bounded: return bounded(first, node.range);
    case IndexKind::AnyBits: return anyBits(first, node.number);
    case IndexKind::CeilLog2: return ceilLog2(first);
    case IndexKind::Inverse: return inverse(first, std::bit_cast<InverseRequest>(node.number));
    case IndexKind::Reciprocal: return reciprocal(first, static_cast<int>(node.number));
    default: bug("an index of kind {} has operands", static_cast<int>(node.kind));
    }
}

} // namespace roller::ir
