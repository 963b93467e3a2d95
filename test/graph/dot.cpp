#include "passes/pipeline.hpp"
#include "passes/plan/plan.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

#include <roller/error.hpp>
#include <roller/short_form.hpp>

#include <fstream>

using namespace roller;
using namespace roller::test;

namespace {

const std::string awkwardName = "a\"b\\N &lt; <c>}\nnode -> x;";

Command productCommand() {
    CommandBuilder build;
    build.output("y", DataType::Half,
                 matmul(build.input(awkwardName, DataType::Half, 2), build.input("w", DataType::Half, 2)));
    return *build.command();
}

void forEachPass(const passes::Observer& observer) {
    const Command command = productCommand();
    ir::Kernel kernel = passes::prepare(command, generalClass(command), Target::Gfx942, {}, observer);
    kernel.plan = passes::choosePlan(kernel, {}, {}, 1);
    passes::lower(kernel, observer);
}

} // namespace

TEST_CASE("Graphviz draws both graphs after every pass, and names stay text", "[kernel-graph]") {
    const TemporaryFolder folder;
    std::string all;
    size_t count = 0;
    forEachPass([&](std::string_view, const ir::Kernel& kernel) {
        const std::string both = toDOT(kernel, ir::Graphs::Both);
        CHECK_THAT(both, ContainsSubstring("cluster_control") && ContainsSubstring("cluster_coordinates") &&
                             ContainsSubstring("style=dashed"));
        CHECK_THAT(toDOT(kernel, ir::Graphs::Control), !ContainsSubstring("cluster_coordinates"));
        all += both;
        ++count;
    });
    CHECK(count >= 12);
    std::ofstream(folder / "graphs.dot") << all;
    const ProgramResult drawn = runProgram({"dot", "-Tsvg", folder / "graphs.dot"});
    CHECK(drawn.status == 0);
    CHECK(drawn.err.empty());
    CHECK_THAT(drawn.out, ContainsSubstring("a&quot;b\\N &amp;lt; &lt;c&gt;}") &&
                              ContainsSubstring("node &#45;&gt; x;"));
}

TEST_CASE("Operations keep their ids, and the validator notices a value used before it is defined",
          "[kernel-graph]") {
    std::vector<int> stores;
    forEachPass([&](std::string_view pass, const ir::Kernel& kernel) {
        CAPTURE(pass);
        CHECK_NOTHROW(validate(kernel));
        if (stores.empty())
            stores = kernel.control.operations(ir::Kind::Store);
        CHECK(std::ranges::count(kernel.control.operations(ir::Kind::Store), stores.at(0)) == 1);

        ir::Kernel broken = kernel;
        std::ranges::reverse(broken.control[ir::ControlGraph::root].body);
        CHECK_THROWS_AS(validate(broken), InternalError);
    });
}
