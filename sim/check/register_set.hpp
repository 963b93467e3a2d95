// A set of SGPRs, VGPRs and AGPRs.
#pragma once

#include "isa/operands.hpp"

namespace roller::sim {

constexpr bool overlap(const isa::Operand& a, const isa::Operand& b) {
    return a.kind == b.kind && isa::isRegister(a) && a.value < b.value + b.count &&
           b.value < a.value + a.count;
}

constexpr bool isVectorRegister(const isa::Operand& operand) {
    return operand.kind == isa::Operand::Kind::Vgpr || operand.kind == isa::Operand::Kind::Agpr;
}

/// Ignores operands of any other kind. Those of a decoded instruction always fit.
class RegisterSet {
public:
    void add(const isa::Operand& operand) {
        forEachWord(operand, [&](size_t word, uint64_t bits) { words_[word] |= bits; });
    }

    bool overlaps(const isa::Operand& operand) const {
        uint64_t common = 0;
        forEachWord(operand, [&](size_t word, uint64_t bits) { common |= words_[word] & bits; });
        return common != 0;
    }

    bool overlaps(const RegisterSet& other) const { return overlapsIn(other, 0, wordCount); }
    bool sharesScalars(const RegisterSet& other) const { return overlapsIn(other, 0, scalarWords); }
    bool sharesVectors(const RegisterSet& other) const { return overlapsIn(other, scalarWords, wordCount); }
    bool hasScalars() const { return sharesScalars(*this); }

private:
    static constexpr size_t scalarWords = 2, fileWords = 4, wordCount = scalarWords + 2 * fileWords;

    static void forEachWord(const isa::Operand& operand, auto&& visit) {
        using Kind = isa::Operand::Kind;
        if (operand.kind != Kind::Sgpr && !isVectorRegister(operand))
            return;
        const size_t file = operand.kind == Kind::Sgpr   ? 0
                            : operand.kind == Kind::Vgpr ? scalarWords
                                                         : scalarWords + fileWords;
        const uint64_t run = (uint64_t{1} << operand.count) - 1;
        const unsigned word = operand.value / 64, shift = operand.value % 64;
        visit(file + word, run << shift);
        if (shift + operand.count > 64)
            visit(file + word + 1, run >> (64 - shift));
    }

    bool overlapsIn(const RegisterSet& other, size_t first, size_t end) const {
        uint64_t common = 0;
        for (size_t word = first; word < end; ++word)
            common |= words_[word] & other.words_[word];
        return common != 0;
    }

    std::array<uint64_t, wordCount> words_{};
};

} // namespace roller::sim
