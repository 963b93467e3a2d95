#include "passes/editing.hpp"

#include <algorithm>
#include <ranges>

namespace roller::passes {

using namespace ir;

namespace {

bool runsAlong(const IndexPool& pool, Index address, Index axis) {
    return std::ranges::any_of(pool.termsOf(address), [&](const Term& term) {
        const IndexKind kind = pool[term.atom].kind;
        const bool follows = kind == IndexKind::Mod || kind == IndexKind::Bounded || kind == IndexKind::Max;
        return term.weight == 1 &&
               (term.atom == axis ||
                (follows && runsAlong(pool, pool.operand(term.atom, kind == IndexKind::Max ? 1 : 0), axis)));
    });
}

} // namespace

std::optional<Index> strideAlong(Kernel& kernel, const Operation& access, int axis) {
    const CoordinateGraph& coordinates = kernel.coordinates;
    return kernel.pool().slope(coordinates.valueOf(access.dimension),
                               coordinates.valueOf(kernel.axes[axis].dimension));
}

bool hasUnitStride(Kernel& kernel, const Operation& access, int axis) {
    if (const auto stride = strideAlong(kernel, access, axis))
        return kernel.pool().is(*stride, 1);
    return runsAlong(kernel.pool(), kernel.coordinates.valueOf(access.dimension),
                     kernel.coordinates.valueOf(kernel.axes[axis].dimension));
}

int64_t evenRunAlong(Kernel& kernel, const Operation& access, int axis) {
    const IndexPool& pool = kernel.pool();
    const Index index = kernel.coordinates.valueOf(kernel.axes[axis].dimension);
    if (strideAlong(kernel, access, axis))
        return Range::infinity;
    int64_t run = 0;
    for (std::vector open{kernel.coordinates.valueOf(access.dimension)}; !open.empty();) {
        const Index part = open.back();
        open.pop_back();
        if (pool[part].kind == IndexKind::Mod && pool.operand(part, 0) == index) {
            const int64_t radix = pool.valueOf(pool.operand(part, 1)).value_or(1);
            run = std::max(run, radix & -radix);
        } else if (pool[part].kind == IndexKind::Sum || pool[part].kind == IndexKind::Product) {
            for (int at = 0; at < pool[part].termCount; ++at)
                open.push_back(pool.operand(part, at));
        }
    }
    return run;
}

int replacementOf(int operation, const Replacements& replacements) {
    const auto found = replacements.find(operation);
    return found == replacements.end() ? operation : found->second;
}

void replaceUses(Kernel& kernel, const Replacements& replacements) {
    if (replacements.empty())
        return;
    for (int id : kernel.control.operations())
        for (int& operand : kernel.control[id].operands)
            if (const int replacement = replacementOf(operand, replacements); replacement != id)
                operand = replacement;
}

void rebind(Kernel& kernel, Operation& operation, CoordinateGraph::Rebinding& rebinding) {
    for (int* dimension : {&operation.dimension, &operation.mayEndTensor})
        if (*dimension != none)
            *dimension = kernel.coordinates.rebind(*dimension, rebinding);
    for (int& guard : operation.guards)
        guard = kernel.coordinates.rebind(guard, rebinding);
}

int clone(Kernel& kernel, int original, Replacements& replacements) {
    Operation copy = kernel.control[original];
    for (int& operand : copy.operands)
        operand = replacementOf(operand, replacements);
    return replacements[original] = kernel.control.add(std::move(copy));
}

std::vector<int> parentsIn(const Kernel& kernel) {
    std::vector<int> parents = kernel.control.operations();
    std::erase_if(parents, [&](int id) { return kernel.control[id].body.empty(); });
    parents.push_back(ControlGraph::root);
    return parents;
}

int contiguousAxisOf(Kernel& kernel, const Operation& access) {
    if (access.tensor == none)
        return none;
    std::vector<int> axes = axesIn(kernel.axesOf(access.dimension));
    std::erase_if(axes, [&](int axis) { return kernel.pool().is(kernel.axes[axis].extent, 1); });
    for (int axis : axes)
        if (hasUnitStride(kernel, access, axis))
            return axis;
    for (int axis : std::views::reverse(kernel.tensorAxes.at(access.tensor)))
        if (std::ranges::count(axes, axis) > 0)
            return axis;
    return axes.empty() ? none : axes.back();
}

bool isTransposing(Kernel& kernel, const Operation& load, int axis) {
    if (load.kind != Kind::Load || !has(load.axes, axis) || bitsOf(load.type) < 8)
        return false;
    const int own = contiguousAxisOf(kernel, load);
    return own != none && own != axis && hasUnitStride(kernel, load, own);
}

bool canRunOn(Kernel& kernel, const Operation& load, int axis) {
    if (!isTransposing(kernel, load, axis))
        return false;
    IndexPool& pool = kernel.pool();
    const auto slope = strideAlong(kernel, load, axis);
    const int vector = kernel.target->accessBits / bitsOf(load.type);
    return slope && pool.rangeOf(*slope).min >= longestVector &&
           !pool.isMultipleOf(kernel.axes[contiguousAxisOf(kernel, load)].extent, vector);
}

std::vector<int> anchorsOf(Kernel& kernel) {
    const ControlGraph& control = kernel.control;
    std::vector<int> anchors(control.idCount(), none);
    std::vector<int64_t> ranks(control.idCount());
    // A Carry's next value comes after it, and so takes a second sweep.
    std::vector<int> order = control.operations();
    if (kernel.stepAxes() != 0)
        std::ranges::copy(control.operations(), std::back_inserter(order));
    for (int id : order) {
        const Operation& operation = control[id];
        if (operation.kind == Kind::Reduce && operation.reduced.to == 0)
            continue;
        for (int operand : operation.operands)
            if (ranks[operand] > ranks[id])
                std::tie(ranks[id], anchors[id]) = std::pair(ranks[operand], anchors[operand]);
        if (operation.kind != Kind::Contract && operation.kind != Kind::Load)
            continue;
        anchors[id] = id;
        ranks[id] = operation.kind == Kind::Contract ? INT64_MAX : bitsOf(operation.type);
        for (int axis : axesIn(operation.kind == Kind::Load ? kernel.axesOf(operation.dimension) : 0))
            if (strideAlong(kernel, operation, axis) || hasUnitStride(kernel, operation, axis))
                ranks[id] *= kernel.plan.tile[axis];
    }
    return anchors;
}

const Operation& mainOutputOf(const Kernel& kernel) {
    std::vector<int> outputs = kernel.control.operations();
    std::erase_if(outputs, [&](int id) { return !kernel.control[id].isOutput(); });
    return kernel.control[std::ranges::min(outputs, {}, [&](int id) {
        return std::pair(kernel.control[id].kind != Kind::Store, kernel.control[id].guards.size());
    })];
}

const Operation& leadingAccessOf(const Kernel& kernel, bool mayBeSummed) {
    const Operation* leading = &mainOutputOf(kernel);
    const auto bulkOf = [&](const Operation& access) {
        double bulk = 1;
        for (int axis : axesIn(access.axes))
            bulk *= static_cast<double>(
                std::clamp<int64_t>(kernel.pool().rangeOf(kernel.axes[axis].extent).max, 1, 1 << 30));
        return access.isOutput() && !access.guards.empty() ? bulk / 2 : bulk;
    };
    if (!kernel.control.operations(Kind::Reduce).empty())
        for (int id : kernel.control.operations(Kind::Load))
            if (const Operation& load = kernel.control[id];
                (mayBeSummed || (load.axes & kernel.contractedAxes()) == 0) &&
                bulkOf(load) > bulkOf(*leading))
                leading = &load;
    return *leading;
}

int narrowestBits(const Kernel& kernel, Kind kind, int axis) {
    int bits = 64;
    for (int id : kernel.control.operations(kind))
        if (has(kernel.control[id].axes, axis))
            bits = std::min(bits, bitsOf(kernel.control[id].type));
    return bits;
}

int runBits(const Kernel& kernel, int axis) {
    // A row that a tile holds has too few long runs to share out evenly.
    const int loaded = narrowestBits(kernel, Kind::Load, axis),
              stored = narrowestBits(kernel, Kind::Store, axis);
    return std::min(loaded, axis != none && kernel.axes[axis].isHeld ? std::max(stored, 8) : stored);
}

bool isMostlyRandom(const Kernel& kernel) {
    return kernel.products.empty() &&
           std::ranges::any_of(kernel.control.operations(Kind::Assign),
                               [&](int id) { return kernel.control[id].arith == Arith::Philox; });
}

} // namespace roller::passes
