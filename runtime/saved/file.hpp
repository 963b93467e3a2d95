// A saved kernel: one code object, with a note that says how to check arguments and launch on them.
// docs/saved-kernels.md defines the format. Every later release must go on reading each version of it, so the
// note holds no operation of the Command and no number from an enum: only arguments, and formulas of them.
#pragma once

#include "runtime/saved/conditions.hpp"

namespace roller::saved {

inline constexpr std::string_view noteOwner = "roller";
inline constexpr uint32_t noteType = 1, formatVersion = 1;
inline constexpr size_t maxVariants = 256;

/// A variant and the checked arguments that it was made for; the general one has none.
struct Example {
    std::shared_ptr<const Variant> variant;
    std::span<const int64_t> slots;
};

/// The general variant comes last.
std::vector<std::byte> write(std::span<const Example> examples);

struct SavedVariant {
    Variant variant; ///< only what a launch reads
    std::string name, plan;
    std::vector<int64_t> madeFor; ///< the values of `layoutSlotsOf`, or nothing
    Conditions assumptions;
};

struct File {
    /// Its Command has the original's arguments under their tags, and reads and writes the same ones. So the
    /// usual checks of layouts, pointers and overlap apply.
    std::shared_ptr<const Recipe> recipe;
    Conditions requirements;
    std::vector<SavedVariant> variants; ///< at least one
};

/// Nothing in the bytes is trusted. Throws as isa::readCodeObject does.
File read(std::span<const std::byte> bytes);

/// The slots of all sizes and strides.
std::vector<int> layoutSlotsOf(const Command& command);

} // namespace roller::saved
