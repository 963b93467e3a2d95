// The first load of a batch brings along the later ones of its block, and the arithmetic of their addresses.
#include "codegen/program/nesting.hpp"
#include "codegen/ptx/selector.hpp"

#include <algorithm>

namespace roller::codegen::ptx {
namespace {

class Hoister {
public:
    Hoister(const Program& program, int registers)
        : program_(program), registers_(registers), isEffect_(program.nodes.size()),
          isWaiting_(program.nodes.size()) {
        for (int id : program.effects)
            isEffect_[id] = true;
    }

    void addBlock(std::span<const int> block) {
        std::vector<int> loads;
        for (int id : block) {
            isWaiting_[id] = true;
            if (isLoad(id))
                loads.push_back(id);
        }
        std::span<const int> rest = loads;
        for (int id : block) {
            // A wave may have to wait before it can issue a multiply, and the loads can use that time.
            const bool needsLoads = isLoad(id) || program_.nodes[id].op == Op::MatrixMultiply;
            if (needsLoads && !rest.empty() && isWaiting_[rest[0]])
                issueBatch(rest);
            rest = rest.subspan(isLoad(id) ? 1 : 0);
            issue(id);
        }
    }

    std::vector<int> finish() { return std::move(order_); }

private:
    bool isLoad(int id) const { return program_.nodes[id].op == Op::GlobalLoad && !isEffect_[id]; }

    void issueBatch(std::span<const int> loads) {
        int words = 0;
        for (int id : loads) {
            if (words += program_.nodes[id].type.words(); words > registers_)
                return;
            if (int budget = longestAddress; canIssue(id, budget))
                issue(id);
        }
    }

    /// Whether its operands are there, or are a little arithmetic away.
    bool canIssue(int id, int& budget) const {
        --budget;
        return budget > 0 && std::ranges::all_of(program_.operandsOf(id), [&](int operand) {
                   return !isWaiting_[operand] ||
                          (!isEffect_[operand] && !isLoad(operand) && canIssue(operand, budget));
               });
    }

    void issue(int id) {
        if (!isWaiting_[id])
            return;
        isWaiting_[id] = false;
        for (int operand : program_.operandsOf(id))
            issue(operand);
        order_.push_back(id);
    }

    static constexpr int longestAddress = 512;
    const Program& program_;
    int registers_;
    std::vector<bool> isEffect_, isWaiting_;
    std::vector<int> order_;
};

} // namespace

std::vector<int> hoistLoads(const Program& program, std::span<const int> order, int registers) {
    Hoister hoister(program, registers);
    for (size_t start = 0, end = 1; start < order.size(); ++end)
        if (end == order.size() || Nesting::endsBlock(program.nodes[order[end - 1]].op)) {
            hoister.addBlock(order.subspan(start, end - start));
            start = end;
        }
    return hoister.finish();
}

} // namespace roller::codegen::ptx
