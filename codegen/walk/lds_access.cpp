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
        const int64_t immediate = pool.offsetOf(address) % state_.builder.abilities().ldsImmediateLimit;
        return {state_.indices.narrow(pool.add(address, -immediate)), immediate};
    }

private:
    WalkState& state_;
    Site& site_;
    Index elementPart_, rest_;
};

} // namespace

Tile loadLds(WalkState& state, const Operation& operation) {
    Site site(state, operation);
    LdsAddresses addresses(state, operation, site);
    Tile tile(site.vectors().count() * site.vectors().width());
    for (int vector = 0; vector < site.vectors().count(); ++vector) {
        const auto [address, immediate] = addresses.of(vector);
        tile.set(site.vectors(), vector,
                 state.builder.effect(Op::LdsLoad, site.vectorType(), {address}, immediate));
    }
    return tile;
}

void storeLds(WalkState& state, const Operation& operation, const Tile& data) {
    Site site(state, operation);
    LdsAddresses addresses(state, operation, site);
    for (int vector = 0; vector < site.vectors().count(); ++vector) {
        const auto [address, immediate] = addresses.of(vector);
        state.builder.effect(Op::LdsStore, {},
                             {data.get(site.vectors(), vector), address, site.predicate(vector)}, immediate);
    }
}

} // namespace roller::codegen
