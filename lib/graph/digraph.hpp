// A directed graph whose nodes and edges share one space of ids. Ids are never reused.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace roller::ir {

class Digraph {
public:
    struct Edge {
        int from = 0, to = 0;
        uint8_t label = 0;
        auto operator<=>(const Edge&) const = default;
    };

    Digraph();
    Digraph(const Digraph& other);
    Digraph& operator=(const Digraph& other);
    Digraph(Digraph&&) noexcept;
    Digraph& operator=(Digraph&&) noexcept;
    ~Digraph();

    int addNode();
    int addEdge(Edge edge);
    /// Makes these the only edges. Those that were there keep their ids.
    void setEdges(std::vector<Edge> edges);

    int idCount() const;
    Edge edge(int id) const;
    std::vector<int> edges() const;
    std::vector<int> edgesFrom(int node) const;
    std::vector<int> edgesTo(int node) const;

    /// By id: the nodes that `starts` lead to, or that lead to them, with the starts themselves.
    std::vector<bool> downstream(std::span<const int> starts) const;
    std::vector<bool> upstream(std::span<const int> starts) const;
    /// The nodes, each before those that its edges lead to. A cycle is a bug.
    std::vector<int> topologicalOrder() const;

private:
    struct Storage;
    std::unique_ptr<Storage> storage_;
};

} // namespace roller::ir
