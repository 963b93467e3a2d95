// Whole kernels from clang, the simulator as a Device, and mutants of those kernels.
#include "kernels.hpp"

#include "isa/code_object.hpp"
#include "lib/formats/format.hpp"
#include "support/catch.hpp"
#include "support/covered_opcodes.hpp"
#include "support/mutation.hpp"

#include <xmmintrin.h>

#include <future>
#include <iostream>
#include <numeric>
#include <random>
#include <set>

namespace roller::test {
namespace {

LaunchShape line(uint32_t workgroups, uint32_t threads, uint32_t dynamicLds = 0) {
    return {{workgroups, 1, 1}, {threads, 1, 1}, dynamicLds};
}

DeviceArray<uint32_t> counting(Simulator& simulator, size_t count) {
    DeviceArray<uint32_t> values(simulator, count);
    std::iota(values.begin(), values.end(), 1);
    return values;
}

bool adds(Simulator& simulator, Module& module) {
    constexpr uint32_t count = 2500;
    const DeviceArray<uint32_t> subnormals = counting(simulator, count), sum(simulator, count);
    launch(module, "add", line(3, 256), subnormals.data(), subnormals.data(), sum.data(), count);
    return std::ranges::equal(sum, subnormals,
                              [](uint32_t twice, uint32_t once) { return twice == 2 * once; });
}

/// A matrix of small integers times its own transpose.
bool multiplies(Simulator& simulator, Module& module) {
    constexpr uint32_t size = 128, depth = 128, distinct = 17;
    static const auto reference = [] {
        std::mt19937 random(1);
        std::array<std::array<int, depth>, distinct> rows{};
        std::vector<uint16_t> matrix;
        std::vector<float> product;
        for (auto& row : rows)
            std::ranges::generate(row, [&] { return static_cast<int>(random() % 15) - 7; });
        for (uint32_t at = 0; at < size * size; ++at) {
            const auto& row = rows[at / size % distinct];
            matrix.push_back(encodeFloat(formatOf(DataType::Half), row[at % depth], Overflow::Saturate));
            product.push_back(static_cast<float>(
                std::inner_product(row.begin(), row.end(), rows[at % size % distinct].begin(), 0)));
        }
        return std::pair(matrix, product);
    }();
    const DeviceArray<uint16_t> a(simulator, reference.first.size());
    const DeviceArray<float> c(simulator, reference.second.size());
    std::ranges::copy(reference.first, a.begin());
    launch(module, "gemm", line(1, 256), a.data(), a.data(), c.data(), size, depth);
    return std::memcmp(c.data(), reference.second.data(), c.size_bytes()) == 0;
}

bool reduces(Simulator& simulator, Module& module) {
    constexpr uint32_t workgroups = 9, count = workgroups * 256;
    const DeviceArray<uint32_t> values = counting(simulator, count),
                                partials(simulator, size_t{workgroups} * 4), result(simulator, 2, 0);
    launch(module, "reduce", line(workgroups, 256, 1024), values.data(), partials.data(), &result[0],
           &result[1]);
    return result[0] == 0 && result[1] == count * (count + 1) / 2;
}

bool chains(Simulator& simulator, Module& module) {
    const DeviceArray<uint32_t> rows = counting(simulator, size_t{5} * 128), ready(simulator, 5, 0);
    std::vector<uint32_t> wanted = rows.values();
    for (size_t at = 128; at < wanted.size(); ++at)
        wanted[at] += wanted[at / 128 * 128 - 1 - at % 128];
    launch(module, "chain", line(5, 128), rows.data(), ready.data());
    return rows.values() == wanted;
}

bool locks(Simulator& simulator, Module& module) {
    const DeviceArray<uint32_t> words(simulator, 2, 0);
    launch(module, "locked", line(20, 64), &words[0], &words[1]);
    return words[0] == 0 && words[1] == 190;
}

bool counts(Simulator& simulator, Module& module) {
    const DeviceArray<uint8_t> garbage(simulator, size_t{6} * 256);
    const DeviceArray<uint32_t> histogram(simulator, 256, 0);
    std::vector<uint32_t> wanted(256);
    for (const uint8_t value : garbage)
        ++wanted[value];
    launch(module, "histogram", line(6, 256), garbage.data(), histogram.data());
    return histogram.values() == wanted;
}

bool reverses(Simulator& simulator, Module& module) {
    const DeviceArray<uint32_t> from = counting(simulator, 256), to(simulator, 256);
    launch(module, "reverse", line(2, 128), from.data(), to.data());
    return std::ranges::equal(to, from,
                              [](uint32_t got, uint32_t place) { return got == ((place - 1) ^ 127) + 1; });
}

bool knowsItsPlace(Simulator& simulator, Module& module) {
    const DeviceArray<uint32_t> out = counting(simulator, size_t{10} * 6 * 10);
    std::vector<uint32_t> wanted;
    wanted.reserve(out.size());
    for (uint32_t at = 0; at < out.size(); ++at)
        wanted.push_back(std::array{0, 1, 1, 2, 3, 5, 8, 13, 21, 34}[at % 10] +
                         100 * std::array{2, 3, 5, 7, 11, 13}[at / 10 % 6] + 10000 * (at / 60));
    launch(module, "coordinates", {{2, 2, 2}, {5, 3, 5}}, out.data());
    return out.values() == wanted;
}

const std::map<std::string, bool (*)(Simulator&, Module&)> runners{
    {"add", adds},     {"gemm", multiplies},  {"reduce", reduces},   {"chain", chains},
    {"locked", locks}, {"histogram", counts}, {"reverse", reverses}, {"coordinates", knowsItsPlace}};

struct Fixture {
    const std::shared_ptr<Simulator> simulator = makeSimulator(Target::Gfx942);
    const std::shared_ptr<Module> module = load(*simulator, programs(Target::Gfx942));
};

} // namespace

TEST_CASE("clang's kernels are right, with no false alarm, in any start order") {
    SimulatorCounters counters;
    for (const Target target : allTargets) {
        const auto simulator = makeSimulator(target);
        const auto module = load(*simulator, programs(target));
        for (const StartOrder order : {StartOrder::Forward, StartOrder::Reverse, StartOrder::Shuffled}) {
            simulator->setOptions({.threads = 3, .startOrder = order});
            for (const auto& [name, run] : runners) {
                INFO(name << " on " << toString(target));
                CHECK(run(*simulator, *module));
            }
        }
        counters += simulator->counters();
    }
    CHECK_THAT(missingFrom(counters, opcodesOfClangKernels()), Catch::Matchers::Equals(""));
}

TEST_CASE("code objects of versions 4 and 5, and preloaded arguments") {
    for (const char* version : {"-mcode-object-version=4", "-mcode-object-version=5"}) {
        const auto simulator = makeSimulator(Target::Gfx942);
        const Bytes code = compileKernels("programs.hip", Target::Gfx942,
                                          {version, "-mllvm", "-amdgpu-kernarg-preload-count=16"});
        REQUIRE(isa::readCodeObject(code).find("add")->descriptor.preloadDwords != 0);
        const auto module = load(*simulator, code);
        CHECK(adds(*simulator, *module));
        CHECK(knowsItsPlace(*simulator, *module));
    }
}

TEST_CASE("weakening the waits, wait states and barriers of clang's kernels is caught") {
    // The others have barriers within one wave's work, waits that repeat another, or a loop that is not
    // reached.
    const std::set<std::string> tight{"add", "gemm", "histogram", "coordinates"};
    std::map<std::string, int> totals;
    for (const Target target : allTargets) {
        const auto simulator = makeSimulator(target, {.startOrder = StartOrder::Reverse});
        for (const auto& [name, run] : runners) {
            const MutationReport report =
                mutationTest(*simulator, programs(target), name,
                             [&, run = run](Module& module) { return run(*simulator, module); });
            std::string survivors;
            for (const std::string& survivor : report.survivors)
                survivors += survivor + '\n';
            INFO(name << " on " << toString(target) << '\n' << survivors);
            CHECK(report.wrongResults == 0);
            CHECK(report.caught() > (tight.contains(name) ? 0 : std::ssize(report.survivors)));
            CHECK((survivors.empty() || !tight.contains(name)));
            CHECK(survivors.find(" s_nop 1 ->") == std::string::npos);
            CHECK(survivors.find("nothing") == std::string::npos);
            totals["survived"] += static_cast<int>(report.survivors.size());
            for (const auto& [kind, count] : report.faults)
                totals[std::string(toString(kind))] += count;
        }
    }
    for (const auto& [outcome, count] : totals)
        std::cout << "mutants, " << outcome << ": " << count << '\n';
}

TEST_CASE_METHOD(Fixture, "a chain of workgroups deadlocks only if the first cannot start") {
    simulator->setOptions({.residentWorkgroups = 1});
    CHECK(chains(*simulator, *module));
    simulator->setOptions({.residentWorkgroups = 5, .startOrder = StartOrder::Reverse});
    CHECK(chains(*simulator, *module));
    simulator->setOptions({.residentWorkgroups = 4, .startOrder = StartOrder::Reverse});
    CHECK_THROWS_WITH(chains(*simulator, *module), Catch::Matchers::StartsWith("deadlock in kernel chain"));
}

TEST_CASE_METHOD(Fixture, "chosen workgroups run over memory far larger than the host's") {
    constexpr uint32_t count = 0xFFFFFC00, last = count / 1024 - 1;
    const DeviceArray<float> x(*simulator, count), y(*simulator, count), sum(*simulator, count);
    x[count - 1] = 2;
    y[count - 1] = 3;
    simulator->setOptions({.chooseWorkgroups = [](const LaunchShape& shape) {
        return std::vector<WorkgroupId>{{shape.workgroups[0] - 1, 0, 0}, {0, 0, 0}, {0, 0, 0}};
    }});
    launch(*module, "add", line(last + 1, 256), x.data(), y.data(), sum.data(), count);
    CHECK(sum[count - 1] == 5);
    CHECK(simulator->counters().workgroups == 2);

    simulator->setOptions(
        {.chooseWorkgroups = [](const LaunchShape&) { return std::vector<WorkgroupId>{{3, 0, 0}}; }});
    CHECK_THROWS_AS(adds(*simulator, *module), ParameterError);
}

TEST_CASE_METHOD(Fixture, "counters are exact") {
    constexpr uint32_t size = 128, depth = 64;
    const DeviceArray<uint16_t> a(*simulator, size_t{size} * depth, 0);
    const DeviceArray<float> c(*simulator, size_t{size} * size);
    const auto arguments = packArguments(a.data(), a.data(), c.data(), size, depth);
    module->kernel("gemm")->launch(line(1, 256), arguments, nullptr);

    const SimulatorCounters counters = simulator->counters();
    CHECK(counters.waves == 4);
    CHECK(counters.matrixFlops == uint64_t{2} * size * size * depth);
    CHECK(counters.globalBytesRead == 2 * a.size_bytes());
    CHECK(counters.globalBytesWritten == c.size_bytes());
    CHECK(counters.ldsBytesWritten == 2 * a.size_bytes());
    CHECK(counters.ldsBytesRead == 4 * a.size_bytes());
    CHECK(counters.ldsCycles - counters.ldsConflictCycles == 6 * a.size_bytes() / 128);
    CHECK(counters.opcodes.at("v_mfma_f32_16x16x16_f16") == 256);

    simulator->resetCounters();
    CHECK(simulator->counters().instructions == 0);
}

TEST_CASE_METHOD(Fixture, "threads launch at once, and each launch uses several") {
    simulator->setOptions({.threads = 2});
    const auto work = [&] {
        const DeviceArray<uint32_t> values(*simulator, size_t{200} * 256, 1), partials(*simulator, 800),
            result(*simulator, 2, 0);
        launch(*module, "reduce", line(200, 256, 1024), values.data(), partials.data(), &result[0],
               &result[1]);
        return result[1];
    };
    auto other = std::async(std::launch::async, work);
    CHECK(work() == 200 * 256);
    CHECK(other.get() == 200 * 256);
    CHECK(simulator->counters().workgroups == 400);
}

TEST_CASE_METHOD(Fixture, "the host's floating-point mode neither matters nor changes") {
    const unsigned before = _mm_getcsr(), flushing = before | 0x8040;
    _mm_setcsr(flushing);
    const bool right = adds(*simulator, *module);
    const unsigned after = _mm_getcsr();
    _mm_setcsr(before);
    CHECK(right);
    CHECK(after == flushing);
}

TEST_CASE_METHOD(Fixture, "memory starts as garbage, and is checked to the byte until it is freed") {
    std::shared_ptr<void> memory = simulator->allocate(100);
    char* const address = static_cast<char*>(memory.get());
    std::array<char, 101> host{};
    simulator->copyToHost(host.data(), address, 100);
    CHECK(std::ranges::count(host, 0) < 10);
    CHECK_THROWS_AS(simulator->copyToDevice(address, host.data(), 101), DeviceError);
    CHECK_THROWS_AS(simulator->copyToHost(host.data(), address + 1, 100), DeviceError);
    memory.reset();
    CHECK(!simulator->isAllocated(address, 1));
    CHECK_THROWS_AS(launch(*module, "add", line(1, 256), address, address, address, 4), SimulatorFault);
    CHECK_THROWS_AS(simulator->allocate(SIZE_MAX), DeviceError);
    CHECK_THROWS_AS(simulator->allocate(SIZE_MAX / 2), DeviceError);
}

TEST_CASE_METHOD(Fixture, "bad requests are refused before anything runs") {
    const void* const null = nullptr;
    CHECK_THROWS_AS(load(*simulator, programs(Target::Gfx950)), TargetError);
    CHECK_THROWS_AS(load(*simulator, std::span(programs(Target::Gfx942)).first(1000)), CodeObjectError);
    CHECK_THROWS_AS(module->kernel("subtract"), RequestError);
    CHECK_THROWS_AS(launch(*module, "add", line(1, 256), null), ArgumentError);
    CHECK_THROWS_AS(launch(*module, "add", line(1, 512), null, null, null, 0), ParameterError);
    CHECK_THROWS_AS(launch(*module, "add", line(1, 256, 65537), null, null, null, 0), ParameterError);
    CHECK_THROWS_AS(simulator->setOptions({.threads = -1}), ParameterError);
    launch(*module, "add", line(0, 256), null, null, null, 4);
    CHECK(simulator->counters().launches == 0);

    // An unknown instruction, and v_mov_b64 v[3:4], 0, whose registers are misaligned.
    const auto strange =
        load(*simulator, assembleSnippets({{".long 0xFFFFFFFF"}, {".long 0x7E067080"}}, Target::Gfx942));
    CHECK_THROWS_AS(strange->kernel("k0"), CodeObjectError);
    CHECK_THROWS_AS(strange->kernel("k1"), CodeObjectError);
}

} // namespace roller::test
