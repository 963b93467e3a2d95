// Transposes between memory's order and the registers'. Shadows go the same way as values.
#include "sim/lane_data.hpp"

#include <cstring>

namespace roller::sim {
namespace {

using Planes = std::array<Lanes, LaneData::maxSize / 4>;

template <size_t size>
using Element = std::conditional_t<size == 1, uint8_t, std::conditional_t<size == 2, uint16_t, uint32_t>>;

void split(const uint8_t* __restrict bytes, unsigned size, SubDword format, Lanes* __restrict planes) {
    withSize(size, [&](auto constant) {
        constexpr size_t bytesEach = constant, count = (bytesEach + 3) / 4;
        for (size_t lane = 0; lane < laneCount; ++lane) {
#pragma GCC unroll 4
            for (size_t plane = 0; plane < count; ++plane) {
                Element<bytesEach> element;
                std::memcpy(&element, bytes + lane * bytesEach + 4 * plane, sizeof element);
                planes[plane][lane] = element;
            }
        }
    });
    if (size >= 4)
        return;
    // With SRAM-ECC, which these cards have, a d16 load zeroes the other half.
    const unsigned extension = format.isSigned ? 32 - 8 * size : 0, shift = format.isHigh ? 16 : 0;
    const uint32_t kept = format.isHalf ? 0xFFFF : ~0U;
    for (uint32_t& value : planes[0])
        value = (static_cast<uint32_t>(static_cast<int32_t>(value << extension) >> extension) & kept)
                << shift;
}

void join(const Lanes* __restrict planes, unsigned size, SubDword format, uint8_t* __restrict bytes) {
    const unsigned shift = format.isHigh ? 16 : 0;
    withSize(size, [&](auto constant) {
        constexpr size_t bytesEach = constant, count = (bytesEach + 3) / 4;
        for (size_t lane = 0; lane < laneCount; ++lane) {
#pragma GCC unroll 4
            for (size_t plane = 0; plane < count; ++plane) {
                const auto element =
                    static_cast<Element<bytesEach>>(planes[plane][lane] >> (bytesEach < 4 ? shift : 0));
                std::memcpy(bytes + lane * bytesEach + 4 * plane, &element, sizeof element);
            }
        }
    });
}

} // namespace

SubDword::SubDword(const isa::OpcodeInfo& row) {
    if (row.accessBytes >= 4)
        return;
    const auto has = [&](std::string_view part) { return row.name.find(part) != std::string_view::npos; };
    isSigned = has("_sbyte") || has("_sshort") || has("_i8") || has("_i16");
    isHalf = has("_d16");
    isHigh = has("_d16_hi");
}

void registersToData(const Registers& registers, unsigned first, SubDword format, uint64_t lanes,
                     LaneData& data) {
    forHost<join>()(&registers.v[first], data.size, format, data.bytes.data());
    const unsigned count = (data.size + 3) / 4;
    for (unsigned index = first; index < first + count; ++index) {
        if ((registers.vState[index].undefinedLanes & lanes) == 0)
            continue;
        Planes shadows;
        for (unsigned plane = 0; plane < count; ++plane)
            registers.readShadow(first + plane, shadows[plane]);
        forHost<join>()(shadows.data(), data.size, format, data.shadow(registers.vState[index].origin));
        return;
    }
}

void dataToRegisters(const LaneData& data, Registers& registers, unsigned first, SubDword format,
                     uint64_t lanes) {
    const unsigned count = (data.size + 3) / 4;
    Planes planes;
    forHost<split>()(data.bytes.data(), data.size, format,
                     lanes == allLanes ? &registers.v[first] : planes.data());
    for (unsigned plane = 0; plane < count; ++plane) {
        if (lanes != allLanes)
            copyLanes(planes[plane], registers.v[first + plane], lanes);
        registers.vState[first + plane].undefinedLanes &= ~lanes;
    }
    if (!data.hasUndefined)
        return;
    forHost<split>()(data.undefined.data(), data.size, format, planes.data());
    for (unsigned plane = 0; plane < count; ++plane)
        registers.setShadow(first + plane, planes[plane], lanes, data.origin);
}

} // namespace roller::sim
