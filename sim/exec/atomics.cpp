// An atomic's mnemonic names its operation and type: ds_min_rtn_i32, global_atomic_smin_x2.
#include "sim/exec/atomics.hpp"

#include "lib/formats/format.hpp"
#include "sim/exec/bits.hpp"

#include <cmath>

namespace roller::sim {

std::optional<AtomicOperation> AtomicOperation::of(const isa::OpcodeInfo& row) {
    using enum Kind;
    static constexpr std::pair<std::string_view, Kind> kinds[] = {{"swap", Swap},
                                                                  {"wrxchg", Swap},
                                                                  {"cmpswap", CompareSwap},
                                                                  {"cmpst", CompareSwap},
                                                                  {"add", Add},
                                                                  {"pk", Add},
                                                                  {"sub", Subtract},
                                                                  {"rsub", ReverseSubtract},
                                                                  {"inc", Increment},
                                                                  {"dec", Decrement},
                                                                  {"min", Min},
                                                                  {"smin", Min},
                                                                  {"umin", Min},
                                                                  {"max", Max},
                                                                  {"smax", Max},
                                                                  {"umax", Max},
                                                                  {"and", And},
                                                                  {"or", Or},
                                                                  {"xor", Xor},
                                                                  {"mskor", MaskOr}};
    const std::string_view name =
        row.name.substr(row.unit == isa::Unit::Lds ? 3 : row.name.find("atomic_") + 7);
    const std::string_view stem = name.substr(0, name.find('_')), suffix = name.substr(name.rfind('_') + 1);
    const auto* kind = std::ranges::find(kinds, stem, &std::pair<std::string_view, Kind>::first);
    if (kind == std::end(kinds))
        return std::nullopt;

    AtomicOperation operation;
    operation.kind_ = kind->second;
    operation.size_ = row.accessBytes;
    if (stem == "pk")
        operation.type_ = suffix == "f16" ? Type::PackedHalf : Type::PackedBf16;
    else if (suffix == "f32" || suffix == "f64")
        operation.type_ = Type::Float;
    else if (suffix == "i32" || suffix == "i64" || stem == "smin" || stem == "smax")
        operation.type_ = Type::Signed;
    if (operation.kind_ == CompareSwap && operation.type_ == Type::Float)
        return std::nullopt;
    return operation;
}

uint64_t AtomicOperation::applyToFloats(uint64_t old, uint64_t data, bool flushes) const {
    const DataType type = type_ == Type::PackedHalf   ? DataType::Half
                          : type_ == Type::PackedBf16 ? DataType::BFloat16
                          : isDouble()                ? DataType::Double
                                                      : DataType::Float;
    const FloatFormat& format = formatOf(type);
    const auto flush = [&](uint64_t code) {
        return flushes && (code & format.magnitudeMask()) >> format.mantissaBits == 0
                   ? code & format.signMask()
                   : code;
    };
    uint64_t result = 0;
    for (unsigned at = 0; at < 8 * size_; at += format.bits()) {
        const double a = decodeFloat(format, flush(old >> at & lowBits(format.bits())));
        const double b = decodeFloat(format, flush(data >> at & lowBits(format.bits())));
        const bool keepsOld = std::isnan(b) || (a == b               ? std::signbit(a) == (kind_ == Kind::Min)
                                                : kind_ == Kind::Min ? a < b
                                                                     : a > b);
        result |= flush(encodeFloat(format,
                                    kind_ == Kind::Add ? a + b
                                    : keepsOld         ? a
                                                       : b,
                                    Overflow::NonSaturate))
                  << at;
    }
    return result;
}

uint64_t AtomicOperation::apply(uint64_t old, uint64_t data, uint64_t other, bool flushes) const {
    if (type_ >= Type::Float)
        return applyToFloats(old, data, flushes);
    const uint64_t sign = type_ == Type::Signed ? uint64_t{1} << (8 * size_ - 1) : 0;
    const uint64_t result = [&] {
        switch (kind_) {
        case Kind::Swap: return data;
        case Kind::CompareSwap: return old == other ? data : old;
        case Kind::Add: return old + data;
        case Kind::Subtract: return old - data;
        case Kind::ReverseSubtract: return data - old;
        case Kind::Increment: return old >= data ? 0 : old + 1;
        case Kind::Decrement: return old == 0 || old > data ? data : old - 1;
        case Kind::Min: return std::min(old ^ sign, data ^ sign) ^ sign;
        case Kind::Max: return std::max(old ^ sign, data ^ sign) ^ sign;
        case Kind::And: return old & data;
        case Kind::Or: return old | data;
        case Kind::Xor: return old ^ data;
        default: return (old & ~data) | other;
        }
    }();
    return result & lowBits(8 * size_);
}

Scalar AtomicOperation::apply(const Scalar& old, const Scalar& data, const Scalar& other,
                              bool flushes) const {
    Scalar result{apply(old.value, data.value, other.value, flushes), 0,
                  data.undefined != 0    ? data.origin
                  : other.undefined != 0 ? other.origin
                                         : old.origin};
    if ((old.undefined | data.undefined | other.undefined) == 0)
        return result;
    const bool isBitwise = kind_ == Kind::Swap || kind_ >= Kind::And;
    result.undefined = isBitwise ? 0 : lowBits(8 * size_);
    for (unsigned set = 0; set < 8; ++set) {
        const auto trial = [&](const Scalar& bits, unsigned index) {
            return hasLane(set, index) ? bits.value | bits.undefined : bits.value & ~bits.undefined;
        };
        result.undefined |= result.value ^ apply(trial(old, 0), trial(data, 1), trial(other, 2), flushes);
    }
    return result;
}

uint64_t AtomicOperation::changedBits(uint64_t data) const {
    return (kind_ == Kind::And                        ? ~data
            : kind_ == Kind::Or || kind_ == Kind::Xor ? data
                                                      : allLanes) &
           lowBits(8 * size_);
}

bool AtomicOperation::changesWholeByte(uint64_t data) const {
    uint64_t bits = changedBits(data);
    while (bits != 0 && (bits & 0xFF) != 0xFF)
        bits >>= 8;
    return bits != 0;
}

std::optional<std::pair<unsigned, unsigned>> AtomicOperation::changedBytes(uint64_t data) const {
    const uint64_t bits = changedBits(data);
    if (bits == 0)
        return std::nullopt;
    return std::pair<unsigned, unsigned>(std::countr_zero(bits) / 8, (std::bit_width(bits) - 1) / 8);
}

Scalar laneValue(const Registers& registers, unsigned first, unsigned size, unsigned lane) {
    const Scalar low = registers.lane(first, lane),
                 high = size == 8 ? registers.lane(first + 1, lane) : Scalar{};
    return {low.value | high.value << 32, low.undefined | high.undefined << 32,
            low.undefined != 0 ? low.origin : high.origin};
}

} // namespace roller::sim
