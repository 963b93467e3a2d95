// A Command compiled for one class of arguments and one plan.
#pragma once

#include "codegen/amdgpu/machine.hpp"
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

struct KernelLaunch {
    std::string name;
    uint32_t workgroupSize = 0;
    /// Gives the number of workgroups and then each argument, from the argument slots and the workspace's
    /// address.
    ir::Evaluator values;
    std::vector<codegen::amdgpu::KernelArgument> arguments;
    int argumentBytes = 0;
};

struct Variant {
    std::shared_ptr<const Recipe> recipe;
    ArgumentClass arguments;
    ir::Plan plan; ///< the one that fitted
    std::vector<std::byte> codeObject;
    std::vector<KernelLaunch> launches; ///< in order
    ir::Evaluator workspaceBytes;       ///< has no result if there is no workspace
    ir::Evaluator threadCounts;         ///< that manual thread tiles need, along each axis
};

/// The graphs that a plan is chosen for.
ir::Kernel prepareGraphs(const Recipe& recipe, const ArgumentClass& arguments,
                         const passes::Observer& observer = {}, ir::Stage stage = {});
/// Those of the variant's last stage.
ir::Kernel prepareGraphs(const Variant& variant);

/// For every stage. Without `slots`, for sizes that are typical of the class.
ir::Plan choosePlan(const Recipe& recipe, const ArgumentClass& arguments, std::span<const int64_t> slots,
                    int rowLimit = ir::longestRow);

/// What follows the Command's name in the name of this piece's kernel.
std::string suffixOf(ir::Piece piece);
/// The graphs of one of the variant's kernels, after the last pass.
ir::Kernel lowered(const Variant& variant, ir::Piece piece, const passes::Observer& observer = {});

/// Compiles with `plan`, or with the first smaller one that fits the hardware.
std::shared_ptr<const Variant> buildVariant(const std::shared_ptr<const Recipe>& recipe,
                                            const ArgumentClass& arguments, ir::Plan plan);

} // namespace roller
