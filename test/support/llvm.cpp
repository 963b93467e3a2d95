// Runs LLVM's tools, without a shell, on files in a temporary folder.
#include "support/llvm.hpp"

#include "isa/code_object.hpp"
#include "isa/decode.hpp"
#include "isa/print.hpp"
#include "lib/fail.hpp"
#include "support/process.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

namespace roller::test {
namespace {

/// Returns both output streams.
std::string run(const std::vector<std::string>& command) {
    const ProgramResult result = runProgram(command);
    if (result.status != 0)
        fail<std::runtime_error>("{} failed:\n{}", command[0], result.err.substr(0, 20000));
    return result.out + result.err;
}

class Workspace {
public:
    std::string path(const std::string& name) const { return folder_ / name; }

    std::string write(const std::string& name, const auto& content) const {
        std::ofstream(path(name), std::ios::binary)
            .write(reinterpret_cast<const char*>(content.data()),
                   static_cast<std::streamsize>(content.size()));
        return path(name);
    }

    Bytes read(const std::string& name) const {
        const std::string content = readText(path(name));
        return {content.begin(), content.end()};
    }

    void assemble(const std::string& text, Target target) const {
        run({"llvm-mc-22", "-triple=amdgcn-amd-amdhsa", fmt::format("-mcpu={}", toString(target)),
             "-filetype=obj", write("code.s", text), "-o", path("code.o")});
    }

    Bytes link() const {
        run({"ld.lld-22", "-shared", "--threads=1", path("code.o"), "-o", path("code.hsaco")});
        return read("code.hsaco");
    }

private:
    TemporaryFolder folder_;
};

/// Puts `prefix` into every kernel name and label, so that many files can be assembled as one.
void appendRenamed(std::string& text, const std::string& assembly, const std::string& prefix) {
    std::istringstream lines(assembly);
    for (std::string line; std::getline(lines, line);) {
        const auto insertAfter = [&](std::string_view mark) {
            if (const size_t found = line.find(mark); found != std::string::npos)
                line.insert(found + mark.size(), prefix);
        };
        if (line.starts_with(".L") || line.starts_with("    s_"))
            insertAfter(".L");
        else if (!line.starts_with(".amdgcn_target") &&
                 (!line.starts_with(' ') || line.starts_with("    .symbol:")))
            insertAfter("\"");
        if (line.starts_with(".size"))
            insertAfter(", . - \"");
        text += line + '\n';
    }
}

std::string compareKernels(const isa::CodeObject& ourObject, const isa::KernelInfo& ours,
                           const isa::CodeObject& theirObject, const isa::KernelInfo& theirs) {
    const auto ourCode = ourObject.code(ours), theirCode = theirObject.code(theirs);
    if (ourCode.size() != theirCode.size() ||
        std::memcmp(ourCode.data(), theirCode.data(), ourCode.size()) != 0) {
        const auto differsAt =
            static_cast<uint64_t>(std::ranges::mismatch(ourCode, theirCode).in1 - ourCode.begin());
        for (const isa::DecodedInstruction& decoded : isa::decodeAll(ourCode, ourObject.target))
            if (decoded.next() > differsAt)
                return fmt::format("LLVM encodes `{}` at byte {} differently",
                                   toString(decoded.instruction, ourObject.target), decoded.address);
        return "LLVM's code is longer";
    }
    for (size_t byte = 0; byte < isa::Descriptor::size; ++byte) {
        const bool isEntryOffset = byte >= 16 && byte < 24;
        if (!isEntryOffset && ourObject.image[ours.descriptorAddress + byte] !=
                                  theirObject.image[theirs.descriptorAddress + byte])
            return fmt::format("byte {} of the descriptor differs", byte);
    }
    const auto resources = [](const isa::KernelInfo& kernel) {
        return std::tie(kernel.kernargBytes, kernel.ldsBytes, kernel.sgprCount, kernel.vgprCount,
                        kernel.agprCount, kernel.maxWorkgroupSize, kernel.requiredWorkgroupSize);
    };
    const auto place = [](const isa::KernelArgument& argument) {
        return std::tie(argument.offset, argument.size, argument.kind);
    };
    if (resources(ours) != resources(theirs) ||
        !std::ranges::equal(ours.arguments, theirs.arguments, {}, place, place))
        return "the metadata differs";
    return {};
}

std::string compareOn(Target target, std::span<const Compiled> batch, size_t& kernelCount) {
    std::string text;
    for (size_t index = 0; index < batch.size(); ++index)
        if (batch[index].target == target)
            appendRenamed(text, batch[index].assembly, fmt::format("case{}_", index));
    if (text.empty())
        return {};
    const isa::CodeObject theirs = isa::readCodeObject(assemble(text, target));
    size_t next = 0;
    for (size_t index = 0; index < batch.size(); ++index) {
        if (batch[index].target != target)
            continue;
        const isa::CodeObject ours = isa::readCodeObject(batch[index].codeObject);
        for (const isa::KernelInfo& kernel : ours.kernels) {
            const std::string difference = ours.target != target ? "the code object is for another target"
                                           : next == theirs.kernels.size()
                                               ? "the assembly lacks it"
                                               : compareKernels(ours, kernel, theirs, theirs.kernels[next++]);
            if (!difference.empty())
                return fmt::format("case {}, kernel {} on {}: {}", index, kernel.name, toString(target),
                                   difference);
        }
    }
    kernelCount += next;
    return next == theirs.kernels.size() ? "" : "the assembly has more kernels than the code object";
}

} // namespace

Bytes assembleInstructions(const std::string& text, Target target) {
    const Workspace workspace;
    workspace.assemble(text, target);
    const Bytes object = workspace.read("code.o");
    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(object.data());
    const std::span sections(reinterpret_cast<const Elf64_Shdr*>(&object[header.e_shoff]), header.e_shnum);
    const Elf64_Shdr& code = *std::ranges::find(sections, SHF_ALLOC | SHF_EXECINSTR, &Elf64_Shdr::sh_flags);
    return {object.data() + code.sh_offset, object.data() + code.sh_offset + code.sh_size};
}

Bytes assemble(const std::string& text, Target target) {
    const Workspace workspace;
    workspace.assemble(text, target);
    return workspace.link();
}

Bytes compile(const std::string& source, Language language, Target target,
              const std::vector<std::string>& options) {
    const Workspace workspace;
    std::vector<std::string> command{"clang-22", "-O3", "-nogpulib", "-o", workspace.path("code.hsaco")};
    if (language == Language::Hip)
        command.insert(command.end(),
                       {"-x", "hip", "-std=c++20", "-nogpuinc", "--cuda-device-only",
                        "--no-gpu-bundle-output", fmt::format("--offload-arch={}", toString(target))});
    else
        command.insert(command.end(), {"-x", "cl", "-cl-std=CL2.0", "--target=amdgcn-amd-amdhsa",
                                       fmt::format("-mcpu={}", toString(target))});
    command.insert(command.end(), options.begin(), options.end());
    command.push_back(workspace.write("source", source));
    run(command);
    return workspace.read("code.hsaco");
}

std::string checkAgainstLlvm(std::span<const Compiled> batch) {
    size_t kernelCount = 0;
    for (const Target target : allTargets)
        if (std::string difference = compareOn(target, batch, kernelCount); !difference.empty())
            return difference;
    if (batch.empty())
        return {};

    const Workspace workspace;
    std::vector<std::string> command{"llvm-readelf-22", "--notes"};
    for (const Compiled& compiled : batch)
        command.push_back(workspace.write(std::to_string(command.size()), compiled.codeObject));
    const std::string notes = run(command);
    size_t listed = 0;
    for (size_t at = 0; (at = notes.find("\n    .wavefront_size: 64\n", at)) != std::string::npos; ++at)
        ++listed;
    if (listed != kernelCount || notes.find("Invalid AMDGPU Metadata") != std::string::npos ||
        notes.find("llvm-readelf-22: warning") != std::string::npos)
        return "llvm-readelf does not accept the metadata:\n" + notes.substr(0, 4000);
    return {};
}

std::string checkAgainstLlvm(const std::string& assembly, std::span<const uint8_t> codeObject,
                             Target target) {
    return checkAgainstLlvm(std::array{Compiled{assembly, {codeObject.begin(), codeObject.end()}, target}});
}

} // namespace roller::test
