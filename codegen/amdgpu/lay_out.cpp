// A branch reaches 2^15 words each way. A longer one hops: between two instructions stands a branch that
// carries it on, and one that steps over that.
#include "codegen/amdgpu/stages.hpp"

#include "isa/encode.hpp"

#include <algorithm>
#include <utility>

namespace roller::codegen::amdgpu {
namespace {

struct Jump {
    int from = 0, to = 0; ///< instructions
};

/// In words, for each instruction and for the end.
std::vector<int> addressesOf(std::span<const MachineInstruction> code) {
    std::vector<int> addresses{0};
    addresses.reserve(code.size() + 1);
    for (const MachineInstruction& instruction : code)
        addresses.push_back(addresses.back() + static_cast<int>(isa::sizeOf(instruction) / 4));
    return addresses;
}

/// Puts a hop before instruction `at`, for the jump with this number.
void addHop(std::vector<MachineInstruction>& code, std::vector<Jump>& jumps, size_t number, int at) {
    code.insert(code.begin() + at, 2, {{.opcode = isa::Opcode::s_branch}, code[at].origin});
    for (Jump& jump : jumps)
        for (int* end : {&jump.from, &jump.to})
            *end += *end >= at ? 2 : 0;
    const int destination = std::exchange(jumps[number].to, at + 1);
    jumps.insert(jumps.end(), {{at, at + 2}, {at + 1, destination}});
}

} // namespace

std::vector<MachineInstruction> layOut(const Function& function) {
    std::vector<MachineInstruction> code;
    std::vector<int> starts{0};
    for (const Block& block : function.blocks)
        starts.push_back(starts.back() + static_cast<int>(block.code.size()));
    code.reserve(starts.back());
    std::vector<Jump> jumps;
    for (const Block& block : function.blocks) {
        code.insert(code.end(), block.code.begin(), block.code.end());
        if (block.target >= 0)
            jumps.push_back({static_cast<int>(code.size()) - 1, starts[block.target]});
    }

    // The margin is for the hops that other jumps add later.
    constexpr int reach = 30'000;
    std::vector<int> addresses = addressesOf(code);
    for (size_t number = 0; number < jumps.size(); ++number) {
        const int source = addresses[jumps[number].from], distance = addresses[jumps[number].to] - source;
        if (std::abs(distance) <= reach)
            continue;
        const auto hop = std::ranges::lower_bound(addresses, source + (distance > 0 ? reach - 8 : 8 - reach));
        const auto at = hop - addresses.begin();
        addHop(code, jumps, number, static_cast<int>(at));
        addresses.insert(hop, {*hop, *hop + 1});
        std::for_each(addresses.begin() + at + 2, addresses.end(), [](int& address) { address += 2; });
    }
    for (const auto& [from, to] : jumps)
        code[from].modifiers.offset = addresses[to] - addresses[from + 1];
    return code;
}

} // namespace roller::codegen::amdgpu
