#include "codegen/walk/indices.hpp"

#include "codegen/program/operators.hpp"
#include "lib/fail.hpp"
#include "lib/index/evaluator.hpp"
#include "lib/integers.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace roller::codegen {

using namespace ir;
using enum DataType;

namespace {

template <class Compute>
Value remembered(std::vector<Value>& known, Index index, Compute compute) {
    if (index.id < std::ssize(known) && known[index.id].builder != nullptr)
        return known[index.id];
    const Value value = compute();
    if (index.id >= std::ssize(known))
        known.resize(2 * index.id + 1);
    return known[index.id] = value;
}

/// Slower terms come first, so that partial sums are shared and hoisted.
int paceOf(uint32_t kinds) {
    return (kinds & uses::loop) != 0        ? 3
           : (kinds & uses::thread) != 0    ? 2
           : (kinds & uses::workgroup) != 0 ? 1
                                            : 0;
}

} // namespace

void IndexEmitter::bindLoop(Index variable, Value counter) {
    if (!loops_.insert_or_assign(variable, counter).second)
        known_ = {};
}

Value IndexEmitter::emit(Index index, DataType type) {
    return remembered(known_[type == UInt32 ? 0 : 1], index, [&] { return compute(index, type); });
}

Value IndexEmitter::compute(Index index, DataType type) {
    if (const auto value = pool_.valueOf(index))
        return builder_.constant(type, *value);
    if (type == UInt64 && fitsUnsigned(index))
        return convert(narrow(index), UInt64);
    if (type == UInt64 && fitsSigned(index))
        return convert(bitcast(narrow(index), Int32), UInt64);
    if (pool_[index].kind == IndexKind::Sum)
        return sum(index, type);
    if (isForHost(index) && pool_[index].kind != IndexKind::Negative)
        return builder_.argument(index, type);
    return atom(index, type);
}

Value IndexEmitter::sum(Index index, DataType type) {
    // Terms that share a factor from the host, such as a stride, share one multiplication.
    struct Group {
        Index factor;
        std::vector<Term> terms;
        uint32_t kinds = 0;
    };
    std::vector<Group> groups;
    const Index one = pool_.constant(1);
    for (const auto& [item, weight] : pool_.termsOf(index)) {
        Index factor = one, rest = item;
        if (pool_[item].kind == IndexKind::Product && !isForHost(item)) {
            rest = one;
            for (int position = 0; position < pool_[item].termCount; ++position) {
                const Index part = pool_.operand(item, position);
                Index& side = isForHost(part) ? factor : rest;
                side = pool_.mul(side, part);
            }
        }
        auto group = std::ranges::find_if(groups, [&](const Group& other) {
            return factor != one && other.factor == factor &&
                   paceOf(other.kinds) == paceOf(pool_.usesOf(rest));
        });
        if (group == groups.end())
            group = groups.insert(group, {factor});
        group->terms.push_back({rest, weight});
        group->kinds |= pool_.usesOf(rest);
    }
    std::ranges::stable_sort(groups, {}, [](const Group& group) { return paceOf(group.kinds); });

    Value total = builder_.constant(type, 0);
    for (auto& [factor, terms, kinds] : groups) {
        int64_t common = 0;
        for (const Term& term : terms)
            common = std::gcd(common, term.weight);
        const bool isSubtracted = terms.size() == 1 && terms[0].weight < 0;
        for (Term& term : terms)
            term.weight /= isSubtracted ? -common : common;
        const Value count = emit(pool_.sum(terms), type);
        const Index step = pool_.mul(factor, common);
        const Value stepValue = factor == one        ? like(count, common)
                                : fitsUnsigned(step) ? convert(builder_.argument(step, UInt32), type)
                                                     : builder_.argument(step, type);
        total = isSubtracted ? total - count * stepValue : total + count * stepValue;
    }
    return total + pool_.offsetOf(index);
}

Value IndexEmitter::quotient(Index dividend, Index divisor) {
    const Range range = pool_.rangeOf(dividend);
    const auto fixed = pool_.valueOf(divisor);
    if (fixed && isPowerOfTwo(*fixed)) {
        const int shift = std::countr_zero<uint64_t>(*fixed);
        if (fitsUnsigned(dividend))
            return narrow(dividend) >> shift;
        return bitcast(bitcast(wide(dividend), Int64) >> shift, UInt64);
    }
    // Multiplying out can hide that a dividend is not negative, which any divisor but a constant needs.
    if (range.min < 0 && !fixed)
        return quotient(pool_.max(dividend, {}), divisor);
    if (range.min < 0) {
        const Value numerator = wide(dividend), signs = bitcast(bitcast(numerator, Int64) >> 63, UInt64);
        return ((numerator ^ signs) / wide(divisor)) ^ signs;
    }
    if (range.max > INT32_MAX || !pool_.rangeOf(divisor).within(0, INT32_MAX) ||
        !(fixed || isForHost(divisor))) {
        const Value numerator = wide(dividend);
        return numerator / wide(divisor);
    }
    // Granlund and Montgomery's method. The dividend is below 2^31, so the sum cannot overflow.
    const Value numerator = narrow(dividend);
    const Value high = apply(Arith::MulHigh, numerator, narrow(pool_.reciprocal(divisor, 32))) + numerator;
    return high >> narrow(pool_.ceilLog2(divisor));
}

Value IndexEmitter::atom(Index index, DataType type) {
    const IndexNode node = pool_[index];
    const Index a = node.termCount > 0 ? pool_.operand(index, 0) : Index{};
    const Index b = node.termCount > 1 ? pool_.operand(index, 1) : Index{};
    const auto both = [&](Arith op, Index x, Index y) {
        const Value first = emit(x, type);
        return apply(op, first, emit(y, type));
    };
    const auto choose = [&](Value condition, Index x, Index y) {
        const Value first = emit(x, type);
        return select(condition, first, emit(y, type));
    };
    switch (node.kind) {
    case IndexKind::Variable:
        if (node.uses == uses::thread || node.uses == uses::workgroup)
            return builder_.pure(node.uses == uses::thread ? Op::Thread : Op::Workgroup, UInt32, {});
        return convert(loops_.at(index), type);
    case IndexKind::Product: {
        Value product = both(Arith::Mul, a, b);
        for (int position = 2; position < node.termCount; ++position)
            product = product * emit(pool_.operand(index, position), type);
        return product;
    }
    case IndexKind::Div: return convert(quotient(a, b), type);
    case IndexKind::Mod: {
        const Value dividend = emit(a, type);
        if (const auto fixed = pool_.valueOf(b); fixed && isPowerOfTwo(*fixed))
            return dividend & (*fixed - 1);
        const Value whole = convert(quotient(a, b), type);
        return dividend - whole * emit(b, type);
    }
    case IndexKind::Xor: return both(Arith::Xor, a, b);
    case IndexKind::Min:
    case IndexKind::Max: {
        const bool isMin = node.kind == IndexKind::Min;
        if (!fitsSigned(a) || !fitsSigned(b))
            return choose(isLess(a, b), isMin ? a : b, isMin ? b : a);
        const Value first = bitcast(narrow(a), Int32);
        return convert(apply(isMin ? Arith::Min : Arith::Max, first, bitcast(narrow(b), Int32)), type);
    }
    case IndexKind::Negative: return convert(predicate(index), type);
    case IndexKind::Select: return choose(predicate(a), b, pool_.operand(index, 2));
    case IndexKind::Bounded: return emit(a, type);
    case IndexKind::Fetch: return convert(fetch(index), type);
    case IndexKind::CeilLog2:
    case IndexKind::Reciprocal: return builder_.constant(type, evaluate(pool_, index, {}));
    default: bug("an index of kind {} depends on a coordinate", static_cast<int>(node.kind));
    }
}

Value IndexEmitter::fetch(Index index) {
    constexpr std::array signedTypes{Int8, Int16, Int32, Int64}, unsignedTypes{UInt8, UInt16, UInt32, UInt64};
    const int64_t bits = pool_[index].number;
    const DataType type =
        (bits < 0 ? signedTypes : unsignedTypes).at(std::countr_zero<uint64_t>(std::abs(bits) / 8));
    const Value isInside = predicate(pool_.operand(index, 1));
    const Value loaded = builder_.pure(Op::GlobalLoad, type, {wide(pool_.operand(index, 0)), isInside});
    // Compared as unsigned, a negative index is past every limit.
    const bool isNarrow = std::abs(bits) <= 32 && fitsSigned(index);
    const Value value = convert(loaded, isNarrow ? UInt32 : UInt64),
                limit = emit(pool_.operand(index, 2), value.type().element);
    return select(isInside & (value < limit), value, limit);
}

Value IndexEmitter::isLess(Index a, Index b) {
    const DataType type = fitsSigned(a) && fitsSigned(b) ? Int32 : Int64;
    const Value left = bitcast(type == Int32 ? narrow(a) : wide(a), type);
    return left < bitcast(type == Int32 ? narrow(b) : wide(b), type);
}

/// Beside a small part, a large rest gives the same sign when clamped, and then 32 bits are enough.
std::optional<Index> IndexEmitter::clampedRest(Index own, Index rest) {
    constexpr int64_t small = 1 << 27, large = 1 << 30;
    const int64_t offset = pool_.offsetOf(rest);
    if (!pool_.rangeOf(own).within(-small, small) || std::abs(offset) > small)
        return std::nullopt;
    return pool_.add(
        pool_.max(pool_.min(pool_.add(rest, -offset), pool_.constant(large)), pool_.constant(-large)),
        offset);
}

std::optional<Value> IndexEmitter::saturated(Index index) {
    const auto [own, rest] = pool_.split(index, uses::thread);
    const auto clamped = clampedRest(own, rest);
    return clamped ? std::optional(bitcast(narrow(pool_.add(own, *clamped)), Int32)) : std::nullopt;
}

Value IndexEmitter::isNegative(Index index) {
    // The thread's part stands alone, since many tests share it, and the rest is scalar work.
    if (const auto [own, rest] = pool_.split(index, uses::thread); own != Index{})
        return isLess(
            own,
            pool_.mul(fitsSigned(pool_.mul(rest, -1)) ? rest : clampedRest(own, rest).value_or(rest), -1));
    const auto [varying, fixed] = pool_.split(index, ~uses::argument);
    const std::vector<Term> terms = pool_.termsOf(varying);
    if (terms.size() != 1 || terms[0].weight < 0 || !isForHost(fixed) ||
        !pool_.rangeOf(terms[0].atom).within(0, INT32_MAX - 1))
        return isLess(varying, pool_.mul(fixed, -1));
    // weight * x < limit is one scalar comparison, of x with what the host works out.
    const Index limit = pool_.max(pool_.mul(fixed, -1), {});
    const Index bound = pool_.min(pool_.ceilDiv(limit, terms[0].weight), pool_.constant(INT32_MAX));
    const Value count = narrow(terms[0].atom);
    return count < builder_.argument(bound, UInt32);
}

Value IndexEmitter::predicate(Index index) {
    return remembered(known_[2], index, [&] {
        if (pool_[index].kind == IndexKind::Negative)
            return isNegative(pool_.operand(index, 0));
        if (pool_[index].kind != IndexKind::Product)
            return notEqual(narrow(index), 0);
        Value all = builder_.boolean(true);
        for (int position = 0; position < pool_[index].termCount; ++position)
            all = all & predicate(pool_.operand(index, position));
        return all;
    });
}

} // namespace roller::codegen
