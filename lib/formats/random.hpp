// The random number generators, on the host.
#pragma once

#include <array>
#include <cstdint>

namespace roller {

inline constexpr uint32_t lfsrTaps = 0xC5;

constexpr uint32_t lfsrStep(uint32_t state) {
    return state << 1 ^ (state >> 31 != 0 ? lfsrTaps : 0);
}

inline constexpr int philoxRounds = 10;
inline constexpr std::array<uint32_t, 2> philoxMultipliers{0xD2511F53, 0xCD9E8D57};
inline constexpr std::array<uint32_t, 2> philoxKeySteps{0x9E3779B9, 0xBB67AE85};

using PhiloxWords = std::array<uint32_t, 4>;

constexpr PhiloxWords philoxCounter(uint64_t offset, uint64_t group) {
    return {static_cast<uint32_t>(group), static_cast<uint32_t>(group >> 32), static_cast<uint32_t>(offset),
            static_cast<uint32_t>(offset >> 32)};
}

constexpr void philoxRound(uint64_t seed, uint32_t round, uint32_t& w0, uint32_t& w1, uint32_t& w2,
                           uint32_t& w3) {
    const uint32_t key0 = static_cast<uint32_t>(seed) + round * philoxKeySteps[0];
    const uint32_t key1 = static_cast<uint32_t>(seed >> 32) + round * philoxKeySteps[1];
    const uint64_t first = uint64_t{philoxMultipliers[0]} * w0;
    const uint64_t second = uint64_t{philoxMultipliers[1]} * w2;
    w0 = static_cast<uint32_t>(second >> 32) ^ w1 ^ key0;
    w1 = static_cast<uint32_t>(second);
    w2 = static_cast<uint32_t>(first >> 32) ^ w3 ^ key1;
    w3 = static_cast<uint32_t>(first);
}

/// Philox4x32-10. Word i belongs to the element with logical index `4 * group + i`.
constexpr PhiloxWords philoxWords(uint64_t seed, uint64_t offset, uint64_t group) {
    PhiloxWords words = philoxCounter(offset, group);
    for (uint32_t round = 0; round < philoxRounds; ++round)
        philoxRound(seed, round, words[0], words[1], words[2], words[3]);
    return words;
}

constexpr uint32_t philoxDraw(uint64_t seed, uint64_t offset, uint64_t index) {
    return philoxWords(seed, offset, index / 4)[index % 4];
}

/// Tensile's hash for stochastic rounding. It shifts `folded` left where a rotation would shift it right, and
/// multiplies only 24 bits of each factor; both are needed to give Tensile's bits.
constexpr uint32_t roundingHashOf(uint32_t valueBits, uint32_t threadIndex, uint32_t seed) {
    constexpr uint32_t low24 = 0xFFFFFF;
    const uint32_t folded = (valueBits & 0xFFFF) ^ valueBits >> 16;
    const uint32_t mixed = folded << 5 | (folded & 31) << 11;
    return (mixed * 0x700149) ^ 0x1337137 ^ ((threadIndex & low24) * 229791) ^ seed;
}

} // namespace roller
