// First fit, on a bitmap of registers against time. What lasts through a loop goes first, and tuples before
// single registers, which then fill the gaps.
#include "codegen/amdgpu/liveness.hpp"
#include "codegen/amdgpu/stages.hpp"

#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <algorithm>
#include <map>

namespace roller::codegen::amdgpu {
namespace {

class Occupancy {
public:
    Occupancy(int registers, int end) : words_(end / 64 + 1), busy_(registers) {}

    bool isFree(int number, const Interval& life) const {
        const std::vector<uint64_t>& bits = busy_[number];
        if (bits.empty() || life.isEmpty())
            return true;
        for (int word = life.start / 64; word <= life.end / 64; ++word)
            if ((bits[word] & maskOf(life, word)) != 0)
                return false;
        return true;
    }

    void take(int number, const Interval& life) {
        busy_[number].resize(words_);
        for (int word = life.start / 64; !life.isEmpty() && word <= life.end / 64; ++word)
            busy_[number][word] |= maskOf(life, word);
    }

private:
    static uint64_t maskOf(const Interval& life, int word) {
        return lowBits(life.end + 1 - 64 * word) & ~lowBits(std::max(0, life.start - 64 * word));
    }

    int words_;
    std::vector<std::vector<uint64_t>> busy_;
};

[[noreturn]] void explainShortage(const Function& function, const ir::Kernel& kernel,
                                  const Timeline& timeline, std::span<const Interval> lives, File file) {
    const std::vector<int> pressure = pressureOf(function, timeline, lives, file);
    const int peak = static_cast<int>(std::ranges::max_element(pressure) - pressure.begin());
    std::vector<bool> isCounted(function.pieceCount);
    std::map<std::string, int> held;
    for (const Block& block : function.blocks)
        for (const MachineInstruction& instruction : block.code)
            for (const isa::Operand& result : instruction.dst)
                for (int at = 0; isVirtual(result) && function.fileOf(result) == file && at < result.count;
                     ++at) {
                    const int piece = function.pieceOf(result) + at;
                    if (lives[piece].overlaps({2 * peak, 2 * peak + 1}) && !isCounted[piece])
                        ++held[kernel.describe(instruction.origin)];
                    isCounted[piece] = true;
                }
    std::vector<std::pair<std::string, int>> holders(held.begin(), held.end());
    std::ranges::stable_sort(holders, std::greater(), &std::pair<std::string, int>::second);
    std::string list;
    for (const auto& [name, count] : std::span(holders).first(std::min<size_t>(holders.size(), 4)))
        list += fmt::format("{}{} for {}", list.empty() ? "" : "; ", count, name);
    constexpr std::array names{"scalar", "vector", "accumulator"};
    const auto index = static_cast<size_t>(file);
    const std::string message =
        fmt::format("it needs {} {} registers at once, and gaps to align them, of the {} that there are ({})",
                    pressure[peak], names[index], fileSizes[index], list);
    if (file == File::Scalar)
        throw OutOfScalars(message);
    throw ir::OutOfResources(message);
}

} // namespace

Allocation allocate(const Function& function, const ir::Kernel& kernel) {
    const Timeline timeline(function);
    const std::vector<Interval> lives = livesOf(function, timeline);

    std::vector<uint64_t> order;
    for (uint32_t id = 0; id < function.registers.size(); ++id) {
        const VirtualRegister& value = function.registers[id];
        Interval hull;
        for (const Interval& life : std::span(lives).subspan(value.firstPiece, value.size))
            hull = {std::min(hull.start, life.start), std::max(hull.end, life.end)};
        const bool spansLoop = std::ranges::any_of(function.loops, [&](const Loop& loop) {
            return hull.start < timeline.startOf(loop.firstBlock) &&
                   hull.end >= timeline.startOf(loop.firstBlock);
        });
        const uint64_t rank = value.fixed >= 0 ? 0 : (spansLoop ? 64 : 128) - value.size;
        if (!hull.isEmpty())
            order.push_back(rank << 56 | static_cast<uint64_t>(hull.start) << 28 | id);
    }
    std::ranges::sort(order);

    Allocation result{std::vector(function.registers.size(), -1)};
    std::array occupancies{Occupancy(fileSizes[0], timeline.end()), Occupancy(fileSizes[1], timeline.end()),
                           Occupancy(fileSizes[2], timeline.end())};
    for (uint64_t key : order) {
        const size_t id = key & lowBits(28);
        const VirtualRegister& value = function.registers[id];
        const auto file = static_cast<size_t>(value.file);
        const std::span<const Interval> pieces = std::span(lives).subspan(value.firstPiece, value.size);
        const auto fits = [&](int first) {
            return std::ranges::all_of(
                pieces, [&](const Interval& life) { return occupancies[file].isFree(first++, life); });
        };
        int first = std::max<int>(value.fixed, 0);
        while (first + value.size <= fileSizes[file] && !fits(first))
            first += alignmentOf(value.file, value.size);
        if (first + value.size > fileSizes[file])
            explainShortage(function, kernel, timeline, lives, value.file);
        for (int piece = 0; piece < value.size; ++piece)
            occupancies[file].take(first + piece, pieces[piece]);
        result.first[id] = first;
        result.counts[file] = std::max(result.counts[file], first + value.size);
    }
    return result;
}

void applyAllocation(Function& function, const Allocation& allocation) {
    constexpr std::array kinds{isa::Operand::Kind::Sgpr, isa::Operand::Kind::Vgpr, isa::Operand::Kind::Agpr};
    const auto assign = [&](isa::Operand& operand) {
        if (isVirtual(operand))
            operand = {kinds[static_cast<size_t>(function.fileOf(operand))], operand.count, 0,
                       static_cast<uint32_t>(allocation.first[operand.value] + operand.first)};
    };
    for (Block& block : function.blocks) {
        for (MachineInstruction& instruction : block.code) {
            std::ranges::for_each(instruction.dst, assign);
            std::ranges::for_each(instruction.src, assign);
        }
        std::erase_if(block.code, [](const MachineInstruction& instruction) {
            using enum isa::Opcode;
            const isa::Opcode opcode = instruction.opcode;
            return (opcode == v_mov_b32 || opcode == s_mov_b32 || opcode == s_mov_b64) &&
                   instruction.form == isa::Form::Shortest && instruction.dst[0] == instruction.src[0];
        });
    }
}

} // namespace roller::codegen::amdgpu
