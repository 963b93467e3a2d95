#include "lib/graph/kernel.hpp"

#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"
#include "lib/integers.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roller::ir {

// Asked first, or clang would meet the comparison of `earlier` while it is still defining the one below.
static_assert(std::three_way_comparable<std::vector<Plan>>);
bool Plan::operator==(const Plan& other) const = default;
std::strong_ordering Plan::operator<=>(const Plan& other) const = default;

int Kernel::addAxis(const std::string& name, Index extent, bool isContracted) {
    const int axis = static_cast<int>(axes.size());
    if (axis + 1 == maxAxes)
        fail<LimitError>("the Command needs {} axes, counting one for each product and reduction, and the "
                         "limit is {}; split it",
                         maxAxes, maxAxes - 1);
    const Index variable = pool().variable(uses::axis, axis, {0, Range::infinity});
    const int dimension = coordinates.addRoot({Role::Axis, name, extent}, variable);
    axes.push_back({name, extent, dimension, isContracted});
    return axis;
}

int Kernel::addLayout(const Layout& layout) {
    const auto position = std::ranges::find(layouts, layout) - layouts.begin();
    if (position == std::ssize(layouts))
        layouts.push_back(layout);
    return static_cast<int>(position);
}

AxisSet Kernel::axesOf(int dimension) const {
    AxisSet found = 0;
    for (int axis = 0; axis < std::ssize(axes); ++axis)
        if (pool().dependsOn(coordinates.valueOf(dimension), coordinates.valueOf(axes[axis].dimension)))
            found |= only(axis);
    return found;
}

AxisSet Kernel::contractedAxes() const {
    AxisSet found = 0;
    for (int axis = 0; axis < std::ssize(axes); ++axis)
        found |= axes[axis].isContracted ? only(axis) : 0;
    return found;
}

AxisSet Kernel::stepAxes() const {
    AxisSet found = 0;
    for (int axis = 0; axis < std::ssize(axes); ++axis)
        found |= axes[axis].steps ? only(axis) : 0;
    return found;
}

std::vector<Guard> Kernel::guardsOf(const Operation& operation) {
    std::vector<Guard> guards;
    for (int dimension : operation.guards)
        if (const auto guard = coordinates.guardOf(dimension))
            guards.push_back(*guard);
    return guards;
}

std::optional<Guard> Kernel::raggedGuardOf(const Operation& operation) {
    if (operation.mayEndTensor != none && coordinates.valueOf(operation.mayEndTensor) == Index{})
        return std::nullopt;
    const Layout& layout = layouts[operation.layout];
    std::vector<Binding> first;
    first.reserve(operation.vector.size());

    for (int position : operation.vector)
        first.push_back({elementDigit(layout, position), {}});
    for (const Guard& guard : guardsOf(operation)) {
        const Index start = pool().substitute(guard.index, first);
        if (start != guard.index && !pool().isMultipleOf(pool().sub(guard.limit, start), 1 << first.size()))
            return guard;
    }
    return std::nullopt;
}

Index Kernel::elementDigit(const Layout& layout, int position) {
    if (position >= uses::elementDigits)
        bug("a thread holds {} elements of one value", layout.elementCount());
    return pool().variable(1U << position, position, {0, layout.elements[position].extent - 1});
}

bool Kernel::hasWholeTiles(int axis) const {
    // An empty parallel axis has no tile, but a loop runs once.
    const Index extent = axes[axis].extent;
    const int tile = split.part == Part::FinalSums ? split.tile[axis] : plan.tile[axis];
    return pool().isMultipleOf(extent, tile) && (!axes[axis].isContracted || pool().rangeOf(extent).min > 0);
}

int Kernel::workgroupSize() const {
    return roundUp(plan.threads, target->waveSize);
}

int Kernel::pointerSlotOf(int tensor) const {
    return tensor == workspaceTag() ? slotCountOf(command) : firstSlotOf(command, tensor);
}

std::string Kernel::nameOf(int tag) const {
    if (tag == workspaceTag())
        return "workspace";
    const Node& node = nodesOf(command)[tag];
    return node.name.empty() ? fmt::format("{}{}", node.kind == NodeKind::Tensor ? "tensor" : "scalar", tag)
                             : node.name;
}

std::string Kernel::toString(Index index) const {
    return pool().toString(index, [&](Index leaf) -> std::string {
        const IndexNode& node = pool()[leaf];
        const auto number = static_cast<int>(node.number);
        switch (node.uses) {
        case uses::argument: break;
        case uses::thread: return "thread";
        case uses::workgroup: return "workgroup";
        case uses::loop: return fmt::format("step{}", number);
        case uses::axis: return axes[number].name;
        case uses::placeholder: return std::string(1, static_cast<char>('x' + number));
        default: return fmt::format("e{}", number);
        }
        if (number == pointerSlotOf(workspaceTag()))
            return nameOf(workspaceTag());
        const std::span<const Node> nodes = nodesOf(command);
        int owner = 0;
        for (int tag = 0; tag < std::ssize(nodes); ++tag)
            if ((nodes[tag].kind == NodeKind::Tensor || nodes[tag].kind == NodeKind::Scalar) &&
                firstSlotOf(command, tag) <= number)
                owner = tag;
        const int field = number - firstSlotOf(command, owner) - 1, rank = nodes[owner].rank();
        return field < 0
                   ? nameOf(owner)
                   : fmt::format("{}.{}{}", nameOf(owner), field < rank ? "size" : "stride", field % rank);
    });
}

std::string Kernel::describe(int id) const {
    const Operation& operation = control[id];
    std::string text(ir::toString(operation.kind));
    if (operation.kind == Kind::Assign || operation.kind == Kind::Reduce ||
        operation.kind == Kind::ReduceInWave)
        text += fmt::format(" {}", roller::toString(operation.arith));
    if (operation.tensor != none)
        text += " " + nameOf(operation.tensor);
    if (operation.buffer != none)
        text += " " + buffers[operation.buffer].name;
    text += operation.isDirect ? " (direct)" : operation.isTransposing ? " (transposing)" : "";
    switch (operation.kind) {
    case Kind::Kernel:
    case Kind::Block:
    case Kind::Barrier:
    case Kind::Assert: return text;
    case Kind::Conditional:
    case Kind::ForLoop: return text + " " + coordinates[operation.dimension].name;
    case Kind::Constant: text += fmt::format(" {}", toDouble(operation.type, operation.bits)); break;
    case Kind::RandomNumber: text += fmt::format(" #{}", operation.bits + 1); break;
    case Kind::Contract: text += " over " + axes[products[operation.product].k].name; break;
    case Kind::Reduce:
        text += " over " + axes[operation.reduced.axis].name;
        text += operation.reduced.to != 0 ? fmt::format(" in blocks of {}", operation.reduced.to) : "";
        break;
    default: break;
    }
    std::vector<std::string_view> names;
    for (int axis : axesIn(operation.axes))
        names.emplace_back(axes[axis].name);
    text += fmt::format(" : {}", roller::toString(operation.type));
    return names.empty() ? text : fmt::format("{}[{}]", text, fmt::join(names, ", "));
}

} // namespace roller::ir
