// The options that fix a part of a plan. `roller::toOptions` writes what this reads.
#include "job.hpp"

#include <roller/tuning.hpp>

#include <boost/algorithm/string/predicate.hpp>

namespace roller::tool {

OptionRow wavesOption() {
    return {"waves", "", "Waves in a workgroup (default: chosen for the tile)"};
}

std::vector<OptionRow> withPlanOptions(std::vector<OptionRow> rows) {
    rows.insert(
        rows.end(),
        {{"tile", "", "One workgroup's part of m, n and k: 256x256x64 (default: chosen for the shape)"},
         wavesOption(),
         {"split", "", "Sharing of k among workgroups: none, splitk or streamk, or with the parts, splitk:4"},
         {"instruction", "", "The m, n and k of the matrix instruction, such as 32x32x8, or valu"},
         {"pipeline", "", "Steps of the loop along k that overlap: 1, 2 or 3; on sm_90, up to 8"},
         {"path-a", "",
          "A's way to the matrix instruction, a list from: registers, lds or direct-to-lds; k-major, "
          "tile-major or transposing; swizzle or padding"},
         {"path-b", "", "The same for B"},
         {"xf32", "",
          "Let products drop bits where that is faster: f32 on gfx942 and sm_90, FP8 sums on sm_90", true}});
    return rows;
}

CommandParameters readPlanOptions(const Options& options) {
    constexpr int largestCount = 1024; // the library states the real limits
    CommandParameters parameters;
    if (options.has("tile"))
        parameters.setTile(options.tile("tile"));
    if (options.has("waves"))
        parameters.setWaves(static_cast<int>(options.whole("waves", largestCount)));
    if (options.has("instruction"))
        parameters.setMatrixInstruction(boost::iequals(options.text("instruction"), "valu")
                                            ? std::array{8, 8, 1}
                                            : options.tile("instruction"));
    if (options.has("pipeline"))
        parameters.setPipelineDepth(static_cast<int>(options.whole("pipeline", largestCount)));
    const auto path = [&](const char* name) {
        return options.has(name) ? options.read(name, parseOperandPath) : OperandPath{};
    };
    parameters.setOperandPaths(path("path-a"), path("path-b"));
    if (options.has("split")) {
        const std::string& text = options.text("split");
        const size_t colon = text.find_first_of(":=");
        Options halves;
        halves.set("split", text.substr(0, colon));
        parameters.setSplit(halves.read("split", parseSplit));
        if (colon != std::string::npos) {
            halves.set("split", text.substr(colon + 1));
            parameters.splitParts = static_cast<int>(halves.whole("split", largestCount));
        }
    }
    parameters.setAllowXf32(options.has("xf32"));
    return parameters;
}

} // namespace roller::tool
