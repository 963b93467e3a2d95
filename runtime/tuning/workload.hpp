// Tensors of the tuner's own, laid out like the user's, and the comparison of results on them.
#pragma once

#include <roller/command.hpp>
#include <roller/context.hpp>
#include <roller/device.hpp>

#include <map>

namespace roller::tuning {

/// The arguments of a launch, without pointers.
struct Problem {
    /// Throws what a launch with these arguments would.
    Problem(const Command& command, const RuntimeArguments& arguments);

    /// With sizes and strides cut to a few tiles, and their remainders kept, so that a plan meets the same
    /// edges and alignments. Where the Command ties sizes together in a way that this breaks, nothing is cut.
    Problem reduced(const Context& context) const;

    /// `place` gives each tensor's pointer, from its tag.
    CommandArguments arguments(const std::function<const void*(int)>& place) const;

    /// For what follows no pointer.
    CommandArguments placelessArguments() const;
    const void* placelessPointer(int tag) const;

    Command command;
    std::map<int, TensorDescriptor> tensors; ///< by tag
    std::map<int, Number> scalars;
};

/// Each output's memory, by tag.
using Outputs = std::map<int, std::vector<std::byte>>;

class Workload {
public:
    /// The inputs get seeded values from ±1 and ±2, whose products add up exactly in any order.
    Workload(Problem problem, Device& device);

    const CommandArguments& arguments() const { return arguments_; }
    const void* pointerOf(int tag) const { return memory_.at(tag).get(); }

    /// Runs `launch` on outputs full of NaN, and returns them.
    Outputs resultOf(const std::function<void()>& launch);
    /// The first element that differs by more than a different order of sums explains; empty if there is
    /// none.
    std::string difference(const Outputs& actual, const Outputs& expected) const;

private:
    bool isOutput(int tag) const;
    void fill(int tag);

    Problem problem_;
    Device& device_;
    std::map<int, std::shared_ptr<void>> memory_;
    CommandArguments arguments_;
};

} // namespace roller::tuning
