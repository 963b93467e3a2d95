// Index expressions as thread code. Ranges decide between 32 and 64 bits, and whatever depends only on the
// arguments, beyond a sum, is left to the host.
#pragma once

#include "codegen/program/builder.hpp"

#include <map>

namespace roller::codegen {

class IndexEmitter {
public:
    explicit IndexEmitter(Builder& builder) : builder_(builder), pool_(builder.pool()) {}

    /// `counter` is a UInt32.
    void bindLoop(ir::Index variable, Value counter);

    /// Modulo 2^32, and modulo 2^64.
    Value narrow(ir::Index index) { return emit(index, DataType::UInt32); }
    Value wide(ir::Index index) { return emit(index, DataType::UInt64); }
    /// Of an expression that is 0 or 1.
    Value predicate(ir::Index index);

    /// An Int32 that has the sign of the index, also once a small number is added to both; if that is cheap.
    std::optional<Value> saturated(ir::Index index);

private:
    std::optional<ir::Index> clampedRest(ir::Index own, ir::Index rest);
    Value emit(ir::Index index, DataType type);
    Value compute(ir::Index index, DataType type);
    Value sum(ir::Index index, DataType type);
    Value atom(ir::Index index, DataType type);
    Value quotient(ir::Index dividend, ir::Index divisor);
    Value fetch(ir::Index index);
    Value isLess(ir::Index a, ir::Index b);
    Value isNegative(ir::Index index);

    bool fitsSigned(ir::Index index) const { return pool_.rangeOf(index).within(INT32_MIN, INT32_MAX); }
    bool fitsUnsigned(ir::Index index) const { return pool_.rangeOf(index).within(0, UINT32_MAX); }
    bool isForHost(ir::Index index) const { return pool_.usesOf(index) == ir::uses::argument; }

    Builder& builder_;
    ir::IndexPool& pool_;
    std::map<ir::Index, Value> loops_;
    std::array<std::vector<Value>, 3> known_; ///< by id: narrow, wide, predicate
};

} // namespace roller::codegen
