// Each hazard at its distance, and one wait state short of it.
#include "isa/operands.hpp"
#include "isa/print.hpp"
#include "snippets.hpp"
#include "support/catch.hpp"
#include "support/hardware.hpp"

#include <roller/simulator.hpp>

#include <algorithm>

using namespace roller;
using namespace roller::isa;

namespace {

struct Pair {
    std::string first, second;
    unsigned waitStates = 0;
    Severity severity = Severity::Error;
};

std::string spaced(const Pair& pair, unsigned waitStates) {
    std::string text = pair.first + ';';
    for (; waitStates > 0; waitStates -= std::min(waitStates, 16U))
        text += "s_nop " + std::to_string(std::min(waitStates, 16U) - 1) + ';';
    return text + pair.second;
}

/// At its distance a pair may have only findings milder than its own.
void checkPairs(const std::vector<Pair>& pairs, Target target) {
    std::vector<std::string> snippets;
    for (const Pair& pair : pairs) {
        snippets.push_back(spaced(pair, pair.waitStates));
        snippets.push_back(spaced(pair, std::max(pair.waitStates, 1U) - 1));
    }
    const auto findings = test::checkSnippets(snippets, target);
    for (size_t index = 0; index < pairs.size(); ++index) {
        const auto &enough = findings[2 * index], &tooFew = findings[2 * index + 1];
        const Severity severity = pairs[index].severity;
        INFO(toString(target) << ": " << snippets[2 * index] << '\n'
                              << test::describe(enough) << test::describe(tooFew));
        CHECK(
            std::ranges::all_of(enough, [&](const Finding& finding) { return finding.severity > severity; }));
        if (pairs[index].waitStates > 0)
            CHECK((tooFew.size() == 1 && tooFew[0].severity == severity));
    }
}

const std::map<std::string, std::string> firstInstructions{
    {"VALU writes SGPR", "v_readfirstlane_b32 s4, v9"},
    {"v_cmp writes VCC", "v_cmp_lt_f32 vcc, v8, v9"},
    {"v_cmp writes SGPR pair", "v_cmp_lt_f32 s[4:5], v8, v9"},
    {"v_add_co writes VCC", "v_add_co_u32 v8, vcc, v8, v9"},
    {"VALU writes VCC", "v_div_scale_f32 v8, vcc, v9, v9, v9"},
    {"VALU writes VGPR", "v_mov_b32 v0, v9"},
    {"v_cmpx writes EXEC", "v_cmpx_lt_f32 s[20:21], v8, v9"},
    {"transcendental writes VGPR", "v_exp_f32 v0, v9"},
    {"SDWA write with dst_sel WORD_1", "v_mov_b32_sdwa v0, v9 dst_sel:WORD_1"},
    {"SDWA write with dst_sel WORD_0", "v_mov_b32_sdwa v0, v9 dst_sel:WORD_0"},
    {"VOP3 write to high half (op_sel)", "v_fma_f16 v0, v9, v9, v9 op_sel:[0,0,0,1]"},
    {"v_pk_add_f32 (default op_sel_hi)", "v_pk_add_f32 v[0:1], v[8:9], v[8:9]"},
    {"v_cvt_pk_fp8_f32 to low half", "v_cvt_pk_fp8_f32 v0, v8, v9"},
    {"v_cvt_pk_fp8_f32 to high half", "v_cvt_pk_fp8_f32 v0, v8, v9 op_sel:[0,0,1]"},
    {"v_cvt_sr_fp8_f32 to byte 0", "v_cvt_sr_fp8_f32 v0, v8, v9"},
    {"v_cvt_sr_fp8_f32 to byte 1", "v_cvt_sr_fp8_f32 v0, v8, v9 op_sel:[0,0,1,0]"},
    {"buffer_store_dwordx4 with constant soffset", "buffer_store_dwordx4 v[0:3], off, s[8:11], 0"},
    {"buffer_store_dwordx4 with SGPR soffset", "buffer_store_dwordx4 v[0:3], off, s[8:11], s12"},
    {"buffer_store_dwordx2", "buffer_store_dwordx2 v[0:1], off, s[8:11], 0"},
    {"global_store_dwordx4", "global_store_dwordx4 v[8:9], v[0:3], off"},
    {"ds_write_b128", "ds_write_b128 v8, v[0:3]"},
    {"SALU writes M0", "s_mov_b32 m0, 0"},
    {"s_setreg MODE", "s_setreg_b32 hwreg(HW_REG_MODE), s0"},
    {"v_dot writes VGPR", "v_dot2_f32_f16 v0, v8, v9, v10"},
    {"s_load (XNACK possible)", "s_load_dword s4, s[0:1], 0"},
    {"buffer load (XNACK possible)", "buffer_load_dword v1, v0, s[8:11], 0 offen"},
};

const std::map<std::string, std::string> secondInstructions{
    {"VMEM reads it", "buffer_load_dword v1, off, s[8:11], s4"},
    {"VALU reads it as a constant", "v_mov_b32 v1, s4"},
    {"SALU reads it", "s_mov_b32 s5, s4"},
    {"SMEM reads it", "s_load_dword s6, s[4:5], 0"},
    {"v_readlane uses it as lane select", "v_readlane_b32 s6, v1, s4"},
    {"v_cndmask reads VCC", "v_cndmask_b32 v1, v2, v3, vcc"},
    {"v_cndmask reads it", "v_cndmask_b32 v1, v2, v3, s[4:5]"},
    {"v_addc_co reads carry", "v_addc_co_u32 v1, vcc, v2, v3, vcc"},
    {"v_div_fmas", "v_div_fmas_f32 v1, v2, v3, v4"},
    {"DPP reads it", "v_mov_b32_dpp v1, v0 row_shr:1"},
    {"DPP", "v_mov_b32_dpp v1, v2 row_shr:1"},
    {"v_readfirstlane reads it", "v_readfirstlane_b32 s6, v0"},
    {"v_readfirstlane", "v_readfirstlane_b32 s6, v2"},
    {"VALU reads EXEC as a constant", "v_mov_b32 v1, exec_lo"},
    {"ordinary VALU", "v_mov_b32 v1, v2"},
    {"buffer load", "buffer_load_dword v1, off, s[8:11], 0"},
    {"other VALU reads it", "v_mov_b32 v4, v0"},
    {"transcendental reads it", "v_log_f32 v4, v0"},
    {"VALU reads it", "v_mov_b32 v4, v0"},
    {"VALU overwrites it", "v_mov_b32 v0, 0"},
    {"v_cvt_pk_fp8_f32 to high half of it", "v_cvt_pk_fp8_f32 v0, v8, v9 op_sel:[0,0,1]"},
    {"v_cvt_sr_fp8_f32 to byte 1 of it", "v_cvt_sr_fp8_f32 v0, v8, v9 op_sel:[0,0,1,0]"},
    {"v_cvt_sr_fp8_f32 to byte 2 of it", "v_cvt_sr_fp8_f32 v0, v8, v9 op_sel:[0,0,0,1]"},
    {"VALU overwrites its data", "v_mov_b32 v1, 0"},
    {"buffer load to LDS", "buffer_load_dword off, s[8:11], 0 lds"},
    {"s_getreg MODE", "s_getreg_b32 s1, hwreg(HW_REG_MODE)"},
    {"same opcode reads it as accumulator", "v_dot2_f32_f16 v1, v8, v9, v0"},
    {"v_permlane swap reads it", "v_permlane32_swap_b32 v1, v0"},
    {"v_permlane swap", "v_permlane16_swap_b32 v1, v2"},
    {"next s_load overwrites its address", "s_load_dword s0, s[2:3], 0"},
    {"next buffer load overwrites its address", "buffer_load_dword v0, off, s[8:11], 0"},
};

/// An MFMA by the table's name for it, with D in v64 onwards and C in v128 onwards.
Instruction matrixInstruction(std::string name) {
    const uint8_t format = name.ends_with("_f6") ? 2 : name.ends_with("_f4") ? 4 : 0;
    name = name.substr(0, name.find("_f", 0));
    std::erase(name, '_');
    for (size_t index = 0; index < opcodeCount; ++index) {
        const OpcodeInfo& row = opcodeTable[index];
        for (std::string known :
             {std::string(row.name), std::string(row.gfx90aName != nullptr ? row.gfx90aName : "")}) {
            std::erase(known, '_');
            if (!std::ranges::equal(known, name, {}, {}, [](char letter) { return std::tolower(letter); }))
                continue;
            const uint8_t inputs = row.src[0].count != 0 ? row.src[0].count : f8f6f4Registers(format);
            Instruction result{Opcode(index),
                               {},
                               {vgpr(64, row.dst[0].count)},
                               {vgpr(0, inputs), vgpr(16, inputs), vgpr(128, row.dst[0].count)},
                               {.cbsz = format, .blgp = format}};
            std::fill(result.src.begin() + 3, result.src.begin() + row.srcCount, vgpr(32));
            return result;
        }
    }
    throw std::runtime_error("no opcode is " + name);
}

std::map<std::string, Pair> matrixPairs(const Instruction& mfma, Target target) {
    const auto reading = [&](Instruction next, size_t source, uint32_t number) {
        next.dst[0].value = 192;
        next.src[source].value = number;
        return toString(next, target);
    };
    const std::string text = toString(mfma, target);
    const Instruction other =
        matrixInstruction(mfma.dst[0].count == 16 ? "V_MFMA_F32_32X32X8F16" : "V_MFMA_F32_16X16X16F16");
    return {{"d_to_same_c", {text, reading(mfma, 2, 64)}},
            {"d_to_overlapping_c", {text, reading(mfma, 2, 66)}},
            {"d_to_c_of_other_opcode", {text, reading(other, 2, 64)}},
            {"d_to_a_or_b", {text, reading(mfma, 1, 64)}},
            {"d_to_valu_read", {text, "v_mov_b32 v40, v65"}},
            {"d_to_valu_write", {text, "v_mov_b32 v65, 0"}},
            {"d_to_vmem_read", {text, "global_store_dword v[40:41], v65, off"}},
            {"d_to_lds_read", {text, "ds_write_b32 v40, v65"}},
            {"d_to_load_write", {text, "global_load_dword v65, v[40:41], off"}},
            {"c_to_valu_write", {text, "v_mov_b32 v129, 0"}},
            {"c_to_load_write", {text, "ds_read_b32 v129, v40"}},
            {"a_to_valu_write", {text, "v_mov_b32 v0, 0"}},
            {"valu_write_to_a", {"v_mov_b32 v0, 0", text}},
            {"valu_write_to_c", {"v_mov_b32 v129, 0", text}},
            {"valu_write_to_scale", {"v_mov_b32 v32, 0", text}},
            {"cmpx_to_mfma", {"v_cmpx_lt_f32 vcc, v40, v41", text}}};
}

} // namespace

TEST_CASE("Every row of the hazard tables holds, and no more") {
    if (!test::haveHardwareData())
        return;
    const Target target = GENERATE(from_range(allTargets));
    const std::string name(toString(target));
    std::vector<Pair> pairs;
    for (const test::TableRow& row : test::hardwareTable("hazards/llvm22-general.csv"))
        if (!row.at(name).empty())
            pairs.push_back({firstInstructions.at(row.at("first")), secondInstructions.at(row.at("second")),
                             static_cast<unsigned>(std::stoi(row.at(name)))});
    for (const test::TableRow& row : test::hardwareTable("hazards/llvm22-mfma.csv")) {
        if (row.at("target") != name)
            continue;
        const auto uses = matrixPairs(matrixInstruction(row.at("llvm_opcode")), target);
        for (const auto& [column, cell] : row)
            if (column != "target" && column != "llvm_opcode" && !cell.empty())
                pairs.push_back(
                    {uses.at(column).first, uses.at(column).second, static_cast<unsigned>(std::stoi(cell))});
    }
    REQUIRE(pairs.size() > 150);
    checkPairs(pairs, target);
}

TEST_CASE("Rules from outside the tables have their own severity") {
    using enum Severity;
    const std::string f64 = "v_mfma_f64_16x16x4f64 v[0:7], v[20:21], v[20:21], 0",
                      dot = "v_dot2c_f32_f16 v0, v8, v9";
    const std::string shortF64 = "v_mfma_f64_4x4x4f64 v[0:1], v[20:21], v[20:21], 0";
    const std::string longMfma = "v_mfma_f32_16x16x4f32 v[0:3], v20, v20, v[4:7]";
    const std::string store = "global_store_dwordx4 v[8:9], v[0:3], off";
    const std::string setMode = "s_setreg_b32 hwreg(HW_REG_MODE), s0";
    checkPairs({{"v_cmp_lt_f32 vcc, v8, v9", "v_mov_b32 v1, vcc_lo", 1, Warning},
                {"v_cmp_lt_f32 vcc, v8, v9", "v_cndmask_b32 v1, v2, v3, vcc", 0, Warning},
                {longMfma, "v_mov_b32 v4, 0", 11, Warning},
                {longMfma, "v_mfma_f64_4x4x4f64 v[8:9], v[20:21], v[20:21], v[2:3]", 9},
                {shortF64, "v_mfma_f64_4x4x4f64 v[0:1], v[0:1], v[20:21], 0", 6},
                {shortF64, "ds_write_b32 v9, v1", 9},
                {shortF64, "v_mov_b32 v1, 0", 6},
                {"buffer_store_dwordx4 v[0:3], off, s[8:11], s12", "v_mov_b32 v1, 0", 1, Disputed},
                {"v_mov_b32 v30, 0;" + f64, "ds_write_b32 v31, v30", 1}},
               Target::Gfx90a);
    checkPairs({{longMfma, "v_mfma_f32_16x16x16_f16 v[0:3], v[20:21], v[20:21], v[0:3]", 8, Disputed},
                {longMfma, "v_mfma_f32_16x16x16_f16 v[8:11], v[20:21], v[20:21], v[2:5]", 8, Disputed},
                {f64, "v_mov_b32 v1, 0", 19, Disputed},
                {f64, "v_fma_f64 v[30:31], v[32:33], v[32:33], 0", 2},
                {shortF64, "v_mfma_f64_4x4x4f64 v[0:1], v[20:21], v[20:21], v[0:1]", 4},
                {"buffer_store_dwordx4 v[0:3], off, s[8:11], s12", "v_mov_b32 v1, 0", 2, Disputed},
                {store, "ds_read_b32 v1, v10", 1, Warning},
                {store, "global_load_dword v8, v[10:11], off", 1, Warning},
                {"v_cvt_pk_fp8_f32 v0, v8, v9", "v_cvt_pk_fp8_f32 v0, v8, v9 op_sel:[0,0,1]", 1, Warning},
                {"v_cvt_pk_fp8_f32 v0, v8, v9", "v_cvt_pk_fp8_f32 v1, v8, v9 op_sel:[0,0,1]", 0, Warning},
                {"v_cvt_scalef32_pk_fp4_f32 v0, v8, v9, v10", "v_mov_b32 v1, v0", 1},
                {"v_fma_mixhi_f16 v0, v8, v9, v10", "v_mov_b32 v1, v0", 1, Warning},
                {setMode, setMode, 2},
                {setMode, "s_setreg_b32 hwreg(HW_REG_TRAPSTS), s0", 0},
                {"s_mov_b32 m0, 1", "s_movrels_b32 s0, s1", 1},
                {"s_mov_b32 m0, 1", "s_sendmsg 1", 1},
                {"v_cmpx_lt_f32 vcc, v8, v9", "v_writelane_b32 v0, 1, 2", 4},
                {dot, dot, 0},
                {dot, "v_dot2c_f32_f16 v1, v0, v9", 3},
                {dot, "v_mov_b32 v0, 0", 3},
                {dot, "v_mfma_f32_16x16x4f32 v[4:7], v0, v20, 0", 3, Disputed},
                {"global_load_dword v0, v[0:1], off", "global_load_dword v4, v[2:3], off", 1},
                {"global_load_dword v4, v[0:1], off;global_load_dword v5, v[2:3], off",
                 "global_load_dword v0, v[2:3], off", 1}},
               Target::Gfx950);
}

TEST_CASE("Wait states are counted along the shortest path") {
    const std::string write = "v_readfirstlane_b32 s4, v9;", use = "buffer_load_dword v1, off, s[8:11], s4;";
    const auto findings =
        test::checkSnippets({write + "s_cbranch_scc0 1f;s_nop 7;1:;s_nop 2;" + use,
                             write + "s_cbranch_scc0 1f;s_nop 7;1:;s_nop 3;" + use,
                             "1:;s_nop 0;" + use + write + "s_cbranch_scc0 1b", "s_endpgm;" + write + use},
                            Target::Gfx942);
    CHECK_THAT(test::describe(findings[0]),
               ContainsSubstring("needs 5 wait states after `v_readfirstlane_b32 s4, v9` at 0x"));
    CHECK_THAT(test::describe(findings[0]), ContainsSubstring("and has 4"));
    CHECK(findings[1].empty());
    CHECK_THAT(test::describe(findings[2]), ContainsSubstring("and has 2"));
    CHECK(findings[3].empty());
}

TEST_CASE("The simulator reports a hazard only on the path that a wave takes") {
    const std::string write = "v_readfirstlane_b32 s4, v0;", use = "v_readlane_b32 s5, v0, s4";
    const std::string skipsNop = write + "s_cbranch_scc1 1f;s_nop 2;1:;" + use;
    const std::vector<uint8_t> bytes = test::assembleSnippets(
        {"s_cmp_eq_u32 0, 0;" + skipsNop, "s_cmp_eq_u32 0, 1;" + skipsNop,
         "v_mfma_f32_16x16x4f32 v[4:7], v0, v0, 0;v_mfma_f32_4x4x1f32 v[4:7], v0, v0, v[4:7]",
         "v_cvt_pk_fp8_f32 v0, 1.0, 1.0;v_cvt_pk_fp8_f32 v0, 1.0, 1.0 op_sel:[0,0,1]"},
        Target::Gfx942);
    const auto faultOf = [&](const char* kernel, SimulatorChecks checks = {}) -> std::string {
        const auto object = std::as_bytes(std::span(bytes));
        const auto simulator = makeSimulator(Target::Gfx942, {.checks = checks, .threads = 1});
        try {
            simulator->load({object.begin(), object.end()})
                ->kernel(kernel)
                ->launch({{2, 1, 1}, {64, 1, 1}}, {}, nullptr);
        } catch (const SimulatorFault& error) {
            return std::string(toString(error.fault().kind)) + " in " + error.fault().instruction;
        }
        return "none";
    };
    CHECK(faultOf("0") == std::string(toString(FaultKind::MissingWaitState)) + " in " + use);
    CHECK(faultOf("0", {.waitStates = false}) == "none");
    CHECK(faultOf("1") == "none");
    CHECK(faultOf("2").starts_with(toString(FaultKind::Disputed)));
    CHECK(faultOf("3") == "none");
    CHECK(faultOf("3", {.waitStateWarnings = true}).starts_with(toString(FaultKind::Disputed)));
}
