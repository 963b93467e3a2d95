// Global accesses that may be misaligned, on a target whose instructions may not.
//
// Where words are aligned, a vector moves in pieces. Otherwise a load reads the aligned units that it
// touches, and shifts; a store shifts, writes the whole words in its middle, and writes its two ends in bytes
// and halves. So the layout of a tile, and with it every result, is the same wherever a tensor lies.
#include "codegen/walk/global_access.hpp"

#include "codegen/program/operators.hpp"

namespace roller::codegen {
namespace {

using enum DataType;

/// The four bytes that start `bytes` modulo 4 into `low`.
Value funnel(Value high, Value low, Value bytes) {
    return low.builder->arith(Arith::FunnelShift, UInt32, {high, low, bytes << 3});
}

} // namespace

int GlobalAccess::knownAlignment() const {
    const ir::Kernel& kernel = state_.kernel;
    const int widest = kernel.target->accessBits / 8, slot = kernel.pointerSlotOf(operation_.tensor);
    if (!kernel.target->needsAlignedAccesses)
        return anyAlignment;
    int bytes =
        operation_.tensor == kernel.workspaceTag()
            ? widest
            : std::max(static_cast<int>(kernel.arguments[slot].multiple), bitsOf(operation_.type) / 8);
    while (bytes > 1 && !pool_.isMultipleOf(firstBit_, 8 * bytes))
        bytes /= 2;
    return bytes;
}

Value GlobalAccess::readMisaligned(const Address& address, Type type) {
    const int bytes = type.bits() / 8;
    if (const int piece = address.alignment; piece >= 4 || bytes < 4)
        return joined(type, bytes / piece, [&](int number) {
            return read(shifted(address, builder_.u32(number * piece)), {UInt8, piece});
        });

    // Units of 16 bytes would save a load, but cost two more registers and six more selects.
    const int unit = bytes > 8 ? 8 : 4;
    const Value low = word(address.offset, 0), skew = low & (unit - 1);
    Address first = address;
    first.offset = joinWords(low & -unit, word(address.offset, 1));
    first.alignment = unit;
    std::vector<Value> words;
    for (int done = 0; done <= bytes; done += unit) {
        Address next = shifted(first, builder_.u32(done));
        if (done == bytes)
            next.predicate = next.predicate & notEqual(skew, 0);
        const Value loaded = read(next, {UInt32, unit / 4});
        for (int number = 0; number < unit / 4; ++number)
            words.push_back(word(loaded, number));
    }
    for (size_t at = 0; unit > 4 && at + 1 < words.size(); ++at)
        words[at] = select(skew < 4, words[at], words[at + 1]);
    return joined(type, bytes / 4,
                  [&](int number) { return funnel(words[number + 1], words[number], skew); });
}

void GlobalAccess::writeMisaligned(const Address& address, Value data) {
    const int bytes = data.type().bits() / 8;
    if (const int piece = address.alignment; piece >= 4 || bytes <= 4) {
        for (int done = 0; done < bytes; done += piece)
            write(shifted(address, builder_.u32(done)), builder_.extract(data, 8 * done, {UInt8, piece}));
        return;
    }

    const Value low = word(address.offset, 0), head = -low & 3, tail = low & 3;
    const Value always = builder_.boolean(true), first = word(data, 0), last = word(data, bytes / 4 - 1);
    const auto put = [&](Address place, int offset, Value bits, int size, Value isPresent) {
        place = shifted(place, builder_.u32(offset));
        place.alignment = size;
        place.predicate = place.predicate & isPresent;
        write(place, builder_.extract(bits, 0, {UInt8, size}));
    };
    const Address middle = shifted(address, head);
    for (int number = 0; 4 * (number + 1) < bytes; ++number)
        put(middle, 4 * number, funnel(word(data, number + 1), word(data, number), head), 4, always);
    put(middle, bytes - 4, last, 4, equal(tail, 0));

    const Value odd = address.alignment == 1 ? low & 1 : like(low, 0);
    put(address, 0, first, 1, notEqual(odd, 0));
    put(shifted(address, odd), 0, first >> (odd << 3), 2, head >= 2);
    put(middle, bytes - 4, last >> (head << 3), 2, tail >= 2);
    put(address, bytes - 1, last >> 24, 1, notEqual(odd, 0));
}

} // namespace roller::codegen
