// A closed formula for the time of a plan for one product. It builds nothing, so thousands of plans can be
// compared in a fraction of a millisecond.
#pragma once

#include "passes/fragments.hpp"

#include <roller/parameters.hpp>

namespace roller::passes {

/// One side of a product, for each of its elements.
struct FactorCost {
    double count = 0;      ///< of such operands, since products with one loop may share one side
    double storedBits = 0; ///< in memory
    double usedBits = 0;   ///< as the matrix instruction takes it
    double scaleBits = 0;
    double arithmetic = 0;      ///< operations between memory and the matrix instruction
    bool isAlongDepth = false;  ///< memory is contiguous along the depth
    bool isAcrossDepth = false; ///< memory is contiguous along its rows or columns
    bool isScattered = false;   ///< each element takes a load of its own
};

struct ProductJob {
    const TargetDescription* target = nullptr;
    double computeUnits = 1;
    std::array<int64_t, 3> extents{}; ///< m, n and k
    double batches = 1, products = 1;
    std::array<FactorCost, 2> factors{};
    // For each element of the sum.
    double outputs = 0; ///< tensors that are read or written
    double outputBits = 0, outputArithmetic = 0;
    size_t outputSide = 1; ///< 0 if the output is contiguous along m, and 1 if along n
};

struct ProductPlan {
    std::array<int, 3> tile{};
    const MatrixInstruction* instruction = nullptr;
    int waves = 1;
    std::array<MemoryType, 2> memories{MemoryType::LDS, MemoryType::LDS};
    int pipelineDepth = 3;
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
    struct Operand;
    struct Demands;

    double fragmentsTogether(size_t side, double most) const;
    void addFetch(const Operand& operand);
    void addTripThroughLds(const Operand& operand);
    void measureAlone();
    void measureEnd();
    void findResident();

    bool isMixed() const {
        return (plan_.memories[0] == MemoryType::VGPR) != (plan_.memories[1] == MemoryType::VGPR);
    }
    Demands demandsOf(double running) const;
    double step(const Demands& demands) const;
    double launch(double workgroups, double steps, bool isPartial) const;
    double round(double running, double steps, bool isPartial) const;
    double finalSums(double tiles, double parts) const;

    const ProductJob& job_;
    const TargetDescription& target_;
    ProductPlan plan_;
    WaveGrid grid_;
    double resident_ = 0, tiles_ = 0, steps_ = 0, waves_ = 0;
    double area_ = 0, inside_ = 0;    ///< a tile's elements, and on average those within the tensor
    double sums_ = 0, registers_ = 0; ///< of a lane; the second are all its others
    double ldsBytes_ = 0;
    bool isDeep_ = false; ///< some of a step's LDS loads are made in the step before

    std::array<double, 2> storedLines_{}; ///< that all the stores touch, of whole sums and of partial ones
    double waveSums_ = 0;                 ///< cycles to add the sums of waves that share the depth
    double raggedWork_ = 0;               ///< one wave's cycles for a first step that is only partly inside

    // In one step. The first five are one wave's cycles, and the rest are one workgroup's.
    double matrix_ = 0, matrixIssue_ = 0, vector_ = 0, issue_ = 0, fixed_ = 0;
    double ldsReads_ = 0, ldsWrites_ = 0, addresses_ = 0;
    double loads_ = 0, loadedBytes_ = 0;
    double newBytes_ = 0;      ///< its share of what comes from memory
    double idleAddresses_ = 0; ///< of the fetches past the last step
    double alone_ = 0;         ///< with the compute unit to itself, and no wait for memory
    double unhidden_ = 0;      ///< the share of its loads' transfer that adds to their latency
    double gap_ = 0;           ///< in which it issues no load
    double refill_ = 0;        ///< from a load's arrival until its registers are loaded again
};

} // namespace roller::passes
