// The only file that includes Boost.Graph, which is slow to compile.
#include "lib/graph/digraph.hpp"

#include "lib/fail.hpp"

#define BOOST_ALLOW_DEPRECATED_HEADERS
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/filtered_graph.hpp>
#include <boost/graph/reverse_graph.hpp>
#include <boost/graph/topological_sort.hpp>

namespace roller::ir {
namespace {

struct Identity {
    int id = 0;
};
using Graph = boost::adjacency_list<boost::vecS, boost::vecS, boost::bidirectionalS, Identity, Identity>;

struct Entry {
    bool isLiveEdge = false;
    int vertex = -1;
    Digraph::Edge edge;
};

struct IsLive {
    const Graph* graph = nullptr;
    const std::vector<Entry>* entries = nullptr;
    bool operator()(Graph::edge_descriptor edge) const { return (*entries)[(*graph)[edge].id].isLiveEdge; }
};

} // namespace

struct Digraph::Storage {
    Graph graph;
    std::vector<Entry> entries;

    auto live() const { return boost::make_filtered_graph(graph, IsLive{&graph, &entries}); }

    std::vector<int> idsOf(auto edgeRange) const {
        std::vector<int> ids;
        for (auto edge : boost::make_iterator_range(edgeRange))
            if (entries[graph[edge].id].isLiveEdge)
                ids.push_back(graph[edge].id);
        return ids;
    }

    std::vector<bool> reach(const auto& view, std::span<const int> starts) const {
        std::vector<boost::default_color_type> colors(num_vertices(graph), boost::white_color);
        for (int start : starts)
            boost::breadth_first_visit(view, entries[start].vertex, boost::color_map(colors.data()));
        std::vector<bool> reached(entries.size());
        for (size_t vertex = 0; vertex < colors.size(); ++vertex)
            reached[graph[vertex].id] = colors[vertex] != boost::white_color;
        return reached;
    }
};

Digraph::Digraph() : storage_(std::make_unique<Storage>()) {}
Digraph::Digraph(const Digraph& other) : storage_(std::make_unique<Storage>(*other.storage_)) {}
Digraph::Digraph(Digraph&&) noexcept = default;
Digraph& Digraph::operator=(Digraph&&) noexcept = default;
Digraph::~Digraph() = default;

Digraph& Digraph::operator=(const Digraph& other) {
    return *this = Digraph(other);
}

int Digraph::idCount() const {
    return static_cast<int>(storage_->entries.size());
}

int Digraph::addNode() {
    const int id = idCount();
    storage_->entries.push_back({.vertex = static_cast<int>(add_vertex(Identity{id}, storage_->graph))});
    return id;
}

int Digraph::addEdge(Edge edge) {
    const int id = idCount();
    auto& [graph, entries] = *storage_;
    add_edge(entries[edge.from].vertex, entries[edge.to].vertex, Identity{id}, graph);
    entries.push_back({.isLiveEdge = true, .edge = edge});
    return id;
}

void Digraph::setEdges(std::vector<Edge> edges) {
    std::ranges::sort(edges);
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    std::vector<bool> present(edges.size());
    for (Entry& entry : storage_->entries) {
        if (!entry.isLiveEdge)
            continue;
        const auto found = std::ranges::lower_bound(edges, entry.edge);
        entry.isLiveEdge = found != edges.end() && *found == entry.edge;
        if (entry.isLiveEdge)
            present[found - edges.begin()] = true;
    }
    for (size_t at = 0; at < edges.size(); ++at)
        if (!present[at])
            addEdge(edges[at]);
}

Digraph::Edge Digraph::edge(int id) const {
    return storage_->entries[id].edge;
}

std::vector<int> Digraph::edges() const {
    return storage_->idsOf(boost::edges(storage_->graph));
}

std::vector<int> Digraph::edgesFrom(int node) const {
    return storage_->idsOf(out_edges(storage_->entries[node].vertex, storage_->graph));
}

std::vector<int> Digraph::edgesTo(int node) const {
    return storage_->idsOf(in_edges(storage_->entries[node].vertex, storage_->graph));
}

std::vector<bool> Digraph::downstream(std::span<const int> starts) const {
    return storage_->reach(storage_->live(), starts);
}

std::vector<bool> Digraph::upstream(std::span<const int> starts) const {
    const auto live = storage_->live();
    return storage_->reach(boost::make_reverse_graph(live), starts);
}

std::vector<int> Digraph::topologicalOrder() const {
    std::vector<size_t> reversed;
    try {
        const auto live = storage_->live();
        boost::topological_sort(live, std::back_inserter(reversed));
    } catch (const boost::not_a_dag&) {
        bug("a graph has a cycle");
    }
    std::vector<int> order(reversed.size());
    std::ranges::transform(reversed, order.rbegin(),
                           [&](size_t vertex) { return storage_->graph[vertex].id; });
    return order;
}

} // namespace roller::ir
