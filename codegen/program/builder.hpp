// Builds a Program, folding as it goes. Arithmetic that the back end lacks is expanded into what it has.
#pragma once

#include "codegen/program/program.hpp"

#include <roller/target.hpp>

#include <optional>
#include <unordered_map>

namespace roller::codegen {

class Builder;

/// A node, with operators. A number beside a Value takes the Value's type.
struct Value {
    Builder* builder = nullptr;
    int id = -1;

    const Node& node() const;
    Type type() const { return node().type; }
    Value operand(int position) const;
    /// The bits of a Constant.
    std::optional<uint64_t> constant() const;
    bool operator==(const Value&) const = default;
};

/// What a back end offers the shared code generator.
struct Abilities {
    Target target{};
    /// Whether it selects `op` on a first operand of this type (for Select, the second).
    bool (*isNative)(Target target, Arith op, Type result, Type operand) = nullptr;

    /// Buffers check offsets against a size. They reach up to this many bytes; 0 if there are none.
    uint32_t bufferReach = 0;
    uint32_t bufferFlags = 0; ///< a descriptor is a 64-bit base, a size, and these
    uint32_t bufferImmediateLimit = 1, ldsImmediateLimit = 1;
    /// ApproxRsqrt and ApproxExp2 are good only to two ulps, and there is no ApproxLog2 or Ldexp.
    bool hasCoarseFunctions = false;
    bool zeroesSkippedLoads = false; ///< otherwise a GlobalLoad is undefined where its predicate is false
};

class Builder {
public:
    /// `pool` is where the expressions of Arguments live.
    Builder(const Abilities& abilities, ir::IndexPool& pool) : abilities_(abilities), pool_(pool) {}
    Builder(const Builder&) = delete;
    Builder& operator=(const Builder&) = delete;

    const Abilities& abilities() const { return abilities_; }
    ir::IndexPool& pool() { return pool_; }
    const Program& program() const { return program_; }
    Program finish() { return std::move(program_); }
    void setOrigin(int operation) { origin_ = operation; }

    /// Every element has these bits.
    Value constant(Type type, uint64_t bits);
    /// Every element is the nearest to this number.
    Value number(Type type, double value);
    Value u32(uint32_t value) { return constant(DataType::UInt32, value); }
    Value boolean(bool value) { return constant(DataType::Bool, value ? 1 : 0); }
    Value argument(ir::Index expression, Type type) { return pure(Op::Argument, type, {}, expression.id); }

    /// Elementwise, if the types have several elements.
    Value arith(Arith op, Type type, std::span<const Value> operands);
    Value arith(Arith op, Type type, std::initializer_list<Value> operands) {
        return arith(op, type, std::span(operands));
    }
    bool isNative(Arith op, Type result, Type operand) const {
        return abilities_.isNative(abilities_.target, op, result, operand);
    }
    /// The same, `width` elements at a time.
    Value inPieces(Arith op, Type type, std::span<const Value> operands, int width);
    Value scalarize(Arith op, Type type, std::span<const Value> operands) {
        return inPieces(op, type, operands, 1);
    }

    /// What a Float is known to equal: an element of a vector of narrow floats, perhaps times one more.
    struct Widened {
        Value codes;
        int lane = 0;
        std::optional<Value> scale{};
    };
    bool hasWidened() const { return !widened_.empty(); }
    std::optional<Widened> widenedFrom(Value value) const;
    void setWidenedFrom(Value value, const Widened& source) { widened_.insert_or_assign(value.id, source); }

    Value extract(Value value, int bit, Type type);
    Value concat(std::span<const Value> parts, Type type);
    Value concat(std::initializer_list<Value> parts, Type type) { return concat(std::span(parts), type); }

    Value pure(Op op, Type type, std::initializer_list<Value> operands, uint64_t immediate = 0) {
        return add({.op = op, .type = type, .immediate = immediate}, operands, false);
    }
    Value effect(Op op, Type type, std::span<const Value> operands, uint64_t immediate = 0) {
        return add({.op = op, .type = type, .immediate = immediate}, operands, true);
    }
    Value effect(Op op, Type type = {}, std::initializer_list<Value> operands = {}, uint64_t immediate = 0) {
        return effect(op, type, std::span(operands), immediate);
    }

private:
    Value add(Node node, std::span<const Value> operands, bool isEffect);
    Value packedConstant(Type type, uint64_t bits);
    std::optional<Value> extractFromConcat(Value whole, int bit, Type type);

    const Abilities& abilities_;
    ir::IndexPool& pool_;
    Program program_;
    Interner interner_;
    std::unordered_map<int, Widened> widened_;
    int origin_ = 0;
};

inline const Node& Value::node() const {
    return builder->program().nodes[id];
}
inline Value Value::operand(int position) const {
    return {builder, builder->program().operandsOf(id)[position]};
}
inline std::optional<uint64_t> Value::constant() const {
    return node().op == Op::Constant ? std::optional(node().immediate) : std::nullopt;
}

/// The result of an operation on scalars, if constants or an identity give it.
std::optional<Value> fold(Arith op, Type type, std::span<const Value> operands);

} // namespace roller::codegen
