// Loads and stores, of tensors and of the workspace's arrays, which are dense and lie one after another.
#include "lib/translate/translator.hpp"

#include <algorithm>

namespace roller::ir {
namespace {

constexpr int arrayAlignment = 256;

DataType storedType(DataType type) {
    return type == DataType::Bool ? DataType::UInt8 : type;
}

} // namespace

std::vector<Index> Translator::sizesOf(const WorkspaceArray& array) {
    const Node& node = nodes_[array.tag];
    std::vector<Index> sizes = extents_[array.tag];
    if (array.part != 0)
        sizes[node.axis] = pool_.ceilDiv(extents_[node.operands[0]][node.axis], array.part);
    return sizes;
}

void Translator::layOutWorkspace() {
    for (const WorkspaceArray& array : staging_.arrays()) {
        Index bits = pool_.constant(bitsOf(storedType(nodes_[array.tag].type)));
        for (Index size : sizesOf(array))
            bits = pool_.mul(bits, size);
        offsets_.push_back(kernel_.stagedBytes);
        kernel_.stagedBytes = pool_.add(kernel_.stagedBytes,
                                        pool_.mul(pool_.ceilDiv(bits, 8 * arrayAlignment), arrayAlignment));
    }
}

Translator::Memory Translator::memoryOf(int tensor) {
    Memory memory{tensor, extents_[tensor]};
    const int rank = nodes_[tensor].rank();
    for (int own = 0; own < rank; ++own)
        memory.strides.push_back(
            argumentIn(kernel_.arguments, firstSlotOf(kernel_.command, tensor) + 1 + rank + own, pool_));
    return memory;
}

Translator::Memory Translator::memoryOf(const WorkspaceArray& array) {
    const Index bits = pool_.mul(offsets_[&array - staging_.arrays().data()], 8);
    Memory memory{kernel_.workspaceTag(),
                  sizesOf(array),
                  {},
                  pool_.div(bits, bitsOf(storedType(nodes_[array.tag].type)))};
    Index stride = pool_.constant(1);
    for (size_t at = memory.sizes.size(); at-- > 0; stride = pool_.mul(stride, memory.sizes[at]))
        memory.strides.insert(memory.strides.begin(), pool_.is(memory.sizes[at], 1) ? Index{} : stride);
    return memory;
}

void Translator::setAddress(Operation& access, const Memory& memory, const Position& position) {
    access.tensor = memory.tensor;
    std::vector<CoordinateGraph::Weighted> inputs;
    std::vector<int> axes;
    const bool feedsNoProduct = (axesOf(position) & ~outputAxes_) == 0;
    for (size_t own = 0; own < position.size(); ++own) {
        const Index size = memory.sizes[own], counts = isNotOne(size, pool_);
        const int index = position[own], axis = soleAxisOf(index);
        axes.push_back(axis != none && kernel_.axes[axis].dimension == index ? axis : none);
        if (access.kind == Kind::Store) {
            inputs.push_back({index, memory.strides[own]});
            continue;
        }
        // The output may have size 1 too, and overwrite this tensor. Threads past its end must not read.
        if (counts == Index{} && axes.back() != none && feedsNoProduct &&
            pool_.rangeOf(kernel_.axes[axis].extent).min <= 1)
            access.axes |= only(axis);
        // Where the outputs differ in size, an axis's extent may be more than this tensor has.
        if (counts != Index{} && (kernel_.axesOf(index) & views_.unevenAxes) != 0)
            access.guards.push_back(coordinates_.guard(views_.settled(index, size), size));
        inputs.push_back({index, pool_.mul(memory.strides[own], counts)});
    }
    access.dimension = coordinates_.affine({Role::Address, kernel_.nameOf(memory.tensor) + " address"},
                                           inputs, memory.offset);
    kernel_.tensorAxes.emplace(memory.tensor,
                               memory.tensor == kernel_.workspaceTag() ? std::vector<int>{} : axes);
}

int Translator::load(Operation operation, const Memory& memory, const Position& position, int gate) {
    const DataType type = operation.type;
    const Operation zero{.kind = Kind::Constant, .type = type, .tag = operation.tag};
    setAddress(operation, memory, position);
    if (std::ranges::count(memory.sizes, Index{}) > 0)
        return emit(zero);
    std::ranges::copy(views_.guardsBehind(position), std::back_inserter(operation.guards));
    if (gate != none) {
        const int slot = firstSlotOf(kernel_.command, gate);
        if (kernel_.arguments[slot].max == 0)
            return emit(zero);
        if (kernel_.arguments[slot].min == 0) {
            const Index isOpen = pool_.anyBits(pool_.argument(slot), gateBits(nodes_[gate].type));
            const int isClosed = coordinates_.expression({Role::Condition, kernel_.nameOf(gate) + " is zero"},
                                                         {}, pool_.sub(pool_.constant(1), isOpen));
            operation.guards.push_back(coordinates_.guard(isClosed, pool_.constant(1)));
        }
    }
    operation.kind = Kind::Load;
    operation.type = storedType(type);
    const int id = emit(std::move(operation));
    return storedType(type) == type ? id : convert(id, type);
}

/// An output runs over every axis, and is guarded where it has fewer elements than that.
int Translator::output(const Output& output, int value) {
    const Node& node = nodes_[output.tag];
    Operation operation{.kind = node.kind == NodeKind::Assert ? Kind::Assert : Kind::Store,
                        .type = kernel_.control[value].type,
                        .operands = {value},
                        .axes = outputAxes_,
                        .tag = output.tag,
                        .guards = output.guards};
    if (operation.kind == Kind::Store) {
        setAddress(operation, output.array != nullptr ? memoryOf(*output.array) : memoryOf(node.operands[1]),
                   output.use.position);
        if (operation.type != storedType(operation.type))
            operation.operands[0] = convert(value, operation.type = storedType(operation.type));
    }
    return emit(std::move(operation));
}

/// The index is part of the address, which fetches it from memory. So indices that are computed come from an
/// earlier stage.
void Translator::expandGather(int tag, const Use& use, Visit& visit) {
    const Node& node = nodes_[tag];
    int source = node.operands[1];
    Position position = use.position;
    const auto first = position.begin() + node.axis, last = first + nodes_[source].rank();
    Position inputs(first, last);
    for (;
         arrayFor(source) == nullptr && Views::isView(nodes_[source]) && nodes_[source].kind != NodeKind::Pad;
         source = nodes_[source].operands[0])
        inputs = views_.inOperand(source, std::move(inputs));
    const WorkspaceArray* array = arrayFor(source);
    if (array == nullptr && (nodes_[source].kind != NodeKind::Load || nodes_[source].operands.size() > 1))
        return stageEarlier(nodes_[source].rank() == 0 ? node.operands[1] : source);

    const Memory memory = array != nullptr ? memoryOf(*array) : memoryOf(nodes_[source].operands[0]);
    Index elements = memory.offset, isInside = pool_.constant(1);
    for (int own = 0; own < std::ssize(inputs); ++own) {
        inputs[own] = views_.notNegative(views_.settled(inputs[own], memory.sizes[own]));
        elements = pool_.add(elements, pool_.mul(coordinates_.placeholder(own), memory.strides[own]));
        isInside = pool_.mul(isInside, pool_.less(coordinates_.placeholder(own), memory.sizes[own]));
    }
    const DataType type = nodes_[source].type;
    const Index size = extents_[node.operands[0]][node.axis];
    const Index address = pool_.add(pool_.argument(kernel_.pointerSlotOf(memory.tensor)),
                                    pool_.mul(elements, bitsOf(type) / 8));
    const int fetched = coordinates_.expression(
        {Role::TensorIndex, kernel_.nameOf(memory.tensor) + " fetched"}, inputs,
        pool_.fetch(address, isInside, size, isSigned(type) ? -bitsOf(type) : bitsOf(type)));
    kernel_.tensorAxes.emplace(memory.tensor, std::vector<int>(array != nullptr ? 0 : inputs.size(), none));
    visit.guards = {coordinates_.guard(fetched, size)};
    position.insert(position.erase(first, last), visit.guards[0]);
    want(visit, node.operands[0], {std::move(position)});
}

} // namespace roller::ir
