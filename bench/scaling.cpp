// How compile time and memory grow with the length of a Command. Each case runs in a process of its own, so
// that its peak memory is its own.
#include <roller/roller.hpp>

#include <fmt/core.h>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>

using namespace roller;

namespace {

struct Chain {
    const char* name;
    int operationsInStep;
    CommandValue (*step)(const CommandValue& y, const CommandValue& x, const RandomSource& random);
    bool startsWithProduct = false;
};

const std::array<Chain, 8> chains{{
    {"multiply and add", 2, [](auto& y, auto& x, auto&) { return y * x + x; }},
    {"the same after a product", 2, [](auto& y, auto& x, auto&) { return y * x + x; }, true},
    {"transpose and add", 2, [](auto& y, auto& x, auto&) { return transpose(y) + x; }},
    {"compare and select", 3, [](auto& y, auto& x, auto&) { return select(y > x, x, -y); }},
    {"assertions", 3, [](auto& y, auto& x, auto&) { return assertion(y > x), y + x; }},
    {"Philox draws", 3,
     [](auto& y, auto&, auto& random) { return y + cast(randomBits(random), DataType::Float); }},
    {"division", 1, [](auto& y, auto& x, auto&) { return y / x; }},
    {"GELU", 1, [](auto& y, auto&, auto&) { return gelu(y); }},
}};

void measure(const Chain& chain, int operations) {
    CommandBuilder build;
    const CommandValue x = build.input("x", DataType::Float, 2),
                       seed = build.scalar("seed", DataType::UInt64);
    const RandomSource random = philox(seed);
    CommandValue y = chain.startsWithProduct ? matmul(x, x) : x;
    for (int count = 0; count < operations; count += chain.operationsInStep)
        y = chain.step(y, x, random);
    const auto output = build.output("y", DataType::Float, y);
    CommandArguments arguments = build.command()->createArguments();
    arguments.setTensor(x, std::bit_cast<void*>(uintptr_t{1} << 40), {1001, 1001});
    arguments.setTensor(output, std::bit_cast<void*>(uintptr_t{2} << 40), {1001, 1001});
    arguments.setScalar(seed, 1);

    CommandKernel kernel(build.command());
    kernel.setContext(Context(Target::Gfx942));
    const std::clock_t start = std::clock();
    kernel.prepare(arguments);
    const double milliseconds = 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    fmt::print(" {:.0f} ms, {} MB |", milliseconds, usage.ru_maxrss / 1024);
}

} // namespace

int main() try {
    fmt::print("| Chain of | 100 operations | 1,000 | 10,000 |\n|---|---|---|---|\n");
    for (const Chain& chain : chains) {
        fmt::print("| {} |", chain.name);
        for (const int operations : {100, 1000, 10000}) {
            std::fflush(stdout);
            if (fork() == 0)
                return measure(chain, operations), 0;
            wait(nullptr);
        }
        fmt::print("\n");
    }
    return 0;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
}
