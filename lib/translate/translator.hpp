// From a Command to the two graphs of one stage, in two sweeps.
//
// The first goes from the outputs back to the inputs and notes where each value is used: which dimension
// indexes each of its axes. A view only changes those dimensions, so it costs no operation, and a value that
// is used both as it is and transposed is simply computed twice. The second sweep makes one operation for
// each use.
#pragma once

#include "lib/translate/staging.hpp"
#include "lib/translate/views.hpp"

namespace roller::ir {

class Translator {
public:
    Translator(Kernel& kernel, const Staging& staging);

    /// The first sweep. Returns the tag of a value that an earlier stage must work out, or `none`.
    int findUses();
    void makeOperations();

private:
    struct Use {
        Position position;
        int element = none; ///< for a per-element value, the dimension that numbers its user's elements
        int part = 0;       ///< if not 0, a Reduce is wanted for each part of this many elements
        auto operator<=>(const Use&) const = default;
    };
    struct Visit {
        bool isExpanded = false;
        std::vector<const Visit*> operands;
        std::vector<int> guards; ///< where the value of a Pad or Gather, or the operand of a Reduce, counts
        ReducedRange reduced;
        Position parts; ///< where a Reduce finds its operand in the workspace, if it does
        Product product;
        int operation = none;
    };
    struct Output {
        int tag = 0;
        const WorkspaceArray* array = nullptr; ///< null for a Store or Assert
        Use use;
        std::vector<int> guards;
    };
    /// A tensor, or an array in the workspace.
    struct Memory {
        int tensor = none;
        std::vector<Index> sizes, strides;
        Index offset;
    };
    /// What lies between a value and the memory that this stage reads.
    struct Ancestry {
        int height = 0; ///< the most products, reductions and loops on any one path
        bool hasProduct = false;
        bool readsInputs = false;
        bool isLoaded = false; ///< by some path without a Reduce
    };
    struct Loop {
        int steps = none; ///< the axis
        int position = none;
        std::vector<int> counts; ///< the guards that hold where a position takes part
        std::vector<int> runs;   ///< and where any of the block's does
    };

    // In translate.cpp.
    const WorkspaceArray* arrayFor(int tag, bool isParts = false) const;
    void traceAncestries();
    void expand(int tag, const Use& use, Visit& visit);
    void want(Visit& user, int tag, Use use);
    void wantTrailing(Visit& user, int tag, const Use& use, int operand);
    void stageEarlier(int tag) { staged_ = staged_ == none ? tag : staged_; }
    int soleAxisOf(int dimension) const;
    AxisSet axesOf(const Position& position) const;
    int elementNumber(int tag, const Use& use);
    int emit(Operation operation);
    int convert(int value, DataType type);
    int whereHolds(const std::vector<int>& guards, AxisSet axes, int value, int otherwise);
    int zeroOutside(const std::vector<int>& guards, int value);
    int generator(Operation operation, const Node& node, const Use& use);
    int translate(int tag, const Use& use, const Visit& visit);

    // In output_axes.cpp.
    class OutputFrames;
    void addOutputAxes();

    // In accesses.cpp.
    std::vector<Index> sizesOf(const WorkspaceArray& array);
    void layOutWorkspace();
    Memory memoryOf(int tensor);
    Memory memoryOf(const WorkspaceArray& array);
    void setAddress(Operation& access, const Memory& memory, const Position& position);
    int load(Operation operation, const Memory& memory, const Position& position, int gate = none);
    int output(const Output& output, int value);
    void expandGather(int tag, const Use& use, Visit& visit);

    // In products.cpp.
    int sideAxisOf(int dimension, size_t side);
    int depthAxisOf(int tag, const Use& use);
    void expandContract(int tag, const Use& use, Visit& visit);
    void checkHeldAxes();
    int contract(Operation operation, const Visit& visit);

    // In reductions.cpp.
    int holdLimitOf(int tag) const;
    bool reduceInPlace(int tag, int block, Index length, Position& position, Visit& visit);
    void reduceAlongOwnAxis(int tag, int block, Index length, Position& position, Visit& visit);
    void expandReduce(int tag, const Use& use, Visit& visit);
    int reduce(Operation operation, const Visit& visit);

    // In loops.cpp.
    int dimensionOf(int tag, const Position& position);
    Loop addLoop(int tag, int begin, int end);
    bool hasBoundsAt(int loop, const Position& position);
    const Loop& loopAround(int tag, const Position& position);
    Position carriedAt(int carry, Position position);
    void expandLoopResult(int tag, const Use& use, Visit& visit);
    int carry(Operation operation, const Use& use);
    int keptUnless(const std::vector<int>& guards, int next, int carry);
    void closeCarries(int result);

    Kernel& kernel_;
    const Staging& staging_;
    CoordinateGraph& coordinates_;
    IndexPool& pool_;
    std::span<const Node> nodes_;
    Extents extents_;
    Views views_;
    std::vector<Ancestry> ancestries_;
    std::vector<std::map<Use, Visit>> uses_; ///< by tag
    std::vector<Output> outputs_;
    std::vector<Index> offsets_; ///< of the workspace's arrays, in bytes
    AxisSet outputAxes_ = 0;
    bool hasProducts_ = false;
    int staged_ = none;

    std::map<std::tuple<Index, int, Position>, int> depthAxes_;
    std::array<int, 2> unitAxes_{none, none};
    std::map<std::tuple<Index, int, Position>, int> reducedAxes_;
    std::map<int, int> holders_; ///< by axis: a Reduce that needs it, or its blocks, whole in a tile
    std::map<std::tuple<int, Arith, ReducedRange>, int> reductions_;
    std::map<int, Loop> loops_;    ///< by tag
    std::map<int, int> resultsOf_; ///< by the tag of a Carry
};

} // namespace roller::ir
