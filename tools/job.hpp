// A kernel as the command line knows it: its options, and how they become a Command with arguments.
// To add one, write a file in kernels/ and name it in `kernelTable`.
#pragma once

#include "options.hpp"
#include "reference/reference.hpp"

#include <roller/parameters.hpp>

#include <algorithm>
#include <functional>

namespace roller::tool {

struct Operand {
    std::string name;             ///< of its .npy file
    Operations::OperationTag tag; ///< unset for an input that is saved, but that this Command leaves out
    TensorDescriptor layout;
    /// An input's values from a seed, if `reference::randomValues` will not do.
    std::function<std::vector<double>(uint64_t)> generate{};
};

/// Gives each tensor's pointer.
using Placement = std::function<const void*(const Operand&)>;

/// Each tensor's values in logical order, by name.
using Values = std::map<std::string, std::vector<double>>;

inline std::span<const double> valuesIfAny(const Values& values, const std::string& name) {
    return values.contains(name) ? values.at(name) : std::span<const double>();
}

struct OtherOutput : Operand {
    std::function<reference::Expected(const Values&)> expect;
};

struct Job {
    std::string title; ///< for people: `add, 1024 elements, f32 to f32`
    std::shared_ptr<Command> command;
    std::vector<Operand> inputs;
    Operand output;
    std::vector<std::pair<Operations::OperationTag, Number>> scalars{};
    CommandParameters parameters{};
    /// The output from the inputs and the other outputs. Without it, the result must be exactly the host
    /// interpreter's.
    std::function<reference::Expected(const Values&)> expect{};
    /// Turns stored values into those that they stand for, which `expect` and `--save` then get.
    std::function<void(Values&)> decode{};
    std::vector<OtherOutput> otherOutputs{};

    std::vector<const Operand*> outputs() const {
        std::vector<const Operand*> all{&output};
        for (const OtherOutput& other : otherOutputs)
            all.push_back(&other);
        return all;
    }

    CommandArguments arguments(const Placement& place) const {
        CommandArguments result = command->createArguments();
        for (const Operand& input : inputs)
            if (input.tag.isSet())
                result.setTensor(input.tag, input.layout, place(input));
        for (const Operand* each : outputs())
            result.setTensor(each->tag, each->layout, place(*each));
        for (const auto& [tag, value] : scalars)
            result.setScalar(tag, value);
        return result;
    }

    /// For what follows no pointer. The addresses are as an allocator would give them: aligned, and apart.
    static Placement placeless() {
        constexpr uintptr_t alignment = 4096;
        return [next = alignment](const Operand& operand) mutable {
            const uintptr_t address = next;
            next += (operand.layout.totalAllocatedBytes() / alignment + 1) * alignment;
            return std::bit_cast<const void*>(address);
        };
    }
    CommandArguments placelessArguments() const { return arguments(placeless()); }
};

struct KernelRow {
    std::string name, help;
    std::vector<OptionRow> options;
    Job (*makeJob)(const Options&);
    /// What `roller selftest` runs besides the defaults, each as `m=1,type=bf16`.
    std::vector<std::string> samples{};
};

OptionRow wavesOption();
/// `rows`, and the options that fix a part of a product's plan.
std::vector<OptionRow> withPlanOptions(std::vector<OptionRow> rows);
CommandParameters readPlanOptions(const Options& options);

/// An input whose magnitudes are from 1/16 to 2^`top`.
Operand boundedInput(std::string name, Operations::OperationTag tag, const TensorDescriptor& layout, int top);
/// The option as an MX type, with `scale-type` and `block`; none if it names another type.
std::optional<mx::Format> readMxFormat(const Options& options, const std::string& name);
/// `rows`, and those two options.
std::vector<OptionRow> withMxOptions(std::vector<OptionRow> rows);
/// `values` are shaped outer x k x inner.
void applyScales(std::vector<double>& values, const std::vector<double>& scales, size_t k, size_t inner,
                 size_t block);

KernelRow addKernel();
KernelRow castKernel();
KernelRow gemmKernel();
KernelRow softmaxKernel();
KernelRow rmsNormKernel();
KernelRow layerNormKernel();
KernelRow quantizeKernel();
KernelRow addNormQuantizeKernel();
KernelRow convKernel();
KernelRow attentionKernel();

inline std::vector<KernelRow> kernelTable() {
    return {addKernel(),     castKernel(),      gemmKernel(),     softmaxKernel(),
            rmsNormKernel(), layerNormKernel(), quantizeKernel(), addNormQuantizeKernel(),
            convKernel(),    attentionKernel()};
}

inline KernelRow kernelNamed(const std::string& name) {
    const std::vector<KernelRow> table = kernelTable();
    return *std::ranges::find(table, name, &KernelRow::name);
}

/// The kernel's job for a list such as `m=1,type=bf16`, with defaults for the rest.
Job jobFor(const std::string& kernel, const std::string& list);

} // namespace roller::tool
