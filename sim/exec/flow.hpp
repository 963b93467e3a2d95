// How undefined bits pass through an operation.
#pragma once

#include <cstdint>

namespace roller::sim {

/// For all but Any, the operation is run with each source's undefined bits all clear and all set, in every
/// combination. Result bits that differ between the runs are undefined. So `x & 0` is defined, and a select
/// takes the definedness of the side that it picks.
enum class Flow : uint8_t {
    Any,     ///< one undefined source bit makes the whole result undefined
    Bits,    ///< each result bit depends on at most one bit of each source
    Carries, ///< as Bits, and everything above the lowest undefined result bit is undefined too
    Field,   ///< as Any, but only for the source bits that the operation looks at
};

constexpr uint64_t withCarries(uint64_t undefined) {
    return undefined | -undefined;
}

} // namespace roller::sim
