// What a saved kernel asks of its arguments, as formulas that can be checked without the Command.
#pragma once

#include "runtime/variant.hpp"

#include <set>

namespace roller::saved {

struct Conditions {
    ir::Evaluator failures; ///< a result for each rule, which is 0 if the arguments keep it
    std::vector<std::string> rules;

    /// The first that the arguments break, or null.
    const std::string* brokenBy(std::span<const int64_t> slots) const;
};

/// What any variant needs: sizes that fit together, and no input overwritten that is still to be read.
Conditions requirementsOf(const Command& command);

/// By tag and axis, for any arguments that meet the requirements.
std::vector<std::vector<ir::Index>> sizesOf(const Command& command, ir::IndexPool& pool);

/// What this variant needs besides: its class, and the limits of its plan.
Conditions assumptionsOf(const Variant& variant);

/// Gathers rules, leaving out those that always hold and those that repeat another.
class ConditionList {
public:
    explicit ConditionList(ir::IndexPool& pool) : pool_(pool) {}

    void add(ir::Index failure, std::string rule);
    Conditions finish() &&;

    // Truth values are 0 and 1.
    ir::Index differ(ir::Index a, ir::Index b) {
        return pool_.anyBits(pool_.sub(std::min(a, b), std::max(a, b)), ~uint64_t{0});
    }
    ir::Index differ(ir::Index a, int64_t b) { return pool_.anyBits(pool_.add(a, -b), ~uint64_t{0}); }
    ir::Index both(ir::Index a, ir::Index b) { return pool_.min(a, b); }
    ir::Index either(ir::Index a, ir::Index b) { return pool_.max(a, b); }
    ir::Index exceeds(ir::Index a, int64_t limit) { return pool_.less(pool_.constant(limit), a); }
    /// The product of factors that are not negative, or `limit` + 1 if it is larger.
    ir::Index productUpTo(std::span<const ir::Index> factors, int64_t limit);

private:
    ir::IndexPool& pool_;
    std::vector<ir::Index> failures_;
    std::set<ir::Index> known_;
    std::vector<std::string> rules_;
};

} // namespace roller::saved
