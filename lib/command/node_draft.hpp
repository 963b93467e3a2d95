// The checks that operations share. The node is built in place, so that a refusal can describe it.
#pragma once

#include "lib/command/state.hpp"
#include "lib/fail.hpp"

namespace roller {

class NodeDraft {
public:
    explicit NodeDraft(CommandState& state) : state_(state) {}

protected:
    using OperationTag = Operations::OperationTag;

    Node& node() { return state_.nodes.back(); }
    int tag() const { return static_cast<int>(state_.nodes.size()) - 1; }
    const Node& operandAt(int position) { return state_.nodes[node().operands[position]]; }

    std::string operandName(int position) { return describe(state_.nodes, node().operands[position]); }
    std::string typed(int position) {
        return fmt::format("{} of type {}", operandName(position), toString(operandAt(position).type));
    }
    std::string ranked(int position) {
        return fmt::format("{} of rank {}", operandName(position), operandAt(position).rank());
    }

    template <class... Arguments>
    [[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
        fail<CommandError>("{} {}", describe(state_.nodes, tag()),
                           fmt::vformat(format, fmt::make_format_args(arguments...)));
    }

    Node& start(NodeKind kind) {
        state_.fixedShapes.push_back(scalarShape);
        state_.usage.emplace_back();
        return state_.nodes.emplace_back(Node{.kind = kind});
    }

    /// Also works out the node's shape, and its place in a Loop.
    void finish(DataType type, int rank);

    int indexOf(OperationTag source) {
        if (!source.isSet())
            refuse("uses a tag that was never set");
        if (source.index() >= tag())
            refuse("uses the unknown tag {}; only tags below {} exist", source.index(), tag());
        return source.index();
    }

    const Node& operand(OperationTag source, NodeKind kind, std::string_view wanted) {
        const Node& found = state_.nodes[node().operands.emplace_back(indexOf(source))];
        if (found.kind != kind)
            refuse("needs {}, but got {}", wanted, describe(state_.nodes, source.index()));
        return found;
    }

    const Node& value(OperationTag source);

    const Node& shaped(OperationTag source) {
        const Node& found = value(source);
        if (found.rank() == 0)
            refuse("needs a value with axes, but {} has rank 0", describe(state_.nodes, source.index()));
        return found;
    }

    int axisOf(const Node& source, int axis) {
        if (axis < -source.rank() || axis >= source.rank())
            refuse("names axis {} of a value of rank {}; the axes are {} to {}", axis, source.rank(),
                   -source.rank(), source.rank() - 1);
        return axis < 0 ? axis + source.rank() : axis;
    }

    void requireOperandType(int position, DataType type) {
        if (operandAt(position).type != type)
            refuse("needs {}, but got {}; convert it with E_Cvt", toString(type), typed(position));
    }

    void requireType(std::string_view role, DataType type, bool (*accepts)(DataType));

    CommandState& state_;

private:
    void placeInLoop();
    void joinLoopOf(int position);
    void followLoopAxis(int position);
    bool isAffine();
};

} // namespace roller
