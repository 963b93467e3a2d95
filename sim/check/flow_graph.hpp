// The instructions that a kernel can reach, and which may follow which.
//
// Both ways of every conditional branch count. A jump to an address that cannot be worked out may go to any
// function of the code object, and a return to after any call of its function: more paths than can run.
#pragma once

#include "isa/code_object.hpp"
#include "isa/decode.hpp"
#include "sim/check/register_set.hpp"

#include <map>
#include <set>
#include <utility>

namespace roller::sim {

struct FlowNode : isa::DecodedInstruction {
    enum class Exit : uint8_t { Direct, Indirect, Return };

    const isa::OpcodeInfo* row = nullptr;
    RegisterSet reads, writes;
    Exit exit = Exit::Direct;
    bool isCall = false;
    uint8_t directCount = 0;
    std::array<uint32_t, 2> direct{};
    bool startsBlock = false; ///< false if the only way in is from an instruction with no other way out
};

class FlowGraph {
public:
    /// Throws CodeObjectError for an instruction that cannot be decoded, or a branch out of the code.
    FlowGraph(const isa::CodeObject& object, const isa::KernelInfo& kernel);

    Target target() const { return target_; }
    bool xnackPossible() const { return xnackPossible_; }

    /// In address order.
    const std::vector<FlowNode>& nodes() const { return nodes_; }
    const FlowNode& operator[](uint32_t index) const { return nodes_[index]; }
    uint32_t indexOf(uint64_t address) const;
    const std::vector<uint32_t>& entries() const { return entries_; }
    std::span<const uint32_t> successors(uint32_t index) const;

    /// True if this step of a path goes to or returns from a function that may not be the one meant.
    bool isGuess(uint32_t from, uint32_t to) const {
        using enum FlowNode::Exit;
        return nodes_[from].exit == Indirect ||
               (nodes_[from].exit == Return && nodes_[to - 1].exit == Indirect);
    }

    /// True of a computed jump in a code object that names no function for it to go to.
    bool leavesTheGraph(uint32_t index) const {
        return nodes_[index].exit == FlowNode::Exit::Indirect && functions_.empty();
    }

    /// `s_load_dword s4, s[0:1], 0x0` at 0x1600
    std::string describe(uint32_t index) const;

private:
    void linkReturns();
    void markBlocks();

    Target target_;
    bool xnackPossible_;
    std::vector<FlowNode> nodes_;
    std::vector<uint32_t> entries_, functions_;
    std::map<uint32_t, std::vector<uint32_t>> returnSites_; ///< of each return
};

/// Forward data flow. `state.step(index)` applies an instruction, and `state.join(other)` merges another
/// path's state and says whether that changed anything. At the fixed point, calls `visit(index, stateBefore)`
/// for each instruction.
template <class State, class Visitor>
void forEachState(const FlowGraph& graph, const State& initial, Visitor&& visit) {
    const auto walkBlock = [&](uint32_t index, State& state, auto&& before) {
        for (;; index = graph.successors(index)[0]) {
            before(index, std::as_const(state));
            state.step(index);
            if (graph.successors(index).empty() || graph[graph.successors(index)[0]].startsBlock)
                return index;
        }
    };

    std::map<uint32_t, State> atStart;
    std::set<uint32_t> changed;
    const auto flowTo = [&](std::span<const uint32_t> blocks, const State& state) {
        for (const uint32_t block : blocks)
            if (const auto [slot, isNew] = atStart.try_emplace(block, state);
                isNew || slot->second.join(state))
                changed.insert(block);
    };
    flowTo(graph.entries(), initial);
    // Sweeps in address order, so that a chain of loops takes a few sweeps and not a few for each loop.
    for (uint32_t block = 0; !changed.empty(); ++block) {
        const auto next = changed.lower_bound(block);
        block = changed.extract(next == changed.end() ? changed.begin() : next).value();
        State state = atStart.at(block);
        flowTo(graph.successors(walkBlock(block, state, [](uint32_t, const State&) {})), state);
    }
    for (auto& [block, state] : atStart)
        walkBlock(block, state, visit);
}

} // namespace roller::sim
