#include <roller/saved_kernel.hpp>

#include "lib/command/state.hpp"
#include "lib/fail.hpp"
#include "lib/files.hpp"
#include "runtime/launch.hpp"
#include "runtime/saved/file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace roller {

struct SavedKernel::State {
    saved::File file;
    std::vector<int> layoutSlots;
    std::shared_ptr<Device> device;
    std::vector<std::vector<std::shared_ptr<DeviceKernel>>> kernels; ///< by variant

    State(std::vector<std::byte> bytes, const std::shared_ptr<Device>& chosen)
        : file(saved::read(bytes)), layoutSlots(saved::layoutSlotsOf(command())),
          device(chosen ? chosen : defaultDevice()) {
        if (device->target() != file.recipe->target)
            fail<TargetError>("'{}' was saved for {}, and the device is {}", file.recipe->name,
                              toString(file.recipe->target), device->description());
        const std::shared_ptr<Module> module = device->load(std::move(bytes));
        for (const saved::SavedVariant& each : file.variants)
            kernels.push_back(kernelsOf(each.variant, *module));
    }

    const Command& command() const { return file.recipe->command; }

    [[noreturn]] void refuse(const std::string& rule, std::span<const int64_t> slots) const {
        const CommandState& state = CommandState::of(command());
        std::vector<std::string> tensors;
        for (int tag : state.arguments)
            if (state.nodes[tag].rank() != 0)
                tensors.push_back(fmt::format("{} has sizes {}", describe(state.nodes, tag),
                                              formatSizes(state.viewOf(tag, slots).sizes)));
        fail<ArgumentError>("'{}' cannot run these arguments: {}. Here {}", file.recipe->name, rule,
                            fmt::join(tensors, ", "));
    }

    /// Grows with the ratio of each size and stride to the one that the variant was made for.
    double distanceOf(const saved::SavedVariant& variant, std::span<const int64_t> slots) const {
        double distance = variant.madeFor.empty() ? HUGE_VAL : 0;
        for (size_t at = 0; at < variant.madeFor.size(); ++at) {
            const double ratio = (static_cast<double>(variant.madeFor[at]) + 1) /
                                 (static_cast<double>(slots[layoutSlots[at]]) + 1);
            distance += std::max(ratio, 1 / ratio);
        }
        return distance;
    }

    size_t choose(std::span<const int64_t> slots, bool hasWorkspace = true) const {
        if (const std::string* rule = file.requirements.brokenBy(slots))
            refuse(*rule, slots);
        static const std::string needsWorkspace = "a launch that is captured needs a workspace";
        const std::string* rule = nullptr;
        std::optional<std::pair<double, size_t>> best;
        for (size_t at = 0; at < file.variants.size(); ++at) {
            const saved::SavedVariant& each = file.variants[at];
            const double distance = distanceOf(each, slots);
            if (best && distance >= best->first)
                continue;
            const bool lacksWorkspace = !hasWorkspace && each.variant.workspaceBytes.resultCount() != 0;
            rule = lacksWorkspace ? &needsWorkspace : each.assumptions.brokenBy(slots);
            if (rule == nullptr)
                best = {distance, at};
        }
        if (!best)
            refuse(*rule, slots); // NOLINT(clang-analyzer-core.NonNullParamChecker): a file has a variant
        return best->second;
    }
};

SavedKernel::SavedKernel(std::vector<std::byte> bytes, const std::shared_ptr<Device>& device)
    : state_(std::make_shared<State>(std::move(bytes), device)) {}

SavedKernel::SavedKernel(const std::string& path, const std::shared_ptr<Device>& device) try
    : SavedKernel(readFile(path), device) {
} catch (const CodeObjectError& error) {
    fail<CodeObjectError>("cannot load '{}': {}", path, error.what());
}

CommandArguments SavedKernel::createArguments() const {
    return state_->command().createArguments();
}

Operations::OperationTag SavedKernel::tag(std::string_view name) const {
    const CommandState& command = CommandState::of(state_->command());
    std::vector<int> matches;
    std::ranges::copy_if(command.arguments, std::back_inserter(matches),
                         [&](int tag) { return command.nodes[tag].name == name; });
    if (matches.size() == 1)
        return Operations::OperationTag(matches[0]);
    std::vector<std::string> choices;
    choices.reserve(command.arguments.size());
    for (int tag : command.arguments)
        choices.push_back(describe(command.nodes, tag));
    fail<ArgumentError>("'{}' has {} arguments named '{}'; it takes {}", state_->file.recipe->name,
                        matches.size(), name, fmt::join(choices, ", "));
}

std::string SavedKernel::plan(const RuntimeArguments& arguments) const {
    const auto& chosen = state_->file.variants[state_->choose(checkedSlots(state_->command(), arguments))];
    return chosen.name + ": " + chosen.plan;
}

size_t SavedKernel::workspaceBytes(const RuntimeArguments& arguments) const {
    const std::span<const int64_t> slots = checkedSlots(state_->command(), arguments);
    return workspaceBytesOf(state_->file.variants[state_->choose(slots)].variant, slots);
}

void SavedKernel::launchKernel(const RuntimeArguments& arguments, Stream stream,
                               std::optional<Workspace> workspace) const {
    const std::span<const int64_t> slots = checkedSlots(state_->command(), arguments);
    const size_t chosen = state_->choose(slots, workspace || !state_->device->isCapturing(stream));
    launchVariant(state_->file.variants[chosen].variant, state_->kernels[chosen], slots, *state_->device,
                  stream, workspace);
}

} // namespace roller
