// A depth-first walk from each effect in turn. It keeps its own stack, since a chain of operations can be
// long.
#include "codegen/program/nesting.hpp"

#include <algorithm>

namespace roller::codegen {
namespace {

class Placer {
public:
    explicit Placer(const Program& program) : program_(program), places_(program.nodes.size()) {}

    std::vector<int> run() {
        for (int effect : program_.effects) {
            const Op op = program_.nodes[effect].op;
            for (int operand : program_.operandsOf(effect))
                require(operand);
            places_[effect] = {nesting_.here().scope, nesting_.loopDepth() + (op == Op::Phi ? 1 : 0)};
            if (!Nesting::endsBlock(op)) {
                blocks_.back().nodes.push_back(effect);
                continue;
            }
            blocks_.back().end = effect;
            blocks_.emplace_back();
            nesting_.step(op);
        }

        std::vector<int> order;
        for (const Block& block : blocks_) {
            order.insert(order.end(), block.nodes.begin(), block.nodes.end());
            if (block.end >= 0)
                order.push_back(block.end);
        }
        return order;
    }

private:
    struct Place {
        int scope = -1;
        int depth = 0; ///< of the innermost loop in which it changes
    };
    struct Block {
        std::vector<int> nodes;
        int end = -1;
    };

    bool isAvailable(int node) const { return nesting_.isOpen(places_[node].scope); }

    void require(int root) {
        if (!isAvailable(root))
            stack_.emplace_back(root, 0);
        while (!stack_.empty()) {
            const int node = stack_.back().first;
            const std::span<const int> operands = program_.operandsOf(node);
            if (size_t& next = stack_.back().second; next < operands.size()) {
                if (const int operand = operands[next++]; !isAvailable(operand))
                    stack_.emplace_back(operand, 0);
                continue;
            }
            int depth = 0;
            for (int operand : operands)
                depth = std::max(depth, places_[operand].depth);
            const Nesting::Site site = nesting_.siteFor(depth);
            places_[node] = {site.scope, depth};
            blocks_[site.block].nodes.push_back(node);
            stack_.pop_back();
        }
    }

    const Program& program_;
    Nesting nesting_;
    std::vector<Place> places_;
    std::vector<Block> blocks_{1};
    std::vector<std::pair<int, size_t>> stack_;
};

} // namespace

std::vector<int> place(const Program& program) {
    return Placer(program).run();
}

} // namespace roller::codegen
