// Carries along each path the operations that may be in flight, each with the fewest later operations of its
// own kind that any path has issued. A counter at or below that number proves it finished:
//
//     global_load_dword v0, ...     v0: 0 behind it
//     global_load_dword v1, ...     v0: 1, v1: 0
//     s_waitcnt vmcnt(1)            v1: 0
//
// Scalar and flat operations finish in any order, so only a count of zero retires them, and they prove
// nothing about the others. A flat operation is in flight on both counters.
#include "sim/check/wait_counts.hpp"

#include "lib/fail.hpp"
#include "sim/check/lds_footprints.hpp"

#include <algorithm>
#include <iterator>

namespace roller::sim {
namespace {

using isa::Unit;

constexpr size_t maxInFlight = 2048;

enum class Counter : uint8_t { Vm, Lgkm };

constexpr uint32_t largestCount(Counter counter) {
    return counter == Counter::Vm ? isa::WaitCounts::maxVm : isa::WaitCounts::maxLgkm;
}

struct Operation {
    uint32_t instruction = 0;
    Counter counter{};
    uint8_t behind = 0; ///< stays 0 for an unordered operation

    auto operator<=>(const Operation&) const = default;
    bool isSameAs(const Operation& other) const {
        return instruction == other.instruction && counter == other.counter;
    }
};

bool isFlat(const FlowNode& node) {
    return node.row->encoding == isa::Encoding::Flat;
}

/// Cache operations are left out: nothing says that they keep their place in the order.
bool isOrdered(const FlowNode& node) {
    return node.row->unit == Unit::Lds ||
           (node.row->unit == Unit::Vmem && node.row->srcCount > 0 && !isFlat(node));
}

bool shareAnOrder(const FlowNode& a, const FlowNode& b) {
    return a.row->unit == b.row->unit && isOrdered(a) && isOrdered(b);
}

bool accessesLds(const FlowNode& node) {
    return node.row->unit == Unit::Lds && node.row->accessBytes != 0;
}

bool writesLds(const FlowNode& node) {
    return accessesLds(node) && node.row->has(isa::Store | isa::Atomic);
}

bool fillsLds(const FlowGraph& graph) {
    return std::ranges::any_of(graph.nodes(), isa::loadsToLds, &FlowNode::instruction);
}

class InFlight {
public:
    explicit InFlight(const FlowGraph& graph) : graph_(&graph), fillsLds_(fillsLds(graph)) {}

    /// In address order.
    const std::vector<Operation>& operations() const { return operations_; }

    void step(uint32_t index) {
        const FlowNode& node = (*graph_)[index];
        if (node.instruction.opcode == isa::Opcode::s_waitcnt)
            return wait(isa::waitCounts(node.instruction.modifiers.offset));
        const Unit unit = node.row->unit;
        if (isOrdered(node))
            ageOthers(node);
        if (node.instruction.dst[0].kind == isa::Operand::Kind::None && !accessesLds(node) &&
            !isa::loadsToLds(node.instruction))
            return;
        if (unit == Unit::Vmem)
            add({index, Counter::Vm});
        if (unit == Unit::Lds || unit == Unit::Smem || isFlat(node))
            add({index, Counter::Lgkm});
    }

    bool join(const InFlight& other) {
        std::vector<Operation> merged;
        std::ranges::merge(operations_, other.operations_, std::back_inserter(merged));
        const auto repeats = std::ranges::unique(merged, &Operation::isSameAs); // keeps the fewest behind
        merged.erase(repeats.begin(), repeats.end());
        operations_.swap(merged);
        checkLimit();
        return operations_ != merged;
    }

private:
    void wait(isa::WaitCounts counts) {
        std::erase_if(operations_, [&](const Operation& operation) {
            const uint32_t count = operation.counter == Counter::Vm ? counts.vm : counts.lgkm;
            return count != largestCount(operation.counter) && count <= operation.behind;
        });
    }

    /// Also forgets what the new operation stands for: it finishes later, and is in the way of the same uses.
    void ageOthers(const FlowNode& node) {
        for (Operation& operation : operations_)
            if (shareAnOrder(node, (*graph_)[operation.instruction]) &&
                operation.behind < largestCount(operation.counter))
                ++operation.behind;
        std::erase_if(operations_, [&](const Operation& operation) {
            const FlowNode& older = (*graph_)[operation.instruction];
            const isa::Operand& result = older.instruction.dst[0];
            if (!shareAnOrder(node, older) || isa::loadsToLds(older.instruction) ||
                (accessesLds(older) && !accessesLds(node)))
                return false;
            return !(writesLds(older) && fillsLds_) &&
                   (result.kind == isa::Operand::Kind::None || result == node.instruction.dst[0]);
        });
    }

    void add(const Operation& operation) {
        const auto place = std::ranges::lower_bound(operations_, operation);
        if (place != operations_.end() && place->isSameAs(operation))
            *place = operation;
        else
            operations_.insert(place, operation);
        checkLimit();
    }

    void checkLimit() const {
        if (operations_.size() > maxInFlight)
            fail<LimitError>(
                "a kernel has more than {} memory operations in flight, the most that can be checked",
                maxInFlight);
    }

    const FlowGraph* graph_;
    bool fillsLds_; ///< then it matters which bytes each LDS write touches
    std::vector<Operation> operations_;
};

class Judge {
public:
    std::vector<MissingWait> reports;

    Judge(const FlowGraph& graph, const isa::KernelInfo& kernel) : graph_(graph) {
        if (fillsLds(graph))
            footprints_ = findLdsFootprints(graph, kernel);
    }

    void operator()(uint32_t index, const InFlight& inFlight) {
        for (const Operation& operation : inFlight.operations()) {
            judgeRegisters(index, operation);
            judgeLds(index, operation);
        }
    }

private:
    void judgeRegisters(uint32_t index, const Operation& operation) {
        const FlowNode &node = graph_[index], &pending = graph_[operation.instruction];
        const isa::Operand& result = pending.instruction.dst[0];
        // Of two loads in one order, the later lands last.
        const bool reads = node.reads.overlaps(result);
        if (reads || (node.writes.overlaps(result) && !shareAnOrder(node, pending)))
            return report(index, operation, Severity::Error,
                          reads ? "it reads the result of" : "it overwrites the result of");
        const bool indexesVgprs = node.instruction.opcode == isa::Opcode::s_set_gpr_idx_on;
        if (node.row->unit == Unit::Salu && node.row->has(isa::ReadsM0) &&
            result.kind == (indexesVgprs ? isa::Operand::Kind::Vgpr : isa::Operand::Kind::Sgpr))
            report(index, operation, Severity::Unknown, "it indexes registers, which may hold the result of");
    }

    void judgeLds(uint32_t index, const Operation& operation) {
        const FlowNode &node = graph_[index], &pending = graph_[operation.instruction];
        const bool isFill = isa::loadsToLds(pending.instruction);
        if (node.instruction.opcode == isa::Opcode::s_barrier && (isFill || accessesLds(pending)))
            report(index, operation, Severity::Unknown,
                   "a barrier waits for no memory, and another wave may use the LDS of");
        // A load to LDS and the wave's other LDS accesses travel apart, so either may pass the other.
        const bool mayClash = isFill ? accessesLds(node) || isFlat(node)
                                     : writesLds(pending) && isa::loadsToLds(node.instruction);
        if (!mayClash)
            return;
        const LdsFootprint &fill = footprints_[isFill ? operation.instruction : index],
                           &access = footprints_[isFill ? index : operation.instruction];
        if (fill.isFilled && fill.contains(access))
            report(index, operation, Severity::Error, "it uses LDS that is written by");
        else if (fill.overlaps(access))
            report(index, operation, Severity::Unknown, "it may use LDS that is written by");
    }

    void report(uint32_t index, const Operation& operation, Severity severity, const char* what) {
        if (!blamed_.emplace(operation.instruction, severity).second ||
            !reported_.emplace(index, severity).second)
            return;
        const uint32_t count = std::min<uint32_t>(operation.behind, largestCount(operation.counter) - 1);
        const std::string wait =
            isFlat(graph_[operation.instruction])
                ? "vmcnt(0) lgkmcnt(0)"
                : fmt::format("{}({})", operation.counter == Counter::Vm ? "vmcnt" : "lgkmcnt", count);
        reports.push_back({index, severity,
                           fmt::format("{} {}, which may be in flight; s_waitcnt {} {}", what,
                                       graph_.describe(operation.instruction), wait,
                                       severity == Severity::Error ? "must come first" : "would settle it")});
    }

    const FlowGraph& graph_;
    std::vector<LdsFootprint> footprints_;
    std::set<std::pair<uint32_t, Severity>> blamed_, reported_;
};

} // namespace

std::vector<MissingWait> findMissingWaits(const FlowGraph& graph, const isa::KernelInfo& kernel) {
    Judge judge(graph, kernel);
    forEachState(graph, InFlight(graph), judge);
    return std::move(judge.reports);
}

} // namespace roller::sim
