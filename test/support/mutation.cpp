// Mutants are made by patching the bytes of the file, so they keep everything else of the original.
#include "support/mutation.hpp"

#include "isa/decode.hpp"
#include "isa/encode.hpp"
#include "isa/launch.hpp"
#include "isa/operands.hpp"
#include "isa/print.hpp"
#include "lib/fail.hpp"
#include "support/simulation.hpp"

#include <elf.h>

namespace roller::test {
namespace {

using isa::Opcode;

template <class T>
T readAt(std::span<const uint8_t> bytes, uint64_t offset) {
    T value;
    std::memcpy(&value, &bytes[offset], sizeof value);
    return value;
}

uint64_t fileOffsetOf(std::span<const uint8_t> file, uint64_t address) {
    const auto header = readAt<Elf64_Ehdr>(file, 0);
    for (size_t index = 0; index < header.e_phnum; ++index) {
        const auto segment = readAt<Elf64_Phdr>(file, header.e_phoff + index * header.e_phentsize);
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return segment.p_offset + address - segment.p_vaddr;
    }
    fail<CodeObjectError>("no segment holds address {:#x}", address);
}

std::vector<std::optional<isa::Instruction>> weakerForms(isa::Instruction instruction) {
    int32_t& immediate = instruction.modifiers.offset;
    if (instruction.opcode == Opcode::s_barrier)
        return {isa::Instruction{.opcode = Opcode::s_nop}};
    if (instruction.opcode == Opcode::s_nop)
        return {immediate-- == 0 ? std::nullopt : std::optional(instruction)};
    std::vector<std::optional<isa::Instruction>> forms;
    const isa::WaitCounts counts = isa::waitCounts(immediate), none;
    for (const auto counter : {&isa::WaitCounts::vm, &isa::WaitCounts::lgkm}) {
        isa::WaitCounts weaker = counts;
        if (instruction.opcode == Opcode::s_waitcnt && weaker.*counter != none.*counter) {
            ++(weaker.*counter);
            immediate = isa::waitImmediate(weaker);
            forms.emplace_back(instruction);
        }
    }
    return forms;
}

class Patcher {
public:
    Patcher(std::span<const uint8_t> file, const isa::CodeObject& object, const isa::KernelInfo& kernel)
        : code(isa::decodeAll(object.code(kernel), object.target, kernel.entry)), file_(file),
          target_(object.target), fileShift_(fileOffsetOf(file, kernel.entry) - kernel.entry) {}

    std::vector<uint8_t> replace(uint64_t address, const isa::Instruction& instruction) const {
        std::vector<uint8_t> bytes(file_.begin(), file_.end());
        write(bytes, address, instruction);
        return bytes;
    }

    /// Any instruction counts as a wait state, so the last one has to go, and the code after it moves up.
    std::vector<uint8_t> remove(uint64_t address) const {
        std::vector<uint8_t> bytes(file_.begin(), file_.end());
        for (size_t index = 0; index < code.size(); ++index) {
            isa::Instruction instruction = code[index].instruction;
            const int moved = code[index].address > address ? 1 : 0;
            if (isa::info(instruction.opcode).has(isa::Branch))
                instruction.modifiers.offset += moved - (code[index].branchTarget() > address ? 1 : 0);
            else if (index != 0 && code[index - 1].instruction.opcode == Opcode::s_getpc_b64 &&
                     code[index].size == 8)
                instruction.src[1].value += 4 * moved; // the distance to a constant or function
            if (instruction != code[index].instruction)
                write(bytes, code[index].address, instruction);
        }
        uint8_t* const removed = &bytes[address + fileShift_];
        std::rotate(removed, removed + 4, removed + (code.back().next() - address));
        return bytes;
    }

    const std::vector<isa::DecodedInstruction> code;

private:
    void write(std::vector<uint8_t>& bytes, uint64_t address, const isa::Instruction& instruction) const {
        const std::vector<uint32_t> words = isa::encode({&instruction, 1}, target_);
        std::memcpy(&bytes[address + fileShift_], words.data(), words.size() * sizeof words[0]);
    }

    std::span<const uint8_t> file_;
    Target target_;
    uint64_t fileShift_;
};

} // namespace

std::vector<Mutant> mutantsOf(std::span<const uint8_t> codeObject, const std::string& kernel) {
    const isa::CodeObject object = isa::readCodeObject(codeObject);
    const isa::KernelInfo& info = isa::kernelNamed(object.kernels, kernel);
    const Patcher patcher(codeObject, object, info);
    std::vector<Mutant> mutants;
    for (const isa::DecodedInstruction& decoded : patcher.code) {
        if (decoded.address < info.entry + (info.descriptor.preloadDwords != 0 ? 256 : 0))
            continue; // the prologue for older firmware, which the simulator does not run
        for (const auto& form : weakerForms(decoded.instruction))
            mutants.push_back(
                {decoded.address, isa::toString(decoded.instruction, object.target),
                 form ? isa::toString(*form, object.target) : "",
                 form ? patcher.replace(decoded.address, *form) : patcher.remove(decoded.address)});
    }
    return mutants;
}

int MutationReport::caught() const {
    int count = wrongResults;
    for (const auto& [kind, mutants] : faults)
        count += mutants;
    return count;
}

MutationReport mutationTest(Simulator& simulator, std::span<const uint8_t> codeObject,
                            const std::string& kernel, const std::function<bool(Module&)>& run) {
    if (!run(*load(simulator, codeObject)))
        fail<std::runtime_error>("kernel {} gives a wrong result before it is mutated", kernel);
    MutationReport report;
    for (const Mutant& mutant : mutantsOf(codeObject, kernel)) {
        try {
            if (run(*load(simulator, mutant.codeObject)))
                report.survivors.push_back(fmt::format("{:#x} {} -> {}", mutant.address, mutant.before,
                                                       mutant.after.empty() ? "nothing" : mutant.after));
            else
                ++report.wrongResults;
        } catch (const SimulatorFault& fault) {
            ++report.faults[fault.fault().kind];
        }
    }
    return report;
}

} // namespace roller::test
