// The LDS unit's reads, writes and atomics.
#include "sim/exec/atomics.hpp"
#include "sim/exec/bind.hpp"
#include "sim/workgroup.hpp"

#include <fmt/core.h>

#include <cstring>

namespace roller::sim {
namespace {

/// Within 16 lanes, put together what they fetched: element n of lane l is item 16n + l of that.
template <size_t bits>
void transposeElements(uint8_t* bytes, unsigned size) {
    std::array<uint8_t, 16 * LaneData::maxSize> group{};
    for (unsigned first = 0; first < laneCount; first += 16, bytes += size_t{16} * size) {
        std::memcpy(group.data(), bytes, size_t{16} * size);
        for (size_t lane = 0; lane < 16; ++lane) {
            std::conditional_t<bits == 6, __uint128_t, uint64_t> result = 0;
            for (size_t element = 0; element < (bits == 6 ? 96 : 64) / bits; ++element) {
                const size_t at = (16 * element + lane) * bits;
                uint16_t window = 0;
                std::memcpy(&window, &group[at / 8], sizeof window);
                result |= static_cast<decltype(result)>(window >> at % 8 & lowBits(bits)) << element * bits;
            }
            std::memcpy(bytes + lane * size, &result, bits == 6 ? 12 : 8);
        }
    }
}

class LdsStep {
public:
    LdsStep(const isa::Instruction& instruction, const Program& program)
        : row_(&isa::info(instruction.opcode)), format_(*row_), address_(instruction.src[0].value),
          destination_(program.vectorIndex(instruction.dst[0])),
          data_{program.vectorIndex(instruction.src[1]), program.vectorIndex(instruction.src[2])},
          offsets_{static_cast<uint32_t>(instruction.modifiers.offset), instruction.modifiers.offset1} {
        const std::string_view name = row_->name;
        if (row_->has(isa::TwoOffsets))
            for (uint32_t& offset : offsets_)
                offset *= row_->accessBytes * (name.find("st64") != std::string_view::npos ? 64 : 1);
        if (row_->has(isa::Atomic))
            atomic = AtomicOperation::of(*row_);
        if (row_->has(isa::Transposes))
            transpose_ = name.ends_with("b16")  ? transposeElements<16>
                         : name.ends_with("b8") ? transposeElements<8>
                         : name.ends_with("b6") ? transposeElements<6>
                                                : transposeElements<4>;
    }

    void operator()(Wave& wave) const {
        LdsAccess access;
        access.lanes = wave.exec();
        access.size = row_->accessBytes;
        access.kind = atomic ? LdsAccess::Atomic : row_->has(isa::Store) ? LdsAccess::Write : LdsAccess::Read;
        access.ticket = wave.issue();
        const Lanes base = wave.defined(address_, access.lanes, "the LDS address");
        for (unsigned part = 0; part < (row_->has(isa::TwoOffsets) ? 2 : 1); ++part) {
            for (unsigned lane = 0, offset = offsets_[part]; lane < laneCount; ++lane)
                access.addresses[lane] = base[lane] + offset;
            LaneData data(access.size);
            if (access.kind == LdsAccess::Write) {
                registersToData(wave, data_[part], format_, access.lanes, data);
                wave.group.lds.write(wave, access, data);
            } else if (atomic) {
                update(wave, access, data);
            } else {
                read(wave, access, data);
            }
            if (row_->dstCount != 0)
                dataToRegisters(data, wave, destination_ + part * access.size / 4, format_, access.lanes);
        }
    }

    std::optional<AtomicOperation> atomic;

private:
    void read(Wave& wave, LdsAccess& access, LaneData& data) const {
        wave.group.lds.read(wave, access, data);
        if (transpose_ == nullptr || access.lanes == 0)
            return;
        if (access.lanes != allLanes)
            wave.fault(
                FaultKind::Disputed,
                fmt::format("a transposing read is defined only with every lane active, but EXEC is {:#x}",
                            access.lanes));
        for (unsigned lane = 0, alignment = access.size == 8 ? 8 : 4; lane < laneCount; ++lane)
            if (access.addresses[lane] % alignment != 0)
                wave.fault(FaultKind::Misaligned,
                           fmt::format("lane {} transposes from LDS offset {}, which is not a multiple of {}",
                                       lane, access.addresses[lane], alignment));
        transpose_(data.bytes.data(), access.size);
        if (data.hasUndefined)
            transpose_(data.undefined.data(), access.size);
    }

    void update(Wave& wave, LdsAccess& access, LaneData& data) const {
        // The mode governs flushing here, except for f64. Unlike in memory, the value to compare with comes
        // first.
        const bool flushes = !atomic->isDouble() && (row_->name.ends_with("16") ? wave.mode.denormals16And64
                                                                                : wave.mode.denormals32) != 3;
        const bool comparesFirst = row_->name.starts_with("ds_cmpst");
        const auto apply = [&](unsigned lane, const Scalar& old) {
            const Scalar first = laneValue(wave, data_[0], access.size, lane);
            const Scalar second =
                atomic->takesOther() ? laneValue(wave, data_[1], access.size, lane) : Scalar{};
            return comparesFirst ? atomic->apply(old, second, first, flushes)
                                 : atomic->apply(old, first, second, flushes);
        };
        wave.group.lds.update(wave, access, apply, data);
    }

    const isa::OpcodeInfo* row_;
    SubDword format_;
    unsigned address_, destination_;
    std::array<unsigned, 2> data_;
    std::array<uint32_t, 2> offsets_;
    void (*transpose_)(uint8_t*, unsigned) = nullptr;
};

} // namespace

Action bindLds(const isa::Instruction& instruction, const Program& program) {
    const LdsStep step(instruction, program);
    return isa::info(instruction.opcode).has(isa::Atomic) && !step.atomic ? Action() : step;
}

} // namespace roller::sim
