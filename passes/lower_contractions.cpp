#include "passes/editing.hpp"
#include "passes/passes.hpp"

#include <algorithm>

namespace roller::passes {
namespace {

using namespace ir;

/// Where waves share the depth, each has a sum of its own, and a new axis tells those apart. They are added
/// in order after the loop, by an operation that takes the Contract's id. Returns the id that the loop now
/// has.
int addWaveSums(Kernel& kernel, int contract, std::vector<int>& afterLoop) {
    ControlGraph& control = kernel.control;
    Operation own = control[contract];
    const Product& product = kernel.products[own.product];
    const int waves = product.fragments.depthWaves;
    if (waves == 1)
        return contract;
    const int axis = kernel.addAxis("wave", kernel.pool().constant(waves), false);
    kernel.plan.tile.push_back(waves);
    Operation sum{
        .kind = Kind::Assign, .type = own.type, .axes = own.axes, .tag = own.tag, .layout = own.layout};

    Layout layout = product.fragments.waveSums;
    std::ranges::find(layout.threads, product.k, &Digit::axis)->axis = axis;
    own.layout = kernel.addLayout(layout);
    own.axes |= only(axis);
    const int inLoop = control.add(std::move(own));
    layout = product.fragments.sum;
    for (int wave = 0; wave < waves; ++wave) {
        if (sum.operands.size() == 2)
            sum.operands = {afterLoop.emplace_back(control.add(sum))};
        layout.start = {axis, 1, wave};
        sum.operands.push_back(afterLoop.emplace_back(control.add({.kind = Kind::ConvertLayout,
                                                                   .type = sum.type,
                                                                   .operands = {inLoop},
                                                                   .axes = sum.axes,
                                                                   .tag = sum.tag,
                                                                   .layout = kernel.addLayout(layout)})));
    }
    control[afterLoop.emplace_back(contract)] = std::move(sum);
    return inLoop;
}

/// The products of one loop advance together, slice by slice, and share the fragments of a common operand.
/// A Contract becomes the Carry of its sum, so its users need no change.
void lowerLoop(Kernel& kernel, std::vector<int>& body, std::vector<int>& beforeLoop,
               std::vector<int>& afterLoop) {
    ControlGraph& control = kernel.control;
    std::vector<int> contracts;
    std::erase_if(
        body, [&](int id) { return control[id].kind == Kind::Contract && (contracts.push_back(id), true); });
    for (int& contract : contracts)
        contract = addWaveSums(kernel, contract, afterLoop);

    std::map<std::pair<int, int>, int> fragments;
    const auto fragmentOf = [&](const Operation& contract, size_t at, int slice) {
        const Product& product = kernel.products[contract.product];
        const Operation& operand = control[contract.operands[at]];
        Layout layout = product.fragments.slice[at];
        const int depth = product.depthAxisOf(at);
        layout.start = {depth, 1, slice * product.fragments.sliceDepth(kernel.plan.tile[depth])};
        const auto [entry, isNew] = fragments.try_emplace({contract.operands[at], kernel.addLayout(layout)});
        if (isNew)
            entry->second = body.emplace_back(
                control.add({.kind = Kind::ConvertLayout,
                             .type = operand.type,
                             .operands = {contract.operands[at]},
                             .axes = operand.axes | only(product.outerAxisOf(at)) | only(depth),
                             .tag = operand.tag,
                             .layout = entry->first.second,
                             .path = product.paths[at],
                             .product = contract.product,
                             .isInPlace = product.fragments.instruction->readsLds}));
        return entry->second;
    };

    std::vector<int> sums = contracts;
    for (int slice = 0, remaining = static_cast<int>(contracts.size()); remaining > 0; ++slice)
        for (size_t at = 0; at < contracts.size(); ++at) {
            Operation multiply = control[contracts[at]];
            const int slices = kernel.products[multiply.product].fragments.slices;
            if (slice >= slices)
                continue;
            remaining -= slice == slices - 1 ? 1 : 0;
            multiply.kind = Kind::MatrixMultiply;
            // Scales are small and every instruction needs them, so they come first.
            const size_t count = multiply.operands.size();
            for (size_t turn = 0; turn < count; ++turn)
                multiply.operands[(turn + 2) % count] = fragmentOf(multiply, (turn + 2) % count, slice);
            multiply.operands.push_back(sums[at]);
            const Layout& own = kernel.products[multiply.product].fragments.instruction->sum;
            while (multiply.vector.size() < own.elements.size())
                multiply.vector.push_back(static_cast<int>(multiply.vector.size()));
            sums[at] = body.emplace_back(control.add(std::move(multiply)));
        }

    for (size_t at = 0; at < contracts.size(); ++at) {
        Operation& carry = control[contracts[at]];
        beforeLoop.push_back(control.add(
            {.kind = Kind::Constant, .type = carry.type, .tag = carry.tag, .layout = kernel.addLayout({})}));
        carry.kind = Kind::Carry;
        carry.operands = {beforeLoop.back(), sums[at]};
        carry.vector = control[sums[at]].vector;
    }
    body.insert(body.begin(), contracts.begin(), contracts.end());
}

} // namespace

void lowerContractions(Kernel& kernel) {
    for (int parent : parentsIn(kernel)) {
        std::vector<int> body;
        for (int id : kernel.control[parent].body) {
            std::vector<int> afterLoop;
            if (kernel.control[id].kind == Kind::ForLoop)
                lowerLoop(kernel, kernel.control[id].body, body, afterLoop);
            body.push_back(id);
            body.insert(body.end(), afterLoop.begin(), afterLoop.end());
        }
        kernel.control[parent].body = std::move(body);
    }
}

} // namespace roller::passes
