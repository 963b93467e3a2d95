// Loads, stores and barriers. Every access is aligned to its size.
#include "codegen/ptx/selector.hpp"

#include "lib/fail.hpp"

#include <bit>

namespace roller::codegen::ptx {
namespace {

std::string_view suffixOf(Type type) {
    constexpr std::array suffixes{"u8", "u16", "b32", "v2.b32", "v4.b32"};
    if (type.bits() < 8 || type.bits() > 128 || !std::has_single_bit<unsigned>(type.bits()))
        bug("an access of {} bits", type.bits());
    return suffixes.at(std::countr_zero<unsigned>(type.bits() / 8));
}

std::string listOf(const Registers& words) {
    return words.size() == 1 ? words[0] : fmt::format("{{{}}}", fmt::join(words, ", "));
}

} // namespace

std::string Selector::guardOf(int predicate) {
    const bool isTrue = node(predicate).op == Op::Constant && node(predicate).immediate != 0;
    return isTrue ? "" : fmt::format("@{} ", wordOf(predicate));
}

std::string Selector::ldsAddress(int id, uint64_t immediate) {
    return fmt::format("[{}+{}]", compute("add.u32", {wordOf(id), "%lds"}), immediate);
}

Location Selector::load(int id) {
    const Node& access = node(id);
    Location result = fresh({DataType::UInt32, access.type.words()});
    if (access.op == Op::LdsLoad) {
        emit("ld.shared.{} {}, {}", suffixOf(access.type), listOf(result.words),
             ldsAddress(operand(id, 0), access.immediate));
        return result;
    }
    const std::string guard = guardOf(operand(id, 1));
    for (const std::string& word : result.words)
        if (!guard.empty())
            emit("mov.b32 {}, 0", word);
    // Not through the read-only path: an output may overwrite this input.
    emit("{}ld.global.{} {}, [{}+{}]", guard, suffixOf(access.type), listOf(result.words),
         wideOf(operand(id, 0)), access.immediate);
    return result;
}

void Selector::store(int id) {
    const Op op = node(id).op;
    const std::string data = listOf(wordsOf(operand(id, 0)));
    const std::string address = op == Op::LdsStore
                                    ? ldsAddress(operand(id, 1), node(id).immediate)
                                    : fmt::format("[{}+{}]", wideOf(operand(id, 1)), node(id).immediate);
    const std::string_view opcode = op == Op::LdsStore      ? "st.shared"
                                    : op == Op::GlobalStore ? "st.global"
                                    : op == Op::GlobalAnd   ? "red.global.and"
                                                            : "red.global.or";
    emit("{}{}.{} {}, {}", guardOf(operand(id, 2)), opcode, suffixOf(node(operand(id, 0)).type), address,
         data);
}

void Selector::loadToLds(int id) {
    const std::string destination = ldsAddress(operand(id, 1), node(id).immediate);
    std::string skips;
    if (!guardOf(operand(id, 2)).empty()) {
        emit("not.pred %q, {}", wordOf(operand(id, 2)));
        skips = ", %q";
    }
    emit("cp.async.cg.shared.global {}, [{}], {}{}", destination, wideOf(operand(id, 0)),
         node(id).type.bits() / 8, skips);
}

void Selector::barrier(int id) {
    const auto allowed = std::bit_cast<InFlight>(node(id).immediate);
    if (hasAsynchronousMultiplies_) {
        emit("wgmma.wait_group.sync.aligned {}", allowed.multiplies);
        if (allowed.multiplies == 0)
            running_.clear();
    }
    if (hasDirectLoads_) {
        emit("cp.async.commit_group");
        emit("cp.async.wait_group {}", allowed.loads);
    }
    if (hasAsynchronousMultiplies_) // They read LDS by another way than threads write it.
        emit("fence.proxy.async.shared::cta");
    emit("bar.sync 0");
}

} // namespace roller::codegen::ptx
