#include "codegen/walk/global_access.hpp"

#include "codegen/program/operators.hpp"
#include "lib/integers.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace roller::codegen {

using namespace ir;
using enum DataType;

namespace {

constexpr int widestBytes = 16;

/// The largest access that fits in this many bytes.
int pieceOf(int bytes) {
    return static_cast<int>(std::bit_floor<unsigned>(std::min(bytes, widestBytes)));
}

Value selectBits(Value condition, Value a, Value b) {
    Builder& builder = *a.builder;
    std::vector<Value> words;
    for (int done = 0, bits = a.type().bits(); done < bits; done += words.back().type().bits()) {
        const DataType piece = bits - done >= 32 ? UInt32 : bits - done >= 16 ? UInt16 : UInt8;
        words.push_back(select(condition, builder.extract(a, done, piece), builder.extract(b, done, piece)));
    }
    return builder.concat(words, a.type());
}

} // namespace

GlobalAccess::GlobalAccess(WalkState& state, const Operation& operation)
    : state_(state), builder_(state.builder), pool_(state.kernel.pool()), operation_(operation),
      site_(state, operation) {
    std::vector<Binding> first;
    first.reserve(operation.vector.size());
    for (int position : operation.vector)
        first.push_back({state.kernel.elementDigit(state.kernel.layouts[operation.layout], position), {}});
    const Index elements = pool_.substitute(state.kernel.coordinates.valueOf(operation.dimension), first);
    firstBit_ = pool_.mul(elements, bitsOf(operation.type));
    alignment_ = knownAlignment();
    const Index bytes = pool_.div(firstBit_, 8);
    std::tie(elementPart_, base_) = pool_.split(bytes, uses::element);
    std::tie(threadPart_, base_) = pool_.split(base_, uses::thread);
    const int slot = state.kernel.pointerSlotOf(operation.tensor);
    const int64_t reach = int64_t{builder_.abilities().bufferReach} - 4 * widestBytes;
    const bool isAtomic = isSubByte() && operation.kind == Kind::Store; // needs to know its whole address
    // Whatever the ranges say, an element that is really accessed lies within its tensor.
    const bool isCompact =
        operation.tensor != state.kernel.workspaceTag() && state.kernel.arguments[slot].max == compactBytes;
    const bool isAbove = pool_.rangeOf(base_).min >= 0 && pool_.rangeOf(threadPart_).min >= 0 &&
                         pool_.rangeOf(elementPart_).min >= 0;
    isBuffered_ = !isAtomic && reach > 0 &&
                  (isCompact || (isAbove && pool_.rangeOf(pool_.add(threadPart_, elementPart_)).max < reach));
    if (isBuffered_ && !isAbove)
        shift_ = std::exchange(base_, {});
    base_ = pool_.add(base_, pool_.argument(slot));
}

Value GlobalAccess::bufferSize(std::span<const Binding> bindings) {
    Value size = builder_.u32(builder_.abilities().bufferReach);
    for (Index test : site_.uniformTests())
        size = select(state_.indices.predicate(pool_.substitute(test, bindings)), size, 0);
    return size;
}

Value GlobalAccess::descriptor(std::span<const Binding> bindings) {
    const Value base = state_.indices.wide(pool_.substitute(base_, bindings));
    return builder_.concat({base, bufferSize(bindings), builder_.u32(builder_.abilities().bufferFlags)},
                           {UInt32, 4});
}

bool GlobalAccess::carryDescriptor(Index counter) {
    if (!isBuffered_ || !pool_.dependsOn(base_, counter) || !pool_.slope(base_, counter))
        return false;
    descriptor_ = builder_.effect(Op::Phi, {UInt32, 4}, {descriptor({{{counter, {}}}})},
                                  static_cast<uint64_t>(PhiClass::Uniform));
    return true;
}

std::array<Value, 2> GlobalAccess::nextDescriptor(Index counter) {
    const Value step = state_.indices.wide(*pool_.slope(base_, counter));
    const Value base = builder_.extract(descriptor_, 0, UInt64) + step;
    const Value size = site_.uniformTests().empty() ? word(descriptor_, 2)
                                                    : bufferSize({{{counter, pool_.add(counter, 1)}}});
    return {descriptor_, builder_.concat({base, size, word(descriptor_, 3)}, {UInt32, 4})};
}

GlobalAccess::Address GlobalAccess::addressOf(int vector, int lane) {
    const Index element = site_.at(elementPart_, vector);
    Address address{.predicate = site_.predicate(vector, lane), .alignment = alignment_};
    if (!isBuffered_) {
        const Value first = state_.indices.wide(pool_.add(base_, threadPart_));
        address.offset = first + state_.indices.wide(element);
        address.predicate = address.predicate & site_.uniformPredicate();
        if (alignment_ != anyAlignment)
            address.low = lowBitsOf(pool_.add(pool_.add(base_, threadPart_), element));
        return address;
    }
    if (descriptor_.builder == nullptr)
        descriptor_ = descriptor({});
    const auto [own, uniform] = pool_.split(element, uses::thread);
    if (shift_) {
        const auto [changing, fixed] = pool_.split(pool_.add(*shift_, uniform), uses::loop);
        const Value first = state_.indices.narrow(pool_.sum({{threadPart_}, {own}, {fixed}}));
        address.offset = first + state_.indices.narrow(changing);
        address.uniform = builder_.u32(0);
        return address;
    }
    address.immediate =
        static_cast<uint32_t>(pool_.offsetOf(uniform) % builder_.abilities().bufferImmediateLimit);
    address.offset = state_.indices.narrow(pool_.add(threadPart_, own));
    address.uniform = state_.indices.narrow(pool_.add(uniform, -int64_t{address.immediate}));
    return address;
}

GlobalAccess::Address GlobalAccess::shifted(Address address, Value bytes, int step) const {
    if (address.low.builder != nullptr)
        address.low = address.low + bytes;
    if (address.alignment != anyAlignment)
        address.alignment = std::gcd(address.alignment, static_cast<int>(bytes.constant().value_or(step)));
    const uint32_t limit = builder_.abilities().bufferImmediateLimit;
    if (const auto fixed = bytes.constant(); fixed && isBuffered_ && address.immediate + *fixed < limit)
        address.immediate += *fixed;
    else
        address.offset = address.offset + (isBuffered_ ? bytes : convert(bitcast(bytes, Int32), UInt64));
    return address;
}

Value GlobalAccess::read(const Address& address, Type type) {
    if (address.predicate.constant() == 0)
        return builder_.constant(type, 0);
    if (const int bytes = type.bits() / 8, piece = pieceOf(bytes); piece != bytes) {
        const Value low = read(address, {UInt8, piece});
        return builder_.concat({low, read(shifted(address, builder_.u32(piece)), {UInt8, bytes - piece})},
                               type);
    }
    if (!address.suits(type.bits() / 8))
        return readUnits(address, type);
    const auto load = [&](Op op, std::initializer_list<Value> operands) {
        return operation_.isPrefetch ? builder_.effect(op, type, operands, address.immediate)
                                     : builder_.pure(op, type, operands, address.immediate);
    };
    if (isBuffered_)
        return load(Op::BufferLoad,
                    {descriptor_, select(address.predicate, address.offset, builder_.abilities().bufferReach),
                     address.uniform});
    const Value loaded = load(Op::GlobalLoad, {address.offset, address.predicate});
    if (builder_.abilities().zeroesSkippedLoads)
        return loaded;
    return selectBits(address.predicate, loaded, builder_.constant(type, 0));
}

void GlobalAccess::write(const Address& address, Value data) {
    if (address.predicate.constant() == 0)
        return;
    if (const int bytes = data.type().bits() / 8, piece = pieceOf(bytes); piece != bytes) {
        write(address, builder_.extract(data, 0, {UInt8, piece}));
        write(shifted(address, builder_.u32(piece)),
              builder_.extract(data, 8 * piece, {UInt8, bytes - piece}));
    } else if (!address.suits(bytes)) {
        writeMisaligned(address, data);
    } else if (isBuffered_) {
        builder_.effect(Op::BufferStore, {},
                        {data, descriptor_,
                         select(address.predicate, address.offset, builder_.abilities().bufferReach),
                         address.uniform},
                        address.immediate);
    } else {
        builder_.effect(Op::GlobalStore, {}, {data, address.offset, address.predicate});
    }
}

Tile GlobalAccess::load() {
    Tile tile(state_.kernel.layouts[operation_.layout].elementCount());
    for (int vector = 0; vector < vectors().count(); ++vector)
        tile.set(vectors(), vector, load(vector));
    return tile;
}

Value GlobalAccess::load(int vector) {
    if (site_.isRagged() && readsInUnits())
        return readRagged(vector);
    const int last = vectors().width() - 1;
    const Value value = isSubByte() ? readElement(vector) : read(addressOf(vector, last), site_.vectorType());
    return site_.isRagged() ? selectBits(site_.predicate(vector, last), value, readRemainder(vector)) : value;
}

bool GlobalAccess::canLoadToLds() const {
    const TargetDescription& target = *state_.kernel.target;
    if (site_.isRagged() || site_.vectorType().bits() != target.directLdsBits)
        return false;
    if (target.directLoadsScatter)
        return Address{.alignment = alignment_}.suits(target.directLdsBits / 8);
    // What such a load writes where it is out of range is disputed, so no guard may call for zeros.
    const CoordinateGraph& coordinates = state_.kernel.coordinates;
    const bool needsZeros = std::ranges::any_of(operation_.guards, [&](int guard) {
        return coordinates.transform(coordinates[guard].producer).inputs.size() > 1;
    });
    return isBuffered_ && !needsZeros && !operation_.givesZeros;
}

void GlobalAccess::scatterToLds(int vector, Value destination, uint64_t immediate) {
    const Address address = addressOf(vector);
    builder_.effect(Op::GlobalToLds, site_.vectorType(), {address.offset, destination, address.predicate},
                    immediate);
}

void GlobalAccess::loadToLds(int vector, Value destination) {
    // The immediate would move the destination too.
    const Address address = addressOf(vector);
    builder_.effect(Op::BufferToLds, site_.vectorType(),
                    {descriptor_, select(address.predicate, address.offset, builder_.abilities().bufferReach),
                     address.uniform + address.immediate, destination});
}

void GlobalAccess::store(int vector, Value data) {
    if (isSubByte())
        return writeElement(vector, data);
    write(addressOf(vector, vectors().width() - 1), data);
    if (!site_.isRagged())
        return;
    // Without buffers each piece takes much arithmetic, and few waves have one.
    const bool skips = builder_.abilities().bufferReach == 0 && elementsInWholeBytes() == 1;
    if (skips) {
        // What is first needed inside a branch is worked out again after it, and its inputs may be
        // overwritten.
        builder_.effect(Op::Use, {}, {data});
        builder_.effect(Op::If, {},
                        {site_.predicate(vector) & ~site_.predicate(vector, vectors().width() - 1)});
    }
    writeRemainder(vector, data);
    if (skips)
        builder_.effect(Op::EndIf);
}

Value GlobalAccess::remainderOf(int vector) {
    return state_.indices.narrow(pool_.min(site_.remaining(vector), pool_.constant(vectors().width())));
}

/// The vector that crosses the end moves in halves: 7 elements are 4, 2 and 1.
GlobalAccess::Half GlobalAccess::halfOf(int vector, int elements) {
    const int width = vectors().width();
    const Value count = remainderOf(vector);
    const Value isPresent = notEqual(count & elements, 0);
    const int unit = elementsInWholeBytes();
    const Value units = (count & (width - 2 * elements)) >> std::countr_zero<unsigned>(unit);
    const Value skipped = units * (unit * bitsOf(operation_.type) / 8);
    Address address = shifted(addressOf(vector), skipped, 2 * elements * bitsOf(operation_.type) / 8);
    address.predicate = address.predicate & isPresent;
    return {address, isPresent};
}

Value GlobalAccess::readRemainder(int vector) {
    const int unit = elementsInWholeBytes();
    Value rest = unit > 1 ? readTail(vector) : builder_.constant(operation_.type, 0);
    for (int half = unit; half < vectors().width(); half *= 2) {
        const auto [address, isPresent] = halfOf(vector, half);
        const Value piece = read(address, rest.type());
        const Value low = half == 1 ? piece : selectBits(isPresent, piece, rest);
        rest =
            builder_.concat({low, selectBits(isPresent, rest, like(rest, 0))}, {operation_.type, 2 * half});
    }
    return rest;
}

void GlobalAccess::writeRemainder(int vector, Value data) {
    for (int half = vectors().width() / 2; half >= elementsInWholeBytes(); half /= 2) {
        const auto [address, isPresent] = halfOf(vector, half);
        const Type type{operation_.type, half};
        const Value low = builder_.extract(data, 0, type);
        write(address, low);
        data = selectBits(isPresent, builder_.extract(data, type.bits(), type), low);
    }
    if (elementsInWholeBytes() > 1)
        writeTail(vector, data);
}

} // namespace roller::codegen
