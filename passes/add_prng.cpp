#include "passes/passes.hpp"

namespace roller::passes {
namespace {

using namespace ir;

/// Fills a Block with the steps from a generator's seed to one draw.
class DrawBuilder {
public:
    DrawBuilder(Kernel& kernel, int draw)
        : kernel_(kernel), draw_(kernel.control[draw]), seedId_(draw_.operands[0]),
          seed_(kernel.control[seedId_]) {}

    std::vector<int> build() {
        const bool isPhilox = seed_.bits == static_cast<uint64_t>(GeneratorKind::Philox);
        draw_.operands = {isPhilox ? philox() : lfsr()};
        return std::move(body_);
    }

private:
    int add(Operation operation) {
        operation.tag = draw_.tag;
        for (int operand : operation.operands)
            operation.axes |= kernel_.control[operand].axes;
        if (operation.dimension != none)
            operation.axes |= kernel_.axesOf(operation.dimension);
        return body_.emplace_back(kernel_.control.add(std::move(operation)));
    }

    int lfsr() {
        return add({.kind = Kind::Assign,
                    .type = DataType::UInt32,
                    .operands = {seedId_},
                    .arith = Arith::LfsrStep,
                    .bits = draw_.bits + 1});
    }

    /// Four neighbours take the four words of one block.
    int philox() {
        const std::vector<int> digits = kernel_.coordinates.digits(
            kernel_.control[seed_.operands.back()].dimension,
            {{Role::Digit, "word", kernel_.pool().constant(4)}, {Role::Digit, "block"}});
        int offset = add({.kind = Kind::Constant, .type = DataType::UInt64, .bits = draw_.bits});
        if (seed_.operands.size() > 2)
            offset = add(
                {.kind = Kind::Assign, .type = DataType::UInt64, .operands = {seed_.operands[1], offset}});
        const int block = add({.kind = Kind::Coordinate, .type = DataType::UInt64, .dimension = digits[1]});
        const int word = add({.kind = Kind::Coordinate, .type = DataType::UInt32, .dimension = digits[0]});
        return add({.kind = Kind::Assign,
                    .type = DataType::UInt32,
                    .operands = {seedId_, offset, block, word},
                    .arith = Arith::Philox});
    }

    Kernel& kernel_;
    Operation& draw_;
    int seedId_;
    const Operation& seed_;
    std::vector<int> body_;
};

} // namespace

void addPRNG(Kernel& kernel) {
    ControlGraph& control = kernel.control;
    for (int& id : control[ControlGraph::root].body) {
        if (control[id].kind != Kind::RandomNumber || control[control[id].operands[0]].kind != Kind::SeedPRNG)
            continue;
        std::vector<int> body = DrawBuilder(kernel, id).build();
        body.push_back(id);
        id = control.add({.kind = Kind::Block, .body = std::move(body)});
    }
    // What is left of a generator is its state: the sum of its operands.
    for (int id : control.operations(Kind::SeedPRNG))
        if (control[id].bits == static_cast<uint64_t>(GeneratorKind::Philox)) {
            control[id].operands.resize(1);
            control[id].axes = 0;
        }
}

} // namespace roller::passes

void roller::KernelGraph::AddPRNG::apply(ir::Kernel& kernel) const {
    passes::addPRNG(kernel);
}
