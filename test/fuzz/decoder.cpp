// Whatever decodes must print, and must encode to something that decodes to the same instruction.
#include "isa/decode.hpp"
#include "isa/encode.hpp"
#include "isa/print.hpp"

#include <roller/error.hpp>

#include <cstdlib>

using namespace roller;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    if (size == 0)
        return 0;
    const Target target = allTargets[data[0] % allTargets.size()];
    isa::Instruction instruction;
    try {
        instruction = isa::decode({data + 1, size - 1}, target).instruction;
    } catch (const CodeObjectError&) {
        return 0;
    }
    std::vector<uint32_t> words;
    isa::encode(instruction, target, words);
    const isa::DecodedInstruction again =
        isa::decode({reinterpret_cast<const uint8_t*>(words.data()), 4 * words.size()}, target);
    if (toString(again.instruction, target) != toString(instruction, target) ||
        again.size != isa::sizeOf(instruction))
        std::abort();
    return 0;
}
