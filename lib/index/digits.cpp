// The rules for division, remainder and XOR. They undo mixed-radix sums: with x below 8,
//     (64 * row + 8 * chunk + x) / 128  becomes  (8 * row + chunk) / 16,  and then, with chunk below 8,  row
//     / 2.
#include "lib/index/index.hpp"

#include "lib/integers.hpp"

#include <bit>
#include <numeric>

namespace roller::ir {
namespace {

uint64_t bitsUpTo(int64_t largest) {
    return lowBits(std::bit_width(static_cast<uint64_t>(largest)));
}

} // namespace

std::pair<Index, Index> IndexPool::factorOut(Index a, int64_t factor) {
    std::vector<Term> multiples, rest;
    for (const Term& term : termsOf(a)) {
        if (term.weight % factor == 0)
            multiples.push_back({term.atom, term.weight / factor});
        else
            rest.push_back(term);
    }
    return {sum(std::move(multiples), floorDiv(offsetOf(a), factor)),
            sum(std::move(rest), floorMod(offsetOf(a), factor))};
}

int64_t IndexPool::digitBoundary(Index a, int64_t divisor) {
    int64_t best = 1;
    for (const Term& term : termsOf(a)) {
        const int64_t factor = std::gcd(term.weight, divisor);
        if (factor > best && factor < divisor && rangeOf(factorOut(a, factor).second).within(0, factor - 1))
            best = factor;
    }
    return best;
}

Index IndexPool::div(Index a, int64_t b) {
    if (b == 1)
        return a;
    const Range range = rangeOf(a);
    const Range result{range.min == -Range::infinity ? range.min : floorDiv(range.min, b),
                       range.max == Range::infinity ? range.max : floorDiv(range.max, b)};
    if (result.min == result.max)
        return constant(result.min);
    if (const auto [whole, rest] = factorOut(a, b); rest != a && rangeOf(rest).min >= 0)
        return add(whole, div(rest, b));
    if (const int64_t factor = digitBoundary(a, b); factor > 1)
        return div(factorOut(a, factor).first, b / factor);

    const IndexKind kind = nodes_[a.id].kind;
    if (kind == IndexKind::Div || kind == IndexKind::Mod) {
        const auto inner = valueOf(operand(a, 1));
        if (inner && kind == IndexKind::Div)
            return div(operand(a, 0), *inner * b);
        if (inner && *inner % b == 0)
            return mod(div(operand(a, 0), b), *inner / b);
    }
    return atom(IndexKind::Div, {a, constant(b)}, result);
}

Index IndexPool::mod(Index a, int64_t b) {
    if (b == 1)
        return {};
    if (rangeOf(a).within(0, b - 1))
        return a;
    if (const Index rest = factorOut(a, b).second; rest != a && rangeOf(rest).min >= 0)
        return mod(rest, b);
    if (const int64_t factor = digitBoundary(a, b); factor > 1) {
        const auto [high, low] = factorOut(a, factor);
        return add(mul(mod(high, b / factor), factor), low);
    }
    if (nodes_[a.id].kind == IndexKind::Mod)
        if (const auto inner = valueOf(operand(a, 1)); inner && *inner % b == 0)
            return mod(operand(a, 0), b);
    return atom(IndexKind::Mod, {a, constant(b)}, {0, b - 1});
}

int64_t IndexPool::commonFactor(Index a) const {
    int64_t factor = offsetOf(a);
    for (const Term& term : termsOf(a))
        factor = std::gcd(factor, term.weight);
    return factor;
}

// A divisor's constant factor is taken out first. Within a tile that it covers, all threads then share one
// division.
Index IndexPool::div(Index a, Index b) {
    if (const auto value = valueOf(b))
        return *value == 0 ? Index{} : div(a, *value);
    if (const int64_t factor = commonFactor(b); factor > 1 && (usesOf(a) & uses::axis) != 0)
        return div(div(a, factor), div(b, factor));
    const int64_t largest = rangeOf(a).max;
    return atom(IndexKind::Div, {a, b},
                {0, largest == Range::infinity ? largest : largest / std::max<int64_t>(rangeOf(b).min, 1)});
}

Index IndexPool::mod(Index a, Index b) {
    if (const auto value = valueOf(b))
        return *value == 0 ? Index{} : mod(a, *value);
    if (const int64_t factor = commonFactor(b); factor > 1 && (usesOf(a) & uses::axis) != 0)
        return add(mul(mod(div(a, factor), div(b, factor)), factor), mod(a, factor));
    const int64_t below = rangeOf(b).max == Range::infinity ? Range::infinity : rangeOf(b).max - 1;
    return atom(IndexKind::Mod, {a, b}, {0, std::min(rangeOf(a).max, below)});
}

uint64_t IndexPool::possibleBits(Index a) const {
    const IndexNode& node = nodes_[a.id];
    const uint64_t any = node.range.min < 0 ? ~uint64_t{0} : bitsUpTo(node.range.max);
    if (node.kind == IndexKind::Xor)
        return possibleBits(operand(a, 0)) | possibleBits(operand(a, 1));
    if (node.kind != IndexKind::Sum)
        return any;
    auto bits = static_cast<uint64_t>(node.number);
    for (int position = 0; position < node.termCount; ++position) {
        const auto [atom, weight] = term(a, position);
        const uint64_t more = possibleBits(atom) * weight;
        if (!isPowerOfTwo(weight) || (bits & more) != 0)
            return any;
        bits |= more;
    }
    return bits & any;
}

// Constants move outermost, so that accesses which differ by the same bits share one expression, and bits
// that only the constant has become an addition, which an instruction's offset can hold.
Index IndexPool::exclusiveOr(Index a, Index b) {
    uint64_t flips = 0;
    const auto takeConstant = [&](Index side) {
        const int64_t offset = offsetOf(side);
        if (const Index rest = add(side, -offset); offset > 0 && (possibleBits(rest) & offset) == 0) {
            flips ^= offset;
            side = rest;
        }
        if (nodes_[side.id].kind == IndexKind::Xor)
            if (const auto value = valueOf(operand(side, 1))) {
                flips ^= *value;
                side = operand(side, 0);
            }
        return side;
    };
    const auto combine = [&](Index x, Index y) {
        const uint64_t left = possibleBits(x), right = possibleBits(y);
        if ((left & right) == 0)
            return add(x, y);
        const auto largest = static_cast<int64_t>(std::min<uint64_t>(left | right, Range::infinity));
        return x == y ? Index{} : atom(IndexKind::Xor, {x, y}, {0, largest});
    };
    a = takeConstant(a);
    b = takeConstant(b);
    const Index both = combine(std::min(a, b), std::max(a, b));
    const uint64_t shared = flips & possibleBits(both);
    return add(combine(both, constant(static_cast<int64_t>(shared))), static_cast<int64_t>(flips ^ shared));
}

} // namespace roller::ir
