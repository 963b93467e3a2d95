// The command line's jobs, with every check of the harness.
#pragma once

#include "kernels/problem.hpp"
#include "outcome.hpp"
#include "support/catch.hpp"
#include "support/seeds.hpp"

#include <roller/roller.hpp>

#include <fmt/core.h>

#include <cmath>

namespace roller::test {

inline void checkOutcome(const tool::Outcome& outcome) {
    CHECK_THAT(outcome.problems.empty() ? "" : outcome.problems[0], Catch::Matchers::Equals(""));
}

/// Against the job's reference in f64.
inline tool::Outcome check(Harness& harness, const tool::Job& job, bool specialize = true) {
    INFO(job.title << " on " << toString(harness.device().target()) << (specialize ? "" : ", general"));
    tool::Outcome outcome;
    CHECK_NOTHROW(outcome = tool::runOn(harness.device(), job, 1, [&](const tool::Placement& place) {
                      harness.run(*job.command, job.arguments(place), job.parameters, specialize);
                  }));
    checkOutcome(outcome);
    return outcome;
}

/// The same reference also judges the interpreter, along with the first target.
inline void check(Harness& harness, const std::string& kernel, const std::string& options,
                  bool specialize = true) {
    INFO(kernel << " " << options);
    const tool::Job job = tool::jobFor(kernel, options);
    if (specialize && harness.device().target() == allTargets[0]) {
        INFO("on the interpreter");
        checkOutcome(tool::runOnInterpreter(job, 1));
    }
    check(harness, job, specialize);
}

/// Replaces each of an input's generated values by `change(its logical index, it)`.
inline void changeInput(tool::Job& job, size_t input, const std::function<double(int64_t, double)>& change) {
    const TensorDescriptor layout = job.inputs.at(input).layout;
    job.inputs[input].generate = [=](uint64_t seed) {
        std::vector<double> values =
            reference::randomValues(layout.dataType(), layout.totalLogicalElements(), seed, 2);
        for (int64_t i = 0; double& value : values)
            value = reference::rounded(layout.dataType(), change(i++, value));
        return values;
    };
}

} // namespace roller::test
