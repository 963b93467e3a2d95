// Transposes between memory's order and the registers'. Shadows go the same way as values.
#include "sim/lane_data.hpp"

#include <cstring>

namespace roller::sim {
namespace {

using Planes = std::array<Lanes, LaneData::maxSize / 4>;

template <size_t size>
using Element = std::conditional_t<size == 1, uint8_t, std::conditional_t<size == 2, uint16_t, uint32_t>>;

/// A 4x4 transpose, between the 16 bytes of four lanes and those lanes of four registers.
void transpose(const uint8_t* from, size_t fromStride, uint8_t* to, size_t toStride) {
    const auto row = [&](size_t index) {
        return *reinterpret_cast<const FourWords*>(from + index * fromStride);
    };
    const auto put = [&](size_t index, FourWords words) {
        *reinterpret_cast<FourWords*>(to + index * toStride) = words;
    };
    const FourWords a = __builtin_shufflevector(row(0), row(1), 0, 4, 1, 5),
                    b = __builtin_shufflevector(row(0), row(1), 2, 6, 3, 7),
                    c = __builtin_shufflevector(row(2), row(3), 0, 4, 1, 5),
                    d = __builtin_shufflevector(row(2), row(3), 2, 6, 3, 7);
    put(0, __builtin_shufflevector(a, c, 0, 1, 4, 5));
    put(1, __builtin_shufflevector(a, c, 2, 3, 6, 7));
    put(2, __builtin_shufflevector(b, d, 0, 1, 4, 5));
    put(3, __builtin_shufflevector(b, d, 2, 3, 6, 7));
}

void split(const uint8_t* __restrict bytes, unsigned size, SubDword format, Lanes* __restrict planes) {
    if (size == 16) {
        for (size_t lane = 0; lane < laneCount; lane += 4)
            transpose(bytes + 16 * lane, 16, reinterpret_cast<uint8_t*>(planes) + 4 * lane, sizeof(Lanes));
        return;
    }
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
    if (size == 16) {
        for (size_t lane = 0; lane < laneCount; lane += 4)
            transpose(reinterpret_cast<const uint8_t*>(planes) + 4 * lane, sizeof(Lanes), bytes + 16 * lane,
                      16);
        return;
    }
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
