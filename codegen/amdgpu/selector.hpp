// Instruction selection: one visit to each node, in placed order. A node may fuse its operands' nodes into
// its own instruction; theirs are then removed as dead.
#pragma once

#include "codegen/amdgpu/emitter.hpp"
#include "lib/graph/kernel.hpp"

namespace roller::codegen::amdgpu {

class Selector : public Emitter {
public:
    Selector(Function& function, const ir::Kernel& kernel, const Program& program, bool sumsInAccumulators);
    void run();

    const Node& node(int id) const { return program_.nodes[id]; }
    int operand(int id, int position) const { return program_.operandsOf(id)[position]; }
    std::span<const int> operandsOf(int id) const { return program_.operandsOf(id); }
    /// Looks through changes of type.
    int definitionOf(int id) const;
    bool isArith(int id, Arith op) const { return node(id).op == Op::Arith && node(id).arith == op; }
    int useCountOf(int id) const { return useCounts_[id]; }
    bool hasOneUse(int id) const { return useCounts_[id] == 1; }

    /// As it lies, perhaps in the middle of a register.
    const Location& locationOf(int id) const { return locations_[id]; }
    /// From bit 0 of a register.
    Location valueOf(int id);
    Location source(int id, int position) { return valueOf(operand(id, position)); }
    /// Later users of the node read it from here.
    void relocate(int id, const Location& location) { locations_[id] = location; }

    /// A v_perm_b32 that other words of this block may want too.
    Location sharedPermute(const Location& high, const Location& low, uint32_t picks);

    /// For `ds_bpermute` to read lane `lane ^ mask`.
    Location partnerAddress(uint64_t mask) const { return partners_.at(mask); }

    /// Sets SCC if the predicate holds for any lane. To be glued to its user.
    void testPredicate(int id);

private:
    struct ArgumentRun {
        int offset = 0, words = 0;
        Location registers;
        int scope = -1;
    };

    struct Permute {
        Location high, low, result;
        uint32_t picks = 0;
    };

    void layOutArguments();
    Location select(int id);
    Location loadArgument(int id);
    Location extract(int id) const;
    Location multiply(int id);
    Location phi(int id);
    void endLoop(int id);
    void branch(int id);

    const Program& program_;
    std::vector<int> order_, useCounts_;
    std::vector<Location> locations_;
    Location argumentPointer_, workgroup_, thread_;
    std::map<uint64_t, Location> partners_;
    std::vector<ArgumentRun> argumentRuns_;
    std::unordered_map<int, std::pair<int, int>> argumentPlaces_; ///< by node: its run, and its word in that
    std::vector<isa::Opcode> matrixOpcodes_;                      ///< by product
    std::vector<Permute> permutes_;
    File sumFile_ = File::Vector;
    std::vector<int> openBranches_; ///< blocks whose target is not yet known
};

// Each family of nodes is in a file of its own.
Location selectArith(Selector& selector, int id);
Location selectConcat(Selector& selector, int id);
Location selectLaneExchange(Selector& selector, int id);
Location selectMemory(Selector& selector, int id);

/// The `s_cmp` for a comparison of scalars, if it is one.
std::optional<isa::Opcode> scalarComparison(const Selector& selector, int id);

} // namespace roller::codegen::amdgpu
