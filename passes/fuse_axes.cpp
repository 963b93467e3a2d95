// An outer and an inner axis fuse if, in every address and coordinate, a step along the outer is worth the
// whole inner. Then (outer, inner) and (0, outer * extent + inner) give the same values, so the inner axis
// can simply run on, and the outer one be dropped.
#include "passes/editing.hpp"
#include "passes/passes.hpp"

#include "lib/translate/extents.hpp"

#include <algorithm>

namespace roller::passes {
namespace {

using namespace ir;

/// Each stride that the class knows to be dense, in terms of the next smaller one.
std::vector<Binding> denseStrides(Kernel& kernel) {
    IndexPool& pool = kernel.pool();
    std::vector<Binding> bindings;
    for (const auto& [tensor, axes] : kernel.tensorAxes) {
        if (tensor == kernel.workspaceTag())
            continue;
        const int strides = firstSlotOf(kernel.command, tensor) + 1 + static_cast<int>(axes.size());
        for (int own = 0; own < std::ssize(axes); ++own) {
            const int inner = kernel.arguments[strides + own].denseOver;
            if (inner < 0 || axes[inner] == none)
                continue;
            Index stride = argumentIn(kernel.arguments, strides + own, pool);
            while (pool[stride].termCount > 0)
                stride = pool.operand(stride, 0);
            bindings.push_back({stride, pool.mul(argumentIn(kernel.arguments, strides + inner, pool),
                                                 kernel.axes[axes[inner]].extent)});
        }
    }
    return bindings;
}

bool canFuse(Kernel& kernel, std::span<const Index> values, const Axis& outer, const Axis& inner) {
    IndexPool& pool = kernel.pool();
    if (pool.is(outer.extent, 1) || pool.is(inner.extent, 1))
        return false;
    return std::ranges::all_of(values, [&](Index value) {
        const auto big = pool.slope(value, kernel.coordinates.valueOf(outer.dimension));
        const auto small = pool.slope(value, kernel.coordinates.valueOf(inner.dimension));
        return big && small && *big == pool.mul(*small, inner.extent);
    });
}

void fuse(Kernel& kernel, int outerAxis, Axis& inner) {
    CoordinateGraph& coordinates = kernel.coordinates;
    Axis& outer = kernel.axes[outerAxis];
    inner.extent = kernel.pool().mul(inner.extent, outer.extent);
    inner.name = outer.name + inner.name;
    outer.extent = kernel.pool().constant(1);

    const int longer =
        coordinates.addRoot({Role::Axis, inner.name, inner.extent}, coordinates.valueOf(inner.dimension));
    CoordinateGraph::Rebinding rebinding{{inner.dimension, longer},
                                         {outer.dimension, coordinates.addRoot({Role::Digit, "0"}, {})}};
    inner.dimension = longer;
    for (int id : kernel.control.operations()) {
        rebind(kernel, kernel.control[id], rebinding);
        kernel.control[id].axes &= ~only(outerAxis);
    }
}

} // namespace

void fuseAxes(Kernel& kernel) {
    if (kernel.contractedAxes() != 0 || kernel.axes.size() < 2 ||
        !kernel.control.operations(Kind::Reduce).empty())
        return;
    const std::vector<Binding> dense = denseStrides(kernel);
    std::vector<Index> values;
    for (int id : kernel.control.operations()) {
        const Operation& operation = kernel.control[id];
        // Such a guard means that tensors differ in size, and then no extent is every tensor's own.
        if (std::ranges::any_of(operation.guards, [&](int guard) { return kernel.axesOf(guard) != 0; }))
            return;
        if (operation.dimension == none)
            continue;
        values.push_back(kernel.coordinates.valueOf(operation.dimension));
        for (size_t step = 1; step < kernel.axes.size(); ++step)
            values.back() = kernel.pool().substitute(values.back(), dense);
    }

    const int count = static_cast<int>(kernel.axes.size());
    for (int round = 1; round < count; ++round)
        for (int inner = 0; inner < count; ++inner)
            for (int outer = 0; outer < count; ++outer)
                if (outer != inner && canFuse(kernel, values, kernel.axes[outer], kernel.axes[inner]))
                    fuse(kernel, outer, kernel.axes[inner]);
}

} // namespace roller::passes
