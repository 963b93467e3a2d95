// The operations on whole registers that need particular host instructions.
#include "sim/lanes.hpp"

#include "lib/formats/format.hpp"

#include <immintrin.h>

namespace roller::sim {
namespace {

ROLLER_AVX2 void widenWithF16c(const Lanes& in, Lanes& out) {
    const auto* from = reinterpret_cast<const __m128i*>(in.data());
    const __m128i low = _mm_set1_epi32(0xFFFF);
    for (size_t i = 0; i < laneCount / 8; ++i) {
        const __m128i halves = _mm_packus_epi32(from[2 * i] & low, from[2 * i + 1] & low);
        reinterpret_cast<__m256*>(out.data())[i] = _mm256_cvtph_ps(halves);
    }
}

ROLLER_AVX2 void narrowWithF16c(const Lanes& in, Lanes& out) {
    for (size_t i = 0; i < laneCount / 8; ++i) {
        const __m128i halves =
            _mm256_cvtps_ph(reinterpret_cast<const __m256*>(in.data())[i], _MM_FROUND_TO_NEAREST_INT);
        reinterpret_cast<__m256i*>(out.data())[i] = _mm256_cvtepu16_epi32(halves);
    }
}

void spread(uint64_t lanes, Lanes& out) {
    static constexpr auto bit = [] {
        std::array<uint32_t, 32> bits{};
        for (unsigned i = 0; i < 32; ++i)
            bits[i] = 1U << i;
        return bits;
    }();
    for (unsigned half = 0; half < 2; ++half) {
        const auto word = static_cast<uint32_t>(lanes >> 32 * half);
        for (size_t i = 0; i < 32; ++i)
            out[32 * half + i] = (word & bit[i]) != 0 ? ~0U : 0;
    }
}

void blend(const Lanes& from, Lanes& to, uint64_t lanes) {
    Lanes mixed;
    spread(lanes, mixed);
    for (unsigned lane = 0; lane < laneCount; ++lane)
        mixed[lane] = (from[lane] & mixed[lane]) | (to[lane] & ~mixed[lane]);
    copyLanes(mixed, to);
}

void scramble(char* memory, size_t bytes, uint32_t seed) {
    constexpr uint32_t step = 0x9E3779B1;
    EightWords state = (EightWords{0, 1, 2, 3, 4, 5, 6, 7} + seed) * step;
    for (; bytes >= sizeof state; bytes -= sizeof state, memory += sizeof state, state += 8 * step)
        *reinterpret_cast<EightWords*>(memory) = state ^ state >> 15;
    for (size_t byte = 0; byte < bytes; ++byte)
        memory[byte] = static_cast<char>((seed + byte) * step >> 24);
}

} // namespace

bool hostHasAvx2() {
    // Every processor with these has F16C, BMI and POPCNT too.
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
}

uint64_t nonZeroLanes(const Lanes& values) {
    const auto* from = reinterpret_cast<const __m128i*>(values.data());
    uint64_t zeros = 0;
    for (size_t i = 0; i < 4; ++i, from += 4) {
        // Saturation keeps every value that is not zero away from zero.
        const __m128i bytes =
            _mm_packs_epi16(_mm_packs_epi32(from[0], from[1]), _mm_packs_epi32(from[2], from[3]));
        zeros |= static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128())))
                 << 16 * i;
    }
    return ~zeros;
}

void spreadMask(uint64_t lanes, Lanes& out) {
    forHost<spread>()(lanes, out);
}

void blendLanes(const Lanes& from, Lanes& to, uint64_t lanes) {
    forHost<blend>()(from, to, lanes);
}

void widenHalves(const Lanes& in, Lanes& out) {
    if (hostHasAvx2())
        return widenWithF16c(in, out);
    for (unsigned lane = 0; lane < laneCount; ++lane) {
        const uint32_t half = in[lane] & 0xFFFF;
        const bool isNan = (half & 0x7FFF) > 0x7C00;
        out[lane] = std::bit_cast<uint32_t>(static_cast<float>(decodeFloat(formatOf(DataType::Half), half))) |
                    (isNan ? (half & 0x3FF) << 13 : 0);
    }
}

void narrowToHalves(const Lanes& in, Lanes& out) {
    if (hostHasAvx2())
        return narrowWithF16c(in, out);
    for (unsigned lane = 0; lane < laneCount; ++lane) {
        const bool isNan = (in[lane] & 0x7FFFFFFF) > 0x7F800000;
        out[lane] =
            encodeFloat(formatOf(DataType::Half), std::bit_cast<float>(in[lane]), Overflow::NonSaturate) |
            (isNan ? in[lane] >> 13 & 0x3FF : 0);
    }
}

void fillGarbage(void* memory, size_t bytes, uint64_t seed) {
    forHost<scramble>()(static_cast<char*>(memory), bytes, static_cast<uint32_t>(mixBits(seed + 1)));
}

} // namespace roller::sim
