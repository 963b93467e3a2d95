// Operators and functions that build a Command.
//
//     CommandBuilder build;
//     auto x = build.input("x", DataType::BFloat16, 2);
//     auto w = build.input("w", DataType::BFloat16, 2);
//     auto bias = build.input("bias", DataType::BFloat16, 1);
//     auto y = build.output("y", DataType::BFloat16, gelu(matmul(x, w) + bias));
//
// A literal takes the type of the other operands. Of two float types, or two integer types, one widens to the
// other if that loses nothing; any other mixture needs a cast.
#pragma once

#include <roller/command.hpp>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace roller {

/// A value in a Command, or a literal. It converts to its tag, for the explicit API and for arguments.
class CommandValue {
public:
    CommandValue(std::shared_ptr<Command> command, Operations::OperationTag tag);
    CommandValue(Arithmetic auto literal) : literal_(literal) {}

    /// Null for a literal.
    const std::shared_ptr<Command>& command() const { return command_; }
    Number literal() const { return literal_; }

    Operations::OperationTag tag() const { return tag_; }
    operator Operations::OperationTag() const { return tag_; }
    DataType type() const;
    int rank() const;

private:
    std::shared_ptr<Command> command_;
    Operations::OperationTag tag_;
    Number literal_ = 0;
};

/// A RandomNumberGenerator. Each use draws its next value.
struct RandomSource {
    CommandValue generator;
};

/// Declares a Command's arguments and results.
class CommandBuilder {
public:
    CommandBuilder();
    /// Adds to a Command that the explicit API may also add to.
    explicit CommandBuilder(std::shared_ptr<Command> command);

    const std::shared_ptr<Command>& command() const { return command_; }

    CommandValue scalar(std::string name, DataType type);
    CommandValue constant(DataType type, Number value);
    /// Declares and loads a tensor. `extents` may fix sizes, as in Operations::Tensor.
    CommandValue input(std::string name, DataType type, int rank, std::vector<int64_t> extents = {});
    /// As `input`, but all zeros, and not read, when the scalar `gate` is zero.
    CommandValue gatedInput(std::string name, DataType type, int rank, const CommandValue& gate);
    /// Declares a tensor, by default of the value's rank, and stores the value to it, converted to `type`.
    Operations::OperationTag output(std::string name, DataType type, const CommandValue& value,
                                    std::optional<int> rank = {});
    CommandValue threadIndex();

private:
    CommandValue add(const Operations::Operation& operation);
    std::shared_ptr<Command> command_;
};

CommandValue operator+(const CommandValue& a, const CommandValue& b);
CommandValue operator-(const CommandValue& a, const CommandValue& b);
CommandValue operator*(const CommandValue& a, const CommandValue& b);
CommandValue operator/(const CommandValue& a, const CommandValue& b);
CommandValue operator%(const CommandValue& a, const CommandValue& b);
CommandValue operator&(const CommandValue& a, const CommandValue& b);
CommandValue operator|(const CommandValue& a, const CommandValue& b);
CommandValue operator^(const CommandValue& a, const CommandValue& b);
CommandValue operator<<(const CommandValue& a, const CommandValue& count);
CommandValue operator>>(const CommandValue& a, const CommandValue& count);
CommandValue operator==(const CommandValue& a, const CommandValue& b);
CommandValue operator!=(const CommandValue& a, const CommandValue& b);
CommandValue operator<(const CommandValue& a, const CommandValue& b);
CommandValue operator<=(const CommandValue& a, const CommandValue& b);
CommandValue operator>(const CommandValue& a, const CommandValue& b);
CommandValue operator>=(const CommandValue& a, const CommandValue& b);
CommandValue operator-(const CommandValue& a);
CommandValue operator~(const CommandValue& a);
CommandValue operator!(const CommandValue& a); ///< a == 0

CommandValue abs(const CommandValue& x);
CommandValue min(const CommandValue& a, const CommandValue& b);
CommandValue max(const CommandValue& a, const CommandValue& b);
CommandValue clamp(const CommandValue& x, const CommandValue& low, const CommandValue& high);
CommandValue fma(const CommandValue& a, const CommandValue& b, const CommandValue& addend);
CommandValue select(const CommandValue& condition, const CommandValue& ifTrue, const CommandValue& ifFalse);

CommandValue sqrt(const CommandValue& x);
CommandValue rsqrt(const CommandValue& x);
CommandValue exp(const CommandValue& x);
CommandValue exp2(const CommandValue& x);
/// Of a Float, in one instruction: within 2 ulp, and 0 where the result would be subnormal.
CommandValue approxExp2(const CommandValue& x);
CommandValue log(const CommandValue& x);
CommandValue tanh(const CommandValue& x);
CommandValue erf(const CommandValue& x);
CommandValue cos2Pi(const CommandValue& x);
CommandValue sigmoid(const CommandValue& x);
CommandValue relu(const CommandValue& x); ///< max(x, 0)
CommandValue gelu(const CommandValue& x);
CommandValue silu(const CommandValue& x);

CommandValue cast(const CommandValue& x, DataType type);
CommandValue castNonSaturating(const CommandValue& x, DataType type);
CommandValue bitcast(const CommandValue& x, DataType type);

CommandValue matmul(const CommandValue& a, const CommandValue& b);
/// Swaps the last two axes.
CommandValue transpose(const CommandValue& x);
CommandValue permute(const CommandValue& x, std::vector<int> axes);
CommandValue spread(const CommandValue& blocks, const CommandValue& like, int axis, int block);
/// Each element times the scale of its block along `axis`, as Float.
CommandValue dequantize(const CommandValue& data, const CommandValue& scales, int axis, int block);
/// Each element's index along `axis`, as Int64.
CommandValue index(const CommandValue& like, int axis);
void assertion(const CommandValue& condition, std::string message = {});

/// The size of `x` along `axis`, as Int64.
CommandValue size(const CommandValue& x, int axis);
/// A literal becomes a Float or an Int32, as it is written; `CommandBuilder::constant` gives other types.
CommandValue broadcast(const CommandValue& value, const CommandValue& like);

/// The axis stays, with size 1; or, with a `block`, with one element for each block, of which the last may be
/// short. Types narrower than 32 bits widen first.
CommandValue sum(const CommandValue& x, int axis, std::optional<int> block = {});
CommandValue maxAlong(const CommandValue& x, int axis, std::optional<int> block = {});
CommandValue minAlong(const CommandValue& x, int axis, std::optional<int> block = {});
CommandValue mean(const CommandValue& x, int axis); ///< integers as Float

/// A size is a number, a result of `size`, or -1 for the rest.
CommandValue reshape(const CommandValue& x, const std::vector<CommandValue>& sizes);
/// Joins the axes from `first` to `last`, both included.
CommandValue flatten(const CommandValue& x, int first = 0, int last = -1);
/// Splits one axis.
CommandValue unflatten(const CommandValue& x, int axis, const std::vector<CommandValue>& sizes);
/// Inserts an axis of size 1, which is axis `axis` of the result.
CommandValue unsqueeze(const CommandValue& x, int axis);
/// Python's `start:stop:step`, with a positive step.
CommandValue slice(const CommandValue& x, int axis, int64_t start, int64_t stop = Operations::Slice::toEnd,
                   int64_t step = 1);
/// With zeros.
CommandValue pad(const CommandValue& x, int axis, int64_t before, int64_t after);
/// `axis` becomes two: element (p, w) is `x[p * step + w * dilation]`. `length` is a number or a `size`.
CommandValue windows(const CommandValue& x, int axis, const CommandValue& length, int64_t step = 1,
                     int64_t dilation = 1);
/// The axes of `indices` replace `axis`. An index out of range gives zero.
CommandValue gather(const CommandValue& x, int axis, const CommandValue& indices);

/// Positions before `begin`, or from `end` on, take no part in a reduction or `matmul` along a loop's axis.
/// Each is a sum of constant multiples of `index`, `size` and integer scalars, and broadcasts to each carry.
struct LoopBounds {
    std::optional<CommandValue> begin, end;
};

/// Steps through an axis in blocks, carrying values from each step to the next.
///
///     BlockLoop loop(x, -1, 64);
///     auto total = loop.carry(broadcast(0.0, sum(x, -1)));
///     auto result = loop.result(total, total + sum(loop.block(x, -1), -1));
class BlockLoop {
public:
    /// `block` is a power of two from 16 to 256.
    BlockLoop(const CommandValue& like, int axis, int block, const LoopBounds& bounds = {});

    /// The current block of `x` along `axis`.
    CommandValue block(const CommandValue& x, int axis) const;
    /// `first` in the first step, and then what `result` says. It has the shape of `first`.
    CommandValue carry(const CommandValue& first) const;
    /// Gives `carried` its next value, and returns it as it is after the last step. Call it once a carry.
    CommandValue result(const CommandValue& carried, const CommandValue& next) const;

private:
    CommandValue loop_;
};

/// Draw k uses `offset + k`, so advance the offset by the number of draws between launches.
RandomSource philox(const CommandValue& seed, const CommandValue& offset = 0);
RandomSource lfsr(const CommandValue& seed, Operations::RandomNumberGenerator::SeedMode mode);

/// Random values have no shape of their own: they take that of the operation or the tensor that uses them.
CommandValue randomBits(const RandomSource& source); ///< UInt32; one draw
CommandValue uniform(const RandomSource& source);    ///< Float in [0, 1); one draw
CommandValue normal(const RandomSource& source);     ///< Float with mean 0 and variance 1; two draws
/// UInt32 from the bits of the Float `x`, the thread index and a UInt32 seed.
CommandValue roundingHash(const CommandValue& x, const CommandValue& seed);

/// Zero with the given probability, and otherwise x / (1 - probability); one draw.
CommandValue dropout(const CommandValue& x, const CommandValue& probability, const RandomSource& source);

CommandValue stochasticRound(const CommandValue& x, DataType type, const RandomSource& source);
/// With `philox(seed)`.
CommandValue stochasticRound(const CommandValue& x, DataType type, const CommandValue& seed);
/// With UInt32 bits from anywhere, such as `roundingHash`.
CommandValue stochasticRoundWithBits(const CommandValue& x, DataType type, const CommandValue& bits);

} // namespace roller
