// Decodes by following control from the entry, so that data among the code is never taken for instructions.
#include "sim/check/flow_graph.hpp"

#include "isa/print.hpp"
#include "lib/fail.hpp"

#include <algorithm>
#include <iterator>
#include <unordered_set>

namespace roller::sim {
namespace {

using enum isa::Opcode;
using Exit = FlowNode::Exit;

constexpr size_t maxInstructions = 1 << 20;
constexpr int32_t abortTrap = 2;

/// A jump whose address was built just before it by s_getpc_b64, s_add_u32 and s_addc_u32, which is how
/// compilers call functions and branch further than 128 KiB.
struct ComputedJump {
    uint64_t start = 0; ///< of the s_getpc_b64
    uint64_t target = 0;
    size_t node = 0;
};

std::optional<ComputedJump> resolveJump(std::span<const FlowNode> run) {
    constexpr size_t searchLimit = 256;
    const isa::Operand pair = run.back().instruction.src[0];
    size_t end = run.size() - 1;
    while (end >= 3 && run.size() - end < searchLimit && !run[end - 1].writes.overlaps(pair))
        --end;
    if (end < 3)
        return std::nullopt;
    const auto steps = run.subspan(end - 3, 3);
    const auto adds = [&](size_t half, isa::Opcode opcode) {
        const isa::Instruction& add = steps[1 + half].instruction;
        return add.opcode == opcode && add.dst[0] == isa::sgpr(pair.value + half) &&
               add.src[0] == add.dst[0] && add.src[1].kind == isa::Operand::Kind::Constant;
    };
    if (steps[0].instruction.opcode != s_getpc_b64 || steps[0].instruction.dst[0] != pair ||
        !adds(0, s_add_u32) || !adds(1, s_addc_u32))
        return std::nullopt;
    const uint64_t distance =
        uint64_t{steps[2].instruction.src[1].value} << 32 | steps[1].instruction.src[1].value;
    return ComputedJump{steps[0].address, steps[0].next() + distance};
}

class Explorer {
public:
    std::vector<FlowNode> nodes;
    std::vector<std::pair<uint64_t, uint64_t>> edges;
    bool jumpsIndirectly = false;

    Explorer(const isa::CodeObject& object, const isa::KernelInfo& kernel, std::vector<uint64_t> roots)
        : object_(object), kernelEnd_(kernel.entry + kernel.codeBytes), waiting_(std::move(roots)) {
        nodes.reserve(std::min<size_t>(kernel.codeBytes / 6, maxInstructions));
        while (!waiting_.empty()) {
            const uint64_t address = waiting_.back();
            waiting_.pop_back();
            decodeRun(address);
            if (waiting_.empty())
                doubtJoinedJumps();
        }
    }

private:
    void decodeRun(uint64_t address) {
        const isa::Segment* segment = object_.segmentAt(address);
        if (segment == nullptr || !segment->executable)
            fail<CodeObjectError>("the code object branches to {:#x}, outside its code", address);
        const auto code = std::span(object_.image).first(segment->address + segment->size);
        for (const size_t first = nodes.size(); seen_.insert(address).second; address = nodes.back().next()) {
            if (nodes.size() == maxInstructions)
                fail<LimitError>("a kernel has more than {} instructions, the most that can be checked",
                                 maxInstructions);
            addNode(isa::decode(code.subspan(address), object_.target, address));
            // Compilers end with nothing at all after code that they know cannot finish.
            if (!followControl(std::span(nodes).subspan(first)) || nodes.back().next() == kernelEnd_ ||
                nodes.back().next() == code.size())
                return;
            edges.emplace_back(address, nodes.back().next());
        }
    }

    void addNode(const isa::DecodedInstruction& decoded) {
        FlowNode& node = nodes.emplace_back(FlowNode{decoded, &isa::info(decoded.instruction.opcode)});
        isa::forEachRead(node.instruction, [&](const isa::Operand& operand) { node.reads.add(operand); });
        isa::forEachWrite(node.instruction, [&](const isa::Operand& operand) { node.writes.add(operand); });
    }

    /// Notes where the last instruction may jump. True if it may also go on to the next one.
    bool followControl(std::span<FlowNode> run) {
        FlowNode& node = run.back();
        const isa::Opcode opcode = node.instruction.opcode;
        const bool isComputed = opcode == s_setpc_b64 || opcode == s_swappc_b64;
        node.isCall = opcode == s_call_b64 || opcode == s_swappc_b64;
        if (node.row->has(isa::Branch)) {
            jump(node, node.branchTarget());
        } else if (auto computed = isComputed ? resolveJump(run) : std::nullopt) {
            computed->node = nodes.size() - 1;
            computedJumps_.push_back(*computed);
            jump(node, computed->target);
        } else if (opcode == s_setpc_b64 && returnAddresses_.overlaps(node.instruction.src[0])) {
            node.exit = Exit::Return;
        } else if (isComputed) {
            jumpAnywhere(node);
        }
        if (node.isCall) {
            returnAddresses_.add(node.instruction.dst[0]);
            if (node.next() != kernelEnd_)
                waiting_.push_back(node.next());
        }
        const bool aborts = opcode == s_trap && node.instruction.modifiers.offset == abortTrap;
        return !isComputed && !node.isCall && !aborts && opcode != s_branch && opcode != s_endpgm;
    }

    void jump(const FlowNode& node, uint64_t target) {
        edges.emplace_back(node.address, target);
        jumpTargets_.insert(target);
        waiting_.push_back(target);
    }

    void jumpAnywhere(FlowNode& node) {
        node.exit = Exit::Indirect;
        if (!std::exchange(jumpsIndirectly, true))
            waiting_.insert(waiting_.end(), object_.functions.begin(), object_.functions.end());
    }

    /// A path that joins between the computation and the jump may bring another address.
    void doubtJoinedJumps() {
        for (const ComputedJump& computed : computedJumps_) {
            const auto join = jumpTargets_.upper_bound(computed.start);
            if (join != jumpTargets_.end() && *join <= nodes[computed.node].address)
                jumpAnywhere(nodes[computed.node]);
        }
    }

    const isa::CodeObject& object_;
    uint64_t kernelEnd_;
    std::vector<uint64_t> waiting_;
    std::unordered_set<uint64_t> seen_;
    std::set<uint64_t> jumpTargets_;
    std::vector<ComputedJump> computedJumps_;
    RegisterSet returnAddresses_;
};

} // namespace

FlowGraph::FlowGraph(const isa::CodeObject& object, const isa::KernelInfo& kernel)
    : target_(object.target), xnackPossible_(object.xnackPossible) {
    const std::vector<uint64_t> roots{kernel.entryAfterPreload(), kernel.entry};
    Explorer explorer(object, kernel, roots);
    nodes_ = std::move(explorer.nodes);
    if (!std::ranges::is_sorted(nodes_, {}, &FlowNode::address))
        std::ranges::sort(nodes_, {}, &FlowNode::address);

    for (const auto& [from, to] : explorer.edges) {
        FlowNode& node = nodes_[indexOf(from)];
        node.direct[node.directCount++] = indexOf(to);
    }
    const auto addAll = [&](std::vector<uint32_t>& indices, const std::vector<uint64_t>& addresses) {
        for (const uint64_t address : addresses)
            indices.push_back(indexOf(address));
    };
    addAll(entries_, roots);
    if (explorer.jumpsIndirectly)
        addAll(functions_, object.functions);
    linkReturns();
    markBlocks();
}

void FlowGraph::linkReturns() {
    constexpr uint32_t anyFunction = ~0U;
    const auto siteAfter = [&](const FlowNode& call) {
        const uint32_t index = indexOf(call.next());
        return index < nodes_.size() && nodes_[index].address == call.next() ? std::vector{index}
                                                                             : std::vector<uint32_t>{};
    };
    std::map<uint32_t, std::vector<uint32_t>> sitesOfCallee;
    for (const FlowNode& node : nodes_)
        for (const uint32_t site : node.isCall ? siteAfter(node) : std::vector<uint32_t>{})
            sitesOfCallee[node.exit == Exit::Direct ? node.direct[0] : anyFunction].push_back(site);

    // Walks each callee, over its own calls and into its tail calls.
    for (const auto& [callee, sites] : sitesOfCallee) {
        std::vector<uint32_t> waiting = callee == anyFunction ? functions_ : std::vector{callee};
        std::unordered_set<uint32_t> seen;
        while (!waiting.empty()) {
            const uint32_t index = waiting.back();
            waiting.pop_back();
            if (!seen.insert(index).second)
                continue;
            if (nodes_[index].exit == Exit::Return)
                std::ranges::copy(sites, std::back_inserter(returnSites_[index]));
            else if (nodes_[index].isCall)
                std::ranges::copy(siteAfter(nodes_[index]), std::back_inserter(waiting));
            else
                std::ranges::copy(successors(index), std::back_inserter(waiting));
        }
    }
}

void FlowGraph::markBlocks() {
    for (const auto* starts : {&entries_, &functions_})
        for (const uint32_t index : *starts)
            nodes_[index].startsBlock = true;
    for (const auto& [exit, sites] : returnSites_)
        for (const uint32_t index : sites)
            nodes_[index].startsBlock = true;
    std::vector<bool> isReached(nodes_.size());
    for (const FlowNode& node : nodes_) {
        for (const uint32_t next : std::span(node.direct).first(node.directCount)) {
            if (node.directCount > 1 || isReached[next])
                nodes_[next].startsBlock = true;
            isReached[next] = true;
        }
    }
}

uint32_t FlowGraph::indexOf(uint64_t address) const {
    return static_cast<uint32_t>(std::ranges::lower_bound(nodes_, address, {}, &FlowNode::address) -
                                 nodes_.begin());
}

std::span<const uint32_t> FlowGraph::successors(uint32_t index) const {
    const FlowNode& node = nodes_[index];
    if (node.exit == Exit::Direct)
        return std::span(node.direct).first(node.directCount);
    if (node.exit == Exit::Indirect)
        return functions_;
    const auto sites = returnSites_.find(index);
    return sites == returnSites_.end() ? std::span<const uint32_t>{} : sites->second;
}

std::string FlowGraph::describe(uint32_t index) const {
    return fmt::format("`{}` at {:#x}", toString(nodes_[index].instruction, target_), nodes_[index].address);
}

} // namespace roller::sim
