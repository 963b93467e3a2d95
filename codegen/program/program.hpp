// What one thread does, in SSA, with no instruction set yet.
//
// Only effects have an order. Everything else floats: equal nodes are one node, and `place` later puts each
// just before its first use, or before the loops in which it does not change. So building a program already
// gives common subexpressions, dead-code removal and hoisting. Loads from tensors float too, since a kernel
// reads its inputs as they were before the launch.
#pragma once

#include "lib/command/arith.hpp"
#include "lib/index/index.hpp"

#include <roller/data_type.hpp>

#include <vector>

namespace roller::codegen {

/// `width` elements, packed from bit 0. The rest of a register's bits are undefined. A Bool is a predicate.
struct Type {
    DataType element = DataType::Bool;
    uint16_t width = 1;

    Type() = default;
    Type(DataType element, int width = 1) : element(element), width(static_cast<uint16_t>(width)) {}
    int bits() const { return bitsOf(element) * width; }
    int words() const { return (bits() + 31) / 32; }
    bool operator==(const Type&) const = default;
};

enum class Op : uint8_t {
    Constant,  ///< `immediate`, repeated if the type has more than 64 bits
    Argument,  ///< the Index whose id is `immediate`, which the host evaluates
    Thread,    ///< within the workgroup
    Workgroup, ///< within the grid
    Arith,
    Extract, ///< the operand's bits from bit `immediate` up, as any type
    Concat,  ///< the operands' bits, lowest first, as any type

    // `immediate` is added to each address, in bytes.
    BufferLoad,  ///< (descriptor, thread's offset, uniform offset); 0 when out of range
    BufferStore, ///< (data, descriptor, thread's offset, uniform offset); nothing when out of range
    GlobalLoad,  ///< (address, predicate); where that is false, see Abilities::zeroesSkippedLoads
    GlobalStore, ///< (data, address, predicate)
    GlobalAnd,   ///< the same, as an atomic on an aligned word
    GlobalOr,
    LdsLoad,  ///< (address)
    LdsStore, ///< (data, address, predicate)

    TransposingLdsLoad, ///< (address)
    BufferToLds, ///< (descriptor, thread's offset, uniform offset, where in LDS lane 0 writes); `type` is
                 ///< loaded
    GlobalToLds, ///< (address, where in LDS, predicate); `type` is loaded, or zeros where that is false
    FirstLane,   ///< (value): as the wave's first lane has it
    LaneXor,     ///< (value of 32 bits): as lane `lane ^ immediate` has it

    MatrixMultiply, ///< (a, b, sum[, the scales of a and b]), with the instruction of product `immediate`
    Barrier,        ///< also completes this wave's LDS accesses, but for the InFlight in `immediate`
    Use,            ///< (values...): they are computed by here
    Trap,

    Phi,        ///< (first value), just before its LoopBegin; `immediate` is a PhiClass
    LoopBegin,  ///< the body runs at least once; if `immediate` is not 0, nothing is hoisted out of it
    LoopEnd,    ///< (go round again, phi, next value, phi, next value...)
    LoopResult, ///< (phi): its last next value
    If,         ///< (predicate): taken if it holds for any lane of the wave
    Else,
    EndIf,
};

enum class PhiClass : uint8_t { Uniform, Varying, Sum };

/// See Operation::loadsInFlight.
struct InFlight {
    uint32_t loads = 0, multiplies = 0;
};

/// A value that the host works out, and its place among a kernel's arguments.
struct KernelArgument {
    ir::Index value;
    int offset = 0, bytes = 0;
};

struct Node {
    Op op = Op::Constant;
    Arith arith = Arith::Add;
    bool isUniform = true; ///< the same in every lane of a wave
    Type type;
    int firstOperand = 0, operandCount = 0;
    int height = 0; ///< of the longest chain of operands below it
    int origin = 0; ///< the control graph's operation that first asked for it
    uint64_t immediate = 0;
};

struct Program {
    std::vector<Node> nodes;
    std::vector<int> operands;
    std::vector<int> effects;

    std::span<const int> operandsOf(int node) const {
        return std::span(operands).subspan(nodes[node].firstOperand, nodes[node].operandCount);
    }
};

/// Every node that is needed, in the order in which to compute them. One that both arms of an If need is
/// there twice.
std::vector<int> place(const Program& program);

} // namespace roller::codegen
