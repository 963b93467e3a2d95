// The HTML report.
#include "support/catch.hpp"
#include "support/recorder.hpp"

#include <roller/command_kernel.hpp>
#include <roller/short_form.hpp>

using namespace roller;
using namespace roller::test;

TEST_CASE("The report has every view of a product, and names stay text in it", "[report]") {
    const std::string name = "</pre><script>x</script>\"'&lt;\\N\n\xff";
    CommandBuilder build;
    const auto a = build.input(name, DataType::Half, 2), b = build.input("b", DataType::Half, 2);
    const auto d = build.output("d", DataType::Half, matmul(a, transpose(b)));
    CommandArguments arguments = build.command()->createArguments();
    for (int number = 0; const auto tag : {a.tag(), b.tag(), d})
        arguments.setTensor(tag, Recorder::addressOf(number++), {1024, 1024});
    CommandKernel kernel(build.command(), name);
    kernel.setContext(Context(Target::Gfx942));
    kernel.setCommandParameters({.tile = {{64, 64, 64}}, .split = Split::None});

    const std::string page = kernel.report(arguments);
    const auto count = [&](std::string_view text) {
        size_t found = 0;
        for (size_t at = page.find(text); at != std::string::npos; at = page.find(text, at + 1))
            ++found;
        return found;
    };
    CHECK(count("<script") == 0);
    CHECK(count("<pre") == count("</pre>"));
    CHECK(count("&lt;script&gt;x") > 0);   // from Graphviz
    CHECK(count("&#60;script&#62;x") > 0); // from roller
    CHECK(count("<svg") == 2 * kernel.prepare(arguments).passes().size() + 1);

    // Eight lanes load a row of 64 halves, so row 1 starts with lane 8.
    CHECK(count("<tr><th>1<td style=--n:8 title='wave 0, lane 8, element 0'>8") > 0);
    CHECK(count("16 bytes a lane: <b>no conflict</b>") == 4);
    CHECK(count("main loop's 16 iterations") == 1);
    CHECK(count("<td>v_mfma_f32_16x16x16_f16") == 16);
}
