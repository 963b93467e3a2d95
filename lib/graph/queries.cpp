// The public view of the graphs.
#include <roller/kernel_graph.hpp>

#include "lib/fail.hpp"
#include "lib/graph/kernel.hpp"
#include "lib/translate/translate.hpp"

#include <algorithm>

namespace roller::KernelGraph {
namespace {

std::vector<int> allNodes(const ir::ControlGraph& control) {
    std::vector<int> nodes = control.operations();
    nodes.push_back(ir::ControlGraph::root);
    std::ranges::sort(nodes);
    return nodes;
}

void checkNodes(const ir::ControlGraph& control, std::span<const int> ids) {
    for (int id : ids)
        if (id != ir::ControlGraph::root && (!control.isOperation(id) || control.graph().edgesTo(id).empty()))
            fail<RequestError>("the control graph has no node {}; take ids from getNodes", id);
}

} // namespace

namespace ControlGraph {

Graph::Ids ControlGraph::nodesOfKind(OperationKind kind) const {
    std::vector<int> nodes = allNodes(kernel_->control);
    std::erase_if(nodes, [&](int id) { return kernel_->control[id].kind != kind; });
    return Graph::Ids(std::move(nodes));
}

Graph::Ids ControlGraph::neighbours(int node, Graph::Direction direction,
                                    std::optional<EdgeKind> kind) const {
    checkNodes(kernel_->control, {&node, 1});
    const ir::Digraph& graph = kernel_->control.graph();
    const bool isDown = direction == Graph::Direction::Downstream;
    std::vector<int> found;
    for (int id : isDown ? graph.edgesFrom(node) : graph.edgesTo(node))
        if (const auto edge = graph.edge(id); !kind || edge.label == static_cast<uint8_t>(*kind))
            found.push_back(isDown ? edge.to : edge.from);
    return Graph::Ids(std::move(found));
}

Graph::Ids ControlGraph::between(const std::vector<int>& starts, const std::vector<int>& ends,
                                 Graph::Direction direction) const {
    checkNodes(kernel_->control, starts);
    checkNodes(kernel_->control, ends);
    const ir::Digraph& graph = kernel_->control.graph();
    const bool isDown = direction == Graph::Direction::Downstream;
    const std::vector<bool> after = graph.downstream(isDown ? starts : ends);
    const std::vector<bool> before = graph.upstream(isDown ? ends : starts);
    std::vector<int> path;
    for (int node : graph.topologicalOrder()) {
        if (!after[node] || !before[node])
            continue;
        path.push_back(node);
        for (int edge : graph.edgesFrom(node))
            if (before[graph.edge(edge).to])
                path.push_back(edge);
    }
    if (!isDown)
        std::ranges::reverse(path);
    return Graph::Ids(std::move(path));
}

std::string ControlGraph::toDOT() const {
    return ir::toDOT(*kernel_, ir::Graphs::Control);
}

} // namespace ControlGraph

std::string CoordinateGraph::CoordinateGraph::toDOT() const {
    return ir::toDOT(*kernel_, ir::Graphs::Coordinates);
}

std::string KernelGraph::toDOT() const {
    return ir::toDOT(*kernel_, ir::Graphs::Both);
}

KernelGraph KernelGraph::transform(const std::shared_ptr<const GraphTransform>& pass) const {
    if (!pass)
        fail<RequestError>("transform was given a null pass");
    const auto result = std::make_shared<ir::Kernel>(*kernel_);
    pass->apply(*result);
    result->control.link();
    return KernelGraph(result);
}

KernelGraph translate(const Command& command) {
    return KernelGraph(std::make_shared<ir::Kernel>(ir::translate(command, generalClass(command))));
}

KernelGraph translate(const std::shared_ptr<const Command>& command) {
    if (!command)
        fail<CommandError>("translate was given a null Command");
    return translate(*command);
}

} // namespace roller::KernelGraph
