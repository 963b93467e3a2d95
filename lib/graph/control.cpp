#include "lib/graph/control.hpp"

#include <array>

namespace roller::ir {
namespace {

/// Whether an operation keeps its place among the others of which this is true.
bool isOrdered(const Operation& operation) {
    return operation.isLdsAccess() || operation.isPrefetch || operation.kind == Kind::Barrier ||
           operation.kind == Kind::ForLoop || operation.kind == Kind::Conditional;
}

} // namespace

int ControlGraph::add(Operation operation) {
    const int id = graph_.addNode();
    positions_.resize(id + 1, none);
    positions_[id] = static_cast<int>(operations_.size());
    operations_.push_back(std::move(operation));
    return id;
}

std::vector<int> ControlGraph::operations(int parent) const {
    std::vector<int> found;
    const std::vector<int>& body = (*this)[parent].body;
    for (std::vector<int> stack(body.rbegin(), body.rend()); !stack.empty();) {
        found.push_back(stack.back());
        stack.pop_back();
        const std::vector<int>& inner = (*this)[found.back()].body;
        stack.insert(stack.end(), inner.rbegin(), inner.rend());
    }
    return found;
}

std::vector<int> ControlGraph::operations(Kind kind) const {
    std::vector<int> found = operations();
    std::erase_if(found, [&](int id) { return (*this)[id].kind != kind; });
    return found;
}

void ControlGraph::link() {
    std::vector<int> all = operations();
    all.insert(all.begin(), root);
    std::vector<int> parent(idCount(), none), depth(idCount());
    std::vector<bool> follows(idCount());
    std::vector<Digraph::Edge> edges;

    // An edge joins siblings, so each end climbs out of its bodies until they are.
    const auto sequence = [&](int from, int to) {
        while (parent[from] != parent[to])
            (depth[from] > depth[to] ? from : to) = parent[depth[from] > depth[to] ? from : to];
        if (from == to)
            return;
        edges.push_back({from, to, static_cast<uint8_t>(EdgeKind::Sequence)});
        follows[to] = true;
    };
    for (int id : all) {
        int previous = none;
        for (int child : (*this)[id].body) {
            parent[child] = id;
            depth[child] = depth[id] + 1;
            if (!isOrdered((*this)[child]))
                continue;
            if (previous != none)
                sequence(previous, child);
            previous = child;
        }
    }
    for (int id : all) {
        const Operation& operation = (*this)[id];
        for (int operand : std::span(operation.operands)
                               .first(operation.kind == Kind::Carry ? 1 : operation.operands.size()))
            sequence(operand, id);
    }
    for (int id : all)
        if (id != root && !follows[id])
            edges.push_back({parent[id], id, static_cast<uint8_t>(EdgeKind::Body)});
    graph_.setEdges(std::move(edges));
}

std::string_view toString(Kind kind) {
    constexpr std::array names{"Kernel",         "Block",         "ForLoop",    "Conditional", "Carry",
                               "Constant",       "LoadScalar",    "Coordinate", "Assign",      "SeedPRNG",
                               "RandomNumber",   "Load",          "Store",      "Assert",      "Contract",
                               "MatrixMultiply", "ConvertLayout", "StoreLDS",   "LoadLDS",     "Barrier",
                               "Reduce",         "ReduceInWave"};
    static_assert(names.size() == static_cast<size_t>(Kind::ReduceInWave) + 1);
    return names.at(static_cast<size_t>(kind));
}

} // namespace roller::ir
