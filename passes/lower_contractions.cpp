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

/// Appends the multiplies that add each contraction to its sum, and returns the last of each. The products
/// advance together, slice by slice, and share the fragments of a common operand.
std::vector<int> multiply(Kernel& kernel, const std::vector<int>& contracts, std::vector<int> sums,
                          std::vector<int>& body) {
    ControlGraph& control = kernel.control;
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
                             .isInPlace = product.fragments.instruction->readsLds &&
                                          product.paths[at].memory != MemoryType::VGPR}));
        return entry->second;
    };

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

    return sums;
}

int zeroLike(Kernel& kernel, const Operation& sum) {
    return kernel.control.add(
        {.kind = Kind::Constant, .type = sum.type, .tag = sum.tag, .layout = kernel.addLayout({})});
}

/// A contraction whose depth is one tile needs no loop. If its only use is to be added to another
/// value, it starts from that, in the place of the addition.
void lowerHeld(Kernel& kernel, std::vector<int>& body) {
    ControlGraph& control = kernel.control;
    const auto isHeld = [&](int id) {
        return control[id].kind == Kind::Contract &&
               kernel.axes[kernel.products[control[id].product].k].isHeld;
    };
    if (std::ranges::none_of(body, isHeld))
        return;
    std::map<int, std::vector<int>> users;
    for (int id : control.operations())
        for (int operand : control[id].operands)
            users[operand].push_back(id);
    std::map<int, std::pair<int, int>> joined; // by addition: the contraction and the addend
    std::vector<int> lowered;
    const auto lower = [&](int id, int contract, int first) {
        if (first == none)
            first = lowered.emplace_back(zeroLike(kernel, control[contract]));
        if (control[first].layout != control[contract].layout)
            first = lowered.emplace_back(control.add({.kind = Kind::ConvertLayout,
                                                      .type = control[first].type,
                                                      .operands = {first},
                                                      .axes = control[contract].axes,
                                                      .tag = control[contract].tag,
                                                      .layout = control[contract].layout}));
        control[id] = control[multiply(kernel, {contract}, {first}, lowered)[0]];
        lowered.back() = id;
    };
    for (int id : body) {
        const Operation& user = control[users[id].empty() ? id : users[id][0]];
        if (joined.contains(id))
            lower(id, joined[id].first, joined[id].second);
        else if (!isHeld(id))
            lowered.push_back(id);
        else if (users[id].size() != 1 || user.kind != Kind::Assign || user.arith != Arith::Add ||
                 user.layout != control[id].layout || std::ranges::count(body, users[id][0]) == 0 ||
                 !joined.try_emplace(users[id][0], id, user.operands[user.operands[0] == id ? 1 : 0]).second)
            lower(id, id, none);
    }
    body = std::move(lowered);
}

/// A Contract becomes the Carry of its sum, so its users need no change.
void lowerLoop(Kernel& kernel, std::vector<int>& body, std::vector<int>& beforeLoop,
               std::vector<int>& afterLoop) {
    ControlGraph& control = kernel.control;
    std::vector<int> contracts;
    std::erase_if(
        body, [&](int id) { return control[id].kind == Kind::Contract && (contracts.push_back(id), true); });
    for (int& contract : contracts)
        contract = addWaveSums(kernel, contract, afterLoop);
    const std::vector<int> sums = multiply(kernel, contracts, contracts, body);
    for (size_t at = 0; at < contracts.size(); ++at) {
        Operation& carry = control[contracts[at]];
        beforeLoop.push_back(zeroLike(kernel, carry));
        carry.kind = Kind::Carry;
        carry.operands = {beforeLoop.back(), sums[at]};
        carry.vector = control[sums[at]].vector;
    }
    body.insert(body.begin(), contracts.begin(), contracts.end());
}

} // namespace

void lowerContractions(Kernel& kernel) {
    for (int parent : parentsIn(kernel))
        lowerHeld(kernel, kernel.control[parent].body);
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
