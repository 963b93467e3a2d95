// Checks reductions, views and loops, and turns them into nodes.
#pragma once

#include "lib/command/node_draft.hpp"

namespace roller {

class ViewAppender : protected NodeDraft {
public:
    explicit ViewAppender(CommandState& state) : NodeDraft(state) {}

    void operator()(const Operations::Size& size);
    void operator()(const Operations::Broadcast& broadcast);
    void operator()(const Operations::Reduce& reduce);
    void operator()(const Operations::Reshape& reshape);
    void operator()(const Operations::Slice& slice);
    void operator()(const Operations::Pad& pad);
    void operator()(const Operations::Window& window);
    void operator()(const Operations::Gather& gather);
    void operator()(const Operations::Loop& loop);
    void operator()(const Operations::LoopBlock& block);
    void operator()(const Operations::Carry& carry);
    void operator()(const Operations::LoopResult& result);

private:
    /// Starts a node whose first operand is `source`, and which works along `axis` of it.
    const Node& startAlong(NodeKind kind, OperationTag source, int axis);
    const Node& valueWithShape(OperationTag source);
    int64_t within(std::string_view what, int64_t number, int64_t least);
    void addSize(const Operations::AxisSize& size, int64_t least);
    int bound(std::optional<OperationTag> source);
    void enterLoop(OperationTag loop);
};

} // namespace roller
