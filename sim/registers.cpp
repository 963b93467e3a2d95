// The parts of the register file that are off the fast path.
#include "sim/registers.hpp"

#include "isa/operands.hpp"

#include <cstring>

namespace roller::sim {

ScalarSource::ScalarSource(const isa::Operand& operand, isa::OperandType type) {
    using enum isa::OperandType;
    if (operand.kind == isa::Operand::Kind::Constant) {
        constant = isa::constantValue(operand, type);
    } else if (operand.kind == isa::Operand::Kind::Sgpr) {
        kind = operand.count > 1 ? Kind::Pair : Kind::Single;
        number = operand.value;
    } else if (operand.kind != isa::Operand::Kind::Special) {
        return;
    } else if (operand.value == isa::scc) {
        kind = Kind::Single;
        number = sccRegister;
    } else if (operand.value == isa::vccz || operand.value == isa::execz) {
        kind = Kind::PairIsZero;
        number = operand.value == isa::vccz ? isa::vcc : isa::exec;
    } else {
        const bool isLimit = operand.value == isa::sharedLimit || operand.value == isa::privateLimit;
        constant = (operand.value < isa::privateBase ? sharedAperture : privateAperture) << 32 |
                   (isLimit ? lowBits(32) : 0);
        if (type != B64 && type != I64 && type != F64)
            constant &= lowBits(32);
    }
}

void Registers::fillWithGarbage(unsigned vectorCount, uint64_t seed, bool markUndefined) {
    static constexpr auto scalarOrigins = [] {
        std::array<Origin, scalarRegisterCount> origins{};
        for (unsigned number = 0; number < origins.size(); ++number)
            origins[number] = {Origin::Register, number};
        return origins;
    }();
    v.resize(vectorCount);
    vUndefined.resize(vectorCount);
    vState.resize(vectorCount);

    fillGarbage(s.data(), sizeof s, seed);
    s[sccRegister] &= 1;
    sUndefined.fill(markUndefined ? ~0U : 0);
    sUndefined[sccRegister] &= 1;
    sOrigin = scalarOrigins;

    fillGarbage(v.data(), vectorCount * sizeof(Lanes), ~seed);
    if (markUndefined)
        std::memset(static_cast<void*>(vUndefined.data()), 0xFF, vectorCount * sizeof(Lanes));
    for (unsigned index = 0; index < vectorCount; ++index)
        vState[index] = {markUndefined ? allLanes : 0, {Origin::Register, scalarRegisterCount + index}};
}

void Registers::readShadow(unsigned index, Lanes& out) const {
    out.fill(0);
    if (vState[index].undefinedLanes != 0)
        copyLanes(vUndefined[index], out, vState[index].undefinedLanes);
}

void Registers::setShadow(unsigned index, const Lanes& undefined, uint64_t lanes, Origin origin) {
    const uint64_t affected = nonZeroLanes(undefined) & lanes;
    VectorState& state = vState[index];
    state.undefinedLanes = (state.undefinedLanes & ~lanes) | affected;
    if (affected != 0) {
        copyLanes(undefined, vUndefined[index], affected);
        state.origin = origin;
    }
}

} // namespace roller::sim
