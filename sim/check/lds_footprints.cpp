// Keeps an unsigned range for each SGPR and VGPR, through the few opcodes that build LDS addresses. Any other
// result can be anything, as can a register that keeps growing around a loop.
#include "sim/check/lds_footprints.hpp"

#include <algorithm>
#include <bit>
#include <functional>

namespace roller::sim {
namespace {

using enum isa::Opcode;
using Kind = isa::Operand::Kind;

struct Range {
    uint32_t lowest = 0, highest = ~0U;

    /// Anything, if the bounds are past 32 bits, since the value may then have wrapped.
    static Range of(uint64_t lowest, uint64_t highest) {
        return highest >> 32 != 0 ? Range{}
                                  : Range{static_cast<uint32_t>(lowest), static_cast<uint32_t>(highest)};
    }

    bool isExact() const { return lowest == highest; }
    bool operator==(const Range&) const = default;
};

Range hull(Range a, Range b) {
    return {std::min(a.lowest, b.lowest), std::max(a.highest, b.highest)};
}

Range sum(Range a, Range b) {
    return Range::of(uint64_t{a.lowest} + b.lowest, uint64_t{a.highest} + b.highest);
}

Range product(Range a, Range b) {
    return Range::of(uint64_t{a.lowest} * b.lowest, uint64_t{a.highest} * b.highest);
}

Range product24(Range a, Range b) {
    return (a.highest | b.highest) >> 24 != 0 ? Range{} : product(a, b);
}

Range shiftedLeft(Range value, Range count) {
    return count.highest > 31 ? Range{} : product(value, {1U << count.lowest, 1U << count.highest});
}

Range shiftedRight(Range value, Range count) {
    return count.highest > 31 ? Range{} : Range{value.lowest >> count.highest, value.highest >> count.lowest};
}

Range both(Range a, Range b) {
    if (a.isExact() && b.isExact())
        return {a.lowest & b.lowest, a.lowest & b.lowest};
    return {0, std::min(a.highest, b.highest)};
}

/// Above the highest bit that varies within either range, the result's bits are known.
Range bitwise(Range a, Range b, auto operation) {
    const auto varying = static_cast<uint32_t>(
        (uint64_t{1} << std::bit_width((a.lowest ^ a.highest) | (b.lowest ^ b.highest))) - 1);
    const uint32_t known = operation(a.lowest, b.lowest) & ~varying;
    return {known, known | varying};
}

Range either(Range a, Range b) {
    const Range bits = bitwise(a, b, std::bit_or{});
    return {std::max({bits.lowest, a.lowest, b.lowest}), std::min(bits.highest, sum(a, b).highest)};
}

Range resultOf(const isa::Instruction& instruction, Range a, Range b, Range c) {
    switch (instruction.opcode) {
    case s_mov_b32:
    case v_mov_b32:
    case v_readfirstlane_b32: return a;
    case s_movk_i32:
        return instruction.modifiers.offset < 0
                   ? Range{}
                   : Range::of(instruction.modifiers.offset, instruction.modifiers.offset);
    case s_add_u32:
    case s_add_i32:
    case v_add_u32:
    case v_add_co_u32: return sum(a, b);
    case v_add3_u32: return sum(sum(a, b), c);
    case s_mul_i32:
    case v_mul_lo_u32: return product(a, b);
    case v_mul_u32_u24: return product24(a, b);
    case v_mad_u32_u24: return sum(product24(a, b), c);
    case s_lshl_b32: return shiftedLeft(a, b);
    case v_lshlrev_b32: return shiftedLeft(b, a);
    case s_lshr_b32: return shiftedRight(a, b);
    case v_lshrrev_b32: return shiftedRight(b, a);
    case v_lshl_add_u32: return sum(shiftedLeft(a, b), c);
    case v_add_lshl_u32: return shiftedLeft(sum(a, b), c);
    case v_lshl_or_b32: return either(shiftedLeft(a, b), c);
    case s_and_b32:
    case v_and_b32: return both(a, b);
    case s_or_b32:
    case v_or_b32: return either(a, b);
    case v_or3_b32: return either(either(a, b), c);
    case v_and_or_b32: return either(both(a, b), c);
    case s_xor_b32:
    case v_xor_b32: return bitwise(a, b, std::bit_xor{});
    case v_bfe_u32: return c.highest > 31 ? Range{} : both(shiftedRight(a, b), {0, (1U << c.highest) - 1});
    case s_cselect_b32:
    case v_cndmask_b32: return hull(a, b);
    default: return {};
    }
}

class RegisterRanges {
public:
    RegisterRanges(const FlowGraph& graph, const isa::KernelInfo& kernel) : graph_(&graph) {
        const auto& size = kernel.requiredWorkgroupSize;
        const bool isFlat =
            kernel.descriptor.workitemIds == 1 || (size && (*size)[1] == 1 && (*size)[2] == 1);
        if (isFlat && kernel.maxWorkgroupSize != 0)
            ranges_[firstVgpr] = {0, kernel.maxWorkgroupSize - 1};
        allLanesActive_ = size && (*size)[0] * (*size)[1] * (*size)[2] % 64 == 0;
    }

    Range operator[](const isa::Operand& operand) const {
        if (operand.kind == Kind::Constant)
            return {operand.value, operand.value};
        return isTracked(operand) ? ranges_[slotOf(operand)] : Range{};
    }

    bool allLanesActive() const { return allLanesActive_; }

    void step(uint32_t index) {
        const FlowNode& node = (*graph_)[index];
        const isa::Instruction& instruction = node.instruction;
        isa::Modifiers others = instruction.modifiers;
        others.offset = 0;
        const auto& sources = instruction.src;
        const bool isPlain = others == isa::Modifiers{} && instruction.form <= isa::Form::Vop3;
        const Range result =
            isPlain ? resultOf(instruction, (*this)[sources[0]], (*this)[sources[1]], (*this)[sources[2]])
                    : Range{};
        isa::forEachWrite(instruction, [&](const isa::Operand& written) {
            for (size_t offset = 0; offset < written.count && isTracked(written); ++offset) {
                Range& range = ranges_[slotOf(written) + offset];
                const Range value = &written == instruction.dst.data() ? result : Range{};
                range = written.kind == Kind::Vgpr && execChanged_ ? hull(range, value) : value;
            }
        });
        if (node.writes.overlaps(isa::sgpr(isa::exec, 2))) {
            execChanged_ = true;
            allLanesActive_ = false;
        }
        // After these, an instruction may read or write registers other than those that it names.
        isLost_ |= instruction.opcode == s_set_gpr_idx_on || node.row->name.starts_with("s_movreld");
        if (isLost_)
            ranges_.fill({});
    }

    bool join(const RegisterRanges& other) {
        constexpr unsigned joinsBeforeWidening = 4;
        const RegisterRanges before = *this;
        for (size_t slot = 0; slot < ranges_.size(); ++slot)
            if (const Range joined = hull(ranges_[slot], other.ranges_[slot]); joined != ranges_[slot])
                ranges_[slot] = changes_ < joinsBeforeWidening ? joined : Range{};
        execChanged_ |= other.execChanged_;
        isLost_ |= other.isLost_;
        allLanesActive_ &= other.allLanesActive_;
        const bool changed =
            ranges_ != before.ranges_ || execChanged_ != before.execChanged_ || isLost_ != before.isLost_;
        changes_ += changed ? 1 : 0;
        return changed;
    }

private:
    static constexpr size_t firstVgpr = 128;

    static bool isTracked(const isa::Operand& operand) {
        return operand.kind == Kind::Sgpr || operand.kind == Kind::Vgpr;
    }
    static size_t slotOf(const isa::Operand& operand) {
        return operand.value + (operand.kind == Kind::Vgpr ? firstVgpr : 0);
    }

    const FlowGraph* graph_;
    std::array<Range, firstVgpr + 256> ranges_{};
    bool execChanged_ = false; ///< so a VGPR write may leave some lanes as they were
    bool allLanesActive_ = false, isLost_ = false;
    unsigned changes_ = 0;
};

LdsFootprint footprintOf(const FlowNode& node, const RegisterRanges& ranges, Target target) {
    const isa::Modifiers& modifiers = node.instruction.modifiers;
    const uint64_t bytes = node.row->accessBytes;
    if (isa::loadsToLds(node.instruction)) {
        const Range base = ranges[isa::sgpr(isa::m0)];
        const uint32_t baseLimit = target == Target::Gfx950 ? 1 << 18 : 1 << 16; // higher bits are dropped
        if (base.highest >= baseLimit || modifiers.offset < 0)
            return {};
        const uint64_t offset = modifiers.offset, pitch = bytes > 4 ? 16 : 4;
        return {base.lowest + offset, base.highest + offset + 64 * pitch,
                base.isExact() && bytes == pitch && ranges.allLanesActive()};
    }
    if (node.row->unit != isa::Unit::Lds)
        return {};
    uint64_t nearest = modifiers.offset, furthest = nearest;
    if (node.row->has(isa::TwoOffsets)) {
        const uint64_t unit = bytes * (node.row->name.find("st64") != std::string_view::npos ? 64 : 1);
        nearest = unit * std::min<int32_t>(modifiers.offset, modifiers.offset1);
        furthest = unit * std::max<int32_t>(modifiers.offset, modifiers.offset1);
    }
    const Range address = ranges[node.instruction.src[0]];
    const uint64_t end = address.highest + furthest + bytes;
    return end >> 32 != 0 ? LdsFootprint{} : LdsFootprint{address.lowest + nearest, end};
}

} // namespace

std::vector<LdsFootprint> findLdsFootprints(const FlowGraph& graph, const isa::KernelInfo& kernel) {
    std::vector<LdsFootprint> footprints(graph.nodes().size());
    forEachState(graph, RegisterRanges(graph, kernel), [&](uint32_t index, const RegisterRanges& ranges) {
        footprints[index] = footprintOf(graph[index], ranges, graph.target());
    });
    return footprints;
}

} // namespace roller::sim
