// A vector ALU operation, written as a function of one lane's values and turned into a loop over the lanes.
//
// It sees 32-bit and 64-bit values only. vector_alu.cpp widens 16-bit sources for it and narrows its result,
// so one function serves the 16-bit, packed and 32-bit opcodes. Its parameter types say how: `int32_t`
// extends a sign, `Low<24>` keeps 24 bits, and a last `Context` brings what is not an operand.
#pragma once

#include "isa/descriptor.hpp"
#include "isa/opcode.hpp"
#include "sim/exec/flow.hpp"
#include "sim/lanes.hpp"

#include <utility>

namespace roller::sim {

template <unsigned bits, class T = uint32_t>
struct Low {
    T value;
    constexpr operator T() const { return value; }
};

/// Low bits that choose which other bits move. If one is undefined, the whole result is.
template <unsigned bits>
struct Control : Low<bits> {};

struct Context {
    uint32_t lane;
    uint32_t immediate; ///< a comparison's relation, or `v_bitop3`'s table
    bool ieee;
};

/// A result with a bit for a lane mask. Returning `bool` gives the bit alone.
template <class T>
struct Flagged {
    T value;
    bool flag;
};

/// A 64-bit value takes two planes.
struct Planes {
    const Lanes *low = nullptr, *high = nullptr;
};

struct LaneResults {
    Lanes low, high, flags;
};

using LaneSources = std::array<Planes, 4>;

struct LaneFunction {
    struct Parameter {
        uint8_t bits = 32;
        bool isSigned = false, isControl = false;
    };

    void (*run)(const LaneSources&, LaneResults&, Context) = nullptr;
    std::array<Parameter, 4> parameters{};
};

struct LaneOperation {
    LaneFunction function{};
    Flow flow = Flow::Any;
    /// For the clamp bit of an integer operation: the result in 64 bits, which is then saturated.
    LaneFunction unbounded{};
    bool halfFromEachSource = false; ///< it is run once for each source, and gives that half of the result
    bool rawHalves = false;          ///< it takes and gives 16-bit floats as bits
    bool alwaysFlushes = false;      ///< whatever the denormal mode
    uint32_t immediate = 0;
};

/// Without a function if the opcode is not theirs.
LaneOperation integerOperation(isa::Opcode opcode);
LaneOperation floatOperation(isa::Opcode opcode);
LaneOperation comparisonOperation(isa::Opcode opcode);

namespace detail {

template <class T>
inline constexpr LaneFunction::Parameter parameterOf{32, std::is_integral_v<T> && std::is_signed_v<T>};
template <unsigned bits, class T>
inline constexpr LaneFunction::Parameter parameterOf<Low<bits, T>>{bits, std::is_signed_v<T>};
template <unsigned bits>
inline constexpr LaneFunction::Parameter parameterOf<Control<bits>>{bits, false, true};

template <class T>
[[gnu::always_inline]] inline T load(Planes planes, size_t lane, Context context) {
    if constexpr (std::is_same_v<T, Context>)
        return {static_cast<uint32_t>(lane), context.immediate, context.ieee};
    else if constexpr (sizeof(T) == 8)
        return std::bit_cast<T>((*planes.low)[lane] | uint64_t{(*planes.high)[lane]} << 32);
    else if constexpr (std::is_class_v<T>)
        return T{static_cast<decltype(T::value)>((*planes.low)[lane])};
    else
        return std::bit_cast<T>((*planes.low)[lane]);
}

template <class T>
[[gnu::always_inline]] inline void store(LaneResults& out, size_t lane, T result) {
    if constexpr (std::is_same_v<T, bool>) {
        out.flags[lane] = result ? 1 : 0;
    } else if constexpr (std::is_class_v<T>) {
        store(out, lane, result.value);
        store(out, lane, result.flag);
    } else if constexpr (sizeof(T) == 8) {
        out.low[lane] = static_cast<uint32_t>(std::bit_cast<uint64_t>(result));
        out.high[lane] = std::bit_cast<uint64_t>(result) >> 32;
    } else {
        out.low[lane] = std::bit_cast<uint32_t>(result);
    }
}

template <class Function, class Indices, class... Parameters>
struct Loop;

template <class Function, size_t... i, class... Parameters>
struct Loop<Function, std::index_sequence<i...>, Parameters...> {
    static void run(const LaneSources& in, LaneResults& out, Context context) {
        using Result = std::invoke_result_t<Function, Parameters...>;
        LaneResults results; // being local, it plainly overlaps no source, so the loop is vectorised
        for (size_t lane = 0; lane < laneCount; ++lane)
            store(results, lane, Function{}(load<Parameters>(in[i], lane, context)...));
        if constexpr (!std::is_same_v<Result, bool>)
            copyLanes(results.low, out.low);
        if constexpr (alignof(Result) == 8)
            copyLanes(results.high, out.high);
        if constexpr (std::is_same_v<Result, bool> || std::is_class_v<Result>)
            copyLanes(results.flags, out.flags);
    }
};

template <bool vectorises, class Function, class Result, class... Parameters>
LaneFunction functionOf(Result (Function::* /*signature*/)(Parameters...) const) {
    constexpr auto run = Loop<Function, std::index_sequence_for<Parameters...>, Parameters...>::run;
    if constexpr (vectorises)
        return {forHost<run>(), {parameterOf<Parameters>...}};
    else
        return {run, {parameterOf<Parameters>...}};
}

} // namespace detail

/// Compiled for AVX2 as well.
template <class Function>
LaneOperation fast(Function /*function*/, Flow flow = Flow::Any) {
    return {detail::functionOf<true>(&Function::operator()), flow};
}

/// For what is rare, or would gain nothing from AVX2.
template <class Function>
LaneOperation plain(Function /*function*/, Flow flow = Flow::Any) {
    return {detail::functionOf<false>(&Function::operator()), flow};
}

inline LaneOperation with(bool LaneOperation::* trait, LaneOperation operation) {
    operation.*trait = true;
    return operation;
}

inline LaneOperation moveOperation() {
    return fast([](uint32_t a) { return a; }, Flow::Bits);
}

} // namespace roller::sim
