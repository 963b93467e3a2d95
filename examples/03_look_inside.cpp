// Compiling with no device, and writing the report, the graphs after each pass and the assembly.
// Open look_inside/product.html in a browser.
// Draw a graph with: dot -Tsvg look_inside/05_assignLayouts.dot -o graph.svg
#include <roller/roller.hpp>

#include <filesystem>
#include <fstream>
#include <iostream>

int main() try {
    using namespace roller;

    const kernels::Gemm gemm = kernels::gemm({.alpha = false, .beta = false});
    CommandKernel kernel(gemm.command, "product");
    kernel.setContext(Context(Target::Gfx950));
    kernel.setCommandParameters({.tile = {{128, 128, 64}}, .split = Split::None});

    // `prepare` follows no pointer, but the tensors must not overlap.
    constexpr int size = 256;
    std::vector<uint16_t> a(size_t{size} * size), b = a, d = a;
    CommandArguments arguments = gemm.command->createArguments();
    arguments.setTensor(gemm.a, a.data(), {size, size});
    arguments.setTensor(gemm.b, b.data(), {size, size}, {1, size});
    arguments.setTensor(gemm.d, d.data(), {size, size});
    const CompiledKernel compiled = kernel.prepare(arguments);

    const std::filesystem::path folder = "look_inside";
    std::filesystem::create_directories(folder);
    int number = 0;
    for (const auto& [pass, graph] : compiled.passes()) {
        ++number;
        const std::string name = (number < 10 ? "0" : "") + std::to_string(number) + "_" + pass + ".dot";
        std::ofstream(folder / name) << graph.toDOT();
    }
    std::ofstream(folder / "product.s") << compiled.assembly();
    std::ofstream(folder / "product.html") << kernel.report(arguments);
    std::cout << "wrote " << number << " graphs, the report and the assembly to " << folder << '\n';
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
