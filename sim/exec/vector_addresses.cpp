// Address arithmetic and the buffer range check.
#include "sim/exec/vector_addresses.hpp"

#include "sim/exec/global_memory.hpp"

#include <fmt/core.h>

namespace roller::sim {
namespace {

constexpr Lanes zeros{};

} // namespace

Addressing::Addressing(const isa::Instruction& instruction)
    : row_(&isa::info(instruction.opcode)), immediate_(instruction.modifiers.offset),
      indexed_(instruction.modifiers.idxen) {
    const bool isBuffer = row_->encoding == isa::Encoding::Mubuf;
    vector_ = instruction.src[isBuffer ? row_->srcCount - 3 : 0];
    if (row_->encoding != isa::Encoding::Flat)
        scalar_ = instruction.src[row_->srcCount - 1];
    if (isBuffer)
        descriptor_ = instruction.src[row_->srcCount - 2].value;
}

void Addressing::resolve(const Wave& wave, LaneAddresses& out) const {
    const uint64_t lanes = wave.exec();
    if (lanes == 0)
        return;
    if (row_->encoding == isa::Encoding::Mubuf)
        return resolveBuffer(wave, out);

    const uint64_t base = wave.defined(wave.read(scalar_), "the address") + immediate_;
    const Lanes& low = vector_.count > 0 ? wave.defined(vector_.value, lanes, "the address") : zeros;
    const Lanes& high = vector_.count > 1 ? wave.defined(vector_.value + 1, lanes, "the address") : zeros;
    for (unsigned lane = 0; lane < laneCount; ++lane)
        out.address[lane] = base + (low[lane] | uint64_t{high[lane]} << 32);

    if (row_->encoding == isa::Encoding::Scratch)
        out.scratchLanes = lanes;
    forEachLane(row_->encoding == isa::Encoding::Flat ? lanes : 0, [&](unsigned lane) {
        out.ldsLanes |= uint64_t{high[lane] == sharedAperture} << lane;
        out.scratchLanes |= uint64_t{high[lane] == privateAperture} << lane;
    });
    forEachLane(out.ldsLanes | out.scratchLanes, [&](unsigned lane) { out.address[lane] &= lowBits(32); });
    out.globalLanes = lanes & ~(out.ldsLanes | out.scratchLanes);
}

void Addressing::resolveBuffer(const Wave& wave, LaneAddresses& out) const {
    const uint64_t lanes = wave.exec();
    const BufferDescriptor buffer(wave, descriptor_);
    if (indexed_ || (buffer.swizzled && !buffer.addsLane))
        wave.fault(FaultKind::Unsupported, "indexed and swizzled buffers are not modelled");
    const uint32_t size = buffer.disabled ? 0 : buffer.size;
    if (buffer.stride != 0 && !buffer.cacheSwizzled && size != 0)
        wave.fault(FaultKind::Disputed,
                   fmt::format("the descriptor has a stride of {}, so its size may not count bytes; did "
                               "a carry spill out of the base address?",
                               buffer.stride));

    const auto scalarOffset = static_cast<uint32_t>(wave.defined(wave.read(scalar_), "soffset"));
    Lanes offsets = vector_.count > 0 ? wave.defined(vector_.value, lanes, "the offset") : zeros;
    for (uint32_t& offset : offsets)
        offset += immediate_;

    if (buffer.addsLane) { // scratch: the base and soffset count the bytes of all lanes together
        for (unsigned lane = 0; lane < laneCount; ++lane)
            out.address[lane] =
                static_cast<uint32_t>((buffer.base + scalarOffset) / laneCount + offsets[lane]);
        out.scratchLanes = lanes;
        return;
    }
    for (unsigned lane = 0; lane < laneCount; ++lane)
        out.address[lane] = buffer.base + scalarOffset + offsets[lane];
    out.globalLanes = lanes;
    checkRange(offsets, scalarOffset, size, out);
}

/// The ISA guides test the first byte of each dword, without soffset. AMD's emulator tests the last, with it.
void Addressing::checkRange(const Lanes& offsets, uint64_t scalarOffset, uint32_t bufferSize,
                            LaneAddresses& out) const {
    const uint32_t size = row_->accessBytes, unit = row_->has(isa::Atomic) ? size : std::min(size, 4U);
    out.cutLanes = out.globalLanes;
    if (scalarOffset + size <= bufferSize) {
        const auto lastWhole = static_cast<uint32_t>(bufferSize - scalarOffset - size);
        Lanes cut;
        for (unsigned lane = 0; lane < laneCount; ++lane)
            cut[lane] = offsets[lane] > lastWhole ? 1 : 0;
        out.cutLanes &= nonZeroLanes(cut);
    }
    forEachLane(out.cutLanes, [&](unsigned lane) {
        const int64_t room = int64_t{bufferSize} - offsets[lane];
        out.inRange[lane] = std::clamp<int64_t>(room - static_cast<int64_t>(scalarOffset), 0, size) & -unit;
        out.maybeInRange[lane] = (std::clamp<int64_t>(room, 0, size) + unit - 1) & -unit;
    });
}

} // namespace roller::sim
