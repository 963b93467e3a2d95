// The elementwise operations.
#pragma once

#include <cstdint>
#include <string_view>

namespace roller {

/// Operands share the result's type, except where noted. `docs/numerics.md` defines each result.
enum class Arith : uint8_t {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Neg,
    Abs,
    Min,
    Max,
    Fma,
    And,
    Or,
    Xor,
    Not,
    ShiftLeft,  ///< the count is taken modulo the width
    ShiftRight, ///< arithmetic for signed types
    Equal,      ///< comparisons give Bool
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Select,               ///< (Bool, if true, if false)
    Convert,              ///< from any type; saturates to floats of 8 bits or fewer
    ConvertNonSaturating, ///< as Convert, but overflow gives infinity or NaN where the format has one
    ConvertStochastic,    ///< (Float, UInt32 random bits)
    Bitcast,              ///< from any type of the same size
    Sqrt,
    Rsqrt,
    Exp,
    Exp2,
    Log,
    Tanh,
    Erf,
    Sigmoid,
    Gelu,
    Silu,
    Cos2Pi,       ///< cos(2πx)
    RoundingHash, ///< UInt32 from (Float value, UInt32 thread index, UInt32 seed)
    ApproxExp2,   ///< the hardware's own, of a Float; a subnormal result is 0

    // Made only by the compiler.
    LfsrStep,
    Philox,      ///< UInt32 from (UInt64 seed, UInt64 offset, UInt64 group of four, UInt32 word of the group)
    FunnelShift, ///< the low half of (high, low) shifted right, by a count taken modulo 32
    MulWide,     ///< UInt64 from two UInt32
    MulHigh,
    CountLeadingZeros,
    RoundEven,
    Ldexp, ///< (float, Int32 exponent)
    ApproxRcp,
    ApproxRsqrt,
    ApproxLog2,
    Saturate,    ///< to [0, 1]; NaN gives 0
    BytePermute, ///< each byte of the third UInt32, from 0 to 7, picks a byte of (high, low)
    /// (narrow floats, Float): each times 2^(the Float's exponent field - 127), with 255 for NaN. The product
    /// must be exact, or overflow.
    ConvertScaled,
    /// To narrow floats, from (the even Floats, the odd Floats). They must be in range or NaN; or, for a
    /// format with no NaN, anything else.
    ConvertInRange,
};

std::string_view toString(Arith op);
int operandCount(Arith op);

} // namespace roller
