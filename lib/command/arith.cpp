// The table of elementwise operations, and the public functions that name its rows.
#include "lib/command/arith_rules.hpp"

#include "lib/formats/format.hpp"

#include <roller/operations.hpp>

namespace roller {
namespace {

bool anyType(DataType) {
    return true;
}
bool wideInteger(DataType type) {
    return isInteger(type) && bitsOf(type) >= 8;
}
bool wideFloat(DataType type) {
    return isFloat(type) && bitsOf(type) >= 16;
}
bool mathFloat(DataType type) {
    return wideFloat(type) && type != DataType::Double;
}
bool onlyFloat(DataType type) {
    return type == DataType::Float;
}
bool bitwise(DataType type) {
    return wideInteger(type) || type == DataType::Bool;
}
bool notBool(DataType type) {
    return type != DataType::Bool;
}
bool narrowerThanFloat(DataType type) {
    return isFloat(type) && isSigned(type) && bitsOf(type) < 32;
}

} // namespace

bool hasArithmetic(DataType type) {
    return wideInteger(type) || wideFloat(type);
}

bool hasEquality(DataType type) {
    return hasArithmetic(type) || type == DataType::Bool;
}

ArithRule ruleOf(Arith op) {
    using enum ArithForm;
    switch (op) {
    case Arith::Add: return {"Add", 2, Uniform, hasArithmetic};
    case Arith::Sub: return {"Sub", 2, Uniform, hasArithmetic};
    case Arith::Mul: return {"Mul", 2, Uniform, hasArithmetic};
    case Arith::Div: return {"Div", 2, Uniform, hasArithmetic};
    case Arith::Rem: return {"Rem", 2, Uniform, wideInteger};
    case Arith::Neg: return {"Neg", 1, Uniform, hasArithmetic};
    case Arith::Abs: return {"Abs", 1, Uniform, hasArithmetic};
    case Arith::Min: return {"Min", 2, Uniform, hasArithmetic};
    case Arith::Max: return {"Max", 2, Uniform, hasArithmetic};
    case Arith::Fma: return {"Fma", 3, Uniform, wideFloat};
    case Arith::And: return {"And", 2, Uniform, bitwise};
    case Arith::Or: return {"Or", 2, Uniform, bitwise};
    case Arith::Xor: return {"Xor", 2, Uniform, bitwise};
    case Arith::Not: return {"Not", 1, Uniform, bitwise};
    case Arith::ShiftLeft: return {"ShiftLeft", 2, Uniform, wideInteger};
    case Arith::ShiftRight: return {"ShiftRight", 2, Uniform, wideInteger};
    case Arith::Equal: return {"Equal", 2, Comparison, hasEquality};
    case Arith::NotEqual: return {"NotEqual", 2, Comparison, hasEquality};
    case Arith::Less: return {"Less", 2, Comparison, hasArithmetic};
    case Arith::LessEqual: return {"LessEqual", 2, Comparison, hasArithmetic};
    case Arith::Greater: return {"Greater", 2, Comparison, hasArithmetic};
    case Arith::GreaterEqual: return {"GreaterEqual", 2, Comparison, hasArithmetic};
    case Arith::Select: return {"Select", 3, Selection, anyType};
    case Arith::Convert: return {"Cvt", 1, Conversion, anyType};
    case Arith::ConvertNonSaturating: return {"CvtNonSaturating", 1, Conversion, isFloat};
    case Arith::ConvertStochastic: return {"CvtStochastic", 2, Conversion, narrowerThanFloat};
    case Arith::Bitcast: return {"Bitcast", 1, Conversion, notBool};
    case Arith::Sqrt: return {"Sqrt", 1, Uniform, wideFloat};
    case Arith::Rsqrt: return {"Rsqrt", 1, Uniform, mathFloat};
    case Arith::Exp: return {"Exp", 1, Uniform, mathFloat};
    case Arith::Exp2: return {"Exp2", 1, Uniform, mathFloat};
    case Arith::ApproxExp2: return {"ApproxExp2", 1, Uniform, onlyFloat};
    case Arith::Log: return {"Log", 1, Uniform, mathFloat};
    case Arith::Tanh: return {"Tanh", 1, Uniform, mathFloat};
    case Arith::Erf: return {"Erf", 1, Uniform, mathFloat};
    case Arith::Sigmoid: return {"Sigmoid", 1, Uniform, mathFloat};
    case Arith::Gelu: return {"Gelu", 1, Uniform, mathFloat};
    case Arith::Silu: return {"Silu", 1, Uniform, mathFloat};
    case Arith::Cos2Pi: return {"Cos2Pi", 1, Uniform, mathFloat};
    case Arith::RoundingHash: return {"RoundingHash", 3, Hash, anyType};
    case Arith::LfsrStep: return {"LfsrStep", 1};
    case Arith::Philox: return {"Philox", 4};
    case Arith::FunnelShift: return {"FunnelShift", 3};
    case Arith::MulWide: return {"MulWide", 2};
    case Arith::MulHigh: return {"MulHigh", 2};
    case Arith::CountLeadingZeros: return {"CountLeadingZeros", 1};
    case Arith::RoundEven: return {"RoundEven", 1};
    case Arith::Ldexp: return {"Ldexp", 2};
    case Arith::ApproxRcp: return {"ApproxRcp", 1};
    case Arith::ApproxRsqrt: return {"ApproxRsqrt", 1};
    case Arith::ApproxLog2: return {"ApproxLog2", 1};
    case Arith::Saturate: return {"Saturate", 1};
    case Arith::BytePermute: return {"BytePermute", 3};
    case Arith::ConvertScaled: return {"ConvertScaled", 2};
    case Arith::ConvertInRange: return {"ConvertInRange", 2};
    }
    return {"Unknown", 0};
}

std::string_view toString(Arith op) {
    return ruleOf(op).name;
}

int operandCount(Arith op) {
    return ruleOf(op).operands;
}

namespace Operations {

using Tag = OperationTag;

// clang-format off
XOp E_Add(Tag a, Tag b) { return {Arith::Add, {a, b}}; }
XOp E_Sub(Tag a, Tag b) { return {Arith::Sub, {a, b}}; }
XOp E_Mul(Tag a, Tag b) { return {Arith::Mul, {a, b}}; }
XOp E_Div(Tag a, Tag b) { return {Arith::Div, {a, b}}; }
XOp E_Rem(Tag a, Tag b) { return {Arith::Rem, {a, b}}; }
XOp E_Neg(Tag a) { return {Arith::Neg, {a}}; }
XOp E_Abs(Tag a) { return {Arith::Abs, {a}}; }
XOp E_Min(Tag a, Tag b) { return {Arith::Min, {a, b}}; }
XOp E_Max(Tag a, Tag b) { return {Arith::Max, {a, b}}; }
XOp E_Fma(Tag a, Tag b, Tag addend) { return {Arith::Fma, {a, b, addend}}; }
XOp E_And(Tag a, Tag b) { return {Arith::And, {a, b}}; }
XOp E_Or(Tag a, Tag b) { return {Arith::Or, {a, b}}; }
XOp E_Xor(Tag a, Tag b) { return {Arith::Xor, {a, b}}; }
XOp E_Not(Tag a) { return {Arith::Not, {a}}; }
XOp E_ShiftLeft(Tag a, Tag count) { return {Arith::ShiftLeft, {a, count}}; }
XOp E_ShiftRight(Tag a, Tag count) { return {Arith::ShiftRight, {a, count}}; }
XOp E_Equal(Tag a, Tag b) { return {Arith::Equal, {a, b}}; }
XOp E_NotEqual(Tag a, Tag b) { return {Arith::NotEqual, {a, b}}; }
XOp E_Less(Tag a, Tag b) { return {Arith::Less, {a, b}}; }
XOp E_LessEqual(Tag a, Tag b) { return {Arith::LessEqual, {a, b}}; }
XOp E_Greater(Tag a, Tag b) { return {Arith::Greater, {a, b}}; }
XOp E_GreaterEqual(Tag a, Tag b) { return {Arith::GreaterEqual, {a, b}}; }
XOp E_Select(Tag condition, Tag ifTrue, Tag ifFalse) { return {Arith::Select, {condition, ifTrue, ifFalse}}; }
XOp E_Cvt(Tag a, DataType type) { return {Arith::Convert, {a}, type}; }
XOp E_CvtNonSaturating(Tag a, DataType type) { return {Arith::ConvertNonSaturating, {a}, type}; }
XOp E_CvtStochastic(Tag a, Tag randomBits, DataType type) {
    return {Arith::ConvertStochastic, {a, randomBits}, type};
}
XOp E_Bitcast(Tag a, DataType type) { return {Arith::Bitcast, {a}, type}; }
XOp E_Sqrt(Tag a) { return {Arith::Sqrt, {a}}; }
XOp E_Rsqrt(Tag a) { return {Arith::Rsqrt, {a}}; }
XOp E_Exp(Tag a) { return {Arith::Exp, {a}}; }
XOp E_Exp2(Tag a) { return {Arith::Exp2, {a}}; }
XOp E_ApproxExp2(Tag a) { return {Arith::ApproxExp2, {a}}; }
XOp E_Log(Tag a) { return {Arith::Log, {a}}; }
XOp E_Tanh(Tag a) { return {Arith::Tanh, {a}}; }
XOp E_Erf(Tag a) { return {Arith::Erf, {a}}; }
XOp E_Sigmoid(Tag a) { return {Arith::Sigmoid, {a}}; }
XOp E_Gelu(Tag a) { return {Arith::Gelu, {a}}; }
XOp E_Silu(Tag a) { return {Arith::Silu, {a}}; }
XOp E_Cos2Pi(Tag a) { return {Arith::Cos2Pi, {a}}; }
XOp E_RoundingHash(Tag value, Tag threadIndex, Tag seed) {
    return {Arith::RoundingHash, {value, threadIndex, seed}};
}
XOp E_RandomNumber(Tag generator) { return {{}, {generator}}; }
// clang-format on

} // namespace Operations
} // namespace roller
