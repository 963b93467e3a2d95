// What a wave has made visible to other workgroups, and what it has learnt from them.
//
// An access is handed to another workgroup in five steps. It finishes (vmcnt). If it is a plain store and the
// card has several L2s, it is written back. A wave that knows this writes a flag. A wave of the other
// workgroup reads that flag and waits for it. Before a plain load, that wave's cache is invalidated. A
// barrier passes each step's knowledge to the rest of a workgroup.
//
// Knowledge is a graph of immutable nodes, so that releasing and acquiring take constant time. It is
// flattened only when two workgroups do touch the same bytes.
#pragma once

#include "sim/wait_counters.hpp"

#include <deque>
#include <map>
#include <set>
#include <tuple>

namespace roller::sim {

/// For each wave of a workgroup, a vmcnt ticket up to which its accesses are covered.
using Clock = std::array<uint32_t, 16>;

struct Progress {
    Clock finished{}, writtenBack{};

    void join(const Progress& other);
};

struct Knowledge;

/// What a wave knew when it wrote a flag.
struct Release {
    uint32_t workgroup, wave, ticket;
    Progress progress;
    const Knowledge* seen;
};

/// A flag write within one 64-byte line.
struct Signal {
    const Signal* previous;
    const Release* release;
    uint64_t bytes;
    bool replaces; ///< a store hides earlier signals, while an atomic passes them on
};

/// All that `first` and `second` know, and what was signalled in these bytes.
struct Knowledge {
    const Knowledge *first = nullptr, *second = nullptr;
    const Signal* signal = nullptr;
    uint64_t bytes = 0;
};

/// Holds the nodes that one thread makes, until the launch ends.
struct PublicationArena {
    std::deque<Release> releases;
    std::deque<Signal> signals;
    std::deque<Knowledge> knowledge;
};

class Publication {
public:
    /// Which path an access takes to memory, and so which stale data it could meet.
    enum Path : uint8_t { Coherent, VectorCache, ScalarCache };

    struct Known {
        std::map<uint32_t, Progress> progress;                      ///< by workgroup
        std::set<std::tuple<uint32_t, uint32_t, uint32_t>> signals; ///< workgroup, wave, ticket
    };

    void start();

    const Release* release(Wave& wave, uint32_t ticket);
    void observe(const Signal* signal, uint64_t bytes, Ticket load);
    void writeBack(const Wave& wave, Ticket ticket);
    void invalidate(Path path) { views_[path].root = views_[Coherent].root; }
    void afterWait(Wave& wave);
    static void passBarrier(std::span<Wave> waves, PublicationArena& arena);

    const Known& known(Path path);

private:
    struct View {
        const Knowledge *root = nullptr, *flattened = nullptr;
        Known known;
        std::set<std::pair<const void*, uint64_t>> visited;
    };
    struct Observation {
        const Signal* signal;
        uint64_t bytes;
        Ticket load;
    };

    Progress progress_;
    std::array<View, 3> views_;
    std::vector<Observation> observing_;
    std::vector<std::pair<Ticket, Clock>> writingBack_;
};

} // namespace roller::sim
