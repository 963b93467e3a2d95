// What the cost model can tell a search for better plans.
#pragma once

#include <roller/parameters.hpp>

#include <span>

namespace roller::ir {
struct Kernel;
}

namespace roller::passes {

/// The rows and columns of a product's tile that are worth trying.
inline constexpr std::array productTileSizes{16, 32, 48, 64, 96, 128, 160, 192, 224, 256};

/// Of the product that `setTile` applies to. Everything is empty if the kernel has none.
struct ProductSurvey {
    std::array<int64_t, 3> extents{};
    int operandBits = 0;
    std::vector<std::array<int, 3>> instructions;
    /// The user's parameters with each promising tile and its waves and paths, the most promising first.
    std::vector<CommandParameters> seeds;
};

ProductSurvey surveyProduct(ir::Kernel& kernel, const CommandParameters& parameters,
                            std::span<const int64_t> slots, int computeUnits);

} // namespace roller::passes
