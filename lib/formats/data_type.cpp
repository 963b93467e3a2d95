// The names and sizes of the data types.
#include <roller/data_type.hpp>

#include "lib/fail.hpp"
#include "lib/formats/format.hpp"
#include "lib/formats/type_names.hpp"

#include <algorithm>
#include <cctype>
#include <string>

namespace roller {
namespace {

struct TypeRow {
    std::string_view name;
    int bits;
    bool isSigned;
    std::array<std::string_view, 5> spellings;
};

constexpr std::array<TypeRow, dataTypeCount> types{{
    {"bool", 8, false, {"i1", "b8"}},
    {"i4", 4, true, {"int4", "s4"}},
    {"u4", 4, false, {"uint4"}},
    {"i8", 8, true, {"int8", "s8"}},
    {"u8", 8, false, {"uint8"}},
    {"i16", 16, true, {"int16", "s16"}},
    {"u16", 16, false, {"uint16"}},
    {"i32", 32, true, {"int32", "s32", "int"}},
    {"u32", 32, false, {"uint32", "uint"}},
    {"i64", 64, true, {"int64", "s64"}},
    {"u64", 64, false, {"uint64"}},
    {"f64", 64, true, {"fp64", "float64", "double"}},
    {"f32", 32, true, {"fp32", "float32", "float", "single"}},
    {"f16", 16, true, {"fp16", "float16", "half"}},
    {"bf16", 16, true, {"bfloat16"}},
    {"e4m3", 8, true, {"fp8", "f8", "e4m3fn"}},
    {"e5m2", 8, true, {"bf8"}},
    {"e4m3fnuz", 8, true, {"fp8fnuz", "f8fnuz"}},
    {"e5m2fnuz", 8, true, {"bf8fnuz"}},
    {"e2m3", 6, true, {"fp6", "f6", "e2m3fn"}},
    {"e3m2", 6, true, {"bf6", "e3m2fn"}},
    {"e2m1", 4, true, {"fp4", "f4", "e2m1fn"}},
    {"e8m0", 8, false, {"ue8m0", "e8m0fnu", "e8"}},
    {"e5m3", 8, false, {"ue5m3"}},
}};

const TypeRow& rowOf(DataType type) {
    const auto index = static_cast<size_t>(type);
    if (index >= types.size())
        fail<RequestError>("{} is not a DataType", index);
    return types[index];
}

/// Also takes the width before a minifloat's name, as in `float8_e4m3fn` and `fp4e2m1`.
bool spells(std::string_view word, const TypeRow& row) {
    for (std::string_view family : {"float", "fp", "f"}) {
        const std::string prefix = fmt::format("{}{}", family, row.bits);
        if (word.starts_with(prefix + 'e'))
            word.remove_prefix(prefix.size());
    }
    return word == row.name || (!word.empty() && std::ranges::count(row.spellings, word) != 0);
}

} // namespace

std::string_view toString(DataType type) {
    return rowOf(type).name;
}

DataType parseDataType(std::string_view name) {
    std::string word;
    for (unsigned char c : name.ends_with("_t") ? name.substr(0, name.size() - 2) : name)
        if (c != '_' && c != '-')
            word += static_cast<char>(std::tolower(c));
    for (DataType type : allDataTypes)
        if (spells(word, rowOf(type)))
            return type;
    fail<RequestError>("unknown type '{}'; the types are {}", name, typeNames([](DataType) { return true; }));
}

int bitsOf(DataType type) {
    return rowOf(type).bits;
}

bool isFloat(DataType type) {
    return type >= floatFormats.front().type;
}

bool isInteger(DataType type) {
    return type != DataType::Bool && !isFloat(type);
}

bool isSigned(DataType type) {
    return rowOf(type).isSigned;
}

std::string typeNames(const std::function<bool(DataType)>& include) {
    std::string names;
    for (DataType type : allDataTypes)
        if (include(type))
            names += fmt::format("{}{}", names.empty() ? "" : ", ", toString(type));
    return names;
}

} // namespace roller
