// A Command compiled for one class of arguments and one plan.
#pragma once

#include "codegen/amdgpu/compile.hpp"
#include "lib/index/evaluator.hpp"
#include "passes/pipeline.hpp"

#include <roller/context.hpp>

namespace roller {

/// Everything that decides a variant's code, but for the class and the plan.
struct Recipe {
    Command command;
    std::string name;
    CommandParameters parameters;
    Target target{};
    int computeUnits = 0;
    bool validate = false;
};

struct Variant {
    std::shared_ptr<const Recipe> recipe;
    ArgumentClass arguments;
    ir::Plan plan; ///< the one that fitted
    std::string planText;
    std::vector<std::byte> codeObject;

    /// Gives the number of workgroups, the threads that manual tiles need along each axis, and the kernel's
    /// arguments, from the argument slots.
    ir::Evaluator launchValues;
    size_t threadCountValues = 0;
    std::vector<codegen::amdgpu::KernelArgument> kernelArguments;
    int argumentBytes = 0;
    uint32_t workgroupSize = 0;
};

/// The graphs that a plan is chosen for.
ir::Kernel prepareGraphs(const Recipe& recipe, const ArgumentClass& arguments,
                         const passes::Observer& observer = {});

/// Compiles with `plan`, or with the first smaller one that fits the hardware.
std::shared_ptr<const Variant> buildVariant(const std::shared_ptr<const Recipe>& recipe,
                                            const ArgumentClass& arguments, ir::Plan plan);

} // namespace roller
