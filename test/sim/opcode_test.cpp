// Code that LLVM chose for stated computations must give the host's answers. See kernels/cases.hip.
#include "kernels.hpp"

#include "lib/formats/format.hpp"
#include "support/catch.hpp"
#include "support/covered_opcodes.hpp"
#include "support/process.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cmath>
#include <random>

namespace roller::test {
namespace {

constexpr uint32_t inputCount = 256, slotBytes = 64;

const std::vector<std::string> languageOptions{"-fwrapv", "-ffp-contract=off", "-fno-strict-aliasing"};

class HostReference {
public:
    HostReference() {
        const std::string library = folder_ / "cases.so";
        std::vector<std::string> command{"clang-22", "-x",    "c++", "-std=c++20",
                                         "-shared",  "-fPIC", "-o",  library};
        command.insert(command.end(), languageOptions.begin(), languageOptions.end());
        command.insert(command.end(), {std::string(ROLLER_SIM_KERNELS) + "/cases.hip", "-lm"});
        const ProgramResult result = runProgram(command);
        INFO(result.err);
        REQUIRE(result.status == 0);
        library_ = {dlopen(library.c_str(), RTLD_NOW), dlclose};
        REQUIRE(library_ != nullptr);
        check = reinterpret_cast<decltype(check)>(dlsym(library_.get(), "check"));
        check(0, ~0U, nullptr, 0, 0, counts.data());
    }

    const char* (*check)(int, uint32_t, const uint64_t*, uint32_t, uint64_t, uint64_t*);
    std::array<uint64_t, 2> counts{}; ///< of uniform cases, and of all

private:
    TemporaryFolder folder_;
    std::shared_ptr<void> library_;
};

/// Any bits but a signalling NaN's, an edge of the range, or a value of ordinary size.
uint64_t randomFloat(const FloatFormat& format, std::mt19937_64& random) {
    const uint64_t one = encodeFloat(format, 1, Overflow::Saturate),
                   smallestNormal = uint64_t{1} << format.mantissaBits;
    const std::array<uint64_t, 8> edges{0,
                                        1,
                                        smallestNormal - 1,
                                        smallestNormal,
                                        one,
                                        format.largestCode,
                                        format.overflowCode(),
                                        format.nanCode};
    const uint64_t kind = random() % 8, bits = random() & format.magnitudeMask();
    const uint64_t magnitude =
        kind == 0  ? edges[random() % edges.size()]
        : kind < 4 ? std::min(bits, format.largestCode)
        : kind < 5 ? encodeFloat(format, static_cast<double>(random() % 16) / 2, Overflow::Saturate)
                   : one - 4 * smallestNormal + bits % (12 * smallestNormal);
    return magnitude | (random() & format.signMask());
}

uint64_t randomInteger(std::mt19937_64& random) {
    const uint64_t kind = random() % 8, power = uint64_t{1} << random() % 64;
    const std::array<uint64_t, 4> constants{40000, static_cast<uint64_t>(-300), 0x80000000, 0x8000};
    return kind < 4    ? random()
           : kind == 4 ? random() % 5 - 2
           : kind == 5 ? power - random() % 2
           : kind == 6 ? random() % power
                       : constants[random() % 4];
}

void fillPools(std::span<uint64_t> pools) {
    std::mt19937_64 random(1);
    for (size_t at = 0; at < pools.size(); ++at) {
        const size_t pool = at / (size_t{3} * inputCount), operand = at / inputCount % 3;
        const FloatFormat& format = formatOf(pool == 1   ? DataType::Half
                                             : pool == 2 ? DataType::Float
                                                         : DataType::Double);
        pools[at] = pool == 0 ? randomInteger(random) : 0;
        for (int shift = 0; pool != 0 && shift < 64; shift += format.bits())
            pools[at] |= randomFloat(format, random) << shift;
        if (operand != 0 && random() % 16 == 0)
            pools[at] = pools[at - inputCount];
    }
}

void runCases(const HostReference& host, Simulator& simulator) {
    const Target target = simulator.target();
    const auto module = load(simulator, compileKernels("cases.hip", target, languageOptions));
    const DeviceArray<uint64_t> pools(simulator, size_t{12} * inputCount),
        results(simulator, host.counts[1] * inputCount);
    const DeviceArray<uint8_t> slots(simulator, results.size() * slotBytes);
    fillPools(pools);
    for (const bool uniform : {false, true}) {
        const uint32_t cases = host.counts[uniform ? 0 : 1];
        launch(*module, uniform ? "uniform" : "perLane",
               {{uniform ? 1 : inputCount / 64, cases, 1}, {64, 1, 1}}, pools.data(), results.data(),
               slots.data());
        std::string wrong;
        for (uint32_t at = 0; at < cases * inputCount; ++at) {
            std::array<uint64_t, 4> shown{};
            const int number = std::array{910, 942, 950}[static_cast<size_t>(target)];
            if (const char* text = host.check(number, at / inputCount, pools.data(), at % inputCount,
                                              results[at], shown.data())) {
                wrong += fmt::format("{} of {:#x}, {:#x}, {:#x} gave {:#x}, not {:#x}\n", text, shown[0],
                                     shown[1], shown[2], results[at], shown[3]);
                at |= inputCount - 1;
            }
        }
        INFO(toString(target) << (uniform ? ", uniform:\n" : ", per lane:\n") << wrong);
        CHECK(wrong.empty());
    }
}

} // namespace

TEST_CASE("clang's code for stated computations gives the host's answers") {
    const HostReference host;
    SimulatorCounters counters;
    for (const Target target : allTargets) {
        const auto simulator = makeSimulator(target);
        runCases(host, *simulator);
        counters += simulator->counters();
    }
    CHECK_THAT(missingFrom(counters, opcodesOfClangCases()), Catch::Matchers::Equals(""));
}

} // namespace roller::test
