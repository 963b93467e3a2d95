// Scalar loads, stores and atomics. They drop the low two bits of an address.
#include "sim/exec/bind.hpp"
#include "sim/exec/global_memory.hpp"
#include "sim/launch.hpp"
#include "sim/workgroup.hpp"

#include <cstring>

namespace roller::sim {
namespace {

using enum isa::Opcode;

class ScalarAccess {
public:
    explicit ScalarAccess(const isa::Instruction& instruction)
        : row_(&isa::info(instruction.opcode)), destination_(instruction.dst[0]),
          data_(instruction.src[0].value), base_(instruction.src[row_->srcCount - 2]),
          offset_(instruction.src[row_->srcCount - 1]), immediate_(instruction.modifiers.offset),
          glc_(instruction.modifiers.sc0) {
        if (row_->has(isa::Atomic))
            atomic_ = AtomicOperation::of(*row_);
    }

    void operator()(Wave& wave) const {
        const int64_t offset =
            static_cast<int64_t>(wave.defined(wave.read(offset_), "the offset")) + immediate_;
        uint64_t address = 0;
        uint32_t size = row_->accessBytes;
        if (base_.count == 4) {
            const BufferDescriptor buffer(wave, base_.value);
            address = (buffer.base & ~uint64_t{3}) + (offset & ~3);
            size = std::clamp<int64_t>(int64_t{buffer.size & ~3U} - (offset & ~3), 0, size);
        } else {
            address = (wave.defined(wave.pair(base_.value), "the address") & ~uint64_t{3}) + (offset & ~3);
        }

        const bool isFlag = glc_ && row_->accessBytes <= 8, loads = row_->has(isa::Load);
        GlobalPort port(wave, {.kind = atomic_ ? AccessKind::Atomic
                                       : loads ? (isFlag ? AccessKind::FlagRead : AccessKind::Read)
                                               : (isFlag ? AccessKind::FlagWrite : AccessKind::Write),
                               .path = loads && !glc_ ? Publication::ScalarCache : Publication::Coherent,
                               .acquires = isFlag && !row_->has(isa::Store),
                               .ticket = wave.issue(),
                               .vmTicket = wave.counters.finished(Queue::Vector)});
        if (loads)
            return load(wave, port, address, size);
        for (unsigned i = 0; i < size / 4 + (atomic_ && atomic_->takesOther() ? 1 : 0); ++i)
            wave.defined(wave.single(data_ + i), "the stored value");
        if (atomic_)
            wave.writeScalar(destination_.value, destination_.count,
                             {port.update(address, size, *atomic_, wave.s[data_], wave.s[data_ + 1])});
        else
            port.store(address, size, reinterpret_cast<const uint8_t*>(&wave.s[data_]));
    }

private:
    /// Compilers widen a load up to the alignment that they know, at most 64 bytes, which cannot fault on
    /// silicon. So bytes past the end but within that line are undefined, and not an error in themselves.
    void load(Wave& wave, GlobalPort& port, uint64_t address, uint32_t size) const {
        std::array<uint32_t, 16> values{}, undefined{};
        const Region* region = wave.group.regionOf(address, 1);
        const uint64_t end = region != nullptr ? region->begin + region->size : 0;
        const bool widened = end < address + size && address + size <= ((end + 63) & ~uint64_t{63});
        const uint32_t valid = widened ? end - address : size;
        if (region != nullptr && region->undefined != nullptr && valid <= end - address)
            std::memcpy(undefined.data(), region->undefined + (address - region->begin), valid);
        if (wave.launch.options.checks.undefinedValues)
            std::memset(reinterpret_cast<uint8_t*>(undefined.data()) + valid, 0xFF, size - valid);
        if (valid != 0)
            port.load(address, valid, reinterpret_cast<uint8_t*>(values.data()));
        for (unsigned i = 0; i < destination_.count; ++i)
            wave.writeScalar(destination_.value + i, 1,
                             {values[i], undefined[i], {Origin::Padding, wave.current}});
    }

    const isa::OpcodeInfo* row_;
    isa::Operand destination_;
    unsigned data_;
    isa::Operand base_;
    ScalarSource offset_;
    int32_t immediate_;
    bool glc_;
    std::optional<AtomicOperation> atomic_;
};

} // namespace

Action bindScalarMemory(const isa::Instruction& instruction) {
    switch (instruction.opcode) {
    case s_dcache_inv:
    case s_dcache_inv_vol:
        return [](Wave& wave) {
            wave.issue();
            wave.publication.invalidate(Publication::ScalarCache);
        };
    case s_dcache_wb:
    case s_dcache_wb_vol: return [](Wave& wave) { wave.issue(); };
    case s_memtime:
    case s_memrealtime: // the clock counts the wave's instructions
        return [destination = instruction.dst[0].value](Wave& wave) {
            wave.issue();
            wave.writeScalar(destination, 2, {wave.executed});
        };
    default: return ScalarAccess(instruction);
    }
}

} // namespace roller::sim
