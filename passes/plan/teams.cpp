// The multiplies run by themselves, so a step of a compute unit takes as long as the slowest of: the matrix
// pipe, LDS, L2, memory, and the trip of a load divided by the steps that it runs ahead. Every tile, number
// of teams and split is tried.
#include "passes/plan/teams.hpp"

#include "lib/integers.hpp"
#include "passes/editing.hpp"
#include "passes/operands_in_lds.hpp"

#include <algorithm>
#include <cmath>

namespace roller::passes {
namespace {

using namespace ir;

constexpr int lineBits = 1024, fewestPlaces = 3, mostPlaces = 8;
constexpr double unhidden = 0.1; ///< the share of a compute unit's own work that nothing overlaps
constexpr double otherRegisters = 48, stagingRegisters = 36, launchCycles = 4000, stepCycles = 60,
                 endCycles = 2500;

struct Candidate {
    const MatrixInstruction* instruction = nullptr;
    std::array<int, 3> sizes{}; ///< along the instruction's rows, columns and depth
    int teams = 1;
    int directOperands = 0; ///< how many of the two can go straight to LDS
    int places = 0, parts = 1;
    double cycles = INFINITY;
};

class TeamPlanner {
public:
    TeamPlanner(const ProductJob& job, const Plan& plan) : job_(job), target_(*job.target), plan_(plan) {}

    const Candidate& best() const { return best_; }

    void consider(Candidate plan) {
        const MatrixInstruction& instruction = *plan.instruction;
        const auto [rows, columns, depth] = plan.sizes;
        if (rows % instruction.rows != 0 || columns % instruction.columns != 0 ||
            depth % instruction.depths != 0)
            return;
        const WaveGrid grid = waveGridOf(instruction, {{0, 1, 2}, plan.sizes, plan.teams});
        const double sums =
            job_.products * rows * columns / (plan.teams * instruction.waves * target_.waveSize);
        const double registers = sums + otherRegisters + (2 - plan.directOperands) * stagingRegisters;
        const int byRegisters = static_cast<int>(target_.vectorRegisters / registers) / plan.teams;
        if (grid.rows * grid.columns < plan.teams || registers > target_.registersInLane)
            return;

        const double bytes =
            (factor(0).count * rows + factor(1).count * columns) * depth * bitsOf(instruction.aType) / 8;
        for (int resident = 1; resident <= std::min(byRegisters, 4); ++resident) {
            // Each workgroup loses a kilobyte, and another to alignment.
            const int room = (target_.ldsBytes + 1024) / resident - 2048;
            // Loads into registers cannot run further ahead, and they pass through what LDS leaves of the
            // cache.
            plan.places =
                std::min(plan.directOperands > 0 ? mostPlaces : fewestPlaces, static_cast<int>(room / bytes));
            if (plan.places >= fewestPlaces)
                chooseSplit(plan, resident, bytes);
        }
    }

private:
    size_t sideOf(size_t axis) const { return axis == 0 ? job_.outputSide : 1 - job_.outputSide; }
    const FactorCost& factor(size_t axis) const { return job_.factors[sideOf(axis)]; }
    double tilesAlong(const Candidate& plan, size_t axis) const {
        return static_cast<double>(
            ceilDiv<int64_t>(job_.extents[axis < 2 ? sideOf(axis) : 2], plan.sizes[axis]));
    }

    void chooseSplit(Candidate plan, int resident, double bytes) {
        const bool isGiven = plan_.split == Split::SplitK || plan_.split == Split::StreamK;
        for (int parts : {1, 2, 3, 4, 6, 8, 12, 16, 24, 32}) {
            plan.parts = isGiven ? std::max(2, plan_.splitParts) : plan_.split == Split::None ? 1 : parts;
            plan.cycles = cyclesOf(plan, resident, bytes);
            if (plan.cycles < best_.cycles)
                best_ = plan;
        }
    }

    double cyclesOf(const Candidate& plan, int resident, double bytes) const {
        const MatrixInstruction& instruction = *plan.instruction;
        const double area = job_.products * plan.sizes[0] * plan.sizes[1];
        const double count =
            area * plan.sizes[2] / instruction.rows / instruction.columns / instruction.depths;
        const double read = count * (instruction.rows + instruction.columns) * instruction.depths *
                            bitsOf(instruction.aType) / 8;
        double loaded = 0, fresh = 0;
        for (size_t axis : {0, 1}) {
            const double own = factor(axis).count * static_cast<double>(job_.extents[sideOf(axis)]) /
                               tilesAlong(plan, axis) * plan.sizes[2] * factor(axis).storedBits / 8;
            loaded += own;
            fresh += own / tilesAlong(plan, 1 - axis);
        }
        const double own =
            stepCycles + std::max({count * instruction.cycles, (read + bytes) / target_.ldsBytesPerCycle,
                                   loaded / target_.cacheBytesPerCycle});
        const double workgroups = job_.batches * tilesAlong(plan, 0) * tilesAlong(plan, 1) * plan.parts;
        const double steps = std::ceil(tilesAlong(plan, 2) / plan.parts);
        const double outputBytes =
            area * (plan.parts > 1 ? bitsOf(instruction.sumType) : job_.outputBits) / 8;
        const auto round = [&](double running) {
            const double together = std::ceil(running / job_.computeUnits);
            const double step = std::max({together * own, running * fresh / target_.memoryBytesPerCycle,
                                          2.0 * target_.memoryLatency / (plan.places - 1.5)}) +
                                unhidden * together * own;
            return running > 0
                       ? steps * step + endCycles + running * outputBytes / target_.memoryBytesPerCycle
                       : 0;
        };
        const double slots = resident * job_.computeUnits;
        const double finalSums = launchCycles + workgroups * outputBytes / target_.memoryBytesPerCycle;
        return std::floor(workgroups / slots) * round(slots) + round(std::fmod(workgroups, slots)) +
               (plan.parts > 1 ? finalSums : 0);
    }

    const ProductJob& job_;
    const TargetDescription& target_;
    const Plan& plan_;
    Candidate best_;
};

bool mayGoDirectly(Kernel& kernel, const Operation& operand, const MatrixInstruction& instruction) {
    return operand.kind == Kind::Load && operand.type == instruction.aType && hasAlignedRows(kernel, operand);
}

std::vector<const MatrixInstruction*> teamInstructionsFor(const Kernel& kernel, const Plan& plan,
                                                          const Operation& contract, bool isTransposed) {
    std::vector<const MatrixInstruction*> found = instructionsFor(kernel, plan, contract, isTransposed);
    std::erase_if(found, [](const MatrixInstruction* instruction) { return !instruction->readsLds; });
    return found;
}

bool suitsTeams(const OperandPath& path) {
    return path.memory != MemoryType::VGPR && path.skew != LdsSkew::Padding;
}

} // namespace

bool tileForTeams(Kernel& kernel, const Operation& contract, ProductJob job, int evenDepth, Plan& plan) {
    const Product& product = kernel.products[contract.product];
    job.outputSide = rowAxisOf(kernel, product) == product.m ? 0 : 1;
    const auto instructions = teamInstructionsFor(kernel, plan, contract, job.outputSide == 1);
    const auto isAlike = [&](int id) {
        const Operation& other = kernel.control[id];
        const Product& own = kernel.products[other.product];
        return own.k == product.k && own.m == product.m &&
               teamInstructionsFor(kernel, plan, other, job.outputSide == 1) == instructions;
    };
    if (instructions.empty() || kernel.stepAxes() != 0 ||
        !std::ranges::all_of(kernel.control.operations(Kind::Contract), isAlike) ||
        !std::ranges::all_of(plan.operandPaths[contract.product], suitsTeams))
        return false;
    const std::array axes{product.outerAxisOf(job.outputSide), product.outerAxisOf(1 - job.outputSide),
                          product.k};
    const auto unlessGiven = [](int given, const std::vector<int>& choices) {
        return given != 0 ? std::vector{given} : choices;
    };

    TeamPlanner planner(job, plan);
    for (const MatrixInstruction* instruction : instructions) {
        const int team = instruction->waves * kernel.target->waveSize,
                  line = lineBits / bitsOf(instruction->aType);
        if (plan.threads % team != 0 ||
            plan.matrixInstruction.value_or(shapeOf(instruction)) != shapeOf(instruction))
            continue;
        const auto direct = static_cast<int>(std::ranges::count_if(contract.operands, [&](int id) {
            return mayGoDirectly(kernel, kernel.control[id], *instruction);
        }));
        for (int rows : unlessGiven(plan.tile[axes[0]], {instruction->rows}))
            for (int columns : unlessGiven(plan.tile[axes[1]], {128, 64, 256}))
                for (int depth : unlessGiven(plan.tile[axes[2]], {std::clamp(evenDepth, line / 2, line),
                                                                  std::clamp(evenDepth, line / 2, 2 * line)}))
                    for (int teams : unlessGiven(plan.threads / team, {2, 1}))
                        if (rows % kernel.axes[axes[0]].granule == 0 &&
                            columns % kernel.axes[axes[1]].granule == 0)
                            planner.consider({instruction, {rows, columns, depth}, teams, direct});
    }
    const Candidate& best = planner.best();
    if (best.instruction == nullptr)
        return false;

    for (size_t at = 0; at < axes.size(); ++at)
        plan.tile[axes[at]] = best.sizes[at];
    plan.threads = best.teams * best.instruction->waves * kernel.target->waveSize;
    plan.matrixInstruction = shapeOf(best.instruction);
    if (plan.pipelineDepth == 0)
        plan.pipelineDepth = best.places;
    if (plan.split == Split::Automatic) {
        plan.split = best.parts > 1 ? Split::SplitK : Split::None;
        plan.splitParts = best.parts;
    }
    return true;
}

void giveLoopToTeams(Kernel& kernel, const Job& job, const Plan& given, Plan& plan) {
    const TargetDescription& target = *kernel.target;
    const Product& last = std::ranges::max(kernel.products, {}, &Product::height);
    if (job.isGeneral || given.matrixInstruction)
        return;
    const MatrixInstruction* widest = nullptr;
    double registers = 0;
    int bytes = 0;
    for (int id : kernel.control.operations(Kind::Contract)) {
        const Operation& contract = kernel.control[id];
        const Product& product = kernel.products[contract.product];
        const int rows = plan.tile[product.n], depth = plan.tile[product.k];
        const auto instructions = teamInstructionsFor(kernel, plan, contract, true);
        const auto found = std::ranges::find_if(
            instructions, [&](const MatrixInstruction* row) { return rows % row->rows == 0; });
        if (found == instructions.end() || bitsOf((*found)->aType) != 16 || product.m != last.m ||
            rowAxisOf(kernel, product) != product.n || !kernel.axes[product.k].isHeld || rows == 0 ||
            depth % (*found)->depths != 0 ||
            given.operandPaths[contract.product] != std::array<OperandPath, 2>{})
            return;
        widest = widest == nullptr || (*found)->rows > widest->rows ? *found : widest;
        registers += (rows + depth / 2.0) * widest->columns / (widest->waves * target.waveSize);
        bytes += rows * depth * 2;
    }

    const int team = widest->waves * target.waveSize;
    const int teams = given.threads != 0        ? given.threads / team
                      : given.tile[last.m] != 0 ? given.tile[last.m] / widest->columns
                                                : 1;
    const int places = std::min(fewestPlaces, target.ldsBytes / 2 / bytes);
    const bool suitsGiven = teams > 0 && given.threads % team == 0 &&
                            (given.tile[last.m] == 0 || given.tile[last.m] == teams * widest->columns);
    if (!suitsGiven || places < 2 || 2 * job.extents[last.m] <= widest->columns ||
        registers + otherRegisters > std::min(target.registersInLane, target.vectorRegisters / teams))
        return;
    plan.tile[last.m] = teams * widest->columns;
    plan.threads = teams * team;
    plan.matrixInstruction = shapeOf(widest);
    plan.pipelineDepth = places;
    std::ranges::fill(plan.operandPaths,
                      std::array{OperandPath{MemoryType::VGPR}, OperandPath{MemoryType::DirectToLDS}});
}

} // namespace roller::passes
