// The types of tensor elements and scalars.
#pragma once

#include <cstdint>
#include <string_view>

namespace roller {

enum class DataType : uint8_t {
    Bool, ///< one byte in memory; any value but 0 is true
    Int4,
    UInt4,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Double,
    Float,
    Half,
    BFloat16,
    FP8,     ///< OCP e4m3
    BF8,     ///< OCP e5m2
    FP8Fnuz, ///< e4m3 with bias 8, one NaN and no infinity
    BF8Fnuz, ///< e5m2 with bias 16, one NaN and no infinity
    FP6,     ///< e2m3
    BF6,     ///< e3m2
    FP4,     ///< e2m1
    E8M0,    ///< a power of two, for block scales
    E5M3,    ///< unsigned, for block scales
};

/// The name on the command line: `f32`, `bf16`, `e4m3fnuz`, `u8`.
std::string_view toString(DataType type);

/// Reads those names and their common spellings, in any case. Throws RequestError.
DataType parseDataType(std::string_view name);

/// The size of one element in memory. Elements narrower than a byte are packed from bit 0 up.
int bitsOf(DataType type);

bool isFloat(DataType type);
bool isInteger(DataType type); ///< false for Bool
bool isSigned(DataType type);

} // namespace roller
