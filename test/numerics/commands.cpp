// Whole elementwise Commands: random ones against the interpreter, assertions, and how they use memory.
#include "job.hpp"

using namespace roller;
using namespace roller::test;
using enum DataType;

TEST_CASE("Random elementwise Commands agree with the interpreter", "[gpu][property]") {
    const Target target = GENERATE(from_range(allTargets));
    Harness harness(target);
    for (uint64_t seed : propertySeeds(120)) {
        if (allTargets.at(seed % 3) != target)
            continue;
        const RandomCommand job = randomCommand(seed, {.maxElements = seed % 8 == 0 ? 20000 : 2000});
        for (bool specialize : {true, false}) {
            INFO("seed " << seed << (specialize ? "" : ", general") << '\n' << job.toString());
            CHECK_THAT(job.differenceOn(harness.device(),
                                        [&](const RuntimeArguments& arguments) {
                                            harness.run(*job.command, arguments, {}, specialize);
                                        }),
                       Catch::Matchers::Equals(""));
        }
    }
}

TEST_CASE("An assertion traps if it fails for any element, and only then", "[assert]") {
    Harness harness(makeSimulator(GENERATE(from_range(allTargets))));
    constexpr int size = 3001;
    // Past the end a thread holds zeros, which must not count.
    for (int wrong : {-1, 0, 1500, size - 1}) {
        Codes codes(size, 1);
        if (wrong >= 0)
            codes[wrong] = 0;
        Job job;
        const CommandValue x = job.tensor(Int32, codes);
        assertion(x > 0);
        job.keep(x + 1);
        std::optional<FaultKind> fault;
        try {
            const Codes sums = job.run(harness)[0];
            CHECK(sums == Codes(size, 2));
        } catch (const SimulatorFault& error) {
            fault = error.fault().kind;
        }
        CHECK(fault == (wrong < 0 ? std::nullopt : std::optional(FaultKind::Trap)));
    }
}

TEST_CASE("Copies use only 128-bit accesses, and transpose in LDS with no bank conflict", "[elementwise]") {
    const auto simulator = makeSimulator(GENERATE(from_range(allTargets)));
    Harness harness(simulator);
    constexpr int side = 256;
    for (const auto& [from, to] :
         {std::pair(Float, Float), {Half, Half}, {Float, BFloat16}, {FP8, FP8}, {Double, Double}})
        for (bool isTransposed : {false, true}) {
            INFO(toString(from) << " to " << toString(to) << (isTransposed ? ", transposed" : ""));
            Codes codes = awkwardCodes(from, size_t{side} * side);
            codes.resize(size_t{side} * side);
            Job job;
            job.keep(
                job.tensor({from, {side, side}, isTransposed ? Dimensions{1, side} : Dimensions{}}, codes),
                {to, {side, side}});
            simulator->resetCounters();
            job.check(harness);
            SimulatorCounters counters = simulator->counters();
            CHECK(counters.opcodes["buffer_load_dwordx4"] * 64 * 16 == counters.globalBytesRead);
            CHECK(counters.opcodes["buffer_store_dwordx4"] * 64 * 16 == counters.globalBytesWritten);
            CHECK((counters.ldsBytesRead != 0) == isTransposed);
            CHECK(counters.ldsConflictCycles == 0);
        }
}
