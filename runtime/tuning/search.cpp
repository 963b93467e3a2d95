// The seeds take up to a third of the trials. Then comes a descent from the fastest plan, one kind of choice
// at a time, and again from each plan that is nearly as fast, until none is left or the budget is spent.
//
// A plan's request fixes its tile, waves and paths, and stays open wherever else the search has not chosen
// yet, so that roller's own choice of split, say, follows a change of tile.
#include "runtime/tuning/search.hpp"

#include <algorithm>
#include <chrono>
#include <set>

namespace roller::tuning {
namespace {

using Requests = std::vector<CommandParameters>;

/// A smaller gain than `faster` is within the noise of a timer or of the model.
constexpr double faster = 0.995, nearlyAsFast = 1.08;
constexpr int deepestBits = 2048 * 8, mostWaves = 16, mostParts = 64;

struct Point {
    CommandParameters request, chosen;
    double seconds = 0;
    bool isExpanded = false;
};

/// The requests that differ from a point in one kind of choice.
class Neighbours {
public:
    Neighbours(const SearchSpace& space, Point point) : space_(space), point_(std::move(point)) {
        point_.request.tile = point_.chosen.tile;
        point_.request.waves = point_.chosen.waves;
        if (space_.fixed.macroTiles.empty())
            point_.request.operandPaths = point_.chosen.operandPaths;
    }

    Requests splits() const {
        if (space_.fixed.splitParts || space_.instructions.empty())
            return {};
        const Split now = point_.chosen.split;
        const int parts = point_.chosen.splitParts.value_or(1);
        std::vector<std::pair<Split, std::optional<int>>> choices{
            {Split::None, {}}, {Split::SplitK, {}}, {Split::StreamK, {}}};
        for (int count : {2 * parts, parts / 2, parts + (parts + 3) / 4, parts - (parts + 3) / 4})
            if (count >= 2 && count <= mostParts && count * tile()[2] <= space_.extents[2])
                choices.emplace_back(now == Split::StreamK ? now : Split::SplitK, count);
        if (space_.fixed.split != Split::Automatic)
            std::erase_if(choices, [&](const auto& choice) { return choice.first != space_.fixed.split; });
        return each(choices,
                    [](auto& request, const auto& choice) { request.setSplit(choice.first, choice.second); });
    }

    Requests depths() const {
        if (!hasOpenTile())
            return {};
        std::vector<int> depths{tile()[2] / 2};
        if (tile()[2] < space_.extents[2] && 2 * tile()[2] * space_.operandBits <= deepestBits)
            depths.push_back(2 * tile()[2]);
        return each(depths, [](auto& request, int depth) { (*request.tile)[2] = depth; });
    }

    Requests waves() const {
        if (space_.fixed.waves || space_.fixed.workgroupSize)
            return {};
        const int now = point_.chosen.waves.value_or(4);
        std::vector counts{2 * now, now / 2};
        std::erase_if(counts, [](int count) { return count < 1 || count > mostWaves; });
        return each(counts, [](auto& request, int count) { request.setWaves(count); });
    }

    Requests rows() const { return sizes(0); }
    Requests columns() const { return sizes(1); }

    Requests memories() const {
        using enum MemoryType;
        const std::vector<std::array<MemoryType, 2>> pairs{
            {LDS, LDS}, {DirectToLDS, DirectToLDS}, {VGPR, VGPR}, {VGPR, Automatic}, {Automatic, VGPR}};
        return eachPath(pairs, [](OperandPath& path, size_t side, const auto& pair) { path = {pair[side]}; });
    }

    Requests arrangements() const {
        const std::vector<OperandPath> choices{
            {.order = LdsOrder::KMajor}, {.order = LdsOrder::TileMajor}, {.skew = LdsSkew::Padding}};
        return eachPath(choices, [&](OperandPath& path, size_t side, const OperandPath& choice) {
            if (const MemoryType memory = point_.chosen.operandPaths[side].memory; memory != MemoryType::VGPR)
                path = {memory, choice.order, choice.skew};
        });
    }

    Requests pipelines() const {
        if (space_.fixed.pipelineDepth || space_.instructions.empty())
            return {};
        const int now = point_.chosen.pipelineDepth.value_or(3);
        return each(now == 2 ? std::vector{3, 1} : std::vector{2},
                    [](auto& request, int depth) { request.setPipelineDepth(depth); });
    }

    Requests instructions() const {
        if (space_.fixed.matrixInstruction)
            return {};
        auto others = space_.instructions;
        if (point_.chosen.matrixInstruction)
            std::erase(others, *point_.chosen.matrixInstruction);
        return each(others, [](auto& request, const auto& shape) { request.setMatrixInstruction(shape); });
    }

private:
    std::array<int, 3> tile() const { return point_.chosen.tile.value_or(std::array{1, 1, 1}); }
    bool hasOpenTile() const {
        return point_.chosen.tile && !space_.fixed.tile && space_.fixed.macroTiles.empty();
    }

    template <class Choice, class Apply>
    Requests each(const std::vector<Choice>& choices, const Apply& apply) const {
        Requests requests;
        for (const Choice& choice : choices)
            apply(requests.emplace_back(point_.request), choice);
        return requests;
    }

    template <class Choice, class Apply>
    Requests eachPath(const std::vector<Choice>& choices, const Apply& apply) const {
        if (space_.instructions.empty())
            return {};
        return each(choices, [&](CommandParameters& request, const Choice& choice) {
            for (size_t side = 0; side < 2; ++side)
                if (space_.fixed.operandPaths[side] == OperandPath{})
                    apply(request.operandPaths[side], side, choice);
        });
    }

    /// The next size down, and the next one up unless this one covers the axis.
    Requests sizes(size_t axis) const {
        if (!hasOpenTile())
            return {};
        const auto& all = space_.tileSizes;
        const auto [first, last] = std::ranges::equal_range(all, tile()[axis]);
        std::vector<int> sizes;
        if (last != all.end() && tile()[axis] < space_.extents[axis])
            sizes.push_back(*last);
        if (first != all.begin())
            sizes.push_back(first[-1]);
        return each(sizes, [&](auto& request, int size) { (*request.tile)[axis] = size; });
    }

    const SearchSpace& space_;
    Point point_;
};

class Search {
public:
    Search(const SearchSpace& space, const Contestant& contestant, const TuningOptions& options)
        : space_(space), contestant_(contestant), options_(options),
          result_{.isModelled = contestant.isModelled} {}

    TuningResult run() {
        for (const CommandParameters& seed : space_.seeds)
            if (3 * std::ssize(result_.trials) < options_.maxTrials)
                attempt(seed);
        while (mayGoOn() && !points_.empty()) {
            const auto next = std::ranges::min_element(
                points_, {}, [](const Point& point) { return std::pair(point.isExpanded, point.seconds); });
            if (next->isExpanded || next->seconds > nearlyAsFast * result_.best().seconds)
                break;
            descendFrom(static_cast<size_t>(next - points_.begin()));
        }
        return result_;
    }

private:
    void descendFrom(size_t at) {
        points_[at].isExpanded = true;
        for (const auto kind : {&Neighbours::splits, &Neighbours::depths, &Neighbours::waves,
                                &Neighbours::memories, &Neighbours::pipelines, &Neighbours::rows,
                                &Neighbours::columns, &Neighbours::instructions, &Neighbours::arrangements})
            for (const CommandParameters& request : (Neighbours(space_, points_[at]).*kind)())
                if (attempt(request) && points_.back().seconds < faster * points_[at].seconds)
                    at = points_.size() - 1;
    }

    bool mayGoOn() const {
        const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
        return result_.trials.empty() || (!isStopped_ && std::ssize(result_.trials) < options_.maxTrials &&
                                          spent.count() < options_.maxSeconds);
    }

    /// Whether it gave a new point.
    bool attempt(const CommandParameters& request) {
        if (!mayGoOn() || !requested_.insert(toOptions(request)).second)
            return false;
        const std::optional<CommandParameters> chosen = contestant_.compile(request);
        result_.refused += chosen ? 0 : 1;
        if (!chosen || !measured_.insert(toOptions(*chosen)).second)
            return false;

        Trial& trial = result_.trials.emplace_back(Trial{*chosen});
        contestant_.measure(trial);
        if (trial.fault.empty()) {
            if (points_.empty() || trial.seconds < result_.best().seconds)
                result_.bestIndex = result_.trials.size() - 1;
            points_.push_back({request, *chosen, trial.seconds});
        }
        isStopped_ = options_.progress && !options_.progress(result_);
        return trial.fault.empty();
    }

    const SearchSpace& space_;
    const Contestant& contestant_;
    const TuningOptions& options_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    TuningResult result_;
    std::vector<Point> points_;
    std::set<std::string> requested_, measured_;
    bool isStopped_ = false;
};

} // namespace

TuningResult search(const SearchSpace& space, const Contestant& contestant, const TuningOptions& options) {
    return Search(space, contestant, options).run();
}

} // namespace roller::tuning
