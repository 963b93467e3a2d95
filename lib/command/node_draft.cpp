#include "lib/command/node_draft.hpp"

#include "lib/command/axis_flow.hpp"
#include "lib/formats/type_names.hpp"

#include <algorithm>
#include <utility>

namespace roller {
namespace {

bool hasValue(NodeKind kind) {
    using enum NodeKind;
    return kind != Tensor && kind != Scalar && kind != Store && kind != Generator && kind != Assert &&
           kind != Group && kind != Loop;
}

} // namespace

const Node& NodeDraft::value(OperationTag source) {
    const Node& found = state_.nodes[node().operands.emplace_back(indexOf(source))];
    if (hasValue(found.kind))
        return found;
    std::string_view advice;
    switch (found.kind) {
    case NodeKind::Tensor: advice = "; load it with T_Load_Linear or T_Load_Tiled"; break;
    case NodeKind::Scalar: advice = "; load it with T_Load_Scalar"; break;
    case NodeKind::Generator: advice = "; draw from it with E_RandomNumber"; break;
    case NodeKind::Group: advice = "; use a tag that addXOp returned"; break;
    default: break;
    }
    refuse("needs a value, but got {}{}", describe(state_.nodes, source.index()), advice);
}

void NodeDraft::requireType(std::string_view role, DataType type, bool (*accepts)(DataType)) {
    if (!accepts(type))
        refuse("cannot have {} of type {}; the types are {}", role, toString(type), typeNames(accepts));
}

void NodeDraft::finish(DataType type, int rank) {
    if (rank > maxRank)
        refuse("would have rank {}; the ranks are 0 to {}", rank, maxRank);
    node().type = type;
    node().extents.resize(rank);
    placeInLoop();
    state_.usage.back().isAffine = isAffine();
    if (const auto mismatch = inferShape(state_.nodes, state_.fixedShapes, tag()))
        throw CommandError(*mismatch);
    std::copy_n(state_.fixedShapes.back().begin(), rank, node().extents.begin());
}

void NodeDraft::placeInLoop() {
    const NodeKind kind = node().kind;
    int& afterLoop = state_.usage.back().afterLoop;
    for (int position = 0; position < std::ssize(node().operands); ++position) {
        const int source = node().operands[position];
        const bool isData = std::ranges::count(dataOperands(node()), source) != 0;
        const bool givesShape =
            kind == NodeKind::Coordinate || kind == NodeKind::Broadcast || kind == NodeKind::Spread;
        if (isData)
            afterLoop = std::max(afterLoop, state_.usage[source].afterLoop);
        if (operandAt(position).loop >= 0 && (isData || (givesShape && operandAt(position).loopAxis >= 0))) {
            joinLoopOf(position);
            followLoopAxis(position);
        }
    }
    if (isAlongLoop(state_.nodes, tag()) && node().loopAxis >= 0)
        refuse("contracts a Loop's axis in one operand, and keeps it in the other");
    if (node().loop >= 0 && node().loop == afterLoop)
        refuse("is within {}, but depends on one of that Loop's results", describe(state_.nodes, afterLoop));
    if (kind == NodeKind::LoopResult)
        afterLoop = std::exchange(node().loop, -1);
}

void NodeDraft::joinLoopOf(int position) {
    using enum NodeKind;
    const int loop = operandAt(position).loop;
    const NodeKind kind = node().kind;
    if (kind == Loop || kind == LoopBlock || kind == Carry)
        refuse("needs a value from outside any Loop, but {} changes within {}", operandName(position),
               describe(state_.nodes, loop));
    if (kind == Store || kind == Assert || loop != state_.lastLoop)
        refuse("uses {} outside {}, within which it changes; carry it, and use the LoopResult",
               operandName(position), describe(state_.nodes, loop));
    node().loop = loop;
}

void NodeDraft::followLoopAxis(int position) {
    const int axis = operandAt(position).loopAxis;
    // A value may also give a view one of its sizes.
    const bool givesOnlySize = !node().sizes.empty() && position > 0;
    if (axis < 0 || givesOnlySize)
        return;
    if (node().kind == NodeKind::LoopResult)
        refuse("has the next value {}, whose axis {} is still the Loop's; reduce or contract it first",
               operandName(position), axis);
    const AxisFlow flow = flowOf(state_.nodes, tag(), position, axis);
    if (flow.isIntact) {
        if (node().loopAxis >= 0 && node().loopAxis != flow.first)
            refuse("would have a Loop's axis twice, as axes {} and {}", node().loopAxis, flow.first);
        node().loopAxis = flow.first;
    } else if (!isAlongLoop(state_.nodes, tag()) || (node().kind == NodeKind::Reduce && node().block != 0)) {
        refuse("changes axis {} of {}, which is a Loop's; within the Loop, that axis can only be permuted, "
               "contracted, or reduced whole",
               axis, operandName(position));
    }
}

bool NodeDraft::isAffine() {
    const auto affine = [&](int source) { return state_.usage[source].isAffine; };
    const auto constant = [&](int source) { return state_.nodes[source].kind == NodeKind::Constant; };
    if (node().type != DataType::Int64)
        return false;
    switch (node().kind) {
    case NodeKind::Constant:
    case NodeKind::LoadScalar:
    case NodeKind::Coordinate:
    case NodeKind::Size: return true;
    case NodeKind::Arith: break;
    default: return false;
    }
    const bool allAffine = std::ranges::all_of(node().operands, affine);
    switch (node().op) {
    case Arith::Add:
    case Arith::Sub:
    case Arith::Neg: return allAffine;
    case Arith::Mul: return allAffine && std::ranges::any_of(node().operands, constant);
    case Arith::Convert: return operandAt(0).kind == NodeKind::LoadScalar && isInteger(operandAt(0).type);
    default: return false;
    }
}

} // namespace roller
