// Seeds and choices for property tests. The same seed gives the same choices with every standard library.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <numeric>
#include <random>
#include <vector>

namespace roller::test {

/// `count` seeds. ROLLER_TEST_CASES asks for another number of them, and ROLLER_TEST_SEED for another first
/// one.
inline std::vector<uint64_t> propertySeeds(size_t count) {
    const auto setting = [](const char* name, uint64_t otherwise) {
        const char* text = std::getenv(name);
        return text != nullptr ? std::strtoull(text, nullptr, 10) : otherwise;
    };
    std::vector<uint64_t> seeds(setting("ROLLER_TEST_CASES", count));
    std::iota(seeds.begin(), seeds.end(), setting("ROLLER_TEST_SEED", 1));
    return seeds;
}

class Dice {
public:
    explicit Dice(uint64_t seed) : engine_(seed) {}

    /// Both ends are included.
    int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
    bool oneIn(int count) { return between(1, count) == 1; }
    template <class T>
    T pick(std::initializer_list<T> choices) {
        return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
    }

private:
    std::mt19937_64 engine_;
};

} // namespace roller::test
