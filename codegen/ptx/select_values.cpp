// Constants, and taking values apart and putting them together.
#include "codegen/ptx/selector.hpp"

#include "lib/integers.hpp"

#include <algorithm>
#include <bit>

namespace roller::codegen::ptx {
namespace {

std::string hex(uint32_t bits) {
    return fmt::format("{:#x}", bits);
}

} // namespace

/// Bits of one register, on their way into another.
struct Selector::Field {
    std::string source;
    int from = 0, to = 0, size = 0;

    uint32_t mask() const { return static_cast<uint32_t>(lowBits(size) << to); }
};

Registers Selector::wordsOf(int id) {
    const Location& value = locations_[id];
    if (value.bit == 0)
        return value.words;
    Registers result;
    for (size_t at = 0; std::ssize(result) < node(id).type.words(); ++at)
        result.push_back(
            at + 1 < value.words.size()
                ? compute("shf.r.wrap.b32", {value.words[at], value.words[at + 1], hex(value.bit)})
                : compute("shr.u32", {value.words[at], hex(value.bit)}));
    return result;
}

std::string Selector::halfOf(int id) {
    std::string half = fresh(halves);
    if (locations_[id].bit == 16)
        emit("mov.b32 {{_, {}}}, {}", half, locations_[id].words[0]);
    else
        emit("mov.b32 {{{}, _}}, {}", half, wordOf(id));
    return half;
}

std::string Selector::wideOf(int id) {
    if (!locations_[id].wide.empty())
        return locations_[id].wide;
    std::string wide = fresh(wides);
    emit("mov.b64 {}, {{{}}}", wide, fmt::join(wordsOf(id), ", "));
    return wide;
}

Location Selector::fromHalf(const std::string& half) {
    return {{compute("cvt.u32.u16", {half})}};
}

Location Selector::fromWide(const std::string& wide) {
    Location result = fresh(DataType::UInt64);
    emit("mov.b64 {{{}}}, {}", fmt::join(result.words, ", "), wide);
    result.wide = wide;
    return result;
}

Location Selector::constant(int id) {
    const uint64_t bits = node(id).immediate;
    const Type type = node(id).type;
    Location result;
    if (type.element == DataType::Bool) {
        result = fresh(type);
        emit("mov.pred {}, {}", result.words[0], bits != 0 ? 1 : 0);
        return result;
    }
    for (int number = 0; number < type.words(); ++number)
        result.words.push_back(number < 2 ? compute("mov.b32", {hex(bits >> 32 * number)})
                                          : std::string(result.words[number - 2]));
    if (type.bits() == 64)
        emit("mov.b64 {}, {:#x}", result.wide = fresh(wides), bits);
    return result;
}

Location Selector::extract(int id) const {
    const Location& whole = locations_[operand(id, 0)];
    const int start = whole.bit + static_cast<int>(node(id).immediate), bits = node(id).type.bits();
    const auto first = whole.words.begin() + start / 32;
    return {Registers(first, first + ceilDiv(start % 32 + bits, 32)), start % 32,
            bits == 64 ? whole.wide : ""};
}

/// Bits in neither a field nor `constantMask` may be anything.
std::string Selector::assemble(std::span<const Field> fields, uint32_t constantBits, uint32_t constantMask) {
    if (fields.empty())
        return compute("mov.b32", {hex(constantBits)});
    const auto shifted = [&](const Field& field) {
        const int left = field.to - field.from;
        return left == 0 ? field.source
                         : compute(left > 0 ? "shl.b32" : "shr.u32", {field.source, hex(std::abs(left))});
    };
    const auto isBytes = [](const Field& field) { return (field.from | field.to | field.size) % 8 == 0; };
    const auto choose = [](uint32_t selector, const Field& field, int firstByte) {
        for (int byte = 0; byte < field.size / 8; ++byte) {
            const int place = 4 * (field.to / 8 + byte);
            selector = (selector & ~(0xFU << place)) | (firstByte + field.from / 8 + byte) << place;
        }
        return selector;
    };

    // The first field stays where it is, if the second's permute can move it.
    constexpr uint32_t unmoved = 0x3210;
    const bool startsWithPermute = fields.size() > 1 && isBytes(fields[0]) && isBytes(fields[1]);
    std::string word = startsWithPermute ? fields[0].source : shifted(fields[0]);
    uint32_t selector = startsWithPermute ? choose(unmoved, fields[0], 0) : unmoved;
    for (const Field& field : fields.subspan(1)) {
        constexpr std::string_view secondWhereThird = "0xd8";
        word = isBytes(field)
                   ? compute("prmt.b32", {word, field.source, hex(choose(selector, field, 4))})
                   : compute("lop3.b32", {word, shifted(field), hex(field.mask()), secondWhereThird});
        selector = unmoved;
    }
    const int left = fields[0].to - fields[0].from;
    const auto shiftedIn = static_cast<uint32_t>(left >= 0 ? lowBits(left) : ~lowBits(32 + left));
    if ((constantMask & ~(fields.size() == 1 ? shiftedIn : 0)) != 0)
        word = compute("and.b32", {word, hex(~constantMask)});
    return constantBits == 0 ? word : compute("or.b32", {word, hex(constantBits)});
}

Location Selector::concat(int id) {
    Location result;
    std::vector<Field> fields;
    uint32_t constantBits = 0, constantMask = 0;
    int done = 0;
    for (int part : program_.operandsOf(id)) {
        const Location& source = locations_[part];
        for (int taken = 0, bits = node(part).type.bits(); taken < bits;) {
            const int from = source.bit + taken;
            const Field field{source.words[from / 32], from % 32, done % 32,
                              std::min({bits - taken, 32 - from % 32, 32 - done % 32})};
            if (node(part).op == Op::Constant) {
                constantMask |= field.mask();
                constantBits |= std::rotr(node(part).immediate, taken) << field.to & field.mask();
            } else if (Field* last = fields.empty() ? nullptr : &fields.back();
                       last != nullptr && last->source == field.source &&
                       last->from + last->size == field.from && last->to + last->size == field.to) {
                last->size += field.size;
            } else {
                fields.push_back(field);
            }
            taken += field.size;
            done += field.size;
            if (done % 32 != 0 && done != node(id).type.bits())
                continue;
            result.words.push_back(assemble(fields, constantBits, constantMask));
            fields.clear();
            constantBits = constantMask = 0;
        }
    }
    return result;
}

} // namespace roller::codegen::ptx
