// Arranging a tile in LDS so that neither its writer nor its readers meet a bank conflict.
#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::passes {

/// A tile lies row after row, with some padding. Then its 16-byte units are permuted within each line of
/// banks, by XORing fields of the line's number into the unit's.
struct LdsArrangement {
    struct Field {
        int from = 0, width = 0, to = 0; ///< in bits: of the line (-1 is the unit's top one), and of the unit
    };

    std::vector<int> axes;    ///< innermost first
    std::vector<int> pitches; ///< in elements, one for each of `axes`
    int elements = 1;         ///< padding included
    int unit = 1;             ///< elements in 16 bytes
    int unitsInLine = 1;
    std::vector<Field> fields;

    int swizzled(int offset) const;
};

/// For the value of `source`, which `read` will read. `innermost` may be `none`, to follow the reader's
/// vectors. It tries every lane against the target's lane groups.
LdsArrangement arrangeInLds(const ir::Kernel& kernel, const ir::Operation& source, const ir::Operation& read,
                            int innermost);

} // namespace roller::passes
