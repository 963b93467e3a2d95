// Which of a wave's memory operations are known to have finished.
//
// An operation takes effect at once, and draws a ticket from its queue. It counts as in flight until an
// `s_waitcnt` proves otherwise under the slowest timing that the hardware allows.
#pragma once

#include "isa/operands.hpp"
#include "sim/program.hpp"

#include <algorithm>

namespace roller::sim {

struct Ticket {
    Queue queue = Queue::None;
    uint32_t number = 0; ///< from 1
};

class WaitCounters {
public:
    Ticket issue(Queue queue) {
        if (queue == Queue::Flat) {
            ++issued_[index(Queue::Vector)];
            ++issued_[index(Queue::Lds)];
        }
        return {queue, ++issued_[index(queue)]};
    }

    Ticket last(Queue queue) const { return {queue, issued_[index(queue)]}; }
    uint32_t finished(Queue queue) const { return finished_[index(queue)]; }
    bool inFlight(Ticket ticket) const { return ticket.number > finished(ticket.queue); }
    bool anyInFlight() const { return issued_ != finished_; }

    /// How many later operations of the same queue there are.
    uint32_t behind(Ticket ticket) const { return issued_[index(ticket.queue)] - ticket.number; }

    void wait(isa::WaitCounts counts) {
        // The largest count waits for nothing. What a counter does on overflow is unknown, so nothing
        // follows.
        if (counts.vm != isa::WaitCounts::maxVm)
            waitInOrder(Queue::Vector, counts.vm, flatsOffVm_);
        // Scalar loads only raise lgkmcnt, so they never make it overstate the progress of LDS operations.
        if (counts.lgkm != isa::WaitCounts::maxLgkm)
            waitInOrder(Queue::Lds, counts.lgkm, flatsOffLgkm_);
        if (counts.lgkm == 0)
            finished_[index(Queue::Scalar)] = issued_[index(Queue::Scalar)];
        finished_[index(Queue::Flat)] = std::min(flatsOffVm_, flatsOffLgkm_);
    }

private:
    static constexpr size_t index(Queue queue) { return static_cast<size_t>(queue); }

    /// A flat operation may leave the counter early, so while there is one only zero proves anything.
    void waitInOrder(Queue queue, uint32_t count, uint32_t& flatsGone) {
        const uint32_t issued = issued_[index(queue)], flats = issued_[index(Queue::Flat)];
        if (count == 0)
            flatsGone = flats;
        if (flatsGone == flats && issued > count)
            finished_[index(queue)] = std::max(finished(queue), issued - count);
    }

    std::array<uint32_t, 5> issued_{}, finished_{};
    uint32_t flatsOffVm_ = 0, flatsOffLgkm_ = 0;
};

} // namespace roller::sim
