// Buffer, global, scratch and flat instructions, loads to LDS, and the cache operations.
#include "isa/operands.hpp"
#include "sim/exec/bind.hpp"
#include "sim/exec/global_memory.hpp"
#include "sim/exec/vector_addresses.hpp"
#include "sim/launch.hpp"
#include "sim/workgroup.hpp"

#include <fmt/core.h>

#include <cstring>

namespace roller::sim {
namespace {

bool areAdjacent(const LaneAddresses& lanes, uint64_t size) {
    uint64_t gaps = 0, expected = lanes.address[0];
    for (const uint64_t address : lanes.address)
        gaps |= address ^ std::exchange(expected, expected + size);
    return gaps == 0;
}

/// Calls `visit(address, size, offset into LaneData)` for each run of lanes whose accesses touch.
template <class Visitor>
void forEachRun(const LaneAddresses& lanes, uint32_t size, Visitor visit) {
    if (lanes.globalLanes == allLanes && lanes.cutLanes == 0 && forHost<areAdjacent>()(lanes, size))
        return visit(lanes.address[0], laneCount * size, 0);
    uint64_t address = 0;
    uint32_t bytes = 0, offset = 0;
    forEachLane(lanes.globalLanes, [&](unsigned lane) {
        if (lanes.address[lane] != address + bytes || lane * size != offset + bytes) {
            if (bytes != 0)
                visit(address, bytes, offset);
            address = lanes.address[lane];
            offset = lane * size;
            bytes = 0;
        }
        bytes += hasLane(lanes.cutLanes, lane) ? lanes.inRange[lane] : size;
    });
    if (bytes != 0)
        visit(address, bytes, offset);
}

LdsAccess ldsPart(const LaneAddresses& lanes, unsigned size, LdsAccess::Kind kind, const Wave& wave) {
    LdsAccess access{.lanes = lanes.ldsLanes,
                     .size = static_cast<uint8_t>(size),
                     .kind = kind,
                     .ticket = wave.counters.last(Queue::Lds)};
    forEachLane(lanes.ldsLanes, [&](unsigned lane) { access.addresses[lane] = lanes.address[lane]; });
    return access;
}

size_t scratchOffset(const Wave& wave, const LaneAddresses& lanes, unsigned lane, unsigned size) {
    const uint32_t available = wave.launch.scratchBytes;
    if (lanes.address[lane] + size > available)
        wave.fault(FaultKind::OutOfBounds,
                   fmt::format("lane {} accesses {} bytes of scratch at offset {}, but has {}", lane, size,
                               lanes.address[lane], available));
    return size_t{lane} * available + lanes.address[lane];
}

class VectorAccess {
public:
    VectorAccess(const isa::Instruction& instruction, const Program& program)
        : row_(&isa::info(instruction.opcode)), addressing_(instruction), format_(*row_),
          size_(row_->accessBytes), destination_(program.vectorIndex(instruction.dst[0])),
          data_(program.vectorIndex(instruction.src[row_->encoding == isa::Encoding::Mubuf ? 0 : 1])),
          immediate_(instruction.modifiers.offset), toLds_(isa::loadsToLds(instruction)),
          returns_(instruction.dst[0].kind != isa::Operand::Kind::None),
          oneL2_(program.target() == Target::Gfx90a) {
        // With one L2, glc takes a load past the L1, and every store goes there anyway.
        coherent_ = oneL2_ ? instruction.modifiers.sc0 || row_->has(isa::Store) : instruction.modifiers.sc1;
        if (row_->has(isa::Atomic))
            atomic_ = AtomicOperation::of(*row_);
    }

    void operator()(Wave& wave) const {
        LaneAddresses lanes;
        addressing_.resolve(wave, lanes);
        GlobalPort port(wave, classify(wave, lanes));
        LaneData data(size_);
        if (row_->has(isa::Store))
            return store(wave, port, lanes, data);
        if (atomic_)
            update(wave, port, lanes, data);
        else
            load(wave, port, lanes, data);
        if (toLds_)
            writeToLds(wave, lanes, data);
        else if (returns_)
            dataToRegisters(data, wave, destination_, format_, wave.exec());
    }

private:
    GlobalAccess classify(Wave& wave, const LaneAddresses& lanes) const {
        GlobalAccess access{.kind = AccessKind::Atomic, .acquires = returns_, .ticket = wave.issue()};
        access.vmTicket = wave.counters.last(Queue::Vector).number;
        bool isFlag = coherent_ && size_ <= 8 && lanes.globalLanes != 0;
        if (row_->has(isa::Load)) {
            access.kind = isFlag ? AccessKind::FlagRead : AccessKind::Read;
            access.path = coherent_ ? Publication::Coherent : Publication::VectorCache;
            access.acquires = isFlag;
            access.isByteLoad = size_ == 1;
        } else if (row_->has(isa::Store)) {
            for (uint64_t rest = lanes.globalLanes; isFlag && rest != 0; rest &= rest - 1)
                isFlag = lanes.address[std::countr_zero(rest)] ==
                         lanes.address[std::countr_zero(lanes.globalLanes)];
            access.kind = isFlag ? AccessKind::FlagWrite : AccessKind::Write;
            access.staysDirty = !coherent_;
        }
        return access;
    }

    void load(Wave& wave, GlobalPort& port, const LaneAddresses& lanes, LaneData& data) const {
        const bool tracksUndefined = wave.launch.options.checks.undefinedValues;
        if (lanes.cutLanes != 0)
            data.bytes.fill(0);
        forEachLane(tracksUndefined ? lanes.cutLanes : 0, [&](size_t lane) {
            if (const unsigned disputed = lanes.maybeInRange[lane] - lanes.inRange[lane])
                std::memset(data.shadow({Origin::DisputedRange, wave.current}) + lane * size_ +
                                lanes.inRange[lane],
                            0xFF, disputed);
        });
        forEachRun(lanes, size_, [&](uint64_t address, uint32_t size, uint32_t offset) {
            port.load(address, size, &data.bytes[offset]);
        });
        if (lanes.ldsLanes != 0) {
            LdsAccess access = ldsPart(lanes, size_, LdsAccess::Read, wave);
            wave.group.lds.read(wave, access, data);
        }
        forEachLane(lanes.scratchLanes, [&](size_t lane) {
            const size_t offset = scratchOffset(wave, lanes, lane, size_);
            std::memcpy(data.at(lane), &wave.scratch[offset], size_);
            std::memcpy(data.shadow({Origin::Scratch}) + lane * size_, &wave.scratchUndefined[offset], size_);
        });
    }

    static void requireUndisputed(const Wave& wave, const LaneAddresses& lanes) {
        forEachLane(lanes.cutLanes, [&](unsigned lane) {
            if (lanes.maybeInRange[lane] != lanes.inRange[lane])
                wave.fault(FaultKind::Disputed,
                           fmt::format("lane {} is out of range only if soffset or a dword's last byte "
                                       "counts in the range check, and sources disagree on that",
                                       lane));
        });
    }

    void store(Wave& wave, GlobalPort& port, const LaneAddresses& lanes, LaneData& data) const {
        requireUndisputed(wave, lanes);
        registersToData(wave, data_, format_, wave.exec(), data);
        forEachRun(lanes, size_, [&](uint64_t address, uint32_t size, uint32_t offset) {
            for (uint32_t byte = offset; data.hasUndefined && byte < offset + size; ++byte)
                if (data.undefined[byte] != 0)
                    wave.faultUndefined("the stored value", wave.vState[data_ + byte % size_ / 4].origin,
                                        uint64_t{1} << byte / size_);
            port.store(address, size, &data.bytes[offset]);
        });
        if (lanes.ldsLanes != 0) {
            LdsAccess access = ldsPart(lanes, size_, LdsAccess::Write, wave);
            wave.group.lds.write(wave, access, data);
        }
        forEachLane(lanes.scratchLanes, [&](size_t lane) {
            const size_t offset = scratchOffset(wave, lanes, lane, size_);
            std::memcpy(&wave.scratch[offset], data.at(lane), size_);
            std::memcpy(&wave.scratchUndefined[offset], data.shadow(data.origin) + lane * size_, size_);
        });
    }

    void update(Wave& wave, GlobalPort& port, const LaneAddresses& lanes, LaneData& data) const {
        requireUndisputed(wave, lanes);
        if (lanes.scratchLanes != 0)
            wave.fault(FaultKind::Unsupported, "atomics on scratch memory are not modelled");
        const auto operand = [&](unsigned index, unsigned lane) {
            return index == 0 || atomic_->takesOther()
                       ? laneValue(wave, data_ + index * size_ / 4, size_, lane)
                       : Scalar{};
        };
        data.bytes.fill(0);
        forEachLane(lanes.globalLanes & ~lanes.cutLanes, [&](unsigned lane) {
            const uint64_t old = port.update(lanes.address[lane], size_, *atomic_,
                                             wave.defined(operand(0, lane), "the stored value"),
                                             wave.defined(operand(1, lane), "the compared value"));
            std::memcpy(data.at(lane), &old, size_);
        });
        if (lanes.ldsLanes != 0) {
            LdsAccess access = ldsPart(lanes, size_, LdsAccess::Atomic, wave);
            const auto apply = [&](unsigned lane, const Scalar& old) {
                return atomic_->apply(old, operand(0, lane), operand(1, lane), false);
            };
            wave.group.lds.update(wave, access, apply, data);
        }
    }

    void writeToLds(Wave& wave, const LaneAddresses& lanes, LaneData& loaded) const {
        if (size_ >= 4)
            return writeDwordsToLds(wave, lanes, loaded);
        // Each lane's value is extended to a dword on its way.
        Registers staging{.v = std::vector<Lanes>(1),
                          .vUndefined = std::vector<Lanes>(1),
                          .vState = std::vector<VectorState>(1)};
        LaneData widened(4);
        dataToRegisters(loaded, staging, 0, format_, allLanes);
        registersToData(staging, 0, {}, allLanes, widened);
        writeDwordsToLds(wave, lanes, widened);
    }

    void writeDwordsToLds(Wave& wave, const LaneAddresses& lanes, LaneData& data) const {
        const Scalar m0 = wave.single(isa::m0);
        const uint32_t base = wave.defined({m0.value & lowBits(18), m0.undefined & lowBits(18), m0.origin},
                                           "the LDS address in M0") +
                              immediate_;
        if (base % 4 != 0)
            wave.fault(FaultKind::Misaligned,
                       fmt::format("it loads to LDS offset {}, which is not a multiple of 4", base));
        LdsAccess access{.lanes = wave.exec(),
                         .size = static_cast<uint8_t>(data.size),
                         .kind = LdsAccess::Write,
                         .ticket = wave.counters.last(Queue::Vector)};
        for (unsigned lane = 0, stride = std::bit_ceil(data.size); lane < laneCount; ++lane)
            access.addresses[lane] = base + lane * stride;
        // Out of range, LDS gets either zeros or nothing. The two agree on bits that are zero already.
        forEachLane(wave.launch.options.checks.undefinedValues ? lanes.cutLanes : 0, [&](size_t lane) {
            const Origin origin =
                data.hasUndefined ? data.origin : Origin{Origin::DisputedLdsFill, wave.current};
            for (unsigned byte = lanes.inRange[lane]; byte < data.size; ++byte)
                data.shadow(origin)[lane * data.size + byte] |=
                    wave.group.lds.maybeSet(access.addresses[lane] + byte);
        });
        wave.group.lds.write(wave, access, data);
    }

    const isa::OpcodeInfo* row_;
    Addressing addressing_;
    SubDword format_;
    unsigned size_, destination_, data_;
    int32_t immediate_;
    bool toLds_, returns_, oneL2_, coherent_ = false;
    std::optional<AtomicOperation> atomic_;
};

/// Scopes narrower than the device leave the caches that matter here alone.
Action cacheOperation(const isa::Instruction& instruction) {
    const isa::Opcode opcode = instruction.opcode;
    const bool writesBack = opcode == isa::Opcode::buffer_wbl2 && instruction.modifiers.sc1;
    const bool invalidates = opcode == isa::Opcode::buffer_wbinvl1 ||
                             opcode == isa::Opcode::buffer_wbinvl1_vol ||
                             (opcode == isa::Opcode::buffer_inv && instruction.modifiers.sc1);
    return [=](Wave& wave) {
        // Only a write-back is known to count on vmcnt. Leaving the others out can only make a wait prove
        // less.
        if (opcode == isa::Opcode::buffer_wbl2) {
            const Ticket ticket = wave.issue();
            if (writesBack && wave.launch.options.checks.globalRaces)
                wave.publication.writeBack(wave, ticket);
        }
        if (invalidates)
            wave.publication.invalidate(Publication::VectorCache);
    };
}

} // namespace

Action bindVectorMemory(const isa::Instruction& instruction, const Program& program) {
    if (isa::info(instruction.opcode).accessBytes == 0)
        return cacheOperation(instruction);
    return VectorAccess(instruction, program);
}

} // namespace roller::sim
