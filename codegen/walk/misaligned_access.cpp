// Global accesses that may be misaligned, on a target whose instructions may not.
//
// Where words are aligned, a vector moves in pieces. Otherwise a load reads the aligned units that it
// touches, and shifts; a store shifts, writes the whole words in its middle, and writes its two ends in bytes
// and halves. So the layout of a tile, and with it every result, is the same wherever a tensor lies.
#include "codegen/walk/global_access.hpp"

#include "codegen/program/operators.hpp"

#include <algorithm>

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

/// Most terms are multiples of 8. Without them, a thread's vectors and a loop's steps often share one value.
Value GlobalAccess::lowBitsOf(ir::Index address) {
    std::vector<ir::Term> terms = pool_.termsOf(address);
    std::erase_if(terms, [](const ir::Term& term) { return term.weight % 8 == 0; });
    return state_.indices.narrow(pool_.sum(std::move(terms), pool_.offsetOf(address) % 8));
}

Value GlobalAccess::readUnits(const Address& address, Type type, std::optional<Value> wanted) {
    const int bytes = type.bits() / 8;
    const auto unitAt = [&](const Address& first, int done, Value skew) {
        Address next = shifted(first, builder_.u32(done));
        if (done > 0 && (wanted || done == bytes))
            next.predicate = next.predicate & (wanted ? *wanted + skew > done : notEqual(skew, 0));
        return next;
    };
    if (const int piece = std::min(address.alignment, bytes); piece >= 4 || bytes < 4)
        return joined(type, bytes / piece, [&](int number) {
            return read(unitAt(address, number * piece, builder_.u32(0)), {UInt8, piece});
        });

    // Units of 16 bytes would save a load, but cost two more registers and six more selects.
    const int unit = bytes > 8 ? 8 : 4;
    const Value skew = address.low & (unit - 1);
    Address first = address;
    first.offset = joinWords(word(address.offset, 0) - skew, word(address.offset, 1));
    first.alignment = unit;
    std::vector<Value> words;
    for (int done = 0; done <= bytes; done += unit) {
        const Value loaded = read(unitAt(first, done, skew), {UInt32, unit / 4});
        for (int number = 0; number < unit / 4; ++number)
            words.push_back(word(loaded, number));
    }
    for (size_t at = 0; unit > 4 && at + 1 < words.size(); ++at)
        words[at] = select(skew < 4, words[at], words[at + 1]);
    return joined(type, bytes / 4,
                  [&](int number) { return funnel(words[number + 1], words[number], skew); });
}

bool GlobalAccess::readsInUnits() const {
    return alignment_ != anyAlignment && elementsInWholeBytes() == 1 && site_.vectorType().bits() >= 32;
}

/// An aligned unit cannot cross into another page, so the last is read whole, and its excess is cleared.
Value GlobalAccess::readRagged(int vector) {
    const Type type = site_.vectorType();
    const Value wanted = remainderOf(vector) * (bitsOf(type.element) / 8);
    const Value loaded = readUnits(addressOf(vector), type, wanted);
    const Value partial = (builder_.u32(1) << (wanted << 3)) - 1;
    return joined(type, type.words(), [&](int number) {
        const Value mask = select(wanted >= 4 * number + 4, like(partial, UINT32_MAX),
                                  select(wanted > 4 * number, partial, 0));
        return word(loaded, number) & mask;
    });
}

void GlobalAccess::writeMisaligned(const Address& address, Value data) {
    const int bytes = data.type().bits() / 8;
    if (const int piece = address.alignment; piece >= 4 || bytes <= 4) {
        for (int done = 0; done < bytes; done += piece)
            write(shifted(address, builder_.u32(done)), builder_.extract(data, 8 * done, {UInt8, piece}));
        return;
    }

    const Value low = address.low, head = -low & 3, tail = low & 3;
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
