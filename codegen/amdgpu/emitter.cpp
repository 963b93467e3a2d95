#include "codegen/amdgpu/emitter.hpp"

#include "lib/fail.hpp"

#include <algorithm>

namespace roller::codegen::amdgpu {
namespace {

using isa::Opcode;
using isa::OperandInfo;
using isa::OperandType;

/// The operand that stands for a constant with no literal, if there is one.
std::optional<isa::Operand> inlineForm(const Location& value, OperandType type, bool readsHighHalf) {
    const auto low = static_cast<uint32_t>(value.constant),
               high = static_cast<uint32_t>(value.constant >> 32);
    // An inline constant is the low half of a packed operand; only zero is sure to be the high half too.
    const bool isPacked = type >= OperandType::Pk16;
    if ((isPacked && readsHighHalf) || value.words() > 2)
        return value.constant == 0 ? std::optional(isa::constant(0)) : std::nullopt;
    const uint32_t bits = type == OperandType::F64 ? high : low;
    const isa::Operand operand = isa::constant(bits);
    const bool isSame = value.words() == 1 || isPacked || isa::constantValue(operand, type) == value.constant;
    return isa::isInlineConstant(bits, type) && isSame ? std::optional(operand) : std::nullopt;
}

bool isMask(const OperandInfo& operand) {
    return operand.accepts == OperandInfo::Sgpr;
}

} // namespace

Emitter::Emitter(Function& function, Target target) : function_(function), target_(target) {
    function_.blocks.emplace_back();
}

void Emitter::step(const Node& marker) {
    const Op op = marker.op;
    int loop = function_.blocks.back().loop;
    const int next = static_cast<int>(function_.blocks.size());
    if (op == Op::LoopBegin) {
        function_.loops.push_back({next, next, loop});
        loop = static_cast<int>(function_.loops.size()) - 1;
    } else if (op == Op::LoopEnd) {
        function_.loops[loop].lastBlock = next - 1;
        function_.blocks.back().target = function_.loops[loop].firstBlock;
        loop = function_.loops[loop].parent;
    }
    function_.blocks.push_back({.loop = loop});
    nesting_.step(marker);
}

Location Emitter::fresh(File file, int words) {
    births_.push_back({nesting_.here().block, nesting_.loopDepth()});
    return function_.addRegister(file, words);
}

void Emitter::markCarried(const Location& phi) {
    births_[phi.registers.value] = {-1, nesting_.loopDepth() + 1};
    function_.registers[phi.registers.value].loop = static_cast<int>(function_.loops.size());
}

void Emitter::copyIn(int block, const Location& to, const Location& from) {
    std::vector<MachineInstruction>& code = function_.blocks[block].code;
    if (!from.isConstant()) {
        code.push_back(copyInstruction(to.registers, from.registers, origin_));
        return;
    }
    const File file = function_.fileOf(to.registers);
    for (int number = 0; number < to.words(); ++number) {
        const auto bits = static_cast<uint32_t>(from.word(number).constant);
        isa::Operand source = isa::constant(bits);
        if (file == File::Accumulator && !isa::isInlineConstant(bits))
            source = inFile(from.word(number), File::Vector).registers;
        constexpr std::array moves{Opcode::s_mov_b32, Opcode::v_mov_b32, Opcode::v_accvgpr_write_b32};
        code.push_back({{.opcode = moves[static_cast<size_t>(file)],
                         .dst = {to.word(number).registers},
                         .src = {source}},
                        origin_});
    }
}

size_t Emitter::CopyHash::operator()(const CopyKey& key) const {
    const isa::Operand& registers = key.value.registers;
    return mixHash(uint64_t{registers.value} << 16 | registers.first << 8 | registers.count,
                   key.value.constant);
}

Location Emitter::inFile(const Location& value, File file) {
    if (isIn(value, file) && value.registers.first % alignmentOf(file, value.words()) == 0)
        return value;
    auto& [result, scope] = copies_.try_emplace({value, file}, Location{}, -1).first->second;
    if (nesting_.isOpen(scope))
        return result;
    const int depth =
        value.isConstant() ? 0 : std::min(births_[value.registers.value].loopDepth, nesting_.loopDepth());
    const Nesting::Site site = nesting_.siteFor(depth);
    result = fresh(file, value.words());
    scope = site.scope;
    births_.back() = {site.block, site.loopDepth};
    copyIn(site.block, result, value);
    return result;
}

isa::Instruction Emitter::legalize(Opcode opcode, Locations results, std::span<const Location> given,
                                   const isa::Modifiers& modifiers, isa::Form form) {
    const isa::OpcodeInfo& row = isa::info(opcode);
    isa::Instruction instruction{.opcode = opcode, .form = form, .modifiers = modifiers};
    std::ranges::transform(results, instruction.dst.begin(), &Location::registers);
    std::array<Location, 5> sources;
    std::ranges::copy(given, sources.begin());

    // A vector instruction reads one scalar register or literal, and only the 32-bit encodings take a
    // literal: as their first source, beside a vector register.
    const bool isVector = row.unit == isa::Unit::Valu;
    const bool takesMask = isVector && std::ranges::any_of(row.src, isMask);
    const bool canBeShort = isVector && row.hasShortForm() && form == isa::Form::Shortest && !takesMask &&
                            std::ranges::none_of(row.dst, isMask) && modifiers == isa::Modifiers{};
    if (canBeShort && row.has(isa::Commutative) && isScalar(sources[1]) && !isScalar(sources[0]))
        std::swap(sources[0], sources[1]);
    std::optional<Location> scalar;
    if (takesMask || (isVector && row.has(isa::ReadsVcc)))
        scalar = Location(isa::sgpr(isa::vcc, 2));

    for (size_t at = 0; at < given.size(); ++at) {
        const Location& source = sources[at];
        const uint8_t accepts = row.src[at].accepts;
        isa::Operand& operand = instruction.src[at];
        if (source.bit != 0)
            bug("an operand of {} does not start at a register", row.name);
        if (!source.isConstant() && !isVirtual(source.registers)) {
            operand = source.registers;
            continue;
        }
        const bool takesConstant = source.isConstant() && (accepts & OperandInfo::Constant) != 0;
        const bool readsHighHalf =
            row.has(isa::Dot) || ((modifiers.opSel | modifiers.opSelHi) >> at & 1) != 0;
        if (const auto small =
                takesConstant ? inlineForm(source, row.src[at].type, readsHighHalf) : std::nullopt) {
            operand = *small;
            continue;
        }
        const bool isFree = !scalar || scalar == source;
        const bool takesLiteral = row.unit == isa::Unit::Salu ||
                                  (canBeShort && at == 0 && (given.size() == 1 || !isScalar(sources[1])));
        if (takesConstant && takesLiteral && isFree && source.words() == 1) {
            operand = isa::constant(static_cast<uint32_t>(source.constant));
            scalar = source;
        } else if ((accepts & OperandInfo::Vgpr) == 0 ||
                   (isScalar(source) && (accepts & OperandInfo::Sgpr) != 0 && isFree)) {
            operand = inFile(source, File::Scalar).registers;
            if (isVector && !isMask(row.src[at]))
                scalar = source;
        } else {
            const bool stays = isIn(source, File::Accumulator) && (accepts & OperandInfo::Agpr) != 0;
            operand = inFile(source, stays ? File::Accumulator : File::Vector).registers;
        }
    }
    return instruction;
}

void Emitter::append(const isa::Instruction& instruction) {
    code().push_back({instruction, origin_});
}

Location Emitter::compute(Opcode opcode, std::span<const Location> sources, const isa::Modifiers& modifiers,
                          isa::Form form) {
    const isa::OpcodeInfo& row = isa::info(opcode);
    const auto resultFor = [&](const OperandInfo& result) {
        return fresh((result.accepts & OperandInfo::Vgpr) != 0 ? File::Vector : File::Scalar, result.count);
    };
    const Location result = resultFor(row.dst[0]);
    append(legalize(opcode, {result, row.dstCount > 1 ? resultFor(row.dst[1]) : Location{}}, sources,
                    modifiers, form));
    return result;
}

} // namespace roller::codegen::amdgpu
