// Which values pass through the workspace, and so cut a Command into stages, each a kernel of its own.
//
// A row that fits in a workgroup's registers needs none. A longer one is reduced in parts by one stage, and
// the next combines those. `translate` asks for more wherever one kernel would repeat or could not tile the
// work.
#pragma once

#include "lib/translate/argument_class.hpp"

#include <map>

namespace roller::ir {

struct WorkspaceArray {
    int tag = 0;
    int part = 0; ///< if not 0, it holds the results of a Reduce for each part of this many elements
    int stage = 0;
};

class Staging {
public:
    /// Starts with what the lengths of the reductions call for.
    Staging(const Command& command, const ArgumentClass& arguments, int rowLimit);

    /// Has an earlier stage work out the value. Throws LimitError if that makes too many.
    void add(int tag);

    int stageCount() const { return stageCount_; }
    std::span<const WorkspaceArray> arrays() const { return arrays_; }
    /// The array with the value or its parts, if a stage before `stage` fills one.
    const WorkspaceArray* find(int tag, bool isParts, int stage) const;

    /// The most elements that a tile should hold along the axis of a Reduce.
    int limitOf(int tag) const;

private:
    struct Reduction {
        bool isContiguous = true;
        int part = 0;
        int frame = 0; ///< the same for those with operands of one shape
    };
    enum class Need : uint8_t {
        None,
        Beside, ///< a block Reduce, which the stage of others like it can also work out for itself
        Before,
    };

    void measure(const Command& command, const ArgumentClass& arguments);
    void addBlocksBehind(int tag, std::span<const int> pendingBlocks);
    void orderStages();

    std::span<const Node> nodes_;
    int rowLimit_;
    std::map<int, Reduction> reductions_;
    std::map<int, Need> needs_;
    std::vector<WorkspaceArray> arrays_;
    int stageCount_ = 1;
};

/// The operands whose elements a node reads. A Loop's are only bounds and a shape.
std::span<const int> valueOperandsOf(const Node& node);

} // namespace roller::ir
