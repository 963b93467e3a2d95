#include "codegen/amdgpu/compile.hpp"

#include "codegen/amdgpu/liveness.hpp"
#include "codegen/amdgpu/stages.hpp"
#include "codegen/walk/walk.hpp"

#include "lib/fail.hpp"
#include "lib/integers.hpp"

namespace roller::codegen::amdgpu {
namespace {

int sumRegistersOf(const Program& program) {
    int sums = 0;
    for (int id : program.effects)
        if (const Node& node = program.nodes[id];
            node.op == Op::Phi && node.immediate == static_cast<uint64_t>(PhiClass::Sum))
            sums += node.type.words();
    return sums;
}

/// Tuples are aligned and their pieces die apart, so how many fit is known only by trying.
std::pair<Function, Allocation> allocated(const ir::Kernel& kernel, const Program& program) {
    constexpr int mostScalars = 88, fewestScalars = 28, step = 20, reserveStep = 16, smallSums = 64;
    const int sums = sumRegistersOf(program);
    bool sumsInAccumulators = sums >= kernel.target->largeSums;
    for (int budget = mostScalars, reserve = reserveStep;;) {
        Function function = select(kernel, program, sumsInAccumulators);
        removeDeadCode(function);
        coalesce(function);
        demoteScalars(function, budget);
        lowerCopies(function);
        schedule(function, kernel.target->target, budget, reserve);
        try {
            Allocation allocation = allocate(function, kernel);
            return {std::move(function), std::move(allocation)};
        } catch (const OutOfScalars&) {
            if (budget == fewestScalars)
                throw;
            budget -= step;
        } catch (const ir::OutOfResources&) {
            if (kernel.stepAxes() != 0 && reserve <= 2 * reserveStep)
                reserve *= 2;
            else if (!sumsInAccumulators && sums > smallSums)
                sumsInAccumulators = true;
            else
                throw;
        }
    }
}

void checkOccupancy(const ir::Kernel& kernel, const Allocation& allocation) {
    const TargetDescription& target = *kernel.target;
    const int waves = ceilDiv(kernel.workgroupSize() / target.waveSize, target.simdsPerUnit);
    const int registers = roundUp(roundUp(allocation.counts[1], 4) + allocation.counts[2], 8);
    if (waves * registers > target.vectorRegisters)
        fail<ir::OutOfResources>(
            "each wave needs {} vector and {} accumulator registers, but {} waves share the {} of "
            "a SIMD",
            allocation.counts[1], allocation.counts[2], waves, target.vectorRegisters);
}

void declareArguments(const ir::Kernel& kernel, MachineKernel& machine) {
    std::vector<bool> isPointer(slotCountOf(kernel.command) + 1);
    for (const auto& [tensor, axes] : kernel.tensorAxes)
        isPointer[kernel.pointerSlotOf(tensor)] = true;
    int end = 0;
    for (const auto& [value, offset, bytes] : machine.arguments) {
        const ir::IndexNode& node = kernel.pool()[value];
        const bool isBuffer = node.kind == ir::IndexKind::Argument && isPointer[node.number] && bytes == 8;
        machine.kernel.arguments.push_back(
            {kernel.toString(value), static_cast<uint32_t>(offset), static_cast<uint32_t>(bytes),
             std::string(isBuffer ? isa::KernelArgument::globalBuffer : isa::KernelArgument::byValue)});
        end = offset + bytes;
    }
    // The last load may be wider than the arguments that it fetches.
    if (end < machine.argumentBytes)
        machine.kernel.arguments.push_back(
            {"padding", static_cast<uint32_t>(end), static_cast<uint32_t>(machine.argumentBytes - end)});
}

} // namespace

MachineKernel compile(ir::Kernel& kernel, const std::string& name, bool validate) {
    const Target target = kernel.target->target;
    const Abilities abilities = abilitiesOf(target);

    auto [function, allocation] = allocated(kernel, walk(kernel, abilities));
    checkOccupancy(kernel, allocation);
    if (validate)
        checkAllocation(function, allocation);
    applyAllocation(function, allocation);
    insertWaits(function);
    insertWaitStates(function, target);

    MachineKernel machine{.kernel = {.name = name,
                                     .vgprCount = static_cast<uint32_t>(allocation.counts[1]),
                                     .agprCount = static_cast<uint32_t>(allocation.counts[2]),
                                     .sgprCount = static_cast<uint32_t>(allocation.counts[0]),
                                     .ldsBytes = static_cast<uint32_t>(kernel.ldsBytes),
                                     .workgroupSize = {static_cast<uint32_t>(kernel.workgroupSize()), 1, 1}},
                          .arguments = std::move(function.arguments),
                          .argumentBytes = function.argumentBytes};
    for (const MachineInstruction& instruction : layOut(function)) {
        machine.kernel.code.push_back(instruction);
        machine.origins.push_back(instruction.origin);
    }
    declareArguments(kernel, machine);
    return machine;
}

RegisterUse registerUseOf(ir::Kernel& kernel) {
    const Function function = allocated(kernel, walk(kernel, abilitiesOf(kernel.target->target))).first;
    const Timeline timeline(function);
    const std::vector<Interval> lives = livesOf(function, timeline);
    RegisterUse use;
    for (size_t file = 0; file < use.live.size(); ++file)
        use.live[file] = pressureOf(function, timeline, lives, static_cast<File>(file));
    for (const Block& block : function.blocks)
        for (const MachineInstruction& instruction : block.code)
            use.origins.push_back(instruction.origin);
    for (const Loop& loop : function.loops)
        use.loops.emplace_back(timeline.startOf(loop.firstBlock) / 2,
                               timeline.startOf(loop.lastBlock + 1) / 2);
    return use;
}

void addComments(MachineKernel& machine, const ir::Kernel& kernel) {
    for (uint32_t at = 0; at < machine.origins.size(); ++at)
        if (const int origin = machine.origins[at]; at == 0 || origin != machine.origins[at - 1])
            machine.kernel.comments.push_back({at, fmt::format("%{} {}", origin, kernel.describe(origin))});
}

} // namespace roller::codegen::amdgpu
