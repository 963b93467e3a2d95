// A C++ number on its way to becoming a constant or an argument.
#pragma once

#include <roller/data_type.hpp>

#include <bit>
#include <cstdint>
#include <type_traits>

namespace roller {

template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

/// To a float type it rounds, as E_Cvt does. To an integer type or Bool it converts only if it is exact.
struct Number {
    DataType type;
    uint64_t bits;

    template <Arithmetic T>
    constexpr Number(T value) {
        if constexpr (std::is_floating_point_v<T>) {
            type = DataType::Double;
            bits = std::bit_cast<uint64_t>(static_cast<double>(value));
        } else {
            type = std::is_signed_v<T> ? DataType::Int64 : DataType::UInt64;
            bits = static_cast<uint64_t>(+value);
        }
    }

    /// The element of `codeType` that has these bits.
    constexpr Number(DataType codeType, uint64_t code) : type(codeType), bits(code) {}
};

} // namespace roller
