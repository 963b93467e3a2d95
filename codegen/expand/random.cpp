// The generators of lib/formats/random.hpp, on the device.
#include "codegen/expand/expand.hpp"

#include "codegen/program/operators.hpp"
#include "lib/formats/random.hpp"

namespace roller::codegen {
namespace {

using enum DataType;

Value lfsr(Value state) {
    const Value taps = bitcast(bitcast(state, Int32) >> 31, UInt32) & lfsrTaps;
    return state << 1 ^ taps;
}

/// Neighbours ask for the same block, which is therefore computed once.
Value philox(Value seed, Value offset, Value block, Value number) {
    Builder& builder = *seed.builder;
    std::array words{word(block, 0), word(block, 1), word(offset, 0), word(offset, 1)};
    for (uint32_t round = 0; round < philoxRounds; ++round) {
        std::array<Value, 4> next;
        for (int half = 0; half < 2; ++half) {
            const int other = 1 - half;
            const Value product = builder.arith(Arith::MulWide, UInt64,
                                                {words[2 * other], builder.u32(philoxMultipliers[other])});
            const Value key = word(seed, half) + round * philoxKeySteps[half];
            const Value keyed = words[2 * half + 1] ^ key;
            next[2 * half] = word(product, 1) ^ keyed;
            next[2 * half + 1] = word(product, 0);
        }
        words = next;
    }
    const Value isEven = equal(number & 1, 0), isLow = number < 2;
    const Value low = select(isEven, words[0], words[1]);
    return select(isLow, low, select(isEven, words[2], words[3]));
}

Value roundingHash(Value value, Value thread, Value seed) {
    const Value bits = bitcast(value, UInt32), low = bits & 0xFFFF;
    const Value folded = low ^ bits >> 16, shifted = folded << 5;
    const Value mixed = (shifted | (folded & 31) << 11) * 0x700149;
    const Value threadPart = (thread & 0xFFFFFF) * 229791;
    return mixed ^ threadPart ^ (seed ^ 0x1337137);
}

} // namespace

Value expandRandom(Arith op, std::span<const Value> operands) {
    if (op == Arith::LfsrStep)
        return lfsr(operands[0]);
    if (op == Arith::Philox)
        return philox(operands[0], operands[1], operands[2], operands[3]);
    return roundingHash(operands[0], operands[1], operands[2]);
}

} // namespace roller::codegen
