// The parts of a global access that do not fill whole bytes.
//
// Where rows start at a byte, vectors are whole bytes, and only a row's last byte can be partial. No other
// element lies in it, so its thread reads it and writes it back. Otherwise elements move one at a time, and
// since two threads may then share a byte, every store to the tensor is a pair of atomics on the aligned
// word.
#include "codegen/walk/global_access.hpp"

#include "codegen/program/operators.hpp"
#include "lib/integers.hpp"

#include <numeric>

namespace roller::codegen {

using namespace ir;
using enum DataType;

int GlobalAccess::elementsInWholeBytes() const {
    return 8 / std::gcd(bitsOf(operation_.type), 8);
}

Value GlobalAccess::bitInByte(int element) {
    return state_.indices.narrow(site_.at(firstBit_, element)) & 7;
}

Value GlobalAccess::readElement(int element) {
    const int size = bitsOf(operation_.type);
    const Address address = addressOf(element);
    const Value bit = bitInByte(element);
    Value bytes = read(address, UInt8);
    if (8 % size != 0) {
        Address next = shifted(address, builder_.u32(1));
        next.predicate = next.predicate & (bit > 8 - size);
        bytes = builder_.concat({bytes, read(next, UInt8)}, UInt16);
    }
    return builder_.extract(zeroExtended(bytes) >> bit, 0, operation_.type);
}

void GlobalAccess::writeElement(int element, Value data) {
    const int size = bitsOf(operation_.type);
    const Address address = addressOf(element);
    if (address.predicate.constant() == 0)
        return;
    const Value low = word(address.offset, 0), bit = (low & 3) << 3 | bitInByte(element);
    const Value first = joinWords(low & ~3U, word(address.offset, 1));
    const auto update = [&](Value where, Value mask, Value bits, Value predicate, uint64_t immediate) {
        builder_.effect(Op::GlobalAnd, {}, {~mask, where, predicate}, immediate);
        builder_.effect(Op::GlobalOr, {}, {bits, where, predicate}, immediate);
    };
    const Value mask = builder_.u32(lowBits(size)), code = zeroExtended(data);
    builder_.effect(Op::Use, {}, {code}); // It may come from the very bits that are about to be cleared.
    update(first, mask << bit, code << bit, address.predicate, 0);
    if (8 % size != 0)
        update(first, mask >> -bit, code >> -bit, address.predicate & (bit > 32 - size), 4);
}

GlobalAccess::Tail GlobalAccess::tailOf(int vector) {
    const int unit = elementsInWholeBytes(), size = bitsOf(operation_.type);
    const Value count = remainderOf(vector), bits = (count & (unit - 1)) * size;
    const Address start = shifted(addressOf(vector), (count & (vectors().width() - unit)) * size >> 3);
    Tail tail{.mask = (builder_.u32(1) << bits) - 1};
    for (int byte = 0; byte < unit * size / 8; ++byte) {
        Address& address = tail.bytes.emplace_back(shifted(start, builder_.u32(byte)));
        address.predicate = address.predicate & (bits > 8 * byte);
    }
    const int bytes = static_cast<int>(tail.bytes.size());
    tail.old =
        zeroExtended(joined({UInt8, bytes}, bytes, [&](int byte) { return read(tail.bytes[byte], UInt8); }));
    return tail;
}

Value GlobalAccess::readTail(int vector) {
    const Tail tail = tailOf(vector);
    return builder_.extract(tail.old & tail.mask, 0, {operation_.type, elementsInWholeBytes()});
}

void GlobalAccess::writeTail(int vector, Value data) {
    const Tail tail = tailOf(vector);
    const Value merged = (zeroExtended(data) & tail.mask) | (tail.old & ~tail.mask);
    for (int byte = 0; byte < std::ssize(tail.bytes); ++byte)
        write(tail.bytes[byte], builder_.extract(merged, 8 * byte, UInt8));
}

} // namespace roller::codegen
