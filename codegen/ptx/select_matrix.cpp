// Tensor-core instructions. The table's `b` is PTX's first operand, and its `a` the second.
#include "codegen/ptx/selector.hpp"

#include <bit>

namespace roller::codegen::ptx {

bool Selector::isAsynchronous(int id) const {
    return node(id).op == Op::MatrixMultiply && productOf(id).fragments.instruction->readsLds;
}

/// One mma.sync for each half of the rows.
Location Selector::multiply(int id) {
    const MatrixInstruction& instruction = *productOf(id).fragments.instruction;
    const bool isWide = instruction.sumType == DataType::Double;
    const auto registersOf = [&](int value) {
        Registers all = wordsOf(value), pairs;
        for (size_t at = 0; isWide && at < all.size(); at += 2)
            emit("mov.b64 {}, {{{}, {}}}", pairs.emplace_back(fresh(wides)), all[at], all[at + 1]);
        return isWide ? pairs : all;
    };
    const Registers a = registersOf(operand(id, 0)), b = registersOf(operand(id, 1)),
                    sums = registersOf(operand(id, 2));
    Location result;
    for (size_t half = 0; half < 2; ++half) {
        const auto part = [&](const Registers& all) {
            return fmt::format(
                "{}", fmt::join(std::span(all).subspan(half * all.size() / 2, all.size() / 2), ", "));
        };
        Registers added(sums.size() / 2);
        for (std::string& name : added)
            name = fresh(isWide ? wides : words);
        emit("mma.sync.aligned.{} {{{}}}, {{{}}}, {{{}}}, {{{}}}", instruction.name, fmt::join(added, ", "),
             fmt::join(b, ", "), part(a), part(sums));
        for (const std::string& name : added)
            for (const std::string& word : isWide ? fromWide(name).words : Registers{name})
                result.words.push_back(word);
    }
    return result;
}

/// Its fields count 16 bytes: the start, the distance between panels, and that between groups of 8 lines.
std::string Selector::descriptor(int address, const ir::OperandInLds& operand) {
    const uint32_t swizzle = 8 - std::countr_zero<unsigned>(operand.lineBytes);
    const std::string start = compute("shr.u32", {compute("add.u32", {wordOf(address), "%lds"}), "4"});
    const std::string low =
        compute("lop3.b32", {start, fmt::format("0x3fff, {:#x}, 0xea", operand.panelBytes / 16 << 16)});
    std::string wide = fresh(wides);
    emit("mov.b64 {}, {{{}, {:#x}}}", wide, low, swizzle << 30 | 8 * operand.lineBytes / 16);
    return wide;
}

/// A wgmma adds to its sums where they lie. If anything touched those before it ends, the driver would wait
/// after every one.
Location Selector::multiplyFromLds(int id) {
    const ir::Product& product = productOf(id);
    const MatrixInstruction& instruction = *product.fragments.instruction;
    const int old = operand(id, 2);
    const bool isLastReader = readers_[old] == 1 && (node(old).op == Op::Phi || isAsynchronous(old));
    if (!isLastReader && isAsynchronous(old))
        awaitMultiplies();
    const bool isZero = node(old).op == Op::Constant && node(old).immediate == 0;
    Location sums = isZero ? fresh(node(id).type) : isLastReader ? locations_[old] : copyOf(old);

    const size_t first = product.fragments.isTransposed ? 1 : 0;
    const ir::OperandInLds &a = product.inLds[first], &b = product.inLds[1 - first];
    const bool hasRegisters = product.paths[1 - first].memory == MemoryType::VGPR;
    const std::string ofA = descriptor(operand(id, 0), a);
    const std::string ofB = hasRegisters ? fmt::format("{{{}}}", fmt::join(wordsOf(operand(id, 1)), ", "))
                                         : descriptor(operand(id, 1), b);
    std::string options = isFloat(instruction.aType) ? ", 1, 1" : ""; // Neither operand is negated.
    if (bitsOf(instruction.aType) == 16)
        options += fmt::format("{}, {:d}",
                               hasRegisters      ? ""
                               : b.isAcrossDepth ? ", 1"
                                                 : ", 0",
                               a.isAcrossDepth);
    if (!isInBatch_ || !isLastReader || hasRegisters)
        emit("wgmma.fence.sync.aligned");
    emit("wgmma.mma_async.sync.aligned.m64n{}k{}.{} {{{}}}, {}, {}, {:d}{}", instruction.rows,
         instruction.depths, instruction.name, fmt::join(sums.words, ", "), ofB, ofA, !isZero, options);
    running_.push_back(id);
    isInBatch_ = isAsynchronous(nextEffects_[id]);
    if (!isInBatch_)
        emit("wgmma.commit_group.sync.aligned");
    return sums;
}

void Selector::awaitMultiplies() {
    if (isInBatch_)
        emit("wgmma.commit_group.sync.aligned");
    if (!running_.empty())
        emit("wgmma.wait_group.sync.aligned 0");
    isInBatch_ = false;
    running_.clear();
}

} // namespace roller::codegen::ptx
