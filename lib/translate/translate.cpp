// The two sweeps, and the operations that need no more than them.
#include "lib/translate/translate.hpp"

#include "lib/fail.hpp"
#include "lib/translate/translator.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace roller::ir {

Translator::Translator(Kernel& kernel, const Staging& staging)
    : kernel_(kernel), staging_(staging), coordinates_(kernel.coordinates), pool_(kernel.pool()),
      nodes_(nodesOf(kernel.command)), extents_(extentsOf(kernel.command, kernel.arguments, pool_)),
      views_(kernel, extents_), ancestries_(nodes_.size()), uses_(nodes_.size()) {}

const WorkspaceArray* Translator::arrayFor(int tag, bool isParts) const {
    return staging_.find(tag, isParts, kernel_.stage.number);
}

/// A loop's results all come after all of its work, which may have later tags; so this repeats until the
/// loops' heights stay.
void Translator::traceAncestries() {
    for (bool hasGrown = true; std::exchange(hasGrown, false);)
        for (int tag = 0; tag < std::ssize(nodes_); ++tag) {
            const Node& node = nodes_[tag];
            Ancestry& own = ancestries_[tag];
            if (node.kind == NodeKind::Loop)
                continue;
            own = {.readsInputs = node.kind == NodeKind::Load, .isLoaded = node.kind == NodeKind::Load};
            for (int operand :
                 arrayFor(tag, true) != nullptr ? std::span<const int>() : valueOperandsOf(node)) {
                const Ancestry& earlier = ancestries_[operand];
                own = {std::max(own.height, earlier.height), own.hasProduct || earlier.hasProduct,
                       own.readsInputs || earlier.readsInputs, own.isLoaded || earlier.isLoaded};
            }
            own.height += node.kind == NodeKind::Contract || node.kind == NodeKind::Reduce ? 1 : 0;
            own.hasProduct = own.hasProduct || node.kind == NodeKind::Contract;
            own.isLoaded = own.isLoaded && node.kind != NodeKind::Reduce;
            if (node.kind == NodeKind::LoopResult) {
                resultsOf_[node.operands[0]] = tag;
                Ancestry& loop = ancestries_[nodes_[node.operands[0]].operands[1]];
                hasGrown = hasGrown || own.height >= loop.height || (own.hasProduct && !loop.hasProduct);
                own.height = loop.height = std::max(loop.height, own.height + 1);
                own.hasProduct = loop.hasProduct = loop.hasProduct || own.hasProduct;
            }
            if (arrayFor(tag) != nullptr)
                own = {.isLoaded = true};
        }
}

int Translator::findUses() {
    traceAncestries();
    layOutWorkspace();
    addOutputAxes();
    size_t count = 0;
    for (int tag = static_cast<int>(nodes_.size()) - 1; tag >= 0 && staged_ == none; --tag) {
        const size_t before = count;
        for (auto& [use, visit] : uses_[tag])
            if (!std::exchange(visit.isExpanded, true)) {
                expand(tag, use, visit);
                ++count;
            }
        if (count > maxOperations)
            fail<LimitError>("the Command needs more than {} operations; split it", maxOperations);
        // A Carry wants its next value, which comes later.
        if (nodes_[tag].kind == NodeKind::Carry && count > before)
            tag = resultsOf_.at(tag);
    }
    checkHeldAxes();
    return staged_;
}

void Translator::want(Visit& user, int tag, Use use) {
    if (nodes_[tag].kind == NodeKind::Carry)
        use.position = carriedAt(tag, std::move(use.position));
    user.operands.push_back(&uses_[tag][std::move(use)]);
}

/// `use` is where node `tag` needs its operand, whose axes are the last of those.
void Translator::wantTrailing(Visit& user, int tag, const Use& use, int operand) {
    Use trailing{{use.position.end() - nodes_[operand].rank(), use.position.end()}};
    if (nodes_[operand].perElement || (nodes_[tag].kind == NodeKind::Draw && nodes_[tag].perElement))
        trailing.element = elementNumber(tag, use);
    want(user, operand, std::move(trailing));
}

void Translator::expand(int tag, const Use& use, Visit& visit) {
    const Node& node = nodes_[tag];
    if (arrayFor(tag) != nullptr)
        return;
    switch (node.kind) {
    case NodeKind::Contract: return expandContract(tag, use, visit);
    case NodeKind::Reduce: return expandReduce(tag, use, visit);
    case NodeKind::Gather: return expandGather(tag, use, visit);
    case NodeKind::LoopResult: return expandLoopResult(tag, use, visit);
    case NodeKind::Carry:
        wantTrailing(visit, tag, use, node.operands[0]);
        return wantTrailing(visit, tag, use, nodes_[resultsOf_.at(tag)].operands[1]);
    default: break;
    }
    if (!Views::isView(node) || node.kind == NodeKind::Broadcast) {
        for (int operand : valueOperandsOf(node))
            wantTrailing(visit, tag, use, operand);
        return;
    }
    Use moved{views_.inOperand(tag, use.position)};
    if (node.kind == NodeKind::Pad)
        visit.guards = views_.guardsBehind({moved.position[node.axis]});
    if (nodes_[node.operands[0]].perElement)
        moved.element = elementNumber(tag, use);
    want(visit, node.operands[0], std::move(moved));
}

/// Not counting the steps of a loop; `none` if there are more or fewer.
int Translator::soleAxisOf(int dimension) const {
    const AxisSet axes = kernel_.axesOf(dimension) & ~kernel_.stepAxes();
    return std::has_single_bit(axes) ? std::countr_zero(axes) : none;
}

AxisSet Translator::axesOf(const Position& position) const {
    AxisSet axes = 0;
    for (int dimension : position)
        axes |= kernel_.axesOf(dimension);
    return axes;
}

int Translator::elementNumber(int tag, const Use& use) {
    if (nodes_[tag].rank() == 0 && use.element != none)
        return use.element;
    std::vector<CoordinateGraph::Weighted> inputs;
    Index weight = pool_.constant(1);
    for (int axis = nodes_[tag].rank() - 1; axis >= 0; --axis) {
        inputs.push_back({views_.notNegative(use.position[axis]),
                          pool_.mul(weight, isNotOne(extents_[tag][axis], pool_))});
        weight = pool_.mul(weight, extents_[tag][axis]);
    }
    return coordinates_.affine({Role::TensorIndex, "element number"}, inputs);
}

void Translator::makeOperations() {
    for (int tag = 0; tag < std::ssize(nodes_); ++tag) {
        for (auto& [use, visit] : uses_[tag])
            visit.operation = translate(tag, use, visit);
        if (nodes_[tag].kind == NodeKind::LoopResult)
            closeCarries(tag);
        for (const Output& one : std::ranges::equal_range(outputs_, tag, {}, &Output::tag))
            output(one, uses_[tag].at(one.use).operation);
    }
}

int Translator::emit(Operation operation) {
    for (int operand : operation.operands)
        operation.axes |= kernel_.control[operand].axes;
    if (operation.dimension != none)
        operation.axes |= kernel_.axesOf(operation.dimension);
    operation.axes |= axesOf(operation.guards);
    const int id = kernel_.control.add(std::move(operation));
    kernel_.control[ControlGraph::root].body.push_back(id);
    return id;
}

int Translator::convert(int value, DataType type) {
    return emit({.kind = Kind::Assign,
                 .type = type,
                 .operands = {value},
                 .tag = kernel_.control[value].tag,
                 .arith = Arith::Convert});
}

/// Without guards, wherever the index is inside `axes`.
int Translator::whereHolds(const std::vector<int>& guards, AxisSet axes, int value, int otherwise) {
    const int tag = kernel_.control[value].tag;
    return emit({.kind = Kind::Assign,
                 .type = kernel_.control[value].type,
                 .operands = {emit({.kind = Kind::Coordinate, .axes = axes, .tag = tag, .guards = guards}),
                              value, otherwise},
                 .tag = tag,
                 .arith = Arith::Select});
}

int Translator::zeroOutside(const std::vector<int>& guards, int value) {
    Operation& source = kernel_.control[value];
    const auto isTested = [&](int guard) { return std::ranges::count(source.guards, guard) > 0; };
    if (guards.empty())
        return value;
    // Zeros are the same bits in both types, and a sum of the same values then shares the selection.
    if (source.kind == Kind::Assign && source.arith == Arith::Convert && isSigned(source.type) &&
        kernel_.control[source.operands[0]].type == DataType::Float)
        return convert(zeroOutside(guards, source.operands[0]), source.type);
    if (source.kind != Kind::Load || !std::ranges::all_of(guards, isTested))
        return whereHolds(guards, 0, value,
                          emit({.kind = Kind::Constant, .type = source.type, .tag = source.tag}));
    source.givesZeros = true;
    return value;
}

int Translator::generator(Operation operation, const Node& node, const Use& use) {
    operation.kind = Kind::SeedPRNG;
    operation.bits = static_cast<uint64_t>(node.generator);
    operation.type = nodes_[node.operands[0]].type;
    if (node.generator != GeneratorKind::Lfsr)
        operation.operands.push_back(emit({.kind = Kind::Coordinate,
                                           .type = operation.type,
                                           .tag = operation.tag,
                                           .dimension = use.element,
                                           .isThreadIndex = operation.type == DataType::UInt32}));
    return emit(std::move(operation));
}

int Translator::translate(int tag, const Use& use, const Visit& visit) {
    const Node& node = nodes_[tag];
    Operation operation{.type = node.type, .tag = tag, .arith = node.op};
    if (const WorkspaceArray* array = arrayFor(tag))
        return load(std::move(operation), memoryOf(*array), use.position);
    for (const Visit* operand : visit.operands)
        operation.operands.push_back(operand->operation);
    if (Views::isView(node) || node.kind == NodeKind::Gather)
        return zeroOutside(visit.guards, operation.operands[0]);

    switch (node.kind) {
    case NodeKind::Store:
    case NodeKind::Assert: return operation.operands[0];
    case NodeKind::Load:
        return load(std::move(operation), memoryOf(node.operands[0]), use.position,
                    node.operands.size() > 1 ? node.operands[1] : none);
    case NodeKind::Contract: return contract(std::move(operation), visit);
    case NodeKind::Reduce: return reduce(std::move(operation), visit);
    case NodeKind::Carry: return carry(std::move(operation), use);
    case NodeKind::Generator: return generator(std::move(operation), node, use);
    case NodeKind::LoopResult: {
        operation.kind = Kind::ConvertLayout;
        const int id = emit(std::move(operation));
        kernel_.control[id].axes &= ~kernel_.stepAxes();
        return id;
    }
    case NodeKind::ThreadIndex:
        operation.kind = Kind::Coordinate;
        operation.dimension = use.element;
        operation.isThreadIndex = true;
        break;
    case NodeKind::Constant:
        operation.kind = Kind::Constant;
        operation.bits = node.bits;
        break;
    case NodeKind::LoadScalar:
        operation.kind = Kind::LoadScalar;
        operation.tensor = node.operands[0];
        break;
    case NodeKind::Coordinate:
    case NodeKind::Size:
        operation.kind = Kind::Coordinate;
        operation.dimension = dimensionOf(tag, use.position);
        break;
    case NodeKind::Draw:
        operation.kind = Kind::RandomNumber;
        operation.bits = node.ordinal;
        break;
    case NodeKind::Arith: operation.kind = Kind::Assign; break;
    default: bug("{} is used as a value", describe(nodes_, tag));
    }
    return emit(std::move(operation));
}

/// Each stage may ask for earlier ones, so all are swept, from the last, until none does.
Kernel translate(const Command& command, const ArgumentClass& arguments, Stage stage) {
    requireClosedLoops(command);
    Staging staging(command, arguments, stage.rowLimit);
    std::optional<Kernel> wanted;
    for (int number = staging.stageCount() - 1; number >= 0; --number) {
        const int count = staging.stageCount();
        Kernel kernel{.command = command, .arguments = arguments, .stage = {number, stage.rowLimit, count}};
        Translator translator(kernel, staging);
        if (const int tag = translator.findUses(); tag != none) {
            staging.add(tag);
            number = staging.stageCount();
        } else if (number == (stage.number == Stage::last ? count - 1 : stage.number)) {
            translator.makeOperations();
            wanted = std::move(kernel);
        }
    }
    wanted.value().control.link();
    return std::move(wanted).value();
}

} // namespace roller::ir
