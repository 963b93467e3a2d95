// A Command as the compiler and the interpreter read it: a checked list of nodes, one for each tag.
#pragma once

#include "lib/command/arith.hpp"

#include <roller/data_type.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace roller {

class Command;
class RuntimeArguments;

inline constexpr int maxRank = 8;
/// An extent that is known only at launch.
inline constexpr int64_t anyExtent = -1;

enum class NodeKind : uint8_t {
    Tensor,      ///< an argument
    Scalar,      ///< an argument
    Constant,    ///< `bits` in `type`
    LoadScalar,  ///< (Scalar)
    Load,        ///< (Tensor[, Scalar gate]); where the gate is zero, the value is 0 and memory is not read
    Store,       ///< (value, Tensor); the value has the tensor's type, and broadcasts to its shape
    Arith,       ///< `op` on the operands, which broadcast as in NumPy
    Contract,    ///< (a[..., m, k], b[..., k, n]); the leading axes broadcast
    Permute,     ///< (value); axis i of the result is axis `permutation[i]` of the value
    Spread,      ///< (blocks, like); shaped like `like`; along `axis`, element i is `blocks[i / block]`
    Coordinate,  ///< (like); shaped like `like`; each element's index along `axis`
    ThreadIndex, ///< the index that `PerThread` adds, as a per-element UInt32
    Generator,   ///< (seed[, offset])
    Draw,        ///< (Generator); the `ordinal`-th UInt32 from it, counting from 0
    Assert,      ///< (Bool value); traps unless every element is true
    Group,       ///< the tag of a T_Execute itself; it has no value

    Size,      ///< (like); an Int64 of rank 0: its size along `axis`
    Broadcast, ///< (value, like); shaped like `like`
    /// (value); `op`, which is Add, Max or Min, along `axis`. That gets size 1 if `block` is 0, and otherwise
    /// one element for each block, of which the last may be short.
    Reduce,
    Reshape, ///< (value, likes...); `count` axes from `axis` become axes of `sizes`, in row-major order
    Slice,   ///< (value); along `axis`, from `start` up to `stop` by `step`, as in Python; `step` is positive
    Pad,     ///< (value); along `axis`, `start` elements of zero bits before it and `stop` after
    /// (value[, like]); `axis` becomes two, of which the second has `sizes[0]`. Element (p, w) is
    /// `value[p * step + w * dilation]`, for every p at which a whole window fits.
    Window,
    /// (value, integer indices); the indices' axes replace `axis`. An index out of range gives zero bits.
    Gather,

    /// (like, bounds...); steps through `axis` of `like` in blocks of `block`. It has no value. Positions
    /// before `begin`, or from `end` on, take no part in a Reduce or Contract along it; and a block without
    /// any others leaves that element of each Carry as it was.
    Loop,
    LoopBlock,  ///< (value, Loop); the current block along `axis`. Its shape is still the whole value's.
    Carry,      ///< (first value, Loop); shaped like the first value
    LoopResult, ///< (Carry, its next value); the Carry after the last block
};

/// A fixed size; that of an axis of another value, which is then an operand too; or, with neither, the rest.
struct SizeSource {
    int64_t fixed = anyExtent;
    int tag = -1, axis = 0;
};

enum class GeneratorKind : uint8_t { Lfsr, LfsrPerThread, Philox };

struct Node {
    NodeKind kind = NodeKind::Group;
    DataType type = DataType::Float;
    std::vector<int> operands;    ///< earlier tags
    std::vector<int64_t> extents; ///< one for each axis: fixed by the user, or `anyExtent`

    /// A value of rank 0 that differs from element to element, such as a Philox draw. It takes the shape of
    /// each operation of higher rank that uses it, or of the tensor that it is stored to.
    bool perElement = false;

    Arith op = Arith::Add;
    uint64_t bits = 0;
    std::vector<int> permutation;
    int axis = 0;
    int block = 1;
    int count = 1;
    std::vector<SizeSource> sizes;
    int64_t start = 0, stop = 0, step = 1, dilation = 1;
    /// Of a Loop: operands that are sums of constant multiples of Coordinates, Sizes, Constants and scalar
    /// arguments, as Int64, and that broadcast to each Carry; or -1.
    int begin = -1, end = -1;
    int loop = -1;     ///< the Loop within which the value changes from step to step, if any
    int loopAxis = -1; ///< the value's axis that runs through that Loop's current block, if any

    GeneratorKind generator = GeneratorKind::Lfsr;
    int ordinal = 0;
    std::string name; ///< the user's own text; may be empty

    int rank() const { return static_cast<int>(extents.size()); }
};

/// Indexed by tag.
std::span<const Node> nodesOf(const Command& command);

/// For messages: `tensor 'bias' (tag 3)`, `E_Add (tag 7)`.
std::string describe(std::span<const Node> nodes, int tag);

/// The bits that a Reduce of no elements gives.
uint64_t identityOf(Arith op, DataType type);

/// Throws CommandError if a Carry has no LoopResult.
void requireClosedLoops(const Command& command);

/// Whether this axis of the tensor flows into, or gives its size to, the reduced axis of a Reduce that is not
/// along a Loop's axis. It takes constant time.
bool feedsReducedAxis(const Command& command, int tensorTag, int axis);

/// Whether the Command has a Reshape, a Window or a Gather.
bool hasIndirectViews(const Command& command);

/// Arguments are a flat array of 64-bit slots. A Scalar has one: its bits, zero-extended.
/// A Tensor has its pointer, then its sizes, then its strides in elements.
int firstSlotOf(const Command& command, int tag);
int slotCountOf(const Command& command);

/// The slots, once they are known to fit the Command: nothing missing, shapes that agree, pointers not null
/// and aligned to their element, no harmful overlap. Throws ArgumentError or LimitError.
std::span<const int64_t> checkedSlots(const Command& command, const RuntimeArguments& arguments);

} // namespace roller
