// Wait counts, LDS dependences and control flow, each with its near miss.
#include "snippets.hpp"
#include "support/catch.hpp"

#include <roller/error.hpp>

#include <elf.h>

using namespace roller;

namespace {

/// Each snippet, with part of its one finding, or "" for none.
void expect(const std::vector<std::pair<std::string, std::string>>& cases) {
    std::vector<std::string> snippets;
    snippets.reserve(cases.size());
    for (const auto& example : cases)
        snippets.push_back(example.first);
    const auto findings = test::checkSnippets(snippets, Target::Gfx950);
    for (size_t index = 0; index < cases.size(); ++index) {
        INFO(snippets[index] << '\n' << test::describe(findings[index]));
        CHECK(findings[index].size() == (cases[index].second.empty() ? 0 : 1));
        CHECK_THAT(test::describe(findings[index]), ContainsSubstring(cases[index].second));
    }
}

std::string repeated(const std::string& text, size_t count) {
    std::string result;
    while (count-- > 0)
        result += text;
    return result;
}

const std::string load1 = "global_load_dword v1, v[8:9], off;", load2 = "global_load_dword v2, v[8:9], off;";
const std::string store = "global_store_dword v[8:9], v7, off;", flat = "flat_load_dword v2, v[8:9];";
const std::string read1 = "ds_read_b32 v1, v7;", read2 = "ds_read_b32 v2, v7;",
                  scalar = "s_load_dword s4, s[0:1], 0;";
const std::string use1 = "v_mov_b32 v3, v1;", use2 = "v_mov_b32 v3, v2;";

} // namespace

TEST_CASE("Each counter retires in its own order") {
    expect({
        {load1 + use1 + use1, "`v_mov_b32_e32 v3, v1` at 0x"},
        {load1 + "v_mov_b32 v1, 0", "it overwrites the result of `global_load_dword v1, v[8:9], off`"},
        {load1 + load1, ""},
        {load1 + read1, "s_waitcnt vmcnt(0) must come first"},
        {load1 + load2 + "s_waitcnt vmcnt(1);" + use1, ""},
        {load1 + load2 + "s_waitcnt vmcnt(1);" + use2, "vmcnt(0) must"},
        {load1 + load2 + "s_waitcnt vmcnt(2) lgkmcnt(0);" + use1, "vmcnt(1) must"},
        {load1 + store + "s_waitcnt vmcnt(1);" + use1, ""},
        {load1 + "buffer_inv sc1;s_waitcnt vmcnt(1);" + use1, "vmcnt(0) must"},
        {load1 + "s_barrier;" + use1, "error"},
        {load1 + repeated(store, 70) + "s_waitcnt vmcnt(62);" + use1, ""},
        {load1 + repeated(store, 70) + "s_waitcnt vmcnt(63);" + use1, "vmcnt(62) must"},
        {read1 + read2 + "s_waitcnt lgkmcnt(1);" + use1, ""},
        {read1 + "ds_bpermute_b32 v2, v7, v7;s_waitcnt lgkmcnt(1);" + use2, "lgkmcnt(0) must"},
        {read1 + scalar + "s_waitcnt lgkmcnt(1);" + use1, "lgkmcnt(0) must"},
        {scalar + read1 + read2 + "s_waitcnt lgkmcnt(1);" + use1, ""},
        {scalar + "s_load_dword s5, s[0:1], 0;s_waitcnt lgkmcnt(1);s_mov_b32 s6, s4", "lgkmcnt(0) must"},
        {scalar + scalar, "overwrites"},
        {scalar + "s_waitcnt lgkmcnt(0);s_mov_b32 s6, s4", ""},
        {"s_load_dwordx2 vcc, s[0:1], 0;s_cbranch_vccz 0", "reads the result"},
        {flat + "s_waitcnt vmcnt(0);" + use2, "vmcnt(0) lgkmcnt(0) must"},
        {flat + "s_waitcnt lgkmcnt(0);" + use2, "vmcnt(0) lgkmcnt(0) must"},
        {flat + "s_waitcnt vmcnt(0);s_waitcnt lgkmcnt(0);" + use2, ""},
        {flat + load1 + "s_waitcnt vmcnt(1) lgkmcnt(0);" + use2, "error"},
        {load1 + flat + "s_waitcnt vmcnt(1);" + use1, "error"},
        {"global_atomic_add v1, v[8:9], v7, off sc0;" + use1, "error"},
        {load1 + "s_set_gpr_idx_on s0, gpr_idx(SRC0)", "unknown"},
    });
}

TEST_CASE("Waits are checked on every path") {
    const std::string longJump =
        "s_getpc_b64 s[2:3];s_add_u32 s2, s2, 20;s_addc_u32 s3, s3, 0;s_setpc_b64 s[2:3];s_endpgm;s_endpgm;";
    expect({
        {load1 + "s_cbranch_execz 1f;s_waitcnt vmcnt(0);1:;" + use1, "error"},
        {load1 + "s_cbranch_scc0 1f;" + load2 + "1:;s_waitcnt vmcnt(1);" + use1, "vmcnt(0) must"},
        {load1 + "s_cbranch_scc0 1f;" + load2 + "s_branch 2f;1:;" + store + "2:;s_waitcnt vmcnt(1);" + use1,
         ""},
        {"1:;" + use1 + load1 + "s_cbranch_scc0 1b", "error"},
        {load1 + load2 + "1:;s_waitcnt vmcnt(1);" + use1 + load1 + "s_waitcnt vmcnt(1);" + use2 + load2 +
             "s_cbranch_scc0 1b",
         ""},
        {load1 + load2 + "1:;s_waitcnt vmcnt(1);" + use1 + load1 + "s_cbranch_scc0 1b", "vmcnt(0) must"},
        {load1 + longJump + use1, "error"},
        {"s_call_b64 s[30:31], 1f;" + use1 + "s_endpgm;1:;" + load1 + "s_setpc_b64 s[30:31]", "error"},
        {"s_call_b64 s[30:31], 1f;" + use1 + "s_endpgm;1:;" + load1 +
             "s_waitcnt vmcnt(0);s_setpc_b64 s[30:31]",
         ""},
        {"s_call_b64 s[30:31], 1f;" + use1 + "s_call_b64 s[30:31], 2f;s_endpgm;1:;s_setpc_b64 s[30:31];2:;" +
             load1 + "s_setpc_b64 s[30:31]",
         ""},
        {"s_cbranch_scc0 1f;s_getpc_b64 s[2:3];s_add_u32 s2, s2, 12;s_addc_u32 s3, s3, 0;1:;s_setpc_b64 "
         "s[2:3]",
         "computed address"},
        {"s_setpc_b64 s[0:1]", "computed address"},
    });
}

TEST_CASE("An LDS dependence is an error, absent or unknown, as far as addresses tell") {
    const std::string fill = "s_nop 0;global_load_lds_dword v[8:9], off;", lanes = "v_lshlrev_b32 v7, 2, v0;";
    const std::string fillAt256 = lanes + "s_movk_i32 m0, 256;" + fill;
    expect({
        {fillAt256 + "ds_read_b32 v1, v7 offset:256",
         "it uses LDS that is written by `global_load_lds_dword"},
        {fillAt256 + "s_waitcnt lgkmcnt(0);ds_write_b32 v7, v1 offset:256", "vmcnt(0) must"},
        {fillAt256 + "s_waitcnt vmcnt(0);ds_read_b32 v1, v7 offset:256", ""},
        {fillAt256 + "ds_read_b32 v1, v7;ds_read_b32 v2, v7 offset:512", ""},
        {fillAt256 + "ds_read_b32 v1, v7 offset:4", "unknown"},
        {fillAt256 + "ds_read2st64_b32 v[2:3], v7 offset0:2 offset1:3", ""},
        {fillAt256 + "ds_read2_b32 v[2:3], v7 offset0:0 offset1:3", "unknown"},
        {fillAt256 + "v_xor_b32 v7, 0x230, v7;" + read1, ""},
        {fillAt256 + "v_or_b32 v7, 0x100, v7;" + read1, "error"},
        {fillAt256 + "ds_read_b32 v1, v6", "unknown"},
        {fillAt256 + "1:;" + read1 + "v_add_u32 v7, 4, v7;s_cbranch_scc0 1b", "unknown"},
        {"s_mov_b64 exec, 1;" + fillAt256 + "ds_read_b32 v1, v7 offset:256", "unknown"},
        {lanes + "s_mov_b32 m0, s7;" + fill + read1, "unknown"},
        {fillAt256 + "s_mov_b32 m0, 0;" + fill + "s_waitcnt vmcnt(1);ds_read_b32 v1, v7 offset:256", ""},
        {fillAt256 + "s_mov_b32 m0, 0;" + fill + "s_waitcnt vmcnt(1);" + read1, "error"},
        {lanes + "ds_write_b32 v7, v1;ds_write_b32 v7, v1 offset:256;s_mov_b32 m0, 0;" + fill,
         "lgkmcnt(1) must"},
        {fillAt256 + "s_barrier", "a barrier waits for no memory"},
        {"ds_write_b32 v7, v1;s_barrier", "unknown"},
        {"ds_write_b32 v7, v1;s_waitcnt lgkmcnt(0);s_barrier", ""},
        {"ds_write_b32 v7, v1;ds_bpermute_b32 v2, v7, v7;s_waitcnt lgkmcnt(1);s_barrier", ""},
    });
}

TEST_CASE("Only errors and disputed findings fail a report") {
    const auto report = [](const std::string& snippet) {
        return test::check(test::assembleSnippets({snippet}, Target::Gfx942));
    };
    const CheckReport undecided = report("ds_write_b32 v7, v1;s_barrier;s_load_dwordx2 s[0:1], s[0:1], 0");
    CHECK((undecided.passed() && undecided.count(Severity::Unknown) == 1 &&
           undecided.count(Severity::Warning) == 1));
    CHECK((undecided.instructions == 4 && undecided.kernels.size() == 1));
    CHECK_FALSE(report("buffer_store_dwordx4 v[0:3], off, s[8:11], s12;v_mov_b32 v1, 0").passed());
    CHECK_THROWS_AS(report(repeated("global_load_lds_dword v[8:9], off;", 2100)), LimitError);
}

TEST_CASE("Clauses are free where the code object rules out XNACK") {
    std::vector<uint8_t> object =
        test::assembleSnippets({load1 + "global_load_dword v8, v[10:11], off"}, Target::Gfx942);
    CHECK_FALSE(test::check(object).passed());
    object[offsetof(Elf64_Ehdr, e_flags) + 1] ^= 3;
    CHECK(test::check(object).passed());
}
