// With two products and arithmetic between them, step i of the new loop runs
//
//     the first product of i,       beside the LDS stores for the second of i - 1;
//     the second product of i - 1,  beside the arithmetic of i, and the LDS stores for the first of i + 1.
//
// So matrix instructions always have other work to hide, and each buffer needs one copy and one barrier. A
// global load follows the store that frees its registers.
#include "passes/overlap_steps.hpp"

#include "lib/formats/convert.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace roller::passes {
namespace {

using namespace ir;

class Overlapper {
public:
    Overlapper(Kernel& kernel, Operation& loop)
        : kernel_(kernel), control_(kernel.control), body_(loop.body), counter_(loop.dimension) {
        for (int id : body_)
            for (int operand : control_[id].operands)
                ++useCounts_[operand];
    }

    Overlap run(bool mayDelay) && {
        if (std::ranges::any_of(body_,
                                [&](int id) { return !control_[id].body.empty() || control_[id].isInPlace; }))
            return {};
        staggerStores();
        for (int id : std::vector(body_))
            if (mayDelay && lateStore_ != none && control_[id].kind == Kind::Carry && delayProductOf(id))
                break;
        loadAhead();
        return std::move(overlap_);
    }

private:
    bool isInLoop(int id) const { return std::ranges::count(body_, id) > 0; }

    /// Where buffers are read one after another, each is filled while the one before it is read.
    void staggerStores() {
        std::map<int, int> stores; // by buffer
        std::vector<std::vector<int>> reads;
        for (int id : body_) {
            const Operation& access = control_[id];
            if (access.kind == Kind::StoreLDS && !access.isDirect &&
                control_[access.operands[0]].kind == Kind::Load && isInLoop(access.operands[0]) &&
                useCounts_[access.operands[0]] == 1)
                stores[access.buffer] = id;
            if (access.kind != Kind::LoadLDS || !stores.contains(access.buffer))
                continue;
            if (reads.empty() || control_[reads.back()[0]].buffer != access.buffer)
                reads.emplace_back();
            reads.back().push_back(id);
        }
        if (reads.size() < 2 || reads.size() != stores.size())
            return;
        const auto storeFor = [&](size_t at) {
            return stores.at(control_[reads[at % reads.size()][0]].buffer);
        };
        for (size_t at = 0; at < reads.size(); ++at) {
            const int store = storeFor(at + 1), load = control_[store].operands[0];
            std::erase(body_, store);
            body_.insert(std::ranges::find(body_, reads[at][(reads[at].size() - 1) / 2]) + 1, store);
            std::erase(body_, load);
            body_.insert(body_.begin(), load);
        }
        earlyStore_ = storeFor(0);
        lateStore_ = storeFor(reads.size() - 1);
        lateReads_ = reads.back();
    }

    int constant(const Operation& like, double value) {
        return overlap_.before.emplace_back(
            control_.add({.kind = Kind::Constant,
                          .type = like.type,
                          .tag = like.tag,
                          .layout = kernel_.addLayout({}),
                          .bits = value == 0 ? 0 : fromDouble(like.type, value)}));
    }

    static Operation carryLike(const Operation& value, int first, int next) {
        return {.kind = Kind::Carry,
                .type = value.type,
                .operands = {first, next},
                .axes = value.axes,
                .tag = value.tag,
                .layout = value.layout,
                .vector = value.vector,
                .repeated = value.repeated};
    }

    /// The value of the step before, in vectors of this many element digits.
    int previous(int value, double first, size_t digits) {
        Operation carry = carryLike(control_[value], constant(control_[value], first), value);
        carry.vector.resize(digits);
        std::iota(carry.vector.begin(), carry.vector.end(), 0);
        carry.repeated.clear();
        return *body_.insert(body_.begin(), control_.add(std::move(carry)));
    }

    /// For a Carry that is perhaps scaled, and then has the product of the last buffer added to it. The first
    /// step scales by 1 and adds zeros, and the last product follows the loop.
    bool delayProductOf(int carry) {
        const auto readsLate = [&](int id) { return std::ranges::count(lateReads_, id) > 0; };
        std::vector<int> chain;
        int start = control_[carry].operands[1];
        for (; control_[start].kind == Kind::MatrixMultiply && control_[start].operands.size() == 3 &&
               useCounts_[start] == 1 && std::ranges::count_if(control_[start].operands, readsLate) == 1;
             start = control_[start].operands[2])
            chain.insert(chain.begin(), start);
        Operation& scaled = control_[start];
        const bool isScaled = scaled.kind == Kind::Assign && scaled.arith == Arith::Mul &&
                              useCounts_[start] == 1 && std::ranges::count(scaled.operands, carry) == 1;
        if (chain.size() != lateReads_.size() || useCounts_[carry] != 1 || (start != carry && !isScaled))
            return false;

        std::vector<int> late{lateStore_};
        if (isScaled) {
            int& factor = scaled.operands[scaled.operands[0] == carry ? 1 : 0];
            factor = previous(factor, 1, 0);
            late.push_back(start);
        }
        for (int id : chain) {
            std::vector<int>& operands = control_[id].operands;
            const Fragments& fragments = kernel_.products[control_[id].product].fragments;
            const size_t own = readsLate(operands[0]) ? 1 : 0;
            const Layout& fragment =
                (own == 1) == fragments.isTransposed ? fragments.instruction->a : fragments.instruction->b;
            operands[own] = previous(operands[own], 0, fragment.elements.size());
            late.insert(late.end(), {operands[1 - own], id});
        }
        Replacements copies;
        for (int id : late)
            overlap_.after.push_back(clone(kernel_, id, copies));
        overlap_.results[carry] = overlap_.after.back();
        return true;
    }

    /// Each load that goes to LDS, or without products every load, becomes a Carry.
    void loadAhead() {
        std::set<int> goesToLds;
        std::map<int, size_t> lastUses;
        for (size_t at = body_.size(); at-- > 0;) {
            const Operation& user = control_[body_[at]];
            const bool passesOn = user.kind == Kind::Assign && goesToLds.contains(body_[at]);
            for (int operand : user.operands) {
                lastUses[operand] = std::max(lastUses[operand], passesOn ? lastUses[body_[at]] : at);
                if ((user.kind == Kind::StoreLDS && !user.isDirect) || passesOn)
                    goesToLds.insert(operand);
            }
        }
        std::vector<std::vector<int>> following(body_.size());
        for (int id : body_) {
            Operation& load = control_[id];
            if (load.kind != Kind::Load || !(goesToLds.contains(id) || kernel_.products.empty()))
                continue;
            const auto feeds = [&](int store) { return store != none && control_[store].operands[0] == id; };
            const int ahead = feeds(earlyStore_) ? 1 : feeds(lateStore_) && !overlap_.after.empty() ? -1 : 0;
            if (ahead > 0) {
                Replacements first{{id, overlap_.before.emplace_back(loadAt(load, 0, 0))}};
                overlap_.before.push_back(clone(kernel_, earlyStore_, first));
            }
            const int next = following[lastUses[id]].emplace_back(loadAt(load, 1, ahead + 1));
            load = carryLike(
                load, ahead < 0 ? constant(load, 0) : overlap_.before.emplace_back(loadAt(load, 0, ahead)),
                next);
        }
        std::vector<int> body;
        for (size_t at = 0; at < body_.size(); ++at) {
            body.push_back(body_[at]);
            body.insert(body.end(), following[at].begin(), following[at].end());
        }
        body_ = std::move(body);
    }

    /// At step `weight` times the counter, plus `offset`.
    int loadAt(Operation load, int weight, int offset) {
        CoordinateGraph& coordinates = kernel_.coordinates;
        const CoordinateGraph::Weighted counter{counter_, kernel_.pool().constant(weight)};
        const int step = coordinates.affine({Role::LoopCounter, "step ahead"}, {&counter, 1},
                                            kernel_.pool().constant(offset));
        CoordinateGraph::Rebinding rebinding{{counter_, step}};
        rebind(kernel_, load, rebinding);
        if (weight == 0 || offset > 0)
            load.guards.push_back(coordinates.guard(step, coordinates[counter_].extent.value()));
        load.isPrefetch = true;
        return control_.add(std::move(load));
    }

    Kernel& kernel_;
    ControlGraph& control_;
    std::vector<int>& body_;
    int counter_;
    std::map<int, int> useCounts_;             ///< within the loop
    int earlyStore_ = none, lateStore_ = none; ///< of the first buffer to be read, and of the last
    std::vector<int> lateReads_;
    Overlap overlap_;
};

} // namespace

Overlap overlapSteps(Kernel& kernel, Operation& loop, bool mayDelay) {
    return Overlapper(kernel, loop).run(mayDelay);
}

} // namespace roller::passes
