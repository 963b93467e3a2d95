// Looking at the graphs that a Command becomes, and running single passes on them.
#pragma once

#include <roller/command.hpp>
#include <roller/context.hpp>

#include <memory>
#include <string>
#include <vector>

namespace roller::ir {
struct Kernel;
}

namespace roller::Graph {

enum class Direction : uint8_t { Upstream, Downstream };

/// The ids that a query found.
class Ids {
public:
    explicit Ids(std::vector<int> ids) : ids_(std::move(ids)) {}

    auto begin() const { return ids_.begin(); }
    auto end() const { return ids_.end(); }
    size_t size() const { return ids_.size(); }
    bool empty() const { return ids_.empty(); }

    template <template <class...> class Container>
    Container<int> to() const {
        return Container<int>(begin(), end());
    }

private:
    std::vector<int> ids_;
};

} // namespace roller::Graph

namespace roller::KernelGraph {

namespace ControlGraph {

enum class OperationKind : uint8_t {
    Kernel,         ///< the root
    Block,          ///< groups its body; values inside it are visible outside
    ForLoop,        ///< runs its body as often as its counter's extent says
    Conditional,    ///< runs its body if a condition, the same for the whole workgroup, holds
    Carry,          ///< (first, next): a value that goes round a loop; after the loop, the last `next`
    Constant,       ///< the same for every element
    LoadScalar,     ///< a scalar argument
    Coordinate,     ///< a dimension of the coordinate graph, as a value
    Assign,         ///< elementwise arithmetic
    SeedPRNG,       ///< a generator's starting state
    RandomNumber,   ///< (SeedPRNG): one draw
    Load,           ///< from a tensor; 0 where a guard fails
    Store,          ///< (value): to a tensor, where the guards hold
    Assert,         ///< (condition)
    Contract,       ///< (a, b[, their scales]): sums products along an axis
    MatrixMultiply, ///< (a, b[, their scales], sum so far): a Contract on the matrix instruction's fragments
    ConvertLayout,  ///< (value): the same elements, held by other lanes
    StoreLDS,       ///< (value)
    LoadLDS,
    Barrier,
    Reduce,       ///< (value): its sum, largest or smallest along an axis, or in blocks of one
    ReduceInWave, ///< (value): the part of a Reduce that registers and lanes can do
};

enum class EdgeKind : uint8_t {
    Sequence, ///< the source comes before the target
    Body,     ///< the source contains the target and all that follows it
};

// Names for the queries below.
inline constexpr auto Kernel = OperationKind::Kernel, Block = OperationKind::Block,
                      ForLoop = OperationKind::ForLoop, Conditional = OperationKind::Conditional,
                      Carry = OperationKind::Carry, Constant = OperationKind::Constant,
                      LoadScalar = OperationKind::LoadScalar, Coordinate = OperationKind::Coordinate,
                      Assign = OperationKind::Assign, SeedPRNG = OperationKind::SeedPRNG,
                      RandomNumber = OperationKind::RandomNumber, Load = OperationKind::Load,
                      Store = OperationKind::Store, Assert = OperationKind::Assert,
                      Contract = OperationKind::Contract, MatrixMultiply = OperationKind::MatrixMultiply,
                      ConvertLayout = OperationKind::ConvertLayout, StoreLDS = OperationKind::StoreLDS,
                      LoadLDS = OperationKind::LoadLDS, Barrier = OperationKind::Barrier,
                      Reduce = OperationKind::Reduce, ReduceInWave = OperationKind::ReduceInWave;
inline constexpr auto Sequence = EdgeKind::Sequence, Body = EdgeKind::Body;

/// What happens, and in what order. Nodes and edges share one space of ids, which passes keep.
/// A query about an id that is no node throws RequestError.
class ControlGraph {
public:
    explicit ControlGraph(std::shared_ptr<const ir::Kernel> kernel) : kernel_(std::move(kernel)) {}

    template <OperationKind kind>
    Graph::Ids getNodes() const {
        return nodesOfKind(kind);
    }
    template <EdgeKind kind>
    Graph::Ids getOutputNodeIndices(int node) const {
        return neighbours(node, Graph::Direction::Downstream, kind);
    }
    template <EdgeKind kind>
    Graph::Ids getInputNodeIndices(int node) const {
        return neighbours(node, Graph::Direction::Upstream, kind);
    }
    Graph::Ids childNodes(int node) const { return neighbours(node, Graph::Direction::Downstream, {}); }
    Graph::Ids parentNodes(int node) const { return neighbours(node, Graph::Direction::Upstream, {}); }

    /// Every node and edge on a path from one of `starts` to one of `ends`, in order.
    template <Graph::Direction direction>
    Graph::Ids path(const std::vector<int>& starts, const std::vector<int>& ends) const {
        return between(starts, ends, direction);
    }

    std::string toDOT() const;

private:
    Graph::Ids nodesOfKind(OperationKind kind) const;
    Graph::Ids neighbours(int node, Graph::Direction direction, std::optional<EdgeKind> kind) const;
    Graph::Ids between(const std::vector<int>& starts, const std::vector<int>& ends,
                       Graph::Direction direction) const;

    std::shared_ptr<const ir::Kernel> kernel_;
};

} // namespace ControlGraph

namespace CoordinateGraph {

/// How workgroups, lanes and registers lead to tensor indices and addresses.
class CoordinateGraph {
public:
    explicit CoordinateGraph(std::shared_ptr<const ir::Kernel> kernel) : kernel_(std::move(kernel)) {}
    std::string toDOT() const;

private:
    std::shared_ptr<const ir::Kernel> kernel_;
};

} // namespace CoordinateGraph

class GraphTransform {
public:
    virtual ~GraphTransform() = default;
    virtual void apply(ir::Kernel& kernel) const = 0;
};

/// Turns each random draw into a Block that computes it from the seed.
class AddPRNG : public GraphTransform {
public:
    /// The result is the same for every target.
    explicit AddPRNG(const Context* /*context*/ = nullptr) {}
    explicit AddPRNG(const ContextPtr& /*context*/) {}
    void apply(ir::Kernel& kernel) const override;
};

/// Immutable, and cheap to copy.
class KernelGraph {
public:
    explicit KernelGraph(const std::shared_ptr<const ir::Kernel>& kernel)
        : control(kernel), coordinates(kernel), kernel_(kernel) {}

    KernelGraph transform(const std::shared_ptr<const GraphTransform>& pass) const;

    /// Both graphs, with a dashed link from each operation to the coordinates that it uses.
    std::string toDOT() const;

    ControlGraph::ControlGraph control;
    CoordinateGraph::CoordinateGraph coordinates;

private:
    std::shared_ptr<const ir::Kernel> kernel_;
};

/// The graphs of a Command before any pass, assuming nothing about its arguments.
KernelGraph translate(const Command& command);
KernelGraph translate(const std::shared_ptr<const Command>& command);

} // namespace roller::KernelGraph
