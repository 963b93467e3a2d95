// Listing the data types.
#pragma once

#include <roller/data_type.hpp>

#include <array>
#include <cstddef>
#include <functional>
#include <string>

namespace roller {

inline constexpr size_t dataTypeCount = static_cast<size_t>(DataType::E5M3) + 1;

inline constexpr auto allDataTypes = [] {
    std::array<DataType, dataTypeCount> types{};
    for (size_t i = 0; i < types.size(); ++i)
        types[i] = static_cast<DataType>(i);
    return types;
}();

/// For messages: `f32, f16, bf16`.
std::string typeNames(const std::function<bool(DataType)>& include);

} // namespace roller
