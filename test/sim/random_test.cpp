// Random instructions of every opcode, on registers that are partly garbage.
#include "isa/code_object.hpp"
#include "isa/encode.hpp"
#include "isa/operands.hpp"
#include "isa/print.hpp"
#include "isa/random_instruction.hpp"
#include "support/catch.hpp"
#include "support/covered_opcodes.hpp"
#include "support/simulation.hpp"

namespace roller::test {
namespace {

using enum isa::Opcode;
using Kind = isa::Operand::Kind;

/// The opcodes that docs/simulator.md lists as not modelled. Random hardware registers are not, either.
constexpr std::string_view notModelled =
    "ds_cmpst_f32 ds_cmpst_f64 ds_cmpst_rtn_f32 ds_cmpst_rtn_f64 ds_wrxchg2_rtn_b32 ds_wrxchg2_rtn_b64 "
    "ds_wrxchg2st64_rtn_b32 ds_wrxchg2st64_rtn_b64 s_bitreplicate_b64_b32 s_getreg_b32 s_movreld_b32 "
    "s_movreld_b64 "
    "s_movrels_b32 s_movrels_b64 s_quadmask_b32 s_quadmask_b64 s_sendmsg s_setreg_b32 s_setreg_imm32_b32 "
    "s_wqm_b32 "
    "s_wqm_b64 v_cubeid_f32 v_cubema_f32 v_cubesc_f32 v_cubetc_f32 v_cvt_norm_i16_f16 v_cvt_norm_u16_f16 "
    "v_cvt_pk_u8_f32 v_cvt_pknorm_i16_f16 v_cvt_pknorm_i16_f32 v_cvt_pknorm_u16_f16 v_cvt_pknorm_u16_f32 "
    "v_exp_legacy_f32 v_lerp_u8 v_log_legacy_f32 v_mad_legacy_f32 v_mqsad_pk_u16_u8 v_mqsad_u32_u8 v_msad_u8 "
    "v_qsad_pk_u16_u8 v_sad_hi_u8 v_sad_u16 v_sad_u8 v_trig_preop_f64";

/// Legal, and clear of the SGPRs that hold host addresses, which differ from run to run.
bool isUsable(const isa::Instruction& instruction, Target target) {
    bool clear = true;
    const auto look = [&](const isa::Operand& operand) {
        clear &= operand.kind != Kind::Sgpr || operand.value > 101 ||
                 (operand.value > 1 && operand.value + operand.count <= 100);
    };
    isa::forEachRead(instruction, look);
    isa::forEachWrite(instruction, look);
    try {
        isa::encode({&instruction, 1}, target);
        return clear;
    } catch (const InternalError&) {
        return false;
    }
}

/// Gives some bits of each register that `instruction` reads a value, runs it, and stores some bits of its
/// result.
isa::Kernel kernelAround(const isa::Instruction& instruction, std::mt19937& random) {
    isa::Kernel kernel{.name = "k",
                       .arguments = {{.name = "out", .size = 8}},
                       .vgprCount = 256,
                       .agprCount = 256,
                       .sgprCount = 102,
                       .ldsBytes = 256};
    const auto emit = [&](isa::Opcode opcode, isa::Operand destination, isa::Operand a, isa::Operand b = {}) {
        kernel.code.push_back({.opcode = opcode, .dst = {destination}, .src = {a, b}});
    };
    const auto someBits = [&] {
        return std::array{0U, 0U, 0U, 0xFFFF0000U, 0xFF00U, 0x10U, 0xFFFFFF00U}[random() % 7];
    };
    emit(s_load_dwordx2, isa::sgpr(100, 2), isa::sgpr(0, 2));
    kernel.code.push_back({.opcode = s_waitcnt});
    isa::forEachRead(instruction, [&](const isa::Operand& operand) {
        const bool isScalar = operand.kind == Kind::Sgpr;
        if (operand.kind != Kind::Vgpr && (!isScalar || (operand.value > 101 && operand.value != isa::vcc)))
            return;
        const uint32_t garbage = someBits();
        for (uint32_t number = operand.value; number < operand.value + operand.count; ++number) {
            const isa::Operand one{operand.kind, 1, 0, number};
            emit(isScalar ? s_and_b32 : v_and_b32, one, isa::constant(garbage), one);
            emit(isScalar ? s_xor_b32 : v_xor_b32, one, isa::constant(random() >> random() % 32), one);
        }
    });
    kernel.code.push_back(instruction);
    kernel.code.push_back({.opcode = s_waitcnt});

    const isa::Operand written = instruction.dst[instruction.dst[1].count != 0 ? random() % 2 : 0];
    const isa::Operand part =
        written.count == 0 ? isa::special(isa::scc)
                           : isa::Operand{written.kind, 1, 0,
                                          written.value + static_cast<uint32_t>(random() % written.count)};
    emit(part.kind == Kind::Agpr ? v_accvgpr_read_b32 : v_mov_b32, isa::vgpr(1), part);
    emit(v_and_b32, isa::vgpr(1), isa::constant(~someBits()), isa::vgpr(1));
    emit(v_mbcnt_lo_u32_b32, isa::vgpr(0), isa::constant(~0U), isa::constant(0));
    emit(v_mbcnt_hi_u32_b32, isa::vgpr(0), isa::constant(~0U), isa::vgpr(0));
    emit(v_lshlrev_b32, isa::vgpr(0), isa::constant(2), isa::vgpr(0));
    kernel.code.push_back(
        {.opcode = global_store_dword, .src = {isa::vgpr(0), isa::vgpr(1), isa::sgpr(100, 2)}});
    kernel.code.push_back({.opcode = s_endpgm});
    return kernel;
}

struct Outcome {
    std::optional<Fault> fault;
    std::vector<uint32_t> stored;
};

Outcome outcomeOf(Simulator& simulator, Module& module, uint64_t seed, bool tracksUndefined) {
    simulator.setOptions({.checks = {.waitStates = false, .undefinedValues = tracksUndefined},
                          .seed = seed,
                          .instructionLimit = 1000});
    const DeviceArray<uint32_t> out(simulator, 64, 0);
    try {
        launch(module, "k", {.workgroupSize = {64, 1, 1}}, out.data());
        return {.stored = out.values()};
    } catch (const SimulatorFault& fault) {
        return {fault.fault()};
    }
}

} // namespace

TEST_CASE("any instruction runs or faults, and a result that passes does not depend on the garbage") {
    std::mt19937 random(1);
    std::set<std::string> neverModelled;
    int passed = 0, refused = 0;
    const std::array simulators{makeSimulator(allTargets[0]), makeSimulator(allTargets[1]),
                                makeSimulator(allTargets[2])};
    for (size_t index = 0; index < isa::opcodeCount; ++index) {
        const auto opcode = static_cast<isa::Opcode>(index);
        bool modelled = false;
        for (int tries = 0, runs = 0; tries < 500 && (runs < 4 || !modelled); ++tries) {
            Simulator& simulator = *simulators[random() % simulators.size()];
            const auto form = static_cast<isa::Form>(isa::info(opcode).hasShortForm() ? random() % 4 : 0);
            isa::Instruction instruction = randomInstruction(opcode, form, random);
            instruction.modifiers.offset *= isa::info(opcode).has(isa::Branch) ? 0 : 1;
            if (!isa::exists(opcode, simulator.target()) || !isUsable(instruction, simulator.target()))
                continue;
            ++runs;
            const isa::Kernel kernel = kernelAround(instruction, random);
            const auto module = load(simulator, isa::writeCodeObject({&kernel, 1}, simulator.target()));
            const Outcome checked = outcomeOf(simulator, *module, 1, true),
                          other = outcomeOf(simulator, *module, 2, false);
            modelled |= !checked.fault || !checked.fault->cause.starts_with("the simulator does not model");
            ++(checked.fault ? refused : passed);
            if (!checked.fault && (other.fault || other.stored != checked.stored))
                FAIL_CHECK(isa::toString(instruction, simulator.target()) << " depends on garbage");
            if (runs == 20 && !modelled)
                break;
        }
        if (!modelled)
            neverModelled.emplace(isa::info(opcode).name);
    }
    std::set<std::string> listed = wordsOf(notModelled);
    for (const char* name : {"s_getreg_b32", "s_setreg_b32", "s_setreg_imm32_b32"})
        neverModelled.emplace(name);
    CHECK(neverModelled == listed);
    CHECK(passed > refused / 4);
}

} // namespace roller::test
