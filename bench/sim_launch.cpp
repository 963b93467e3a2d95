// Launches one kernel on a simulator, for sim_triton.py. Each buffer is a file, which is rewritten
// afterwards; its address goes into the arguments at the given offset. The skipped check is ldsRaces,
// undefinedValues or none.
#include "isa/code_object.hpp"
#include "support/process.hpp"
#include "support/simulation.hpp"

#include <fstream>
#include <iostream>

int main(int count, char** words) try {
    using namespace roller;
    const std::vector<std::string> given(words + 1, words + count);
    if (given.size() < 8 || given.size() % 2 != 0)
        throw RequestError("usage: sim_launch CODE KERNEL GRID_X GRID_Y THREADS LDS ARGUMENTS SKIPPED_CHECK "
                           "[OFFSET BUFFER]...");
    const auto number = [&](size_t index) { return static_cast<uint32_t>(std::stoul(given[index])); };
    const std::string text = test::readText(given[0]);
    const std::vector<uint8_t> code(text.begin(), text.end());
    const auto simulator = makeSimulator(
        isa::readCodeObject(code).target,
        {.checks = {.undefinedValues = given[7] != "undefinedValues", .ldsRaces = given[7] != "ldsRaces"}});

    std::string arguments = test::readText(given[6]);
    std::vector<std::pair<std::string, test::DeviceArray<char>>> buffers;
    for (size_t index = 8; index < given.size(); index += 2) {
        const std::string content = test::readText(given[index + 1]);
        char* const address =
            buffers.emplace_back(given[index + 1], test::DeviceArray<char>(*simulator, content.size()))
                .second.data();
        std::ranges::copy(content, address);
        arguments.replace(number(index), sizeof address, reinterpret_cast<const char*>(&address),
                          sizeof address);
    }
    test::load(*simulator, code)
        ->kernel(given[1])
        ->launch({{number(2), number(3), 1}, {number(4), 1, 1}, number(5)},
                 std::as_bytes(std::span(arguments)), nullptr);
    for (const auto& [path, buffer] : buffers)
        std::ofstream(path, std::ios::binary).write(buffer.data(), std::ssize(buffer));
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
