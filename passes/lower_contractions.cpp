#include "passes/editing.hpp"
#include "passes/passes.hpp"

#include <algorithm>

namespace roller::passes {
namespace {

using namespace ir;

/// The products of one loop advance together, slice by slice, and share the fragments of a common operand.
/// A Contract becomes the Carry of its sum, so its users need no change.
void lowerLoop(Kernel& kernel, std::vector<int>& body, std::vector<int>& beforeLoop) {
    ControlGraph& control = kernel.control;
    std::vector<int> contracts;
    std::erase_if(
        body, [&](int id) { return control[id].kind == Kind::Contract && (contracts.push_back(id), true); });

    std::map<std::pair<int, int>, int> fragments;
    const auto fragmentOf = [&](const Operation& contract, size_t at, int slice) {
        const Product& product = kernel.products[contract.product];
        const Operation& operand = control[contract.operands[at]];
        Layout layout = product.fragments.slice[at];
        const int depth = product.depthAxisOf(at);
        layout.start = {depth, 1, slice * kernel.plan.tile[depth] / product.fragments.slices};
        const auto [entry, isNew] = fragments.try_emplace({contract.operands[at], kernel.addLayout(layout)});
        if (isNew)
            entry->second = body.emplace_back(
                control.add({.kind = Kind::ConvertLayout,
                             .type = operand.type,
                             .operands = {contract.operands[at]},
                             .axes = operand.axes | only(product.outerAxisOf(at)) | only(depth),
                             .tag = operand.tag,
                             .layout = entry->first.second,
                             .path = product.paths[at]}));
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
            if (kernel.control[id].kind == Kind::ForLoop)
                lowerLoop(kernel, kernel.control[id].body, body);
            body.push_back(id);
        }
        kernel.control[parent].body = std::move(body);
    }
}

} // namespace roller::passes
