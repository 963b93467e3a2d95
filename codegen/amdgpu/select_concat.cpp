// Putting a value together, a register at a time. Whole registers are copies, which coalescing then removes;
// bytes go through v_perm_b32; anything finer is shifted and inserted.
#include "codegen/amdgpu/selector.hpp"

#include "lib/integers.hpp"

#include <algorithm>

namespace roller::codegen::amdgpu {
namespace {

using enum isa::Opcode;

struct Field {
    Location source; ///< one register
    int from = 0, to = 0, bits = 0;

    uint32_t mask() const { return static_cast<uint32_t>(lowBits(bits) << to); }
};

struct Word {
    std::vector<Field> fields;
    uint32_t constant = 0, constantMask = 0;
};

Location of(uint64_t bits) {
    return Location::of(bits);
}

std::vector<Word> wordsOf(const Selector& selector, int id) {
    std::vector<Word> words(selector.node(id).type.words());
    int position = 0;
    for (int part : selector.operandsOf(id)) {
        const Location& location = selector.locationOf(part);
        for (int at = location.bit, end = at + selector.node(part).type.bits(); at < end;) {
            const int bits = std::min({32 - at % 32, 32 - position % 32, end - at});
            const Field field{location.word(at / 32), at % 32, position % 32, bits};
            Word& word = words[position / 32];
            if (location.isConstant()) {
                word.constant |=
                    static_cast<uint32_t>(field.source.constant >> field.from << field.to) & field.mask();
                word.constantMask |= field.mask();
            } else if (Field* last = word.fields.empty() ? nullptr : &word.fields.back();
                       last != nullptr && last->source == field.source &&
                       last->from + last->bits == field.from && last->to + last->bits == field.to) {
                last->bits += bits;
            } else {
                word.fields.push_back(field);
            }
            at += bits;
            position += bits;
        }
    }
    return words;
}

/// The field in its place, with anything around it.
Location moved(Selector& selector, const Field& field) {
    if (field.from == field.to)
        return field.source;
    const Location distance = of(std::abs(field.to - field.from));
    if (selector.isScalar(field.source))
        return selector.compute(field.to > field.from ? s_lshl_b32 : s_lshr_b32, {field.source, distance});
    return selector.compute(field.to > field.from ? v_lshlrev_b32 : v_lshrrev_b32, {distance, field.source});
}

/// The field in its place, with zeros around it.
Location isolated(Selector& selector, const Field& field) {
    if ((field.to == 0 && field.from + field.bits == 32) || (field.from == 0 && field.to + field.bits == 32))
        return moved(selector, field);
    if (field.to == 0 && field.from != 0 && !selector.isScalar(field.source))
        return selector.compute(v_bfe_u32, {field.source, of(field.from), of(field.bits)});
    const Location placed = moved(selector, field);
    return selector.compute(selector.isScalar(placed) ? s_and_b32 : v_and_b32, {placed, of(field.mask())});
}

/// Each v_perm_b32 picks bytes from one more register, and from the result so far.
Location permuted(Selector& selector, const Word& word) {
    constexpr uint32_t zeroBytes = 0x0C0C0C0C, ownBytes = 0x03020100, highSource = 4;
    std::vector<Location> sources;
    for (const Field& field : word.fields)
        if (std::ranges::count(sources, field.source) == 0)
            sources.push_back(field.source);
    uint32_t picks = zeroBytes, filled = 0;
    const auto pick = [&](const Location& source, uint32_t base) {
        for (const Field& field : word.fields) {
            if (field.source != source)
                continue;
            picks = (picks & ~field.mask()) |
                    ((ownBytes + 0x01010101 * base) >> field.from << field.to & field.mask());
            filled |= field.mask();
        }
    };
    pick(sources[0], 0);
    if (sources.size() == 1)
        return selector.compute(v_perm_b32, {sources[0], sources[0], of(picks)});
    Location result = sources[0];
    for (const Location& source : std::span(sources).subspan(1)) {
        pick(source, highSource);
        result = selector.compute(v_perm_b32, {source, result, of(picks)});
        picks = (zeroBytes & ~filled) | (ownBytes & filled);
    }
    return result;
}

/// The same byte of four registers, as in a transpose. Interleaving pairs first gives two words what they
/// need, so sixteen bytes take eight steps.
std::optional<Location> transposed(Selector& selector, const std::vector<Field>& fields) {
    const int from = fields[0].from;
    if (fields.size() != 4 || !std::ranges::all_of(fields, [&](const Field& field) {
            return field.from == from && field.bits == 8;
        }))
        return std::nullopt;
    const uint32_t pairs = from < 16 ? 0x05010400 : 0x07030602;
    const Location low = selector.sharedPermute(fields[1].source, fields[0].source, pairs),
                   high = selector.sharedPermute(fields[3].source, fields[2].source, pairs);
    return selector.compute(v_perm_b32, {high, low, of(from % 16 == 0 ? 0x05040100 : 0x07060302)});
}

/// Fields that fill a register's low bits are pushed in one after another, from whichever end needs no
/// shifts.
Location funnelled(Selector& selector, std::vector<Field> fields) {
    const int size = fields.back().to + fields.back().bits;
    const bool fromTop = fields[1].from + fields[1].bits == 32;
    if (fromTop)
        std::ranges::reverse(fields);
    const auto at = [&](Field field, bool isTop) {
        field.to = isTop ? 32 - field.bits : 0;
        return moved(selector, field);
    };
    Location result = at(fields[0], !fromTop);
    for (const Field& field : std::span(fields).subspan(1))
        result = fromTop ? selector.compute(v_alignbit_b32, {result, at(field, true), of(32 - field.bits)})
                         : selector.compute(v_alignbit_b32, {at(field, false), result, of(field.bits)});
    return fromTop ? result : moved(selector, {result, 32 - size, 0, size});
}

Location assemble(Selector& selector, const Word& word) {
    if (word.fields.empty())
        return of(word.constant);
    const Field& first = word.fields[0];
    if (word.fields.size() == 1 && word.constantMask == 0)
        return moved(selector, first);

    const bool isBytes = std::ranges::all_of(
        word.fields, [](const Field& field) { return (field.from | field.to | field.bits) % 8 == 0; });
    const bool isOneStep =
        first.to == 0 || first.from == first.to || (first.from == 0 && first.to + first.bits == 32);
    Location result;
    if (isBytes && (word.fields.size() > 1 || !isOneStep)) {
        const std::optional<Location> column = transposed(selector, word.fields);
        result = column ? *column : permuted(selector, word);
    } else if (word.constantMask == 0 && word.fields.size() > 2) {
        result = funnelled(selector, word.fields);
    } else {
        result = word.constantMask != 0 ? isolated(selector, first) : moved(selector, first);
        for (const Field& field : std::span(word.fields).subspan(1))
            result = selector.compute(v_bfi_b32, {of(field.mask()), moved(selector, field), result});
    }
    return word.constant == 0 ? result : selector.compute(v_or_b32, {of(word.constant), result});
}

} // namespace

Location Selector::sharedPermute(const Location& high, const Location& low, uint32_t picks) {
    constexpr size_t mostKept = 32; // A transpose wants them again at once.
    for (const Permute& earlier : std::span(permutes_).last(std::min(permutes_.size(), mostKept)))
        if (earlier.high == high && earlier.low == low && earlier.picks == picks &&
            isFromThisBlock(earlier.result))
            return earlier.result;
    return permutes_.emplace_back(Permute{high, low, compute(v_perm_b32, {high, low, of(picks)}), picks})
        .result;
}

Location selectConcat(Selector& selector, int id) {
    std::vector<Location> words;
    for (const Word& word : wordsOf(selector, id))
        words.push_back(assemble(selector, word));
    if (words.size() == 1)
        return words[0];

    const bool isScalar =
        std::ranges::all_of(words, [&](const Location& word) { return selector.isScalar(word); });
    const File file = isScalar ? File::Scalar : File::Vector;
    const Location result = selector.fresh(file, static_cast<int>(words.size()));
    // Neighbours from one register move as one copy, so that coalescing sees a tuple.
    for (int first = 0, end = 1; first < result.words(); first = end++) {
        Location from = words[first];
        while (end < result.words() && !from.isConstant() && words[end] == from.word(end - first))
            from.registers.count = static_cast<uint8_t>(++end - first);
        selector.copy(partOf(result.registers, first, end - first), from);
    }

    // If later users read the copies, the originals die here, and the copies can be coalesced away.
    int position = 0;
    for (int part : selector.operandsOf(id)) {
        const int bits = selector.node(part).type.bits();
        const Location& own = selector.locationOf(part);
        if (position % 32 == 0 && bits % 32 == 0 && selector.node(part).op != Op::Extract &&
            selector.isIn(own, file) && selector.isFromThisBlock(own))
            selector.relocate(part, partOf(result.registers, position / 32, bits / 32));
        position += bits;
    }
    return result;
}

} // namespace roller::codegen::amdgpu
