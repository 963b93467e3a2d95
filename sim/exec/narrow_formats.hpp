// The formats of 8 bits or fewer, as each target reads them.
#pragma once

#include "lib/formats/format.hpp"

#include <roller/target.hpp>

namespace roller::sim {

/// The same opcodes mean the FNUZ formats on gfx942 and the OCP ones on gfx950.
constexpr DataType e4m3On(Target target) {
    return target == Target::Gfx942 ? DataType::FP8Fnuz : DataType::FP8;
}
constexpr DataType e5m2On(Target target) {
    return target == Target::Gfx942 ? DataType::BF8Fnuz : DataType::BF8;
}

/// The value of each code, for a float type of 8 bits or fewer.
inline const std::array<float, 256>& valuesOf(DataType type) {
    static const auto tables = [] {
        std::array<std::array<float, 256>, floatFormats.size()> all{};
        for (size_t index = 0; index < all.size(); ++index)
            for (unsigned code = 0;
                 floatFormats[index].bits() <= 8 && code < 1U << floatFormats[index].bits(); ++code)
                all[index][code] = static_cast<float>(decodeFloat(floatFormats[index], code));
        return all;
    }();
    return tables[&formatOf(type) - floatFormats.data()];
}

} // namespace roller::sim
