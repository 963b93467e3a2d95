// Judges each access against the earlier ones of its lines.
#include "sim/races/global_races.hpp"

#include "sim/launch.hpp"
#include "sim/workgroup.hpp"

#include <fmt/core.h>

namespace roller::sim {
namespace {

using enum AccessKind;

constexpr bool isRead(AccessKind kind) {
    return kind == Read || kind == FlagRead;
}

constexpr bool isStore(AccessKind kind) {
    return kind == Write || kind == FlagWrite;
}

constexpr bool mayRace(AccessKind earlier, AccessKind later, Target target) {
    if (isRead(earlier) && isRead(later))
        return false;
    // On gfx90a a flag is stored like any other value, so two such stores may just as well be data.
    if (earlier == FlagWrite && later == FlagWrite)
        return target == Target::Gfx90a;
    return earlier == Read || earlier == Write || later == Read || later == Write;
}

} // namespace

class GlobalRaces::LineVisit {
public:
    LineVisit(Wave& wave, const GlobalAccess& access, Page& page)
        : wave_(wave), access_(access), page_(page),
          mine_{.workgroup = static_cast<uint32_t>(wave.group.position),
                .barriers = wave.group.barriers,
                .ticket = access.vmTicket,
                .step = wave.current,
                .wave = static_cast<uint8_t>(wave.index),
                .kind = access.kind,
                .staysDirty = access.staysDirty,
                .isByteLoad = access.isByteLoad} {}

    void visit(uint64_t address, uint32_t size, const uint8_t* stored) {
        const size_t line = address % pageBytes / lineBytes;
        const uint64_t bytes = lowBits(size) << address % lineBytes;
        if (mine_.kind == Read && hasLane(page_.settled, line))
            return;
        page_.settled &= ~(uint64_t{1} << line);
        if (page_.heads[line] != 0) {
            merge(line, bytes, address, stored);
        } else if (size == lineBytes && wholeLines_ != 0) {
            page_.heads[line] = wholeLines_;
            page_.records[wholeLines_ - 1].spansLines = true;
        } else {
            add(line, mine_, bytes, false);
            wholeLines_ = size == lineBytes ? page_.heads[line] : 0;
        }

        if (access_.acquires && !page_.signals.empty())
            wave_.publication.observe(page_.signals[line], bytes, access_.ticket);
        if (access_.release != nullptr) {
            page_.signals.resize(linesPerPage);
            page_.signals[line] = &wave_.group.arena.signals.emplace_back(
                Signal{page_.signals[line], access_.release, bytes, access_.kind == FlagWrite});
        }
    }

private:
    void merge(size_t line, uint64_t bytes, uint64_t address, const uint8_t* stored) {
        if (const Record head = page_.records[page_.heads[line] - 1]; head.spansLines) {
            page_.heads[line] = 0;
            add(line, head, head.bytes, false);
        }
        uint64_t foreign = 0, shared = 0, sharedReads = 0, written = 0;
        Record* extensible = nullptr;
        for (uint32_t* link = &page_.heads[line]; *link != 0;) {
            Record& earlier = page_.records[*link - 1];
            const bool sameKind = earlier.kind == mine_.kind;
            const bool sameWave = earlier.workgroup == mine_.workgroup && earlier.wave == mine_.wave;
            const uint64_t overlap = earlier.bytes & bytes;
            // Neighbours that are narrower than a byte are loaded and stored like this.
            const bool sharesByte = (earlier.kind == BitUpdate && mine_.isByteLoad) ||
                                    (mine_.kind == BitUpdate && earlier.isByteLoad);
            const bool judged =
                overlap != 0 && !sharesByte && mayRace(earlier.kind, mine_.kind, wave_.program.target());
            if (judged)
                judge(earlier, overlap, address, stored);

            written |= isRead(earlier.kind) ? 0 : earlier.bytes;
            sharedReads |= earlier.shared && earlier.kind == Read ? earlier.bytes : 0;
            if (sameKind && !isStore(mine_.kind)) {
                foreign |= earlier.workgroup != mine_.workgroup ? overlap : 0;
                shared |= earlier.shared && !sameWave ? overlap : 0;
            }
            if ((judged && isStore(mine_.kind)) || (sameKind && (sameWave || isStore(mine_.kind))))
                earlier.bytes &= ~bytes;
            if (earlier.bytes == 0) {
                const uint32_t index = std::exchange(*link, earlier.next);
                earlier.next = std::exchange(page_.unused, index);
                continue;
            }
            // Two accesses that no wait or barrier separates can share a record.
            if (sameKind && sameWave && !earlier.shared && earlier.barriers == mine_.barriers &&
                earlier.staysDirty == mine_.staysDirty && earlier.step == mine_.step &&
                wave_.counters.inFlight({Queue::Vector, earlier.ticket}))
                extensible = &earlier;
            link = &earlier.next;
        }
        if (extensible != nullptr) {
            extensible->bytes |= bytes & ~foreign;
            extensible->ticket = mine_.ticket;
        } else {
            add(line, mine_, bytes & ~foreign, false);
        }
        add(line, mine_, foreign & ~shared, true);
        if (mine_.kind == Read && written == 0 && (sharedReads | foreign) == ~uint64_t{0})
            page_.settled |= uint64_t{1} << line;
    }

    void add(size_t line, const Record& access, uint64_t bytes, bool shared) {
        if (bytes == 0)
            return;
        uint32_t index = page_.unused;
        if (index != 0) {
            page_.unused = page_.records[index - 1].next;
        } else {
            page_.records.emplace_back();
            index = page_.records.size();
        }
        Record& record = page_.records[index - 1] = access;
        record.spansLines = false;
        record.bytes = bytes;
        record.shared = shared;
        record.next = std::exchange(page_.heads[line], index);
    }

    void judge(const Record& earlier, uint64_t overlap, uint64_t address, const uint8_t* stored) {
        const std::string_view missing = missingStep(earlier);
        if (missing.empty())
            return;
        const uint64_t lineStart = address & ~(lineBytes - 1);
        if (stored != nullptr && isStore(earlier.kind))
            forEachLane(overlap, [&](unsigned byte) {
                if (*hostPointer(lineStart + byte) == stored[lineStart + byte - address])
                    overlap &= ~(uint64_t{1} << byte);
            });
        if (overlap == 0)
            return;

        const uint64_t racing = lineStart + std::countr_zero(overlap);
        const Region& region = *wave_.group.regionOf(racing, 1);
        const auto [x, y, z] = wave_.launch.idOf(wave_.launch.flatIdAt(earlier.workgroup));
        wave_.fault(
            FaultKind::GlobalRace,
            fmt::format(
                "it {} byte {} of an allocation of {} bytes, which wave {} of workgroup ({}, {}, {}) {} "
                "with {}; {}",
                isRead(mine_.kind) ? "reads" : "writes", racing - region.begin, region.size, earlier.wave, x,
                y, z, isRead(earlier.kind) ? "read" : "wrote", wave_.program.describe(earlier.step),
                missing));
    }

    /// Empty if `earlier` is ordered before this access.
    std::string_view missingStep(const Record& earlier) {
        if (earlier.workgroup == mine_.workgroup) {
            if (access_.path == Publication::ScalarCache)
                return "the scalar cache does not see stores of the same launch";
            // A workgroup's vector accesses pass through one cache in order, so they need no wait.
            if (earlier.wave == mine_.wave || earlier.barriers < mine_.barriers)
                return {};
        }
        const std::string_view missing =
            missingRelease(earlier, wave_.publication.known(Publication::Coherent));
        if (!missing.empty())
            return earlier.workgroup == mine_.workgroup ? "no barrier lies between the two" : missing;
        if (missingRelease(earlier, wave_.publication.known(access_.path)).empty())
            return {};
        if (access_.path == Publication::ScalarCache)
            return "the scalar cache may be stale: s_dcache_inv must follow the wait for the flag";
        return wave_.program.target() == Target::Gfx90a
                   ? "the cache may be stale: buffer_wbinvl1_vol must follow the wait for the flag"
                   : "the cache may be stale: buffer_inv sc1 must follow the wait for the flag";
    }

    static std::string_view missingRelease(const Record& earlier, const Publication::Known& known) {
        const auto progress = known.progress.find(earlier.workgroup);
        if (progress == known.progress.end())
            return "no flag that was written and read past the caches orders the two";
        const bool isSignal =
            earlier.kind == FlagWrite || earlier.kind == Atomic || earlier.kind == BitUpdate;
        if (isSignal && known.signals.contains({earlier.workgroup, earlier.wave, earlier.ticket}))
            return {};
        if (earlier.ticket > progress->second.finished[earlier.wave])
            return "that was not known to have finished when the flag was written: its wave must wait on "
                   "vmcnt, and "
                   "then pass a barrier if another wave writes the flag";
        if (earlier.staysDirty && earlier.ticket > progress->second.writtenBack[earlier.wave])
            return "that store may still be in another L2: it needs sc1, or buffer_wbl2 sc1 and a wait "
                   "before the flag";
        return {};
    }

    Wave& wave_;
    const GlobalAccess& access_;
    Page& page_;
    const Record mine_;
    uint32_t wholeLines_ = 0; ///< the record that lines which this access is first to cover can share
};

std::unique_lock<std::mutex> GlobalRaces::record(Wave& wave, const GlobalAccess& access, uint64_t address,
                                                 uint32_t size, const uint8_t* stored) {
    const uint64_t pageNumber = address / pageBytes;
    Shard& shard = shards_[pageNumber % shards_.size()];
    const uint64_t inShard = pageNumber / shards_.size();
    std::unique_lock lock(shard.mutex);
    std::unique_ptr<Page>& page = shard.pages[inShard / pagesPerEntry][inShard % pagesPerEntry];
    if (!page) {
        page = std::make_unique<Page>();
        page->records.reserve(4);
    }

    LineVisit lines(wave, access, *page);
    for (uint32_t done = 0; done < size;) {
        const uint32_t part = std::min<uint64_t>(size - done, lineBytes - (address + done) % lineBytes);
        lines.visit(address + done, part, stored != nullptr ? stored + done : nullptr);
        done += part;
    }
    return lock;
}

} // namespace roller::sim
