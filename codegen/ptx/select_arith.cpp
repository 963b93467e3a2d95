// The arithmetic that PTX has. Every float operation names its rounding, since the driver fuses those that do
// not.
#include "codegen/ptx/selector.hpp"

#include "lib/fail.hpp"

#include <algorithm>

namespace roller::codegen::ptx {
namespace {

using enum DataType;
using A = Arith;

struct Rule {
    Type result, operand;
    /// {0} is the result, and the rest are the operands; a pair of Floats counts as two. %t and %q are free.
    std::string text;
};

class Rules {
public:
    Rules() {
        addIntegers();
        addFloats();
        addConversions();
    }

    const Rule* find(Arith op, Type result, Type operand) const {
        for (const Rule& rule : rules_[static_cast<size_t>(op)])
            if (rule.result == result && rule.operand == operand)
                return &rule;
        return nullptr;
    }

private:
    void add(Arith op, Type result, Type operand, std::string text) {
        rules_[static_cast<size_t>(op)].push_back({result, operand, std::move(text)});
    }
    /// An instruction that takes the operands as they come.
    void addPlain(Arith op, Type type, std::string_view opcode, std::string_view suffix) {
        const bool compares = op >= A::Equal && op <= A::GreaterEqual;
        std::string text = fmt::format("{}.{} {{0}}", opcode, suffix);
        for (int position = 1; position <= operandCount(op); ++position)
            text += fmt::format(", {{{}}}", position);
        add(op, compares ? Bool : type, type, text);
    }
    void addAll(Type type, std::string_view suffix,
                std::initializer_list<std::pair<Arith, std::string_view>> opcodes) {
        for (const auto& [op, opcode] : opcodes)
            addPlain(op, type, opcode, suffix);
    }
    void addComparisons(DataType type, std::string_view suffix) {
        addAll(type, suffix,
               {{A::Equal, "setp.eq"},
                {A::NotEqual, isFloat(type) ? "setp.neu" : "setp.ne"},
                {A::Less, "setp.lt"},
                {A::LessEqual, "setp.le"},
                {A::Greater, "setp.gt"},
                {A::GreaterEqual, "setp.ge"}});
    }

    void addIntegers() {
        for (const auto& [type, suffix] :
             {std::pair(UInt32, "u32"), {Int32, "s32"}, {UInt64, "u64"}, {Int64, "s64"}}) {
            const int bits = bitsOf(type);
            addAll(type, suffix, {{A::Add, "add"}, {A::Sub, "sub"}, {A::Min, "min"}, {A::Max, "max"}});
            addComparisons(type, suffix);
            // PTX clamps a count that is too large.
            const std::string count =
                bits == 32 ? "and.b32 %t, {2}, 31; " : "cvt.u32.u64 %t, {2}; and.b32 %t, %t, 63; ";
            add(A::ShiftLeft, type, type, fmt::format("{}shl.b{} {{0}}, {{1}}, %t", count, bits));
            add(A::ShiftRight, type, type, fmt::format("{}shr.{} {{0}}, {{1}}, %t", count, suffix));
            if (bits == 32)
                addAll(type, suffix, {{A::Mul, "mul.lo"}, {A::MulHigh, "mul.hi"}, {A::Fma, "mad.lo"}});
        }
        for (const auto& [type, suffix] : {std::pair(UInt32, "b32"), {Int32, "b32"}, {Bool, "pred"}})
            addAll(type, suffix, {{A::And, "and"}, {A::Or, "or"}, {A::Xor, "xor"}, {A::Not, "not"}});
        add(A::MulWide, UInt64, UInt32, "mul.wide.u32 {0}, {1}, {2}");
        add(A::FunnelShift, UInt32, UInt32, "shf.r.wrap.b32 {0}, {2}, {1}, {3}");
        // prmt has four bits for each byte that it picks.
        add(A::BytePermute, UInt32, UInt32,
            "shr.u32 %t, {3}, 4; or.b32 %t, %t, {3}; prmt.b32 %t, %t, 0, 0x20; prmt.b32 {0}, {2}, {1}, %t");
        for (int number = static_cast<int>(Int4); number <= static_cast<int>(E5M3); ++number)
            if (const auto type = static_cast<DataType>(number); bitsOf(type) <= 32)
                add(A::Select, type, type, "selp.b32 {0}, {2}, {3}, {1}");
    }

    void addFloats() {
        for (const auto& [type, suffix] : {std::pair(Type(Half), "f16"),
                                           {{Half, 2}, "f16x2"},
                                           {BFloat16, "bf16"},
                                           {{BFloat16, 2}, "bf16x2"},
                                           {Float, "f32"},
                                           {Double, "f64"}}) {
            addAll(type, suffix,
                   {{A::Add, "add.rn"},
                    {A::Sub, "sub.rn"},
                    {A::Mul, "mul.rn"},
                    {A::Fma, "fma.rn"},
                    {A::Min, "min"},
                    {A::Max, "max"},
                    {A::Neg, "neg"},
                    {A::Abs, "abs"}});
            if (type.width == 1)
                addComparisons(type.element, suffix);
            if (bitsOf(type.element) >= 32)
                addAll(type, suffix, {{A::Div, "div.rn"}, {A::Sqrt, "sqrt.rn"}});
        }
        // lg2.approx is missing: near 1, only its absolute error is small.
        addAll(Float, "f32",
               {{A::ApproxRcp, "rcp.approx.ftz"},
                {A::ApproxRsqrt, "rsqrt.approx.ftz"},
                {A::ApproxExp2, "ex2.approx.ftz"},
                {A::RoundEven, "cvt.rni.f32"},
                {A::Saturate, "cvt.sat.f32"}});
        addPlain(A::RoundEven, Double, "cvt.rni.f64", "f64");
    }

    void addConversions() {
        const auto convert = [&](Type from, Type to, std::string_view opcode) {
            add(A::Convert, to, from,
                fmt::format("{} {{0}}, {}", opcode, from == Type(Float, 2) ? "{2}, {1}" : "{1}"));
        };
        add(A::Convert, Int32, Int4, "bfe.s32 {0}, {1}, 0, 4");
        // Not bfe: ptxas 12 and 13 fold one of 8 or 16 bits into a later cvt from u32, and make that signed.
        convert(Int8, Int32, "cvt.s32.s8");
        convert(Int16, Int32, "cvt.s32.s16");
        convert(Half, Float, "cvt.f32.f16");
        convert(Float, Half, "cvt.rn.f16.f32");
        convert(Float, BFloat16, "cvt.rn.bf16.f32");
        convert({Float, 2}, {Half, 2}, "cvt.rn.f16x2.f32");
        convert({Float, 2}, {BFloat16, 2}, "cvt.rn.bf16x2.f32");
        convert({Float, 2}, {FP8, 2}, "cvt.rn.satfinite.e4m3x2.f32");
        convert({Float, 2}, {BF8, 2}, "cvt.rn.satfinite.e5m2x2.f32");
        convert({FP8, 2}, {Half, 2}, "cvt.rn.f16x2.e4m3x2");
        convert(Float, Double, "cvt.f64.f32");
        convert(Double, Float, "cvt.rn.f32.f64");
        for (const auto& [type, suffix] : {std::pair(Int32, "s32"), {UInt32, "u32"}}) {
            convert(type, Float, fmt::format("cvt.rn.f32.{}", suffix));
            convert(type, Double, fmt::format("cvt.rn.f64.{}", suffix));
            convert(Float, type, fmt::format("cvt.rzi.{}.f32", suffix));
            // From a Double, NaN gives 2^31.
            add(A::Convert, type, Double,
                fmt::format(
                    "cvt.rzi.{}.f64 %t, {{1}}; setp.num.f64 %q, {{1}}, {{1}}; selp.b32 {{0}}, %t, 0, %q",
                    suffix));
        }
    }

    std::array<std::vector<Rule>, UINT8_MAX> rules_;
};

const Rules& rules() {
    static const Rules table;
    return table;
}

} // namespace

bool isNative(Target /*target*/, Arith op, Type result, Type operand) {
    return rules().find(op, result, operand) != nullptr;
}

/// PTX's own neg and abs cost nothing inside other arithmetic, but alone they change a NaN.
Location Selector::changeSign(int id) {
    const Type type = node(id).type;
    const bool negates = node(id).arith == A::Neg;
    const uint32_t signs = bitsOf(type.element) == 16 ? 0x80008000 : 0x80000000;
    Location result{wordsOf(operand(id, 0))};
    result.words.back() = compute(negates ? "xor.b32" : "and.b32",
                                  {result.words.back(), fmt::format("{:#x}", negates ? signs : ~signs)});
    return result;
}

Location Selector::arith(int id) {
    const Arith op = node(id).arith;
    const auto fileOf = [&](Type type) {
        const bool isHalf = type.bits() == 16 && isFloat(type.element) && op != A::Select;
        return type.element == Bool ? predicates : type.bits() == 64 ? wides : isHalf ? halves : words;
    };
    std::array<std::string, 4> names{fresh(fileOf(node(id).type))};
    size_t count = 1;
    for (int source : program_.operandsOf(id)) {
        const Type type = node(source).type;
        const File file = fileOf(type);
        if (type == Type(Float, 2))
            for (const std::string& word : wordsOf(source))
                names.at(count++) = word;
        else if (op != A::Select && !locations_[source].number.empty())
            names.at(count++) = locations_[source].number;
        else
            names.at(count++) = file == wides    ? wideOf(source)
                                : file == halves ? halfOf(source)
                                                 : wordOf(source);
    }
    const Rule* rule = rules().find(op, node(id).type, node(operand(id, op == A::Select ? 1 : 0)).type);
    emitFormatted(rule->text, fmt::make_format_args(names[0], names[1], names[2], names[3]));

    if (op == A::Neg || op == A::Abs) {
        Location result = changeSign(id);
        result.number = names[0];
        return result;
    }
    const File file = fileOf(node(id).type);
    return file == wides ? fromWide(names[0]) : file == halves ? fromHalf(names[0]) : Location{{names[0]}};
}

} // namespace roller::codegen::ptx
