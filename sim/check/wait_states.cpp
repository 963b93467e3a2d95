// From each instruction, walks forward along every path for as far as any rule reaches, visiting an
// instruction again only by a shorter path. XNACK clauses need no paths: a branch ends one.
#include "sim/check/wait_states.hpp"

#include "sim/check/hazard_rules.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace roller::sim {
namespace {

using isa::Unit;

/// The most instructions that a hazard spans.
constexpr size_t longestReach = 64;

class PairSearch {
public:
    PairSearch(const FlowGraph& graph, std::vector<Hazard>& hazards)
        : graph_(graph), hazards_(hazards), nearest_(graph.nodes().size()) {}

    void from(uint32_t first) {
        first_ = first;
        reach_ = reachOf(graph_[first], graph_.target());
        if (reach_ != 0)
            after(first, 0, false);
    }

private:
    struct Visit {
        uint32_t first = ~0U;
        unsigned between = 0;
    };

    void after(uint32_t previous, unsigned between, bool wasGuessed) {
        for (const uint32_t second : graph_.successors(previous)) {
            if (nearest_[second].first == first_ && nearest_[second].between <= between)
                continue;
            nearest_[second] = {first_, between};
            const bool isGuessed = wasGuessed || graph_.isGuess(previous, second);
            judge(previous, second, between, isGuessed);
            if (const unsigned next = between + waitStatesOf(graph_[second].instruction); next < reach_)
                after(second, next, isGuessed);
        }
    }

    void judge(uint32_t previous, uint32_t second, unsigned between, bool isGuessed) {
        requirements_.clear();
        addRequirements(graph_[first_], graph_[previous], graph_[second], graph_.target(), requirements_);
        for (const Requirement& rule : requirements_)
            if (between < rule.waitStates)
                hazards_.push_back({graph_[first_].address, graph_[second].address, rule.waitStates,
                                    rule.severity,
                                    fmt::format("it needs {} wait state{} after {}, and has {}: {}",
                                                rule.waitStates, rule.waitStates == 1 ? "" : "s",
                                                graph_.describe(first_), between, rule.reason),
                                    between, isGuessed});
    }

    const FlowGraph& graph_;
    std::vector<Hazard>& hazards_;
    std::vector<Visit> nearest_;
    std::vector<Requirement> requirements_;
    uint32_t first_ = 0;
    unsigned reach_ = 0;
};

/// After a page fault, a run of scalar or of vector memory instructions is replayed from its start, so none
/// of them may write what one of them reads.
class ClauseSearch {
public:
    ClauseSearch(const FlowGraph& graph, std::vector<Hazard>& hazards) : graph_(graph), hazards_(hazards) {}

    void add(uint32_t index) {
        const FlowNode& node = graph_[index];
        if (node.row->unit != Unit::Smem && node.row->unit != Unit::Vmem)
            return;
        if (index == 0 || graph_[index - 1].next() != node.address ||
            graph_[index - 1].row->unit != node.row->unit) {
            start_ = index;
            reads_ = writes_ = {};
            isReported_ = false;
        }
        // LLVM looks no further while the run has only stores.
        const Severity severity = writes_.overlaps(writes_) ? Severity::Error : Severity::Warning;
        isa::forEachRead(node.instruction, [&](const isa::Operand& operand) { reads_.add(operand); });
        isa::forEachWrite(node.instruction, [&](const isa::Operand& operand) { writes_.add(operand); });
        if (isReported_ || !writes_.overlaps(reads_))
            return;

        if (index > start_) {
            report(index, severity);
            isReported_ = severity == Severity::Error;
        } else if (node.row->unit == Unit::Smem && node.row->has(isa::Load) && node.row->accessBytes > 4) {
            hazards_.push_back({node.address, node.address, 0, Severity::Warning,
                                "it overwrites its own address, which the guide allows only for one dword "
                                "while XNACK is possible"});
        }
    }

private:
    void report(uint32_t index, Severity severity) {
        // Blame the nearest instruction that completes the clash, so that entering the run after it is no
        // fault.
        RegisterSet reads, writes;
        uint32_t first = index;
        for (;; --first) {
            isa::forEachRead(graph_[first].instruction,
                             [&](const isa::Operand& operand) { reads.add(operand); });
            isa::forEachWrite(graph_[first].instruction,
                              [&](const isa::Operand& operand) { writes.add(operand); });
            if (first == start_ || index - first == longestReach - 1 ||
                (first < index && writes.overlaps(reads)))
                break;
        }
        hazards_.push_back(
            {graph_[first].address, graph_[index].address, index - first, severity,
             fmt::format("it needs a wait state to end the run of memory instructions from {}: XNACK may "
                         "replay the run, which overwrites one of its own sources",
                         graph_.describe(first))});
    }

    const FlowGraph& graph_;
    std::vector<Hazard>& hazards_;
    uint32_t start_ = 0;
    RegisterSet reads_, writes_;
    bool isReported_ = false;
};

} // namespace

std::vector<Hazard> findHazards(const FlowGraph& graph) {
    std::vector<Hazard> hazards;
    PairSearch pairs(graph, hazards);
    ClauseSearch clauses(graph, hazards);
    for (uint32_t index = 0; index < graph.nodes().size(); ++index) {
        pairs.from(index);
        if (graph.xnackPossible())
            clauses.add(index);
    }
    std::ranges::sort(hazards, {}, [](const Hazard& hazard) {
        const int lacking = static_cast<int>(hazard.waitStates - hazard.between);
        return std::tuple(hazard.second, hazard.isPathGuessed, hazard.severity, -lacking,
                          std::string_view(hazard.cause));
    });
    return hazards;
}

const Hazard* HazardWatch::step(std::span<const Hazard> hazards, const isa::DecodedInstruction& next) {
    lastRun_.resize(longestReach, {~uint64_t{0}, 0});
    for (const Hazard& hazard : std::ranges::equal_range(hazards, next.address, {}, &Hazard::second)) {
        const auto isTooRecent = [&](const auto& run) {
            return run.first == hazard.first && clock_ - run.second < hazard.waitStates;
        };
        if (hazard.waitStates == 0 || std::ranges::any_of(lastRun_, isTooRecent))
            return &hazard;
    }
    clock_ += waitStatesOf(next.instruction);
    newest_ = (newest_ + 1) % longestReach;
    lastRun_[newest_] = {next.address, clock_};
    return nullptr;
}

} // namespace roller::sim
