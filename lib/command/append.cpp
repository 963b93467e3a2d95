// Checks an operation's tags, types and ranks, and turns it into nodes.
#include "lib/command/append_views.hpp"
#include "lib/command/arith_rules.hpp"
#include "lib/formats/convert.hpp"
#include "lib/formats/type_names.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace roller {
namespace {

using namespace Operations;

class Appender : ViewAppender {
public:
    using ViewAppender::ViewAppender;
    using ViewAppender::operator();

    void operator()(const Scalar& scalar) { startArgument(NodeKind::Scalar, scalar.type, scalar.name); }

    void operator()(const Tensor& tensor) {
        startArgument(NodeKind::Tensor, tensor.type, tensor.name);
        if (tensor.rank < 0 || tensor.rank > maxRank)
            refuse("has rank {}; the ranks are 0 to {}", tensor.rank, maxRank);
        if (!tensor.extents.empty() && std::ssize(tensor.extents) != tensor.rank)
            refuse("has rank {} but {} extents; give one for each axis, or none", tensor.rank,
                   tensor.extents.size());
        for (int64_t extent : tensor.extents)
            if (extent < anyExtent || extent > maxTensorElements)
                refuse("has the extent {}; an extent is 0 to 2^44, or Tensor::anySize", extent);
        node().extents = tensor.extents;
        node().extents.resize(tensor.rank, anyExtent);
        std::ranges::copy(node().extents, state_.fixedShapes.back().begin());
    }

    void operator()(const Constant& constant) {
        start(NodeKind::Constant);
        const std::optional<uint64_t> bits = numberAs(known(constant.type), constant.value);
        if (!bits)
            refuse("is {}, which {} cannot hold exactly", toString(constant.value), toString(constant.type));
        node().bits = *bits;
        finish(constant.type, 0);
    }

    void operator()(const T_Load_Scalar& load) {
        start(NodeKind::LoadScalar);
        finish(operand(load.scalar, NodeKind::Scalar, "a Scalar").type, 0);
    }

    void operator()(const T_Load_Tiled& load) {
        start(NodeKind::Load);
        const Node& tensor = unstoredTensor(load.tensor, "use the stored value instead");
        if (load.gate) {
            const OperationTag scalar(state_.argumentBehind(indexOf(*load.gate)));
            requireType("a gate", operand(scalar, NodeKind::Scalar, "a Scalar as its gate").type,
                        hasEquality);
        }
        finish(tensor.type, tensor.rank());
    }

    void operator()(const T_Store_Tiled& store) {
        start(NodeKind::Store);
        const Node& stored = value(store.value);
        const Node& tensor = unstoredTensor(store.tensor, "a tensor can be stored to once");
        if (stored.type != tensor.type)
            refuse("stores {} to {}; convert the value with E_Cvt", typed(0), typed(1));
        if (stored.rank() > tensor.rank())
            refuse("stores {} to {}; the value's rank may not exceed the tensor's", ranked(0), ranked(1));
        finish(tensor.type, tensor.rank());
    }

    void operator()(const T_Mul& product) {
        start(NodeKind::Contract);
        const Node& a = value(product.a);
        const Node& b = value(product.b);
        if (a.rank() < 2 || b.rank() < 2)
            refuse("multiplies {} by {}; each needs rank 2 or more", ranked(0), ranked(1));
        const std::optional<DataType> type = productType(a.type);
        if (!type || type != productType(b.type))
            refuse("multiplies {} by {}; it takes i8 by i8, f64 by f64, or any two other float types",
                   typed(0), typed(1));
        finish(*type, std::max(a.rank(), b.rank()));
    }

    void operator()(const Permute& permute) {
        start(NodeKind::Permute);
        const Node& source = shaped(permute.value);
        uint32_t seen = 0;
        for (int axis : permute.axes)
            seen |= 1U << node().permutation.emplace_back(axisOf(source, axis));
        if (std::ssize(permute.axes) != source.rank() || std::popcount(seen) != source.rank())
            refuse("has the axes [{}] for {}; name each axis once", fmt::join(permute.axes, ", "), ranked(0));
        finish(source.type, source.rank());
    }

    void operator()(const Spread& spread) {
        start(NodeKind::Spread);
        const Node& blocks = value(spread.blocks);
        const Node& like = shaped(spread.like);
        if (blocks.rank() != like.rank())
            refuse("spreads {} over {}; the ranks must be equal", ranked(0), ranked(1));
        if (spread.block < 1)
            refuse("has blocks of {}; a block has 1 element or more", spread.block);
        node().axis = axisOf(like, spread.axis);
        node().block = spread.block;
        finish(blocks.type, like.rank());
    }

    void operator()(const Coordinate& coordinate) {
        start(NodeKind::Coordinate);
        const Node& like = shaped(coordinate.like);
        node().axis = axisOf(like, coordinate.axis);
        finish(DataType::Int64, like.rank());
    }

    void operator()(const ThreadIndex&) {
        start(NodeKind::ThreadIndex).perElement = true;
        finish(DataType::UInt32, 0);
    }

    void operator()(const Assert& assertion) {
        start(NodeKind::Assert).name = assertion.message;
        const Node& condition = value(assertion.condition);
        requireOperandType(0, DataType::Bool);
        if (condition.perElement)
            refuse("checks {}, which has no shape yet; combine it with a tensor first", operandName(0));
        finish(DataType::Bool, condition.rank());
    }

    void operator()(const RandomNumberGenerator& generator) {
        using Mode = RandomNumberGenerator::SeedMode;
        start(NodeKind::Generator);
        switch (generator.mode) {
        case Mode::Default: node().generator = GeneratorKind::Lfsr; break;
        case Mode::PerThread: node().generator = GeneratorKind::LfsrPerThread; break;
        case Mode::Philox: node().generator = GeneratorKind::Philox; break;
        default: refuse("has an unknown mode; the modes are Default, PerThread and Philox");
        }
        if (generator.offset && generator.mode != Mode::Philox)
            refuse("has an offset, which only SeedMode::Philox takes");
        const DataType type = generator.mode == Mode::Philox ? DataType::UInt64 : DataType::UInt32;
        singleValue(generator.seed, type);
        if (generator.offset)
            singleValue(*generator.offset, type);
        finish(DataType::UInt32, 0);
    }

    void operator()(const XOp& operation) {
        if (!operation.arith) {
            draw(operation);
            return;
        }
        start(NodeKind::Arith).op = *operation.arith;
        const ArithRule rule = ruleOf(node().op);
        if (rule.form == ArithForm::Internal || std::ssize(operation.operands) != rule.operands ||
            operation.type.has_value() != (rule.form == ArithForm::Conversion))
            refuse("is malformed; make it with one of the E_ functions");
        int rank = 0;
        bool perElement = false;
        for (OperationTag tag : operation.operands) {
            const Node& source = value(tag);
            rank = std::max(rank, source.rank());
            perElement = perElement || source.perElement;
        }
        node().perElement = perElement && rank == 0;
        finish(operation.type ? conversionType(rule, *operation.type) : resultType(rule), rank);
    }

    void operator()(const T_Execute& execute) {
        start(NodeKind::Group);
        if (execute.tag().index() != tag())
            refuse("was made for tag {}; make it from getNextTag(), and add nothing else before it",
                   execute.tag().index());
        for (const XOp& operation : execute.operations())
            (*this)(operation);
    }

private:
    void startArgument(NodeKind kind, DataType type, const std::string& name) {
        start(kind).name = name;
        node().type = known(type);
        if (std::ssize(state_.arguments) == maxArguments)
            fail<LimitError>("{} is past the limit of {} tensors and scalars in a Command",
                             describe(state_.nodes, tag()), maxArguments);
    }

    DataType known(DataType type) {
        if (static_cast<size_t>(type) >= dataTypeCount)
            refuse("has the type {}, which is not a DataType", static_cast<int>(type));
        return type;
    }

    const Node& unstoredTensor(OperationTag source, std::string_view advice) {
        const Node& tensor = operand(source, NodeKind::Tensor, "a Tensor");
        if (const int store = state_.usage[source.index()].store; store >= 0)
            refuse("comes after {}; {}", describe(state_.nodes, store), advice);
        return tensor;
    }

    void singleValue(OperationTag source, DataType type) {
        const Node& found = value(source);
        const int position = static_cast<int>(node().operands.size()) - 1;
        requireOperandType(position, type);
        if (found.rank() != 0 || found.perElement)
            refuse("needs a single value, but {} differs from element to element", operandName(position));
    }

    static std::optional<DataType> productType(DataType factor) {
        if (factor == DataType::Int8)
            return DataType::Int32;
        if (!isFloat(factor))
            return {};
        return factor == DataType::Double ? factor : DataType::Float;
    }

    DataType resultType(const ArithRule& rule) {
        if (rule.form == ArithForm::Hash) {
            requireOperandType(0, DataType::Float);
            requireOperandType(1, DataType::UInt32);
            requireOperandType(2, DataType::UInt32);
            return DataType::UInt32;
        }
        const int first = rule.form == ArithForm::Selection ? 1 : 0;
        if (first == 1)
            requireOperandType(0, DataType::Bool);
        const DataType type = operandAt(first).type;
        for (int position = first + 1; position < rule.operands; ++position)
            if (operandAt(position).type != type)
                refuse("mixes {} with {}; convert one with E_Cvt", typed(first), typed(position));
        requireType("an operand", type, rule.accepts);
        return rule.form == ArithForm::Comparison ? DataType::Bool : type;
    }

    DataType conversionType(const ArithRule& rule, DataType type) {
        requireType("a result", known(type), rule.accepts);
        if (node().op == Arith::ConvertStochastic) {
            requireOperandType(0, DataType::Float);
            requireOperandType(1, DataType::UInt32);
        } else if (node().op == Arith::Bitcast) {
            const DataType from = operandAt(0).type;
            requireType("an operand", from, rule.accepts);
            if (bitsOf(from) != bitsOf(type))
                refuse("turns {} ({} bits) into {} ({} bits); the sizes must be equal", typed(0),
                       bitsOf(from), toString(type), bitsOf(type));
        }
        return type;
    }

    void draw(const XOp& operation) {
        start(NodeKind::Draw);
        if (operation.operands.size() != 1)
            refuse("is malformed; make it with E_RandomNumber");
        node().generator =
            operand(operation.operands[0], NodeKind::Generator, "a RandomNumberGenerator").generator;
        node().perElement = node().generator != GeneratorKind::Lfsr;
        finish(DataType::UInt32, 0);
    }
};

} // namespace

void appendNodes(CommandState& state, const Operation& operation) {
    std::visit(Appender(state), operation);
}

} // namespace roller
