// The order that registers impose on a block. Its steps are its glued groups.
#pragma once

#include "codegen/amdgpu/machine.hpp"

namespace roller::codegen::amdgpu {

struct Step {
    int first = 0, count = 0; ///< its instructions
    isa::Unit unit{};         ///< the one that is no ALU, if it uses such
    bool isLoad = false;
    int firstEdge = 0, edgeCount = 0;

    bool isArithmetic() const { return unit == isa::Unit::Salu || unit == isa::Unit::Valu; }
};

struct Dependence {
    int step = 0;
    bool isRead = false; ///< of a result, and not only an order of reads and writes
};

class Dependences {
public:
    Dependences(const Function& function, const Block& block);

    int size() const { return static_cast<int>(steps_.size()); }
    const Step& operator[](int step) const { return steps_[step]; }
    /// The earlier steps that must stay earlier. Memory adds none: schedulers only move loads up.
    std::span<const Dependence> before(int step) const {
        return std::span(edges_).subspan(steps_[step].firstEdge, steps_[step].edgeCount);
    }

    /// Puts the steps of the block in this order.
    void reorder(Block& block, std::span<const int> order) const;

private:
    std::vector<Step> steps_;
    std::vector<Dependence> edges_;
};

} // namespace roller::codegen::amdgpu
