// Derives a kernel's metadata and descriptor, and refuses one that would load and then misbehave.
#include "isa/describe.hpp"

#include "isa/encode.hpp"
#include "isa/fields.hpp"
#include "isa/print.hpp"
#include "lib/fail.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace roller::isa {
namespace {

constexpr uint32_t roundUp(uint32_t value, uint32_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

void checkRange(const Kernel& kernel, std::string_view what, uint64_t value, uint64_t lowest,
                uint64_t highest) {
    if (value < lowest || value > highest)
        bug("kernel {:?} has {} {}; the range is {} to {}", kernel.name, value, what, lowest, highest);
}

uint32_t kernargBytes(const Kernel& kernel) {
    uint64_t end = 0;
    for (const KernelArgument& argument : kernel.arguments)
        end = std::max(end, uint64_t{argument.offset} + argument.size);
    checkRange(kernel, "bytes of arguments", end, 0, 1 << 20);
    return static_cast<uint32_t>(end);
}

KernelInfo describe(const Kernel& kernel, Target target) {
    const auto& size = kernel.workgroupSize;
    const uint32_t userSgprs = kernel.kernargPointer ? 2 : 0;
    for (const uint32_t extent : size)
        checkRange(kernel, "work-items along an axis", extent, 1, 1024);
    checkRange(kernel, "work-items in a workgroup", size[0] * size[1] * size[2], 1, 1024);
    checkRange(kernel, "work-item ids", kernel.workitemIds, 1, 3);
    checkRange(kernel, "VGPRs", kernel.vgprCount, 0, 256);
    checkRange(kernel, "AGPRs", kernel.agprCount, 0, 256);
    checkRange(kernel, "SGPRs", kernel.sgprCount, 0, sgprLimit);
    checkRange(kernel, "bytes of LDS", kernel.ldsBytes, 0, (target == Target::Gfx950 ? 160 : 64) * 1024);

    // The hardware fills v0 and the entry SGPRs even if the code reads none of them.
    const uint32_t vgprs = std::max(kernel.vgprCount, 1U), firstAgpr = roundUp(vgprs, 4);
    const auto entrySgprs = static_cast<uint32_t>(userSgprs + std::ranges::count(kernel.workgroupIds, true));
    KernelInfo result{.name = kernel.name,
                      .arguments = kernel.arguments,
                      .kernargBytes = kernargBytes(kernel),
                      .kernargAlignment = 8,
                      .ldsBytes = kernel.ldsBytes,
                      .sgprCount = std::max(kernel.sgprCount, entrySgprs) + reservedSgprs,
                      .vgprCount = kernel.agprCount == 0 ? vgprs : firstAgpr + kernel.agprCount,
                      .agprCount = kernel.agprCount,
                      .maxWorkgroupSize = size[0] * size[1] * size[2],
                      .requiredWorkgroupSize = size};
    result.descriptor = {.ldsBytes = result.ldsBytes,
                         .kernargBytes = result.kernargBytes,
                         .vectorRegisters = roundUp(result.vgprCount, 8),
                         .firstAgpr = firstAgpr,
                         .scalarRegisters = roundUp(result.sgprCount, 8),
                         .floatMode = kernel.floatMode,
                         .kernargPointer = kernel.kernargPointer,
                         .userSgprCount = userSgprs,
                         .workgroupIds = kernel.workgroupIds,
                         .workitemIds = kernel.workitemIds};
    return result;
}

/// Past its declared count a register reads as register 0 and drops writes, with no fault.
void checkDeclared(const Kernel& kernel, const Instruction& instruction, Target target) {
    const std::array<uint32_t, 4> declared{0, kernel.sgprCount, kernel.vgprCount, kernel.agprCount};
    const auto check = [&](const Operand& operand) {
        const auto file = static_cast<size_t>(operand.kind);
        if (file == 0 || file >= declared.size() || operand.value + operand.count <= declared[file])
            return;
        if (operand.kind != Operand::Kind::Sgpr || operand.value < sgprLimit)
            bug("kernel {:?} declares {} SGPRs, {} VGPRs and {} AGPRs, but has `{}`", kernel.name,
                kernel.sgprCount, kernel.vgprCount, kernel.agprCount, toString(instruction, target));
    };
    std::ranges::for_each(instruction.dst, check);
    std::for_each_n(instruction.src.begin(), info(instruction.opcode).srcCount, check);
}

} // namespace

std::vector<KernelInfo> describe(std::span<const Kernel> kernels, Target target) {
    std::vector<KernelInfo> result;
    std::set<std::string> symbols;
    for (const Kernel& kernel : kernels) {
        if (kernel.name.empty() || kernel.name.find('\0') != std::string::npos)
            fail<ParameterError>("the kernel name {:?} is empty or holds a zero byte", kernel.name);
        if (!symbols.insert(kernel.name).second || !symbols.insert(kernel.name + ".kd").second)
            fail<ParameterError>("the kernel name {:?} clashes with another in the same code object",
                                 kernel.name);
        result.push_back(describe(kernel, target));
    }
    return result;
}

size_t KernelCode::branchTarget(const Kernel& kernel, size_t index) const {
    const int64_t word = int64_t{starts[index]} + 1 + kernel.code[index].modifiers.offset;
    const auto found =
        std::ranges::lower_bound(starts, word, {}, [](uint32_t start) { return int64_t{start}; });
    if (found == starts.end() || *found != word)
        bug("in kernel {:?}, the branch at byte {} goes to byte {}, where no instruction starts", kernel.name,
            4 * starts[index], 4 * word);
    return static_cast<size_t>(found - starts.begin());
}

KernelCode encodeKernel(const Kernel& kernel, Target target) {
    KernelCode code;
    code.words.reserve(2 * kernel.code.size());
    code.starts.reserve(kernel.code.size());
    std::vector<size_t> branches;
    for (const Instruction& instruction : kernel.code) {
        if (info(instruction.opcode).has(Branch))
            branches.push_back(code.starts.size());
        code.starts.push_back(static_cast<uint32_t>(code.words.size()));
        encode(instruction, target, code.words);
        checkDeclared(kernel, instruction, target);
    }
    for (const size_t index : branches)
        code.branchTarget(kernel, index);
    const Opcode last = kernel.code.empty() ? Opcode::s_nop : kernel.code.back().opcode;
    if (last != Opcode::s_endpgm && last != Opcode::s_branch && last != Opcode::s_setpc_b64)
        bug("kernel {:?} runs past its last instruction", kernel.name);
    return code;
}

} // namespace roller::isa
