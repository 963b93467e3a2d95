// Expressions compiled to a flat list of steps, which a launch runs to get its grid and kernel arguments.
#pragma once

#include "lib/index/index.hpp"

namespace roller::ir {

class Evaluator {
public:
    /// A Sum is a + number * b. Step 0 is the constant 1, and step 1 is 0.
    struct Step {
        IndexKind kind = IndexKind::Sum;
        int a = 1, b = 0, c = 0;
        int64_t number = 0;
    };

    Evaluator() = default;
    /// Each step uses only earlier ones.
    Evaluator(std::vector<Step> steps, std::vector<int> roots)
        : steps_(std::move(steps)), roots_(std::move(roots)) {}
    /// The inputs of `run` are the argument slots. If `variables` are given, their values follow the first
    /// `slotCount` inputs.
    Evaluator(const IndexPool& pool, std::span<const Index> roots, std::span<const Index> variables = {},
              int slotCount = 0);

    size_t resultCount() const { return roots_.size(); }
    void run(std::span<const int64_t> inputs, std::span<int64_t> results) const;

    std::span<const Step> steps() const { return steps_; }
    std::span<const int> roots() const { return roots_; }

private:
    std::vector<Step> steps_;
    std::vector<int> roots_;
};

/// One expression of the arguments, once.
int64_t evaluate(const IndexPool& pool, Index expression, std::span<const int64_t> slots);

} // namespace roller::ir
