// Builds and flattens the graph of what waves know about each other's accesses.
#include "sim/races/publication.hpp"

#include "sim/workgroup.hpp"

namespace roller::sim {
namespace {

void joinClocks(Clock& clock, const Clock& other) {
    for (size_t wave = 0; wave < clock.size(); ++wave)
        clock[wave] = std::max(clock[wave], other[wave]);
}

} // namespace

void Progress::join(const Progress& other) {
    joinClocks(finished, other.finished);
    joinClocks(writtenBack, other.writtenBack);
}

void Publication::start() {
    progress_ = {};
    for (View& view : views_)
        if (view.root != nullptr)
            view = {};
    observing_.clear();
    writingBack_.clear();
}

const Release* Publication::release(Wave& wave, uint32_t ticket) {
    return &wave.group.arena.releases.emplace_back(Release{
        static_cast<uint32_t>(wave.group.position), wave.index, ticket, progress_, views_[Coherent].root});
}

void Publication::observe(const Signal* signal, uint64_t bytes, Ticket load) {
    if (signal != nullptr)
        observing_.push_back({signal, bytes, load});
}

/// It covers the wave's own earlier stores, which it follows in order, and other waves' finished ones.
void Publication::writeBack(const Wave& wave, Ticket ticket) {
    Clock covered = progress_.finished;
    covered[wave.index] = ticket.number;
    writingBack_.emplace_back(ticket, covered);
}

void Publication::afterWait(Wave& wave) {
    progress_.finished[wave.index] = wave.counters.finished(Queue::Vector);
    std::erase_if(writingBack_, [&](const auto& entry) {
        if (wave.counters.inFlight(entry.first))
            return false;
        joinClocks(progress_.writtenBack, entry.second);
        return true;
    });
    std::erase_if(observing_, [&](const Observation& observation) {
        if (wave.counters.inFlight(observation.load))
            return false;
        const Knowledge*& root = views_[Coherent].root;
        if (root == nullptr || root->signal != observation.signal || root->bytes != observation.bytes)
            root = &wave.group.arena.knowledge.emplace_back(
                Knowledge{root, nullptr, observation.signal, observation.bytes});
        return true;
    });
}

/// The waves of a workgroup share their caches, so one wave's invalidation serves them all.
void Publication::passBarrier(std::span<Wave> waves, PublicationArena& arena) {
    Progress progress;
    for (const Wave& wave : waves)
        progress.join(wave.publication.progress_);
    for (Wave& wave : waves)
        wave.publication.progress_ = progress;

    for (const Path path : {Coherent, VectorCache, ScalarCache}) {
        const Knowledge *joined = nullptr, *last = nullptr;
        for (const Wave& wave : waves) {
            const Knowledge* root = wave.publication.views_[path].root;
            if (root != nullptr && root != last)
                joined = joined == nullptr ? root : &arena.knowledge.emplace_back(Knowledge{joined, root});
            last = root;
        }
        for (Wave& wave : waves)
            wave.publication.views_[path].root = joined;
    }
}

const Publication::Known& Publication::known(Path path) {
    View& view = views_[path];
    if (std::exchange(view.flattened, view.root) == view.root)
        return view.known;
    for (std::vector pending{view.root}; !pending.empty();) {
        const Knowledge* node = pending.back();
        pending.pop_back();
        if (node == nullptr || !view.visited.emplace(node, 0).second)
            continue;
        pending.insert(pending.end(), {node->first, node->second});
        uint64_t bytes = node->bytes;
        for (const Signal* signal = node->signal; signal != nullptr && bytes != 0;
             signal = signal->previous) {
            if ((signal->bytes & bytes) == 0)
                continue;
            if (!view.visited.emplace(signal, bytes).second)
                break;
            const Release& release = *signal->release;
            view.known.progress[release.workgroup].join(release.progress);
            view.known.signals.emplace(release.workgroup, release.wave, release.ticket);
            pending.push_back(release.seen);
            bytes &= signal->replaces ? ~signal->bytes : ~uint64_t{0};
        }
    }
    return view.known;
}

} // namespace roller::sim
