// Conversions from and to formats of 8 bits or fewer, scaled or not, and stochastic conversions.
// A mnemonic spells out all that one does: v_cvt_[scalef32_][sr_][pk_|pk32_|2xpk16_]TO_FROM.
#include "sim/exec/bind.hpp"
#include "sim/exec/bits.hpp"
#include "sim/exec/narrow_formats.hpp"
#include "sim/wave.hpp"

#include <cmath>

namespace roller::sim {
namespace {

std::optional<DataType> typeNamed(std::string_view name, Target target) {
    const std::pair<std::string_view, DataType> types[] = {
        {"f32", DataType::Float}, {"f16", DataType::Half}, {"bf16", DataType::BFloat16},
        {"fp8", e4m3On(target)},  {"bf8", e5m2On(target)}, {"fp6", DataType::FP6},
        {"bf6", DataType::BF6},   {"fp4", DataType::FP4}};
    for (const auto& [candidate, type] : types)
        if (candidate == name)
            return type;
    return std::nullopt;
}

/// A run of registers, or a scalar, seen as a string of bits in each lane.
struct BitSource {
    BitSource() = default;
    BitSource(const isa::Operand& operand, isa::OperandType type, const Program& program)
        : isVector(operand.kind == isa::Operand::Kind::Vgpr), first(program.vectorIndex(operand)),
          scalar(operand, type) {}

    Scalar read(const Wave& wave, unsigned lane, unsigned offset, unsigned bits) const {
        Scalar result = isVector ? wave.lane(first + offset / 32, lane) : wave.read(scalar);
        if (isVector && offset % 32 + bits > 32) {
            const Scalar high = wave.lane(first + offset / 32 + 1, lane);
            result = {result.value | high.value << 32, result.undefined | high.undefined << 32,
                      result.origin};
        }
        const unsigned shift = offset % (isVector ? 32 : 64);
        return {result.value >> shift & lowBits(bits), result.undefined >> shift & lowBits(bits),
                result.origin};
    }

    bool isVector = false;
    unsigned first = 0;
    ScalarSource scalar;
};

struct Conversion {
    const FloatFormat *from, *to;
    unsigned count = 1;
    unsigned sourceCount = 1; ///< two sources give the even and the odd elements
    std::array<BitSource, 2> sources{};
    std::array<uint64_t, 2> clearedBits{}, flippedBits{};
    std::optional<BitSource> random{}, scale{};
    unsigned sourceOffset = 0, resultOffset = 0, destination = 0;

    void operator()(Wave& wave) const {
        forEachLane(wave.exec(), [&](unsigned lane) { convertLane(wave, lane); });
    }

    uint64_t convert(uint64_t code, double factor, uint32_t randomBits, const isa::FloatMode& mode) const {
        if (from->type == DataType::Float && (mode.denormals32 & 1) == 0)
            code = flushed(static_cast<uint32_t>(code));
        const bool widens = from->bits() < to->bits();
        double value = widens ? valuesOf(from->type)[code] : decodeFloat(*from, code);
        value = widens ? value * factor : value / factor;
        // FP16_OVFL makes FP8 saturate, infinities included, while f16 keeps its infinities.
        const bool saturates =
            mode.fp16Overflow && (to->bits() == 8 || (to->type == DataType::Half && std::isfinite(value)));
        const Overflow overflow = saturates ? Overflow::Saturate : Overflow::NonSaturate;
        return random ? encodeStochastic(*to, value, randomBits, overflow)
                      : encodeFloat(*to, value, overflow);
    }

    void convertLane(Wave& wave, unsigned lane) const {
        const unsigned fromBits = from->bits(), toBits = to->bits(),
                       words = (resultOffset + count * toBits + 31) / 32;
        const Scalar exponent = scale ? scale->read(wave, lane, 23, 8) : Scalar{127};
        Scalar randomBits = random ? random->read(wave, lane, 0, 32) : Scalar{};
        std::array<Scalar, 33> results;
        results[0] = wave.lane(destination, lane);
        for (unsigned element = 0; element < count; ++element) {
            const unsigned side = element % sourceCount, at = resultOffset + element * toBits;
            const Scalar source =
                sources[side].read(wave, lane, sourceOffset + element / sourceCount * fromBits, fromBits);
            const uint64_t code =
                convert((source.value & ~clearedBits[side]) ^ flippedBits[side],
                        valuesOf(DataType::E8M0)[exponent.value], randomBits.value, wave.mode);
            randomBits.value = nextRandom(randomBits.value);

            const Scalar& cause = source.undefined != 0     ? source
                                  : exponent.undefined != 0 ? exponent
                                                            : randomBits;
            const uint64_t field = lowBits(toBits) << at % 32, undefined = cause.undefined != 0 ? field : 0;
            for (unsigned half = 0; half < 2; ++half) {
                Scalar& word = results[at / 32 + half];
                word.value = (word.value & ~(field >> 32 * half)) | code << at % 32 >> 32 * half;
                word.undefined = (word.undefined & ~(field >> 32 * half)) | undefined >> 32 * half;
                word.origin = undefined != 0 ? cause.origin : word.origin;
            }
        }
        for (unsigned word = 0; word < words; ++word)
            wave.setLane(destination + word, lane, results[word]);
    }
};

/// What is narrower than a register is chosen by SDWA or by op_sel: bits 1:0 in a source, 3:2 in the result.
void placeParts(Conversion& conversion, const isa::Instruction& instruction) {
    const isa::Modifiers& modifiers = instruction.modifiers;
    const unsigned sourceBits = conversion.count / conversion.sourceCount * conversion.from->bits();
    const unsigned resultBits = conversion.count * conversion.to->bits();
    const bool usesSdwa = instruction.form == isa::Form::Sdwa && modifiers.src0Sel != isa::SdwaSelect::Dword;
    const unsigned part = usesSdwa ? static_cast<unsigned>(modifiers.src0Sel) : modifiers.opSel;
    conversion.sourceOffset = sourceBits < 32 ? part * sourceBits % 32 : 0;
    conversion.resultOffset = resultBits == 8    ? (modifiers.opSel >> 2 & 3) * 8
                              : resultBits == 16 ? (modifiers.opSel >> 3 & 1) * 16
                                                 : 0;
}

} // namespace

Action bindNarrowConversion(const isa::Instruction& instruction, const Program& program) {
    const isa::OpcodeInfo& row = isa::info(instruction.opcode);
    std::string_view name = row.name;
    const auto take = [&](std::string_view prefix) {
        const bool present = name.starts_with(prefix);
        name.remove_prefix(present ? prefix.size() : 0);
        return present;
    };
    if (!take("v_cvt_") || instruction.form == isa::Form::Dpp)
        return {};
    const bool scaled = take("scalef32_"), stochastic = take("sr_");
    const unsigned count = take("pk_") ? 2 : take("pk32_") || take("2xpk16_") ? 32 : 1;
    const auto to = typeNamed(name.substr(0, name.find('_')), program.target());
    const auto from = typeNamed(name.substr(name.find('_') + 1), program.target());
    if (!to || !from)
        return {};

    Conversion conversion{.from = &formatOf(*from), .to = &formatOf(*to), .count = count};
    conversion.destination = program.vectorIndex(instruction.dst[0]);
    conversion.sourceCount = row.srcCount - (scaled ? 1 : 0) - (stochastic ? 1 : 0);
    const auto source = [&](unsigned index) {
        return BitSource(instruction.src[index], row.src[index].type, program);
    };
    for (unsigned side = 0; side < conversion.sourceCount; ++side) {
        const uint64_t sign = conversion.from->bits() > 8 ? conversion.from->signMask() : 0;
        conversion.sources[side] = source(side);
        conversion.clearedBits[side] = hasLane(instruction.modifiers.abs, side) ? sign : 0;
        conversion.flippedBits[side] = hasLane(instruction.modifiers.neg, side) ? sign : 0;
    }
    if (stochastic)
        conversion.random = source(conversion.sourceCount);
    if (scaled)
        conversion.scale = source(row.srcCount - 1);
    placeParts(conversion, instruction);
    return conversion;
}

} // namespace roller::sim
