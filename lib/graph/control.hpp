// The control graph: operations on SSA values, nested in bodies.
//
// Each body keeps its operations in one order that runs. Passes edit those lists and the operands; `link`
// then brings the Sequence and Body edges up to date. An operation's id is also the name of its value.
#pragma once

#include "lib/command/arith.hpp"
#include "lib/graph/digraph.hpp"
#include "lib/graph/layout.hpp"

#include <roller/kernel_graph.hpp>
#include <roller/parameters.hpp>

#include <deque>

namespace roller::ir {

using Kind = KernelGraph::ControlGraph::OperationKind;
using KernelGraph::ControlGraph::EdgeKind;

inline constexpr int none = -1;

/// What a Reduce combines: along `axis`, the first of every `from` elements, in blocks of `to`. The result of
/// a block stands at each of its elements. If `to` is 0 the block is the whole axis, which the result lacks.
struct ReducedRange {
    int axis = none, from = 1, to = 0;
    auto operator<=>(const ReducedRange&) const = default;
};

struct Operation {
    Kind kind = Kind::Block;
    DataType type = DataType::Bool;
    std::vector<int> operands;
    AxisSet axes = 0;  ///< those that the value varies along; for a Command's own loop, its steps
    int tag = none;    ///< the Command's operation that this comes from
    int layout = none; ///< in Kernel::layouts

    /// The coordinate graph's dimension that gives an access its address, a Coordinate its value, a ForLoop
    /// its counter and a Conditional its condition.
    int dimension = none;
    std::vector<int> guards; ///< dimensions made by Guard transforms
    /// The layout's element digits that move together, in memory order. For a ReduceInWave, those of its
    /// operand's that it combines; `bits` then has the bits of the lane's number that it combines.
    std::vector<int> vector;
    std::vector<int>
        repeated; ///< those along which a Load or ReduceInWave does not change, so that it is done once
    /// For a Load: a dimension that is 0 where more of the tensor follows, and a vector may run on into it.
    int mayEndTensor = none;
    int tensor = none; ///< its tag
    int buffer = none; ///< in Kernel::buffers
    int copy = none;   ///< which of a double buffer's halves, on a loop's even steps
    OperandPath path;  ///< how a ConvertLayout is to go through LDS, if it must

    Arith arith = Arith::Add;
    uint64_t bits = 0;  ///< a Constant's; a draw's number; how many times an LfsrStep is taken
    int product = none; ///< in Kernel::products
    ReducedRange reduced;
    bool givesZeros = false;    ///< a Load whose users count on its being 0 wherever a guard fails
    bool isThreadIndex = false; ///< a Coordinate that manual tiles turn into the flat thread index
    bool isPrefetch = false;    ///< a Load that must be issued here, long before its value is used

    /// A StoreLDS whose Load may write LDS itself: lane after lane, with no zeros where a guard fails.
    bool isDirect = false;
    /// A LoadLDS whose lanes trade what they read. Its layout tells what each reads, not what it gets.
    bool isTransposing = false;
    /// A LoadLDS that gives only addresses, for a matrix instruction that reads LDS itself.
    bool isInPlace = false;
    /// For a Barrier: how many of the latest stretches between barriers may still have direct loads, and
    /// matrix instructions, in flight after it.
    uint8_t loadsInFlight = 0, multipliesInFlight = 0;

    /// A Conditional has two Blocks: for a condition that holds, and for one that does not.
    std::vector<int> body;

    bool isGlobalAccess() const { return kind == Kind::Load || kind == Kind::Store; }
    bool isLdsAccess() const { return kind == Kind::LoadLDS || kind == Kind::StoreLDS; }
    bool isOutput() const { return kind == Kind::Store || kind == Kind::Assert; }
};

class ControlGraph {
public:
    static constexpr int root = 0;

    ControlGraph() { add({.kind = Kind::Kernel}); }

    /// The operation is dead until a body lists it. References to operations stay valid.
    int add(Operation operation);
    Operation& operator[](int id) { return operations_[positions_[id]]; }
    const Operation& operator[](int id) const { return operations_[positions_[id]]; }
    int idCount() const { return graph_.idCount(); }
    bool isOperation(int id) const {
        return id >= 0 && id < std::ssize(positions_) && positions_[id] != none;
    }

    /// Everything inside `parent`, each operation before its own body.
    std::vector<int> operations(int parent = root) const;
    /// The same, of one kind.
    std::vector<int> operations(Kind kind) const;

    void link();
    const Digraph& graph() const { return graph_; }

private:
    Digraph graph_;
    std::vector<int> positions_;
    std::deque<Operation> operations_;
};

std::string_view toString(Kind kind);

} // namespace roller::ir
