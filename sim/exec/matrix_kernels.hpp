// The inner loops of matrix instructions, on the host's vector units.
#pragma once

#include "sim/lanes.hpp"

#include <roller/data_type.hpp>

namespace roller::sim {

/// An operand's elements as floats: item n of lane l is at 64 * n + l. So for one k, the rows of A, or the
/// columns of B, lie side by side.
struct Unpacked {
    alignas(32) std::array<float, size_t{32} * laneCount> values;
};

struct InputFormat {
    DataType type;
    unsigned items;       ///< in each lane
    bool flushes = false; ///< subnormals become zero
    bool reduced = false; ///< xf32: the low 13 bits are dropped
};

void unpack(const Lanes* registers, InputFormat format, Unpacked& out);

/// `d` += A * B for one block of 16x16 or 32x32, by fused multiply-adds in order of k. `rowsOfA[k]` is where
/// that k starts in `a`. Needs AVX2.
void multiplyBlock(const Unpacked& a, const Unpacked& b, const uint16_t* rowsOfA, const uint16_t* rowsOfB,
                   unsigned side, unsigned depth, const Lanes* c, Lanes* d);

} // namespace roller::sim
