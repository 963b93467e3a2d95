// A depth-first walk from each effect in turn. It keeps its own stack, since a chain of operations can be
// long.
#include "codegen/program/nesting.hpp"

#include <algorithm>
#include <utility>

namespace roller::codegen {
namespace {

class Placer {
public:
    explicit Placer(const Program& program)
        : program_(program), places_(program.nodes.size()), wasCollected_(program.nodes.size()) {}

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
            nesting_.step(program_.nodes[effect]);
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

    /// Depth first is wrong for a long chain: what branches off it would wait in registers for the rest. So
    /// the nodes high up in one go in the order in which they were made, which is the Command's.
    void require(int root) {
        constexpr int longChain = 128;
        std::vector<int> high;
        const auto collect = [&](int node) {
            if (program_.nodes[node].height >= longChain && !isAvailable(node) &&
                !std::exchange(wasCollected_[node], 1))
                high.push_back(node);
        };
        collect(root);
        for (size_t at = 0; at < high.size(); ++at)
            std::ranges::for_each(program_.operandsOf(high[at]), collect);
        std::ranges::sort(high);
        for (int node : high)
            placeDepthFirst(node);
        placeDepthFirst(root);
    }

    void placeDepthFirst(int root) {
        if (!isAvailable(root))
            stack_.push_back(root);
        while (!stack_.empty()) {
            const int node = stack_.back();
            const std::span<const int> operands = program_.operandsOf(node);
            if (const auto missing =
                    std::ranges::find_if(operands, [&](int operand) { return !isAvailable(operand); });
                missing != operands.end()) {
                stack_.push_back(*missing);
                continue;
            }
            int depth = 0;
            for (int operand : operands)
                depth = std::max(depth, places_[operand].depth);
            const Nesting::Site site = nesting_.siteFor(depth);
            places_[node] = {site.scope, site.loopDepth};
            blocks_[site.block].nodes.push_back(node);
            stack_.pop_back();
        }
    }

    const Program& program_;
    Nesting nesting_;
    std::vector<Place> places_;
    /// What a second branch shares with the first was made long before its own nodes, so it keeps no order.
    std::vector<uint8_t> wasCollected_;

    std::vector<Block> blocks_{1};
    std::vector<int> stack_;
};

} // namespace

std::vector<int> place(const Program& program) {
    return Placer(program).run();
}

} // namespace roller::codegen
