// Each check, with its near miss. In a body, `<right|wrong>` marks what differs between the two.
#include "kernels.hpp"

#include "support/catch.hpp"

#include <optional>

namespace roller::test {
namespace {

using enum FaultKind;

struct Check {
    std::string_view name;
    FaultKind kind;
    std::string_view cause; ///< part of the report
    std::string body;
    uint32_t waves = 1, workgroups = 1;
};

std::string variant(std::string body, bool wrong) {
    for (size_t open = 0; (open = body.find('<')) != std::string::npos;) {
        const size_t bar = body.find('|', open), close = body.find('>', bar);
        body.replace(open, close + 1 - open,
                     wrong ? body.substr(bar + 1, close - bar - 1) : body.substr(open + 1, bar - open - 1));
    }
    return body;
}

std::optional<Fault> faultOf(Simulator& simulator, Module& module, size_t kernel, const Check& check) {
    const DeviceArray<uint32_t> memory(simulator, 512, 0);
    try {
        launch(module, "k" + std::to_string(kernel), {{check.workgroups, 1, 1}, {64 * check.waves, 1, 1}},
               memory.data());
        return std::nullopt;
    } catch (const SimulatorFault& fault) {
        return fault.fault();
    }
}

void runChecks(Target target, const std::vector<Check>& checks, const SimulatorOptions& options = {}) {
    std::vector<Snippet> snippets;
    for (const Check& check : checks)
        for (const bool wrong : {false, true})
            snippets.push_back({variant(check.body, wrong)});
    const auto simulator = makeSimulator(target, options);
    const auto module = load(*simulator, assembleSnippets(snippets, target));
    for (size_t index = 0; index < checks.size(); ++index) {
        const auto falseAlarm = faultOf(*simulator, *module, 2 * index, checks[index]);
        const auto fault = faultOf(*simulator, *module, 2 * index + 1, checks[index]);
        INFO(checks[index].name << "\nright: " << (falseAlarm ? SimulatorFault(*falseAlarm).what() : "passes")
                                << "\nwrong: " << (fault ? SimulatorFault(*fault).what() : "passes"));
        CHECK(!falseAlarm);
        CHECK((fault && fault->kind == checks[index].kind &&
               fault->cause.find(checks[index].cause) != std::string::npos));
    }
}

const std::string load2 = "global_load_dword v2, v1, s[4:5]; ", load3 = "global_load_dword v3, v1, s[4:5]; ",
                  store2 = "; global_store_dword v1, v2, s[4:5]", fillLds = "ds_write_b32 v1, v0; ",
                  readLds = "ds_read_b32 v2, v1; s_waitcnt lgkmcnt(0)",
                  loadToLds = "s_mov_b32 m0, 0; s_nop 0; buffer_load_dword v1, s[8:11], 0 offen lds; ";

/// Workgroup 0 runs `first`, and the others `second`.
std::string split(const std::string& first, const std::string& second) {
    return "s_cmp_lg_u32 s2, 0; s_cbranch_scc1 1f; " + first + "; s_endpgm; 1:; " + second;
}

/// Data is in the first bytes, and the flag at 1024.
std::string handOver(const std::string& publish, const std::string& poll, const std::string& consume) {
    return "v_mov_b32 v4, 1024; v_mov_b32 v5, 1; " +
           split(publish, "2:; " + poll +
                              "; s_waitcnt vmcnt(0); v_cmp_eq_u32 vcc, 0, v3; s_cbranch_vccnz 2b; " +
                              consume);
}

const std::string storeData = "global_store_dword v1, v0, s[4:5]",
                  raiseFlag = "; global_store_dword v4, v5, s[4:5] sc1",
                  publish = storeData + "; buffer_wbl2 sc1; s_waitcnt vmcnt(0)" + raiseFlag,
                  poll = "global_load_dword v3, v4, s[4:5] sc1", consume = "buffer_inv sc1; " + load2;

} // namespace

// clang-format off
TEST_CASE("registers and LDS in flight") {
    runChecks(Target::Gfx942, {
        {"a load in order", MissingWait, "vmcnt(1) must", load2 + load3 + "s_waitcnt vmcnt(<1|2>)" + store2},
        {"stores count", MissingWait, "reads v2", load2 + "<global_store_dword v1, v0, s[4:5]|>; s_waitcnt vmcnt(1)" + store2},
        {"overwriting", MissingWait, "overwrites v2", load2 + "<s_waitcnt vmcnt(0)|>; v_mov_b32 v2, 0"},
        {"two loads to one register", MissingWait, "overwrites v2", fillLds + load2 + "<" + load2 + "|ds_read_b32 v2, v1>"},
        {"an AGPR", MissingWait, "reads a1", "global_load_dwordx2 a[0:1], v1, s[4:5]; <s_waitcnt vmcnt(0)|>; v_accvgpr_read_b32 v2, a1"},
        {"LDS in order", MissingWait, "lgkmcnt(1) must", fillLds + "ds_read_b32 v2, v1; ds_read_b32 v3, v1; s_waitcnt lgkmcnt(<1|2>)" + store2},
        {"scalar loads in any order", MissingWait, "reads s12",
         "s_load_dword s12, s[4:5], 0; s_load_dword s13, s[4:5], 4; s_waitcnt lgkmcnt(<0|1>); v_mov_b32 v2, s12"},
        {"a scalar load may overtake LDS", MissingWait, "reads v2",
         fillLds + "ds_read_b32 v2, v1; s_load_dword s12, s[4:5], 1024; s_waitcnt lgkmcnt(<0|1>)" + store2},
        {"flat needs both counters", MissingWait, "vmcnt(0) lgkmcnt(0)",
         "v_mov_b64 v[4:5], s[4:5]; flat_load_dword v2, v[4:5]; s_waitcnt vmcnt(0) <lgkmcnt(0)|>" + store2},
        {"flat may overtake", MissingWait, "reads v2",
         "v_mov_b64 v[4:5], s[4:5]; " + load2 + "<" + load3 + "|flat_load_dword v3, v[4:5]>; s_waitcnt vmcnt(1)" + store2},
        {"a barrier drains nothing", MissingWait, "reads v2", load2 + "<s_waitcnt vmcnt(0)|>; s_barrier" + store2},
        {"reading a load to LDS", MissingWait, "reads LDS", loadToLds + "s_waitcnt <vmcnt|lgkmcnt>(0); " + readLds},
        {"loading over a read", MissingWait, "writes LDS", fillLds + "ds_read_b32 v2, v1; s_waitcnt lgkmcnt(<0|1>); " + loadToLds},
    });
}

TEST_CASE("wait states, on the path that runs") {
    const std::string product = "v_mfma_f32_16x16x4_f32 v[2:5], v0, v0, 0; ";
    runChecks(Target::Gfx942, {
        {"a matrix result", MissingWaitState, "v_mfma", product + "s_nop <9|8>" + store2},
        {"a branch around the wait", MissingWaitState, "v_mfma", product + "s_cmp_eq_u32 s2, <1|0>; s_cbranch_scc1 1f; s_nop 15; 1:" + store2},
    });
}

TEST_CASE("undefined bits") {
    runChecks(Target::Gfx950, {
        {"stored", UndefinedValue, "v7 before it was written", "v_add_u32 v2, 1, <v0|v7>" + store2},
        {"as an address", UndefinedValue, "the address", "v_and_b32 v2, <0|4>, v7; global_load_dword v3, v2, s[4:5]"},
        {"as a branch", UndefinedValue, "s20 before", "s_and_b32 s12, s20, <0|1>; s_cbranch_scc1 1f; 1:"},
        {"in EXEC", UndefinedValue, "EXEC", "v_cmp_lt_u32 vcc, 5, <v0|v7>; s_and_saveexec_b64 s[12:13], vcc"},
        {"a select", UndefinedValue, "lane 63", "v_cmp_gt_u32 vcc, <64|63>, v0; s_nop 1; v_cndmask_b32 v2, v7, v0, vcc" + store2},
        {"inactive lanes", UndefinedValue, "lane 0", "s_mov_b32 exec_lo, -2; v_mov_b32 v2, 1; <|s_mov_b32 exec_lo, -1>" + store2},
        {"a half", UndefinedValue, "v7", "v_pack_b32_f16 v2, v0, v7; global_store_<short|dword> v1, v2, s[4:5]"},
        {"a permutation", UndefinedValue, "v7", "s_mov_b32 s12, <0x0C030201|0x04030201>; v_perm_b32 v2, v7, v0, s12" + store2},
        {"a nibble", UndefinedValue, "v7", "v_lshl_or_b32 v2, v7, 4, 3; v_and_b32 v2, <15|31>, v2" + store2},
        {"carries go up", UndefinedValue, "v7", "v_lshl_add_u32 v2, v7, 16, v0; global_store_short<|_d16_hi> v1, v2, s[4:5]"},
        {"a kept half", UndefinedValue, "v2 before", "<v_mov_b32 v2, 0|>; v_fma_f16 v2, v0, v0, v0; s_nop 0" + store2},
        {"an FP8 pair", UndefinedValue, "v2 before", "v_cvt_pk_fp8_f32 v2, v0, v0; global_store_<short|dword> v1, v2, s[4:5]"},
        {"another lane", UndefinedValue, "v7", "v_writelane_b32 v7, 5, 3; s_nop 1; v_readlane_b32 s12, v7, <3|4>; s_nop 1; v_mov_b32 v2, s12" + store2},
        {"LDS", UndefinedValue, "LDS that was never", "ds_write_<b32|b16> v1, v0; " + readLds + store2},
        {"through LDS", UndefinedValue, "v7", "v_pack_b32_f16 v3, v0, v7; ds_write_b32 v1, v3; ds_read_u16 v2, v1 offset:<0|2>; s_waitcnt lgkmcnt(0)" + store2},
        {"a matrix row", UndefinedValue, "v7", "s_mov_b32 exec_lo, -3; v_mov_b32 v7, 0; s_mov_b32 exec_lo, -1; s_nop 1; "
         "v_mfma_f32_16x16x4_f32 v[8:11], v7, v0, 0; s_nop 15; global_store_dword v1, <v8|v9>, s[4:5]"},
        {"a matrix column", UndefinedValue, "v7", "s_mov_b32 exec_hi, -3; v_mov_b32 v7, 0; s_nop 1; v_mfma_f32_16x16x4_f32 v[2:5], v0, v7, 0; "
         "s_nop 15; s_mov_b64 exec, <13|2>" + store2},
        {"an undeclared argument", UndefinedValue, "outside every argument", "s_load_dword s12, s[0:1], <4|8>; s_waitcnt lgkmcnt(0); v_mov_b32 v2, s12" + store2},
    });
}

TEST_CASE("disputed behaviour") {
    const std::string wait = "; s_waitcnt vmcnt(0)";
    runChecks(Target::Gfx950, {
        {"a load with soffset", Disputed, "soffset", "s_movk_i32 s12, <768|772>; buffer_load_dword v2, v1, s[8:11], s12 offen" + wait + store2},
        {"a store with soffset", Disputed, "soffset", "s_movk_i32 s12, 1000; <v_or_b32 v1, 0x80000000, v1|>; buffer_store_dword v0, v1, s[8:11], s12 offen"},
        {"an empty buffer", Disputed, "soffset", "s_mov_b32 s10, <0|4>; s_mov_b32 s12, -8; buffer_store_dword v0, v1, s[8:11], s12 offen"},
        {"a straddling dword", Disputed, "last byte", "s_movk_i32 s10, <252|254>; buffer_load_dword v2, v1, s[8:11], 0 offen" + wait + store2},
        {"an unused straddling dword", Disputed, "last byte", "s_movk_i32 s10, 6; buffer_load_dwordx2 v[2:3], off, s[8:11], 0" + wait + "; <|v_mov_b32 v2, v3>" + store2},
        {"zeros to LDS", Disputed, "zeros to LDS", "v_mov_b32 v3, <0|1>; ds_write_b32 v1, v3; s_waitcnt lgkmcnt(0); s_mov_b32 s10, 16; " + loadToLds + wait + "; " + readLds + store2},
        {"a carry into the stride", Disputed, "stride", "<|s_bitset1_b32 s9, 16>; buffer_load_dword v2, v1, s[8:11], 0 offen"},
        {"a partial transpose", Disputed, "every lane", "v_lshlrev_b32 v1, 1, v1; <|s_mov_b32 exec_hi, 0>; ds_read_b64_tr_b16 v[2:3], v1"},
    });
}

TEST_CASE("bounds, alignment, traps and what is not modelled") {
    runChecks(Target::Gfx950, {
        {"past the end", OutOfBounds, "of an allocation of 2048", "global_load_dword v2, v1, s[4:5] offset:<1792|1793>"},
        {"before the start", OutOfBounds, "before an allocation", "global_store_byte v1, v0, s[4:5] offset:<0|-1>"},
        {"a buffer larger than its memory", OutOfBounds, "writes", "s_movk_i32 s10, <2048|2052>; buffer_store_dword v0, v1, s[8:11], 0 offen offset:1796"},
        {"a zero data format", OutOfBounds, "writes", "s_mov_b32 s10, -1; <s_mov_b32 s11, 0|>; buffer_store_dword v0, v1, s[8:11], 0 offen offset:4000"},
        {"a scalar load", OutOfBounds, "reads", "s_load_dword s12, s[4:5], <2044|2048>"},
        {"the arguments", OutOfBounds, "arguments", "s_mov_b64 exec, 1; global_store_dword v1, v0, <s[4:5]|s[0:1]>"},
        {"LDS", OutOfBounds, "has 1024", "ds_write_b32 v1, v0 offset:<768|769>"},
        {"LDS, by a load", OutOfBounds, "has 1024", "s_mov_b32 m0, <0|4>; s_nop 0; global_load_lds_dwordx4 v1, s[4:5]"},
        {"scratch", OutOfBounds, "scratch", "<s_mov_b64 exec, 0|>; scratch_store_dword v1, v0, off"},
        {"VGPRs", OutOfBounds, "128 VGPRs", "v_mov_b64 <v[126:127]|v[128:129]>, 0"},
        {"AGPRs", OutOfBounds, "32 AGPRs", "v_accvgpr_write_b32 <a31|a32>, 0"},
        {"SGPRs", OutOfBounds, "32 SGPRs", "s_mov_b32 <s25|s32>, 0"},
        {"the code", OutOfBounds, "past the end", "s_branch <0|1>"},
        {"an atomic", Misaligned, "atomic", "global_atomic_add v1, v0, s[4:5] offset:<4|2>"},
        {"a transposing read", Misaligned, "multiple of 8", "v_lshlrev_b32 v1, 1, v1; ds_read_b64_tr_b16 v[2:3], v1 offset:<8|4>"},
        {"a trap", Trap, "trap 2", "s_cmp_eq_u32 s2, <0|1>; s_cbranch_scc1 1f; s_trap 2; 1:"},
        {"an opcode", Unsupported, "v_cubeid_f32", "<v_max3_f32|v_cubeid_f32> v2, v0, v0, v0"},
        {"a rounding mode", Unsupported, "nearest even", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), <0|3>"},
    });
}

TEST_CASE("LDS races") {
    const std::string other = "v_xor_b32 v3, 256, v1; ", readOther = "; ds_read_b32 v2, v3", writeOther = "; ds_write_b32 v3, v1";
    const std::string ownRows = "v_readfirstlane_b32 s12, v1; s_mov_b32 m0, s12; s_nop 4; buffer_load_dword v1, s[8:11], 0 offen lds; ";
    runChecks(Target::Gfx942, {
        {"no barrier", LdsRace, "wave 0, with `ds_", other + fillLds + "s_waitcnt lgkmcnt(0); <s_barrier|>" + readOther, 2},
        {"no wait", LdsRace, "wrote", other + fillLds + "<s_waitcnt lgkmcnt(0)|>; s_barrier; s_waitcnt lgkmcnt(0)" + readOther, 2},
        {"a weak wait", LdsRace, "wrote", other + fillLds + "ds_write_b32 v1, v0 offset:512; s_waitcnt lgkmcnt(<1|2>); s_barrier" + readOther, 2},
        {"a later barrier serves", LdsRace, "wrote", other + fillLds + "s_barrier; s_waitcnt lgkmcnt(0); <s_barrier|>" + readOther, 2},
        {"overwriting a read", LdsRace, "read without", other + "ds_read_b32 v2, v1; <s_waitcnt lgkmcnt(0)|>; s_barrier" + writeOther, 2},
        {"bytes of one dword", LdsRace, "wrote", "v_lshrrev_b32 v3, 6, v0; ds_write_<b8|b16> v3, v0", 2},
        {"one value", LdsRace, "wrote", "v_and_b32 v3, 255, v1; ds_write_b32 v3, <v3|v0>", 2},
        {"atomics", LdsRace, "ds_read_b32", "v_mov_b32 v3, 0; ds_add_u32 v3, v0; <ds_add_u32 v3, v0|ds_read_b32 v2, v3>", 2},
        {"a load to LDS", LdsRace, "buffer_load", other + ownRows + "s_waitcnt <vmcnt|lgkmcnt>(0); s_barrier" + readOther, 2},
        {"a wave that has ended", LdsRace, "wrote", other + "v_cmp_lt_u32 vcc, 63, v0; s_cbranch_vccnz 1f; " + fillLds + "s_endpgm; 1:; <s_barrier|>" + readOther, 2},
    });
}

TEST_CASE("global races, in either start order") {
    const std::string mine = "v_lshl_add_u32 v3, s2, 8, v1; ";
    const std::string byWave0 = "; v_cmp_lt_u32 vcc, 63, v0; s_cbranch_vccnz 3f; buffer_wbl2 sc1; s_waitcnt vmcnt(0)" + raiseFlag + "; 3:";
    const StartOrder order = GENERATE(StartOrder::Forward, StartOrder::Reverse);
    const bool forward = order == StartOrder::Forward;
    runChecks(Target::Gfx942, {
        {"two writers", GlobalRace, "wrote", mine + "global_store_dword <v3|v1>, v3, s[4:5]", 1, 2},
        {"one value", GlobalRace, "wrote", mine + "global_store_dword v1, <v0|v3>, s[4:5]", 1, 2},
        {"bytes of one dword", GlobalRace, "wrote", "v_add_u32 v3, s2, v1; v_sub_u32 v2, 77, v3; global_store_<byte|short> v3, v2, s[4:5]", 1, 2},
        {"in place", GlobalRace, "byte 256", mine + "global_load_dword v2, v3, s[4:5]; s_waitcnt vmcnt(0); global_store_dword v3, v2, s[4:5] offset:<0|4>", 1, 2},
        {"many readers", GlobalRace, "no flag", load2 + "s_cmp_eq_u32 s2, 3; s_cbranch_scc0 1f; global_store_dword v1, v0, s[4:5] offset:<256|252>; 1:", 1, 5},
        {"atomics", GlobalRace, "no flag", split("global_atomic_or v1, v0, s[4:5]", "<global_atomic_add v1, v0, s[4:5]|" + load2 + ">"), 1, 3},
        {"part of a byte", GlobalRace, "no flag", split("global_load_ubyte v3, v1, s[4:5]", "v_mov_b32 v2, <0xF0|0xFF>; global_atomic_or v1, v2, s[4:5]"), 1, 2},
        {"an atomic on other bytes", GlobalRace, "no flag", split("global_store_byte v1, v0, s[4:5]", "v_mov_b32 v2, <0xF00|0xF0>; global_atomic_or v1, v2, s[4:5]"), 1, 2},
        {"two waves", GlobalRace, "no barrier", "v_xor_b32 v3, 256, v1; " + storeData + "; <s_barrier|>; global_load_dword v2, v3, s[4:5]", 2},
        {"the scalar cache", GlobalRace, "scalar cache", storeData + "; s_waitcnt vmcnt(0); s_load_dword s12, s[4:5], <256|0>"},
        {"no write-back", GlobalRace, "another L2", handOver(storeData + "; <buffer_wbl2 sc1|>; s_waitcnt vmcnt(0)" + raiseFlag, poll, consume), 1, 2},
        {"written through", GlobalRace, "another L2", handOver(storeData + " <sc1|sc0>; s_waitcnt vmcnt(0)" + raiseFlag, poll, consume), 1, 2},
        {"an unfinished write-back", GlobalRace, "another L2", handOver(storeData + "; buffer_wbl2 sc1; s_waitcnt vmcnt(<0|1>)" + raiseFlag, poll, consume), 1, 2},
        {"an unfinished store", GlobalRace, "finished", handOver(storeData + " sc1; <s_waitcnt vmcnt(0)|>" + raiseFlag, poll, consume), 1, 2},
        {"another wave's store", GlobalRace, "finished", handOver(storeData + "; <s_waitcnt vmcnt(0)|>; s_barrier" + byWave0, poll, consume), 2, 2},
        {"no invalidation", GlobalRace, "buffer_inv", handOver(publish, poll, "buffer_inv <sc1|sc0>; " + load2), 1, 2},
        {"an early invalidation", GlobalRace, "buffer_inv", handOver(publish, poll + "; <s_waitcnt vmcnt(0)|>; buffer_inv sc1", load2), 1, 2},
        {"a load past the caches", GlobalRace, "buffer_inv", handOver(publish, poll, "global_load_dwordx4 v[8:11], v1, s[4:5] <sc1|>"), 1, 2},
        {"a cached flag", GlobalRace, forward ? "wrote" : "read", handOver(publish, "global_load_dword v3, v4, s[4:5] <sc1|>", consume), 1, 2},
    }, {.startOrder = order});
}

TEST_CASE("global races with one L2") {
    const std::string flag90a = "; global_store_dword v4, v5, s[4:5]", poll90a = "global_load_dword v3, v4, s[4:5] glc";
    runChecks(Target::Gfx90a, {
        {"one L2: no wait", GlobalRace, "finished", handOver(storeData + "; <s_waitcnt vmcnt(0)|>" + flag90a, poll90a, "buffer_wbinvl1_vol; " + load2), 1, 2},
        {"one L2: no invalidation", GlobalRace, "wbinvl1", handOver(storeData + "; s_waitcnt vmcnt(0)" + flag90a, poll90a, "<buffer_wbinvl1_vol|>; " + load2), 1, 2},
    });
}

TEST_CASE("deadlocks") {
    const std::string countUp = "s_mov_b32 s12, 0; 1:; s_add_u32 s12, s12, <1|2>; s_cmp_lg_u32 s12, 999; s_cbranch_scc1 1b";
    const std::string arrive = "s_mov_b64 exec, 1; v_mov_b32 v4, 1024; v_mov_b32 v5, 1; global_atomic_add v4, v5, s[4:5]; 1:; " + poll + "; s_waitcnt vmcnt(0); ";
    runChecks(Target::Gfx942, {
        {"a flag that nobody raises", Deadlock, "no other workgroup", handOver("<" + publish + "|>", poll, consume), 1, 3},
        {"more than are resident", Deadlock, "all 3 resident", arrive + "v_cmp_gt_u32 vcc, <3|4>, v3; s_cbranch_vccnz 1b", 1, 4},
        {"a barrier", Deadlock, "1 others wait at a barrier", "v_cmp_lt_u32 vcc, <127|63>, v0; 1:; s_cbranch_vccnz 1b; s_barrier", 2},
        {"a loop around a barrier", Deadlock, "without changing", "1:; s_barrier; s_cmp_eq_u32 s2, <1|0>; s_cbranch_scc1 1b", 2},
        {"a count in a vector register", Deadlock, "without changing", "1:; v_add_u32 v0, <1|0>, v0; v_cmp_gt_u32 vcc, 2000, v0; s_cbranch_vccnz 1b"},
        {"a loop that misses its end", Deadlock, "limit of 50000", countUp},
    }, {.residentWorkgroups = 3, .instructionLimit = 50'000});
}
// clang-format on

TEST_CASE("a report gives the instruction, its address, the wave and the cause") {
    const Target target = Target::Gfx942;
    const auto simulator = makeSimulator(target);
    const auto module =
        load(*simulator,
             assembleSnippets(
                 {{"s_cmp_lg_u32 s2, 2; s_cbranch_scc1 1f; v_cmp_gt_u32 vcc, 64, v0; s_cbranch_vccnz 1f; " +
                   load2 + "v_mov_b32 v3, v2; 1:"}},
                 target));
    const Check shape{.waves = 2, .workgroups = 3};
    const Fault fault = faultOf(*simulator, *module, 0, shape).value();
    CHECK(fault.kernel == "k0");
    CHECK(fault.instruction.starts_with("v_mov_b32"));
    CHECK(fault.address % 256 == 56);
    CHECK(fault.workgroup == WorkgroupId{2, 0, 0});
    CHECK(fault.wave == 1);
    CHECK(fault.cause.find("global_load_dword v2") != std::string::npos);

    simulator->setOptions({.checks = SimulatorChecks::none()});
    CHECK(!faultOf(*simulator, *module, 0, shape));
}

} // namespace roller::test
