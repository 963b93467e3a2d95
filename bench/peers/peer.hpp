// The peers' kernels, compiled by build.py and launched on a Device.
#pragma once

#include <roller/device.hpp>

#include <filesystem>
#include <map>

namespace roller::bench {

/// Each argument's bits, by its name in the kernel. Those left out are zero.
using PeerArguments = std::map<std::string, uint64_t>;

/// A code object with its launch description; build.py explains the fields.
struct Peer {
    std::string name, kernel;
    std::filesystem::path file;
    double compileMs = 0;
    uint32_t workgroupSize = 0, dynamicLdsBytes = 0;
    std::vector<uint32_t> tile;
    std::map<std::string, std::pair<size_t, size_t>> offsetAndSize;
    size_t argumentBytes = 0;

    void launch(Device& device, std::array<uint32_t, 3> workgroups, const PeerArguments& values) const;
};

/// `file` is a code object, beside its description.
Peer readPeer(const std::filesystem::path& file);

/// Compiles the kernels whose names match the shell patterns into `folder`, timing `repeats` compiles of
/// each. `python` has Triton.
std::vector<Peer> compilePeers(const std::string& python, Target target,
                               const std::vector<std::string>& patterns, int repeats,
                               const std::filesystem::path& folder);

/// The values of a JSON object, by their path: `loop.valu`, `tile.0`.
std::map<std::string, std::string> flattenJson(const std::string& text);

/// A program's standard output. Throws Error if it fails.
std::string outputOf(const std::vector<std::string>& words);

/// Replaces the defaults in `options` by the command line's `--name value` pairs. Throws RequestError.
void readOptions(int argc, char** argv, std::map<std::string, std::string>& options);

} // namespace roller::bench
