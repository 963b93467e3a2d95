#include "sim/timing/caches.hpp"

#include <algorithm>
#include <numeric>

namespace roller::sim::timing {
namespace {

/// The touches of a step, by the Level that would have the line, and last those of lines that are new.
using Outcomes = std::array<double, 5>;
constexpr size_t newLine = 4;

struct Tensor {
    Extent extent;
    bool isWritten = false;
    Outcomes outcomes{};
    /// Bytes that get past the reuse within each workgroup, to each Level, and last those that are new.
    std::array<double, 5> bytes{};
    /// Of those bytes, the share that is distinct among the workgroups running on one L2, and on the card.
    double distinctInL2 = 1, distinctInCard = 1;
    std::array<double, 4> passed{1, 1, 1, 1}; ///< by Level, the share of `bytes` that arrives

    double size() const {
        return std::min(static_cast<double>(extent.end - extent.begin), bytes[newLine] * distinctInCard);
    }
    /// A little is allowed for the ends of a tensor that no sample reached.
    bool isShared() const { return !isWritten && bytes[newLine] > 1.1 * size(); }
};

class Estimator {
public:
    Estimator(Tracer& tracer, const Launch& launch, const std::vector<Cost>& costs, const Trace& typical,
              double copies)
        : tracer_(tracer), launch_(launch), costs_(costs), card_(cardOf(launch.program.target())),
          typical_(typical), copies_(copies), units_(computeUnitsOf(launch.program.target(), launch.options)),
          running_(std::min(launch.workgroupCount, units_ * launch.workgroupsPerComputeUnit)),
          tensorOf_(costs.size(), none), outcomes_(costs.size()) {}

    CacheEstimate operator()() {
        findTensors();
        findOwnReuse();
        double bytesRead = 0;
        for (const Tensor& tensor : tensors_)
            bytesRead += tensor.isWritten ? 0 : tensor.size();
        if (std::ranges::any_of(tensors_, &Tensor::isShared)) {
            findSharing(card_.l2Count, &Tensor::distinctInL2);
            for (Tensor& tensor : tensors_)
                tensor.distinctInCard = tensor.distinctInL2;
            if (card_.l2Count > 1 && bytesRead > card_.lastLevelBytes)
                findSharing(1, &Tensor::distinctInCard);
        }
        pass(LastLevel, card_.l2Bytes, usedL2s(), &Tensor::distinctInL2);
        pass(Hbm, lastCapacity(), 1, &Tensor::distinctInCard);
        return result();
    }

private:
    static constexpr uint32_t none = UINT32_MAX;

    bool writes(size_t step) const { return costs_[step].kind == Cost::Kind::Store; }
    double usedL2s() const { return static_cast<double>(std::min<uint64_t>(card_.l2Count, running_)); }
    double lastCapacity() const { return std::max(card_.lastLevelBytes, card_.l2Bytes); }

    void findTensors() {
        const std::vector<Extent>& extents = tracer_.extents();
        std::vector<uint32_t> steps;
        for (uint32_t step = 0; step < extents.size(); ++step)
            if (!extents[step].isEmpty())
                steps.push_back(step);
        std::ranges::sort(steps, {},
                          [&](uint32_t step) { return std::pair(writes(step), extents[step].begin); });
        for (const uint32_t step : steps) {
            if (tensors_.empty() || tensors_.back().isWritten != writes(step) ||
                extents[step].begin >= tensors_.back().extent.end)
                tensors_.push_back({.isWritten = writes(step)});
            tensors_.back().extent.include(extents[step]);
            tensorOf_[step] = tensors_.size() - 1;
        }
    }

    /// While one wave gets from one touch to the next, every other wave on the cache goes as far. Only within
    /// a burst does a wave have the L1 to itself.
    Level levelOf(const Touch& earlier, const Touch& touch) const {
        const double own = static_cast<double>(touch.position - earlier.position) * lineBytes;
        const double card = own * static_cast<double>(typical_.waves.size() * running_);
        const double unit = card / static_cast<double>(std::min(units_, running_));
        if (!writes(touch.step) && (earlier.burst == touch.burst ? own : unit) <= card_.l1Bytes)
            return L1;
        if (earlier.burst == touch.burst || card / usedL2s() <= card_.l2Bytes)
            return L2;
        return card <= card_.lastLevelBytes ? LastLevel : Hbm;
    }

    void findOwnReuse() {
        std::vector<Touch> touches = typical_.sample.touches;
        std::ranges::sort(touches, {},
                          [](const Touch& touch) { return std::pair(touch.line, touch.position); });
        for (size_t index = 0; index < touches.size(); ++index) {
            const Touch& touch = touches[index];
            const bool isNew = index == 0 || touches[index - 1].line != touch.line;
            const size_t outcome = isNew ? newLine : size_t{levelOf(touches[index - 1], touch)};
            ++outcomes_[touch.step][outcome];
            ++tensors_[tensorOf_[touch.step]].outcomes[outcome];
        }
        for (size_t step = 0; step < costs_.size(); ++step) {
            if (typical_.lines[step] == 0)
                continue;
            const double bytes =
                copies_ * static_cast<double>(typical_.lines[step] * (writes(step) ? storeBytes : lineBytes));
            for (size_t level = L1; level <= newLine; ++level)
                tensors_[tensorOf_[step]].bytes[level] += bytes * ownReach(step, level);
        }
    }

    /// A step that the sample missed is taken to be like the others on its tensor.
    double ownReach(size_t step, size_t level) const {
        for (const Outcomes* outcomes : {&outcomes_[step], &tensors_[tensorOf_[step]].outcomes})
            if (const double all = std::reduce(outcomes->begin(), outcomes->end()); all != 0)
                return std::reduce(outcomes->begin() + level, outcomes->end()) / all;
        return 1;
    }

    /// Workgroups go to the L2s in turn. This looks at every `stride`th of a round in mid-launch.
    void findSharing(uint64_t stride, double Tensor::* distinct) {
        const uint64_t first = (launch_.workgroupCount / running_ - 1) / 2 * running_;
        const uint64_t zeroBits = running_ / stride > 64 ? 3 : 0;
        std::vector<std::vector<std::pair<uint64_t, uint64_t>>> users(tensors_.size()); // line, workgroup
        for (uint64_t workgroup = first; workgroup < first + running_; workgroup += stride) {
            const Trace trace = tracer_.trace(workgroup, Tracer::Scope::FirstWaveStart, zeroBits);
            for (const Touch& touch : trace.sample.touches)
                if (tensorOf_[touch.step] != none && !writes(touch.step))
                    users[tensorOf_[touch.step]].emplace_back(touch.line, workgroup);
        }
        for (size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
            std::ranges::sort(users[tensor]);
            double lines = 0, uses = 0;
            for (std::pair<uint64_t, uint64_t> last{UINT64_MAX, 0}; const auto& use : users[tensor]) {
                lines += use.first != last.first ? 1 : 0;
                uses += std::exchange(last, use) != use ? 1 : 0;
            }
            if (uses != 0)
                tensors_[tensor].*distinct = lines / uses;
        }
    }

    /// Through `count` caches, to `level`. Stores pass each cache once, having been merged in L2.
    void pass(Level level, double capacity, double count, double Tensor::* distinct) {
        std::vector<Tensor*> bySize;
        for (Tensor& tensor : tensors_)
            if (tensor.bytes[level] != 0)
                bySize.push_back(&tensor);
        std::ranges::stable_sort(bySize, {}, &Tensor::size);
        for (Tensor* tensor : bySize) {
            capacity -= tensor->isWritten ? 0 : tensor->size();
            double bytes = tensor->bytes[level] * (tensor->*distinct);
            if (tensor->isWritten)
                bytes = tensor->size();
            else if (capacity >= 0)
                bytes = std::min(bytes, count * tensor->size());
            const double offered = tensor->bytes[level - 1] * tensor->passed[level - 1];
            tensor->passed[level] = std::min(bytes, offered) / tensor->bytes[level];
        }
    }

    CacheEstimate result() const {
        CacheEstimate estimate{.reach = std::vector(costs_.size(), Reach{1, 1, 0, 0})}; // as scratch goes
        for (size_t step = 0; step < costs_.size(); ++step)
            for (size_t level = L2; tensorOf_[step] != none && level <= Hbm; ++level)
                estimate.reach[step][level] =
                    static_cast<float>(ownReach(step, level) * tensors_[tensorOf_[step]].passed[level]);
        MemoryTraffic& traffic = estimate.traffic;
        for (const Tensor& tensor : tensors_) {
            const auto arriving = [&](Level level) { return tensor.bytes[level] * tensor.passed[level]; };
            (tensor.isWritten ? traffic.memoryWritten : traffic.memoryRead) += arriving(Hbm);
            if (tensor.isWritten)
                continue;
            traffic.l2Read += arriving(L2);
            traffic.lastLevelRead += card_.lastLevelBytes != 0 ? arriving(LastLevel) : 0;
            traffic.distinctRead += tensor.size();
        }
        return estimate;
    }

    Tracer& tracer_;
    const Launch& launch_;
    const std::vector<Cost>& costs_;
    const Card& card_;
    const Trace& typical_;
    const double copies_;
    const uint64_t units_, running_; ///< compute units, and the workgroups that they run at once
    std::vector<Tensor> tensors_;
    std::vector<uint32_t> tensorOf_; ///< by step
    std::vector<Outcomes> outcomes_; ///< by step
};

} // namespace

CacheEstimate estimateCaches(Tracer& tracer, const Launch& launch, const std::vector<Cost>& costs,
                             const Trace& typical, double copies) {
    return Estimator(tracer, launch, costs, typical, copies)();
}

} // namespace roller::sim::timing
