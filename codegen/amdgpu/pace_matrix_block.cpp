// Each other step is given a slot: the number of matrix instructions that go before it. Dependences bound the
// slot from both sides. Plot slot against the work done so far, and the most even pace between those bounds
// is a taut string: a straight line, pinned wherever it would cross one.
#include "codegen/amdgpu/schedule.hpp"

#include "lib/integers.hpp"

#include <algorithm>
#include <cmath>

namespace roller::codegen::amdgpu {
namespace {

using isa::Unit;

/// Cycles from an instruction to a use of its result, with some to spare for LDS.
int latencyOf(const Step& step) {
    return step.unit == Unit::Vmem ? 1000 : step.unit == Unit::Lds ? 192 : step.unit == Unit::Valu ? 12 : 0;
}

/// How much room to leave before a step, relative to the others. Before a barrier, LDS must drain.
double workOf(const Step& step) {
    switch (step.unit) {
    case Unit::Lds: return step.isLoad ? 4 : 6;
    case Unit::Vmem: return 3;
    case Unit::Control: return 14;
    default: return step.count;
    }
}

struct Point {
    int step = -1;
    double work = 0;
    int earliest = 0, latest = 0;
    double slot = 0;
};

/// The slots of `points.front()` and `points.back()` are fixed.
void pullTaut(std::span<Point> all) {
    for (std::vector<std::span<Point>> stretches{all}; !stretches.empty();) {
        const std::span<Point> points = stretches.back();
        stretches.pop_back();
        const Point &first = points.front(), &last = points.back();
        size_t pin = 0;
        double worst = 1e-9;
        for (size_t at = 1; at + 1 < points.size(); ++at) {
            Point& point = points[at];
            point.slot =
                std::lerp(first.slot, last.slot, (point.work - first.work) / (last.work - first.work));
            if (const double excess = std::max(point.earliest - point.slot, point.slot - point.latest);
                excess > worst)
                std::tie(pin, worst) = std::pair(at, excess);
        }
        if (pin == 0)
            continue;
        points[pin].slot = std::clamp<double>(points[pin].slot, points[pin].earliest, points[pin].latest);
        stretches.insert(stretches.end(), {points.first(pin + 1), points.subspan(pin)});
    }
}

} // namespace

void paceMatrixBlock(const Function& function, Block& block, Target target) {
    const Dependences steps(function, block);
    std::vector<int> multiplies, position(steps.size());
    std::vector<Point> points(1);
    for (int step = 0; step < steps.size(); ++step) {
        const bool isMatrix = steps[step].unit == Unit::Mfma;
        position[step] = static_cast<int>(isMatrix ? multiplies.size() : points.size());
        if (isMatrix)
            multiplies.push_back(step);
        else
            points.push_back({step, points.back().work + workOf(steps[step])});
    }
    const int count = static_cast<int>(multiplies.size());
    const int cycles = 4 * static_cast<int>(isa::passesOf(block.code[steps[multiplies[0]].first], target));
    const bool endsInBranch = steps[steps.size() - 1].unit == Unit::Control && block.target >= 0;
    if (!endsInBranch)
        points.push_back({-1, points.back().work + 1});
    for (Point& point : points)
        point.latest = count;

    // A result should come well before its use, but must come after what it needs.
    std::vector<int> wished(points.size(), count);
    for (int step = 0; step < steps.size(); ++step)
        for (const Dependence& edge : steps.before(step)) {
            const bool isMatrix = steps[step].unit == Unit::Mfma;
            if (isMatrix == (steps[edge.step].unit == Unit::Mfma))
                continue;
            if (!isMatrix) {
                Point& point = points[position[step]];
                point.earliest = std::max(point.earliest, position[edge.step] + 1);
                continue;
            }
            const int at = position[edge.step],
                      lead = edge.isRead ? ceilDiv(latencyOf(steps[edge.step]), cycles) : 0;
            wished[at] = std::min(wished[at], position[step] - lead);
        }
    // What a loop loads for its next step is wanted when that step first multiplies it.
    std::vector<int> firstUses(function.pieceCount, INT32_MAX / 2);
    for (int step = 0; step < steps.size(); ++step) {
        const MachineInstruction& instruction = block.code[steps[step].first];
        if (steps[step].unit == Unit::Mfma)
            forEachPieceRead(function, instruction, [&](int piece) {
                firstUses[piece] = std::min(firstUses[piece], position[step]);
            });
        else if (instruction.isLoad())
            forEachPieceWritten(function, instruction, [&](int piece) {
                int& wish = wished[position[step]];
                wish = std::min(wish, count + firstUses[piece] - ceilDiv(latencyOf(steps[step]), cycles));
            });
    }
    for (size_t at = 1; at < points.size(); ++at)
        points[at].earliest = std::max(points[at].earliest, points[at - 1].earliest);
    for (size_t at = points.size() - 1; at-- > 0;)
        points[at].latest = std::min(points[at + 1].latest, std::max(points[at].earliest, wished[at]));
    points.back().slot = count;
    pullTaut(points);

    std::vector<int> order;
    int issued = 0;
    for (const Point& point : points) {
        for (const int slot =
                 std::clamp(static_cast<int>(std::lround(point.slot)), point.earliest, point.latest);
             issued < slot;)
            order.push_back(multiplies[issued++]);
        if (point.step >= 0)
            order.push_back(point.step);
    }
    steps.reorder(block, order);
}

} // namespace roller::codegen::amdgpu
