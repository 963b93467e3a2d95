// Prints whole kernels as a `.s` file. Names are always quoted and comments escaped, so that no text of a
// user's can become a directive or an instruction.
#include "isa/code_object.hpp"
#include "isa/describe.hpp"
#include "isa/metadata.hpp"
#include "isa/print.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

namespace roller::isa {
namespace {

/// With control characters and broken UTF-8 spelled as escapes.
std::string printable(std::string_view text) {
    if (std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; }))
        return std::string(text);
    const std::string quoted = fmt::format("{:?}", text);
    return quoted.substr(1, quoted.size() - 2);
}

/// `.amdhsa_kernel` knows no escapes, and a leading dot makes a section or a local label. Such names are
/// percent-encoded, in the assembly alone.
std::string symbolFor(const std::string& name) {
    if (!name.starts_with('.') && fmt::format("{:?}", name).size() == name.size() + 2)
        return name;
    std::string symbol;
    for (const unsigned char byte : name)
        symbol += byte < 128 && std::isalnum(byte) != 0 ? std::string(1, static_cast<char>(byte))
                                                        : fmt::format("%{:02X}", byte);
    return symbol;
}

void appendComment(std::string& text, std::string_view comment) {
    while (!comment.empty()) {
        const std::string_view line = comment.substr(0, comment.find('\n'));
        text += fmt::format("    ; {}\n", printable(line));
        comment.remove_prefix(std::min(comment.size(), line.size() + 1));
    }
}

void appendCode(std::string& text, const Kernel& kernel, std::string_view name, size_t kernelIndex,
                Target target) {
    const KernelCode code = encodeKernel(kernel, target);
    const auto isBranch = [&](size_t index) { return info(kernel.code[index].opcode).has(Branch); };
    std::map<size_t, std::string> labels;
    for (size_t index = 0; index < kernel.code.size(); ++index)
        if (isBranch(index))
            labels[code.branchTarget(kernel, index)];
    size_t labelCount = 0;
    for (auto& [index, label] : labels)
        label = fmt::format(".L{}_{}", kernelIndex, labelCount++);

    const std::string symbol = fmt::format("{:?}", name);
    text += fmt::format("\n.text\n.globl {0}\n.protected {0}\n.type {0}, @function\n.balign {1}\n{0}:\n",
                        symbol, entryAlignment);
    auto comment = kernel.comments.begin();
    for (size_t index = 0; index < kernel.code.size(); ++index) {
        if (const auto label = labels.find(index); label != labels.end())
            text += label->second + ":\n";
        for (; comment != kernel.comments.end() && comment->instruction <= index; ++comment)
            appendComment(text, comment->text);
        text += "    ";
        text += toString(kernel.code[index], target,
                         isBranch(index) ? labels[code.branchTarget(kernel, index)] : "");
        text += '\n';
    }
    text += fmt::format(".size {0}, . - {0}\n", symbol);
}

void appendDescriptor(std::string& text, const KernelInfo& described) {
    const Descriptor& descriptor = described.descriptor;
    const FloatMode& mode = descriptor.floatMode;
    const std::initializer_list<std::pair<const char*, uint32_t>> directives{
        {"group_segment_fixed_size", descriptor.ldsBytes},
        {"kernarg_size", descriptor.kernargBytes},
        {"user_sgpr_kernarg_segment_ptr", descriptor.kernargPointer},
        {"system_sgpr_workgroup_id_x", descriptor.workgroupIds[0]},
        {"system_sgpr_workgroup_id_y", descriptor.workgroupIds[1]},
        {"system_sgpr_workgroup_id_z", descriptor.workgroupIds[2]},
        {"system_vgpr_workitem_id", descriptor.workitemIds - 1},
        {"next_free_vgpr", described.vgprCount},
        {"next_free_sgpr", described.sgprCount - reservedSgprs},
        {"accum_offset", descriptor.firstAgpr},
        {"float_round_mode_32", mode.round32},
        {"float_round_mode_16_64", mode.round16And64},
        {"float_denorm_mode_32", mode.denormals32},
        {"float_denorm_mode_16_64", mode.denormals16And64},
        {"dx10_clamp", mode.dx10Clamp},
        {"ieee_mode", mode.ieee},
        {"fp16_overflow", mode.fp16Overflow},
    };
    text += fmt::format("\n.rodata\n.balign {}\n.amdhsa_kernel {:?}\n", Descriptor::size, described.name);
    for (const auto& [name, value] : directives)
        text += fmt::format("    .amdhsa_{} {}\n", name, value);
    text += ".end_amdhsa_kernel\n";
}

} // namespace

std::string printAssembly(std::span<const Kernel> kernels, Target target) {
    std::vector<KernelInfo> described = describe(kernels, target);
    std::string text =
        fmt::format(".amdgcn_target \"{}\"\n.amdhsa_code_object_version 5\n", targetId(target));
    for (size_t index = 0; index < kernels.size(); ++index) {
        std::string& name = described[index].name;
        name = symbolFor(name);
        appendCode(text, kernels[index], name, index, target);
        appendDescriptor(text, described[index]);
    }
    text +=
        fmt::format("\n.text\n.balign {}\n.fill {}, 4, {:#x}\n", entryAlignment, paddingWords, paddingWord);
    return text + fmt::format("\n.amdgpu_metadata\n{}.end_amdgpu_metadata\n",
                              metadataAsYaml(packMetadata(described, target)));
}

} // namespace roller::isa
