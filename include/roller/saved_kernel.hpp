// Launching a kernel that was compiled ahead of time, by CommandKernel::save or `roller compile`.
#pragma once

#include <roller/command_kernel.hpp>

#include <string_view>

namespace roller {

/// Never compiles. Any number of threads may launch at once. A HIP graph that has captured a launch must not
/// outlive the SavedKernel and all its copies.
class SavedKernel {
public:
    /// Loads the file onto the device; null is the default one. Throws CodeObjectError for a file that is
    /// corrupt, from a later release, or only a code object, and TargetError if it is for another GPU.
    explicit SavedKernel(const std::string& path, const std::shared_ptr<Device>& device = nullptr);
    explicit SavedKernel(std::vector<std::byte> bytes, const std::shared_ptr<Device>& device = nullptr);
    SavedKernel(const SavedKernel&) = default;
    SavedKernel& operator=(const SavedKernel&) = default;

    /// Arguments that the original Command created fit too.
    CommandArguments createArguments() const;
    /// Of the one tensor or scalar with this name. Throws ArgumentError.
    Operations::OperationTag tag(std::string_view name) const;

    /// The name and the plan of the variant that a launch with these arguments uses.
    std::string plan(const RuntimeArguments& arguments) const;
    /// What a launch with these arguments needs; 0 unless its plan splits sums.
    size_t workspaceBytes(const RuntimeArguments& arguments) const;

    /// Checks the arguments as a CommandKernel does. Of the variants whose assumptions they meet, it launches
    /// the one that was made for the nearest sizes, or else the general one. While `stream` is being
    /// captured, variants that split sums count only if there is a workspace.
    void launchKernel(const RuntimeArguments& arguments, Stream stream = nullptr,
                      std::optional<Workspace> workspace = {}) const;

private:
    struct State;
    std::shared_ptr<const State> state_;
};

} // namespace roller
