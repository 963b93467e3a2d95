// A running products.py, which compiles the peers' kernels on demand.
#pragma once

#include "peers/peer.hpp"

#include <optional>

namespace roller::bench {

class PeerCompiler {
public:
    /// `python` has Triton. Kernels are kept in `folder`.
    PeerCompiler(const std::string& python, Target target, const std::filesystem::path& folder);
    ~PeerCompiler();

    /// None if the request does not compile, or does not fit in LDS.
    std::optional<Peer> ask(const std::string& request);

private:
    struct Process;
    std::unique_ptr<Process> process_;
    Target target_;
};

} // namespace roller::bench
