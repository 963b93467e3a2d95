// A Command appends an operation's nodes, takes them back if one is refused, and only then records their
// uses.
#include <roller/command.hpp>

#include "lib/command/axis_flow.hpp"
#include "lib/command/state.hpp"
#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"

#include <cmath>
#include <ostream>

namespace roller {
namespace {

using Operations::OperationTag;

/// SplitMix64's finaliser: every bit of the input reaches every bit of the hash.
void mixInto(uint64_t& hash, uint64_t word) {
    hash += word + 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
    hash ^= hash >> 31;
}

void mixInto(uint64_t& hash, int tag, const Node& node) {
    for (int field : {tag, static_cast<int>(node.kind), static_cast<int>(node.type), node.rank(), node.axis,
                      node.block, node.count, node.begin, node.end})
        mixInto(hash, field);
    for (int64_t field : {node.start, node.stop, node.step, node.dilation})
        mixInto(hash, field);
    for (const SizeSource& size : node.sizes)
        for (int64_t field : {size.fixed, int64_t{size.tag}, int64_t{size.axis}})
            mixInto(hash, field);
    for (int64_t extent : node.extents)
        mixInto(hash, extent);
    for (int operand : node.operands)
        mixInto(hash, operand);
    for (int axis : node.permutation)
        mixInto(hash, axis);
}

/// Each axis of each node is visited once in a Command's life.
void markReduced(CommandState& state, Axis reduced) {
    std::vector<Axis> pending{reduced};
    while (!pending.empty()) {
        const Axis axis = pending.back();
        pending.pop_back();
        uint32_t& marks = state.usage[axis.tag].reducedAxes;
        if ((marks >> axis.index & 1) != 0)
            continue;
        marks |= 1U << axis.index;
        appendSources(state.nodes, axis, pending);
    }
}

void record(CommandState& state, int tag) {
    Node& node = state.nodes[tag];
    state.usage[tag].shapeDonor = shapeDonor(state.nodes, tag);
    mixInto(state.fingerprint, tag, node);
    switch (node.kind) {
    case NodeKind::Tensor:
    case NodeKind::Scalar:
        state.arguments.push_back(tag);
        state.usage[tag].firstSlot = state.slotCount;
        state.slotCount += 1 + 2 * node.rank();
        mixInto(state.signature, tag, node);
        break;
    case NodeKind::Store: state.usage[node.operands[1]].store = tag; break;
    case NodeKind::Draw: node.ordinal = state.usage[node.operands[0]].draws++; break;
    case NodeKind::Contract: state.hasContraction = true; break;
    case NodeKind::Reduce:
        if (!isAlongLoop(state.nodes, tag))
            markReduced(state, {node.operands[0], node.axis});
        break;
    case NodeKind::Reshape:
    case NodeKind::Window:
    case NodeKind::Gather: state.hasIndirectViews = true; break;
    case NodeKind::Loop: state.lastLoop = tag; break;
    case NodeKind::Carry: ++state.openCarries; break;
    case NodeKind::LoopResult:
        state.usage[node.operands[0]].result = tag;
        --state.openCarries;
        break;
    default: break;
    }
}

const Node& nodeAt(const CommandState& state, OperationTag tag) {
    if (!tag.isSet() || tag.index() >= std::ssize(state.nodes))
        fail<CommandError>("unknown tag {}; only tags from 0 and below {} exist", tag.index(),
                           state.nodes.size());
    return state.nodes[tag.index()];
}

} // namespace

Command::Command() : state_(std::make_shared<CommandState>()) {}

OperationTag Command::addOperation(const Operations::Operation& operation) {
    if (state_.use_count() > 1)
        state_ = std::make_shared<CommandState>(*state_);
    const OperationTag first = getNextTag();
    try {
        appendNodes(*state_, operation);
    } catch (...) {
        state_->nodes.resize(first.index());
        state_->fixedShapes.resize(first.index());
        state_->usage.resize(first.index());
        throw;
    }
    for (int tag = first.index(); tag < std::ssize(state_->nodes); ++tag)
        record(*state_, tag);
    return first;
}

OperationTag Command::addOperation(const std::shared_ptr<Operations::Operation>& operation) {
    if (!operation)
        fail<CommandError>("addOperation got a null operation");
    return addOperation(*operation);
}

OperationTag Command::getNextTag() const {
    return OperationTag(static_cast<int>(state_->nodes.size()));
}

DataType Command::typeOf(OperationTag tag) const {
    return nodeAt(*state_, tag).type;
}

int Command::rankOf(OperationTag tag) const {
    return nodeAt(*state_, tag).rank();
}

CommandArguments Command::createArguments() const {
    return CommandArguments(state_);
}

std::span<const Node> nodesOf(const Command& command) {
    return CommandState::of(command).nodes;
}

int CommandState::firstOpenCarry() const {
    if (openCarries != 0)
        for (int tag = lastLoop; tag < std::ssize(nodes); ++tag)
            if (nodes[tag].kind == NodeKind::Carry && usage[tag].result < 0)
                return tag;
    return -1;
}

void requireClosedLoops(const Command& command) {
    if (const int carry = CommandState::of(command).firstOpenCarry(); carry >= 0)
        fail<CommandError>("{} has no next value; give it one with LoopResult or BlockLoop::result",
                           describe(nodesOf(command), carry));
}

bool feedsReducedAxis(const Command& command, int tensorTag, int axis) {
    return (CommandState::of(command).usage[tensorTag].reducedAxes >> axis & 1) != 0;
}

bool hasIndirectViews(const Command& command) {
    return CommandState::of(command).hasIndirectViews;
}

int firstSlotOf(const Command& command, int tag) {
    const int slot = CommandState::of(command).usage.at(tag).firstSlot;
    if (slot < 0)
        bug("{} is not an argument", describe(nodesOf(command), tag));
    return slot;
}

int slotCountOf(const Command& command) {
    return CommandState::of(command).slotCount;
}

uint64_t identityOf(Arith op, DataType type) {
    // Conversion to an integer saturates.
    return op == Arith::Add ? 0 : fromDouble(type, op == Arith::Max ? -HUGE_VAL : HUGE_VAL);
}

namespace Operations {

OperationTag T_Execute::addXOp(XOp operation) {
    operations_.push_back(std::move(operation));
    return OperationTag(tag_.index() + static_cast<int>(operations_.size()));
}

std::string toString(RandomNumberGenerator::SeedMode mode) {
    switch (mode) {
    case RandomNumberGenerator::SeedMode::Default: return "Default";
    case RandomNumberGenerator::SeedMode::PerThread: return "PerThread";
    case RandomNumberGenerator::SeedMode::Philox: return "Philox";
    }
    return "Unknown";
}

std::ostream& operator<<(std::ostream& stream, RandomNumberGenerator::SeedMode mode) {
    return stream << toString(mode);
}

std::ostream& operator<<(std::ostream& stream, OperationTag tag) {
    return stream << "tag " << tag.index();
}

} // namespace Operations
} // namespace roller
