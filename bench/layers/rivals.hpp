// The configurations of Triton's kernels among which the benchmark searches.
#pragma once

#include "outcome.hpp"
#include "peers/peer.hpp"

namespace roller::bench {

/// A job as the command line states it.
struct Layer {
    std::string kernel, options;
    std::string
        reduction; ///< options that make it small enough to run, and leave its configurations in order

    tool::Job job() const { return tool::jobFor(kernel, options); }
    bool has(std::string_view text) const { return options.find(text) != std::string::npos; }
};

struct Rival {
    std::string request; ///< for products.py
    std::string tuning;  ///< the part of it that the search varies
    std::array<uint32_t, 3> grid;

    void launch(const Peer& peer, Device& device, const tool::Job& job, const tool::Placement& place) const;
};

std::vector<Rival> rivalsOf(const Layer& layer, Target target);

} // namespace roller::bench
