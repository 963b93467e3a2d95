// Loops whose cycles follow from the hardware's rules. Each iteration ends with two scalar instructions and a
// taken branch, which take 28 cycles of its wave.
#include "support/catch.hpp"
#include "support/hardware.hpp"
#include "support/loops.hpp"

#include <fmt/core.h>

using namespace roller;
using namespace roller::test;
using enum Target;

namespace {

constexpr double overhead = 28;

const std::string mfma16 = "v_mfma_f32_16x16x16_f16 v[8:11], v[4:5], v[6:7], v[8:11]\n";
const std::string mfma32 = "v_mfma_f32_32x32x8_f16 v[16:31], v[4:5], v[6:7], v[16:31]\n";
const std::string add = "v_add_f32 v40, v41, v42\n";
const std::string load = "global_load_dwordx4 v[12:15], v1, s[4:5]\n v_add_u32 v1, 4096, v1\n";

double cycles(const Loop& loop, Target target = Gfx942, const TimingOptions& options = {}) {
    return model(loop, target, options).mainLoop->cyclesPerIteration;
}

Approx near(double value, double share = 0.005) {
    return Approx(value).epsilon(share);
}

} // namespace

TEST_CASE("a loop of MFMAs takes their passes, however long it runs") {
    // The last MFMA covers 12 cycles of the loop's overhead.
    constexpr double iteration = 64 * 16 + overhead - 12;
    for (const uint32_t iterations : {3, 5, 6, 7, 100'000}) {
        const LaunchTime time = model({.body = repeat(mfma16, 64), .iterations = iterations}, Gfx942);
        CHECK(time.cycles == Approx(iterations * iteration + 120).margin(16));
        CHECK(time.seconds == near(time.cycles / 2.1e9 + 2e-6));
        CHECK(time.mainLoop->iterations == iterations);
        CHECK(time.mainLoop->matrixBusy == near(1024 / iteration));
        CHECK(time.mainLoop->stalls.at(0).cause == Activity::Branch);
        CHECK(time.rooflineSeconds == near(iterations * 1024 / 2.1e9 / 304));
    }
    // A second wave fills the gaps.
    CHECK(cycles({.body = repeat(mfma16, 64) + "s_barrier\n" + mfma16 + mfma16, .waves = 8}) ==
          near(2 * 66 * 16, 0.01));
}

TEST_CASE("MFMAs leave the VALU as many cycles as AMD's calculator says") {
    if (!haveHardwareData())
        return;
    int checked = 0;
    for (const TableRow& row : hardwareTable("matrix-layouts/instructions.csv")) {
        if ((row.at("arch") != "cdna2" && row.at("arch") != "cdna3") || row.at("m") != "16")
            continue;
        const auto registers = [&](int first, const char* column) {
            return fmt::format("v[{}:{}]", first, first + std::stoi(row.at(column)) - 1);
        };
        const std::string mfma =
            fmt::format("{0} {1}, {2}, {3}, {1}\n", row.at("instruction"), registers(16, "d_regs"),
                        registers(4, "a_regs"), registers(8, "b_regs"));
        const int hidden = std::stoi(row.at("valu_coexec_cycles")) / 4;
        INFO(mfma);
        CHECK(cycles({.body = repeat(mfma + repeat(add, hidden + 1), 8)},
                     row.at("arch") == "cdna2" ? Gfx90a : Gfx942) ==
              near(8 * (std::stoi(row.at("cycles")) + 4) + overhead));
        ++checked;
    }
    CHECK(checked > 10);
}

TEST_CASE("gfx950 hides six VALU instructions or three exponentials in an MFMA, and no packed ones") {
    const auto each = [](const std::string& between) {
        return (cycles({.body = repeat(mfma32 + between, 16) + mfma32}, Gfx950) - 32) / 16;
    };
    CHECK(each(repeat(add, 6)) == near(32));
    CHECK(each(repeat(add, 7)) == near(36));
    CHECK(each(repeat("v_exp_f32 v40, v41", 3)) == near(32));
    CHECK(each(repeat("v_exp_f32 v40, v41", 4)) == near(40));
    CHECK(each("v_pk_mul_f32 v[40:41], v[42:43], v[42:43]\n") == near(36));
}

TEST_CASE("waves share a port, and use different ones at once") {
    const std::string vector = repeat(add, 64), scalar = repeat("s_add_u32 s8, s8, 1", 64);
    CHECK(cycles({.body = vector + scalar}) == near(512 + overhead));
    CHECK(cycles({.body = vector, .waves = 8}) == near(512, 0.02));
    CHECK(cycles({.body = vector + scalar, .waves = 8}) == near(512 + overhead, 0.03));
    CHECK(cycles({.body = "s_nop 15"}) == near(64 + overhead));
}

TEST_CASE("bank conflicts multiply the time in LDS") {
    for (const auto& [target, conflictFree] : {std::pair(Gfx942, 32), std::pair(Gfx950, 16)}) {
        for (const int ways : {1, 2, 4}) {
            const LoopTime loop = *model({.body = repeat("ds_read_b128 v[4:7], v3", 32),
                                          .before = fmt::format("v_mul_u32_u24 v3, {}, v1", ways)},
                                         target)
                                       .mainLoop;
            CHECK(loop.cyclesPerIteration == near(32 * conflictFree * ways, 0.02));
            CHECK(loop.ldsConflicts == Approx(1 - 1.0 / ways).margin(0.02));
            CHECK(loop.stalls.at(0).cause == Activity::LdsQueue);
        }
    }
    CHECK(cycles({.body = "ds_read_b128 v[4:7], v1\n s_waitcnt lgkmcnt(0)", .waves = 1}) ==
          near(64 + 4 + overhead));
    CHECK(cycles({.body = repeat("ds_write_b128 v1, v[4:7]", 8), .waves = 1}) == near(8 * 20 + overhead));
}

TEST_CASE("a load that is used at once costs its latency, and a prefetched one nothing") {
    const std::string work = repeat(mfma16, 80), wait = "s_waitcnt vmcnt(0)\n";
    const Loop late{.body = load + wait + work, .waves = 1}, early{.body = wait + load + work, .waves = 1};
    const LoopTime stalled = *model(late, Gfx942).mainLoop;
    CHECK(stalled.cyclesPerIteration == near(80 * 16 + 880, 0.03));
    CHECK(stalled.stalls.at(0).cause == Activity::MemoryWait);
    CHECK(stalled.stalls.at(0).instruction == "s_waitcnt vmcnt(0)");
    CHECK(stalled[Activity::MemoryWait].exposed == near(880.0 / (80 * 16 + 880), 0.03));
    CHECK(cycles(early) == near(80 * 16, 0.03));

    CHECK(cycles(late, Gfx942, {.latencyFactor = 2}) == near(80 * 16 + 2 * 880, 0.03));
    CHECK(cycles(early, Gfx942, {.latencyFactor = 2}) == near(2 * 880, 0.03));
    // At half the clock, what lies beyond L2 takes half the cycles.
    CHECK(cycles(late, Gfx942, {.megahertz = 1050}) == near(80 * 16 + 214 + 333, 0.03));
}

TEST_CASE("a compute unit has at most 32 KiB in flight") {
    CHECK(cycles({.body = repeat(load, 8)}) == near(880, 0.05));
}

TEST_CASE("resident workgroups hide each other's latency, as far as LDS and registers allow") {
    Loop loop{.body = load + "s_waitcnt vmcnt(0)\n" + repeat(mfma16, 16),
              .before = "v_mov_b32 v1, 0",
              .workgroups = 4 * 304};
    const auto withResident = [&](uint32_t ldsBytes, uint32_t registers, uint32_t expected) {
        loop.ldsBytes = ldsBytes;
        loop.registers = registers;
        const LaunchTime time = model(loop, Gfx942, {.latencyFactor = 4});
        CHECK(time.residentWorkgroups == expected);
        return time.cycles;
    };
    const double alone = withResident(64 << 10, 64, 1);
    CHECK(withResident(0, 256, 2) == near(alone / 2, 0.15));
    CHECK(withResident(16 << 10, 64, 4) < 0.4 * alone);
}

TEST_CASE("a barrier holds every wave for the slowest") {
    const Loop loop{.body =
                        "s_cmp_lt_u32 s8, 64\n s_cbranch_scc0 skip\n" + repeat(add, 200) + "skip: s_barrier",
                    .before = "v_readfirstlane_b32 s8, v0"};
    const LaunchTime time = model(loop, Gfx942);
    CHECK(time.cycles == near(1000 * (800 + 12 + overhead)));
    CHECK(time.profile[Activity::Barrier].all == near(0.75 * 788 / 840, 0.02));
}

TEST_CASE("nested loops are extrapolated together") {
    const Loop loop{.body = "s_mov_b32 s8, 300\n inner:\n" + repeat(add, 10) +
                            "s_sub_u32 s8, s8, 1\n s_cmp_lg_u32 s8, 0\n s_cbranch_scc1 inner\n" +
                            repeat(add, 100),
                    .iterations = 200};
    const LaunchTime time = model(loop, Gfx942);
    CHECK(time.cycles == near(200 * (4 + 300 * (40 + overhead) - 16 + 400 + overhead), 0.001));
    CHECK(time.mainLoop->cyclesPerIteration == near(40 + overhead));
}
