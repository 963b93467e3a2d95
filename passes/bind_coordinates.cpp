#include "passes/editing.hpp"
#include "passes/passes.hpp"
#include "passes/tile_coordinates.hpp"

namespace roller::passes {
namespace {

using namespace ir;

/// Past the end of a row or column of a product, an operand may hold anything. So a vector may run on there,
/// as long as it stays inside the tensor: that is, wherever another step along the contracted axis follows.
void allowRunningOn(Kernel& kernel, Operation& load) {
    const std::vector<int> contracted = axesIn(load.axes & kernel.contractedAxes());
    for (int axis : contracted)
        if (kernel.axes[axis].isRagged != none && load.guards.empty() && canRunOn(kernel, load, axis))
            load.mayEndTensor = kernel.axes[axis].isRagged;
}

void bind(Kernel& kernel, Operation& operation, TileCoordinates& tiles) {
    CoordinateGraph& coordinates = kernel.coordinates;
    const Index one = kernel.pool().constant(1);
    if (operation.isThreadIndex && kernel.plan.manualAxes != 0 && kernel.axes.size() > 1) {
        operation.dimension = coordinates.affine(
            {Role::TensorIndex, "flat thread"},
            {{{kernel.workgroup, kernel.pool().constant(kernel.plan.threads)}, {kernel.thread, one}}});
        return;
    }

    // An index may be past the end, since nothing keeps the result. A Bool Coordinate without guards asks for
    // those.
    const bool isGuarded =
        operation.kind != Kind::Coordinate || (operation.type == DataType::Bool && operation.guards.empty());
    CoordinateGraph::Rebinding rebinding;
    std::vector<int> guards =
        operation.kind == Kind::Coordinate ? std::vector<int>{} : tiles.idleGuardsOf(operation.layout);
    for (int number : axesIn(operation.axes)) {
        Axis& axis = kernel.axes[number];
        int index = axis.start;
        if (kernel.plan.tile[number] > 1)
            index = coordinates.affine({Role::TensorIndex, axis.name},
                                       {{{axis.start, one}, {tiles.indexOf(operation.layout, number), one}}});
        if (isGuarded && !kernel.hasWholeTiles(number)) {
            index = coordinates.guard(index, axis.extent,
                                      axis.isRagged == none ? std::nullopt : std::optional(axis.isRagged));
            axis.guards.push_back(guards.emplace_back(index));
        }
        rebinding[axis.dimension] = index;
    }
    if (operation.kind == Kind::Load)
        allowRunningOn(kernel, operation);
    rebind(kernel, operation, rebinding);
    operation.guards.insert(operation.guards.end(), guards.begin(), guards.end());
}

} // namespace

void bindCoordinates(Kernel& kernel) {
    TileCoordinates tiles(kernel);
    for (int id : kernel.control.operations())
        if (Operation& operation = kernel.control[id];
            operation.kind == Kind::Load || operation.kind == Kind::Coordinate || operation.isOutput())
            bind(kernel, operation, tiles);
}

} // namespace roller::passes
