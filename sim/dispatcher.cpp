// Runs a launch's workgroups on the host's threads.
//
// A thread keeps a workgroup until it ends or turns out to be waiting. Then the workgroup is parked, still
// resident, and another starts if there is room. `version_` counts the turns that changed memory. When
// nothing is running, nothing can start, and every parked workgroup has repeated itself since the last
// change, the launch is deadlocked.
#include "sim/launch.hpp"
#include "sim/workgroup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cfenv>
#include <condition_variable>
#include <deque>
#include <thread>

namespace roller::sim {
namespace {

/// The caller may have set another rounding mode, or flushing of subnormals.
class DefaultFloatEnvironment {
public:
    DefaultFloatEnvironment() {
        std::fegetenv(&saved_);
        std::fesetenv(FE_DFL_ENV);
    }
    DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
    ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

private:
    std::fenv_t saved_{};
};

class Dispatcher {
public:
    explicit Dispatcher(Launch& launch)
        : launch_(launch), residentLimit_(launch.options.residentWorkgroups != 0
                                              ? launch.options.residentWorkgroups
                                              : uint64_t{launch.workgroupsPerComputeUnit} *
                                                    computeUnitsOf(launch.program.target(), launch.options)) {
    }

    Totals run() {
        const DefaultFloatEnvironment environment; // new threads inherit it
        work();
        helpers_.clear();
        if (failure_)
            std::rethrow_exception(failure_);
        Totals totals;
        totals.counters.launches = 1;
        for (const Workgroup& group : groups_)
            group.addTo(totals);
        return totals;
    }

private:
    struct Parked {
        Workgroup* group;
        std::optional<uint64_t> stuckAtVersion;
    };

    /// Threads cost more than a small launch does, so they start only once it has proved large.
    void startHelpers() {
        std::call_once(helpersStarted_, [&] {
            const uint64_t threads =
                launch_.options.threads > 0 ? launch_.options.threads : std::thread::hardware_concurrency();
            for (uint64_t count = 1; count < std::min({threads, launch_.workgroupCount, residentLimit_});
                 ++count)
                helpers_.emplace_back([this] { work(); });
        });
    }

    void work() {
        try {
            std::unique_lock lock(mutex_);
            while (!launch_.stopped && (started_ < launch_.workgroupCount || resident_ != 0))
                takeTurn(lock);
        } catch (...) {
            const std::lock_guard lock(mutex_);
            if (!launch_.stopped.exchange(true))
                failure_ = std::current_exception();
        }
        changed_.notify_all();
    }

    void takeTurn(std::unique_lock<std::mutex>& lock) {
        std::optional<uint64_t> position;
        Workgroup* group = nullptr;
        if (started_ < launch_.workgroupCount && resident_ < residentLimit_) {
            position = started_++;
            ++resident_;
            group = idleGroup();
        } else if (group = wake(); group == nullptr) {
            if (parked_.size() == resident_)
                reportDeadlock();
            changed_.wait(lock);
            return;
        }

        const uint64_t version = version_;
        lock.unlock();
        if (position)
            group->start(*position);
        const Workgroup::Turn turn = group->run([this] { startHelpers(); });
        lock.lock();

        version_ += turn.changedMemory ? 1 : 0;
        if (turn.outcome == Workgroup::Outcome::Ended) {
            --resident_;
            idle_.push_back(group);
        } else {
            const bool stuck = turn.outcome == Workgroup::Outcome::Stuck;
            parked_.push_back({group, stuck ? std::optional(version) : std::nullopt});
        }
        changed_.notify_all();
    }

    Workgroup* idleGroup() {
        if (idle_.empty())
            return &groups_.emplace_back(launch_);
        Workgroup* group = idle_.back();
        idle_.pop_back();
        return group;
    }

    Workgroup* wake() {
        const auto parked = std::ranges::find_if(
            parked_, [&](const Parked& entry) { return entry.stuckAtVersion != version_; });
        if (parked == parked_.end())
            return nullptr;
        Workgroup* group = parked->group;
        parked_.erase(parked);
        return group;
    }

    [[noreturn]] void reportDeadlock() const {
        const uint64_t waiting = launch_.workgroupCount - started_;
        parked_.front().group->reportDeadlock(
            waiting == 0 ? "no other workgroup can still change memory"
                         : fmt::format("all {} resident workgroups are stuck, so the other {} cannot start",
                                       resident_, waiting));
    }

    Launch& launch_;
    const uint64_t residentLimit_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Workgroup> groups_;
    std::vector<Workgroup*> idle_;
    std::deque<Parked> parked_;
    uint64_t started_ = 0, resident_ = 0, version_ = 0;
    std::exception_ptr failure_;

    std::once_flag helpersStarted_;
    std::vector<std::jthread> helpers_;
};

} // namespace

Totals runWorkgroups(Launch& launch) {
    return Dispatcher(launch).run();
}

} // namespace roller::sim
