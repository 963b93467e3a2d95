#include "codegen/amdgpu/dependences.hpp"

#include <algorithm>
#include <bit>

namespace roller::codegen::amdgpu {
namespace {

struct History {
    int writer = -1, firstReader = -1;
};

/// By piece. It is a hash table, so that each of many small blocks does not pay for all of the function's
/// pieces; for a large block it has a place for every piece, and none collide.
class Histories {
public:
    Histories(const Function& function, const Block& block) {
        const size_t all = function.pieceCount + 1;
        size_t touched = 1;
        for (size_t at = 0; at < block.code.size() && 2 * touched < all; ++at) {
            forEachPieceRead(function, block.code[at], [&](int) { ++touched; });
            forEachPieceWritten(function, block.code[at], [&](int) { ++touched; });
        }
        table_.resize(std::bit_ceil(std::min(all, 2 * touched)), {-1, {}});
    }

    History& operator[](int piece) {
        const size_t mask = table_.size() - 1;
        size_t at = piece & mask;
        for (size_t step = 1; table_[at].first != piece && table_[at].first >= 0; ++step)
            at = (at + step) & mask;
        table_[at].first = piece;
        return table_[at].second;
    }

private:
    std::vector<std::pair<int, History>> table_;
};

} // namespace

Dependences::Dependences(const Function& function, const Block& block) {
    struct Reader {
        int step, next;
    };
    const int m0 = function.pieceCount;
    Histories pieces(function, block);
    std::vector<Reader> readers;
    readers.reserve(4 * block.code.size());
    steps_.reserve(block.code.size());
    edges_.reserve(3 * block.code.size());

    for (size_t first = 0; first < block.code.size();) {
        const int id = size();
        Step step{static_cast<int>(first), static_cast<int>(groupEnd(block.code, first) - first),
                  isa::Unit::Salu};
        step.firstEdge = static_cast<int>(edges_.size());
        const auto follow = [&](int earlier, bool isRead) {
            const bool isKnown = std::ssize(edges_) > step.firstEdge && edges_.back().step == earlier;
            if (earlier >= 0 && earlier != id && !isKnown)
                edges_.push_back({earlier, isRead});
        };
        const auto read = [&](int piece) {
            follow(pieces[piece].writer, true);
            readers.push_back({id, pieces[piece].firstReader});
            pieces[piece].firstReader = static_cast<int>(readers.size()) - 1;
        };
        const auto write = [&](int piece) {
            follow(pieces[piece].writer, false);
            for (int reader = pieces[piece].firstReader; reader >= 0; reader = readers[reader].next)
                follow(readers[reader].step, false);
            pieces[piece] = {id};
        };
        for (const MachineInstruction& instruction : std::span(block.code).subspan(first, step.count)) {
            if (step.isArithmetic() && instruction.unit() != isa::Unit::Salu)
                step.unit = instruction.unit();
            step.isLoad = step.isLoad || instruction.isLoad();
            forEachPieceRead(function, instruction, read);
            forEachPieceWritten(function, instruction, write);
            if (instruction.modifiers.lds)
                read(m0);
            if (instruction.writesM0())
                write(m0);
        }
        step.edgeCount = static_cast<int>(edges_.size()) - step.firstEdge;
        steps_.push_back(step);
        first += step.count;
    }
}

void Dependences::reorder(Block& block, std::span<const int> order) const {
    std::vector<MachineInstruction> code;
    code.reserve(block.code.size());
    for (int step : order)
        code.insert(code.end(), block.code.begin() + steps_[step].first,
                    block.code.begin() + steps_[step].first + steps_[step].count);
    block.code = std::move(code);
}

} // namespace roller::codegen::amdgpu
