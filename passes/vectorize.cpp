// A vector doubles for as long as some element digit moves the address by exactly the vector's width.

#include "passes/passes.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace roller::passes {
namespace {

using namespace ir;

class Widener {
public:
    Widener(Kernel& kernel, Operation& access)
        : kernel_(kernel), pool_(kernel.pool()), access_(access), layout_(kernel.layouts[access.layout]),
          address_(kernel.coordinates.valueOf(access.dimension)), guards_(kernel.guardsOf(access)),
          bits_(bitsOf(access.type)) {}

    void run() {
        // Of elements with one address, only the first is loaded. Its guards must hold if any one's do, which
        // they do if they grow with the index; those of leading padding and of a gather do not.
        for (int position = 0; access_.kind == Kind::Load && position < std::ssize(layout_.elements);
             ++position)
            if (movesBy(address_, position, 0) && std::ranges::all_of(guards_, [&](const Guard& guard) {
                    const auto slope = pool_.slope(guard.index, kernel_.elementDigit(layout_, position));
                    return slope &&
                           (access_.givesZeros ? pool_.is(*slope, 0) : pool_.rangeOf(*slope).min >= 0);
                }))
                access_.repeated.push_back(position);
        // Odd element sizes fill whole registers only beyond the widest access; the code generator splits
        // those.
        const int widest = static_cast<int>(std::bit_ceil<unsigned>(kernel_.target->accessBits / bits_));
        for (int width = 1; width < widest; width *= 2) {
            access_.vector.push_back(digitWithStep(width));
            if (access_.vector.back() == none || !isLegal(2 * width)) {
                access_.vector.pop_back();
                break;
            }
        }
        if ((bits_ << access_.vector.size()) % 8 != 0) // Two of six bits are no easier than one.
            access_.vector.clear();
    }

private:
    bool movesBy(Index value, int position, int step) {
        const auto slope = pool_.slope(value, kernel_.elementDigit(layout_, position));
        return slope && pool_.is(*slope, step);
    }

    int digitWithStep(int step) {
        for (int position = 0; position < std::ssize(layout_.elements); ++position)
            if (layout_.elements[position].extent == 2 && movesBy(address_, position, step))
                return position;
        return none;
    }

    Index atFirstElement(Index value) {
        std::vector<Binding> first;
        first.reserve(access_.vector.size());
        for (int position : access_.vector)
            first.push_back({kernel_.elementDigit(layout_, position), {}});
        return pool_.substitute(value, first);
    }

    bool isLegal(int width) {
        // Global accesses may be misaligned, but must start at a byte.
        const int alignment = access_.isLdsAccess() ? width : 8 / std::gcd(bits_, 8);
        if (!pool_.isMultipleOf(atFirstElement(address_), std::min(alignment, width)))
            return false;

        int ragged = 0;
        for (const auto& [index, limit] : guards_) {
            const Index start = atFirstElement(index);
            if (start == index)
                continue;
            for (size_t at = 0; at < access_.vector.size(); ++at)
                if (!movesBy(index, access_.vector[at], 1 << at))
                    return false;
            if (pool_.isMultipleOf(pool_.sub(limit, start), width))
                continue;
            if (++ragged > 1)
                return false;
        }
        return true;
    }

    Kernel& kernel_;
    IndexPool& pool_;
    Operation& access_;
    const Layout& layout_;
    Index address_;
    std::vector<Guard> guards_;
    int bits_;
};

} // namespace

void vectorize(Kernel& kernel) {
    for (int id : kernel.control.operations())
        if (Operation& access = kernel.control[id];
            (access.isGlobalAccess() || access.isLdsAccess()) && access.vector.empty())
            Widener(kernel, access).run();
}

} // namespace roller::passes
