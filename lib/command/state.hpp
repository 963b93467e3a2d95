// What a Command holds. Its copies and its arguments share one state until the Command next changes.
#pragma once

#include "lib/command/node.hpp"
#include "lib/command/shapes.hpp"

#include <roller/command.hpp>

namespace roller {

/// Launches compare every output with every tensor.
inline constexpr int maxArguments = 1024;

/// A tensor's slots.
struct TensorView {
    uint64_t address;
    std::span<const int64_t> sizes;
    std::span<const int64_t> strides;
};

struct CommandState {
    struct Usage {
        int shapeDonor = -1;
        int firstSlot = -1;       ///< of an argument
        int store = -1;           ///< the tag of a tensor's Store
        int draws = 0;            ///< from a generator
        int result = -1;          ///< the tag of a Carry's LoopResult
        int afterLoop = -1;       ///< the last Loop on whose results the value depends
        bool isAffine = false;    ///< fit to bound a Loop
        uint32_t reducedAxes = 0; ///< a bit for each axis that feeds a reduced one
    };

    static const CommandState& of(const Command& command) { return *command.state_; }

    TensorView viewOf(int tag, std::span<const int64_t> slots) const {
        const int64_t* first = &slots[usage[tag].firstSlot];
        const size_t rank = nodes[tag].extents.size();
        return {static_cast<uint64_t>(*first), {first + 1, rank}, {first + 1 + rank, rank}};
    }

    /// The Tensor or Scalar that a load reads; any other tag is returned as it is.
    int argumentBehind(int tag) const {
        const bool isLoad = nodes[tag].kind == NodeKind::Load || nodes[tag].kind == NodeKind::LoadScalar;
        return isLoad ? nodes[tag].operands[0] : tag;
    }

    /// A Carry without a LoopResult, or -1.
    int firstOpenCarry() const;

    // Indexed by tag.
    std::vector<Node> nodes;
    std::vector<TensorShape> fixedShapes;
    std::vector<Usage> usage;

    std::vector<int> arguments; ///< the tags of the tensors and scalars
    int slotCount = 0;
    bool hasContraction = false;
    bool hasIndirectViews = false;
    int lastLoop = -1;        ///< only this Loop can still be added to
    int openCarries = 0;      ///< those without a LoopResult
    uint64_t signature = 0;   ///< a hash of the arguments' tags, types and extents
    uint64_t fingerprint = 1; ///< a hash of all that the launch checks depend on
};

/// Leaves out operands that give only a shape or a destination.
inline std::span<const int> dataOperands(const Node& node) {
    switch (node.kind) {
    case NodeKind::Coordinate:
    case NodeKind::Size: return {};
    case NodeKind::Loop: return std::span(node.operands).subspan(1);
    case NodeKind::Spread:
    case NodeKind::Broadcast:
    case NodeKind::Reshape:
    case NodeKind::Window:
    case NodeKind::Store: return std::span(node.operands).first(1);
    default: return node.operands;
    }
}

inline bool isReductionOrView(NodeKind kind) {
    using enum NodeKind;
    return kind == Reduce || kind == Reshape || kind == Slice || kind == Pad || kind == Window ||
           kind == Gather;
}

/// Whether what comes of an input's element stays with the threads that read it. `isReduced` says that a
/// Reduce has come between.
inline bool keepsPlaces(NodeKind kind, bool isReduced) {
    using enum NodeKind;
    return kind == Load || kind == Arith || kind == Broadcast || kind == Reduce || kind == Store ||
           kind == Assert || (kind == Spread && isReduced);
}

/// Whether an input that has been moved on its way here can no longer be overwritten in place.
inline bool endsUse(NodeKind kind) {
    return kind == NodeKind::Store || kind == NodeKind::Assert || kind == NodeKind::LoopResult;
}

/// Checks the operation and appends its nodes, with their shapes and usage. When it throws, some may have
/// been appended.
void appendNodes(CommandState& state, const Operations::Operation& operation);

} // namespace roller
