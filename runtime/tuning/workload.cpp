#include "runtime/tuning/workload.hpp"

#include "lib/command/state.hpp"
#include "lib/fail.hpp"
#include "lib/formats/format.hpp"
#include "lib/integers.hpp"
#include "passes/pipeline.hpp"

#include <roller/elements.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace roller::tuning {
namespace {

/// No class of arguments tells apart sizes or strides that differ by a multiple of this.
constexpr int64_t period = 256;

int64_t cutSize(const ir::Kernel& graphs, int axis, int64_t size) {
    constexpr int64_t depth = 4 * period, batch = 2;
    if (graphs.pool().valueOf(graphs.axes[axis].extent))
        return size;
    const bool isBatch = std::ranges::none_of(
        graphs.products, [&](const ir::Product& product) { return product.m == axis || product.n == axis; });
    const int64_t most = graphs.axes[axis].isContracted        ? depth + size % period
                         : isBatch && !graphs.products.empty() ? batch
                                                               : period + size % period;
    return std::min(size, most);
}

/// Keeps the order of the axes in memory.
Dimensions cutStrides(const Dimensions& sizes, Dimensions strides) {
    std::vector<size_t> axes(sizes.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::sort(axes, {}, [&](size_t axis) { return strides[axis]; });
    int64_t span = 1;
    for (size_t axis : axes) {
        strides[axis] = std::min(strides[axis], roundUp(span, period) + strides[axis] % period);
        span += std::max<int64_t>(sizes[axis] - 1, 0) * strides[axis];
    }
    return strides;
}

bool isLegal(const Problem& problem) {
    try {
        checkedSlots(problem.command, problem.placelessArguments());
        return true;
    } catch (const ArgumentError&) {
        return false;
    }
}

/// Cuts an output's axis, and the same axis of the tensors that have its size. One may have it by chance.
void cutBatch(Problem& problem, int output, int at) {
    constexpr int64_t batch = 4;
    const int64_t size = problem.tensors.at(output).sizes()[at];
    for (auto spared = problem.tensors.begin(); size > batch && spared != problem.tensors.end(); ++spared) {
        Problem cut = problem;
        for (auto& [tag, tensor] : cut.tensors)
            if (at < tensor.rank() && tensor.sizes()[at] == size && (tag == output || tag != spared->first) &&
                nodesOf(problem.command)[tag].extents[at] == anyExtent) {
                Dimensions sizes = tensor.sizes();
                sizes[at] = batch;
                tensor = {tensor.dataType(), sizes, cutStrides(sizes, tensor.strides())};
            }
        if (cut.tensors.at(output).sizes()[at] == batch && isLegal(cut)) {
            problem = std::move(cut);
            return;
        }
    }
}

double ulp(DataType type, double value) {
    if (!isFloat(type))
        return 0;
    const FloatFormat& format = formatOf(type);
    return std::ldexp(1.0, std::max(std::ilogb(value), format.minExponent()) - format.mantissaBits);
}

} // namespace

Problem::Problem(const Command& command, const RuntimeArguments& arguments) : command(command) {
    const std::span<const int64_t> slots = checkedSlots(command, arguments);
    const CommandState& state = CommandState::of(command);
    for (int tag : state.arguments) {
        const DataType type = state.nodes[tag].type;
        if (state.nodes[tag].kind == NodeKind::Scalar) {
            scalars.emplace(tag, Number(type, slots[state.usage[tag].firstSlot]));
            continue;
        }
        const TensorView view = state.viewOf(tag, slots);
        tensors.emplace(tag, TensorDescriptor(type, std::vector(view.sizes.begin(), view.sizes.end()),
                                              std::vector(view.strides.begin(), view.strides.end())));
    }
}

Problem Problem::reduced(const Context& context) const {
    const CommandArguments whole = placelessArguments();
    const ir::Kernel graphs = passes::prepare(
        command, classOf(command, checkedSlots(command, whole), context.target()), context.target(), {}, {});
    const auto axisOf = [&](int tag, size_t at) {
        const auto axes = graphs.tensorAxes.find(tag);
        return axes == graphs.tensorAxes.end() ? ir::none : axes->second[at];
    };

    // An axis of blocks follows no axis of the kernel, so it is known by its size. Depth comes last, and so
    // wins.
    std::map<int64_t, int64_t> blockCounts;
    for (const bool isDepth : {false, true})
        for (const auto& [tag, tensor] : tensors)
            for (size_t at = 0; at < tensor.sizes().size(); ++at)
                for (const Node& node : nodesOf(command))
                    if (const int axis = axisOf(tag, at); node.kind == NodeKind::Spread && axis != ir::none &&
                                                          graphs.axes[axis].isContracted == isDepth)
                        blockCounts[ceilDiv<int64_t>(tensor.sizes()[at], node.block)] =
                            ceilDiv<int64_t>(cutSize(graphs, axis, tensor.sizes()[at]), node.block);

    Problem result = *this;
    for (auto& [tag, tensor] : result.tensors) {
        Dimensions sizes = tensor.sizes();
        for (size_t at = 0; at < sizes.size(); ++at)
            if (const int axis = axisOf(tag, at); axis != ir::none)
                sizes[at] = cutSize(graphs, axis, sizes[at]);
            else if (blockCounts.contains(sizes[at]))
                sizes[at] = blockCounts.at(sizes[at]);
        tensor = {tensor.dataType(), sizes, cutStrides(sizes, tensor.strides())};
    }
    if (!isLegal(result))
        result = *this;

    // Behind a reshape, a batch of images or heads follows no axis of the kernel either.
    for (const auto& [tag, tensor] : tensors)
        for (int at = 0; hasIndirectViews(command) && at < tensor.rank() - 2; ++at)
            if (CommandState::of(command).usage[tag].store >= 0 && axisOf(tag, at) == ir::none)
                cutBatch(result, tag, at);
    return result;
}

CommandArguments Problem::arguments(const std::function<const void*(int)>& place) const {
    CommandArguments result = command.createArguments();
    for (const auto& [tag, tensor] : tensors)
        result.setTensor(Operations::OperationTag(tag), tensor, place(tag));
    for (const auto& [tag, value] : scalars)
        result.setScalar(Operations::OperationTag(tag), value);
    return result;
}

CommandArguments Problem::placelessArguments() const {
    return arguments([&](int tag) { return placelessPointer(tag); });
}

/// Aligned and apart, as an allocator would give them, and above every address of the host.
const void* Problem::placelessPointer(int tag) const {
    constexpr uintptr_t alignment = 4096;
    uintptr_t address = uintptr_t{1} << 47;
    for (auto before = tensors.begin(); before->first != tag; ++before)
        address += roundUp<uintptr_t>(before->second.totalAllocatedBytes() + 1, alignment);
    return std::bit_cast<const void*>(address);
}

Workload::Workload(Problem problem, Device& device)
    : problem_(std::move(problem)), device_(device), arguments_(problem_.arguments([&](int tag) {
          return (memory_[tag] = device.allocate(problem_.tensors.at(tag).totalAllocatedBytes())).get();
      })) {
    for (const auto& [tag, tensor] : problem_.tensors)
        fill(tag);
}

bool Workload::isOutput(int tag) const {
    return CommandState::of(problem_.command).usage[tag].store >= 0;
}

void Workload::fill(int tag) {
    const TensorDescriptor& tensor = problem_.tensors.at(tag);
    const bool isLoaded = std::ranges::any_of(nodesOf(problem_.command), [&](const Node& node) {
        return node.kind == NodeKind::Load && node.operands[0] == tag;
    });
    // Eight elements are whole bytes, and a prime number of those does not repeat in step with any usual
    // stride.
    constexpr size_t patternLength = size_t{8} * 8191, chunkPatterns = 64;
    std::vector<double> values(patternLength, NAN);
    std::mt19937 random(tag);
    if (isLoaded)
        std::ranges::generate(values, [&] {
            const auto bits = random();
            return ((bits & 1) != 0 ? 1.0 : 2.0) * (isSigned(tensor.dataType()) && (bits & 2) != 0 ? -1 : 1);
        });
    const std::vector<std::byte> pattern = fromDoubles(tensor.dataType(), values);

    const size_t bytes = tensor.totalAllocatedBytes();
    std::vector<std::byte> chunk;
    while (chunk.size() < std::min(bytes, chunkPatterns * pattern.size()))
        chunk.insert(chunk.end(), pattern.begin(), pattern.end());
    for (size_t at = 0; at < bytes; at += chunk.size())
        device_.copyToDevice(static_cast<std::byte*>(memory_.at(tag).get()) + at, chunk.data(),
                             std::min(chunk.size(), bytes - at));
}

Outputs Workload::resultOf(const std::function<void()>& launch) {
    Outputs outputs;
    for (const auto& [tag, tensor] : problem_.tensors)
        if (isOutput(tag)) {
            fill(tag);
            outputs[tag].resize(tensor.totalAllocatedBytes());
        }
    launch();
    for (auto& [tag, bytes] : outputs)
        device_.copyToHost(bytes.data(), memory_.at(tag).get(), bytes.size());
    return outputs;
}

std::string Workload::difference(const Outputs& actual, const Outputs& expected) const {
    for (const auto& [tag, bytes] : expected) {
        if (bytes == actual.at(tag))
            continue;
        const DataType type = problem_.tensors.at(tag).dataType();
        const auto count = static_cast<int64_t>(problem_.tensors.at(tag).totalAllocatedElements());
        double largest = 0;
        for (int64_t at = 0; at < count; ++at)
            if (const double value = readElement(type, bytes.data(), at); std::isfinite(value))
                largest = std::max(largest, std::abs(value));
        // Sums are inexact only if the Command computes its factors. A missing term is still far above this.
        const double slack = 0x1p-12 * largest;
        for (int64_t at = 0; at < count; ++at) {
            const double got = readElement(type, actual.at(tag).data(), at),
                         wanted = readElement(type, bytes.data(), at);
            const bool agrees = std::isfinite(wanted)
                                    ? std::abs(got - wanted) <= slack + ulp(type, wanted)
                                    : got == wanted || (std::isnan(got) && std::isnan(wanted));
            if (!agrees)
                return fmt::format("{} is {} at offset {}, not {}", describe(nodesOf(problem_.command), tag),
                                   got, at, wanted);
        }
    }
    return {};
}

} // namespace roller::tuning
