// Arguments, loops, branches and matrix instructions.
#include "codegen/amdgpu/selector.hpp"

#include "codegen/amdgpu/stages.hpp"
#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace roller::codegen::amdgpu {

using enum isa::Opcode;

namespace {

constexpr int maxArgumentBytes = 4096;

uint8_t formatCodeOf(DataType type) {
    using enum DataType;
    constexpr std::array formats{FP8, BF8, FP6, BF6, FP4};
    return static_cast<uint8_t>(std::ranges::find(formats, type) - formats.begin());
}

} // namespace

Selector::Selector(Function& function, const ir::Kernel& kernel, const Program& program,
                   bool sumsInAccumulators)
    : Emitter(function, kernel.target->target), program_(program), order_(place(program)),
      useCounts_(program.nodes.size()), locations_(program.nodes.size()) {
    const auto handedOver = [&](File file, int words, int number) {
        const Location value = fresh(file, words);
        function.registers.back().fixed = static_cast<int16_t>(number);
        return value;
    };
    argumentPointer_ = handedOver(File::Scalar, 2, 0);
    workgroup_ = handedOver(File::Scalar, 1, 2);
    thread_ = handedOver(File::Vector, 1, 0); // Workgroups have one dimension, so y and z are zero.

    std::vector<bool> isCounted(program.nodes.size());
    for (int id : order_) {
        if (isCounted[id])
            continue;
        isCounted[id] = true;
        if (definitionOf(id) == id)
            for (int used : operandsOf(id))
                ++useCounts_[definitionOf(used)];
    }
    sumFile_ = sumsInAccumulators ? File::Accumulator : File::Vector;
    for (const ir::Product& product : kernel.products) {
        const MatrixInstruction& instruction = *product.fragments.instruction;
        matrixOpcodes_.push_back(
            isa::findOpcode(product.blocks != ir::none ? instruction.scaledName : instruction.name)
                .value_or(s_nop));
    }
    layOutArguments();
}

/// Arguments lie in the order of their first use, in runs that one load fetches.
void Selector::layOutArguments() {
    constexpr int longestRun = 8;
    bool startsRun = true;
    int& bytes = function().argumentBytes;
    for (int id : order_) {
        startsRun = startsRun || node(id).op == Op::LoopEnd || node(id).op == Op::Else;
        if (node(id).op != Op::Argument || argumentPlaces_.contains(id))
            continue;
        const int words = node(id).type.words();
        if (startsRun || roundUp(argumentRuns_.back().words, words) + words > longestRun)
            argumentRuns_.push_back({.offset = roundUp(bytes, 8)});
        startsRun = false;
        ArgumentRun& run = argumentRuns_.back();
        const int first = roundUp(run.words, words);
        run.words = first + words;
        bytes = run.offset + 4 * static_cast<int>(std::bit_ceil<unsigned>(run.words));
        argumentPlaces_[id] = {static_cast<int>(argumentRuns_.size()) - 1, first};
        function().arguments.push_back(
            {{static_cast<int>(node(id).immediate)}, run.offset + 4 * first, 4 * words});
    }
    if (bytes > maxArgumentBytes)
        fail<LimitError>(
            "the kernel needs {} bytes of pointers, sizes and scalars, and the limit is {}; split the "
            "Command",
            bytes, maxArgumentBytes);
}

Location Selector::loadArgument(int id) {
    const auto [number, first] = argumentPlaces_.at(id);
    ArgumentRun& run = argumentRuns_[number];
    if (!nesting().isOpen(run.scope)) {
        constexpr std::array loads{s_load_dword, s_load_dwordx2, s_load_dwordx4, s_load_dwordx8};
        run.registers = compute(loads.at(std::bit_width<unsigned>(run.words - 1)), {argumentPointer_},
                                {.offset = run.offset});
        run.scope = nesting().here().scope;
    }
    return partOf(run.registers.registers, first, node(id).type.words());
}

int Selector::definitionOf(int id) const {
    const bool isRetyped =
        node(id).op == Op::Extract && node(id).type.bits() == node(operand(id, 0)).type.bits();
    return isRetyped ? operand(id, 0) : id;
}

Location Selector::extract(int id) const {
    const Location& whole = locationOf(operand(id, 0));
    const int start = whole.bit + static_cast<int>(node(id).immediate);
    Location part = partOf(whole.registers, start / 32, ceilDiv(start % 32 + node(id).type.bits(), 32));
    part.bit = start % 32;
    return part;
}

Location Selector::valueOf(int id) {
    const Location value = locationOf(id);
    if (value.bit == 0)
        return value;
    const Location shift = Location::of(value.bit);
    if (value.words() == 1)
        return isScalar(value) ? compute(s_lshr_b32, {value.word(0), shift})
                               : compute(v_lshrrev_b32, {shift, value.word(0)});
    const Location result = fresh(File::Vector, node(id).type.words());
    for (int number = 0; number < result.words(); ++number)
        emit(v_alignbit_b32, {result.word(number)},
             {value.word(std::min(number + 1, value.words() - 1)), value.word(number), shift});
    return result;
}

Location Selector::multiply(int id) {
    const isa::Opcode opcode = matrixOpcodes_[node(id).immediate];
    // The sum and the result must be in one file.
    const Location sum = source(id, 2);
    std::array<Location, 5> sources{source(id, 0), source(id, 1),
                                    sum.isConstant() && sum.constant == 0 ? sum : inFile(sum, sumFile_)};
    isa::Modifiers modifiers;
    if (isa::info(opcode).matrix.a == isa::MatrixType::F8f6f4) {
        modifiers.cbsz = formatCodeOf(node(operand(id, 0)).type.element);
        modifiers.blgp = formatCodeOf(node(operand(id, 1)).type.element);
    }
    for (int at = 3; at < node(id).operandCount; ++at) {
        // A scale is used where it lies: its byte is 2 * op_sel_hi + op_sel.
        const Location& scale = locationOf(operand(id, at));
        sources[at] = inFile(scale.word(0), File::Vector);
        modifiers.opSel |= (scale.bit >> 3 & 1) << (at - 3);
        modifiers.opSelHi |= (scale.bit >> 4) << (at - 3);
    }
    const Location result = fresh(sumFile_, sources[2].words());
    append(legalize(opcode, {result}, std::span(sources).first(node(id).operandCount), modifiers));
    return result;
}

Location Selector::phi(int id) {
    const auto kind = static_cast<PhiClass>(node(id).immediate);
    const Location first = source(id, 0);
    const Location carried = fresh(kind == PhiClass::Uniform ? File::Scalar
                                   : kind == PhiClass::Sum   ? sumFile_
                                                             : File::Vector,
                                   first.words());
    markCarried(carried);
    copy(carried, first);
    return carried;
}

void Selector::testPredicate(int id) {
    if (const auto comparison = scalarComparison(*this, id))
        emit(*comparison, {}, {source(id, 0), source(id, 1)});
    else
        emit(s_cmp_lg_u64, {}, {valueOf(id), Location::of(0, 2)});
}

void Selector::endLoop(int id) {
    std::vector<std::pair<Location, Location>> moves;
    for (int position = 1; position < node(id).operandCount; position += 2) {
        auto& [to, from] = moves.emplace_back(source(id, position), source(id, position + 1));
        // The moves happen at once, so one phi must not overwrite what another is about to take.
        if (isVirtual(from.registers) && function().registers[from.registers.value].loop >= 0) {
            const Location saved = fresh(function().fileOf(to.registers), from.words());
            copy(saved, from);
            from = saved;
        }
    }
    glued([&] {
        testPredicate(operand(id, 0));
        for (const auto& [to, from] : moves)
            copy(to, from);
        emit(s_cbranch_scc1, {}, {});
    });
    step(node(id));
}

void Selector::branch(int id) {
    std::vector<Block>& blocks = function().blocks;
    const Op op = node(id).op;
    const int current = static_cast<int>(blocks.size()) - 1;
    if (op == Op::If) {
        glued([&] {
            testPredicate(operand(id, 0));
            emit(s_cbranch_scc0, {}, {});
        });
        openBranches_.push_back(current);
    } else if (op == Op::Else) {
        blocks[std::exchange(openBranches_.back(), current)].target = current + 1;
        emit(s_branch, {}, {});
        blocks[current].fallsThrough = false;
    } else {
        Block& skipping = blocks[openBranches_.back()];
        if (id == order_.back() && !skipping.fallsThrough)
            skipping.code.back().opcode = s_endpgm;
        else
            skipping.target = current + 1;
        openBranches_.pop_back();
    }
    step(node(id));
}

Location Selector::select(int id) {
    const Node& current = node(id);
    switch (current.op) {
    case Op::Constant:
        if (current.type.element == DataType::Bool)
            return Location::of(current.immediate != 0 ? ~uint64_t{0} : 0, 2);
        return Location::of(current.immediate, current.type.words());
    case Op::Argument: return loadArgument(id);
    case Op::Thread: return thread_;
    case Op::Workgroup: return workgroup_;
    case Op::Arith: return selectArith(*this, id);
    case Op::Extract: return extract(id);
    case Op::Concat: return selectConcat(*this, id);
    case Op::MatrixMultiply: return multiply(id);
    case Op::FirstLane: return inFile(source(id, 0), File::Scalar);
    case Op::LaneXor: return selectLaneExchange(*this, id);
    case Op::Phi: return phi(id);
    case Op::LoopResult: return locationOf(operand(id, 0));
    case Op::Barrier: emit(s_barrier, {}, {}); break;
    case Op::Trap: emit(s_trap, {}, {}, {.offset = 2}); break; // The runtime's code for an abort.
    case Op::Use: break;
    case Op::LoopBegin: step(current); break;
    case Op::LoopEnd: endLoop(id); break;
    case Op::If:
    case Op::Else:
    case Op::EndIf: branch(id); break;
    default: return selectMemory(*this, id);
    }
    return {};
}

void Selector::run() {
    // The address counts bytes, and only its six bits of a lane's number matter.
    for (int id : order_)
        if (const uint64_t mask = node(id).immediate;
            node(id).op == Op::LaneXor && mask >= 32 && !partners_.contains(mask))
            partners_[mask] =
                compute(v_lshlrev_b32, {Location::of(2), compute(v_xor_b32, {Location::of(mask), thread_})});
    for (int id : order_) {
        setOrigin(node(id).origin);
        locations_[id] = select(id);
    }
    setOrigin(ir::ControlGraph::root);
    emit(s_endpgm, {}, {});
    function().blocks.back().fallsThrough = false;
}

Function select(const ir::Kernel& kernel, const Program& program, bool sumsInAccumulators) {
    Function function;
    Selector(function, kernel, program, sumsInAccumulators).run();
    return function;
}

} // namespace roller::codegen::amdgpu
