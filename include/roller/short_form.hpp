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
