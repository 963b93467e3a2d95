// Decodes by following control from the entry, so that data among the code is never taken for instructions.
#include "sim/check/flow_graph.hpp"

#include "isa/print.hpp"
#include "lib/fail.hpp"

#include <algorithm>
#include <unordered_set>

namespace roller::sim {
namespace {

using enum isa::Opcode;
using Exit = FlowNode::Exit;

constexpr size_t maxInstructions = 1 << 20;
constexpr int32_t abortTrap = 2;

/// Firmware that preloads arguments enters this far into the kernel.
constexpr uint64_t preloadPrologueBytes = 256;

/// Where a jump goes if it ends the sequence s_getpc_b64, s_add_u32, s_addc_u32, which is how compilers
/// branch further than 128 KiB.
std::optional<uint64_t> longJumpTarget(std::span<const FlowNode> run) {
    if (run.size() < 4)
        return std::nullopt;
    const auto last = run.last<4>();
    const isa::Operand pair = last[3].instruction.src[0];
    const auto adds = [&](size_t index, isa::Opcode opcode) {
        const isa::Instruction& add = last[index].instruction;
        const isa::Operand half = isa::sgpr(pair.value + index - 1);
        return add.opcode == opcode && add.dst[0] == half && add.src[0] == half &&
               add.src[1].kind == isa::Operand::Kind::Constant;
    };
    if (last[0].instruction.opcode != s_getpc_b64 || last[0].instruction.dst[0] != pair ||
        !adds(1, s_add_u32) || !adds(2, s_addc_u32))
        return std::nullopt;
    return last[0].next() +
           (uint64_t{last[2].instruction.src[1].value} << 32 | last[1].instruction.src[1].value);
}

class Explorer {
public:
    std::vector<FlowNode> nodes;
    std::vector<std::pair<uint64_t, uint64_t>> edges;
    std::vector<uint64_t> returnSites;
    bool callsIndirectly = false;

    Explorer(const isa::CodeObject& object, const isa::KernelInfo& kernel, std::vector<uint64_t> roots)
        : object_(object), kernelEnd_(kernel.entry + kernel.codeBytes), waiting_(std::move(roots)) {
        nodes.reserve(std::min<size_t>(kernel.codeBytes / 6, maxInstructions));
        while (!waiting_.empty()) {
            const uint64_t address = waiting_.back();
            waiting_.pop_back();
            decodeRun(address);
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
        const bool isIndirect = opcode == s_setpc_b64 || opcode == s_swappc_b64;
        const bool isCall = opcode == s_call_b64 || opcode == s_swappc_b64;
        std::optional<uint64_t> target = isIndirect ? longJumpTarget(run) : std::nullopt;
        if (node.row->has(isa::Branch))
            target = node.branchTarget();
        if (target) {
            edges.emplace_back(node.address, *target);
            waiting_.push_back(*target);
        } else if (isIndirect) {
            node.exit = isCall ? Exit::IndirectCall : Exit::Return;
        }
        if (isCall && node.next() != kernelEnd_) {
            returnSites.push_back(node.next());
            waiting_.push_back(node.next());
        }
        if (node.exit == Exit::IndirectCall && !std::exchange(callsIndirectly, true))
            waiting_.insert(waiting_.end(), object_.functions.begin(), object_.functions.end());
        const bool aborts = opcode == s_trap && node.instruction.modifiers.offset == abortTrap;
        return !isIndirect && !isCall && !aborts && opcode != s_branch && opcode != s_endpgm;
    }

    const isa::CodeObject& object_;
    uint64_t kernelEnd_;
    std::vector<uint64_t> waiting_;
    std::unordered_set<uint64_t> seen_;
};

} // namespace

FlowGraph::FlowGraph(const isa::CodeObject& object, const isa::KernelInfo& kernel)
    : target_(object.target), xnackPossible_(object.xnackPossible) {
    std::vector<uint64_t> roots{kernel.entry};
    if (kernel.descriptor.preloadDwords != 0)
        roots.push_back(kernel.entry + preloadPrologueBytes);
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
    addAll(returnSites_, explorer.returnSites);
    if (explorer.callsIndirectly)
        addAll(functions_, object.functions);
    markBlocks();
}

void FlowGraph::markBlocks() {
    for (const auto* starts : {&entries_, &functions_, &returnSites_})
        for (const uint32_t index : *starts)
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
    return node.exit == Exit::Return ? returnSites_ : functions_;
}

std::string FlowGraph::describe(uint32_t index) const {
    return fmt::format("`{}` at {:#x}", toString(nodes_[index].instruction, target_), nodes_[index].address);
}

} // namespace roller::sim
