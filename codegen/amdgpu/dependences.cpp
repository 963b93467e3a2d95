#include "codegen/amdgpu/dependences.hpp"

namespace roller::codegen::amdgpu {

Dependences::Dependences(const Function& function, const Block& block) {
    struct Reader {
        int step, next;
    };
    struct History {
        int writer = -1, firstReader = -1;
    };
    const int m0 = function.pieceCount;
    std::vector<History> pieces(m0 + 1);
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
