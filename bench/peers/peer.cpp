#include "peers/peer.hpp"

#include "support/process.hpp"

#include <roller/error.hpp>

#define BOOST_BIND_GLOBAL_PLACEHOLDERS // as Boost 1.74's own JSON parser needs
#include <boost/property_tree/json_parser.hpp>

#include <cstring>
#include <sstream>

namespace roller::bench {
namespace {

void flatten(const boost::property_tree::ptree& tree, const std::string& prefix,
             std::map<std::string, std::string>& values) {
    int index = 0;
    for (const auto& [key, child] : tree) {
        const std::string path = prefix + (key.empty() ? std::to_string(index++) : key);
        values[path] = child.data();
        flatten(child, path + ".", values);
    }
}

} // namespace

Peer readPeer(const std::filesystem::path& file) {
    const auto fields = flattenJson(test::readText(std::filesystem::path(file).replace_extension(".json")));
    const auto number = [&](const std::string& key) {
        return static_cast<uint32_t>(std::stoul(fields.at(key)));
    };
    Peer peer{.name = file.stem(),
              .kernel = fields.at("kernel"),
              .file = file,
              .compileMs = std::stod(fields.at("compile_ms")),
              .workgroupSize = number("workgroup_size"),
              .dynamicLdsBytes = number("dynamic_lds"),
              .argumentBytes = number("argument_bytes")};
    for (const auto& [key, value] : fields) {
        if (key.starts_with("tile."))
            peer.tile.push_back(number(key));
        if (key.starts_with("arguments.") && value.empty())
            peer.offsetAndSize[key.substr(key.find('.') + 1)] = {number(key + ".offset"),
                                                                 number(key + ".size")};
    }
    return peer;
}

void Peer::launch(Device& device, std::array<uint32_t, 3> workgroups, const PeerArguments& values) const {
    std::vector<std::byte> arguments(argumentBytes);
    for (const auto& [argument, bits] : values) {
        const auto [offset, size] = offsetAndSize.at(argument);
        std::memcpy(&arguments.at(offset), &bits, size);
    }
    const std::string text = test::readText(file);
    const auto bytes = std::as_bytes(std::span(text));
    device.load({bytes.begin(), bytes.end()})
        ->kernel(kernel)
        ->launch({workgroups, {workgroupSize, 1, 1}, dynamicLdsBytes}, arguments, nullptr);
}

std::vector<Peer> compilePeers(const std::string& python, Target target,
                               const std::vector<std::string>& patterns, int repeats,
                               const std::filesystem::path& folder) {
    std::vector<std::string> words{
        python,      ROLLER_PEERS_SCRIPT,    "--target", std::string(toString(target)), "--out", folder,
        "--repeats", std::to_string(repeats)};
    words.insert(words.end(), patterns.begin(), patterns.end());
    std::vector<Peer> peers;
    std::istringstream files(outputOf(words));
    for (std::string file; std::getline(files, file);)
        peers.push_back(readPeer(file));
    return peers;
}

std::map<std::string, std::string> flattenJson(const std::string& text) {
    std::istringstream stream(text);
    boost::property_tree::ptree tree;
    read_json(stream, tree);
    std::map<std::string, std::string> values;
    flatten(tree, "", values);
    return values;
}

std::string outputOf(const std::vector<std::string>& words) {
    const test::ProgramResult result = test::runProgram(words);
    if (result.status != 0)
        throw Error(words.at(0) + " failed:\n" + result.err);
    return result.out;
}

void readOptions(int argc, char** argv, std::map<std::string, std::string>& options) {
    for (int i = 1; i < argc; i += 2) {
        if (i + 1 == argc || !options.contains(argv[i])) {
            std::string names;
            for (const auto& [name, value] : options)
                names += name + ", ";
            throw RequestError("the options are " + names + "each with a value");
        }
        options[argv[i]] = argv[i + 1];
    }
}

} // namespace roller::bench
