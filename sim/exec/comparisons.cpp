// What the vector comparisons compute in one lane.
// The low bits of an opcode's number are a set of outcomes: less, equal, greater, and for floats, unordered.
#include "sim/exec/lane_operation.hpp"

namespace roller::sim {
namespace {

template <class T>
LaneOperation comparison(uint32_t outcomes) {
    LaneOperation operation = fast([](T a, T b, Context context) {
        const uint32_t outcome = (a < b ? 1U : 0U) | (a == b ? 2U : 0U) | (a > b ? 4U : 0U);
        return ((outcome == 0 ? 8 : outcome) & context.immediate) != 0;
    });
    operation.immediate = outcomes;
    return operation;
}

/// The classes, from bit 0: signalling and quiet NaN; negative infinity, normal, subnormal and zero; and the
/// positive ones in reverse order.
template <class Bits, unsigned exponentBits, unsigned mantissaBits>
LaneOperation classTest() {
    return plain([](Bits bits, Low<10> classes) {
        const uint64_t mantissa = bits & lowBits(mantissaBits),
                       exponent = bits >> mantissaBits & lowBits(exponentBits);
        const bool negative = (bits >> (exponentBits + mantissaBits) & 1) != 0,
                   top = exponent == lowBits(exponentBits);
        if (top && mantissa != 0)
            return hasLane(classes, mantissa >> (mantissaBits - 1));
        const unsigned rank = top ? 3 : exponent != 0 ? 2 : mantissa != 0 ? 1 : 0;
        return hasLane(classes, negative ? 5 - rank : 6 + rank);
    });
}

} // namespace

LaneOperation comparisonOperation(isa::Opcode opcode) {
    const isa::OpcodeInfo& row = isa::info(opcode);
    const std::string_view type = row.name.substr(row.name.size() - 3);
    if (row.name.find("_class_") != std::string_view::npos)
        return with(&LaneOperation::rawHalves, type == "f16"   ? classTest<uint32_t, 5, 10>()
                                               : type == "f32" ? classTest<uint32_t, 8, 23>()
                                                               : classTest<uint64_t, 11, 52>());
    const uint32_t number = row.number[0];
    const bool wide = type.ends_with("64");
    if (type[0] == 'f')
        return wide ? comparison<double>(number & 15) : comparison<float>(number & 15);
    if (type[0] == 'i')
        return wide ? comparison<int64_t>(number & 7) : comparison<int32_t>(number & 7);
    return wide ? comparison<uint64_t>(number & 7) : comparison<uint32_t>(number & 7);
}

} // namespace roller::sim
