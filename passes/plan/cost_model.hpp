// A closed formula for the time of a plan for one product. It builds nothing, so thousands of plans can be
// compared in a fraction of a millisecond.
#pragma once

#include "lib/targets/description.hpp"

#include <roller/parameters.hpp>

namespace roller::passes {

/// One side of a product, for each of its elements.
struct FactorCost {
    double count = 0;      ///< of such operands, since products with one loop may share one side
    double storedBits = 0; ///< in memory
    double usedBits = 0;   ///< as the matrix instruction takes it
    double scaleBits = 0;
    double arithmetic = 0;      ///< operations between memory and the matrix instruction
    bool isAcrossDepth = false; ///< memory is contiguous along its rows or columns
};

struct ProductJob {
    const TargetDescription* target = nullptr;
    const MatrixInstruction* instruction = nullptr;
    double computeUnits = 1;
    std::array<int64_t, 3> extents{}; ///< m, n and k
    double batches = 1, products = 1;
    std::array<FactorCost, 2> factors{};
    // For each element of the sum.
    double outputBits = 0, outputArithmetic = 0;
    size_t outputSide = 1; ///< 0 if the output is contiguous along m, and 1 if along n
};

struct ProductPlan {
    std::array<int, 3> tile{};
    int waves = 1;
    std::array<MemoryType, 2> memories{MemoryType::LDS, MemoryType::LDS};
    Split split = Split::None;
    int parts = 1;
};

/// The costs of one tile, which serve for every way to split it.
class TileCost {
public:
    /// The plan's split is not used.
    TileCost(const ProductJob& job, const ProductPlan& plan);

    /// How many workgroups a compute unit holds; 0 if the tile does not fit.
    int resident() const { return static_cast<int>(resident_); }
    double tiles() const { return tiles_; }
    double steps() const { return steps_; }

    /// Of all the plan's launches.
    double cycles(Split split, int parts) const;

private:
    void measureStep(const ProductPlan& plan);
    double launch(double workgroups, double steps, bool isPartial) const;
    double round(double running, double steps, bool isPartial) const;
    double finalSums(double tiles, double parts) const;

    const ProductJob& job_;
    double resident_ = 0, tiles_ = 0, steps_ = 0, waves_ = 0;
    double area_ = 0, inside_ = 0; ///< a tile's elements, and on average those within the tensor
    double sums_ = 0;              ///< registers of a lane

    double stores_ = 0;     ///< instructions of all waves
    double raggedWork_ = 0; ///< one wave's cycles for a first step that is only partly inside

    // In one step. The first three are one wave's cycles, and the next two one workgroup's.
    double matrix_ = 0, vector_ = 0, issue_ = 0, lds_ = 0, addresses_ = 0;
    double loads_ = 0, loadedBytes_ = 0,
           newBytes_ = 0; ///< `newBytes_` is its share of what comes from memory
};

} // namespace roller::passes
