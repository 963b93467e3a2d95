// Integer expressions for sizes, indices and addresses: interned, and simplified as they are built.
//
// An expression is a constant plus a weighted sum of atoms, with products multiplied out. So
//     (256 * workgroup + 8 * lane + element) * stride
// has three terms, each of which depends on one kind of coordinate, and an address splits into its parts by
// sorting terms. Alignment is in the weights: a size known to be a multiple of 8 is 8 * (size / 8).
// The values are mathematical integers; division rounds down.
#pragma once

#include "lib/interner.hpp"
#include "lib/inverse.hpp"

#include <compare>
#include <functional>
#include <optional>
#include <span>
#include <string>

namespace roller::ir {

/// Equal handles have equal values. The default is the constant 0.
struct Index {
    int id = 0;
    auto operator<=>(const Index&) const = default;
};

struct Range {
    static constexpr int64_t infinity = int64_t{1} << 62;
    int64_t min = -infinity, max = infinity;

    bool within(int64_t low, int64_t high) const { return low <= min && max <= high; }
    bool operator==(const Range&) const = default;
};

/// What an expression depends on. Each digit of the register element has a bit of its own.
namespace uses {
inline constexpr int elementDigits = 16;
inline constexpr uint32_t element = (1U << elementDigits) - 1, thread = 1U << 16, wave = 1U << 17,
                          loop = 1U << 18, workgroup = 1U << 19, argument = 1U << 20, axis = 1U << 21,
                          placeholder = 1U << 22;
} // namespace uses

enum class IndexKind : uint8_t {
    Sum,      ///< `number` plus the weighted operands; every other kind is an atom
    Variable, ///< the `number`-th of its kind
    Argument, ///< the argument slot `number`
    AnyBits,  ///< 1 if the operand has any of the bits of `number`, else 0
    Product,
    Div,
    Mod,
    Xor,
    Min,
    Max,
    Negative, ///< 1 if the operand is below zero, else 0
    Select,
    Bounded,    ///< the operand, in a range that its maker vouches for
    CeilLog2,   ///< of the operand, taken as unsigned
    Reciprocal, ///< floor(2^number * (2^CeilLog2(d) - d) / d) + 1, which turns division by d into a multiply
    Inverse,    ///< a part of `inverseOf` the operand; `number` holds an InverseRequest
    /// (address in bytes, condition, limit): the integer in memory there, of `number` bits, or minus that if
    /// it is signed. Where the condition is 0, or the integer is no index below the limit, it is the limit.
    Fetch,

};

struct InverseRequest {
    int32_t bits = 0;
    bool isSigned = false;
    Inverse::Part part{};
    int16_t unused = 0;
};

struct Term {
    Index atom;
    int64_t weight = 1;
    bool operator==(const Term&) const = default;
};

struct IndexNode {
    IndexKind kind = IndexKind::Sum;
    uint32_t uses = 0;
    int64_t number = 0;
    Range range;
    int firstTerm = 0, termCount = 0;
};

struct Binding {
    Index atom, value;
};

class IndexPool {
public:
    IndexPool();

    Index constant(int64_t value);
    /// `kind` is one bit of `uses`.
    Index variable(uint32_t kind, int number, Range range);
    Index argument(int slot, Range range = {}, int64_t multiple = 1);

    Index sum(std::vector<Term> terms, int64_t offset = 0);
    Index add(Index a, Index b) { return sum({{a, 1}, {b, 1}}); }
    Index add(Index a, int64_t b) { return b == 0 ? a : sum({{a, 1}}, b); }
    Index sub(Index a, Index b) { return sum({{a, 1}, {b, -1}}); }
    Index mul(Index a, Index b);
    Index mul(Index a, int64_t b) { return b == 1 ? a : sum({{a, b}}); }

    /// A divisor that is no constant needs a dividend that is not negative. Dividing by 0 gives 0.
    Index div(Index a, Index b);
    Index mod(Index a, Index b);
    Index div(Index a, int64_t b);
    Index mod(Index a, int64_t b);
    Index ceilDiv(Index a, int64_t b) { return div(add(a, b - 1), b); }
    /// Neither operand is negative.
    Index exclusiveOr(Index a, Index b);

    Index min(Index a, Index b);
    Index max(Index a, Index b);
    Index less(Index a, Index b);
    Index select(Index condition, Index ifOne, Index ifZero);
    Index bounded(Index a, Range range);
    Index anyBits(Index a, uint64_t mask);
    Index ceilLog2(Index a);
    Index reciprocal(Index a, int bits);
    Index inverse(Index a, InverseRequest request);
    Index fetch(Index address, Index condition, Index limit, int signedBits);

    const IndexNode& operator[](Index a) const { return nodes_[a.id]; }
    Term term(Index a, int position) const { return terms_[nodes_[a.id].firstTerm + position]; }
    Index operand(Index a, int position) const { return term(a, position).atom; }
    /// Any expression as a sum: its terms, and its constant.
    std::vector<Term> termsOf(Index a) const;
    int64_t offsetOf(Index a) const { return nodes_[a.id].kind == IndexKind::Sum ? nodes_[a.id].number : 0; }

    Range rangeOf(Index a) const { return nodes_[a.id].range; }
    uint32_t usesOf(Index a) const { return nodes_[a.id].uses; }
    std::optional<int64_t> valueOf(Index a) const;
    bool is(Index a, int64_t value) const { return valueOf(a) == value; }
    bool isMultipleOf(Index a, int64_t factor) const;
    bool dependsOn(Index a, Index atom) const;

    /// The terms that use anything in `kinds`, and the rest with the constant.
    std::pair<Index, Index> split(Index a, uint32_t kinds);
    /// How much `a` grows for each step of `variable`, if that is the same for every step.
    std::optional<Index> slope(Index a, Index variable);
    /// Replaces variables and arguments, and simplifies again.
    Index substitute(Index a, std::span<const Binding> bindings);
    Index substitute(Index a, Index atom, Index value) { return substitute(a, {{{atom, value}}}); }

    std::string toString(Index a, const std::function<std::string(Index)>& nameOfLeaf) const;

private:
    Index intern(IndexNode node, std::span<const Term> terms);
    Index atom(IndexKind kind, std::initializer_list<Index> operands, Range range, int64_t number = 0);
    Index product(Index a, Index b);
    Index rebuild(Index a, std::span<const Binding> bindings, uint32_t kinds);

    /// `a` as factor * first + second, where `first` has the terms that the factor divides.
    std::pair<Index, Index> factorOut(Index a, int64_t factor);
    /// A proper factor of `divisor` for which that second part is below the factor, or 1.
    int64_t digitBoundary(Index a, int64_t divisor);
    /// The largest constant that is known to divide `a`.
    int64_t commonFactor(Index a) const;
    uint64_t possibleBits(Index a) const;

    std::vector<IndexNode> nodes_;
    std::vector<Term> terms_;
    Interner interner_;
};

} // namespace roller::ir
