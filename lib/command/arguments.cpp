// Setting arguments. Each call is checked alone here; check_arguments.cpp checks them together.
#include <roller/command_arguments.hpp>

#include "lib/command/state.hpp"
#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"

namespace roller {
namespace {

using Operations::OperationTag;

struct Argument {
    Argument(const CommandState& command, OperationTag given, NodeKind kind, std::string_view setting)
        : command(command) {
        if (!given.isSet())
            fail<ArgumentError>("cannot set {} through a tag that was never set", setting);
        if (given.index() >= std::ssize(command.nodes))
            fail<ArgumentError>(
                "cannot set {} of the unknown tag {}; the Command had only tags below {} when "
                "createArguments was called",
                setting, given.index(), command.nodes.size());
        tag = command.argumentBehind(given.index());
        if (node().kind != kind)
            fail<ArgumentError>("cannot set {} of {}; only a {} has one", setting, name(),
                                kind == NodeKind::Tensor ? "Tensor" : "Scalar");
    }

    const Node& node() const { return command.nodes[tag]; }
    std::string name() const { return describe(command.nodes, tag); }
    int valueSlot() const { return command.usage[tag].firstSlot; }
    int sizeSlot(int axis) const { return valueSlot() + 1 + axis; }
    int strideSlot(int axis) const { return sizeSlot(axis) + node().rank(); }

    void checkSize(int axis, int64_t size) const {
        if (const int64_t fixed = node().extents[axis]; fixed != anyExtent && fixed != size)
            fail<ArgumentError>("axis {} of {} is fixed at {}, but got the size {}", axis, name(), fixed,
                                size);
    }

    const CommandState& command;
    int tag;
};

void requireNoAxis(OperationTag tag, ArgumentType type) {
    if (type != ArgumentType::Value)
        fail<ArgumentError>("a size or stride of tag {} needs an axis: setArgument(tag, type, axis, value)",
                            tag.index());
}

} // namespace

CommandArguments::CommandArguments(std::shared_ptr<const CommandState> command) {
    arguments_.slots_.resize(command->slotCount);
    arguments_.isSet_.resize(command->slotCount);
    arguments_.unsetCount_ = command->slotCount;
    for (int tag : command->arguments)
        for (int slot = command->usage[tag].firstSlot; int64_t extent : command->nodes[tag].extents) {
            // A tensor that is gated off may stay unset, and then broadcasts to any shape.
            arguments_.slots_[++slot] = 1;
            if (extent != anyExtent)
                setSlot(slot, extent);
        }
    arguments_.command_ = std::move(command);
}

bool CommandArguments::setSlot(int slot, int64_t value) {
    if (!arguments_.isSet_[slot]) {
        arguments_.isSet_[slot] = true;
        --arguments_.unsetCount_;
    } else if (arguments_.slots_[slot] == value) {
        return false;
    }
    arguments_.slots_[slot] = value;
    arguments_.verdict_.store(0, std::memory_order_relaxed);
    return true;
}

void CommandArguments::setLayoutSlot(int slot, int64_t value) {
    if (setSlot(slot, value))
        arguments_.layoutVerdict_.store(0, std::memory_order_relaxed);
}

void CommandArguments::setArgument(OperationTag tag, ArgumentType type, Number value) {
    requireNoAxis(tag, type);
    setScalar(tag, value);
}

void CommandArguments::setArgument(OperationTag tag, ArgumentType type, const void* pointer) {
    requireNoAxis(tag, type);
    const Argument tensor(*arguments_.command_, tag, NodeKind::Tensor, "the pointer");
    setSlot(tensor.valueSlot(), reinterpret_cast<intptr_t>(pointer));
}

void CommandArguments::setArgument(OperationTag tag, ArgumentType type, int axis, Number value) {
    const bool isSize = type == ArgumentType::Size;
    const Argument tensor(*arguments_.command_, tag, NodeKind::Tensor, isSize ? "a size" : "a stride");
    if (type == ArgumentType::Value)
        fail<ArgumentError>("the Value of {} takes no axis; Size and Stride do", tensor.name());
    if (axis < 0 || axis >= tensor.node().rank())
        fail<ArgumentError>("{} has no axis {}; its rank is {}", tensor.name(), axis, tensor.node().rank());
    const std::optional<uint64_t> bits = numberAs(DataType::Int64, value);
    if (!bits)
        fail<ArgumentError>("axis {} of {} got {}; a size or stride is a whole number below 2^63", axis,
                            tensor.name(), toString(value));
    const auto number = static_cast<int64_t>(*bits);
    if (isSize)
        tensor.checkSize(axis, number);
    setLayoutSlot(isSize ? tensor.sizeSlot(axis) : tensor.strideSlot(axis), number);
}

void CommandArguments::setScalar(OperationTag tag, Number value) {
    const Argument scalar(*arguments_.command_, tag, NodeKind::Scalar, "the numeric value");
    const std::optional<uint64_t> bits = numberAs(scalar.node().type, value);
    if (!bits)
        fail<ArgumentError>("{} has type {}, which cannot hold {} exactly", scalar.name(),
                            toString(scalar.node().type), toString(value));
    setSlot(scalar.valueSlot(), static_cast<int64_t>(*bits));
}

void CommandArguments::setTensor(OperationTag tag, const void* pointer, Dimensions sizes,
                                 Dimensions strides) {
    const Argument tensor(*arguments_.command_, tag, NodeKind::Tensor, "the pointer");
    if (strides.size() == sizes.size() && !isLegalLayout(sizes, strides))
        checkLayout(sizes, strides, tensor.name());
    setTensor(tag, TensorDescriptor(tensor.node().type, std::move(sizes), std::move(strides)), pointer);
}

void CommandArguments::setTensor(OperationTag tag, const TensorDescriptor& descriptor, const void* pointer) {
    const Argument tensor(*arguments_.command_, tag, NodeKind::Tensor, "the pointer");
    const Node& node = tensor.node();
    if (descriptor.dataType() != node.type || descriptor.rank() != node.rank())
        fail<ArgumentError>("{} has type {} and rank {}, but got type {} and sizes {}", tensor.name(),
                            toString(node.type), node.rank(), toString(descriptor.dataType()),
                            formatSizes(descriptor.sizes()));
    for (int axis = 0; axis < node.rank(); ++axis)
        tensor.checkSize(axis, descriptor.sizes()[axis]);

    setSlot(tensor.valueSlot(), reinterpret_cast<intptr_t>(pointer));
    for (int axis = 0; axis < node.rank(); ++axis) {
        setLayoutSlot(tensor.sizeSlot(axis), descriptor.sizes()[axis]);
        setLayoutSlot(tensor.strideSlot(axis), descriptor.strides()[axis]);
    }
}

void setCommandTensorArg(CommandArguments& arguments, OperationTag tag, const TensorDescriptor& descriptor,
                         const void* pointer) {
    arguments.setTensor(tag, descriptor, pointer);
}

} // namespace roller
