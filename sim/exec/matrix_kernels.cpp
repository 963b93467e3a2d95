// Unpacking works lane by lane, with no shuffles, and the result's registers are already rows of D.
#include "sim/exec/matrix_kernels.hpp"

#include "sim/exec/narrow_formats.hpp"

#include <immintrin.h>

#include <cstring>

namespace roller::sim {
namespace {

template <class Function>
void unpackItems(const Lanes* __restrict registers, unsigned items, unsigned bits, float* __restrict out,
                 Function decode) {
    for (unsigned item = 0, offset = 0; item < items; ++item, offset += bits, out += laneCount) {
        const Lanes& low = registers[offset / 32];
        const Lanes& high = registers[(offset + bits - 1) / 32];
        const unsigned shift = offset % 32;
        for (size_t lane = 0; lane < laneCount; ++lane)
            out[lane] = decode(low[lane] >> shift | high[lane] << 1 << (31 - shift));
    }
}

/// Of the low half.
float halfValue(uint32_t bits, bool flushes) {
    const uint32_t magnitude = bits & 0x7FFF, moved = magnitude << 13;
    const float subnormal = flushes ? 0 : static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F;
    const uint32_t normal = magnitude >= 0x7C00 ? moved | 0x7F800000 : moved + ((127 - 15) << 23);
    return std::bit_cast<float>((magnitude < 0x400 ? std::bit_cast<uint32_t>(subnormal) : normal) |
                                (bits & 0x8000) << 16);
}

void unpackAny(const Lanes* registers, InputFormat format, float* out) {
    const auto fromHighBits = [flushes = format.flushes](uint32_t bits) {
        return std::bit_cast<float>(flushes ? flushed(bits) : bits);
    };
    switch (format.type) {
    case DataType::Float:
        return unpackItems(
            registers, format.items, 32, out,
            [=, kept = format.reduced ? ~0x1FFFU : ~0U](uint32_t bits) { return fromHighBits(bits & kept); });
    case DataType::BFloat16:
        return unpackItems(registers, format.items, 16, out,
                           [=](uint32_t bits) { return fromHighBits(bits << 16); });
    case DataType::Half:
        return unpackItems(registers, format.items, 16, out,
                           [=](uint32_t bits) { return halfValue(bits, format.flushes); });
    case DataType::Int8:
        return unpackItems(registers, format.items, 8, out, [](uint32_t bits) {
            return static_cast<float>(static_cast<int32_t>(bits << 24) >> 24);
        });
    default: {
        const unsigned width = formatOf(format.type).bits();
        const float* const values = valuesOf(format.type).data();
        return unpackItems(registers, format.items, width, out,
                           [=](uint32_t bits) { return values[bits & ((1U << width) - 1)]; });
    }
    }
}

ROLLER_AVX2 void unpackHalves(const Lanes* registers, unsigned items, float* out) {
    const __m256i evensFirst =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    for (size_t pair = 0; pair < items / 2; ++pair, out += size_t{2} * laneCount) {
        for (size_t lane = 0; lane < laneCount; lane += 8) {
            const __m256i words = *reinterpret_cast<const __m256i*>(&registers[pair][lane]);
            const __m256i halves = _mm256_permute4x64_epi64(_mm256_shuffle_epi8(words, evensFirst), 0xD8);
            _mm256_store_ps(out + lane, _mm256_cvtph_ps(_mm256_castsi256_si128(halves)));
            _mm256_store_ps(out + laneCount + lane, _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1)));
        }
    }
}

} // namespace

void unpack(const Lanes* registers, InputFormat format, Unpacked& out) {
    if (format.type == DataType::Half && !format.flushes && hostHasAvx2())
        unpackHalves(registers, format.items, out.values.data());
    else
        forHost<unpackAny>()(registers, format, out.values.data());
}

/// Four rows by 16 columns at a time: a quarter of the lanes of four registers.
ROLLER_AVX2 void multiplyBlock(const Unpacked& a, const Unpacked& b, const uint16_t* rowsOfA,
                               const uint16_t* rowsOfB, unsigned side, unsigned depth, const Lanes* c,
                               Lanes* d) {
    for (size_t tile = 0; tile < side * side / 64; ++tile) {
        const size_t first = tile / 4 * 4, lane = tile % 4 * 16;
        const float* const rows = &a.values[(side == 16 ? tile : tile / 2) * 4];
        const float* const columns = &b.values[lane & (side - 1)];
        __m256 sums[8];
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; ++i)
            sums[i] = *reinterpret_cast<const __m256*>(&c[first + i / 2][lane + i % 2 * 8]);
        for (size_t k = 0; k < depth; ++k) {
            const __m256 left = _mm256_load_ps(columns + rowsOfB[k]),
                         right = _mm256_load_ps(columns + rowsOfB[k] + 8);
#pragma GCC unroll 4
            for (size_t row = 0; row < 4; ++row) {
                const __m256 factor = _mm256_set1_ps(rows[rowsOfA[k] + row]);
                sums[2 * row] = _mm256_fmadd_ps(factor, left, sums[2 * row]);
                sums[2 * row + 1] = _mm256_fmadd_ps(factor, right, sums[2 * row + 1]);
            }
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; ++i)
            *reinterpret_cast<__m256*>(&d[first + i / 2][lane + i % 2 * 8]) = sums[i];
    }
}

} // namespace roller::sim
