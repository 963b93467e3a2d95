// The short form: each function adds a few explicit operations.
#include <roller/short_form.hpp>

#include "lib/command/arith_rules.hpp"
#include "lib/command/node.hpp"
#include "lib/command/short_form_parts.hpp"
#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"

#include <cmath>
#include <numeric>

namespace roller {

using namespace Operations;
using namespace short_form;

namespace short_form {

const std::shared_ptr<Command>& commandOf(std::string_view operation, Values values) {
    const Value* found = nullptr;
    for (const Value& value : values) {
        if (!value.command())
            continue;
        if (found != nullptr && found->command() != value.command())
            fail<CommandError>("{} got values from two different Commands", operation);
        found = &value;
    }
    if (found == nullptr)
        fail<CommandError>("{} got only literals; make one a value with CommandBuilder::constant", operation);
    return found->command();
}

Value emit(std::shared_ptr<Command> command, const Operation& operation) {
    const OperationTag tag = command->addOperation(operation);
    return {std::move(command), tag};
}

Value as(DataType type, const Value& value, const Value& peer) {
    const std::shared_ptr<Command> command = commandOf("a conversion", {peer, value});
    if (!value.command())
        return emit(command, Constant(type, value.literal()));
    return value.type() == type ? value : emit(command, E_Cvt(value, type));
}

} // namespace short_form

namespace {

bool holdsEveryValue(DataType wide, DataType narrow) {
    if (isInteger(wide) && isInteger(narrow))
        return bitsOf(wide) > bitsOf(narrow) && (isSigned(wide) || !isSigned(narrow));
    if (!isFloat(wide) || !isFloat(narrow) || !hasArithmetic(wide))
        return false;
    return formatOf(wide).exponentBits >= formatOf(narrow).exponentBits &&
           formatOf(wide).mantissaBits >= formatOf(narrow).mantissaBits &&
           formatOf(wide).maxExponent() >= formatOf(narrow).maxExponent();
}

std::string nameOf(const Value& value) {
    return fmt::format("{} of type {}", describe(nodesOf(*value.command()), value.tag().index()),
                       toString(value.type()));
}

/// The operand whose type the others take. At least one is not a literal.
Value widestOf(std::string_view operation, Values values) {
    const Value* widest = nullptr;
    for (const Value& value : values)
        if (value.command() && (widest == nullptr || holdsEveryValue(value.type(), widest->type())))
            widest = &value;
    if (widest == nullptr)
        bug("{} has no typed operand", operation);
    for (const Value& value : values)
        if (value.command() && value.type() != widest->type() &&
            !holdsEveryValue(widest->type(), value.type()))
            fail<CommandError>("{} mixes {} with {}, and neither type widens to the other; cast one",
                               operation, nameOf(*widest), nameOf(value));
    return *widest;
}

Value arith(Arith op, Values values) {
    const std::string operation = fmt::format("E_{}", toString(op));
    const std::shared_ptr<Command>& command = commandOf(operation, values);
    const Value widest = widestOf(operation, values);
    XOp result{op};
    for (const Value& value : values)
        result.operands.push_back(as(widest.type(), value, widest));
    return emit(command, result);
}

/// Seeds and offsets: a literal or any integer.
Value seedAs(DataType type, const Value& seed, const Value& peer) {
    if (seed.command() && !isInteger(seed.type()))
        fail<CommandError>("a seed or offset is an integer, but got {}", nameOf(seed));
    return as(type, seed, peer);
}

/// Exact, and on a grid of 2^-24, so it never rounds up to 1.
Value unitInterval(const Value& top24Bits) {
    return cast(top24Bits, DataType::Float) * 0x1p-24;
}

} // namespace

CommandValue::CommandValue(std::shared_ptr<Command> command, OperationTag tag)
    : command_(std::move(command)), tag_(tag) {
    if (!command_)
        fail<CommandError>("a CommandValue needs a Command, but got null");
}

DataType CommandValue::type() const {
    return command_ ? command_->typeOf(tag_) : literal_.type;
}

int CommandValue::rank() const {
    return command_ ? command_->rankOf(tag_) : 0;
}

CommandBuilder::CommandBuilder() : command_(std::make_shared<Command>()) {}

CommandBuilder::CommandBuilder(std::shared_ptr<Command> command) : command_(std::move(command)) {
    if (!command_)
        fail<CommandError>("a CommandBuilder needs a Command, but got null");
}

Value CommandBuilder::add(const Operation& operation) {
    return emit(command_, operation);
}

Value CommandBuilder::scalar(std::string name, DataType type) {
    return add(T_Load_Scalar(add(Scalar(type, std::move(name)))));
}

Value CommandBuilder::constant(DataType type, Number value) {
    return add(Constant(type, value));
}

Value CommandBuilder::input(std::string name, DataType type, int rank, std::vector<int64_t> extents) {
    return add(T_Load_Tiled(add(Tensor(rank, type, std::move(name), std::move(extents)))));
}

Value CommandBuilder::gatedInput(std::string name, DataType type, int rank, const Value& gate) {
    if (gate.command() != command_)
        fail<CommandError>("the gate of the input '{}' must be a scalar of the same Command", name);
    return add(T_Load_Tiled(add(Tensor(rank, type, std::move(name))), gate.tag()));
}

OperationTag CommandBuilder::output(std::string name, DataType type, const Value& value,
                                    std::optional<int> rank) {
    if (value.command() && value.command() != command_)
        fail<CommandError>("the output '{}' got a value from another Command", name);
    const Value stored = value.command() ? cast(value, type) : constant(type, value.literal());
    const OperationTag tensor = add(Tensor(rank.value_or(value.rank()), type, std::move(name)));
    add(T_Store_Tiled(stored, tensor));
    return tensor;
}

Value CommandBuilder::threadIndex() {
    return add(ThreadIndex());
}

// clang-format off
Value operator+(const Value& a, const Value& b) { return arith(Arith::Add, {a, b}); }
Value operator-(const Value& a, const Value& b) { return arith(Arith::Sub, {a, b}); }
Value operator*(const Value& a, const Value& b) { return arith(Arith::Mul, {a, b}); }
Value operator/(const Value& a, const Value& b) { return arith(Arith::Div, {a, b}); }
Value operator%(const Value& a, const Value& b) { return arith(Arith::Rem, {a, b}); }
Value operator&(const Value& a, const Value& b) { return arith(Arith::And, {a, b}); }
Value operator|(const Value& a, const Value& b) { return arith(Arith::Or, {a, b}); }
Value operator^(const Value& a, const Value& b) { return arith(Arith::Xor, {a, b}); }
Value operator<<(const Value& a, const Value& count) { return arith(Arith::ShiftLeft, {a, count}); }
Value operator>>(const Value& a, const Value& count) { return arith(Arith::ShiftRight, {a, count}); }
Value operator==(const Value& a, const Value& b) { return arith(Arith::Equal, {a, b}); }
Value operator!=(const Value& a, const Value& b) { return arith(Arith::NotEqual, {a, b}); }
Value operator<(const Value& a, const Value& b) { return arith(Arith::Less, {a, b}); }
Value operator<=(const Value& a, const Value& b) { return arith(Arith::LessEqual, {a, b}); }
Value operator>(const Value& a, const Value& b) { return arith(Arith::Greater, {a, b}); }
Value operator>=(const Value& a, const Value& b) { return arith(Arith::GreaterEqual, {a, b}); }
Value operator-(const Value& a) { return arith(Arith::Neg, {a}); }
Value operator~(const Value& a) { return arith(Arith::Not, {a}); }
Value operator!(const Value& a) { return a.type() == DataType::Bool ? ~a : a == 0; }

Value abs(const Value& x) { return arith(Arith::Abs, {x}); }
Value min(const Value& a, const Value& b) { return arith(Arith::Min, {a, b}); }
Value max(const Value& a, const Value& b) { return arith(Arith::Max, {a, b}); }
Value clamp(const Value& x, const Value& low, const Value& high) { return min(max(x, low), high); }
Value fma(const Value& a, const Value& b, const Value& addend) { return arith(Arith::Fma, {a, b, addend}); }
Value sqrt(const Value& x) { return arith(Arith::Sqrt, {x}); }
Value rsqrt(const Value& x) { return arith(Arith::Rsqrt, {x}); }
Value exp(const Value& x) { return arith(Arith::Exp, {x}); }
Value exp2(const Value& x) { return arith(Arith::Exp2, {x}); }
Value approxExp2(const Value& x) { return arith(Arith::ApproxExp2, {x}); }
Value log(const Value& x) { return arith(Arith::Log, {x}); }
Value tanh(const Value& x) { return arith(Arith::Tanh, {x}); }
Value erf(const Value& x) { return arith(Arith::Erf, {x}); }
Value cos2Pi(const Value& x) { return arith(Arith::Cos2Pi, {x}); }
Value sigmoid(const Value& x) { return arith(Arith::Sigmoid, {x}); }
Value relu(const Value& x) { return max(x, 0); }
Value gelu(const Value& x) { return arith(Arith::Gelu, {x}); }
Value silu(const Value& x) { return arith(Arith::Silu, {x}); }
// clang-format on

Value select(const Value& condition, const Value& ifTrue, const Value& ifFalse) {
    const std::shared_ptr<Command> command = commandOf("select", {condition, ifTrue, ifFalse});
    commandOf("select", {ifTrue, ifFalse});
    const Value widest = widestOf("select", {ifTrue, ifFalse});
    const Value test = condition.command() ? condition : as(DataType::Bool, condition, widest);
    const Value first = as(widest.type(), ifTrue, widest);
    return emit(command, E_Select(test, first, as(widest.type(), ifFalse, widest)));
}

Value cast(const Value& x, DataType type) {
    return as(type, x, x);
}

Value castNonSaturating(const Value& x, DataType type) {
    return emit(commandOf("castNonSaturating", {x}), E_CvtNonSaturating(x, type));
}

Value bitcast(const Value& x, DataType type) {
    return emit(commandOf("bitcast", {x}), E_Bitcast(x, type));
}

Value matmul(const Value& a, const Value& b) {
    return emit(commandOf("matmul", {a, b}), T_Mul(a, b));
}

Value transpose(const Value& x) {
    if (x.rank() < 2)
        fail<CommandError>("transpose needs a value of rank 2 or more, but got rank {}", x.rank());
    std::vector<int> axes(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
    std::swap(axes.end()[-1], axes.end()[-2]);
    return permute(x, std::move(axes));
}

Value permute(const Value& x, std::vector<int> axes) {
    return emit(commandOf("permute", {x}), Permute(x, std::move(axes)));
}

Value spread(const Value& blocks, const Value& like, int axis, int block) {
    return emit(commandOf("spread", {blocks, like}), Spread(blocks, like, axis, block));
}

Value dequantize(const Value& data, const Value& scales, int axis, int block) {
    const Value scale = cast(spread(scales, data, axis, block), DataType::Float);
    return cast(data, DataType::Float) * scale;
}

Value index(const Value& like, int axis) {
    return emit(commandOf("index", {like}), Coordinate(like, axis));
}

void assertion(const Value& condition, std::string message) {
    emit(commandOf("assertion", {condition}), Assert(condition, std::move(message)));
}

RandomSource philox(const Value& seed, const Value& offset) {
    const std::shared_ptr<Command> command = commandOf("philox", {seed, offset});
    const Value key = seedAs(DataType::UInt64, seed, offset);
    const Value start = seedAs(DataType::UInt64, offset, key);
    return {emit(command, RandomNumberGenerator(key, RandomNumberGenerator::SeedMode::Philox, start.tag()))};
}

RandomSource lfsr(const Value& seed, RandomNumberGenerator::SeedMode mode) {
    const std::shared_ptr<Command> command = commandOf("lfsr", {seed});
    return {emit(command, RandomNumberGenerator(seedAs(DataType::UInt32, seed, seed), mode))};
}

Value randomBits(const RandomSource& source) {
    return emit(commandOf("randomBits", {source.generator}), E_RandomNumber(source.generator));
}

Value uniform(const RandomSource& source) {
    return unitInterval(randomBits(source) >> 8);
}

Value normal(const RandomSource& source) {
    // Box-Muller. The logarithm's argument is in (0, 1].
    const Value radius = sqrt(-2 * log(unitInterval((randomBits(source) >> 8) + 1)));
    return radius * cos2Pi(uniform(source));
}

Value roundingHash(const Value& x, const Value& seed) {
    const std::shared_ptr<Command> command = commandOf("roundingHash", {x, seed});
    const Value key = seedAs(DataType::UInt32, seed, x);
    const Value value = as(DataType::Float, x, key);
    return emit(command, E_RoundingHash(value, emit(command, ThreadIndex()), key));
}

Value dropout(const Value& x, const Value& probability, const RandomSource& source) {
    commandOf("dropout", {x, probability, source.generator});
    if (!isFloat(x.type()))
        fail<CommandError>("dropout needs a float value, but got type {}", toString(x.type()));
    if (!probability.command()) {
        const double given = toDouble(probability.type(), probability.literal().bits);
        if (std::isnan(given) || given < 0 || given > 1)
            fail<CommandError>("dropout got the probability {}; it must be from 0 to 1", given);
    }
    const Value chance = as(DataType::Float, probability, source.generator);
    const Value kept = x * (1 / (1 - chance));
    // This is `uniform >= chance` in integers, which leaves each element only a shift and a comparison.
    const Value steps = min(chance, 1) * 0x1p24, whole = cast(steps, DataType::UInt32);
    const Value threshold = whole + cast(cast(whole, DataType::Float) < steps, DataType::UInt32);
    return cast(select((randomBits(source) >> 8) >= threshold, kept, 0), x.type());
}

Value stochasticRound(const Value& x, DataType type, const RandomSource& source) {
    return stochasticRoundWithBits(x, type, randomBits(source));
}

Value stochasticRound(const Value& x, DataType type, const Value& seed) {
    return stochasticRound(x, type, philox(seedAs(DataType::UInt64, seed, x)));
}

Value stochasticRoundWithBits(const Value& x, DataType type, const Value& bits) {
    const std::shared_ptr<Command> command = commandOf("stochasticRound", {x, bits});
    const Value value = as(DataType::Float, x, bits);
    return emit(command, E_CvtStochastic(value, bits.command() ? bits : as(DataType::UInt32, bits, x), type));
}

} // namespace roller
