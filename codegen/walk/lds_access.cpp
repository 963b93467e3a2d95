#include "codegen/walk/lds_access.hpp"

#include "codegen/program/operators.hpp"

namespace roller::codegen {
namespace {

using namespace ir;

class LdsAddresses {
public:
    LdsAddresses(WalkState& state, const Operation& operation, Site& site) : state_(state), site_(site) {
        IndexPool& pool = state.kernel.pool();
        const Index bits =
            pool.mul(state.kernel.coordinates.valueOf(operation.dimension), bitsOf(operation.type));
        const Index bytes = pool.add(pool.div(bits, 8), state.kernel.buffers[operation.buffer].offset);
        std::tie(elementPart_, rest_) = pool.split(bytes, uses::element);
    }

    /// A register, and an immediate to add to it.
    std::pair<Value, uint64_t> of(int vector) {
        IndexPool& pool = state_.kernel.pool();
        const Index address = pool.add(site_.at(elementPart_, vector), rest_);
        // Room is left for the later pieces of a vector.
        const int64_t limit = state_.builder.abilities().ldsImmediateLimit,
                      low = pool.offsetOf(address) % limit;
        const int64_t immediate = low + site_.vectorType().bits() / 8 > limit ? 0 : low;
        return {state_.indices.narrow(pool.add(address, -immediate)), immediate};
    }

    /// Of the wave's first lane. The threads' part is the same for every vector.
    Value firstLaneOf(int vector) {
        IndexPool& pool = state_.kernel.pool();
        const auto [own, uniform] = pool.split(pool.add(site_.at(elementPart_, vector), rest_), uses::thread);
        const Value first =
            state_.builder.pure(Op::FirstLane, DataType::UInt32, {state_.indices.narrow(own)});
        const Value moved = first + state_.indices.narrow(pool.add(uniform, -pool.offsetOf(uniform)));
        return moved + pool.offsetOf(uniform);
    }

private:
    WalkState& state_;
    Site& site_;
    Index elementPart_, rest_;
};

/// An access must be aligned to its size, so a vector of 24 bytes goes in pieces of 8.
Type pieceOf(Type vector) {
    const int bytes = vector.bits() / 8;
    return (bytes & -bytes) == bytes ? vector : Type(DataType::UInt8, bytes & -bytes);
}

} // namespace

Tile loadLds(WalkState& state, const Operation& operation) {
    Site site(state, operation);
    LdsAddresses addresses(state, operation, site);
    Tile tile(site.vectors().count() * site.vectors().width());
    for (int vector = 0; vector < site.vectors().count(); ++vector) {
        if (operation.isInPlace) {
            tile.set(vector, addresses.firstLaneOf(vector));
            continue;
        }
        const auto [address, immediate] = addresses.of(vector);
        const Type piece = pieceOf(site.vectorType());
        std::vector<Value> pieces;
        for (int bit = 0; bit < site.vectorType().bits(); bit += piece.bits())
            pieces.push_back(
                state.builder.effect(operation.isTransposing ? Op::TransposingLdsLoad : Op::LdsLoad, piece,
                                     {address}, immediate + bit / 8));
        tile.set(site.vectors(), vector, state.builder.concat(pieces, site.vectorType()));
    }
    return tile;
}

void storeLds(WalkState& state, const Operation& operation, const Tile& data) {
    Site site(state, operation);
    LdsAddresses addresses(state, operation, site);
    for (int vector = 0; vector < site.vectors().count(); ++vector) {
        const auto [address, immediate] = addresses.of(vector);
        const Type piece = pieceOf(site.vectorType());
        const Value value = data.get(site.vectors(), vector);
        for (int bit = 0; bit < site.vectorType().bits(); bit += piece.bits())
            state.builder.effect(Op::LdsStore, {},
                                 {state.builder.extract(value, bit, piece), address, site.predicate(vector)},
                                 immediate + bit / 8);
    }
}

void storeLdsDirectly(WalkState& state, const Operation& operation, GlobalAccess& load) {
    Site site(state, operation);
    LdsAddresses addresses(state, operation, site);
    for (int vector = 0; vector < site.vectors().count(); ++vector) {
        if (state.kernel.target->directLoadsScatter) {
            const auto [address, immediate] = addresses.of(vector);
            load.scatterToLds(vector, address, immediate);
        } else {
            load.loadToLds(vector, addresses.firstLaneOf(vector));
        }
    }
}

} // namespace roller::codegen
