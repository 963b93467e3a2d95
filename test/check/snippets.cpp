#include "snippets.hpp"

#include "isa/code_object.hpp"
#include "isa/decode.hpp"
#include "support/llvm.hpp"

#include <algorithm>
#include <utility>

namespace roller::test {

std::vector<uint8_t> assembleSnippets(const std::vector<std::string>& snippets, Target target) {
    constexpr isa::Instruction separator{.opcode = isa::Opcode::s_sleep, .modifiers = {.offset = 77}};
    std::string text;
    for (const std::string& snippet : snippets)
        text += snippet + ";s_endpgm;s_sleep 77;";
    std::ranges::replace(text, ';', '\n');

    std::vector<isa::Kernel> kernels;
    std::vector<isa::Instruction> code;
    for (const isa::DecodedInstruction& decoded :
         isa::decodeAll(assembleInstructions(text, target), target)) {
        if (decoded.instruction != separator)
            code.push_back(decoded.instruction);
        else
            kernels.push_back({.name = std::to_string(kernels.size()),
                               .code = std::exchange(code, {}),
                               .vgprCount = 256,
                               .agprCount = 256,
                               .sgprCount = 102,
                               .ldsBytes = 4096});
    }
    return isa::writeCodeObject(kernels, target);
}

std::vector<std::vector<Finding>> checkSnippets(const std::vector<std::string>& snippets, Target target) {
    std::vector<std::vector<Finding>> findings(snippets.size());
    for (const Finding& finding : check(assembleSnippets(snippets, target)).findings)
        findings.at(std::stoul(finding.kernel)).push_back(finding);
    return findings;
}

CheckReport check(std::span<const uint8_t> codeObject) {
    return checkCodeObject(std::as_bytes(codeObject));
}

std::string describe(const std::vector<Finding>& findings) {
    std::string text;
    for (const Finding& finding : findings)
        text += toString(finding) + '\n';
    return text;
}

} // namespace roller::test
