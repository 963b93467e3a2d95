// AMDGPU code objects: writing ours (version 5), printing them as assembly, and reading anyone's (4 to 6).
#pragma once

#include "isa/descriptor.hpp"
#include "isa/instruction.hpp"

#include <span>
#include <string>
#include <vector>

namespace roller::isa {

struct KernelArgument {
    static constexpr std::string_view byValue = "by_value", globalBuffer = "global_buffer";

    std::string name;
    uint32_t offset = 0, size = 0;
    std::string kind{byValue}; ///< `.value_kind`; those that the runtime fills in start with `hidden_`

    bool isHidden() const { return kind.starts_with("hidden_"); }
    bool operator==(const KernelArgument&) const = default;
};

/// Printed above an instruction. Any bytes; each line becomes a comment.
struct Comment {
    uint32_t instruction = 0;
    std::string text;
};

/// A finished kernel. On entry s[0:1] holds the arguments' address, the enabled workgroup ids follow it, and
/// v0 packs the work-item ids.
struct Kernel {
    std::string name;
    std::vector<Instruction> code; ///< with branch offsets resolved
    std::vector<Comment> comments; ///< in order of instruction
    std::vector<KernelArgument> arguments;

    uint32_t vgprCount = 1, agprCount = 0;
    uint32_t sgprCount = 0; ///< highest numbered SGPR plus one; the writer adds vcc and the reserved ones
    uint32_t ldsBytes = 0;
    std::array<uint32_t, 3> workgroupSize{64, 1, 1};

    bool kernargPointer = true;
    std::array<bool, 3> workgroupIds{true, false, false};
    uint32_t workitemIds = 1; ///< 1 for x, 2 for x and y, 3 for all
    FloatMode floatMode;
};

struct Note {
    std::string owner;
    uint32_t type = 0;
    std::vector<uint8_t> bytes;

    bool operator==(const Note&) const = default;
};

/// The same input gives the same bytes. Throws ParameterError for a name that is empty, repeated or holds a
/// zero byte, and InternalError for a kernel that the target cannot run or that exceeds its own counts.
std::vector<uint8_t> writeCodeObject(std::span<const Kernel> kernels, Target target,
                                     std::span<const Note> notes = {});

/// A `.s` file that assembles to the same instructions, descriptors and metadata.
std::string printAssembly(std::span<const Kernel> kernels, Target target);

/// A kernel as the metadata, the symbol table and the descriptor describe it.
struct KernelInfo {
    std::string name;
    std::vector<KernelArgument> arguments; ///< hidden ones included

    // From the metadata, which is what HIP goes by.
    uint32_t kernargBytes = 0, kernargAlignment = 0, ldsBytes = 0, scratchBytes = 0;
    uint32_t sgprCount = 0, vgprCount = 0, agprCount = 0; ///< `vgprCount` includes the AGPRs
    uint32_t maxWorkgroupSize = 0;
    std::optional<std::array<uint32_t, 3>> requiredWorkgroupSize;
    bool usesDynamicStack = false;

    Descriptor descriptor;
    uint64_t descriptorAddress = 0;
    uint64_t entry = 0;     ///< of the first instruction
    uint64_t codeBytes = 0; ///< the function symbol's size, or without one, the rest of the segment

    /// Firmware that preloads arguments skips the 256 bytes of prologue that would otherwise load them.
    uint64_t entryAfterPreload() const { return entry + (descriptor.preloadDwords != 0 ? 256 : 0); }
};

struct Segment {
    uint64_t address = 0, size = 0;
    bool writable = false, executable = false;
};

/// Addresses are offsets into `image`.
struct CodeObject {
    Target target{};
    uint32_t version = 0;
    bool xnackPossible = true, sramEccPossible = true; ///< false only where the object rules the mode out
    std::vector<KernelInfo> kernels;
    std::vector<uint64_t> functions; ///< where each function that is not a kernel starts
    std::vector<Note> notes;         ///< all but the metadata
    std::vector<Segment> segments;
    std::vector<uint8_t> image; ///< the segments as loaded at address 0

    /// Eight bytes of the image to set to its load address plus `value`.
    struct Relocation {
        uint64_t address = 0, value = 0;
    };
    std::vector<Relocation> relocations;

    // Null if there is none.
    const KernelInfo* find(std::string_view name) const;
    const Segment* segmentAt(uint64_t address) const;

    std::span<const uint8_t> code(const KernelInfo& kernel) const {
        return std::span(image).subspan(kernel.entry, kernel.codeBytes);
    }
};

/// The largest image that the reader loads.
inline constexpr uint64_t maxImageBytes = uint64_t{256} << 20;

/// Throws CodeObjectError for truncated or corrupt input, TargetError for another GPU's, LimitError past
/// `maxImageBytes`. Addresses and sizes in the result lie within its image.
CodeObject readCodeObject(std::span<const uint8_t> bytes);

} // namespace roller::isa
