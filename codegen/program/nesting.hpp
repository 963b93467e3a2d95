// Follows the loops and branches of a program, to say where a value can be reused and where it can be hoisted
// to.
#pragma once

#include "codegen/program/program.hpp"

#include <optional>

namespace roller::codegen {

class Nesting {
public:
    /// A straight run of code, and the scope in which what it computes can be used.
    struct Site {
        int block = 0, scope = 0, loopDepth = 0;
    };

    /// Blocks are numbered in order, and each of these operations ends one.
    static bool endsBlock(Op op) { return op >= Op::LoopBegin && op != Op::LoopResult; }

    void step(const Node& marker) {
        const Op op = marker.op;
        if (op == Op::LoopBegin)
            preheaders_.push_back(marker.immediate == 0 ? std::optional(here()) : std::nullopt);
        if (op == Op::LoopEnd)
            preheaders_.pop_back();
        if (op == Op::LoopEnd || op == Op::Else || op == Op::EndIf) {
            isOpen_[scopes_.back()] = false;
            scopes_.pop_back();
        }
        if (op == Op::LoopBegin || op == Op::If || op == Op::Else) {
            scopes_.push_back(static_cast<int>(isOpen_.size()));
            isOpen_.push_back(true);
        }
        ++block_;
    }

    int loopDepth() const { return static_cast<int>(preheaders_.size()); }
    Site here() const { return {block_, scopes_.back(), loopDepth()}; }
    /// Where to compute something that changes only in the outermost `depth` loops.
    Site siteFor(int depth) const {
        Site site = here();
        for (int loop = loopDepth() - 1; loop >= depth && preheaders_[loop]; --loop)
            site = *preheaders_[loop];
        return site;
    }
    /// False for -1.
    bool isOpen(int scope) const { return scope >= 0 && isOpen_[scope]; }

private:
    int block_ = 0;
    std::vector<int> scopes_{0};
    std::vector<bool> isOpen_{true};
    std::vector<std::optional<Site>> preheaders_;
};

} // namespace roller::codegen
