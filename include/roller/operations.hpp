// The operations that make up a Command. They only record a request; Command::addOperation checks it.
// docs/operations.md gives each one's types and shapes. A negative axis counts from the last.
#pragma once

#include <roller/data_type.hpp>
#include <roller/number.hpp>

#include <compare>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace roller {
enum class Arith : uint8_t;
}

namespace roller::Operations {

/// Names an operation, and its value, within one Command. A Command numbers its operations from 0.
class OperationTag {
public:
    constexpr OperationTag() = default;
    constexpr explicit OperationTag(int index) : index_(index) {}

    constexpr int index() const { return index_; }
    constexpr bool isSet() const { return index_ >= 0; }
    friend constexpr auto operator<=>(const OperationTag&, const OperationTag&) = default;

private:
    int index_ = -1;
};

std::ostream& operator<<(std::ostream& stream, OperationTag tag);

/// A scalar argument.
struct Scalar {
    explicit Scalar(DataType type, std::string name = {}) : type(type), name(std::move(name)) {}
    DataType type;
    std::string name;
};

/// A tensor argument, of rank 0 to 8. Its pointer, sizes and strides are given at launch.
struct Tensor {
    /// An entry of `extents` that leaves the size open.
    static constexpr int64_t anySize = -1;

    /// `extents` is empty, or has one entry for each axis.
    Tensor(int rank, DataType type, std::string name = {}, std::vector<int64_t> extents = {})
        : rank(rank), type(type), name(std::move(name)), extents(std::move(extents)) {}
    int rank;
    DataType type;
    std::string name;
    std::vector<int64_t> extents;
};

struct Constant {
    Constant(DataType type, Number value) : type(type), value(value) {}
    DataType type;
    Number value;
};

struct T_Load_Scalar {
    explicit T_Load_Scalar(OperationTag scalar) : scalar(scalar) {}
    OperationTag scalar;
};

/// The whole tensor, as it was before the launch. If the Scalar `gate` is zero, the value is 0, and the
/// tensor is not read and need not be set.
struct T_Load_Tiled {
    explicit T_Load_Tiled(OperationTag tensor, std::optional<OperationTag> gate = {})
        : tensor(tensor), gate(gate) {}
    OperationTag tensor;
    std::optional<OperationTag> gate;
};

/// The value has the tensor's type, and broadcasts to its shape.
struct T_Store_Tiled {
    T_Store_Tiled(OperationTag value, OperationTag tensor) : value(value), tensor(tensor) {}
    OperationTag value;
    OperationTag tensor;
};

/// The compiler chooses how to walk a tensor, so the linear and tiled forms are one operation.
using T_Load_Linear = T_Load_Tiled;
using T_Store_Linear = T_Store_Tiled;

/// The matrix product of a[..., m, k] and b[..., k, n].
struct T_Mul {
    T_Mul(OperationTag a, OperationTag b) : a(a), b(b) {}
    OperationTag a;
    OperationTag b;
};

/// Axis i of the result is axis `axes[i]` of the value.
struct Permute {
    Permute(OperationTag value, std::vector<int> axes) : value(value), axes(std::move(axes)) {}
    OperationTag value;
    std::vector<int> axes;
};

/// Shaped like `like`. Along `axis`, element i is `blocks[i / block]`.
struct Spread {
    Spread(OperationTag blocks, OperationTag like, int axis, int block)
        : blocks(blocks), like(like), axis(axis), block(block) {}
    OperationTag blocks;
    OperationTag like;
    int axis;
    int block;
};

/// Shaped like `like`: each element's index along `axis`, as Int64.
struct Coordinate {
    Coordinate(OperationTag like, int axis) : like(like), axis(axis) {}
    OperationTag like;
    int axis;
};

/// The size of `like` along `axis`, as Int64.
struct Size {
    Size(OperationTag like, int axis) : like(like), axis(axis) {}
    OperationTag like;
    int axis;
};

/// The value, stretched to the shape of `like`.
struct Broadcast {
    Broadcast(OperationTag value, OperationTag like) : value(value), like(like) {}
    OperationTag value;
    OperationTag like;
};

/// Along `axis`, which gets size 1; or, with a `block`, one element for each block. The last may be short.
struct Reduce {
    enum class Kind : uint8_t { Sum, Max, Min };

    Reduce(Kind kind, OperationTag value, int axis, std::optional<int> block = {})
        : kind(kind), value(value), axis(axis), block(block) {}
    Kind kind;
    OperationTag value;
    int axis;
    std::optional<int> block;
};

/// A number, or the tag of a Size.
using AxisSize = std::variant<int64_t, OperationTag>;

/// `count` axes from `axis` become axes of `sizes`, in row-major order. One size may be -1, for the rest.
struct Reshape {
    Reshape(OperationTag value, int axis, int count, std::vector<AxisSize> sizes)
        : value(value), axis(axis), count(count), sizes(std::move(sizes)) {}
    OperationTag value;
    int axis;
    int count;
    std::vector<AxisSize> sizes;
};

/// Python's `start:stop:step` along `axis`, with a positive step.
struct Slice {
    static constexpr int64_t toEnd = INT64_MAX;

    Slice(OperationTag value, int axis, int64_t start, int64_t stop = toEnd, int64_t step = 1)
        : value(value), axis(axis), start(start), stop(stop), step(step) {}
    OperationTag value;
    int axis;
    int64_t start, stop, step;
};

/// Adds elements of zero bits at both ends of `axis`.
struct Pad {
    Pad(OperationTag value, int axis, int64_t before, int64_t after)
        : value(value), axis(axis), before(before), after(after) {}
    OperationTag value;
    int axis;
    int64_t before, after;
};

/// `axis` becomes two. Element (p, w) is `value[p * step + w * dilation]`, for each w below `size` and each p
/// at which a whole window fits.
struct Window {
    Window(OperationTag value, int axis, AxisSize size, int64_t step = 1, int64_t dilation = 1)
        : value(value), axis(axis), size(size), step(step), dilation(dilation) {}
    OperationTag value;
    int axis;
    AxisSize size;
    int64_t step, dilation;
};

/// The axes of the integer `indices` replace `axis`. An index out of range gives zero bits.
struct Gather {
    Gather(OperationTag value, OperationTag indices, int axis) : value(value), indices(indices), axis(axis) {}
    OperationTag value;
    OperationTag indices;
    int axis;
};

/// Steps through `axis` of `like` in blocks. Positions before `begin`, or from `end` on, take no part in a
/// Reduce or T_Mul along that axis.
struct Loop {
    Loop(OperationTag like, int axis, int block, std::optional<OperationTag> begin = {},
         std::optional<OperationTag> end = {})
        : like(like), axis(axis), block(block), begin(begin), end(end) {}
    OperationTag like;
    int axis;
    int block;
    std::optional<OperationTag> begin, end;
};

/// The Loop's current block of the value, along `axis`.
struct LoopBlock {
    LoopBlock(OperationTag value, OperationTag loop, int axis) : value(value), loop(loop), axis(axis) {}
    OperationTag value;
    OperationTag loop;
    int axis;
};

/// A value that the Loop hands from each step to the next.
struct Carry {
    Carry(OperationTag first, OperationTag loop) : first(first), loop(loop) {}
    OperationTag first;
    OperationTag loop;
};

/// Gives a Carry its next value, and is the Carry after the last step.
struct LoopResult {
    LoopResult(OperationTag carry, OperationTag next) : carry(carry), next(next) {}
    OperationTag carry;
    OperationTag next;
};

/// The UInt32 that `SeedMode::PerThread` adds to the seed.
struct ThreadIndex {};

/// Traps unless every element of the Bool `condition` is true.
struct Assert {
    explicit Assert(OperationTag condition, std::string message = {})
        : condition(condition), message(std::move(message)) {}
    OperationTag condition;
    std::string message;
};

/// A source for E_RandomNumber.
struct RandomNumberGenerator {
    enum class SeedMode : uint8_t {
        Default,   ///< an LFSR from a UInt32 seed; every element gets the same values
        PerThread, ///< the same, from the seed plus ThreadIndex
        Philox,    ///< Philox4x32-10 from a UInt64 seed, a UInt64 offset and the element's logical index
    };

    explicit RandomNumberGenerator(OperationTag seed, SeedMode mode = SeedMode::Default,
                                   std::optional<OperationTag> offset = {})
        : seed(seed), mode(mode), offset(offset) {}
    OperationTag seed;
    SeedMode mode;
    std::optional<OperationTag> offset;
};

std::string toString(RandomNumberGenerator::SeedMode mode);
std::ostream& operator<<(std::ostream& stream, RandomNumberGenerator::SeedMode mode);

/// An elementwise operation, made by one of the E_ functions below.
struct XOp {
    std::optional<Arith> arith; ///< none for a random draw
    std::vector<OperationTag> operands;
    std::optional<DataType> type; ///< the result of a conversion
};

XOp E_Add(OperationTag a, OperationTag b);
XOp E_Sub(OperationTag a, OperationTag b);
XOp E_Mul(OperationTag a, OperationTag b);
XOp E_Div(OperationTag a, OperationTag b);
XOp E_Rem(OperationTag a, OperationTag b);
XOp E_Neg(OperationTag a);
XOp E_Abs(OperationTag a);
XOp E_Min(OperationTag a, OperationTag b);
XOp E_Max(OperationTag a, OperationTag b);
XOp E_Fma(OperationTag a, OperationTag b, OperationTag addend);
XOp E_And(OperationTag a, OperationTag b);
XOp E_Or(OperationTag a, OperationTag b);
XOp E_Xor(OperationTag a, OperationTag b);
XOp E_Not(OperationTag a);
XOp E_ShiftLeft(OperationTag a, OperationTag count);
XOp E_ShiftRight(OperationTag a, OperationTag count);
XOp E_Equal(OperationTag a, OperationTag b);
XOp E_NotEqual(OperationTag a, OperationTag b);
XOp E_Less(OperationTag a, OperationTag b);
XOp E_LessEqual(OperationTag a, OperationTag b);
XOp E_Greater(OperationTag a, OperationTag b);
XOp E_GreaterEqual(OperationTag a, OperationTag b);
XOp E_Select(OperationTag condition, OperationTag ifTrue, OperationTag ifFalse);
XOp E_Cvt(OperationTag a, DataType type);
XOp E_CvtNonSaturating(OperationTag a, DataType type);
XOp E_CvtStochastic(OperationTag a, OperationTag randomBits, DataType type);
XOp E_Bitcast(OperationTag a, DataType type);
XOp E_Sqrt(OperationTag a);
XOp E_Rsqrt(OperationTag a);
XOp E_Exp(OperationTag a);
XOp E_Exp2(OperationTag a);
XOp E_ApproxExp2(OperationTag a);
XOp E_Log(OperationTag a);
XOp E_Tanh(OperationTag a);
XOp E_Erf(OperationTag a);
XOp E_Sigmoid(OperationTag a);
XOp E_Gelu(OperationTag a);
XOp E_Silu(OperationTag a);
XOp E_Cos2Pi(OperationTag a);
XOp E_RoundingHash(OperationTag value, OperationTag threadIndex, OperationTag seed);
/// The generator's next UInt32.
XOp E_RandomNumber(OperationTag generator);

/// Elementwise operations that join a Command together, or not at all.
class T_Execute {
public:
    /// `tag` is the Command's `getNextTag()`. Add nothing else to the Command before this T_Execute.
    explicit T_Execute(OperationTag tag) : tag_(tag) {}

    OperationTag addXOp(XOp operation);

    OperationTag tag() const { return tag_; }
    const std::vector<XOp>& operations() const { return operations_; }

private:
    OperationTag tag_;
    std::vector<XOp> operations_;
};

using Operation =
    std::variant<Scalar, Tensor, Constant, T_Load_Scalar, T_Load_Tiled, T_Store_Tiled, T_Mul, Permute, Spread,
                 Coordinate, ThreadIndex, Assert, RandomNumberGenerator, XOp, T_Execute, Size, Broadcast,
                 Reduce, Reshape, Slice, Pad, Window, Gather, Loop, LoopBlock, Carry, LoopResult>;

} // namespace roller::Operations
