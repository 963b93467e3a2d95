// Loads from and stores to tensors.
//
// An address falls into a part that is the same for the workgroup, one for the thread and one for the
// element. Where the last two are known to be small, the first becomes the 64-bit base of a buffer, the
// second one hoisted register, and the third an immediate or a scalar; a failing guard only pushes the offset
// out of range. Otherwise each access has a 64-bit address and a predicate.
#pragma once

#include "codegen/walk/site.hpp"
#include "codegen/walk/tile.hpp"

namespace roller::codegen {

class GlobalAccess {
public:
    GlobalAccess(WalkState& state, const ir::Operation& operation);

    /// If the base moves evenly with the loop's counter, makes the descriptor a Phi and returns true.
    bool carryDescriptor(ir::Index counter);
    /// That Phi and its next value.
    std::array<Value, 2> nextDescriptor(ir::Index counter);

    Tile load();
    Value load(int vector);
    bool canLoadToLds() const;
    /// The lanes write one after another, from `destination`.
    void loadToLds(int vector, Value destination);
    /// Each lane writes at its own `destination` plus `immediate`.
    void scatterToLds(int vector, Value destination, uint64_t immediate);
    const ir::Vectors& vectors() const { return site_.vectors(); }
    void store(int vector, Value data);

private:
    static constexpr int anyAlignment = 0; ///< where the target asks for none

    struct Address {
        Value offset;  ///< from the buffer's base, or a whole 64-bit address
        Value uniform; ///< a further offset, for buffers
        Value predicate;
        uint32_t immediate = 0;
        int alignment = anyAlignment; ///< in bytes
        Value low{};                  ///< if there is an alignment, something with the same last 3 bits

        bool suits(int bytes) const { return alignment % bytes == 0; }
    };

    Value bufferSize(std::span<const ir::Binding> bindings);
    Value descriptor(std::span<const ir::Binding> bindings);
    Address addressOf(int vector, int lane = 0);
    Value read(const Address& address, Type type);
    void write(const Address& address, Value data);
    /// One of the pieces in which the vector that crosses the end is moved.
    struct Half {
        Address address;
        Value isPresent;
    };
    /// How many of its elements a vector has, if not all.
    Value remainderOf(int vector);
    Half halfOf(int vector, int elements);
    Value readRemainder(int vector);
    void writeRemainder(int vector, Value data);
    /// If `bytes` is no constant, it is a multiple of `step`.
    Address shifted(Address address, Value bytes, int step = 1) const;

    // In misaligned_access.cpp.
    int knownAlignment() const;
    Value lowBitsOf(ir::Index address);
    /// With `wanted`, a number of bytes, no unit is read that has none of them.
    Value readUnits(const Address& address, Type type, std::optional<Value> wanted = {});
    bool readsInUnits() const;
    Value readRagged(int vector);
    void writeMisaligned(const Address& address, Value data);

    // In sub_byte_access.cpp.
    bool isSubByte() const { return site_.vectorType().bits() < 8; }
    int elementsInWholeBytes() const;
    Value bitInByte(int element);
    Value readElement(int element);
    void writeElement(int element, Value data);
    /// The last elements of a ragged vector, too few to fill whole bytes.
    struct Tail {
        Value mask, old{};
        std::vector<Address> bytes{};
    };
    Tail tailOf(int vector);
    Value readTail(int vector);
    void writeTail(int vector, Value data);

    WalkState& state_;
    Builder& builder_;
    ir::IndexPool& pool_;
    const ir::Operation& operation_;
    Site site_;
    ir::Index base_, threadPart_, elementPart_; ///< in bytes
    /// What would be part of the base, had padding not put that below the tensor. Each offset then has it.
    std::optional<ir::Index> shift_;
    ir::Index firstBit_;
    int alignment_ = anyAlignment;
    bool isBuffered_ = false;
    Value descriptor_;
};

} // namespace roller::codegen
