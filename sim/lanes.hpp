// One 32-bit value for each of a wave's 64 lanes, and the host's vector units that work on them.
// A hot function is compiled twice, for any x86-64 and for AVX2, and `forHost` picks one.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#define ROLLER_AVX2 [[gnu::target("avx2,fma,f16c,bmi,bmi2,popcnt")]]

namespace roller::sim {

inline constexpr unsigned laneCount = 64;
inline constexpr uint64_t allLanes = ~uint64_t{0};

struct alignas(32) Lanes : std::array<uint32_t, laneCount> {};

using FourWords [[gnu::vector_size(16), gnu::may_alias, gnu::aligned(1)]] = uint32_t;
using EightWords [[gnu::vector_size(32), gnu::may_alias, gnu::aligned(1)]] = uint32_t;

/// Assignment may store 16 bytes at a time, which stalls the 32-byte loads that follow.
inline void copyLanes(const Lanes& from, Lanes& to) {
#pragma GCC unroll 8
    for (size_t lane = 0; lane < laneCount; lane += 8)
        *reinterpret_cast<EightWords*>(&to[lane]) = *reinterpret_cast<const EightWords*>(&from[lane]);
}

constexpr uint64_t lowBits(unsigned count) {
    return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

constexpr bool hasLane(uint64_t lanes, unsigned lane) {
    return (lanes >> lane & 1) != 0;
}

template <class Visitor>
void forEachLane(uint64_t lanes, Visitor visit) {
    for (; lanes != 0; lanes &= lanes - 1)
        visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

bool hostHasAvx2();

template <auto body, class Result, class... Arguments>
ROLLER_AVX2 [[gnu::flatten]] Result withAvx2(Arguments... arguments) {
    return body(arguments...);
}

template <auto body>
auto forHost() {
    return []<class Result, class... Arguments>(Result (*portable)(Arguments...)) {
        return hostHasAvx2() ? withAvx2<body, Result, Arguments...> : portable;
    }(body);
}

/// The lanes whose value is not zero.
uint64_t nonZeroLanes(const Lanes& values);

/// All ones in the given lanes, and zero in the others.
void spreadMask(uint64_t lanes, Lanes& out);

void blendLanes(const Lanes& from, Lanes& to, uint64_t lanes);

inline void copyLanes(const Lanes& from, Lanes& to, uint64_t lanes) {
    if (lanes == allLanes)
        copyLanes(from, to);
    else
        blendLanes(from, to, lanes);
}

/// From f16 in the low half of each lane to f32, and back to nearest even. `in` may be `out`.
void widenHalves(const Lanes& in, Lanes& out);
void narrowToHalves(const Lanes& in, Lanes& out);

void fillGarbage(void* memory, size_t bytes, uint64_t seed);

constexpr uint64_t mixBits(uint64_t bits) {
    bits = (bits ^ bits >> 31) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 29) * 0xD6E8FEB86659FD93;
    return bits ^ bits >> 32;
}

/// Subnormals become zeros of the same sign.
constexpr uint32_t flushed(uint32_t f32Bits) {
    return (f32Bits & 0x7F800000) == 0 ? f32Bits & 0x80000000 : f32Bits;
}
constexpr float flushed(float value) {
    return std::bit_cast<float>(flushed(std::bit_cast<uint32_t>(value)));
}

} // namespace roller::sim
