// What the vector ALU's floating-point opcodes compute in one lane.
// f16 opcodes compute in f32, which is wide enough that rounding twice changes no sum or product.
#include "lib/formats/format.hpp"
#include "sim/exec/division.hpp"

#include <algorithm>
#include <numbers>

namespace roller::sim {
namespace {

using enum isa::Opcode;
using u32 = uint32_t;
using i32 = int32_t;

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, uint64_t, u32>;

template <class T>
constexpr BitsOf<T> quietBit = BitsOf<T>{1} << (std::numeric_limits<T>::digits - 2);

/// A quiet NaN loses to a number; in IEEE mode a signalling one wins, and is made quiet. -0 is below +0.
template <class T, bool isMax>
T extreme(T a, T b, bool ieee) {
    using Bits = BitsOf<T>;
    const auto choose = [](bool condition, Bits ifTrue,
                           Bits ifFalse) { // without branches, so that it vectorises
        return ifFalse ^ ((ifTrue ^ ifFalse) & -Bits{condition});
    };
    const auto x = std::bit_cast<Bits>(a), y = std::bit_cast<Bits>(b);
    const Bits signals = choose(ieee, quietBit<T>, 0);
    Bits result = choose(a == b, isMax ? x & y : x | y, choose(isMax ? a < b : b < a, y, x));
    result = choose(std::isnan(a), y, result);
    result = choose(choose(std::isnan(b), ~y & signals, 0) != 0, y | signals, result);
    result = choose(choose(std::isnan(a), ~x & signals, 0) != 0, x | signals, result);
    return std::bit_cast<T>(result);
}

template <bool isMax>
float extremeOf3(float a, float b, float c, bool ieee) {
    return extreme<float, isMax>(extreme<float, isMax>(a, b, ieee), c, ieee);
}

float median(float a, float b, float c, bool ieee) {
    if (std::isnan(a) || std::isnan(b) || std::isnan(c))
        return extremeOf3<false>(a, b, c, ieee);
    const float largest = extremeOf3<true>(a, b, c, ieee);
    return extreme<float, true>(largest == a ? b : a, largest == a || largest == b ? c : b, ieee);
}

template <bool isMax>
LaneOperation propagatingExtreme() {
    return plain([](float a, float b, float c) {
        return std::isnan(a)   ? a + a
               : std::isnan(b) ? b + b
               : std::isnan(c) ? c + c
                               : extremeOf3<isMax>(a, b, c, true);
    });
}

/// An inexact result gets a last bit of 1, so that rounding it again to f16 is as good as rounding once.
float roundedToOdd(double value) {
    const auto nearest = static_cast<float>(value);
    const u32 towardZero = std::bit_cast<u32>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
    return std::bit_cast<float>(towardZero | (nearest < value || nearest > value ? 1 : 0));
}

float halfToFloat(u32 bits) {
    return static_cast<float>(decodeFloat(formatOf(DataType::Half), bits & 0xFFFF));
}

float flushedHalf(u32 bits) {
    return halfToFloat((bits & 0x7C00) == 0 ? bits & 0x8000 : bits);
}

/// The multiply-adds that round twice, and flush subnormals in every mode.
float unfused(float a, float b, float c) {
    return flushed(a * b) + c;
}
float unfusedHalf(float a, float b, float c) {
    return flushedHalf(encodeFloat(formatOf(DataType::Half), a * b, Overflow::NonSaturate)) + c;
}

LaneOperation flushing(const LaneOperation& operation) {
    return with(&LaneOperation::alwaysFlushes, operation);
}

LaneOperation multiplyAdds(isa::Opcode opcode) {
    switch (opcode) {
    case v_fma_f32:
    case v_fmac_f32:
    case v_fmamk_f32:
    case v_fmaak_f32:
    case v_pk_fma_f32:
    case v_fma_mix_f32:
    case v_fma_mixlo_f16:
    case v_fma_mixhi_f16: return fast([](float a, float b, float c) { return std::fma(a, b, c); });
    case v_fma_f64:
    case v_fmac_f64: return fast([](double a, double b, double c) { return std::fma(a, b, c); });
    case v_fma_f16:
    case v_fma_legacy_f16:
    case v_pk_fma_f16:
    case v_pk_fmac_f16:
        return fast([](float a, float b, float c) { return roundedToOdd(double{a} * b + c); });
    case v_mac_f32:
    case v_mad_f32:
    case v_madmk_f32:
    case v_madak_f32: return flushing(plain([](float a, float b, float c) { return unfused(a, b, c); }));
    case v_mac_f16:
    case v_mad_f16:
    case v_mad_legacy_f16:
    case v_madmk_f16:
    case v_madak_f16: return flushing(plain([](float a, float b, float c) { return unfusedHalf(a, b, c); }));
    case v_dot2_f32_f16:
    case v_dot2c_f32_f16:
        return flushing(plain([](u32 a, u32 b, float c) {
            return c + flushedHalf(a) * flushedHalf(b) + flushedHalf(a >> 16) * flushedHalf(b >> 16);
        }));
    case v_dot2_f32_bf16:
    case v_dot2c_f32_bf16:
        return flushing(plain([](u32 a, u32 b, float c) {
            const auto high = [](u32 bits) { return std::bit_cast<float>(flushed(bits & 0xFFFF0000)); };
            return c + high(a << 16) * high(b << 16) + high(a) * high(b);
        }));
    case v_mul_legacy_f32: return plain([](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; });
    default: return {};
    }
}

/// The result may be either neighbour of the exact value, but is exact where that can be held.
float withinOneUlp(double exact) {
    const auto nearest = static_cast<float>(exact);
    if (nearest == exact || !std::isnormal(nearest))
        return nearest;
    constexpr uint64_t ulp = uint64_t{1} << 29, span = ulp * 9 / 10;
    const auto bits = std::bit_cast<uint64_t>(exact);
    return static_cast<float>(std::bit_cast<double>(bits + ((mixBits(bits) >> 32) * span >> 32) - span / 2));
}

/// The f64 forms are only as accurate as f32.
double withSinglePrecision(double exact) {
    return std::isnormal(exact) ? std::bit_cast<double>(std::bit_cast<uint64_t>(exact) & ~lowBits(29))
                                : exact;
}

double sineOfTurns(double turns, double phase) {
    const double rest = std::remainder(std::remainder(turns, 1) + phase, 1);
    const double folded = std::abs(rest) > 0.25 ? std::copysign(0.5, rest) - rest : rest;
    return turns == 0 && phase == 0 ? turns : std::sin(2 * std::numbers::pi * folded) + 0.0;
}

/// The f32 forms flush subnormals in every mode, except sine and cosine.
LaneOperation transcendentals(isa::Opcode opcode) {
    LaneOperation operation;
    switch (opcode) {
    case v_exp_f32:
    case v_exp_f16: operation = plain([](float a) { return withinOneUlp(std::exp2(double{a})); }); break;
    case v_log_f32:
    case v_log_f16: operation = plain([](float a) { return withinOneUlp(std::log2(double{a})); }); break;
    case v_rcp_f32:
    case v_rcp_f16: operation = plain([](float a) { return withinOneUlp(1 / double{a}); }); break;
    case v_rsq_f32:
    case v_rsq_f16: operation = plain([](float a) { return withinOneUlp(1 / std::sqrt(double{a})); }); break;
    case v_sqrt_f32:
    case v_sqrt_f16: operation = plain([](float a) { return withinOneUlp(std::sqrt(double{a})); }); break;
    // Compilers' integer division is right on silicon, but leaves no room for an arbitrary error of one ulp.
    case v_rcp_iflag_f32: operation = plain([](float a) { return 1 / a; }); break;
    case v_sin_f32:
    case v_sin_f16: return plain([](float a) { return withinOneUlp(sineOfTurns(a, 0)); });
    case v_cos_f32:
    case v_cos_f16: return plain([](float a) { return withinOneUlp(sineOfTurns(a, 0.25)); });
    case v_rcp_f64: return plain([](double a) { return withSinglePrecision(1 / a); });
    case v_rsq_f64: return plain([](double a) { return withSinglePrecision(1 / std::sqrt(a)); });
    case v_sqrt_f64: return plain([](double a) { return withSinglePrecision(std::sqrt(a)); });
    default: return {};
    }
    operation.alwaysFlushes = isa::info(opcode).dst[0].type == isa::OperandType::F32;
    return operation;
}

/// Toward zero; NaN gives 0, and a value out of range the nearest integer that there is.
template <class Integer, class T>
auto toInteger(T value) {
    using Limits = std::numeric_limits<Integer>;
    using Result = std::conditional_t<Limits::is_signed, i32, u32>;
    return static_cast<Result>(std::isnan(value) ? 0
                                                 : std::clamp<double>(value, Limits::min(), Limits::max()));
}

template <class Integer, class T>
LaneOperation truncation() {
    return fast([](T a) { return toInteger<Integer>(a); });
}

template <unsigned byte>
LaneOperation fromByte() {
    return plain([](u32 a) { return static_cast<float>(a >> 8 * byte & 0xFF); }, Flow::Field);
}

u32 toBf16(u32 bits) {
    return ((bits & 0x7FFFFFFF) > 0x7F800000 ? bits | quietBit<float> : bits + 0x7FFF + (bits >> 16 & 1)) >>
           16;
}

LaneOperation halves(const LaneOperation& operation) {
    return with(&LaneOperation::halfFromEachSource, operation);
}

LaneOperation conversions(isa::Opcode opcode) {
    const auto same = [] { return fast([](u32 a) { return a; }); };
    switch (opcode) {
    case v_cvt_f32_f16:
    case v_cvt_f16_f32: return same();
    case v_cvt_pk_f16_f32: return halves(same());
    case v_pack_b32_f16: return halves(with(&LaneOperation::rawHalves, moveOperation()));
    case v_cvt_pkrtz_f16_f32:
        return halves(with(&LaneOperation::rawHalves, plain([](float a) {
            const Overflow overflow = std::isinf(a) ? Overflow::NonSaturate : Overflow::Saturate;
            return static_cast<u32>(encodeStochastic(formatOf(DataType::Half), a, 0, overflow));
        })));
    case v_cvt_pk_bf16_f32: return halves(fast([](u32 a) { return toBf16(a); }));
    case v_cvt_f32_bf16: return plain([](u32 a) { return a << 16; });
    case v_cvt_f32_f64: return fast([](double a) { return static_cast<float>(a); });
    case v_cvt_f64_f32: return fast([](float a) { return double{a}; });
    case v_cvt_f32_i32:
    case v_cvt_f16_i16: return fast([](i32 a) { return static_cast<float>(a); });
    case v_cvt_f32_u32:
    case v_cvt_f16_u16: return fast([](u32 a) { return static_cast<float>(a); });
    case v_cvt_f64_i32: return plain([](i32 a) { return static_cast<double>(a); });
    case v_cvt_f64_u32: return plain([](u32 a) { return static_cast<double>(a); });
    case v_cvt_f32_ubyte0: return fromByte<0>();
    case v_cvt_f32_ubyte1: return fromByte<1>();
    case v_cvt_f32_ubyte2: return fromByte<2>();
    case v_cvt_f32_ubyte3: return fromByte<3>();
    case v_cvt_off_f32_i4: return plain([](Low<4, i32> a) { return static_cast<float>(a.value) / 16; });
    case v_cvt_i32_f32: return truncation<i32, float>();
    case v_cvt_u32_f32: return truncation<u32, float>();
    case v_cvt_i32_f64: return truncation<i32, double>();
    case v_cvt_u32_f64: return truncation<u32, double>();
    case v_cvt_i16_f16: return truncation<int16_t, float>();
    case v_cvt_u16_f16: return truncation<uint16_t, float>();
    case v_cvt_flr_i32_f32: return plain([](float a) { return toInteger<i32>(std::floor(a)); });
    case v_cvt_rpi_i32_f32: return plain([](float a) { return toInteger<i32>(std::floor(a + 0.5)); });
    default: return {};
    }
}

/// The operations that every width has, by their name without the type.
template <class T>
LaneOperation common(std::string_view name, bool isHalf) {
    using Steps = Division<T>;
    static const std::pair<std::string_view, LaneOperation> operations[] = {
        {"add", fast([](T a, T b) { return a + b; })},
        {"sub", fast([](T a, T b) { return a - b; })},
        {"subrev", plain([](T a, T b) { return b - a; })},
        {"mul", fast([](T a, T b) { return a * b; })},
        {"min", fast([](T a, T b, Context x) { return extreme<T, false>(a, b, x.ieee); })},
        {"max", fast([](T a, T b, Context x) { return extreme<T, true>(a, b, x.ieee); })},
        {"trunc", fast([](T a) { return std::trunc(a); })},
        {"floor", fast([](T a) { return std::floor(a); })},
        {"ceil", fast([](T a) { return std::ceil(a); })},
        {"rndne", fast([](T a) { return std::nearbyint(a); })},
        {"fract", plain([](T a) { return std::min(a - std::floor(a), std::nextafter(T{1}, T{0})); })},
        {"ldexp", plain([](T a, i32 exponent) { return std::ldexp(a, exponent); })},
        {"frexp_mant",
         plain([](T a) { return std::isfinite(a) && a != 0 ? std::ldexp(a, -std::ilogb(a) - 1) : a; })},
        {"frexp_exp_i32", plain([](T a) { return std::isfinite(a) && a != 0 ? std::ilogb(a) + 1 : 0; })},
        {"div_scale", plain([](T a, T b, T c) { return Steps::scaled(a, b, c); })},
        {"div_fmas", fast([](T a, T b, T c, u32 flag) { return Steps::unscaled(a, b, c, flag != 0); })},
        {"div_fixup", plain([](T a, T b, T c) { return Steps::fixedUp(a, b, c); })},
    };
    if (isHalf && name == "fract")
        return plain([](float a) { return std::min(a - std::floor(a), 1 - 0x1p-11F); });
    name = name == "frexp_exp_i16" ? "frexp_exp_i32" : name == "div_fixup_legacy" ? "div_fixup" : name;
    const auto* found =
        std::ranges::find(operations, name, &std::pair<std::string_view, LaneOperation>::first);
    return found != std::end(operations) ? found->second : LaneOperation{};
}

LaneOperation ofThree(std::string_view name) {
    if (name == "min3")
        return fast([](float a, float b, float c, Context x) { return extremeOf3<false>(a, b, c, x.ieee); });
    if (name == "max3")
        return fast([](float a, float b, float c, Context x) { return extremeOf3<true>(a, b, c, x.ieee); });
    if (name == "med3")
        return plain([](float a, float b, float c, Context x) { return median(a, b, c, x.ieee); });
    if (name == "minimum3")
        return propagatingExtreme<false>();
    return name == "maximum3" ? propagatingExtreme<true>() : LaneOperation{};
}

} // namespace

LaneOperation floatOperation(isa::Opcode opcode) {
    for (const auto family : {multiplyAdds, conversions, transcendentals})
        if (const LaneOperation operation = family(opcode); operation.function.run != nullptr)
            return operation;
    std::string_view name = isa::info(opcode).name;
    const bool isHalf = name.ends_with("_f16"), isDouble = name.ends_with("_f64");
    if (!isHalf && !isDouble && !name.ends_with("_f32"))
        return {};
    name.remove_prefix(name.starts_with("v_pk_") ? 5 : 2);
    name.remove_suffix(4);
    if (name.ends_with('3'))
        return ofThree(name);
    return isDouble ? common<double>(name, false) : common<float>(name, isHalf);
}

} // namespace roller::sim
