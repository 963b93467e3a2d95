// A demoted scalar lives in vector registers, with the same value in every lane. Each instruction that
// touches it gets a short-lived scalar of its own, which is copied in before and out after.
#include "codegen/amdgpu/liveness.hpp"
#include "codegen/amdgpu/stages.hpp"

#include <algorithm>
#include <map>

namespace roller::codegen::amdgpu {
namespace {

using isa::Operand;

/// By register.
std::vector<bool> choose(const Function& function, int scalarBudget) {
    const Timeline timeline(function);
    const std::vector<Interval> lives = livesOf(function, timeline);
    std::vector<int> pressure = pressureOf(function, timeline, lives, File::Scalar);
    if (std::ranges::max(pressure) <= scalarBudget)
        return {};

    std::vector<bool> isInLoop(function.pieceCount);
    for (const Block& block : function.blocks)
        for (const MachineInstruction& instruction :
             std::span(block.code).first(block.loop >= 0 ? block.code.size() : 0))
            forEachPieceRead(function, instruction, [&](int piece) { isInLoop[piece] = true; });
    // No copy fits inside a glued group, so what is written there for the group itself, or for a branch, must
    // stay.
    std::vector<bool> isGlued(function.registers.size());
    for (const Block& block : function.blocks)
        for (const MachineInstruction& instruction : block.code)
            if (instruction.isGlued && isVirtual(instruction.dst[0]) &&
                (instruction.isCopy || instruction.opcode == isa::Opcode::s_mov_b32))
                isGlued[instruction.dst[0].value] = true;
    struct Candidate {
        bool isInLoop;
        int shortness, id;
        Interval hull;
    };
    std::vector<Candidate> candidates;
    for (int id = 0; id < std::ssize(function.registers); ++id) {
        const VirtualRegister& value = function.registers[id];
        Interval hull;
        for (const Interval& life : std::span(lives).subspan(value.firstPiece, value.size))
            hull = {std::min(hull.start, life.start), std::max(hull.end, life.end)};
        if (value.file == File::Scalar && value.fixed < 0 && !hull.isEmpty() && hull.end - hull.start > 16 &&
            !isGlued[id])
            candidates.push_back({std::count(isInLoop.begin() + value.firstPiece,
                                             isInLoop.begin() + value.firstPiece + value.size, true) > 0,
                                  hull.start - hull.end, id, hull});
    }
    std::ranges::sort(candidates, {},
                      [](const Candidate& c) { return std::tuple(c.isInLoop, c.shortness, c.id); });

    std::vector<bool> isDemoted(function.registers.size());
    for (const Candidate& candidate : candidates) {
        const auto first = pressure.begin() + candidate.hull.start / 2,
                   last = pressure.begin() + candidate.hull.end / 2;
        if (*std::max_element(first, last) <= scalarBudget)
            continue;
        isDemoted[candidate.id] = true;
        const VirtualRegister& value = function.registers[candidate.id];
        for (const Interval& life : std::span(lives).subspan(value.firstPiece, value.size))
            for (int at = life.start / 2; !life.isEmpty() && at <= life.end / 2; ++at)
                --pressure[at];
    }
    return isDemoted;
}

class Demoter {
public:
    Demoter(Function& function, std::vector<bool> isDemoted)
        : function_(function), isDemoted_(std::move(isDemoted)) {}

    void rewrite(Block& block) {
        std::vector<MachineInstruction> code;
        for (size_t first = 0; first < block.code.size();) {
            const std::span group = std::span(block.code).subspan(first, groupEnd(block.code, first) - first);
            std::vector<MachineInstruction> after;
            for (MachineInstruction& instruction : group) {
                for (size_t at = 0; at < instruction.src.size(); ++at) {
                    const Operand read = partRead(instruction, at);
                    replace(instruction.src[at], [&](Operand own, int piece) {
                        if (const int first = function_.pieceOf(read);
                            piece >= first && piece < first + read.count)
                            code.push_back(copyInstruction(own, homeOf(piece), instruction.origin));
                    });
                }
                for (Operand& result : instruction.dst)
                    replace(result, [&](Operand own, int piece) {
                        after.push_back(copyInstruction(homeOf(piece), own, instruction.origin));
                    });
            }
            code.insert(code.end(), group.begin(), group.end());
            code.insert(code.end(), after.begin(), after.end());
            first += group.size();
        }
        block.code = std::move(code);
    }

private:
    void replace(Operand& operand, auto&& forEachPiece) {
        if (!isVirtual(operand) || operand.value >= isDemoted_.size() || !isDemoted_[operand.value])
            return;
        const int first = function_.pieceOf(operand);
        const Operand own = operand = function_.addRegister(File::Scalar, operand.count);
        for (int at = 0; at < own.count; ++at)
            forEachPiece(partOf(own, at), first + at);
    }

    Operand homeOf(int piece) {
        const auto [entry, isNew] = homes_.try_emplace(piece);
        if (isNew)
            entry->second = function_.addRegister(File::Vector, 1);
        return entry->second;
    }

    Function& function_;
    std::vector<bool> isDemoted_;
    std::map<int, Operand> homes_;
};

} // namespace

void demoteScalars(Function& function, int budget) {
    std::vector<bool> chosen = choose(function, budget);
    if (chosen.empty())
        return;
    Demoter demoter(function, std::move(chosen));
    for (Block& block : function.blocks)
        demoter.rewrite(block);
}

} // namespace roller::codegen::amdgpu
