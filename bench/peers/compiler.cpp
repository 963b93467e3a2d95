#include "peers/compiler.hpp"

#include "lib/targets/description.hpp"

#include <roller/error.hpp>

#include <boost/process/child.hpp>
#include <boost/process/io.hpp>

#include <utility>

namespace roller::bench {

struct PeerCompiler::Process {
    boost::process::opstream requests;
    boost::process::ipstream answers;
    boost::process::child child;
};

PeerCompiler::PeerCompiler(const std::string& python, Target target, const std::filesystem::path& folder)
    : process_(std::make_unique<Process>()), target_(target) {
    namespace process = boost::process;
    // A refused configuration is ordinary, and both compilers report one at length.
    process_->child =
        process::child("/usr/bin/env", python, ROLLER_PRODUCTS_SCRIPT, std::string(toString(target)),
                       folder.string(), (process::std_in < process_->requests),
                       (process::std_out > process_->answers), process::std_err > process::null);
}

PeerCompiler::~PeerCompiler() {
    process_->requests.pipe().close();
    std::error_code ignored;
    process_->child.wait(ignored);
}

std::optional<Peer> PeerCompiler::ask(const std::string& request) {
    process_->requests << request << '\n' << std::flush;
    std::string answer;
    if (!std::getline(process_->answers, answer))
        throw Error("peers/products.py ended at '" + request +
                    "'; --python must name a Python that has Triton 3.6");
    if (answer.starts_with("refused"))
        return std::nullopt;
    Peer peer = readPeer(answer);
    return std::cmp_greater(peer.dynamicLdsBytes, describeTarget(target_).ldsBytes) ? std::nullopt
                                                                                    : std::optional(peer);
}

} // namespace roller::bench
