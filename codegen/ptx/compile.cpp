#include "codegen/ptx/compile.hpp"

#include "codegen/ptx/selector.hpp"
#include "codegen/walk/walk.hpp"
#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <algorithm>

namespace roller::codegen::ptx {
namespace {

/// The prefix keeps a name apart from PTX's own words, and from the names inside an entry.
std::string identifierFor(std::string_view name) {
    if (name.empty())
        fail<ParameterError>("a kernel's name is empty");
    std::string identifier = "roller_";
    for (const char c : name)
        identifier += (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ? c : '_';
    return identifier;
}

int registersFor(const ir::Kernel& kernel) {
    const TargetDescription& target = *kernel.target;
    const int waves = ceilDiv(kernel.workgroupSize() / target.waveSize, target.simdsPerUnit);
    return std::min(target.registersInLane, target.vectorRegisters / waves / 8 * 8);
}

/// The driver would keep the excess in memory, at many times the cost of a smaller plan.
void checkCarriedRegisters(const Program& program, int available) {
    constexpr int forAddresses = 16;
    std::vector<int> carried{0};
    for (int id : program.effects) {
        const Node& node = program.nodes[id];
        if (node.op == Op::Phi)
            carried.back() += node.type.words();
        if (node.op == Op::LoopBegin)
            carried.push_back(int{carried.back()});
        if (carried.back() + forAddresses > available)
            fail<ir::OutOfResources>(
                "a loop carries {} registers or more, and each lane has {} for those and "
                "its addresses",
                carried.back(), available);
        if (node.op == Op::LoopEnd) {
            carried.pop_back();
            carried.back() = carried.size() > 1 ? carried[carried.size() - 2] : 0;
        }
    }
}

} // namespace

Entry compile(ir::Kernel& kernel, std::string_view name, bool comments) {
    const Abilities abilities{.target = kernel.target->target,
                              .isNative = isNative,
                              .ldsImmediateLimit = 1 << 23,
                              .hasCoarseFunctions = true,
                              .zeroesSkippedLoads = true};
    const Program program = walk(kernel, abilities);
    const int registers = registersFor(kernel);
    checkCarriedRegisters(program, registers);

    Entry entry{identifierFor(name)};
    Selector selector(kernel, program, entry);
    const std::string body = selector.run(hoistLoads(program, place(program), registers * 3 / 10), comments);
    entry.text =
        fmt::format("\n.visible .entry {}(.param .align 8 .b8 arguments[{}])\n.reqntid {}\n{{\n{}{}}}\n",
                    entry.name, entry.argumentBytes, kernel.workgroupSize(), selector.declarations(), body);
    return entry;
}

} // namespace roller::codegen::ptx
