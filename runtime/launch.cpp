#include "runtime/launch.hpp"

#include "lib/command/shapes.hpp"
#include "lib/fail.hpp"

#include <boost/container/small_vector.hpp>

#include <cstring>

namespace roller {
namespace {

using Values = boost::container::small_vector<int64_t, 128>;

void checkWorkspace(const Variant& variant, std::span<const int64_t> slots, Workspace given, size_t needed) {
    const auto start = reinterpret_cast<uintptr_t>(given.pointer);
    if (given.bytes < needed || start == 0 || start % 16 != 0)
        fail<ArgumentError>("the workspace has {} bytes at {}; this launch of '{}' needs {}, aligned to 16",
                            given.bytes, given.pointer, variant.recipe->name, needed);
    const std::span<const Node> nodes = nodesOf(variant.recipe->command);
    for (int tag = 0; tag < std::ssize(nodes); ++tag) {
        if (nodes[tag].kind != NodeKind::Tensor)
            continue;
        const std::span<const int64_t> own = slots.subspan(firstSlotOf(variant.recipe->command, tag));
        const size_t rank = nodes[tag].rank();
        const auto first = static_cast<uintptr_t>(own[0]);
        const uintptr_t end =
            first +
            (elementSpan(own.subspan(1, rank), own.subspan(1 + rank, rank)) * bitsOf(nodes[tag].type) + 7) /
                8;
        if (first != 0 && first < end && first < start + needed && start < end)
            fail<ArgumentError>("the workspace at {} overlaps {}", given.pointer, describe(nodes, tag));
    }
}

void launchAll(const Variant& variant, std::span<const std::shared_ptr<DeviceKernel>> kernels,
               std::span<const int64_t> inputs, Stream stream) {
    Values values;
    for (const KernelLaunch& launch : variant.launches) {
        const size_t first = values.size();
        values.resize(first + launch.values.resultCount(), boost::container::default_init);
        launch.values.run(inputs, {&values[first], launch.values.resultCount()});
        if (static_cast<uint64_t>(values[first]) > UINT32_MAX / launch.workgroupSize)
            fail<LimitError>(
                "'{}' needs {} workgroups of {} threads, and a launch has fewer than 2^32 threads; split "
                "the tensors",
                launch.name, values[first], launch.workgroupSize);
    }
    const int64_t* value = values.data();
    for (size_t at = 0; at < kernels.size(); ++at) {
        const KernelLaunch& launch = variant.launches[at];
        const LaunchShape shape{{static_cast<uint32_t>(*value++), 1, 1}, {launch.workgroupSize, 1, 1}};
        boost::container::small_vector<std::byte, 256> bytes(launch.argumentBytes);
        for (const auto& argument : launch.arguments) {
            if (argument.bytes == 8)
                std::memcpy(&bytes[argument.offset], value++, 8);
            else
                std::memcpy(&bytes[argument.offset], value++, 4);
        }
        kernels[at]->launch(shape, {bytes.data(), bytes.size()}, stream);
    }
}

} // namespace

size_t workspaceBytesOf(const Variant& variant, std::span<const int64_t> slots) {
    int64_t bytes = 0;
    if (variant.workspaceBytes.resultCount() != 0)
        variant.workspaceBytes.run(slots, {&bytes, 1});
    return bytes;
}

void checkWorkitemCount(const Variant& variant, std::span<const int64_t> slots,
                        const CommandLaunchParameters& launch) {
    if (!launch.workitemCount)
        return;
    std::vector<int64_t> needed(variant.threadCounts.resultCount());
    variant.threadCounts.run(slots, needed);
    for (size_t axis = 0; axis < std::min<size_t>(needed.size(), 3); ++axis) {
        const Expression::ExpressionPtr& given = (*launch.workitemCount)[axis];
        if (given && given->value() < static_cast<uint64_t>(needed[axis]))
            fail<ParameterError>(
                "the manual workitem count along axis {} is {}, but covering the tensors takes {}; "
                "give at least that, or leave the count to roller",
                axis, given->value(), needed[axis]);
    }
}

std::vector<std::shared_ptr<DeviceKernel>> kernelsOf(const Variant& variant, Module& module) {
    std::vector<std::shared_ptr<DeviceKernel>> kernels;
    kernels.reserve(variant.launches.size());
    for (const KernelLaunch& launch : variant.launches)
        kernels.push_back(module.kernel(launch.name));
    return kernels;
}

void launchVariant(const Variant& variant, std::span<const std::shared_ptr<DeviceKernel>> kernels,
                   std::span<const int64_t> slots, Device& device, Stream stream,
                   std::optional<Workspace> workspace) {
    if (variant.workspaceBytes.resultCount() == 0)
        return launchAll(variant, kernels, slots, stream);

    std::shared_ptr<void> own;
    if (const size_t needed = workspaceBytesOf(variant, slots); needed != 0 && workspace)
        checkWorkspace(variant, slots, *workspace, needed);
    else if (needed != 0)
        own = device.allocateOnStream(needed, stream);
    Values inputs(slots.begin(), slots.end());
    inputs.push_back(reinterpret_cast<intptr_t>(workspace ? workspace->pointer : own.get()));
    launchAll(variant, kernels, {inputs.data(), inputs.size()}, stream);
}

} // namespace roller
