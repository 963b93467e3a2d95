#include "sim/timing/grid.hpp"

#include <algorithm>
#include <queue>

namespace roller::sim::timing {
namespace {

constexpr uint64_t fewRuns = 14, manyRuns = 510;
constexpr uint64_t scheduledRounds = 8;

} // namespace

GridSample::GridSample(Tracer& tracer, uint64_t workgroups) : workgroups_(workgroups) {
    take(tracer, fewRuns);
    if (heaviest().work > lightest().work + lightest().work / 16 && workgroups > members_.size())
        take(tracer, manyRuns);
}

/// The place within a run moves by steps of the golden ratio, so that it falls in with no period of the grid.
void GridSample::take(Tracer& tracer, uint64_t runs) {
    members_.clear();
    const auto add = [&](uint64_t first, uint64_t end) {
        const uint32_t place = 0x9E3779B9 * static_cast<uint32_t>(members_.size());
        const uint64_t workgroup =
            first + static_cast<uint64_t>(place * 0x1p-32 * static_cast<double>(end - first));
        members_.push_back(
            {workgroup, tracer.trace(workgroup, Tracer::Scope::Branches).work, first, end - first});
    };
    add(0, 1);
    if (workgroups_ == 1)
        return;
    const __uint128_t between = workgroups_ - 2;
    runs = std::min<uint64_t>(runs, between);
    for (uint64_t run = 0; run < runs; ++run)
        add(1 + between * run / runs, 1 + between * (run + 1) / runs);
    add(workgroups_ - 1, workgroups_);
}

const GridSample::Member& GridSample::lightest() const {
    return *std::ranges::min_element(members_, {}, &Member::work);
}

const GridSample::Member& GridSample::heaviest() const {
    return *std::ranges::max_element(members_, {}, &Member::work);
}

const GridSample::Member& GridSample::typical() const {
    std::vector<Member> sorted = members_;
    std::ranges::sort(sorted, {}, &Member::work);
    auto member = sorted.begin();
    for (double rest = totalWork() / 2;
         (rest -= static_cast<double>(member->work) * static_cast<double>(member->count)) > 0;)
        ++member;
    return *std::ranges::find(members_, member->work, &Member::work);
}

double GridSample::totalWork() const {
    double total = 0;
    for (const Member& member : members_)
        total += static_cast<double>(member.work) * static_cast<double>(member.count);
    return total;
}

/// Only the last rounds are scheduled one by one. The work of those before is spread evenly.
double GridSample::finishTime(uint64_t slots, const std::function<double(uint64_t)>& duration) const {
    const uint64_t spread = (std::max(workgroups_ / slots, scheduledRounds) - scheduledRounds) * slots;
    std::priority_queue free(std::greater{}, std::vector<double>(slots));
    double before = 0, last = 0;
    for (const Member& member : members_) {
        const double each = duration(member.work);
        const uint64_t early = std::clamp(spread, member.first, member.first + member.count) - member.first;
        before += each * static_cast<double>(early) / static_cast<double>(slots);
        for (uint64_t count = early; count < member.count; ++count) {
            const double end = free.top() + each;
            free.pop();
            free.push(end);
            last = std::max(last, end);
        }
    }
    return before + last;
}

} // namespace roller::sim::timing
